"""Notices changes by looking, where the system cannot watch any more folders."""

import os
from collections.abc import Collection
from pathlib import Path

from session_browser.ingest.discovery import Discovery

_FILES_AT_ONCE = 200
_DATABASES = (".db", ".sqlite3", ".vscdb")


class Poller:
    """Looks at the folders and the latest files each time, and at the other files in turn, to stay cheap."""

    def __init__(self, targets: Collection[str]) -> None:
        self._targets, self._round = targets, 0
        self._stamps: dict[str, tuple[int, int]] = {}
        self._listed: Discovery | None = None
        self._often, self._seldom = list[str](), list[str]()

    def changes(self, discovery: Discovery) -> set[str]:
        if discovery is not self._listed:
            self._list(discovery)
        rounds = len(self._seldom) // _FILES_AT_ONCE + 1
        now = {path: _stamp(path) for path in (*self._often, *self._seldom[self._round % rounds :: rounds])}
        changed = {path for path, stamp in now.items() if self._stamps.get(path, stamp) != stamp}
        self._stamps |= now
        self._round += 1
        return changed

    def _list(self, discovery: Discovery) -> None:
        files = [os.fspath(found.path) for found in discovery.found if isinstance(found.path, Path)]
        self._stamps |= {path: _stamp(path) for path in files if path not in self._stamps}
        files.sort(key=self._stamps.__getitem__, reverse=True)
        latest = files[:_FILES_AT_ONCE]
        folders = {os.fspath(folder) for path in latest for folder in Path(path).parents[:3]}
        inside = [each for each in folders if each.startswith(tuple(self._targets))]
        logs = [f"{path}-wal" for path in latest if path.endswith(_DATABASES)]
        self._often, self._seldom = [*latest, *self._targets, *inside, *logs], files[_FILES_AT_ONCE:]
        self._listed = discovery


def _stamp(path: str) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
