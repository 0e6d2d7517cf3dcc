"""Reads our own JSON export back."""

import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec

from session_browser.domain import export_schema
from session_browser.domain.annotations import METADATA, Comment, Fact, Marks, TraceStep
from session_browser.domain.changes import UNKNOWN, Change, Hunk, Side
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Attachment, Part, Reasoning, Text, Tokens, ToolCall
from session_browser.domain.records import (
    SESSION_ATTRIBUTES,
    Checkpoint,
    EditRecord,
    FactRecord,
    MessageRecord,
    Record,
    SessionData,
    SessionRecord,
    TraceRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.domain.text import moment
from session_browser.readers.contract import Home, Reader

_PEEK = 4096
_MARK = rf'"format"\s*:\s*"{export_schema.FORMAT}"'
_SCALAR_FIELD = r'"[^"]*"\s*:\s*(?:"[^"]*"|[\w.+-]+)'
# The mark counts only in the outermost object, at either end: a transcript may well quote an export.
_OPENS = re.compile(rf"\ufeff?\s*\{{\s*(?:{_SCALAR_FIELD}\s*,\s*)*{_MARK}")
_CLOSES = re.compile(rf"{_MARK}(?:\s*,\s*{_SCALAR_FIELD})*\s*\}}\s*\Z")

_Milliseconds = Annotated[int, msgspec.Meta(ge=-62_135_596_800_000, le=253_402_300_799_999)]


class _Summary(TypedDict, total=False):
    text: str | None
    time: _Milliseconds | None
    boundary: str | None


class _Move(TypedDict, total=False):
    origin: str | None
    to: str | None
    time: _Milliseconds | None
    reason: str | None


# The rest of the program relies on these. A fact that a later release adds is kept as it comes.
_SHAPES: dict[str, Any] = {
    Fact.SUMMARY: _Summary,
    Fact.ATTACHED: _Move,
    Fact.TODOS: list[dict[str, Any]],
    Fact.SCORE: Annotated[int, msgspec.Meta(ge=1, le=5)],
    Fact.GRAPH_ELEMENTS: dict[str, list[str] | None],
    **dict.fromkeys((Fact.FLAGS, Fact.EXTRA), dict[str, Any]),
    **dict.fromkeys((Fact.GRAPH_CONTEXT, Fact.SHARE_ID, Fact.EVENT_ID, Fact.CONTEXT), str),
    Fact.FEEDBACK_TEXT: str,
    Fact.STARRED: bool,
    Fact.TAGS: list[str],
    Fact.NOTE: str,
    Fact.REVIEWED: Marks,
    Fact.COMMENTS: list[Comment],
}


class OwnExportReader(Reader):
    agent = export_schema.FORMAT
    label = "session-browser JSON"
    version = 2

    def roots(self, home: Home) -> list[Path]:
        return []

    def wants(self, path: Path) -> bool:
        return False

    def recognises(self, path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_PEEK)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _PEEK))
            tail = file.read(_PEEK)
        encoding = _encoding(head)
        return bool(
            _OPENS.match(head.decode(encoding, "replace")) or _CLOSES.search(tail.decode(encoding, "replace"))
        )

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        # One checkpoint, at the end, so that a damaged file stores nothing.
        try:
            loaded = _load(path)
            for session in loaded.sessions:
                yield from _records(_provisional(session) if loaded.partial else session)
        except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
            raise SourceError(f"is a damaged session-browser export ({error}). Export it again") from error
        yield Checkpoint()


def _encoding(head: bytes) -> str:
    """The codec that keeps a BOM, so that it also fits a slice from the middle."""
    found = json.detect_encoding(head)
    if found in ("utf-16", "utf-32"):
        return f"{found}-le" if head.startswith(b"\xff") else f"{found}-be"
    return found.removesuffix("-sig")


def _load(path: Path) -> export_schema.Document:
    data = path.read_bytes()
    text = data.decode(_encoding(data)).removeprefix("\ufeff")
    version = msgspec.json.decode(text, type=export_schema.Header).version
    if version > export_schema.VERSION:
        raise SourceError(
            f"was exported by a newer session-browser (format version {version}; this one reads up to "
            f"{export_schema.VERSION}). Upgrade to import it"
        )
    if version < 1:
        raise ValueError(f"there is no format version {version}")
    return msgspec.json.decode(text, type=export_schema.Document)


def _provisional(session: export_schema.Session) -> export_schema.Session:
    """What the user sets is never replaced, so a masked value must not count as that."""
    session.source_title, session.custom_title = session.custom_title or session.source_title, None
    for fact in (*session.facts, *(fact for turn in session.turns for fact in turn.facts)):
        fact.own = False
    session.facts.append(export_schema.Fact(export_schema.PARTIAL, True))
    return session


def _records(session: export_schema.Session) -> Iterator[SessionData]:
    name = session.source_id
    yield SessionRecord(
        name,
        agent=session.agent,
        title=session.source_title,
        commit=session.commit,
        parent=session.parent_source_id,
        relation=session.relation,
        custom_title=session.custom_title,
        archived=session.archived,
        created=_time(session.created),
        updated=_time(session.updated),
        **{field: getattr(session, field) for field in SESSION_ATTRIBUTES},
    )
    yield from (_fact(name, None, fact) for fact in session.facts)
    for step in session.trace_steps:
        fields = {field: getattr(step, field) for field in TraceStep.__struct_fields__}
        yield TraceRecord(name, step.key, TraceStep(**fields))
    turns = sorted(session.turns, key=lambda turn: turn.number)
    for turn in turns:
        marks = (turn.copied, turn.abandoned, turn.vanished)
        yield TurnRecord(name, turn.key, _time(turn.time), turn.started_by, *marks)
        yield from (_fact(name, turn.key, fact) for fact in turn.facts)
    messages: list[tuple[str | None, export_schema.Message]] = [
        (None, message) for message in session.preamble
    ]
    messages += [(turn.key, message) for turn in turns for message in turn.messages]
    for key, message in sorted(messages, key=lambda pair: pair[1].position):
        parts = [_part(part) for part in message.parts]
        time = _time(message.time)
        yield MessageRecord(name, message.key, key, message.role, message.kind, parts, time, message.subagent)
    edits = [(turn.key, edit) for turn in turns for edit in turn.edits]
    for key, edit in sorted(edits, key=lambda pair: pair[1].position):
        lines = None if edit.added is None and edit.removed is None else (edit.added, edit.removed)
        yield EditRecord(name, key, edit.call, _change(edit), _time(edit.time), lines)
    for use in session.usage:
        digest = int.from_bytes(bytes.fromhex(use.key), signed=True)
        tokens = Tokens(use.input_tokens, use.output_tokens, use.cache_read_tokens, use.cache_write_tokens)
        pricing = (use.hour_cache_write_tokens, use.fast, use.incomplete)
        yield UsageRecord(name, digest, use.turn, tokens, use.model, _time(use.time), *pricing)


def _fact(session: str, turn: str | None, fact: export_schema.Fact) -> FactRecord:
    if fact.value is not None:
        try:
            msgspec.convert(
                fact.value, str if fact.name.startswith(METADATA) else _SHAPES.get(fact.name, Any)
            )
        except msgspec.ValidationError as error:
            raise ValueError(f"the fact {fact.name}: {error}") from None
    return FactRecord(session, fact.name, fact.value, turn, fact.own)


def _time(time: datetime | None) -> int | None:
    return None if time is None else (time.astimezone(UTC) - moment(0)) // timedelta(milliseconds=1)


def _part(part: export_schema.Part) -> Part:
    match part:
        case export_schema.Text():
            return Text(part.text)
        case export_schema.Thinking():
            return Reasoning(part.text)
        case export_schema.Attachment():
            return Attachment(part.name, part.media_type, part.data)
        case export_schema.ToolCall():
            return ToolCall(
                part.name,
                id=part.id,
                arguments=part.arguments,
                result=part.result,
                error=part.error,
                action=part.action,
                summary=part.summary,
                effects=part.effects,
                duration_ms=part.duration_ms,
                is_answered_apart=part.answered_apart,
            )


def _change(edit: export_schema.Edit) -> Change:
    return Change(
        edit.path,
        edit.kind,
        _side(edit.before, edit.path),
        _side(edit.after, edit.path),
        hunks=None if edit.hunks is None else tuple(_hunk(hunk, edit.path) for hunk in edit.hunks),
        normalised=edit.normalised,
        original_path=edit.original_path,
        doubts=edit.doubts,
    )


def _side(side: export_schema.Side, path: str) -> Side:
    found = Side(side.content, _bytes(side.data or ""), None if side.mode is None else int(side.mode, 8))
    if found.whole and side.data is None:  # taken for an empty file, it would blank the real one on revert
        raise ValueError(f"an edit of {path} has lost its content")
    # A default is recognised by identity when stored, so an equal copy would count as a change.
    return UNKNOWN if found == UNKNOWN else found


def _hunk(hunk: export_schema.Hunk, path: str) -> Hunk:
    lines = tuple(map(_bytes, hunk.lines))
    if not all(line.startswith((b" ", b"-", b"+")) and b"\n" not in line[:-1] for line in lines):
        raise ValueError(f"an edit of {path} has a malformed diff line")
    return Hunk(hunk.old_offset, hunk.new_offset, lines, hunk.vague_lines)


def _bytes(data: export_schema.Data) -> bytes:
    return data.encode() if isinstance(data, str) else data.base64
