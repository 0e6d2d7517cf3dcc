"""Imports whatever changes in the user's places, for as long as the window is open."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import watchfiles

from session_browser.domain.errors import Busy
from session_browser.hosts.following import HostFollower
from session_browser.ingest.discovery import Discovery, Found, discover_own, sources_in_added_folder
from session_browser.ingest.importer import Report, run_import
from session_browser.ingest.polling import Poller
from session_browser.recorder.spool import Spool
from session_browser.store.archive import Archive

log = logging.getLogger(__name__)

_QUIET_MS, _LONGEST_BURST_MS, _TICK_MS = 25, 100, 500
# Network and WSL mounts send no notifications, so everything is also looked over now and then.
_SWEEP_SECONDS, _RETRY_SECONDS = 20.0, 1.0
_POLL_SECONDS = 0.25
_REST_PER_SWEEP = 400  # times as long as an idle sweep took, which bounds the idle load


class Watcher:
    def __init__(self, archive: Archive, tell: Callable[[Report], None], stop: threading.Event) -> None:
        self._archive, self._tell, self._stop = archive, tell, stop
        self._spool = Path(Spool(archive.path).sessions)
        self._failed: dict[Found, str] = {}
        self._rest = 0.0
        self._watch_failed = self._is_polling = False
        self._discovery = Discovery()
        self._sweep_is_due = threading.Event()
        self._hosts = HostFollower(archive.path, self._sweep_is_due.set, stop)

    def run(self) -> None:
        self._hosts.start()
        self._discovery = discover_own(self._archive.path)
        while not self._stop.is_set():
            try:
                self._follow()
            except Busy:  # another program holds the archive; the next sweep makes up for what was missed
                self._stop.wait(_RETRY_SECONDS)

    def _follow(self) -> None:
        """Returns when there is something else to watch."""
        targets, due = self._targets(), 0.0  # a sweep once the watch stands covers the time before it
        for changed in self._changes(targets):
            if time.monotonic() >= due or self._sweep_is_due.is_set():
                self._sweep_is_due.clear()
                self._sweep()
                due = time.monotonic() + max(_SWEEP_SECONDS, self._rest)
            elif changed:
                self._take(changed)
            if (now := self._targets()) != targets:
                self._take({path for path in now if now[path] != targets.get(path)})
                return

    def _targets(self) -> dict[str, int]:
        """Each path to watch with its inode, since a watch does not pass to a folder made anew."""
        targets = {}
        for path in (*self._discovery.watched, self._spool):
            try:
                targets[os.fspath(path)] = os.stat(path).st_ino
            except OSError:
                continue
        return targets

    def _changes(self, targets: Collection[str]) -> Iterator[set[str]]:
        """Changed paths, and an empty set now and then.

        It ends when the watch has to be set up again.
        """
        links = {real: path for path in targets if (real := os.path.realpath(path)) != path}
        try:
            for changes in watchfiles.watch(
                *targets,
                watch_filter=None,
                step=_QUIET_MS,
                debounce=_LONGEST_BURST_MS,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                stop_event=self._stop,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                self._watch_failed = False
                named = [(change, name) for change, path in changes for name in _names(path, links)]
                yield {path for _, path in named}
                # What is made in its place often gets the same inode.
                if any(change is watchfiles.Change.deleted and path in targets for change, path in named):
                    return
        except (RuntimeError, FileNotFoundError) as error:  # such as a name that is not Unicode
            log.info("Watching starts again: %s", error)
            if self._watch_failed and not self._stop.wait(_RETRY_SECONDS):
                yield set()
            self._watch_failed = True
        except (OSError, UnicodeError) as error:  # such as the limit on inotify watches
            if not self._is_polling:
                notice = f"The system cannot watch the agents’ folders ({error}), so they are polled instead."
                self._tell(Report(0, 0, 0, [], [], notices=[notice]))
            self._is_polling = True
            yield from self._polled(targets)

    def _polled(self, targets: Collection[str]) -> Iterator[set[str]]:
        poller = Poller(targets)
        while True:
            changed = poller.changes(self._discovery)
            if any(map(os.path.isdir, changed)):  # a new file has to join the list
                self._sweep_is_due.set()
            yield changed
            if self._stop.wait(_POLL_SECONDS):
                return

    def _sweep(self) -> None:
        started = time.thread_time()
        self._discovery = discover_own(self._archive.path)
        if not self._import(self._discovery, partial=False):
            self._rest = (time.thread_time() - started) * _REST_PER_SWEEP

    def _take(self, changed: set[str]) -> None:
        found: dict[Found, None] = {}
        recorded = False
        for path in _with_new_folders(changed):
            recorded |= path.is_relative_to(self._spool) and path.suffix == ".json"
            for reader in {reader for root, reader in self._discovery.roots if path.is_relative_to(root)}:
                sources = (source for source in reader.affected_by(path) if os.path.isfile(source))
                found |= {Found(source, reader): None for source in sources}
            if any(path.is_relative_to(folder) for folder in self._discovery.added_folders):
                found |= dict.fromkeys(sources_in_added_folder(path, self._archive.path))
        if found or recorded:
            self._import(Discovery([*found]), partial=True)

    def _import(self, discovery: Discovery, *, partial: bool) -> bool:
        """Whether anything changed."""
        report = run_import(
            self._archive, discovery, cancelled=self._stop.is_set, partial=partial, failed=self._failed
        )
        if report.added or report.updated or not partial:
            report.sessions = []
            if not partial:
                report.notices = self._hosts.notices(discovery.problems)
            self._tell(report)
        return bool(report.added or report.updated)


def _names(path: str, links: dict[str, str]) -> Iterator[str]:
    """macOS reports a path with its links resolved, but sources keep the name they were found by."""
    yield path
    for real, named in links.items():
        if path == real or path.startswith(real + os.sep):
            yield named + path[len(real) :]


def _with_new_folders(changed: set[str]) -> Iterator[Path]:
    """Files can be written in a folder before its own watch stands."""
    for name in changed:
        yield Path(name)
        for folder, _, names in os.walk(name):
            yield from (Path(folder, each) for each in names)
