"""Keeps the copy of a host's session files up to date, and free of what was deleted or erased here."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from session_browser import files
from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.hosts import places
from session_browser.hosts.host import Host, all_mirrors
from session_browser.hosts.link import Link, Listed, connected
from session_browser.store import sources, tombstones
from session_browser.store.archive import Archive
from session_browser.store.erased import Eraser

_OVERLAP_BYTES = 4096  # fetched again, to see that a log was only appended to
_MAX_FILE_BYTES, _GROWTH_BYTES, _SPARE_BYTES = 2**33, 2**26, 2**29
_WAIT_SECONDS = 30
_UNSCRUBBED = "unscrubbed"


class _State(Struct):
    # A file that has a stamp but no copy was read and then removed. It comes again only when it changes.
    stamps: dict[str, str] = field(default_factory=dict)
    trouble: str = ""


def _state(home: Path) -> _State:
    try:
        return msgspec.json.decode(files.read(home.with_name("state.json")), type=_State)
    except (OSError, msgspec.DecodeError):
        return _State()


@contextmanager
def _changing(home: Path) -> Iterator[_State]:
    files.make_private_folder(home)
    with files.locked(home.with_name("lock"), time.monotonic() + _WAIT_SECONDS):
        before = msgspec.json.encode(state := _state(home))
        try:
            yield state
        finally:
            if (after := msgspec.json.encode(state)) != before:
                files.write_private(home.with_name("state.json"), after)


def last_problem(host: Host, archive: Path) -> Problem | None:
    trouble = _state(host.mirror(archive)).trouble
    return Problem(host.url, None, trouble) if trouble else None


def refresh(
    host: Host, archive: Path, cancelled: Callable[[], bool] = lambda: False, *, restore: bool = False
) -> bool:
    """Gives whether anything arrived; `last_problem` has what went wrong. A file is whole or as it was."""
    home, arrived = host.mirror(archive), list[str]()
    with suppress(TimeoutError), _changing(home) as state:  # on a timeout, another program is at it
        try:
            with connected(host, cancelled) as link:
                failed = _update(link, home, state, arrived, restore)
            hint = ". A database needs sqlite3 or python3 there" * any(map(places.tables_of, failed))
            state.trouble = f"did not give {failed[0]}{hint}" if failed else ""
        except SourceError as error:
            state.trouble = state.trouble if cancelled() else str(error)
        except OSError as error:
            state.trouble = f"cannot be copied: {error.strerror}"
    return bool(arrived)


def _update(link: Link, home: Path, state: _State, arrived: list[str], restore: bool) -> list[str]:
    listing = link.listing()
    for path in state.stamps.keys() - listing.keys():
        (home / path).unlink(missing_ok=True)
        del state.stamps[path]
    changed = {path for path, listed in listing.items() if state.stamps.get(path) != listed.stamp}
    groups = set(map(places.group_of, changed))
    changed |= {
        path
        for path in listing
        if (restore or places.group_of(path) in groups) and not (home / path).exists()
    }
    failed = [path for path in changed if listing[path].size > _MAX_FILE_BYTES]
    # Logs come last, so that the backups that they name are there when they are read.
    order = sorted(changed.difference(failed), key=lambda path: (path.endswith(".jsonl"), path))
    starts = {path: _start(home / path, listing[path]) for path in order}
    if sum(listing[path].size - start for path, start in starts.items()) + _SPARE_BYTES * bool(starts) > (
        shutil.disk_usage(home).free
    ):
        raise SourceError("has more in session files than this disk has room for")
    while starts:
        link.request(starts)
        again = {}
        for path, start in starts.items():
            try:
                _take(link, home / path, start, listing[path])
                state.stamps[path] = listing[path].stamp
                arrived.append(path)
            except _NotGivenError:
                if start:
                    again[path] = 0
                else:
                    failed.append(path)
        starts = again
    return failed


class _NotGivenError(Exception):
    """The host could not read a file, or a log is no longer what we have the start of."""


def _start(copy: Path, listed: Listed) -> int:
    size = copy.stat().st_size if copy.suffix == ".jsonl" and copy.is_file() else 0
    return max(0, size - _OVERLAP_BYTES) if size < listed.size else 0


def _take(link: Link, copy: Path, start: int, listed: Listed) -> None:
    files.make_private_folder(copy.parent)
    limit = listed.size + _GROWTH_BYTES
    if start:
        with tempfile.TemporaryFile(dir=copy.parent) as tail, open(copy, "r+b") as file:
            given = link.receive(tail, limit)
            tail.seek(0)
            file.seek(start)
            if not given or (overlap := file.read()) != tail.read(len(overlap)):
                raise _NotGivenError
            shutil.copyfileobj(tail, file)
    else:
        with files.atomic_write(copy, durable=False) as new:
            if not link.receive(new, limit):
                raise _NotGivenError
    os.utime(copy, (listed.modified, listed.modified))


def _unscrubbed(home: Path) -> set[str]:
    with suppress(OSError, ValueError):
        return set(json.loads(files.read(home.with_name(_UNSCRUBBED))))
    return set()


def _note_unscrubbed(home: Path, names: set[str]) -> None:
    if names:
        files.write_private(home.with_name(_UNSCRUBBED), json.dumps(sorted(names)).encode())
    else:
        home.with_name(_UNSCRUBBED).unlink(missing_ok=True)


def begin_import(archive: Path, due: Collection[str]) -> None:
    """Notes the copies among these, so that a later import scrubs them if this one is cut off."""
    for home in all_mirrors(archive):
        if own := {name for name in due if name.startswith(f"{home}{os.sep}")}:
            _note_unscrubbed(home, own | _unscrubbed(home))


def finish_import(archive: Archive, found: set[str]) -> None:
    """Not before all of `found` are read, since a copy that is removed comes again only when it changes."""
    for home in all_mirrors(archive.path):
        if read := _unscrubbed(home) & found:
            scrub(archive, sorted(read))
            _note_unscrubbed(home, set(filter(os.path.exists, _unscrubbed(home) - read)))


def scrub(archive: Archive, just_read: list[str] | None = None, eraser: Eraser | None = None) -> int:
    """Removes the copies of sessions that were deleted or hold erased text. Gives how many files went.

    With `just_read`, erased text is looked for only in the sessions of those sources.
    """
    removed = 0
    for home in all_mirrors(archive.path):
        names = {str(home / path): path for path in _state(home).stamps}
        with archive.reading():
            deleted = tombstones.source_names() & names.keys()
            eraser = eraser or Eraser.stored()
            read = {name for name, source in sources.by_name(deleted).items() if source.fingerprint}
        fresh = {places.group_of(names[name]) for name in just_read or () if name in names}
        groups = {places.group_of(names[name]) for name in read}
        for name, path in names.items() if eraser else ():
            if just_read is None or places.group_of(path) in fresh:
                with suppress(FileNotFoundError):
                    groups.update([places.group_of(path)] * bool(eraser.found_in(files.read(name))))
        for name in (name for name, path in names.items() if groups and places.group_of(path) in groups):
            with suppress(FileNotFoundError):
                os.unlink(name)
                removed += 1
    return removed
