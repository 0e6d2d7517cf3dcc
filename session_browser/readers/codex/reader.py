"""Finds, recognises and opens Codex's files."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from session_browser.domain.records import Checkpoint, Problem, Record, SessionRecord
from session_browser.readers.codex.compressed import DamagedError, open_log
from session_browser.readers.codex.header import Header, ids_in_name, is_bare_header, read_header
from session_browser.readers.codex.parser import CodexParser
from session_browser.readers.codex.titles import given_title
from session_browser.readers.codex.tools import TOOLS
from session_browser.readers.contract import Home, Reader
from session_browser.readers.json_lines import first_objects
from session_browser.readers.log import read_log
from session_browser.readers.values import Json

_FOLDERS = ("sessions", "archived_sessions")
_WRAPPERS = ("session_meta", "response_item", "event_msg", "turn_context")
_STARTED = re.compile(r"rollout-[\d-]{10}T[\d-]{8}")
_MOST_NEIGHBOURS = 500


class CodexReader(Reader):
    agent = "codex"
    tools = TOOLS
    label = "Codex"
    version = 2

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
        try:
            for record in read_log(path, cursor, CodexParser, open_log):
                if header and title and isinstance(record, Checkpoint):
                    yield SessionRecord(header.thread, title=title)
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
