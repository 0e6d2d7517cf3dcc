"""Finds, recognises and opens Codex's files, plain or compressed, and the titles that it keeps apart."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from session_browser.domain.records import Checkpoint, Problem, Record, Restart, SessionRecord, TurnRecord
from session_browser.readers.codex.parser import CodexParser
from session_browser.readers.codex.state import Header, ids_in_name, is_bare_header, read_header
from session_browser.readers.codex.tools import TOOLS
from session_browser.readers.contract import Home, Reader
from session_browser.readers.json_lines import first_objects, json_lines
from session_browser.readers.log import read_log
from session_browser.readers.values import SHAPE_ERRORS, Json, as_count, as_object, as_text

_MAGIC = b"\x28\xb5\x2f\xfd"
_HEAD_BYTES = 2**16
_ARCHIVED = "archived_sessions"
_FOLDERS = ("sessions", _ARCHIVED)
_WRAPPERS = ("session_meta", "response_item", "event_msg", "turn_context")
_STARTED = re.compile(r"rollout-[\d-]{10}T[\d-]{8}")
_MOST_NEIGHBOURS = 500


class DamagedError(Exception):
    """The rest of the file cannot be decompressed."""


def open_log(path: Path) -> BinaryIO:
    """The file's lines, whether or not it is compressed."""
    with path.open("rb") as file:
        compressed = file.read(len(_MAGIC)) == _MAGIC
    return io.BufferedReader(_ZstdStream(path)) if compressed else path.open("rb")


class _ZstdStream(io.RawIOBase):
    """Seeking backwards means starting again, so the head, which every checkpoint probes, is kept."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._position = 0
        self._head: bytes | None = None
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(0)
        self._reader = zstandard.ZstdDecompressor().stream_reader(
            self._file, read_across_frames=True, closefd=False
        )

    def _read(self, size: int) -> bytes:
        if self._head is None:
            self._head = self._reader.read(_HEAD_BYTES)
        if self._position < len(self._head):
            return self._head[self._position : self._position + size]
        if self._position < self._reader.tell():
            self._rewind()
        self._reader.seek(self._position)
        return self._reader.read(size)

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._read(len(buffer))
        except zstandard.ZstdError as error:
            raise DamagedError(f"the compressed file is damaged ({error})") from None
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            raise io.UnsupportedOperation("the size of a compressed file is not known")
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


def given_title(codex_home: Path, thread: str) -> str | None:
    index = codex_home / "session_index.jsonl"
    try:
        status = index.stat()
        return _titles(index, status.st_size, status.st_mtime_ns).get(thread)
    except OSError:
        return None


@lru_cache(maxsize=4)
def _titles(index: Path, _size: int, _modified: int) -> dict[str | None, str | None]:
    with index.open("rb") as file:
        entries = (line.value for line in json_lines(file) if line.value)
        return {as_text(entry.get("id")): as_text(entry.get("thread_name")) for entry in entries}


class CodexReader(Reader):
    agent = "codex"
    tools = TOOLS
    label = "Codex"
    version = 3
    tried = "0.177.3"

    def is_log(self, path: Path) -> bool:
        return True

    def roots(self, home: Home) -> list[Path]:
        return [home.folder("CODEX_HOME", ".codex") / name for name in _FOLDERS]

    def wants(self, path: Path) -> bool:
        return path.name.endswith((".jsonl", ".jsonl.zst"))

    def recognises(self, path: Path) -> bool:
        return any(_is_codex(record) for record in _opening(path))

    def resume_command(self, session: str) -> list[str]:
        return ["codex", "resume", session]

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        header = _header(path)
        title = _title(path, header.thread) if header else None
        root, is_new = _root(path), cursor is None
        try:
            for record in read_log(path, cursor, CodexParser, open_log):
                if header and (title or root or is_new) and isinstance(record, Checkpoint):
                    yield SessionRecord(
                        header.thread, title=title, archived=root.name == _ARCHIVED if root else None
                    )
                    yield from _abandoned_turns(path, header) if is_new else ()
                    is_new = False
                is_new |= isinstance(record, Restart)
                yield record
        except DamagedError as error:
            yield Problem(str(path), None, str(error))
            yield Checkpoint()

    def fingerprint(self, path: Path) -> str:
        # Renaming a thread need not touch its file.
        title = _title(path, ids_in_name(path.name)[0])
        return super().fingerprint(path) + (f":{title}" if title else "")

    def companions(self, path: Path) -> list[Path]:
        """Subagents at any depth and further files of the thread, among the threads that began next."""
        own = _header(path)
        if own is None:
            return []
        headers = {other: found for other in self._later(path) if (found := _header(other))}
        family = {own.thread}
        while joined := {x.thread for x in headers.values() if x.subagent and x.parent in family} - family:
            family |= joined
        return [other for other, header in headers.items() if header.thread in family]

    def _later(self, path: Path) -> list[Path]:
        root = _root(path)
        pattern = "rollout-*"
        files = root.rglob(pattern) if root else path.parent.glob(pattern)
        started = found[0] if (found := _STARTED.match(path.name)) else ""
        later = (file for file in files if file.name >= started and file.name != path.name)
        return sorted(filter(self.wants, later), key=lambda file: file.name)[:_MOST_NEIGHBOURS]


def _abandoned_turns(path: Path, header: Header) -> Iterator[Record]:
    """Editing a prompt starts a further file of the thread, and gives up what followed in the earlier one."""
    thread, further = ids_in_name(path.name)
    if not (further and thread and header.base and header.base_end):
        return
    for file in (_root(path) or path.parent).rglob(f"rollout-*{thread}*"):
        if (ids_in_name(file.name)[1] or thread) == header.base:
            with suppress(OSError):
                yield from _turns_from(file, header.base_end)


def _turns_from(file: Path, ordinal: int) -> Iterator[Record]:
    parser = CodexParser(file, None)
    with open_log(file) as lines, suppress(DamagedError, *SHAPE_ERRORS):
        for line in json_lines(lines):
            for record in parser.feed(line.value, line) if line.value else ():
                if (
                    isinstance(record, TurnRecord)
                    and as_count(as_object(line.value).get("ordinal")) >= ordinal
                ):
                    yield TurnRecord(record.session, record.key, record.time, abandoned=True)


def _root(path: Path) -> Path | None:
    return next((folder for folder in islice(path.absolute().parents, 4) if folder.name in _FOLDERS), None)


def _title(path: Path, thread: str | None) -> str | None:
    root = _root(path)
    return given_title(root.parent, thread) if root and thread else None


def _opening(path: Path, lines: int = 10) -> Iterator[Json]:
    try:
        yield from first_objects(path, lines, open_log)
    except (OSError, DamagedError):
        return


def _header(path: Path) -> Header | None:
    return next(map(read_header, _opening(path, lines=1)), None)


def _is_codex(record: Json) -> bool:
    if record.get("type") in _WRAPPERS:
        return isinstance(record.get("payload"), dict)
    return record.get("record_type") == "state" or (is_bare_header(record) and "instructions" in record)
