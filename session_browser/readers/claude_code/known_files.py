"""Tracks where a file's exact bytes can be found, and whether they still match the disk.

They come from the client's file-history backups, or from the result of an earlier edit.
"""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Content, Side
from session_browser.readers.claude_code import layout
from session_browser.readers.values import Json, as_object, as_text

_MAX_KEPT_BYTES = 2**20  # they are saved in every cursor
_STALE = -1  # a generation that is never the current one


class FileCopy(NamedTuple):
    side: Side = UNKNOWN
    fresh: bool = False  # nothing that could have written the file has run since


class _KnownFile(Struct, array_like=True):
    generation: int
    side: Side = UNKNOWN
    backup: str | None = None  # the name of the backup that holds the bytes
    by_tool: bool = False


class KnownFiles(Struct):
    """Files by absolute path. They are forgotten at each prompt or notification: people edit in between.

    `generation` goes up whenever something may have written files without a record.
    """

    prompt: str | None = field(default=None, name="stretch")
    generation: int = field(default=0, name="age")
    prompt_generation: int = field(default=0, name="stretch_age")
    background: bool = False  # a command or subagent is still running
    entries: dict[str, _KnownFile] = {}
    snapshot_prompt: str | None = field(default=None, name="snapshot_for")
    snapshot_generation: int = field(default=0, name="snapshot_age")
    snapshot: dict[str, str | None] = {}  # backup names by tracking path; None if the file was absent

    def start_prompt(self, key: str) -> None:
        self.prompt = key
        self.prompt_generation = self.generation
        self.background = False
        self.entries = {}

    def mark_stale(self, *, background: bool = False) -> None:
        """Something may have written to any file. If it runs in the `background`, it still may."""
        self.generation += 1
        self.background |= background

    def note_snapshot(self, record: Json, workspace: str | None) -> None:
        snapshot = as_object(record.get("snapshot"))
        prompt = as_text(snapshot.get("messageId"))
        tracked = as_object(snapshot.get("trackedFileBackups"))
        if prompt != self.snapshot_prompt and not record.get("isSnapshotUpdate"):
            self.snapshot_prompt = prompt
            self.snapshot_generation = self.prompt_generation if prompt == self.prompt else self.generation
            self.snapshot = {path: _backup_name(backup) for path, backup in tracked.items()}
        elif prompt == self.snapshot_prompt == self.prompt and record.get("isSnapshotUpdate"):
            # A repeated snapshot still holds its old copies; only the paths it adds were copied just now.
            for path, backup in tracked.items():
                if path not in self.snapshot:
                    self.snapshot[path] = _backup_name(backup)
                    self.note_backup(paths.absolute(path, workspace), backup)

    def note_backup(self, path: str, backup: object) -> None:
        # It was taken before the file's first tool edit, even if it is logged after that edit.
        if path not in self.entries or not self.entries[path].by_tool:
            self.entries[path] = _from_backup(self.generation, _backup_name(backup))

    def note_result(self, path: str, after: Side, *, by_tool: bool) -> None:
        """Note what an edit left. Even if that is unknown, it supersedes the backups."""
        self.entries.pop(path, None)
        exact = after.content is not Content.TEXT and len(after.data) <= _MAX_KEPT_BYTES
        generation = _STALE if self.background else self.generation
        self.entries[path] = _KnownFile(generation, after if exact else UNKNOWN, by_tool=by_tool)
        excess = sum(len(entry.side.data) for entry in self.entries.values()) - _MAX_KEPT_BYTES
        for entry in self.entries.values():
            if excess <= 0:
                break
            excess -= len(entry.side.data)
            entry.side = UNKNOWN

    def forget(self, path: str) -> None:
        self.entries[path] = _KnownFile(_STALE)

    def find(self, path: str, transcript: Path, session: str, workspace: str | None) -> FileCopy:
        entry = self.entries.get(path) or self._from_snapshot(path, workspace)
        if entry is None:
            return FileCopy()
        side = layout.read_backup(transcript, session, entry.backup) if entry.backup else entry.side
        if side is None or not side.known:
            return FileCopy()
        return FileCopy(side, fresh=entry.generation == self.generation)

    def _from_snapshot(self, path: str, workspace: str | None) -> _KnownFile | None:
        if not self.snapshot or self.snapshot_prompt != self.prompt:
            return None
        forms = [paths.relative(path, workspace), path]
        if paths.is_windows(path):
            forms += [form.replace("/", "\\") for form in forms]
        for form in forms:
            if form in self.snapshot:
                return _from_backup(self.snapshot_generation, self.snapshot[form])
        return None


def _backup_name(backup: object) -> str | None:
    """None only where the record says that there was no file; empty where it says nothing usable."""
    name = as_object(backup).get("backupFileName", "")
    return name if name is None or isinstance(name, str) else ""


def _from_backup(generation: int, name: str | None) -> _KnownFile:
    return _KnownFile(generation, ABSENT) if name is None else _KnownFile(generation, backup=name)
