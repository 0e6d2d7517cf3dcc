"""One import: every file that was found, newest first, with one file's failure sparing the rest."""

import math
import os
from collections.abc import Callable

from msgspec import Struct, field

from session_browser.domain.paths import Url, scheme_of
from session_browser.domain.records import Problem
from session_browser.ingest.discovery import Discovery, Found, unreadable
from session_browser.ingest.source import Tally
from session_browser.ingest.writing import Due, Writing
from session_browser.recorder.importer import import_recorded
from session_browser.store import deletion, sources
from session_browser.store.archive import Archive


class Progress(Struct, tag=True):
    done: int  # files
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
    tally = Tally(problems=list(discovery.problems))
    present = {str(found.path) for found in discovery.found}
    if restore_deleted:
        with archive.writing():
            tally.restored = deletion.restore(_source_ids(present))
    with archive.reading():
        known = sources.by_name(present if partial else None)
    _mark_missing(archive, known, present)
    due = [
        each
        for each in _changed_files(discovery.found, known, tally)
        if failed.get(each.found) != each.fingerprint
    ]
    writing = Writing(archive, due, known, tally)
    stopped = writing.run(lambda done: progress(Progress(done, len(due))), cancelled)
    failed |= {due[index].found: due[index].fingerprint for index in writing.failures}
    locked = [each.problem.path for each in writing.failures.values() if each.locked]
    import_recorded(archive, tally, cancelled)
    with archive.reading():
        held = sources.sessions_in([found.path for found in discovery.found], tally.seen)
        passed_over = len(deletion.held_by(_source_ids(present)))
    updated = tally.changed - tally.added
    unchanged = held.keys() - tally.added - updated
    counts = len(tally.added), len(updated), len(unchanged)
    return Report(*counts, tally.problems, [*held.values()], stopped, locked, passed_over)


def _source_ids(names: set[str]) -> list[int]:
    return [source.id for source in sources.by_name(names).values()]


def _changed_files(files: list[Found], known: dict[str, sources.Known], tally: Tally) -> list[Due]:
    due = []
    for found in files:
        path, reader = found
        if isinstance(path, Url):  # only reading a server shows whether it changed
            due.append((math.inf, Due(found, "read", 0)))
            continue
        try:
            # Taken before reading, so that whatever is appended meanwhile shows as a change next time.
            fingerprint = reader.fingerprint(path)
            stored = known.get(str(path))
            wanted = (reader.agent, reader.version, fingerprint)
            if stored is None or (stored.agent, stored.version, stored.fingerprint) != wanted:
                status = path.stat()
                due.append((status.st_mtime, Due(found, fingerprint, status.st_size)))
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


def _mark_missing(archive: Archive, known: dict[str, sources.Known], present: set[str]) -> None:
    flipped = [
        source
        for name, source in known.items()
        if source.missing != (name not in present and not scheme_of(name) and _is_gone(name))
    ]
    if flipped:
        with archive.writing():
            for source in flipped:
                sources.set_missing(source.id, not source.missing)
