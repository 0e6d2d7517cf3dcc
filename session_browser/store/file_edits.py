"""Finds the edits of one file across every session."""

import os
from pathlib import Path
from typing import NamedTuple

from session_browser.domain import paths
from session_browser.store import sessions, sql
from session_browser.store.edits import EditInfo, by_ids
from session_browser.store.models import Session, Turn


class FileEdit(NamedTuple):
    """An edit, with the session and turn that it counts in."""

    info: EditInfo
    session: Session
    turn: Turn


def of_file(
    file: Path,
    moved_from: str | None = None,
    *,
    besides: int | None = None,
    known: dict[int, Session] | None = None,
) -> list[FileEdit]:
    """Edits that wrote, deleted or renamed the file, oldest first; those copied into a fork count once.

    `moved_from` is where the file was in the sessions' own terms, if its project has moved since.
    `besides` is a session to leave out. `known` keeps sessions from one call to the next.
    """
    owners = {} if known is None else known

    def session_of(session_id: int) -> Session:
        return owners.get(session_id) or owners.setdefault(session_id, sessions.by_id(session_id))

    places = {paths.absolute(str(file), None), *filter(None, [moved_from])}
    names = places | {
        place.split("/", depth)[-1] for place in places for depth in range(place.count("/") + 1)
    }
    rows: set[tuple[int, int, int, str]] = set()
    for column in ("path", "original_path"):
        query = (
            f"SELECT id, session_id, turn_id, {column} FROM edit WHERE session_id IS NOT ? AND {column} IN ()"
        )
        rows.update(sql.select_in(query, besides, among=names))
    folders = {session_id: _folders(session_of(session_id)) for session_id in {row[1] for row in rows}}
    wanted: dict[int, set[int]] = {}
    for edit_id, session_id, turn_id, name in rows:
        if any(
            paths.absolute(name, folder) in places
            for folder in folders[session_id]
            if folder or not session_of(session_id).machine
        ):
            wanted.setdefault(_owning_turn(turn_id), set()).add(edit_id)
    found: list[FileEdit] = []
    for turn in Turn.select().where(sql.is_in(Turn.id, wanted)):
        session = session_of(turn.session_id)
        if not session.is_transcript and session.id != besides:  # its parent holds the same edits
            found += [FileEdit(i, session, turn) for i in by_ids(session, turn.id, wanted[turn.id])]
    originals = {(touch.info.call, touch.info.path) for touch in found if not touch.turn.copied}
    found = [t for t in found if not (t.turn.copied and (t.info.call, t.info.path) in originals)]
    return _oldest_first(found)


def _oldest_first(found: list[FileEdit]) -> list[FileEdit]:
    """An edit with no time takes that of its session's next edit, else the session's own."""
    times: dict[int, int] = {}
    following: dict[int, int] = {}
    in_turn_order = sorted(found, key=lambda touch: touch.turn.number)
    for info, session, turn in reversed(in_turn_order):
        time = info.time or turn.time or following.get(session.id) or session.updated_at or 0
        times[info.id] = following[session.id] = time
    return sorted(found, key=lambda t: (times[t.info.id], t.session.id, t.turn.number))


def _folders(session: Session) -> set[str | None]:
    """Every spelling of the session's project, links resolved too."""
    given = (session.location,) if session.machine else (session.workspace, session.location)
    return {*given} | {os.path.realpath(folder) for folder in given if folder and "\0" not in folder}


def _owning_turn(turn_id: int) -> int:
    while (parent := sql.scalar("SELECT parent_turn_id FROM turn WHERE id = ?", turn_id)) is not None:
        turn_id = parent
    return turn_id
