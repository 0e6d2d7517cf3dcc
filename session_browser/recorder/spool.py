"""The recorder's folder beside the archive: each session's events, and the snapshots that they name."""

import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from session_browser import files
from session_browser.recorder.snapshots import Limits, Snapshots

# Kinds of event
PROMPT = "prompt"  # typed by a person
WAKE = "wake"  # the agent goes on by itself, as after a task notification
BEFORE = "before"  # a tool call
AFTER = "after"  # a tool call, failed or not
STOP = "stop"

# Kinds of tool
EDITS, RUNS, READS = "edits", "runs", "reads"
PROMPT_LENGTH = 1000

_WAIT_SECONDS = 10.0
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_SUFFIX = ".json"


class Event(NamedTuple):
    """What an agent's hook reported, in the same terms for every agent. The field names are stored."""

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


class Log(NamedTuple):
    """One session's events, a numbered file for each."""

    agent: str
    session: str
    folder: str

    def paths(self) -> list[str]:
        names = files.list_folder(self.folder)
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
            for agent in files.list_folder(self.sessions)
            for session in files.list_folder(os.path.join(self.sessions, agent))
        ]

    def locked(self, deadline: float, *, shared: bool) -> AbstractContextManager[None]:
        """Shared by hooks. Pruning holds it alone, so that no copy goes while a snapshot counts on it."""
        return _lock(self.folder, deadline, shared=shared)

    def note_revert(self) -> None:
        """So that a hook need not open the archive to learn that there was none."""
        with suppress(OSError):
            os.utime(self.sessions)

    def may_have_revert(self, agent: str, event: Event) -> int | None:
        """The time of the prompt before this one, if there may have been a revert since."""
        events = self._log(agent, event.session).events() if _PLAIN_NAME.fullmatch(event.session) else []
        earlier = [each.time for each in events if each.kind == PROMPT][-2:-1]
        return (
            earlier[0]
            if earlier and os.stat(self.sessions).st_mtime_ns // 10**6 + 2000 >= earlier[0]
            else None
        )

    def record(self, agent: str, event: Event, never: tuple[str, ...] = ()) -> None:
        """Snapshot the session's project, unless it is one of the folders in `never`."""
        if not _PLAIN_NAME.fullmatch(event.session):
            return
        log, deadline = self._log(agent, event.session), time.monotonic() + _WAIT_SECONDS
        # One event at a time in a session, so that their order is the order of their snapshots.
        with self.locked(deadline, shared=True), _lock(log.folder, deadline):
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


def _lock(folder: str, deadline: float, *, shared: bool = False) -> AbstractContextManager[None]:
    files.make_private_folder(folder)
    return files.locked(os.path.join(folder, "lock"), deadline, shared=shared)


def _save(path: str, event: Event) -> None:
    files.write_private(path, json.dumps(event._asdict()).encode())


def _load(path: str) -> Event | None:
    try:
        fields = json.loads(files.read(path))
        return Event(**{name: fields[name] for name in Event._fields if name in fields})
    except (ValueError, TypeError):
        return None
