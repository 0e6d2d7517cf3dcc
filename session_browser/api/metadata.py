"""What a session carries beside its conversation. All of it can be set on an imported session too."""

from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from session_browser.api import base, message_writing
from session_browser.api.operations import Count, OperationGroup, as_json, reads, writes
from session_browser.domain.annotations import METADATA, Fact, Todo, TraceStep, tidy_todos
from session_browser.domain.errors import Invalid
from session_browser.store import events, facts, sessions
from session_browser.store.models import Session


def _get(session_id: str, name: str) -> Any:
    session = sessions.by_uid(session_id)
    return session and facts.get(session.id, name)


def _put(session_id: str, name: str, value: object) -> None:
    session = base.existing(session_id)
    facts.put(session.id, name, value)
    base.save(session, touch=False)


def metadata_of(session: Session | None) -> dict[str, str]:
    known = facts.of(session.id) if session else {}
    return {name.removeprefix(METADATA): value for name, value in known.items() if name.startswith(METADATA)}


def todos_of(session: Session | None) -> list[Todo]:
    return tidy_todos(facts.get(session.id, Fact.TODOS) or (), numbered=True) if session else []


class Metadata(OperationGroup):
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


class Todos(OperationGroup):
    @writes
    def replace(self, session_id: str, items: Sequence[Any]) -> list[Todo]:
        """Items are `Todo`s, or objects with `content` (or `text`), `id` and `status`. Others are dropped."""
        todos = tidy_todos(items)
        _put(session_id, Fact.TODOS, to_builtins(todos))
        events.emit("todo.updated", session_id, None, todos=todos)
        return todos

    @reads
    def all(self, session_id: str) -> list[Todo]:
        return todos_of(sessions.by_uid(session_id))


class GraphContext(OperationGroup):
    @writes
    def put(self, session_id: str, text: str | None) -> None:
        _put(session_id, Fact.GRAPH_CONTEXT, text)

    @reads
    def get(self, session_id: str) -> str | None:
        text: str | None = _get(session_id, Fact.GRAPH_CONTEXT)
        return text


class Traces(OperationGroup):
    @writes
    def add(self, session_id: str, step: TraceStep) -> str:
        """Append a step, and give its trace id. Ids may repeat."""
        step, session = as_json(step, TraceStep), base.existing(session_id)
        if not (step.trace_id.strip() and step.origin_function.strip() and step.status.strip()):
            raise Invalid("A trace step needs a trace_id, an origin_function and a status.")
        facts.put_trace_step(session.id, message_writing.new_id(), step)
        base.save(session, touch=False)
        return step.trace_id

    @reads
    def all(self, session_id: str, last: Count | None = None) -> list[TraceStep]:
        """Oldest first; with `last`, only that many from the end."""
        session = sessions.by_uid(session_id)
        return list(facts.trace_steps(session.id, last).values()) if session else []
