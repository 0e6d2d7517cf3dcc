"""Finds Copilot's sessions in each layout that it has had."""

import os
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.records import Checkpoint, Record
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.copilot_cli import backups, forks, history, layout, session
from session_browser.readers.copilot_cli.events import is_event
from session_browser.readers.copilot_cli.tools import TOOLS
from session_browser.readers.documents import head
from session_browser.readers.json_lines import first_objects

_INDEX = f"{backups.FOLDER}/{backups.INDEX}"
_COPIES = f"{backups.FOLDER}/{backups.COPIES}"
_BESIDE = (layout.WORKSPACE, layout.DATABASE, f"{layout.DATABASE}-wal", _INDEX)
_REMOTE_LOGS = f".vscode-server*/data/User/workspaceStorage/*/GitHub.copilot-chat/{layout.TRANSCRIPTS}"


class CopilotCliReader(Reader):
    agent = "copilot-cli"
    tools = TOOLS
    label = "GitHub Copilot CLI"
    version = 1

    def __init__(self) -> None:
        self._ancestors: dict[Path, list[str] | None] = {}  # finding a fork's takes a read of its whole copy

    def roots(self, home: Home) -> list[Path]:
        root = home.folder("COPILOT_HOME", ".copilot")
        older = filter(os.path.isdir, [root / layout.HISTORY])
        # VS Code's chat files hold more than its event logs, but a remote host has only the logs.
        return [root / layout.SESSIONS, *older, *sorted(home.path.glob(_REMOTE_LOGS))]

    def wants(self, path: Path) -> bool:
        if path.parent.name == layout.HISTORY:
            return path.suffix == ".json"
        if path.parent.parent.name == layout.SESSIONS:
            return path.name == layout.EVENTS
        remote = path.parent.match(f"GitHub.copilot-chat/{layout.TRANSCRIPTS}")
        return path.suffix == ".jsonl" and (path.parent.name == layout.SESSIONS or remote)

    def recognises(self, path: Path) -> bool:
        if history.session_of(path):
            return True
        start = head(path)
        likely = any(
            name in start for name in (b'"session.start"', b'"user.message"', b'"assistant.message"')
        )
        return likely and any(map(is_event, first_objects(path, 10)))

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if path.parent.name == layout.HISTORY or history.session_of(path):
            return history.read(path)
        if layout.is_superseded(path, path.stem):
            return iter([Checkpoint(cursor)])
        return session.read(path, cursor)

    def is_expected_empty(self, path: Path) -> bool:
        if path.parent.name == layout.HISTORY and recently_written(path):
            return True
        superseded = layout.is_superseded(path, history.session_of(path) or path.stem)
        return superseded or super().is_expected_empty(path)

    def affected_by(self, path: Path) -> list[Path]:
        for name in (*_BESIDE, f"{_COPIES}/*"):
            if path.match(f"{layout.SESSIONS}/*/{name}"):
                log = path.parents[name.count("/")] / layout.EVENTS
                return [log] if os.path.isfile(log) else []
        return super().affected_by(path)

    def fingerprint(self, path: Path) -> str:
        files = []
        if folder := layout.own_folder(path):
            files = [folder / name for name in (*_BESIDE, _COPIES)]
            if self._ancestors.get(path) is None and os.path.isfile(path):
                self._ancestors[path] = forks.ancestors(path)
            files += [folder.parent / name / _INDEX for name in self._ancestors.get(path) or ()]
        return "/".join([super().fingerprint(path), *map(_mark, files)])

    def resume_command(self, session: str) -> list[str] | None:
        return ["copilot", f"--resume={session}"]


def _mark(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"
