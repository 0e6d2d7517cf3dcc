"""Finds and recognises Claude Code's files, and hands each to its parser."""

import os
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers.claude_code import layout
from session_browser.readers.claude_code.parser import ModelCallsParser, TranscriptParser
from session_browser.readers.claude_code.tools import TOOLS
from session_browser.readers.contract import Home, Reader
from session_browser.readers.json_lines import first_objects
from session_browser.readers.log import read_log
from session_browser.readers.values import Json


class ClaudeCodeReader(Reader):
    agent = "claude-code"
    label = "Claude Code"
    version = 5
    tried = "2.1.358"
    tools = TOOLS
    hides_forks = True

    def roots(self, home: Home) -> list[Path]:
        desktop = (folder / layout.DESKTOP for folder in home.config_folders("Claude"))
        return [home.folder("CLAUDE_CONFIG_DIR", ".claude") / "projects", *filter(os.path.isdir, desktop)]

    def enters(self, root: Path, folder: Path) -> bool:
        """The desktop app keeps a session's uploads and results beside its transcript."""
        return (
            root.name != layout.DESKTOP
            or not folder.parent.name.startswith("local_")
            or folder.name == ".claude"
        )

    def passes_over(self, path: Path) -> bool:
        in_desktop = layout.DESKTOP in path.parts
        return (
            in_desktop and "projects" not in path.parts[path.parts.index(layout.DESKTOP) :]
        ) or path.match("workflows/*/journal.jsonl")

    def is_log(self, path: Path) -> bool:
        return True

    def wants(self, path: Path) -> bool:
        return (path.suffix == ".jsonl" or path.name == layout.MODEL_CALLS) and not self.passes_over(path)

    def recognises(self, path: Path) -> bool:
        return any(map(_is_claude_record, first_objects(path)))

    def companions(self, path: Path) -> list[Path]:
        return layout.companions(path)

    def resume_command(self, session: str) -> list[str]:
        return ["claude", "--resume", session]

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if path.name == layout.MODEL_CALLS:
            return read_log(path, cursor, ModelCallsParser)
        return _read_transcript(path, cursor)


def _read_transcript(path: Path, cursor: bytes | None) -> Iterator[Record]:
    # A file that so far only repeated another session can later take its own id, and must then be read
    # from the start. The cursor's first byte says which was the case at the last read.
    mark = b"+" if layout.continues_another(path) else b"-"
    if cursor is not None and not cursor.startswith(mark):
        yield Restart()
        cursor = None
    for record in read_log(path, cursor and cursor[1:], TranscriptParser):
        if type(record) is Checkpoint and record.cursor:
            yield Checkpoint(mark + record.cursor)
        else:
            yield record


def _is_claude_record(record: Json) -> bool:
    match record:
        case {"message": {"parts": _}} | {"systemPayload": _}:  # Qwen Code's, in the same envelope
            return False
        case {"type": "user" | "assistant", "message": dict(), "sessionId": str()}:
            return True
        case {"type": "attachment" | "progress" | "system", "parentUuid": _, "sessionId": str()}:
            return True
        case {"type": "file-history-snapshot", "snapshot": dict()} | {"type": "summary", "leafUuid": str()}:
            return True
        case _:
            return False
