"""The recorder's folder beside the archive: each session's events, and the snapshots that they name."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from session_browser.recorder import files, snapshots
from session_browser.recorder.snapshots import Limits, Snapshots

# What an agent's hook reports, in words that hold for every agent.

PROMPT = "prompt"  # typed by a person
WAKE = "wake"  # the agent goes on by itself, as after a task notification
BEFORE = "before"  # a tool call
AFTER = "after"  # a tool call, failed or not
STOP = "stop"

EDITS, RUNS, READS = "edits", "runs", "reads"
PROMPT_LENGTH = 1000


class Event(NamedTuple):
    kind: str
    session: str  # the agent's own id
    cwd: str
    turn: str | None = None  # the agent's id for the prompt, if it has one
    prompt: str = ""  # only its start
    call: str | None = None  # the agent's id for the call, if it gives one
    signature: str | None = None  # otherwise a digest of the tool and its arguments
    tool: str = READS
    path: str | None = None  # the file that an edit tool names
    paths: Sequence[str] = ()  # the files that a patch names
    lasting: bool = False  # the command goes on after its call returns
    subagent: bool = False
    # The rest is filled in when the event is recorded.
    root: str = ""
    time: int = 0  # in milliseconds
    tree: str | None = None  # None if no snapshot could be taken
    complete: bool = False


_WAIT_SECONDS = 10.0
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_SUFFIX = ".json"


class Log(NamedTuple):
    """One session's events, a numbered file for each."""

    agent: str
    session: str
    folder: str

    def paths(self) -> list[str]:
        names = files.names_in(self.folder)
        return [os.path.join(self.folder, name) for name in names if name.endswith(_SUFFIX)]

    def events(self) -> list[Event]:
        # A damaged record may have been a stop, and taking it for one that saw nothing claims the least.
        return [_load(path) or Event(STOP, self.session, "") for path in self.paths()]

    def stamp(self) -> str:
        """Changes whenever an event is added or completed."""
        paths = self.paths()
        status = os.stat(paths[-1] if paths else self.folder)
        return f"{len(paths)}:{status.st_size}:{status.st_mtime_ns}"


class Spool:
    def __init__(self, archive: str | os.PathLike[str], limits: Limits | None = None) -> None:
        self._archive = os.path.realpath(archive)
        self.folder = f"{self._archive}.recorder"
        self.snapshots = Snapshots(self.folder, limits)
        self.sessions = os.path.join(self.folder, "sessions")

    def logs(self) -> list[Log]:
        return [
            self._log(agent, session)
            for agent in files.names_in(self.sessions)
            for session in files.names_in(os.path.join(self.sessions, agent))
        ]

    def held(self, deadline: float, *, shared: bool) -> AbstractContextManager[None]:
        """Shared by hooks. Pruning holds it alone, so that no copy goes while a snapshot counts on it."""
        return files.locked(os.path.join(self.folder, "lock"), deadline, shared=shared)

    def record(self, agent: str, event: Event, never: tuple[str, ...] = ()) -> None:
        """Snapshot the session's project, unless it is one of the folders in `never`."""
        if not _PLAIN_NAME.fullmatch(event.session):
            return
        log, deadline = self._log(agent, event.session), time.monotonic() + _WAIT_SECONDS
        # One event at a time in a session, so that their order is the order of their snapshots.
        with self.held(deadline, shared=True), files.locked(os.path.join(log.folder, "lock"), deadline):
            paths = log.paths()
            root = next((old.root for old in map(_load, paths) if old and old.root), event.cwd)
            if not os.path.isabs(root) or os.path.realpath(root) in map(os.path.realpath, never):
                return
            number = int(os.path.basename(paths[-1]).removesuffix(_SUFFIX)) + 1 if paths else 1
            path = os.path.join(log.folder, f"{number:08}{_SUFFIX}")
            # Written first without a snapshot, so that a kill cannot hide where a turn began or ended.
            event = event._replace(root=root, time=time.time_ns() // 10**6)
            _save(path, event)
            own = [self._archive + suffix for suffix in ("", "-wal", "-shm", "-journal")]
            snapshot = self.snapshots.take(root, own)
            _save(path, event._replace(tree=snapshot.tree, complete=snapshot.complete))

    def _log(self, agent: str, session: str) -> Log:
        return Log(agent, session, os.path.join(self.sessions, agent, session))


def _save(path: str, event: Event) -> None:
    files.write(path, json.dumps(event._asdict()).encode())


def _load(path: str) -> Event | None:
    try:
        fields = json.loads(files.read(path))
        return Event(**{name: fields[name] for name in Event._fields if name in fields})
    except (ValueError, TypeError):
        return None


# Frees what nothing needs any more. Once an edit is imported, the archive holds its bytes.

DAY = 24 * 60 * 60
KEEP_EVENTS = 7 * DAY  # after a session's last event, if all of it is imported
KEEP_INDEX = 30 * DAY  # after a project's last snapshot
KEEP_LOOSE = DAY  # a copy that nothing names, as a snapshot taken outside a hook has
EVERY = DAY


def prune(spool: Spool, is_imported: Callable[[Log], bool], now: float | None = None) -> None:
    """Does nothing if it ran lately, or while a hook is at work."""
    now = time.time() if now is None else now
    marker = os.path.join(spool.folder, "pruned")
    if os.path.exists(marker) and 0 <= _age(marker, now) < EVERY:
        return
    needed = _Needed(spool)
    # Most of the reading is done before hooks are kept waiting.
    needed.gather()
    stored = _stored(spool, now)
    with suppress(TimeoutError), spool.held(0, shared=False):
        expired = [log for log in spool.logs() if _has_expired(log, is_imported, now)]
        for log in expired:
            _discard(spool, log)
        for name in files.names_in(spool.snapshots.indexes):
            if _age(path := os.path.join(spool.snapshots.indexes, name), now) > KEEP_INDEX:
                os.unlink(path)
        kept = needed.gather()
        for name, path in stored.items():
            if name not in kept:
                with suppress(FileNotFoundError):
                    os.unlink(path)
        files.write(marker, b"")


def _age(path: str, now: float) -> float:
    return now - os.stat(path).st_mtime


def _has_expired(log: Log, is_imported: Callable[[Log], bool], now: float) -> bool:
    if _age((log.paths() or [log.folder])[-1], now) <= KEEP_EVENTS:
        return False
    return is_imported(log) or len({event.tree for event in log.events()} - {None}) <= 1


def _discard(spool: Spool, log: Log) -> None:
    """In one step, since what a kill left of a log would be read as a different history."""
    discarded = os.path.join(spool.folder, "discarded")
    shutil.rmtree(discarded, ignore_errors=True)
    os.rename(log.folder, discarded)
    shutil.rmtree(discarded)


def _stored(spool: Spool, now: float) -> dict[str, str]:
    """The path of each object that is old enough to go, and of anything that a killed hook left there."""
    folder, found = spool.snapshots.objects.folder, {}
    for start in files.names_in(folder):
        for rest in files.names_in(os.path.join(folder, start)):
            with suppress(FileNotFoundError):
                if _age(path := os.path.join(folder, start, rest), now) > KEEP_LOOSE:
                    found[start + rest] = path
    return found


class _Needed:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._members: dict[str, tuple[list[str], list[str]]] = {}  # a listing's folders and files

    def gather(self) -> set[str]:
        """Every object that an event or a project's latest snapshot leads to."""
        snapshots = self._spool.snapshots
        due = [event.tree for log in self._spool.logs() for event in log.events()]
        for name in files.names_in(snapshots.indexes):
            due.append(snapshots.index(os.path.join(snapshots.indexes, name)).get("tree"))
        listings, copies = set(), set()
        while due:
            if (tree := due.pop()) is not None and tree not in listings:
                listings.add(tree)
                folders, contents = self._read(tree)
                due += folders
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
