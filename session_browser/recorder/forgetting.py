"""Erases from the recorder's folder what belongs to a deleted session, or holds an erased text."""

import json
import os
import time
from contextlib import suppress

from session_browser import files
from session_browser.recorder import pruning
from session_browser.recorder.spool import Log, Spool
from session_browser.store import runs, sessions, tombstones
from session_browser.store.archive import Archive
from session_browser.store.erased import Eraser

_WAIT_SECONDS = 10.0


def uid_of(log: Log) -> str:
    """The session's id in the archive. A qualified one is noted, to be known after the session is deleted."""
    noted = os.path.join(log.folder, "uid")
    with suppress(OSError):
        return files.read(noted).decode()
    plain = sessions.imported_uid(log.agent, log.session)
    if sessions.by_uid(plain) or (uid := sessions.qualified_uid(log.agent, log.session)) is None:
        return plain
    files.write_private(noted, uid.encode())
    return uid


def forget_deleted(archive: Archive) -> None:
    """If a hook keeps the folder busy, the next import does it."""
    spool = Spool(archive.path)
    if not os.path.isdir(spool.folder):
        return
    with archive.reading():
        gone = [log for log in spool.logs() if tombstones.is_deleted(uid_of(log))]
        is_running = runs.any_running()
    with suppress(TimeoutError), spool.locked(time.monotonic() + _WAIT_SECONDS, shared=False):
        # A run's first snapshot is named by nothing on disk.
        candidates = pruning.reachable(spool) if is_running else pruning.stored_objects(spool).keys()
        trees = {event.tree for log in gone for event in log.events()}
        for log in gone:
            pruning.discard(spool, log)
        for name in files.list_folder(spool.snapshots.indexes):
            if (
                spool.snapshots.index(path := os.path.join(spool.snapshots.indexes, name)).get("tree", "")
                in trees
            ):
                os.unlink(path)
        stored = pruning.stored_objects(spool)
        for name in (candidates - pruning.reachable(spool)) & stored.keys():
            os.unlink(stored[name])


def erase(archive: Archive, eraser: Eraser) -> int:
    """Gives how many of its files held the text. A copy that is gone counts as unknown content."""
    spool, erased = Spool(archive.path), 0
    if not os.path.isdir(spool.folder):
        return 0
    with spool.locked(time.monotonic() + _WAIT_SECONDS, shared=False):
        for name, path in pruning.stored_objects(spool).items():
            if eraser.found_in(spool.snapshots.objects.get(name) or b""):
                os.unlink(path)
                erased += 1
        for path in (path for log in spool.logs() for path in log.paths()):
            if eraser.found_in(data := files.read(path)):
                files.write_private(path, json.dumps(eraser.value(json.loads(data))).encode())
                erased += 1
    return erased
