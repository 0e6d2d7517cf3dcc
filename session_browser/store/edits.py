"""Reads edits. A turn's edits include those of the subagents it started."""

import heapq
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, structs

from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.domain.records import EditRecord
from session_browser.store import bodies, journal, sessions, sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Session, Turn

# Edits are stored relative to their session's workspace, so they have to follow when that changes.


def rebase(session_id: int, old: str | None, new: str, incoming: Iterable[EditRecord]) -> None:
    """Each path goes on naming the same file, unless `incoming` shows that the file moved along."""
    moved_along = {(record.call, paths.relative(record.change.path, new)) for record in incoming}

    def rebased(call: str, path: str) -> str:
        return path if (call, path) in moved_along else paths.relative(paths.absolute(path, old), new)

    reader, packer = bodies.BodyReader(), bodies.BodyWriter(session_id)
    query = "SELECT id, call, path, original_path, chunk_id, start, size FROM edit WHERE session_id = ?"
    due = [row for row in sql.execute(query, session_id) if rebased(*row[1:3]) != row[2]]
    # Out of the way first, since one edit's new path can be another's old one.
    sql.execute_many("UPDATE edit SET path = char(0) || id WHERE id = ?", [row[:1] for row in due])
    for edit_id, call, path, original, *where in due:
        change = structs.replace(
            reader.change(*where),
            path=rebased(call, path),
            original_path=original and paths.relative(paths.absolute(original, old), new),
        )
        # In place, because revert marks hang on the row.
        sql.execute(
            "UPDATE OR REPLACE edit SET (path, original_path, chunk_id, start, size) = (?, ?, ?, ?, ?)"
            " WHERE id = ?",
            *(change.path, change.original_path, *packer.add(bodies.encode(change)), edit_id),
        )
    packer.flush()
    replaced = sql.execute("DELETE FROM replaced_edit WHERE session_id = ? RETURNING call, path", session_id)
    rows = [(session_id, call, rebased(call, path)) for call, path in replaced.fetchall()]
    sql.execute_many("INSERT OR IGNORE INTO replaced_edit VALUES (?, ?, ?)", rows)
    bodies.drop_unused(session_id)


class EditInfo(NamedTuple):
    """An edit without its content, as seen from the session that was asked about."""

    id: int
    turn_id: int  # that session's turn, even if a subagent made the edit
    session_id: int  # who made it
    call: str
    time: int | None
    path: str
    original_path: str | None
    kind: str
    fidelity: str
    added: int | None
    removed: int | None
    chunk_id: int
    start: int
    size: int


_SELECT = f"SELECT position, {', '.join(EditInfo._fields)} FROM edit WHERE"


class LoadedEdit(Struct, frozen=True):
    info: EditInfo
    change: Change


def with_subagent_turns(turn_ids: Iterable[int]) -> dict[int, int]:
    """Maps these turns, and those of subagents under them, to the given turn that each counts in."""
    owners = {turn_id: turn_id for turn_id in turn_ids}
    query, level = "SELECT id, parent_turn_id FROM turn WHERE parent_turn_id IN ()", list(owners)
    while level:
        found = {child: owners[parent] for child, parent in sql.select_in(query, among=level)}
        level = [child for child in found if child not in owners]
        owners |= found
    return owners


def of_turns(session: Session, turn_ids: Collection[int] | None = None) -> list[EditInfo]:
    """The edits of some turns, or of all, in the order they were made."""
    if turn_ids is None and not sessions.subagents(session.id):  # the usual case, and the quick one
        source = "edit WHERE session_id = ? ORDER BY position"
        return sql.decoded(EditInfo, ", ".join(EditInfo._fields), source, session.id)
    if turn_ids is None:
        turn_ids = [row[0] for row in sql.execute("SELECT id FROM turn WHERE session_id = ?", session.id)]
    owners = with_subagent_turns(turn_ids)
    return _seen_from(session, owners, sql.select_in(f"{_SELECT} turn_id IN ()", among=owners))


def by_ids(session: Session, turn_id: int, edit_ids: Collection[int]) -> list[EditInfo]:
    """Some of one turn's edits."""
    owners = with_subagent_turns([turn_id])
    return _seen_from(session, owners, sql.select_in(f"{_SELECT} id IN ()", among=edit_ids))


def _seen_from(session: Session, owners: dict[int, int], rows: Iterable[Any]) -> list[EditInfo]:
    by_maker: dict[int, list[EditInfo]] = defaultdict(list)
    for row in sorted(rows):
        info = EditInfo._make(row[1:])
        owner = owners[info.turn_id]
        by_maker[info.session_id].append(info if owner == info.turn_id else info._replace(turn_id=owner))
    for maker in by_maker.keys() - {session.id}:
        theirs = sql.scalar("SELECT workspace FROM session WHERE id = ?", maker)
        if theirs != session.workspace:
            by_maker[maker] = [_rebased(info, theirs, session.workspace) for info in by_maker[maker]]
    # Each session keeps its own order; only the clock can interleave a subagent with its parent.
    return list(heapq.merge(*by_maker.values(), key=lambda info: info.time or 0))


def _rebased(info: EditInfo, theirs: str | None, ours: str | None) -> EditInfo:
    def moved(path: str) -> str:
        return paths.relative(paths.absolute(path, theirs), ours)

    return info._replace(
        path=moved(info.path), original_path=info.original_path and moved(info.original_path)
    )


def load(infos: Iterable[EditInfo], reader: BodyReader | None = None) -> list[LoadedEdit]:
    reader = reader or BodyReader()
    loaded = []
    for info in infos:
        change = reader.change(info.chunk_id, info.start, info.size)
        loaded.append(
            LoadedEdit(info, structs.replace(change, path=info.path, original_path=info.original_path))
        )
    return loaded


def changes(infos: Iterable[EditInfo], reader: BodyReader | None = None) -> list[Change]:
    return [edit.change for edit in load(infos, reader)]


# Finds the edits of one file across every session.


class Touch(NamedTuple):
    """An edit, with the session and turn that it counts in."""

    info: EditInfo
    session: Session
    turn: Turn


def touches(file: Path, moved_from: str | None = None) -> list[Touch]:
    """Edits that wrote, deleted or renamed the file, oldest first; those copied into a fork count once.

    `moved_from` is where the file was in the sessions' own terms, if its project has moved since.
    """
    places = {paths.absolute(str(file), None), *filter(None, [moved_from])}
    names = places | {
        place.split("/", depth)[-1] for place in places for depth in range(place.count("/") + 1)
    }
    rows: set[tuple[int, int, int, str]] = set()
    for column in ("path", "original_path"):
        rows.update(
            sql.select_in(
                f"SELECT id, session_id, turn_id, {column} FROM edit WHERE {column} IN ()", among=names
            )
        )
    folders = {session_id: _folders(session_id) for session_id in {row[1] for row in rows}}
    wanted: dict[int, set[int]] = {}
    for edit_id, session_id, turn_id, name in rows:
        if any(paths.absolute(name, folder) in places for folder in folders[session_id]):
            wanted.setdefault(_owning_turn(turn_id), set()).add(edit_id)
    found: list[Touch] = []
    owners: dict[int, Session] = {}
    for turn in (sql.models(Turn, "WHERE id = ?", turn_id)[0] for turn_id in wanted):
        if turn.session_id not in owners:
            (owners[turn.session_id],) = sql.models(Session, "WHERE id = ?", turn.session_id)
        session = owners[turn.session_id]
        if not session.is_transcript:  # its parent holds the same edits
            found += [Touch(i, session, turn) for i in by_ids(session, turn.id, wanted[turn.id])]
    originals = {(touch.info.call, touch.info.path) for touch in found if not touch.turn.copied}
    found = [t for t in found if not (t.turn.copied and (t.info.call, t.info.path) in originals)]
    return _oldest_first(found)


def _oldest_first(found: list[Touch]) -> list[Touch]:
    """An edit with no time takes that of its session's next edit, else the session's own."""
    times: dict[int, int] = {}
    following: dict[int, int] = {}
    in_turn_order = sorted(found, key=lambda touch: touch.turn.number)
    for info, session, turn in reversed(in_turn_order):
        time = info.time or turn.time or following.get(session.id) or session.updated_at or 0
        times[info.id] = following[session.id] = time
    return sorted(found, key=lambda t: (times[t.info.id], t.session.id, t.turn.number))


def _folders(session_id: int) -> set[str | None]:
    """Every spelling of the session's project, links resolved too."""
    given = sql.execute("SELECT workspace, location FROM session WHERE id = ?", session_id).fetchone()
    return {*given} | {os.path.realpath(folder) for folder in given if folder and "\0" not in folder}


def _owning_turn(turn_id: int) -> int:
    while (parent := sql.scalar("SELECT parent_turn_id FROM turn WHERE id = ?", turn_id)) is not None:
        turn_id = parent
    return turn_id


# What each turn did to the files, in brief, and how much of it has been taken back.

_ANCESTORS = """
    WITH RECURSIVE above (id) AS (
        SELECT parent_id FROM session WHERE id = ?
        UNION SELECT parent_id FROM session JOIN above USING (id))
    SELECT id FROM above"""
_COPIES = """
    SELECT original.id, copy.id FROM turn copy JOIN turn original USING (key)
    WHERE original.session_id = ? AND copy.session_id = ? AND copy.copied"""


class Reverted(StrEnum):
    NO = "no"
    PARTLY = "partly"
    WHOLLY = "wholly"


@dataclass
class TurnSummary:
    edits: list[EditInfo] = field(default_factory=list)
    reverted: Reverted = Reverted.NO
    original_reverted: Reverted = Reverted.NO  # of the turn that a fork copied this one from

    @property
    def files(self) -> int:
        return len({edit.path for edit in self.edits})

    @property
    def added(self) -> int:
        return sum(edit.added or 0 for edit in self.edits)

    @property
    def removed(self) -> int:
        return sum(edit.removed or 0 for edit in self.edits)


def by_turn(session: Session) -> dict[int, TurnSummary]:
    """Keyed by turn id; a turn without edits gives an empty summary."""
    summaries = _summaries(of_turns(session))
    if session.parent_id is not None and sql.scalar("SELECT 1 FROM revert_mark LIMIT 1"):
        _mark_copies(session, summaries)
    return summaries


def _mark_copies(fork: Session, summaries: dict[int, TurnSummary]) -> None:
    for ancestor in sql.models(Session, f"WHERE id IN ({_ANCESTORS})", fork.id):
        copies = dict(sql.execute(_COPIES, ancestor.id, fork.id).fetchall())
        for turn_id, original in _summaries(of_turns(ancestor, copies)).items():
            copy = summaries[copies[turn_id]]
            if original.reverted is not Reverted.NO and copy.original_reverted is not Reverted.WHOLLY:
                copy.original_reverted = original.reverted


def _summaries(infos: list[EditInfo]) -> dict[int, TurnSummary]:
    summaries: dict[int, TurnSummary] = defaultdict(TurnSummary)
    for info in infos:
        summaries[info.turn_id].edits.append(info)
    marks = journal.marks([info.id for info in infos])
    touched, whole = {mark.edit_id for mark in marks}, {mark.edit_id for mark in marks if not mark.partial}
    for summary in summaries.values() if marks else ():
        ids = {edit.id for edit in summary.edits}
        if ids & touched:
            summary.reverted = Reverted.WHOLLY if ids <= whole else Reverted.PARTLY
    return summaries
