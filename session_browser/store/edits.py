"""Reads edits. A turn's edits include those of the subagents it started."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from msgspec import Struct, structs

from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.store import bodies, sessions, sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Edit, Session, Turn


def rebase(session_id: int, old: str | None, new: str, incoming: Iterable[tuple[str, str]]) -> None:
    """Follow a change of workspace, to which the paths of edits are relative.

    Each path goes on naming the same file, unless the calls and paths of `incoming` show that it moved along.
    """
    moved_along = {(call, paths.relative(path, new)) for call, path in incoming}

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
        # In place, because revert marks refer to the row.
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
        turn_ids = list(Turn.select(Turn.id).where(Turn.session_id == session.id).scalars())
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
        theirs = sessions.by_id(maker).workspace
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


def find(session_id: int, call: str, path: str) -> Edit | None:
    return Edit.get_or_none(Edit.session_id == session_id, Edit.call == call, Edit.path == path)


def remove(session_id: int, call: str, path: str) -> None:
    if edit := find(session_id, call, path):
        edit.delete_instance()
        bodies.drop_if_alone(edit.chunk_id, edit.size)


def paths_of(session_id: int, limit: int) -> list[str]:
    rows = Edit.select(Edit.path).where(Edit.session_id == session_id).distinct().limit(limit)
    return [path for (path,) in sql.tuples(rows)]
