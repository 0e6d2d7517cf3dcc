"""The rules by which messages join a native session."""

import re
import uuid
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from msgspec import structs

from session_browser.api import tool_results
from session_browser.api.operations import as_json
from session_browser.domain.messages import Action, Effects, MessageKind, Part, Reasoning, Text, ToolCall
from session_browser.domain.records import MessageRecord, TurnRecord
from session_browser.domain.titles import derive_title, is_placeholder
from session_browser.shell.quick import command_effects, line_of
from session_browser.store import conversation, messages
from session_browser.store.models import Message, Session, Turn
from session_browser.store.writer import SessionWriter

_SHELL = re.compile(r"(?i)bash|shell|terminal|exec|command")
_PAIRING_REACH = 200  # messages from a result back to its call
_TITLE_SEARCH = 20  # stored user messages, so that a long run without text does not slow every append


def new_id() -> str:
    return str(uuid.uuid4())


def as_parts(content: str | Sequence[Part]) -> list[Part]:
    parts: Any = content
    if isinstance(content, str):
        return [Text(content)]
    return [with_effects(part) if isinstance(part, ToolCall) else part for part in as_json(parts, list[Part])]


def with_effects(call: ToolCall) -> ToolCall:
    """A command may have changed files, unless it is known only to read."""
    if call.effects is not Effects.NONE or call.action not in (Action.RUN, Action.OTHER):
        return call
    as_command = structs.replace(call, action=Action.RUN)
    line = call.arguments if isinstance(call.arguments, str) else line_of(as_command)
    is_command = call.action is Action.RUN or (
        line and (isinstance(call.arguments, dict) or _SHELL.search(call.name))
    )
    return (
        structs.replace(as_command, effects=command_effects(line) if line else Effects.UNRECORDED)
        if is_command
        else call
    )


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
    if record.role == "tool" and any(isinstance(part, ToolCall) for part in record.parts):
        pair_with_calls(session, record)
    if record.turn is not None:
        turn = writer.ensure_turn(TurnRecord("", record.turn, record.time)), record.turn
    elif record.role != "user":
        turn = writer.last_turn()
    turn_id, key = turn or (writer.put_turn(TurnRecord("", key := new_id(), record.time)), key)
    writer.append(record, turn_id)
    _set_title_if_missing(session, [record])
    return key


def pair_with_calls(session: Session, result: MessageRecord, *, undo: bool = False) -> None:
    """For the last message, which is not in the archive at this moment."""
    for reach in (4, _PAIRING_REACH):
        rows = messages.spoken(session.id, last=reach)
        stored = [
            MessageRecord("", row.key, row.turn_key, row.role, MessageKind(row.kind), row.parts, row.time)
            for row in rows
        ]
        paired = [structs.replace(record) for record in stored]
        tool_results.pair([*paired, result])
        if result.kind is MessageKind.RESULT or len(rows) < reach:
            break
    if undo:
        tool_results.pair(paired)
    put_messages(session, [new for new, old in zip(paired, stored, strict=True) if new.parts != old.parts])


def insert_in_turn(session: Session, turn: Turn, record: MessageRecord) -> None:
    """Add a turn's missing prompt or reply in its place, which need not be the end."""
    numbers: dict[int | None, int] = {each.id: each.number for each in messages.turns(session)}
    stored = [(each.key, numbers.get(each.turn_id, 0)) for each in messages.of_session(session)]
    if record.role == "user":
        at = next((i for i, (_, number) in enumerate(stored) if number >= turn.number), len(stored))
    else:
        at = max((i + 1 for i, (_, number) in enumerate(stored) if number <= turn.number), default=0)
    put_messages(session, [record])
    keys = [key for key, _ in stored]
    messages.set_order(session.id, messages=[*keys[:at], record.key, *keys[at:]])


def put_messages(session: Session, records: list[MessageRecord]) -> None:
    """Add or replace messages, creating the turns they name."""
    writer = SessionWriter(session)
    for record in records:
        if record.turn is not None:
            writer.ensure_turn(TurnRecord("", record.turn, record.time))
    writer.put_content(records, [])
    _set_title_if_missing(session, records)


def _set_title_if_missing(session: Session, records: list[MessageRecord]) -> None:
    added = [record.parts for record in records if record.role == "user"]
    if added and is_placeholder(session.custom_title):
        stored = (each.parts for each in islice(messages.from_user(session.id), _TITLE_SEARCH))
        said = chain.from_iterable(chain(stored, added))
        first = next((part.text for part in said if isinstance(part, Text) and part.text.strip()), "")
        session.custom_title = derive_title(first) or session.custom_title


def rewrite(session: Session, message: Message, parts: list[Part]) -> None:
    record = conversation.as_record(message, messages.turn_keys([message.turn_id]).get(message.turn_id))
    put_messages(session, [structs.replace(record, parts=parts, kind=kind_of(message.role, parts))])


def with_part(parts: list[Part], part: Part) -> list[Part]:
    """A tool part completes the latest unfinished call that it belongs to; anything else is appended."""
    if isinstance(part, ToolCall):
        calls = {
            (bool(part.id) and call.id == part.id, index): call  # a matching id outranks a later call
            for index, call in enumerate(parts)
            if isinstance(call, ToolCall) and not call.finished and tool_results.answers(part, call)
        }
        if calls:
            _, index = best = max(calls)
            return [*parts[:index], _completed(calls[best], part), *parts[index + 1 :]]
    return [*parts, part]


def _completed(call: ToolCall, part: ToolCall) -> ToolCall:
    return structs.replace(
        call,
        id=call.id or part.id,
        arguments=part.arguments if _is_more_complete(part.arguments, call.arguments) else call.arguments,
        result=part.result,
        error=part.error,
        action=call.action if part.action is Action.OTHER else part.action,
        effects=call.effects if part.effects is Effects.NONE else part.effects,
        summary=part.summary or call.summary,
        duration_ms=call.duration_ms if part.duration_ms is None else part.duration_ms,
    )


def _is_more_complete(new: object, old: object) -> bool:
    empty: tuple[object, ...] = (None, "", {}, [])
    if new in empty or old in empty:
        return new not in empty
    if not isinstance(new, dict):
        return False
    if isinstance(old, dict):
        return len(new) > len(old) and all(name in new and new[name] == value for name, value in old.items())
    return isinstance(old, str)
