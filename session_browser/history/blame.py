"""Which session and turn wrote each line of a file as it is now."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from session_browser.diff.blame import LineTracer
from session_browser.diff.lines import is_binary, split
from session_browser.domain import paths
from session_browser.domain.changes import Kind
from session_browser.domain.errors import Invalid, NotFound
from session_browser.history.build import history_of
from session_browser.history.entries import Entry
from session_browser.store import file_edits, journal
from session_browser.store.archive import Archive
from session_browser.store.file_edits import FileEdit
from session_browser.store.models import Session


@dataclass
class Blame:
    data: bytes
    authors: list[FileEdit | None]  # one per line; None where no recorded turn wrote it
    touches: list[FileEdit]  # every edit of the file under any of its names, newest first

    @property
    def sessions(self) -> list[tuple[Session, list[FileEdit]]]:
        """The sessions that touched the file, latest first, each with its edits."""
        grouped: dict[int, list[FileEdit]] = {}
        for touch in self.touches:
            grouped.setdefault(touch.session.id, []).append(touch)
        return [(touches[0].session, touches) for touches in grouped.values()]


def blame(archive: Archive, file: Path) -> Blame:
    file = Path(os.path.abspath(file))
    try:
        if not file.is_file():
            raise NotFound(f"There is no file {file}.")
        data = file.read_bytes()
    except OSError as error:
        raise NotFound(f"{file} cannot be read: {error.strerror}.") from error
    if is_binary(data):
        raise Invalid(f"{file} is binary, so it has no lines to trace.")
    with archive.reading():
        return Blame(data, *authors_of(file, data))


def authors_of(file: Path, data: bytes) -> tuple[list[FileEdit | None], list[FileEdit]]:
    """The edit that wrote each line of `data`, and all the file's edits."""
    authors: list[FileEdit | None] = [None] * len(split(data))
    touches = _lineage(file)
    gone = journal.wholly_reverted([t.info.id for t in touches])
    tracer = LineTracer(data)
    for touch, entry in _entries(touches):
        if tracer.done:
            break
        if touch.info.id in gone and not tracer.holds(entry.change):  # a checkout can bring it back
            continue
        for index in tracer.undo(entry.change):
            authors[index] = None if entry.not_its_own else touch
        if entry.change.before.absent:  # anything older belongs to another file of this name
            break
    return authors, touches


def _entries(touches: list[FileEdit]) -> Iterator[tuple[FileEdit, Entry]]:
    """Newest first. What a turn's formatter or command did goes with that turn's latest edit."""
    for _, group in groupby(touches, key=lambda touch: (touch.session.id, touch.info.path)):
        run = list(group)
        by_edit = {touch.info.id: touch for touch in run}
        by_turn = {touch.turn.id: touch for touch in reversed(run)}
        history = history_of(run[0].session, by_turn, only=run[0].info.path)
        for entry in reversed(history.entries):
            touch = by_edit.get(entry.info.id) if entry.info else by_turn.get(entry.turn_id or 0)
            if touch and not entry.is_suspect:
                yield touch, entry


def _lineage(file: Path) -> list[FileEdit]:
    """The file's edits, newest first, followed back through renames."""
    found: list[FileEdit] = []
    pending = file_edits.of_file(Path(os.path.realpath(file)), paths.absolute(str(file), None))
    while pending:
        found.append(touch := pending.pop())
        info, folder = touch.info, touch.session.folder
        arrived = Path(paths.absolute(info.path, folder)).parts[-2:] == file.parts[-2:]
        if info.kind == Kind.RENAME and info.original_path and arrived:
            file = Path(paths.absolute(info.original_path, folder))
            older = file_edits.of_file(file)
            seen = {each.info.id for each in found}
            cut = next((at for at, each in enumerate(older) if each.info.id == info.id), 0)
            pending = [each for each in older[:cut] if each.info.id not in seen]
    return found
