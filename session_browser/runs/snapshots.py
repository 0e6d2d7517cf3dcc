"""Makes a run's changes to the project exact edits, from the recorder's snapshots before and after it."""

import asyncio
import logging
import os
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from session_browser.api import base, message_writing
from session_browser.domain import clock, paths
from session_browser.domain.changes import UNKNOWN, Change, Doubt, Kind, Side
from session_browser.domain.messages import Effects, ToolCall
from session_browser.domain.records import EditRecord
from session_browser.recorder.compare import Comparer
from session_browser.recorder.snapshots import Snapshot
from session_browser.recorder.spool import Spool
from session_browser.shell.effects import claim
from session_browser.store import bodies, edits, messages, sessions
from session_browser.store.writer import SessionWriter

log = logging.getLogger(__name__)
_LOCK_SECONDS = 10


class FileActivity:
    """What a run is known to have done, apart from snapshots."""

    def __init__(self) -> None:
        self.makers: dict[str, str] = {}  # the call that last named each path
        self.written: dict[str, Change] = {}  # by us, for the agent
        self.stirred, self.ended = asyncio.Event(), False  # files may have changed; no more will

    def wrote(self, path: str, before: Side, after: Side) -> None:
        self.stirred.set()
        if (earlier := self.written.pop(path, None)) is not None:
            before = earlier.before
        if before != after:
            self.written[path] = Change(path, Kind.CREATE if before.absent else Kind.EDIT, before, after)


class RunRecorder:
    """Reads the disk, so it belongs on a thread. Where it cannot see, commands stay unrecorded."""

    def __init__(self, archive: Path, workspace: str | None) -> None:
        self._archive, self._workspace = archive, workspace
        self._spool = Spool(archive)
        self._before: Snapshot | None = None

    def begin(self) -> None:
        self._before = self._take()

    def changes(self, written: Mapping[str, Change]) -> tuple[list[Change], bool]:
        """What changed, and whether the whole project was seen. `written` fills the snapshots' gaps."""
        if self._before is None or (after := self._take()) is None:
            return list(written.values()), False
        comparer, ends = Comparer(self._spool.snapshots.objects), (self._before.tree, after.tree)
        changes = {change.path: change for change in comparer.changes(*ends)}
        for path, change in written.items():
            if any(comparer.find(tree, path) == UNKNOWN for tree in ends):
                changes[path] = change
        return list(changes.values()), self._before.complete and after.complete

    def _take(self) -> Snapshot | None:
        root = self._workspace and os.path.realpath(self._workspace)
        if not root or root in (os.path.realpath(Path.home()), os.path.dirname(root)):
            return None
        try:
            with self._spool.locked(time.monotonic() + _LOCK_SECONDS, shared=True):
                own = [f"{self._archive}{suffix}" for suffix in ("", "-wal", "-shm")]
                return self._spool.snapshots.take(root, own)
        except OSError as error:
            log.warning("The project %s could not be recorded: %s", root, error)
            return None


class Seen(NamedTuple):
    changes: list[Change]  # since the run began
    complete: bool | None  # whether the whole project was seen; None while the run goes on
    makers: Mapping[str, str]
    written: Collection[str]  # by us for the agent, and so its own even without a call


def store_changes(
    session_id: str, turn_key: str, seen: Seen, earlier: set[tuple[str, str]]
) -> set[tuple[str, str]]:
    """A change belongs to the call that named its file, else to the likeliest command.

    Gives the call and path of each edit. They take the place of the `earlier` ones.
    """
    changes, complete, makers, written = seen
    session = sessions.by_uid(session_id)
    if session is None or (turn := messages.turn_by_key(session, turn_key)) is None:
        return set()
    named = {paths.relative(path, session.workspace): call for path, call in makers.items()}
    changed = {path for change in changes for path in (change.path, change.old_path)}
    # An edit that left no trace may have gone to a file that snapshots leave out: a revert must warn of it.
    traceless = {call for path, call in named.items() if path not in changed}
    commands: list[ToolCall] = []
    for message in messages.of_turn(session, turn.id):
        for part in message.parts:
            if not isinstance(part, ToolCall) or (part.effects is Effects.NONE and part.id not in traceless):
                continue
            if part.effects is not Effects.NONE:
                commands.insert(0, part)
            marked = structs.replace(part, effects=Effects.WATCHED if complete else Effects.UNRECORDED)
            if marked != part and complete is not None:
                message_writing.rewrite(session, message, [marked if p is part else p for p in message.parts])
    records = []
    for change in changes:
        command = max(
            commands, key=lambda each: claim(each, session.folder or "/", change.path), default=None
        )
        call = named.get(change.path) or named.get(change.old_path) or (command and command.id)
        if call is None and change.path not in written:
            change = structs.replace(change, doubts=(*change.doubts, Doubt.UNEXPLAINED))
        records.append(EditRecord("", turn_key, call or f"run-{turn_key}", change, turn.time))
    stored = {(record.call, record.change.path) for record in records}
    for gone in earlier - stored:
        edits.remove(session.id, *gone)
    if complete is not None:  # until then a fixed time spares storing an unchanged edit again
        records = [structs.replace(record, time=clock.now()) for record in records]
    SessionWriter(session).put_content([], records)
    if earlier:
        bodies.drop_unused(session.id)
    base.save(session, touch=bool(records))
    sessions.refresh_totals(session.id)
    return stored
