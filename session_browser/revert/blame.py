"""Which session and turn wrote each line of a file as it is now."""

import os
from dataclasses import dataclass
from pathlib import Path

from session_browser.diff.blame import LineTracer
from session_browser.diff.lines import is_binary, split
from session_browser.domain import paths
from session_browser.domain.changes import Doubt, Kind
from session_browser.domain.errors import Invalid, NotFound
from session_browser.store import edits, file_edits, journal
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyReader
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
    authors: list[FileEdit | None] = [None] * len(split(data))
    with archive.reading():
        touches = _lineage(file)
        gone = {mark.edit_id for mark in journal.marks([t.info.id for t in touches]) if not mark.partial}
        tracer, reader = LineTracer(data), BodyReader()
        for touch in touches:
            if tracer.done:
                break
            (change,) = edits.changes([touch.info], reader)
            if touch.info.id in gone and not tracer.holds(change):  # a checkout can bring it back
                continue
            for index in tracer.undo(change):
                authors[index] = None if Doubt.UNEXPLAINED in change.doubts else touch
            if change.before.absent:  # anything older belongs to another file of this name
                break
    return Blame(data, authors, touches)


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
