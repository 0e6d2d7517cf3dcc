"""Adding and reading messages, and the window of them that a model is given."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any

from msgspec import UNSET, UnsetType, structs

from session_browser.api import base, records
from session_browser.api.base import Count, Facet, Id, as_json, checked, reads, writes
from session_browser.api.records import message_records
from session_browser.domain import clock
from session_browser.domain.annotations import Fact
from session_browser.domain.errors import Conflict, Invalid, NotFound
from session_browser.domain.messages import Action, Effects, MessageKind, Part, Reasoning, Text, ToolCall
from session_browser.domain.records import MessageRecord, TurnRecord
from session_browser.domain.text import count
from session_browser.domain.titles import derive_title, is_placeholder
from session_browser.store import conversation, deletion, facts, messages, models, sessions, sql
from session_browser.store.models import Message, Session, Turn
from session_browser.store.writer import SessionWriter

# A session's summary, and the history that it shortens.

_QUOTED_MESSAGES, _QUOTED_CHARACTERS = 4, 280


def _position(session: Session, key: str | None) -> int | None:
    position: int | None = sql.scalar(
        "SELECT position FROM message WHERE session_id = ? AND key = ?", session.id, key
    )
    return position


def summary_of(session: Session) -> records.Summary | None:
    stored = facts.get(session.id, Fact.SUMMARY) or {}
    position = _position(session, stored.get("boundary"))
    if stored.get("text") is None and position is None:
        return None
    query = f"SELECT count(*) FROM message WHERE session_id = ? AND position <= ? AND {messages.IS_SPOKEN}"
    return records.Summary(
        text=stored.get("text"),
        time=base.when(stored.get("time")),
        boundary=None if position is None else stored["boundary"],
        covered=None if position is None else sql.scalar(query, session.id, position),
    )


def _store(session: Session, text: str | None, boundary: str | None) -> None:
    facts.put(session.id, Fact.SUMMARY, {"text": text, "time": clock.now(), "boundary": boundary})
    base.commit(session)


class Summaries(Facet):
    @reads
    def get(self, session_id: str) -> records.Summary | None:
        session = sessions.by_uid(session_id)
        return summary_of(session) if session else None

    @writes
    def put(
        self,
        session_id: str,
        text: str | UnsetType | None = UNSET,
        *,
        boundary: str | UnsetType | None = UNSET,
    ) -> records.Summary | None:
        """Set the text, the id of the last message covered, or both. None clears either."""
        session = base.existing(session_id)
        if isinstance(boundary, str) and _position(session, boundary) is None:
            raise Invalid(f"The boundary “{boundary}” is not a message of that session.")
        old = summary_of(session)
        if text is not UNSET or boundary is not UNSET:
            kept_text, kept_boundary = (old.text, old.boundary) if old else (None, None)
            _store(
                session,
                kept_text if text is UNSET else text,
                kept_boundary if boundary is UNSET else boundary,
            )
        return summary_of(session)

    @writes
    def summarize(self, session_id: str) -> str:
        """A line made without a model. It is stored, unless the present summary has a boundary."""
        session = base.existing(session_id)
        parts = (
            part for message in messages.spoken(session, last=_QUOTED_MESSAGES) for part in message.parts
        )
        quoted = " ".join(part.text for part in parts if isinstance(part, Text) and part.text.strip())
        ending = f"Latest: {quoted[:_QUOTED_CHARACTERS]}" if quoted else "There is no text to quote."
        line = f"{count(session.messages, 'message')}. {ending}"
        if (old := summary_of(session)) is None or old.boundary is None:
            _store(session, line, None)
        return line

    @reads
    def compacted_history(self, session_id: str) -> records.Compacted:
        """The summary and the messages after its boundary; with no boundary, all of them."""
        if (session := sessions.by_uid(session_id)) is None:
            return records.Compacted(None, [])
        summary = summary_of(session)
        after = _position(session, summary.boundary if summary else None) or 0
        return records.Compacted(
            summary, message_records(messages.spoken(session, "AND position > ?", after))
        )


# The rules by which messages join a native session.

_TITLE_SEARCH = 20  # stored user messages, so that a long run without text does not slow every append


def new_id() -> str:
    return str(uuid.uuid4())


def as_parts(content: str | Sequence[Part]) -> list[Part]:
    parts: Any = content
    return [Text(content)] if isinstance(content, str) else list(as_json(parts, list[Part]))


def kind_of(role: str, parts: list[Part]) -> MessageKind:
    if role == "user":
        return MessageKind.PROMPT
    if role != "tool" and (not parts or not all(isinstance(part, ToolCall | Reasoning) for part in parts)):
        return MessageKind.TEXT
    only_thought = parts and all(isinstance(part, Reasoning) for part in parts)
    return MessageKind.THINKING if only_thought else MessageKind.TOOL


def append(session: Session, record: MessageRecord) -> str:
    """Add a new message last, and give the key of the turn that it opened or joined."""
    writer, turn = SessionWriter(session), None
    if record.turn is not None:
        turn = writer.ensure_turn(TurnRecord("", record.turn, record.time)), record.turn
    elif record.role != "user":
        query = "SELECT id, key FROM turn WHERE session_id = ? AND number = ?"
        turn = sql.execute(query, session.id, session.turns).fetchone()
    turn_id, key = turn or (writer.put_turn(TurnRecord("", key := new_id(), record.time)), key)
    writer.append(record, turn_id)
    _entitle(session, [record])
    return key


def fill_in(session: Session, turn: Turn, record: MessageRecord) -> None:
    """Add a turn's missing prompt or reply in its place, which need not be the end."""
    query = (
        "SELECT message.key, coalesce(number, 0) FROM message LEFT JOIN turn ON turn.id = turn_id"
        " WHERE message.session_id = ? ORDER BY position"
    )
    stored = sql.execute(query, session.id).fetchall()
    if record.role == "user":
        at = next((i for i, (_, number) in enumerate(stored) if number >= turn.number), len(stored))
    else:
        at = max((i + 1 for i, (_, number) in enumerate(stored) if number <= turn.number), default=0)
    store(session, [record])
    keys = [row[:1] for row in stored]
    sql.reorder("message", "position", "key", session.id, [*keys[:at], (record.key,), *keys[at:]])


def store(session: Session, records: list[MessageRecord]) -> None:
    """Add or replace messages, creating the turns they name."""
    writer = SessionWriter(session)
    for record in records:
        if record.turn is not None:
            writer.ensure_turn(TurnRecord("", record.turn, record.time))
    writer.put_content(records, [])
    _entitle(session, records)


def _entitle(session: Session, records: list[MessageRecord]) -> None:
    added = [record.parts for record in records if record.role == "user"]
    if added and is_placeholder(session.custom_title):
        stored = (each.parts for each in islice(messages.from_user(session), _TITLE_SEARCH))
        said = chain.from_iterable(chain(stored, added))
        first = next((part.text for part in said if isinstance(part, Text) and part.text.strip()), "")
        session.custom_title = derive_title(first) or session.custom_title


def rewrite(session: Session, message: Message, parts: list[Part]) -> None:
    record = conversation.as_record(message, messages.turn_keys([message.turn_id]).get(message.turn_id))
    store(session, [structs.replace(record, parts=parts, kind=kind_of(message.role, parts))])


def with_part(parts: list[Part], part: Part) -> list[Part]:
    """A tool part completes the latest unfinished call that it belongs to; anything else is appended."""
    if isinstance(part, ToolCall):
        calls = {
            (bool(part.id) and call.id == part.id, index): call  # a matching id outranks a later call
            for index, call in enumerate(parts)
            if isinstance(call, ToolCall) and not call.finished and _same_call(call, part)
        }
        if calls:
            _, index = best = max(calls)
            return [*parts[:index], _completed(calls[best], part), *parts[index + 1 :]]
    return [*parts, part]


def _same_call(call: ToolCall, part: ToolCall) -> bool:
    return call.id == part.id if call.id and part.id else call.name == part.name


def _completed(call: ToolCall, part: ToolCall) -> ToolCall:
    return structs.replace(
        call,
        id=call.id or part.id,
        arguments=part.arguments if _fuller(part.arguments, call.arguments) else call.arguments,
        result=part.result,
        error=part.error,
        action=call.action if part.action is Action.OTHER else part.action,
        effects=call.effects if part.effects is Effects.NONE else part.effects,
        summary=part.summary or call.summary,
        duration_ms=call.duration_ms if part.duration_ms is None else part.duration_ms,
    )


def _fuller(new: object, old: object) -> bool:
    empty: tuple[object, ...] = (None, "", {}, [])
    if new in empty or old in empty:
        return new not in empty
    if not isinstance(new, dict):
        return False
    if isinstance(old, dict):
        return len(new) > len(old) and all(name in new and new[name] == value for name, value in old.items())
    return isinstance(old, str)


def window(session: models.Session, limit: int) -> list[models.Message]:
    """The last messages. If they start mid-turn without the first request, that takes the first place."""
    recent = messages.spoken(session, last=limit)
    if len(recent) < max(limit, 2) or recent[0].role == "user":
        return recent
    anchor = next(messages.from_user(session), None)
    return recent if anchor is None or anchor.position >= recent[0].position else [anchor, *recent[1:]]


def _usable(message: records.Message) -> records.Message:
    """Building a record checks none of its fields."""
    checked("role", message.role, Id)
    checked("id", message.id, Id | None)
    checked("turn_id", message.turn_id, Id | None)
    checked("time", message.time, datetime | None)
    return message


class Messages(Facet):
    @writes
    def append(
        self,
        session_id: str,
        role: Id,
        content: str | Sequence[Part],
        *,
        message_id: Id | None = None,
        turn_id: Id | None = None,
        time: datetime | None = None,
    ) -> records.Message:
        """A user message opens a turn unless it names one. Any other joins the last turn."""
        session = base.changeable(base.existing(session_id))
        if message_id is not None and messages.by_key(session, message_id) is not None:
            raise Conflict(f"That session has a message with the id “{message_id}” already.")
        parts, key = as_parts(content), message_id or new_id()
        stamp = clock.now() if time is None else base.milliseconds(time)
        kind = kind_of(role, parts)
        turn = append(session, MessageRecord("", key, turn_id, role, kind, parts, stamp))
        base.commit(session)
        return records.Message(role, parts, key, base.when(stamp), turn)

    @writes
    def append_part(self, session_id: str, message_id: str | None, part: Part) -> records.Message:
        """Add to that message or, if the id is unknown, to the latest user message."""
        session = base.changeable(base.existing(session_id))
        message = messages.by_key(session, message_id or "") or next(
            messages.from_user(session, latest=True), None
        )
        if message is None:
            raise NotFound("There is no such message, and no user message to add to instead.")
        message.parts = with_part(message.parts, as_parts([part])[0])
        rewrite(session, message, message.parts)
        base.commit(session)
        return message_records([message])[0]

    @writes
    def replace(self, session_id: str, replacement: Sequence[records.Message]) -> list[records.Message]:
        """Swap the whole list. A message passed with its id keeps that id and its turn."""
        session = base.at_rest(base.changeable(base.existing(session_id)))
        query = "SELECT key, turn_id, time FROM message WHERE session_id = ?"
        stored = {key: (turn_id, time) for key, turn_id, time in sql.execute(query, session.id)}
        turns = messages.turn_keys(turn_id for turn_id, _ in stored.values())
        wanted: list[MessageRecord] = []
        for message in map(_usable, replacement):
            turn_id, time = stored.get(message.id or "", (None, clock.now()))
            joins = wanted[-1].turn if wanted and message.role != "user" else None
            turn = turns.get(turn_id) or message.turn_id or joins or new_id()
            parts = as_parts(message.parts)
            time = time if message.time is None else base.milliseconds(message.time)
            kind = kind_of(message.role, parts)
            wanted.append(MessageRecord("", message.id or new_id(), turn, message.role, kind, parts, time))
        keys = {record.key for record in wanted}
        if len(keys) < len(wanted):
            raise Invalid("Two of the messages have the same id.")
        conversation.keep_only_messages(session, keys)
        store(session, wanted)
        used = dict.fromkeys(record.turn or "" for record in wanted)
        deletion.remove_turns(
            session, [turn_id for turn_id, key in turns.items() if turn_id and key not in used]
        )
        sql.reorder("turn", "number", "key", session.id, [(key,) for key in used])
        sql.reorder("message", "position", "key", session.id, [(record.key,) for record in wanted])
        conversation.retitle_turns(session, wanted)
        deletion.recount(session)
        base.commit(session)
        return message_records(messages.spoken(session))

    @reads
    def all(self, session_id: str) -> list[records.Message]:
        """Oldest first."""
        session = sessions.by_uid(session_id)
        return message_records(messages.spoken(session)) if session else []

    @reads
    def count(self, session_id: str) -> int:
        session = sessions.by_uid(session_id)
        return session.messages if session else 0

    @reads
    def history(self, session_id: str, limit: Count | None = None) -> list[records.Message]:
        """At most `limit` of the latest messages, anchored on the first user message. Deletes nothing."""
        return self._history(session_id, limit)

    @reads
    def context(self, session_id: str, query: str, limit: Count | None = None) -> list[records.Message]:
        """The same as `history`, whatever the query."""
        return self._history(session_id, limit)

    def _history(self, session_id: str, limit: int | None) -> list[records.Message]:
        session = sessions.by_uid(session_id)
        return (
            message_records(window(session, self._settings.history_limit if limit is None else limit))
            if session
            else []
        )
