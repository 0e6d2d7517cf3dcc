"""Drives the parser of an append-only JSON-lines log, so that a later read parses only the new bytes."""

import hashlib
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import msgspec
from msgspec import Struct

from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.records import Checkpoint, MessageRecord, Problem, Record, Restart
from session_browser.readers.contract import CUT_SHORT, recently_written
from session_browser.readers.json_lines import Line, Opener, json_lines, open_plain
from session_browser.readers.thread import Thread
from session_browser.readers.values import SHAPE_ERRORS, Json

CHECKPOINT_BYTES = 1_500_000
_BLOCK_BYTES, _END_BYTES = 2**20, 2**12
_trusting = ContextVar("trusting", default=False)

StateT = TypeVar("StateT", bound=Struct)
ThreadT = TypeVar("ThreadT", bound=Thread)


class LogParser(ABC, Generic[StateT]):
    """Turns lines into records. All that it remembers lives in `state`, which is saved in the cursor."""

    state_type: type[StateT]

    def __init__(self, path: Path, state: StateT | None) -> None:
        self.path = path
        self.state = state or self.state_type()

    @abstractmethod
    def feed(self, record: Json, line: Line) -> Iterable[Record]:
        """The records that one line gives."""

    @abstractmethod
    def place(self) -> tuple[str | None, str | None]:
        """The current session and turn, where a line that cannot be read is kept."""

    def keep_raw(self, line: Line) -> list[Record]:
        """Keep a line that we cannot interpret, if there is a session to keep it in yet."""
        session, turn = self.place()
        if session is None or not line.raw:
            return []
        raw = line.raw.strip()
        key = "raw:" + hashlib.sha256(raw).hexdigest()[:24]
        text = Text(raw.decode(errors="replace"))
        return [MessageRecord(session, key, turn, "system", MessageKind.UNRECOGNISED, [text])]


class ThreadParser(LogParser[ThreadT]):
    """For a log of one conversation."""

    def place(self) -> tuple[str | None, str | None]:
        return self.state.session or None, self.state.turn


class _Cursor(Struct, array_like=True):
    offset: int
    number: int
    checksum: int  # of all that was read, which a rewritten, shortened or scrubbed file will not match
    state: bytes
    end_checksum: int = -1  # of the last bytes alone


@contextmanager
def trusting_start(is_trusted: bool) -> Iterator[None]:
    """A read that resumes then checks only the last bytes before its cursor, and so starts at once.

    The new cursor still stands for the bytes that were really read, so the next ordinary read sees a rewrite.
    """
    token = _trusting.set(is_trusted)
    try:
        yield
    finally:
        _trusting.reset(token)


def read_log(
    path: Path, cursor: bytes | None, parser_type: type[LogParser[StateT]], opener: Opener = open_plain
) -> Iterator[Record]:
    with opener(path) as file, opener(path) as probed:
        offset = number = 0
        state, checksum = None, _Checksum(probed)
        if cursor is not None:
            if resumed := _resume(checksum, cursor, parser_type.state_type):
                offset, number, state = resumed
            else:
                yield Restart()
        parser = parser_type(path, state)

        def checkpoint() -> Checkpoint:
            here = _Cursor(
                offset, number, checksum.up_to(offset), msgspec.json.encode(parser.state), checksum.of_end
            )
            return Checkpoint(msgspec.msgpack.encode(here))

        next_checkpoint = offset + CHECKPOINT_BYTES
        for line in json_lines(file, offset, number):
            if line.value is None and not line.complete:
                if not recently_written(path):
                    yield Problem(str(path), line.number, f"{CUT_SHORT}: {line.fault}")
                break
            yield from _records(parser, line)
            offset = line.end
            # If the line has no end yet, that will arrive as a blank line, which must get the same number.
            number = line.number if line.complete else line.number - 1
            if offset >= next_checkpoint:
                next_checkpoint = offset + CHECKPOINT_BYTES
                yield checkpoint()
        yield checkpoint()


class _Checksum:
    """Of a file's start. Asking for a longer one reads only the rest."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size, self._value, self._end = file, 0, 0, b""

    def up_to(self, offset: int) -> int:
        """-1 if the file is shorter."""
        if offset < self._size:
            self._size, self._value, self._end = self._file.seek(0), 0, b""
        while self._size < offset and (block := self._file.read(min(_BLOCK_BYTES, offset - self._size))):
            self._size, self._value = self._size + len(block), zlib.crc32(block, self._value)
            self._end = (self._end + block[-_END_BYTES:])[-_END_BYTES:]
        return self._value if self._size == offset else -1

    @property
    def of_end(self) -> int:
        """Of the last bytes that were read."""
        return zlib.crc32(self._end)

    def skip_to(self, saved: _Cursor) -> None:
        """Takes its checksum on trust, if the bytes just before it are the same."""
        start = self._file.seek(max(0, saved.offset - _END_BYTES))
        end = self._file.read(saved.offset - start)
        if zlib.crc32(end) == saved.end_checksum:
            self._size, self._value, self._end = saved.offset, saved.checksum, end
        else:
            self._file.seek(0)


def _resume(checksum: _Checksum, cursor: bytes, state_type: type[StateT]) -> tuple[int, int, StateT] | None:
    """The offset, line number and state to continue from, unless the cursor no longer fits."""
    try:
        saved = msgspec.msgpack.decode(cursor, type=_Cursor)
        state = msgspec.json.decode(saved.state, type=state_type)
    except msgspec.DecodeError:
        return None
    if _trusting.get():
        checksum.skip_to(saved)
    return (saved.offset, saved.number, state) if saved.checksum == checksum.up_to(saved.offset) else None


def _records(parser: LogParser[StateT], line: Line) -> list[Record]:
    records: list[Record] = []
    fault = line.fault
    if line.value is not None:
        try:
            records.extend(parser.feed(line.value, line))
        except SHAPE_ERRORS as error:
            fault = f"the record has an unexpected shape ({type(error).__name__}: {error})"
    if fault:
        records += [Problem(str(parser.path), line.number, fault), *parser.keep_raw(line)]
    return records
