"""Turns the sessions that have changed into records, from the first changed turn on."""

import re
from collections.abc import Generator, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, to_builtins

from session_browser.domain import messages
from session_browser.domain.annotations import Check, Fact, tidy_todos
from session_browser.domain.messages import MessageKind, Reasoning, Text
from session_browser.domain.records import (
    Checkpoint,
    FactRecord,
    MessageRecord,
    Record,
    Relation,
    Restart,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.opencode import tools
from session_browser.readers.opencode.database import Entry, Header, Message, Part, Storage, digest, time_of
from session_browser.readers.opencode.edits import Edits
from session_browser.readers.opencode.file_steps import RelatedSessions
from session_browser.readers.opencode.tools import Call
from session_browser.readers.values import as_object, as_text

_PLACEHOLDER = re.compile(r"(New|Child) session - \d{4}-\S+")
_FORK_TITLE = re.compile(r" \(fork #\d+\)$")
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent")
_MESSAGES_PER_COMMIT = 500


class Conversation:
    def __init__(self, storage: Storage, folder: Path, header: Header, entries: list[Entry]) -> None:
        self._storage, self._header, self._entries, self._id = storage, header, entries, header.id
        self._edits = Edits(folder, header, RelatedSessions(storage, header))
        self.turn: str | None = None
        # Nothing names a fork's source, but its copies keep their times, which lie before its own.
        older = [entry.time for entry in entries if entry.time and entry.time < (header.created or 0)]
        self._source = storage.author(header, older[-1]) if older and not header.parent else None
        self._copies = len(older) if self._source or _FORK_TITLE.search(header.title or "") else 0
        undone = (index for index, entry in enumerate(entries) if entry.id == header.undone_from)
        self._undone = next(undone, len(entries))

    def session_record(self) -> SessionRecord:
        header = self._header
        return SessionRecord(
            self._id,
            title=None if _PLACEHOLDER.fullmatch(header.title or "") else header.title or None,
            workspace=header.directory,
            parent=header.parent or self._source,
            relation=Relation.SUBAGENT if header.parent else Relation.FORK if self._source else None,
            archived=header.archived,
        )

    def exchanges(self, start: int) -> Iterator[tuple[int, list[Message]]]:
        """Each user message, typed or not, with the responses to it and its place in the session."""
        stretch: list[Message] = []
        for entry in self._entries[start:]:
            message = self._storage.load(self._id, entry)
            if stretch and message.role == "user":
                yield start, stretch
                start, stretch = start + len(stretch), []
            stretch.append(message)
        if stretch:
            yield start, stretch

    def records(self, index: int, stretch: list[Message]) -> Iterator[Record]:
        first, copied = stretch[0], index < self._copies
        typed = tools.typed_parts(first) if first.role == "user" else []
        # Edits need a turn, even where the prompt is lost.
        if typed or (
            self.turn is None and any(part.type == "step-start" for m in stretch for part in m.parts)
        ):
            self.turn = first.id
            yield TurnRecord(self._id, first.id, first.time, copied=copied, abandoned=index >= self._undone)
        if typed:
            yield self._message(first.id, "user", MessageKind.PROMPT, typed, first.time)
        edits, watched = self._edits.of(stretch, self.turn, copied) if self.turn else ([], set())
        for message in stretch:
            yield from self._parts(message, watched)
            if message.role == "assistant":
                yield from self._response(message, copied)
        yield from edits

    def _parts(self, message: Message, watched: set[str]) -> Iterator[Record]:
        if message.raw is not None:
            yield self._unrecognised(f"{message.id}:raw", message.raw, message.time)
        for part in message.parts:
            time, text = time_of(part.data, "start") or message.time, as_text(part.data.get("text"))
            if part.type in _BOOKKEEPING or (message.role == "user" and tools.is_typed(part)):
                continue
            if part.type == "tool":
                yield from self._call(Call(part, message.time), part.id in watched)
            elif part.type in ("text", "reasoning") and text is not None:
                yield from self._words(message, part, text, time) if text.strip() else ()
            elif part.type == "file":
                yield self._message(part.id, message.role, MessageKind.TEXT, [tools.attachment(part)], time)
            elif part.type == "compaction":
                yield self._notice(part.id, "Conversation compacted", time)
            elif part.type == "retry":
                yield self._notice(part.id, f"Trying again: {tools.error_text(part.data.get('error'))}", time)
            else:
                yield self._unrecognised(part.id, part.data if part.raw is None else part.raw, time)

    def _words(self, message: Message, part: Part, text: str, time: int | None) -> Iterator[Record]:
        if part.type == "reasoning":
            yield self._message(part.id, "assistant", MessageKind.THINKING, [Reasoning(text)], time)
        elif message.role == "user" or part.data.get("synthetic"):
            yield self._notice(part.id, text, time)
        elif message.data.get("summary") is True:
            yield self._message(part.id, "assistant", MessageKind.SUMMARY, [Text(text)], time)
            summary = {"text": text, "time": time, "boundary": self._boundary(message)}
            yield FactRecord(self._id, Fact.SUMMARY, summary)
        else:
            yield self._message(part.id, "assistant", MessageKind.TEXT, [Text(text)], time)

    def _boundary(self, summary: Message) -> str | None:
        """The notice of the compaction, which follows all that the summary covers."""
        asked = [entry for entry in self._entries if entry.id == summary.data.get("parentID")]
        parts = self._storage.load(self._id, asked[0]).parts if asked else summary.parts
        return next((part.id for part in parts if part.type == "compaction"), None)

    def _call(self, call: Call, watched: bool) -> Iterator[Record]:
        record = self._message(
            call.key, "assistant", MessageKind.TOOL, call.shown(watched, self._header.directory), call.start
        )
        record.child = call.child
        yield record
        if call.name == "todowrite" and call.succeeded and isinstance(items := call.input.get("todos"), list):
            yield FactRecord(self._id, Fact.TODOS, to_builtins(tidy_todos(items, numbered=True)) or None)

    def _response(self, message: Message, copied: bool) -> Iterator[Record]:
        data = message.data
        if failure := as_object(data.get("error")):
            time = time_of(data, "completed") or message.time
            notice = self._notice(f"{message.id}:error", text := tools.error_text(failure), time)
            notice.mark = messages.Mark.STOP if text == "Interrupted" else messages.Mark.ERROR
            yield notice
        model = as_text(data.get("modelID")) or None
        if model and data.get("summary") is not True:
            yield SessionRecord(self._id, model=model, provider=as_text(data.get("providerID")))
        if not copied and (tokens := tools.tokens_of(message)):
            yield UsageRecord(self._id, message.id, self.turn, tokens, model, message.time)

    def _notice(self, key: str, text: str, time: int | None) -> MessageRecord:
        return self._message(key, "system", MessageKind.NOTICE, [Text(text)], time)

    def _unrecognised(self, key: str, value: object, time: int | None) -> MessageRecord:
        return self._message(key, "system", MessageKind.UNRECOGNISED, [tools.raw_part(value)], time)

    def _message(
        self, key: str, role: str, kind: MessageKind, parts: list[messages.Part], time: int | None
    ) -> MessageRecord:
        return MessageRecord(self._id, key, self.turn, role, kind, parts, time)


class _SessionCursor(Struct, array_like=True):
    """A session as it was last read."""

    stamp: bytes = b""
    complete: int = 0  # how many messages come before its last turn
    complete_stamp: bytes = b""
    turns: list[str] = []


def read_changed(storage: Storage, folder: Path, cursor: bytes | None) -> Generator[Record, None, bytes]:
    """Returns the next cursor. `folder` is the one that holds the snapshots."""
    try:
        marks = msgspec.msgpack.decode(cursor, type=dict[str, _SessionCursor]) if cursor else {}
    except msgspec.DecodeError:
        marks = {}
        yield Restart()
    stamps, pending = storage.stamps(), 0
    for name in sorted(marks.keys() - stamps.keys()):
        if lost := marks.pop(name).turns:
            yield SessionRecord(name)
            yield from (TurnRecord(name, key, vanished=True) for key in lost)
    for name, stamp in stamps.items():
        if (mark := marks.get(name, _SessionCursor())).stamp == stamp:
            continue
        if pending >= _MESSAGES_PER_COMMIT:
            pending = 0
            yield Checkpoint(msgspec.msgpack.encode(marks))
        marks[name], read = yield from _read_session(storage, folder, storage.headers[name], mark, cursor)
        marks[name].stamp = stamp
        pending += read
        yield from dict.fromkeys(problem for problem in storage.problems if problem.session == name)
    return msgspec.msgpack.encode(marks)


def _read_session(
    storage: Storage, folder: Path, header: Header, mark: _SessionCursor, cursor: bytes | None
) -> Generator[Record, None, tuple[_SessionCursor, int]]:
    """Returns its new mark, and how many messages it read after its last checkpoint."""
    entries = storage.entries(header.id)

    def stamp_before(index: int) -> bytes:
        return digest((header.undone_from, entries[:index]))

    start = mark.complete if mark.complete_stamp == stamp_before(mark.complete) else 0
    if start and [entry.id for entry in entries[start : start + 1]] != mark.turns[-1:]:
        start = 0
    if not entries and not mark.turns:
        return _SessionCursor(), 0
    conversation = Conversation(storage, folder, header, entries)
    yield conversation.session_record()
    yield FactRecord(header.id, Check.VERSION, header.version)
    yield FactRecord(header.id, Check.TOKENS, header.output_tokens or None)
    turns, complete, pending = mark.turns[:-1] if start else [], start, 0
    for index, stretch in conversation.exchanges(start):
        if pending >= _MESSAGES_PER_COMMIT:
            pending = 0
            yield Checkpoint(cursor)
        pending += len(stretch)
        yield from conversation.records(index, stretch)
        if conversation.turn == stretch[0].id:
            turns.append(stretch[0].id)
            complete = index
    # The next prompt after `/undo` deletes the undone messages.
    kept = set(turns)
    yield from (TurnRecord(header.id, key, vanished=True) for key in mark.turns if key not in kept)
    return _SessionCursor(b"", complete, stamp_before(complete), turns), pending
