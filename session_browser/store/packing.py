"""Encodes, digests and compresses messages and edits. It needs no archive, so any process can do it."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from enum import IntEnum

from msgspec import Struct, structs

from session_browser.diff.net import line_counts
from session_browser.domain import paths
from session_browser.domain.messages import (
    Action,
    Effects,
    Mark,
    MessageKind,
    Part,
    ToolCall,
    mark_of,
    plain_text,
)
from session_browser.domain.records import Batch, EditRecord, MessageRecord, SessionDetails, UsageRecord
from session_browser.domain.text import one_line
from session_browser.store import bodies, edit_index
from session_browser.store.bodies import BodyPacker, BodyReader

_LARGE_ODD = 0x9E3779B97F4A7C15


class Uncertainty(IntEnum):
    """What a message leaves open about the files, kept in its row so that a revert need not load bodies."""

    NONE = 0
    WATCHED_COMMAND = 1
    UNRECORDED_COMMAND = 2
    UNFINISHED_EDIT = 3


def _uncertainty(part: ToolCall) -> Uncertainty:
    if part.action is Action.EDIT and not part.finished:
        return Uncertainty.UNFINISHED_EDIT
    if part.effects is Effects.UNRECORDED:
        return Uncertainty.UNRECORDED_COMMAND
    return Uncertainty.WATCHED_COMMAND if part.effects is Effects.WATCHED else Uncertainty.NONE


class PackedMessage(Struct, gc=False, array_like=True):
    key: str
    turn: str | None
    role: str
    kind: str
    time: int | None
    child: str | None
    uncertain: int
    mark: int
    digest: int
    title: str | None  # of a prompt
    has_edited: bool  # it is a call of an editing tool that succeeded
    place: tuple[int, int, int]  # of its body: an index into the chunks, its start and its size


class PackedEdit(Struct, gc=False, array_like=True):
    call: str
    turn: str
    time: int | None
    given_paths: tuple[str, str | None]  # before they were made relative
    path: str
    original_path: str | None
    kind: str
    fidelity: str
    lines: tuple[int | None, int | None]
    digest: int
    text: str | None  # for the word index, unless its call spells it out
    place: tuple[int, int, int]


class PackedUsage(Struct, gc=False, array_like=True):
    key: int
    turn: str | None
    values: tuple[int | str | None, ...]  # from `time` to `incomplete` of its row


class Content(Struct):
    """One session's messages and edits.

    An edit repeats its call's text, so together they pack into little.
    """

    workspace: str | None = None  # to which the paths of edits are relative
    messages: list[PackedMessage] = []
    edits: list[PackedEdit] = []
    chunks: list[bytes] = []

    @property
    def size(self) -> int:
        return sum(each.place[2] for items in (self.messages, self.edits) for each in items)

    def reader(self) -> BodyReader:
        return BodyReader(dict(enumerate(self.chunks)))

    def records(self) -> tuple[list[MessageRecord], list[EditRecord]]:
        reader = self.reader()
        messages = [
            MessageRecord(
                "",
                m.key,
                m.turn,
                m.role,
                MessageKind(m.kind),
                reader.parts(*m.place),
                m.time,
                m.child,
                Mark(m.mark),
            )
            for m in self.messages
        ]
        edits = []
        for each in self.edits:
            path, original = each.given_paths
            change = structs.replace(reader.change(*each.place), path=path, original_path=original)
            edits.append(EditRecord("", each.turn, each.call, change, each.time, each.lines))
        return messages, edits


@dataclass
class PackedBatch(SessionDetails):
    content: Content = field(default_factory=Content)
    usage: list[PackedUsage] = field(default_factory=list)
    lost_words: set[str] = field(default_factory=set)  # once it is stored: what it has taken out of messages


def pack_batch(batch: Batch, workspace: str | None = None) -> PackedBatch:
    """`workspace` is the session's, as far as is known. A wrong one only costs the writer time."""
    details = {each.name: getattr(batch, each.name) for each in fields(SessionDetails)}
    content = pack(batch.messages.values(), batch.edits.values(), batch.columns.get("workspace") or workspace)
    return PackedBatch(**details, content=content, usage=[*map(pack_usage, batch.usage.values())])


def pack(
    messages: Collection[MessageRecord], edits: Collection[EditRecord], workspace: str | None
) -> Content:
    packer, calls = BodyPacker(), edit_index.edit_calls(messages) if edits else {}
    packed_messages = [_pack_message(record, packer) for record in messages]
    packed_edits = [_pack_edit(record, workspace, calls, packer) for record in edits]
    packer.flush()
    return Content(workspace, packed_messages, packed_edits, packer.chunks)


def body_digest(body: bytes | memoryview, *values: object) -> int:
    return bodies.digest(body, repr(values).encode())


def row_digest(digest: int, turn_id: int | None) -> int:
    """Only the writer knows a turn's id.

    It is spread over all bits, so that sums of digests change with it.
    """
    return digest ^ ((turn_id or 0) * _LARGE_ODD % 2**63)


def _pack_message(record: MessageRecord, packer: BodyPacker) -> PackedMessage:
    kind, parts = record.kind, record.parts
    body, values = bodies.encode(parts), (record.role, kind.value, record.time, record.child)
    uncertain, has_edited = 0, False
    for part in parts:
        if isinstance(part, ToolCall):
            uncertain = max(uncertain, _uncertainty(part).value)
            has_edited |= part.action is Action.EDIT and part.result is not None and not part.failed
    mark = int(record.mark or mark_of(kind, parts))
    title = title_of(parts) if kind is MessageKind.PROMPT else None
    return PackedMessage(
        record.key,
        record.turn,
        *values,
        uncertain,
        mark,
        body_digest(body, *values),
        title,
        has_edited,
        packer.add(body),
    )


def title_of(prompt: list[Part]) -> str | None:
    return one_line(plain_text(prompt)) or None


def _pack_edit(
    record: EditRecord, workspace: str | None, calls: edit_index.Calls, packer: BodyPacker
) -> PackedEdit:
    given = path, original = record.change.path, record.change.original_path
    path, original = paths.relative(path, workspace), original and paths.relative(original, workspace)
    body = bodies.encode(change := structs.replace(record.change, path=path, original_path=original))
    return PackedEdit(
        record.call,
        record.turn,
        record.time,
        given,
        path,
        original,
        change.kind.value,
        change.fidelity.value,
        record.lines or line_counts(change),
        body_digest(body, record.time),
        None if edit_index.is_in_call(record.call, change, calls) else edit_index.indexed(change),
        packer.add(body),
    )


def usage_key(key: str | int) -> int:
    return key if isinstance(key, int) else bodies.digest(key.encode())


def pack_usage(record: UsageRecord) -> PackedUsage:
    hour = min(record.hour_cache_write, record.tokens.cache_write)
    values = (
        record.time,
        record.model,
        *structs.astuple(record.tokens),
        hour,
        record.fast,
        record.incomplete,
    )
    return PackedUsage(usage_key(record.key), record.turn, values)
