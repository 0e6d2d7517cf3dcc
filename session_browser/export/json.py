"""Writes a session and its subagents as our JSON document."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import BinaryIO

import msgspec

from session_browser.diff.lines import split
from session_browser.diff.net import hunks_of, is_binary
from session_browser.domain import export_schema
from session_browser.domain.annotations import Fact
from session_browser.domain.changes import UNKNOWN, Change, Content, Hunk, Side
from session_browser.domain.messages import Attachment, MessageKind, Part, Reasoning, Text, ToolCall
from session_browser.domain.records import SESSION_ATTRIBUTES, Relation
from session_browser.domain.text import moment
from session_browser.export.job import Job
from session_browser.export.masking.mask import Mask
from session_browser.store import facts, messages, reimport, sessions
from session_browser.store.models import Edit, FactValue, Message, Session, Turn, Usage
from session_browser.store.turn_summaries import Reverted


def write(job: Job, out: BinaryIO) -> list[str]:
    out.write(
        _indented(export_schema.Header(export_schema.FORMAT, export_schema.VERSION), 0).removesuffix(b"\n}")
    )
    out.write(b',\n  "sessions": [')
    partial = not job.whole
    for index, member in enumerate(job.members()):
        out.write(b"," * bool(index) + b"\n")
        _write_session(out, contents := _Contents(job, member))
        partial |= contents.is_shortened or reimport.is_partial(member)
    partial |= bool(job.mask.findings() or job.bodies.damaged)
    out.write(b"\n  ]" + b',\n  "partial": true' * partial + b"\n}\n")
    return []


def _write_session(out: BinaryIO, contents: "_Contents") -> None:
    with _open_list(out, contents.without_turns(), depth=2):
        for index, turn in enumerate(contents.turns()):
            out.write(b"," * bool(index) + b"\n" + _indented(turn, depth=4))


@contextmanager
def _open_list(out: BinaryIO, value: msgspec.Struct, depth: int) -> Iterator[None]:
    """Write a struct whose last field is an empty list, pausing inside that list."""
    head, _, tail = _indented(value, depth).rpartition(b"[]")
    out.write(head + b"[")
    yield
    out.write(b"\n" + b"  " * (depth + 1) + b"]" + tail)


def _indented(value: msgspec.Struct, depth: int) -> bytes:
    margin = b"  " * depth
    return margin + msgspec.json.format(msgspec.json.encode(value), indent=2).replace(b"\n", b"\n" + margin)


class _Contents:
    """One session's rows as the document's structs.

    Positions are counted afresh, because the stored ones have gaps that depend on how it was imported.
    """

    def __init__(self, job: Job, session: Session) -> None:
        self._job, self._mask, self._session = job, job.mask, session
        self._turns, self.is_shortened = job.turns(session), False
        self._positions = {entry.id: at for at, entry in enumerate(messages.outline(session), start=1)}
        self._edits: dict[int, list[tuple[int, Edit]]] = defaultdict(list)
        rows = Edit.select().where(Edit.session_id == session.id).order_by(Edit.position)
        for position, edit in enumerate(rows, start=1):
            self._edits[edit.turn_id].append((position, edit))
        self._facts: dict[int, list[export_schema.Fact]] = defaultdict(list)
        for layers in facts.layers(session.id):
            if layers.name != export_schema.PARTIAL:
                self._facts[layers.turn_id] += _facts(layers, native=session.native)

    def without_turns(self) -> export_schema.Session:
        session, mask, whole = self._session, self._mask, self._job.whole
        steps = facts.trace_steps(session.id) if whole else {}
        alone = session.relation == Relation.TRANSCRIPT  # the link is a fact of this archive only
        return export_schema.Session(
            id=session.uid,
            agent=session.agent,
            source_id=mask.identifier(session.source_id),
            title=self._job.title(session),
            source_title=mask.title(session.source_title) if whole and session.source_title else None,
            custom_title=mask.title(session.custom_title) if whole and session.custom_title else None,
            archived=session.archived,
            commit=session.head,
            parent_source_id=None if alone else self._id(session.parent_source_id or self._native_parent()),
            relation=Relation(session.relation) if session.relation and not alone else None,
            created=_time(session.created_at),
            updated=_time(session.updated_at),
            facts=self._facts_of(facts.SESSION) if whole else [],
            trace_steps=[
                export_schema.TraceStep(key=mask.identifier(key), **msgspec.structs.asdict(mask.step(step)))
                for key, step in steps.items()
            ],
            usage=list(self._usage()),
            preamble=self._messages(None),
            turns=[],
            **{name: mask.value(getattr(session, name)) for name in SESSION_ATTRIBUTES},
        )

    def _id(self, text: str | None) -> str | None:
        return text and self._mask.identifier(text)

    def _facts_of(self, turn_id: int) -> list[export_schema.Fact]:
        mask = self._mask
        return [
            export_schema.Fact(mask.text(fact.name), mask.field(fact.name, fact.value), fact.own)
            for fact in self._facts[turn_id]
            # No page shows a framework's own copy of a message, so nobody could check its masking.
            if not (self._job.choices.masked and fact.name.startswith(Fact.MESSAGE_DATA))
        ]

    def _native_parent(self) -> str | None:
        parent = sessions.by_id(self._session.parent_id) if self._session.parent_id else None
        return parent.source_id if parent and parent.native else None

    def turns(self) -> Iterator[export_schema.Turn]:
        return map(self._turn, self._job.walk(self._session))

    def _turn(self, turn: Turn) -> export_schema.Turn:
        return export_schema.Turn(
            number=turn.number,
            key=self._mask.identifier(turn.key),
            time=_time(turn.time),
            started_by=self._id(turn.started_by),
            copied=turn.copied,
            abandoned=turn.abandoned,
            vanished=turn.vanished,
            reverted=self._job.reverted(turn) is Reverted.WHOLLY,
            partly_reverted=self._job.reverted(turn) is Reverted.PARTLY,
            facts=self._facts_of(turn.id),
            messages=self._messages(turn.id),
            edits=[self._edit(position, edit) for position, edit in self._edits[turn.id]],
        )

    def _messages(self, turn_id: int | None) -> list[export_schema.Message]:
        return [self._message(row) for row in self._job.messages(self._session, turn_id)]

    def _message(self, row: Message) -> export_schema.Message:
        return export_schema.Message(
            key=self._mask.identifier(row.key),
            position=self._positions[row.id],
            role=row.role,
            kind=MessageKind(row.kind),
            time=_time(row.time),
            subagent=self._id(row.child),
            parts=[_part(part) for part in row.parts],
        )

    def _edit(self, position: int, row: Edit) -> export_schema.Edit:
        change = stored = msgspec.structs.replace(
            self._job.bodies.change(row.chunk_id, row.start, row.size), path=row.path
        )
        if self._job.choices.masked:
            change = _masked(_as_shown(stored), self._mask)
            self.is_shortened |= change != stored
        return export_schema.Edit(
            call=self._mask.identifier(row.call),
            position=position,
            time=_time(row.time),
            path=change.path,
            original_path=change.original_path,
            kind=change.kind,
            before=_side(change.before),
            after=_side(change.after),
            hunks=None if change.hunks is None else [_hunk(hunk) for hunk in change.hunks],
            normalised=change.normalised,
            doubts=change.doubts,
            added=row.added,
            removed=row.removed,
        )

    def _usage(self) -> Iterator[export_schema.Usage]:
        keys: dict[int | None, str] = {turn.id: turn.key for turn in self._turns}
        for row in Usage.select().where(Usage.session_id == self._session.id).order_by(Usage.time, Usage.key):
            if not self._job.whole and row.turn_id not in keys:
                continue
            yield export_schema.Usage(
                key=row.key.to_bytes(8, signed=True).hex(),
                turn=self._id(keys.get(row.turn_id)),
                time=_time(row.time),
                model=self._mask.value(row.model),
                input_tokens=row.input,
                output_tokens=row.output,
                cache_read_tokens=row.cache_read,
                cache_write_tokens=row.cache_write,
                hour_cache_write_tokens=row.hour_cache_write,
                fast=row.fast,
                incomplete=row.incomplete,
            )


def _as_shown(change: Change) -> Change:
    """Only the lines that a diff shows: nobody reads the rest of a file before sharing it."""
    hunks = hunks_of(change)
    before, after = change.before, change.after
    if (
        change.whole
        and not is_binary(change)
        and sum(len(hunk.new) for hunk in hunks) == len(split(after.data))
    ):
        return change
    known = tuple(hunks) if change.whole and not is_binary(change) else change.hunks
    sides = [side if side.absent else UNKNOWN for side in (before, after)]
    normalised = Content.TEXT in (before.content, after.content) if change.whole else change.normalised
    return msgspec.structs.replace(
        change, before=sides[0], after=sides[1], hunks=known, normalised=normalised
    )


def _masked(change: Change, mask: Mask) -> Change:
    """Content is left out rather than altered, so that no revert can write a mask into a file."""
    paths = mask.text(change.path), mask.value(change.original_path)
    contents = [change.before.data, change.after.data, *(b"".join(hunk.lines) for hunk in change.hunks or ())]
    if not sum(map(mask.alters, contents)) and paths == (change.path, change.original_path):
        return change
    return Change(paths[0], change.kind, UNKNOWN, UNKNOWN, original_path=paths[1])


def _facts(layers: FactValue, *, native: bool) -> Iterator[export_schema.Fact]:
    """A native session is its own source, so that a later export can bring its copy up to date."""
    texts = {False: layers.own or layers.source} if native else {False: layers.source, True: layers.own}
    for is_own, text in texts.items():
        if text is not None:
            yield export_schema.Fact(layers.name, msgspec.json.decode(text), is_own)


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else moment(milliseconds)


def _part(part: Part) -> export_schema.Part:
    match part:
        case Text():
            return export_schema.Text(part.text)
        case Reasoning():
            return export_schema.Thinking(part.text)
        case Attachment():
            return export_schema.Attachment(part.name, part.media_type, part.data)
        case ToolCall():
            return export_schema.ToolCall(
                name=part.name,
                id=part.id,
                action=part.action,
                summary=part.summary,
                arguments=part.arguments,
                result=part.result,
                error=part.error,
                effects=part.effects,
                duration_ms=part.duration_ms,
                answered_apart=part.is_answered_apart,
            )


def _side(side: Side) -> export_schema.Side:
    mode = None if side.mode is None else f"{side.mode:03o}"
    return export_schema.Side(side.content, mode, _data(side.data) if side.whole else None)


def _hunk(hunk: Hunk) -> export_schema.Hunk:
    return export_schema.Hunk(
        hunk.old_start, hunk.new_start, [_data(line) for line in hunk.lines], hunk.vague
    )


def _data(data: bytes) -> export_schema.Data:
    try:
        return export_schema.Base64(data) if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return export_schema.Base64(data)
