"""Sorts messages into prompts, responses, notices, summaries and the copies that a compaction makes."""

import hashlib
import re
from collections.abc import Iterator

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import MessageKind, Part, Reasoning, Text, Tokens, plain_text
from session_browser.domain.records import (
    FactRecord,
    MessageRecord,
    Record,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.gemini_cli import content, tools
from session_browser.readers.gemini_cli.state import Entry, Message, State
from session_browser.readers.values import as_count, as_list, as_object, as_text

_SUMMARY = re.compile(r"\s*(?:```\w*\s*)?<(?:state_snapshot|scratchpad)>")
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
_FROM_THE_CLIENT = (
    "I ran the following shell command:\n```",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
    "System: Potential loop detected",
    "System: Please continue.",
)
_NUDGE = "Please continue."  # the client's own when it follows a response this closely:
_NUDGE_MS = 10_000
_BURST_MS = 2_000  # a compaction writes its copies all at once


def is_copy(state: State, message: Message) -> bool:
    """After its summary, a compaction writes the latest messages again under new ids."""
    late = (message.time or 0) - state.latest > _BURST_MS
    state.compacting = state.compacting and not (late or message.from_model)
    if state.compacting and message.fields.get("type") == "user":
        digest = _digest(content.prompt_parts(message.parts, []))
        if turn := next((key for key, each in reversed(state.live.items()) if each == digest), None):
            state.copies[message.key] = turn
    return state.compacting


def user_records(state: State, message: Message) -> Iterator[Record]:
    parts = content.prompt_parts(message.parts, content.parts_of(message.fields.get("displayContent")))
    text, known = plain_text(parts), state.recent.get(message.key)
    if content.parts_named(message.parts, "functionResponse"):  # each call has its own outcome already
        yield from tools.result_records(state, message)
        yield from notice_records(state, message, [Text(text)] if text else [])
    elif _SUMMARY.match(text) or text.endswith("</state_snapshot>"):
        yield from _summary(state, message, "".join(content.texts_of(message.parts)))
    elif message.key in state.live:
        yield _record(message, message.key, "user", MessageKind.PROMPT, parts)
    elif known or not _is_typed(state, message, text):
        yield from notice_records(state, message, parts)
    elif parts:
        yield _open_turn(state, message)
        state.spoken = message.key
        yield _record(message, message.key, "user", MessageKind.PROMPT, parts)


def _is_typed(state: State, message: Message, text: str) -> bool:
    if state.turn is not None and state.subagent:  # all that follows its brief is from the client
        return False
    if text == _NUDGE and state.turn is not None and message.time is not None:
        return message.time - state.latest > _NUDGE_MS
    return not text.startswith(_FROM_THE_CLIENT)


def notice_records(state: State, message: Message, parts: list[Part]) -> Iterator[Record]:
    entry = _entry(state, message)
    if parts:
        yield _record(message, entry.turn, "system", MessageKind.NOTICE, parts)


def response_records(state: State, message: Message) -> Iterator[Record]:
    text, fields = "".join(content.texts_of(message.parts)), message.fields
    if text == _ACKNOWLEDGEMENT and not message.from_model:
        return
    if state.turn is None:  # the prompt was lost, or compacted away before a fork
        yield _open_turn(state, message._replace(key=f"{message.key}:turn"))
    entry = _entry(state, message)
    if (model := as_text(fields.get("model"))) and model != state.model:
        state.model = model
        yield SessionRecord(message.session, model=model)
    if thinking := _thinking(message):
        thought = message._replace(key=f"{message.key}:thinking")
        yield _record(thought, entry.turn, "assistant", MessageKind.THINKING, [Reasoning(thinking)])
    words: list[Part] = [Text(text)] if text.strip() else []
    if said := words + content.attachments_of(message.parts):
        state.spoken = state.spoken if entry.finished_calls else message.key
        yield _record(message, entry.turn, "assistant", MessageKind.TEXT, said)
    yield from (tools.call_records if fields.get("toolCalls") else tools.from_history)(state, message, entry)
    if not entry.copied and (tokens := _tokens(fields.get("tokens"))) != Tokens():
        yield UsageRecord(message.session, message.key, entry.turn, tokens, model, message.time)


def rewind_records(state: State, session: str, target: str) -> Iterator[Record]:
    """The target goes too, and all after it. A turn that loses only its end still stands."""
    turns, target = list(state.live), state.copies.get(target, target)
    within = state.recent[target].turn if target in state.recent else None
    if target in turns:
        dropped = turns[turns.index(target) :]
    else:
        dropped = turns[turns.index(within) + 1 :] if within in turns else []
    for key in dropped:
        del state.live[key]
        yield TurnRecord(session, key, abandoned=True)


def _open_turn(state: State, message: Message) -> TurnRecord:
    state.turn = message.key
    state.live[message.key] = _digest(content.prompt_parts(message.parts, []))
    return TurnRecord(message.session, message.key, message.time, copied=_is_inherited(state, message))


def _is_inherited(state: State, message: Message) -> bool:
    """A fork's copies keep their ids and their times."""
    return state.forked and message.time is not None and message.time < (state.started or 0)


def _entry(state: State, message: Message) -> Entry:
    known = state.recent.get(message.key)
    return known or state.remember(message.key, Entry(state.turn, _is_inherited(state, message)))


def _summary(state: State, message: Message, text: str) -> Iterator[Record]:
    # A fork has only the copies, and so does a file that begins with a summary.
    state.compacting = state.turn is not None and not _is_inherited(state, message)
    yield _record(message, _entry(state, message).turn, "system", MessageKind.SUMMARY, [Text(text)])
    yield FactRecord(
        message.session, Fact.SUMMARY, {"text": text, "time": message.time, "boundary": state.spoken}
    )


def _thinking(message: Message) -> str:
    thoughts = [
        "\n".join(filter(None, (subject and f"**{subject}**", as_text(thought.get("description")))))
        for thought in map(as_object, as_list(message.fields.get("thoughts")))
        for subject in [as_text(thought.get("subject"))]
    ]
    return "\n\n".join(filter(None, thoughts or content.texts_of(message.parts, thought=True)))


def _tokens(given: object) -> Tokens:
    counts = as_object(given)
    sent, cached, tool, output, thoughts = (
        as_count(counts.get(name)) for name in ("input", "cached", "tool", "output", "thoughts")
    )
    return Tokens(max(sent - cached, 0) + tool, output + thoughts, cached)


def _digest(parts: list[Part]) -> str:
    return hashlib.sha256(plain_text(parts).encode()).hexdigest()[:12]


def _record(
    message: Message, turn: str | None, role: str, kind: MessageKind, parts: list[Part]
) -> MessageRecord:
    return MessageRecord(message.session, message.key, turn, role, kind, parts, message.time)
