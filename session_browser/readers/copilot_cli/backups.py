"""The copies that Copilot keeps for `/rewind`: each file as a turn found it, and a hash of how it left it."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Side
from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.readers.contract import recently_written
from session_browser.readers.documents import read_json
from session_browser.readers.values import as_count, as_list, as_object, as_text

FOLDER, INDEX, COPIES = "rewind-file-snapshots", "index.json", "backups"
_MOST_BYTES = 2**27
_HASH = re.compile("[0-9a-f]{64}")


class Backup(NamedTuple):
    digest: str | None  # None for a file that did not exist
    mode: int | None = None

    def fits(self, side: Side) -> bool:
        if self.digest is None:
            return side.absent
        return side.whole and hashlib.sha256(side.data).hexdigest() == self.digest


class Capture(NamedTuple):
    before: Backup
    after: Backup


Snapshot = dict[str, Capture]  # by path


class Backups:
    def __init__(self, sessions: Iterable[Path] = ()) -> None:
        """Takes the folders of a session and of those it was forked from."""
        self.snapshots: dict[str, Snapshot] = {}  # by the id of a user message
        self.problems: list[Problem] = []
        self.missed: set[str] = set()  # copies that were asked for in vain, and that a later turn may make
        self._folders: dict[str, Path] = {}  # where each copy is
        for session in sessions:
            self._load(session / FOLDER)

    def _load(self, folder: Path) -> None:
        index = folder / INDEX
        if not os.path.isfile(index):
            return
        try:
            entries = as_list(as_object(read_json(index)[0]).get("snapshots"))
            names = os.listdir(folder / COPIES) if os.path.isdir(folder / COPIES) else []
        except SourceError as error:
            if not recently_written(index):
                self.problems.append(Problem(str(index), None, f"{error}, so its backups are not used"))
            return
        except OSError as error:
            self.problems.append(Problem(str(index), None, f"cannot be read: {error.strerror}"))
            return
        self._folders = dict.fromkeys(names, folder / COPIES) | self._folders
        for entry in map(as_object, entries):
            if event := as_text(entry.get("eventId")):
                self.snapshots.setdefault(event, _snapshot(as_object(entry.get("files")).values()))

    def side(self, image: Backup) -> Side:
        if image.digest is None:
            return ABSENT
        if (folder := self._folders.get(image.digest)) is None:
            self.missed.add(image.digest)
            return UNKNOWN
        file = folder / image.digest
        try:
            if not file.is_file() or file.stat().st_size > _MOST_BYTES:
                return UNKNOWN
            side = Side.of(file.read_bytes(), image.mode)
        except OSError:
            return UNKNOWN
        return side if image.fits(side) else UNKNOWN

    def has(self, digest: str) -> bool:
        return digest in self._folders

    def marks(self) -> dict[str, bytes]:
        """For each snapshot, a value that changes when it does."""
        snapshots = self.snapshots.items()
        return {event: hashlib.sha256(repr(snapshot).encode()).digest()[:8] for event, snapshot in snapshots}


def _snapshot(files: Iterable[object]) -> Snapshot:
    found = {}
    for file in map(as_object, files):
        path, before, after = (
            as_text(file.get("path")),
            *map(_image, map(file.get, ("preimage", "postimage"))),
        )
        if path and before and after:
            found[paths.absolute(str(path), None)] = Capture(before, after)
    return found


def _image(value: object) -> Backup | None:
    """None where the capture was skipped."""
    image = as_object(value)
    if image.get("kind") == "absent":
        return Backup(None)
    digest = as_text(image.get("contentHash")) or ""
    if image.get("kind") != "content" or not _HASH.fullmatch(digest):
        return None
    return Backup(digest, as_count(image.get("mode")) & 0o777 or None)
