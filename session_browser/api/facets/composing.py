"""The rules by which messages join a native session."""

import uuid
from collections.abc import Sequence
from itertools import islice

from msgspec import structs

from session_browser.api.facets.base import as_json
from session_browser.domain.messages import MessageKind, Part, Reasoning, Text, ToolCall
from session_browser.domain.records import MessageRecord, TurnRecord
from session_browser.domain.titles import derive_title, is_placeholder
from session_browser.store import conversation, messages, sql
from session_browser.store.models import Message, Session
from session_browser.store.upsert import SessionWriter

_TITLE_SEARCH = 20  # user messages; one that has no text by then will not get its title from the first


def new_id() -> str:
    return str(uuid.uuid4())


def as_parts(content: str | Sequence[Part]) -> list[Part]:
    return as_json([Text(content)] if isinstance(content, str) else list(content), list[Part])


def kind_of(role: str, parts: list[Part]) -> MessageKind:
    if role == "user":
        return MessageKind.PROMPT
    if role != "tool" and (not parts or not all(isinstance(part, ToolCall | Reasoning) for part in parts)):
        return MessageKind.TEXT
    only_thought = parts and all(isinstance(part, Reasoning) for part in parts)
    return MessageKind.THINKING if only_thought else MessageKind.TOOL


def last_turn(session: Session) -> str | None:
    key: str | None = sql.scalar(
        "SELECT key FROM turn WHERE session_id = ? AND number = ?", session.id, session.turns
    )
    return key


def store(session: Session, records: list[MessageRecord]) -> None:
    """Add or replace messages, creating the turns they name."""
    writer = SessionWriter(session)
    for record in records:
        if record.turn is not None:
            writer.ensure_turn(TurnRecord("", record.turn, record.time))
    writer.put_content(records, [])
    if is_placeholder(session.custom_title) and any(record.role == "user" for record in records):
        said = (part for each in islice(messages.from_user(session), _TITLE_SEARCH) for part in each.parts)
        first = next((part.text for part in said if isinstance(part, Text) and part.text.strip()), "")
        session.custom_title = derive_title(first) or session.custom_title


def rewrite(session: Session, message: Message, parts: list[Part]) -> None:
    record = conversation.as_record(message, messages.turn_keys([message.turn_id]).get(message.turn_id))
    store(session, [structs.replace(record, parts=parts, kind=kind_of(message.role, parts))])


def with_part(parts: list[Part], part: Part) -> list[Part]:
    """A tool part completes the latest unfinished call that it belongs to; anything else is appended."""
    if isinstance(part, ToolCall):
        for index in reversed(range(len(parts))):
            call = parts[index]
            if isinstance(call, ToolCall) and not call.finished and _same_call(call, part):
                return [*parts[:index], _completed(call, part), *parts[index + 1 :]]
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
