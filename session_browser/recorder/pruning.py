"""Frees what the recorder no longer needs. Once an edit is imported, the archive holds its bytes."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress

from session_browser import files
from session_browser.recorder import snapshots
from session_browser.recorder.spool import Log, Spool

DAY = 24 * 60 * 60
KEEP_EVENTS = 7 * DAY  # after a session's last event, if all of it is imported
KEEP_INDEX = 30 * DAY  # after a project's last snapshot
KEEP_UNREACHABLE = DAY  # a copy that nothing names, as a snapshot taken outside a hook has
INTERVAL = DAY


def prune(spool: Spool, is_imported: Callable[[Log], bool], now: float | None = None) -> None:
    """Does nothing if it ran lately, or while a hook is at work."""
    now = time.time() if now is None else now
    marker = os.path.join(spool.folder, "pruned")
    if os.path.exists(marker) and 0 <= _age(marker, now) < INTERVAL:
        return
    named = _ReachableObjects(spool)
    # Most of the reading is done before hooks are kept waiting.
    named.gather()
    old = _old_objects(spool, now)
    with suppress(TimeoutError), spool.locked(0, shared=False):
        expired = [log for log in spool.logs() if _has_expired(log, is_imported, now)]
        for log in expired:
            discard(spool, log)
        for name in files.list_folder(spool.snapshots.indexes):
            if _age(path := os.path.join(spool.snapshots.indexes, name), now) > KEEP_INDEX:
                os.unlink(path)
        kept = named.gather()
        for name, path in old.items():
            if name not in kept:
                with suppress(FileNotFoundError):
                    os.unlink(path)
        files.write_private(marker, b"")


def _age(path: str, now: float) -> float:
    return now - os.stat(path).st_mtime


def _has_expired(log: Log, is_imported: Callable[[Log], bool], now: float) -> bool:
    if _age((log.paths() or [log.folder])[-1], now) <= KEEP_EVENTS:
        return False
    return is_imported(log) or len({event.tree for event in log.events()} - {None}) <= 1


def discard(spool: Spool, log: Log) -> None:
    """In one step, since what a kill left of a log would be read as a different history."""
    discarded = os.path.join(spool.folder, "discarded")
    shutil.rmtree(discarded, ignore_errors=True)
    os.rename(log.folder, discarded)
    shutil.rmtree(discarded)


def stored_objects(spool: Spool) -> dict[str, str]:
    """The path of each object, and of anything that a killed hook left there."""
    folder = spool.snapshots.objects.folder
    return {
        start + rest: os.path.join(folder, start, rest)
        for start in files.list_folder(folder)
        for rest in files.list_folder(os.path.join(folder, start))
    }


def reachable(spool: Spool) -> set[str]:
    return _ReachableObjects(spool).gather()


def _old_objects(spool: Spool, now: float) -> dict[str, str]:
    found = {}
    for name, path in stored_objects(spool).items():
        with suppress(FileNotFoundError):
            if _age(path, now) > KEEP_UNREACHABLE:
                found[name] = path
    return found


class _ReachableObjects:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._members: dict[str, tuple[list[str], list[str]]] = {}  # a listing's folders and files

    def gather(self) -> set[str]:
        """Every object that an event or a project's latest snapshot leads to."""
        snapshots = self._spool.snapshots
        pending = [event.tree for log in self._spool.logs() for event in log.events()]
        for name in files.list_folder(snapshots.indexes):
            pending.append(snapshots.index(os.path.join(snapshots.indexes, name)).get("tree"))
        listings, copies = set(), set()
        while pending:
            if (tree := pending.pop()) is not None and tree not in listings:
                listings.add(tree)
                folders, contents = self._read(tree)
                pending += folders
                copies.update(contents)
        return listings | copies

    def _read(self, tree: str) -> tuple[list[str], list[str]]:
        if tree not in self._members:
            entries = (snapshots.load(self._spool.snapshots.objects, tree) or {}).values()
            self._members[tree] = (
                [entry.content for entry in entries if entry.kind == snapshots.FOLDER],
                [entry.content for entry in entries if entry.kind == snapshots.FILE],
            )
        return self._members[tree]
