"""Reads a history from the input that was last open, since a reply or a commit may have joined it."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.domain.text import encoding_of
from session_browser.readers import documents
from session_browser.readers.aider.edits import State
from session_browser.readers.aider.lines import exchanges
from session_browser.readers.aider.messages import TOOLS, History
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.log import CHECKPOINT_BYTES

_VARIABLE = "AIDER_CHAT_HISTORY_FILE"
_HEADER = re.compile(rb"(?m)^# aider chat started at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\s*$")
_OWN_LINE = re.compile(rb"\s*(?:# aider chat started|#### |> )")
_PROBE_BYTES = 4096


class _Cursor(Struct, array_like=True):
    offset: int  # where the open exchange starts
    end: int  # of what was read
    probe: bytes
    state: State


class AiderReader(Reader):
    agent = "aider"
    tools = TOOLS
    label = "Aider"
    version = 2
    tried = "0.86.2"

    def is_log(self, path: Path) -> bool:
        return True

    def roots(self, home: Home) -> list[Path]:
        # The file itself, because its folder may be the whole home. A relative name is one in each project.
        moved = Path(os.path.expanduser(home.environment.get(_VARIABLE, "")))
        return [moved] if moved.is_absolute() else []

    def wants(self, path: Path) -> bool:
        return path.name.endswith(".chat.history.md") or path in self.roots(Home(Path(), os.environ))

    def recognises(self, path: Path) -> bool:
        head = documents.head(path)
        return bool(_OWN_LINE.match(head) and _HEADER.search(head))

    def is_expected_empty(self, path: Path) -> bool:
        return recently_written(path) or not path.stat().st_size or self.recognises(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        with _opened(path) as file:
            saved = _resume(file, cursor)
            if cursor is not None and saved is None:
                yield Restart()
            start, state = (saved.offset, saved.state) if saved else (0, State())
            history = History(path, state)
            closing, due = Checkpoint(cursor if saved else None), start + CHECKPOINT_BYTES
            for exchange in exchanges(file, start, state.stripped, finished=not recently_written(path)):
                if exchange.last or exchange.start >= due:
                    state.stripped = exchange.stripped
                    end = exchange.end if exchange.last else exchange.start
                    here = _Cursor(exchange.start, end, _probe(file, end), state)
                    closing, due = Checkpoint(msgspec.msgpack.encode(here)), exchange.start + CHECKPOINT_BYTES
                    if not exchange.last:
                        yield closing
                yield from history.records(exchange.pieces)
            yield closing


def _opened(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        is_utf8 = encoding_of(file.read(2)) == "utf-8"
    return path.open("rb") if is_utf8 else io.BytesIO(documents.read_bytes(path))


def _resume(file: BinaryIO, cursor: bytes | None) -> _Cursor | None:
    try:
        saved = msgspec.msgpack.decode(cursor or b"", type=_Cursor)
    except msgspec.DecodeError:
        return None
    return saved if saved.probe == _probe(file, saved.end) else None


def _probe(file: BinaryIO, end: int) -> bytes:
    """A digest of both ends of what was read. It leaves the file's position as it was."""
    position, digest = file.tell(), hashlib.sha256()
    for start in (0, max(0, end - _PROBE_BYTES)):
        file.seek(start)
        digest.update(file.read(min(end, _PROBE_BYTES)))
    file.seek(position)
    return digest.digest()[:16]
