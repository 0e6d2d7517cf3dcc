"""Remembers where the true bytes of a file can be had, and whether they still describe the disk."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Content, Side
from session_browser.readers.claude_code import layout
from session_browser.readers.values import Json, as_object, as_text

MAX_KEPT_BYTES = 2**20  # they are saved in every cursor
_NEVER = -1


class Copy(NamedTuple):
    side: Side = UNKNOWN
    fresh: bool = False  # nothing that could have written the file has run since


class _Entry(Struct, array_like=True):
    age: int
    side: Side = UNKNOWN
    backup: str | None = None
    by_tool: bool = False


class Copies(Struct):
    """Copies are good for one stretch, from a prompt or notification to the next: people edit in between.

    `age` counts the things that may have written files unseen. Paths are absolute.
    """

    stretch: str | None = None
    age: int = 0
    stretch_age: int = 0
    background: bool = False
    entries: dict[str, _Entry] = {}
    snapshot_for: str | None = None
    snapshot_age: int = 0
    snapshot: dict[str, str | None] = {}  # backup names by tracking path; None if the file was absent

    def begin(self, stretch: str) -> None:
        self.stretch, self.stretch_age, self.background, self.entries = stretch, self.age, False, {}

    def disturb(self, *, lasting: bool = False) -> None:
        self.age += 1
        self.background |= lasting

    def note_snapshot(self, record: Json, workspace: str | None) -> None:
        snapshot = as_object(record.get("snapshot"))
        owner = as_text(snapshot.get("messageId"))
        tracked = as_object(snapshot.get("trackedFileBackups"))
        if owner != self.snapshot_for and not record.get("isSnapshotUpdate"):
            self.snapshot_for = owner
            self.snapshot_age = self.stretch_age if owner == self.stretch else self.age
            self.snapshot = {path: _name(backup) for path, backup in tracked.items()}
        elif owner == self.snapshot_for == self.stretch and record.get("isSnapshotUpdate"):
            # A repeated snapshot still holds its old copies; only the paths it adds were copied just now.
            for path, backup in tracked.items():
                if path not in self.snapshot:
                    self.snapshot[path] = _name(backup)
                    self.note_backup(paths.absolute(path, workspace), backup)

    def note_backup(self, path: str, backup: object) -> None:
        # It was taken before the file's first tool edit, even if it is logged after that edit.
        if path not in self.entries or not self.entries[path].by_tool:
            self.entries[path] = _entry(self.age, _name(backup))

    def note_result(self, path: str, after: Side, *, by_tool: bool) -> None:
        """What an edit left. Even if that is unknown, it supersedes the backups."""
        self.entries.pop(path, None)
        exact = after.content is not Content.TEXT and len(after.data) <= MAX_KEPT_BYTES
        age = _NEVER if self.background else self.age
        self.entries[path] = _Entry(age, after if exact else UNKNOWN, by_tool=by_tool)
        excess = sum(len(entry.side.data) for entry in self.entries.values()) - MAX_KEPT_BYTES
        for entry in self.entries.values():
            if excess <= 0:
                break
            excess -= len(entry.side.data)
            entry.side = UNKNOWN

    def forget(self, path: str) -> None:
        self.entries[path] = _Entry(_NEVER)

    def find(self, path: str, transcript: Path, session: str, workspace: str | None) -> Copy:
        entry = self.entries.get(path) or self._from_snapshot(path, workspace)
        if entry is None:
            return Copy()
        side = layout.read_backup(transcript, session, entry.backup) if entry.backup else entry.side
        return Copy(side, entry.age == self.age) if side is not None and side.known else Copy()

    def _from_snapshot(self, path: str, workspace: str | None) -> _Entry | None:
        if not self.snapshot or self.snapshot_for != self.stretch:
            return None
        relative = paths.relative(path, workspace)
        spellings = [relative, path]
        if paths.is_windows(path):
            spellings += [spelling.replace("/", "\\") for spelling in spellings]
        found = next((spelling for spelling in spellings if spelling in self.snapshot), None)
        return None if found is None else _entry(self.snapshot_age, self.snapshot[found])


def _name(backup: object) -> str | None:
    """None only where the record says that there was no file; empty where it says nothing usable."""
    name = as_object(backup).get("backupFileName", "")
    return name if name is None or isinstance(name, str) else ""


def _entry(age: int, name: str | None) -> _Entry:
    return _Entry(age, ABSENT) if name is None else _Entry(age, backup=name)
