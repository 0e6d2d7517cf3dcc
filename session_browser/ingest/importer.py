"""One import: every file that was found, newest first, with one file's failure sparing the rest."""

import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from session_browser.domain.errors import ArchiveError, Busy
from session_browser.domain.paths import display_path
from session_browser.domain.records import Problem
from session_browser.domain.urls import Url, scheme_of
from session_browser.hosts import mirror
from session_browser.hosts.host import machine_of
from session_browser.ingest.batches import Failure, Group, Task, failure
from session_browser.ingest.discovery import Discovery, Found, unreadable
from session_browser.ingest.read_ahead import read_ahead
from session_browser.ingest.source import ImportCounts, SourceImport
from session_browser.readers import registry
from session_browser.recorder.importer import import_recorded
from session_browser.store import damage, rewriting, sources, text_index, tombstones
from session_browser.store.archive import Archive, data_version

_GAP_SECONDS = 0.005  # between commits, for a waiting writer to take the lock
_LONG_LOG_BYTES = 2**24
_QUIET_SECONDS, _LONGEST_WAIT_SECONDS = 0.1, 1.0


class ChangedSource(NamedTuple):
    found: Found
    fingerprint: str
    size: int

    def unchecked_if_long(self) -> "ChangedSource":
        """Checking a long log for a rewrite would hold up its new line, so that waits for the next sweep."""
        path, reader = self.found
        is_plain_log = isinstance(path, Path) and path.suffix == ".jsonl" and reader.is_log(path)
        if is_plain_log and self.size >= _LONG_LOG_BYTES:
            return self._replace(fingerprint=self.fingerprint + sources.UNCHECKED)
        return self


class ImportWriter:
    def __init__(
        self,
        archive: Archive,
        due: list[ChangedSource],
        known: dict[str, sources.SourceState],
        tally: ImportCounts,
    ) -> None:
        self._archive, self._due, self._tally = archive, due, tally
        self._known = [known.get(str(each.found.path)) for each in due]
        with archive.reading():
            self._tasks = list(map(_task, due, self._known))
        self._open: dict[int, SourceImport] = {}
        self._version: int | None = None
        self.failures: dict[int, Failure] = {}

    def run(self, progress: Callable[[int], None], cancelled: Callable[[], bool]) -> bool:
        """True if it was cancelled, which is safe after any commit: the next import goes on from there."""
        if not self._due:
            return False
        progress(done := 0)
        if cancelled():
            return True
        with closing(read_ahead(self._tasks)) as groups:
            for group in groups:
                self._commit(group)
                end = group[-1]
                reached = end.task + (isinstance(end, Failure) or end.last)
                self._open = {index: each for index, each in self._open.items() if index >= reached}
                if reached == len(self._due):
                    break
                if reached > done:
                    progress(done := reached)
                if cancelled():
                    return True
                self._yield_to_other_writers()
        return False

    def index(self, progress: Callable[[], None], cancelled: Callable[[], bool]) -> bool:
        """After the sessions show.

        It also finishes what an import that was cut off has left. True if cancelled.
        """
        if not (step := self._first_step()):
            return False
        if len(self._due) > 1:
            progress()
        with ThreadPoolExecutor(1) as helper:
            while step:
                step.prepare()
                with self._archive.writing():
                    following = text_index.Step(step.last) if step.is_full else None
                    preparing = [helper.submit(following.prepare)] if following else []
                    step.write()
                wait(preparing)
                if step := following or self._first_step():
                    if cancelled():
                        return True
                    self._yield_to_other_writers()
        return False

    def _first_step(self) -> text_index.Step | None:
        with self._archive.reading():
            return None if text_index.is_complete() else text_index.Step()

    def _yield_to_other_writers(self) -> None:
        """A deletion or a revert is several transactions, which must not each wait for one of ours."""
        time.sleep(_GAP_SECONDS)
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while self._others_wrote() and time.monotonic() < deadline:
            time.sleep(_QUIET_SECONDS)

    def _others_wrote(self) -> bool:
        with self._archive.writing():  # so as to wait for a transaction that is under way
            before, self._version = self._version, data_version()
        return before not in (None, self._version)

    def _commit(self, group: Group) -> None:
        tally = ImportCounts()
        group = [each for each in group if each.task not in self.failures]
        try:
            with self._archive.writing(), text_index.postponed():
                for each in group:
                    if isinstance(each, Failure):
                        self._note(each, tally)
                    else:
                        self._source(each.task).write(each, tally)
        except (ArchiveError, Busy):
            raise
        except Exception as error:
            if len(group) == 1 and isinstance(group[0], Failure):
                raise
            # All was rolled back, and only the one at fault may fail.
            index = group[0].task
            for each in group if len(group) > 1 else [failure(index, self._due[index].found.path, error)]:
                self._commit([each])
        else:
            self._tally.add(tally)
            self.failures |= {each.task: each for each in group if isinstance(each, Failure)}

    def _source(self, index: int) -> SourceImport:
        if index not in self._open:
            found, fingerprint, _ = self._due[index]
            known = self._known[index]
            self._open[index] = SourceImport(
                found,
                fingerprint,
                self._tally,
                was_read=known is not None and self._tasks[index].cursor is None,
                is_upgrade=known is not None and known.version != found.reader.version,
            )
        return self._open[index]

    def _note(self, failed: Failure, tally: ImportCounts) -> None:
        path, reader = self._due[failed.task].found
        tally.problems.append(failed.problem)
        if isinstance(path, Path):
            sources.note_failure(path, reader.agent, reader.version, failed.problem)


def _task(changed: ChangedSource, known: sources.SourceState | None) -> Task:
    found, fingerprint, size = changed
    if known is None or (known.agent, known.version) != (found.reader.agent, found.reader.version):
        return Task(found, None, size, has_grown=False)
    cursor, is_trusted = sources.cursor(known.id), fingerprint.endswith(sources.UNCHECKED)
    return Task(found, cursor, size, has_grown=bool(cursor and known.fingerprint), is_trusted=is_trusted)


class Progress(Struct, tag=True):
    done: int  # files; all of them while the word index is being built
    total: int


class Report(Struct, tag=True):
    """Counts are of sessions."""

    added: int
    updated: int
    unchanged: int
    problems: list[Problem]
    sessions: list[str]  # ids of those that the files hold, in the order they were found
    cancelled: bool = False
    locked: list[str] = field(default_factory=list)  # files that need a key, or another one
    deleted: int = 0  # in the files, but passed over because the user deleted them
    notices: list[str] = field(default_factory=list)  # what has newly gone wrong with a watch


def run_import(
    archive: Archive,
    discovery: Discovery,
    progress: Callable[[Progress], None] = lambda _: None,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    restore_deleted: bool = False,
    partial: bool = False,
    failed: dict[Found, str] | None = None,
) -> Report:
    """With `partial`, it does not look for files that have gone. One in `failed` waits until it changes."""
    failed = {} if failed is None else failed
    tally = ImportCounts(problems=list(discovery.problems))
    present = {str(found.path) for found in discovery.found}
    for session in damage.mend(archive, look_around=not partial):
        what = f"text of session {session.uid} was damaged, and is read again if its source still has it"
        tally.problems.append(Problem(display_path(archive.path), None, what))
    if restore_deleted:
        with archive.writing():
            tally.restored = tombstones.restore(_source_ids(present))
    with archive.reading():
        known = sources.by_name(present if partial else None)
    _mark_missing(archive, known, present)
    outdated = list(_outdated(known, present)) if discovery.roots and not partial else []
    due = [
        each.unchecked_if_long() if partial else each
        for each in _changed_files(discovery.found + outdated, known, tally)
        if failed.get(each.found) != each.fingerprint
    ]
    mirror.begin_import(archive.path, [str(each.found.path) for each in due])
    writing = ImportWriter(archive, due, known, tally)
    stopped = writing.run(lambda done: progress(Progress(done, len(due))), cancelled)
    failed |= {due[index].found: due[index].fingerprint for index in writing.failures}
    locked = [each.problem.path for each in writing.failures.values() if each.locked]
    if tally.scrubbed:
        rewriting.purge(archive)
    if not stopped:
        mirror.finish_import(archive, present)
    recorded = import_recorded(archive, tally.changed, cancelled)
    tally.add(ImportCounts(seen=recorded.changed, changed=recorded.changed, problems=recorded.problems))
    stopped = stopped or writing.index(lambda: progress(Progress(len(due), len(due))), cancelled)
    with archive.reading():
        held = sources.sessions_in([found.path for found in discovery.found], tally.seen)
        passed_over = len(tombstones.in_sources(_source_ids(present)))
    updated = tally.changed - tally.added
    unchanged = held.keys() - tally.added - updated
    counts = len(tally.added), len(updated), len(unchanged)
    return Report(*counts, tally.problems, [*held.values()], stopped, locked, passed_over)


def _outdated(known: dict[str, sources.SourceState], present: set[str]) -> Iterator[Found]:
    """Files that were opened by name, and whose reader has improved since."""
    for name, source in known.items():
        reader = registry.reader_of(source.agent)
        if reader and source.version < reader.version and name not in present and os.path.isfile(name):
            yield Found(Path(name), reader)


def _source_ids(names: set[str]) -> list[int]:
    return [source.id for source in sources.by_name(names).values()]


def _changed_files(
    files: list[Found], known: dict[str, sources.SourceState], tally: ImportCounts
) -> list[ChangedSource]:
    due = []
    for found in files:
        path, reader = found
        if isinstance(path, Url):  # only reading a server shows whether it changed
            due.append((math.inf, ChangedSource(found, "read", 0)))
            continue
        try:
            # Taken before reading, so that whatever is appended meanwhile shows as a change next time.
            fingerprint = reader.fingerprint(path)
            stored = known.get(str(path))
            wanted = (reader.agent, reader.version, fingerprint)
            if stored is None or (stored.agent, stored.version, stored.fingerprint) != wanted:
                status = path.stat()
                is_news = stored is None or stored.version == reader.version  # the others can wait
                due.append(
                    (
                        status.st_mtime - 2**40 * (not is_news),
                        ChangedSource(found, fingerprint, status.st_size),
                    )
                )
        except OSError as error:
            tally.problems.append(unreadable(path, error))
    return [each for _, each in sorted(due, key=lambda item: -item[0])]


def _is_gone(name: str) -> bool:
    """A file that we are merely kept from seeing is not gone."""
    try:
        os.stat(name)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _mark_missing(archive: Archive, known: dict[str, sources.SourceState], present: set[str]) -> None:
    flipped = [
        source
        for name, source in known.items()
        if source.missing
        != (name not in present and not scheme_of(name) and _is_gone(name) and not machine_of(name))
    ]
    if flipped:
        with archive.writing():
            for source in flipped:
                sources.set_missing(source.id, not source.missing)
