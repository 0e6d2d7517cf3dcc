"""What a session carries beside its conversation. All of it can be set on an imported session too."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from session_browser.api import base, records
from session_browser.api import messages as composing
from session_browser.api.base import Count, Facet, as_json, erases, reads, writes
from session_browser.api.records import project_id
from session_browser.domain import clock
from session_browser.domain.annotations import METADATA, Fact, Todo, TraceStep, tidy_todos
from session_browser.domain.errors import Invalid
from session_browser.domain.messages import MessageKind, plain_text
from session_browser.domain.text import moment
from session_browser.store import facts, feed, messages, sessions, sql
from session_browser.store.models import Memory, Message, Session

# The memory archive: exchanges copied out of their sessions, which they outlive.

_CHAT_CHANNEL = re.compile("(telegram|discord|slack) ", re.I)


def _latest_exchange(session: Session) -> tuple[Message, Message] | None:
    for turn in reversed(messages.turns(session)):
        said = [(message, plain_text(message.parts)) for message in messages.of_turn(session, turn.id)]
        prompt, asked = next(((m, text) for m, text in said if m.kind == MessageKind.PROMPT), (None, ""))
        replies = [
            m for m, text in said if m.role == "assistant" and text and not text.startswith("ENGINE_ERROR:")
        ]
        if prompt is not None and asked and not asked.startswith("/") and replies:
            return prompt, replies[-1]
    return None


def _record(row: Memory) -> records.Memory:
    same = ("key", "title", "workspace", "project_id", "user_text", "assistant_text")
    return records.Memory(
        time=moment(row.time),
        session_id=row.session_uid,
        user_message_id=row.user_message_id,
        assistant_message_id=row.assistant_message_id,
        **{name: getattr(row, name) for name in same},
    )


class MemoryArchive(Facet):
    @writes
    def add(self, session_id: str, *, only_chat_channels: bool = False) -> records.Memory | None:
        """Copy the session's latest usable exchange, if it has one. Adding it twice stores one.

        A host passes `only_chat_channels` after each completed run, to keep only chat-app sessions.
        """
        session = base.existing(session_id)
        wanted = not only_chat_channels or _CHAT_CHANNEL.match(session.title)
        if not wanted or (exchange := _latest_exchange(session)) is None:
            return None
        prompt, reply = exchange
        key = hashlib.sha256(f"{session.uid}:{prompt.key}:{reply.key}".encode()).hexdigest()
        Memory.insert(
            key=key,
            time=clock.now(),
            session_uid=session.uid,
            title=session.title,
            workspace=session.folder,
            project_id=project_id(session),
            user_message_id=prompt.key,
            assistant_message_id=reply.key,
            user_text=plain_text(prompt.parts),
            assistant_text=plain_text(reply.parts),
        ).on_conflict_ignore().execute()
        feed.announce(session.uid)
        return _record(sql.models(Memory, "WHERE key = ?", key)[0])

    @reads
    def find(self, text: str = "", *, limit: Count | None = None) -> list[records.Memory]:
        """Newest first: those whose texts or title hold every word of `text`, in any case."""
        words = text.casefold().split()
        rows = (
            row
            for row in sql.models(Memory, "ORDER BY id DESC")
            if all(word in f"{row.title}\n{row.user_text}\n{row.assistant_text}".casefold() for word in words)
        )
        return [_record(row) for row in rows][:limit]

    @erases
    def delete(self, key: str) -> bool:
        gone = sql.execute("DELETE FROM memory WHERE key = ? RETURNING session_uid", key).fetchall()
        for (session_uid,) in gone:
            feed.announce(session_uid)
        return bool(gone)


def _get(session_id: str, name: str) -> Any:
    session = sessions.by_uid(session_id)
    return session and facts.get(session.id, name)


def _put(session_id: str, name: str, value: object) -> None:
    session = base.existing(session_id)
    facts.put(session.id, name, value)
    base.commit(session, touch=False)


def metadata_of(session: Session | None) -> dict[str, str]:
    known = facts.of(session.id) if session else {}
    return {name.removeprefix(METADATA): value for name, value in known.items() if name.startswith(METADATA)}


def todos_of(session: Session | None) -> list[Todo]:
    return tidy_todos(facts.get(session.id, Fact.TODOS) or (), numbered=True) if session else []


class Metadata(Facet):
    @writes
    def put(self, session_id: str, key: str, value: str | None) -> None:
        """None removes the key; an empty string is a value."""
        _put(session_id, METADATA + key, value)

    @reads
    def get(self, session_id: str, key: str) -> str | None:
        value: str | None = _get(session_id, METADATA + key)
        return value

    @reads
    def get_many(self, session_id: str, keys: Sequence[str]) -> dict[str, str | None]:
        """Has an entry for every key asked."""
        known = metadata_of(sessions.by_uid(session_id))
        return {key: known.get(key) for key in keys}

    @reads
    def all(self, session_id: str) -> dict[str, str]:
        return metadata_of(sessions.by_uid(session_id))


class Todos(Facet):
    @writes
    def replace(self, session_id: str, items: Sequence[Any]) -> list[Todo]:
        """Items are `Todo`s, or objects with `content` (or `text`), `id` and `status`. Others are dropped."""
        todos = tidy_todos(items)
        _put(session_id, Fact.TODOS, to_builtins(todos))
        return todos

    @reads
    def all(self, session_id: str) -> list[Todo]:
        return todos_of(sessions.by_uid(session_id))


class GraphContext(Facet):
    @writes
    def put(self, session_id: str, text: str | None) -> None:
        _put(session_id, Fact.GRAPH_CONTEXT, text)

    @reads
    def get(self, session_id: str) -> str | None:
        text: str | None = _get(session_id, Fact.GRAPH_CONTEXT)
        return text


class Traces(Facet):
    @writes
    def add(self, session_id: str, step: TraceStep) -> str:
        """Append a step, and give its trace id. Ids may repeat."""
        step, session = as_json(step, TraceStep), base.existing(session_id)
        if not (step.trace_id.strip() and step.origin_function.strip() and step.status.strip()):
            raise Invalid("A trace step needs a trace_id, an origin_function and a status.")
        facts.put_trace_step(session.id, composing.new_id(), step)
        base.commit(session, touch=False)
        return step.trace_id

    @reads
    def all(self, session_id: str, last: Count | None = None) -> list[TraceStep]:
        """Oldest first; with `last`, only that many from the end."""
        session = sessions.by_uid(session_id)
        return list(facts.trace_steps(session.id, last).values()) if session else []
