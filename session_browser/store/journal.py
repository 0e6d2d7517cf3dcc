"""The revert journal: every operation on a workspace, with the bytes on both sides of it."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from peewee import Expression, Model, fn

from session_browser.domain.changes import FileState, Replacement
from session_browser.domain.records import Relation
from session_browser.store import bodies, feed, sessions, sql
from session_browser.store.models import Edit, Operation, OperationFile, RevertedTurn, RevertMark, Turn


class OperationState(StrEnum):
    PENDING = "pending"
    DONE = "done"
    ROLLED_BACK = "rolled back"
    ABANDONED = "abandoned"  # found pending in a copy of the archive, so not ours to finish


_IN_FORCE = (Operation.state == OperationState.DONE) & ~Operation.undone


class Mark(NamedTuple):
    edit_id: int
    operation_id: int
    workspace: str
    partial: bool


def begin(
    operation: Operation, files: Iterable[Replacement], marks: Mapping[int, bool], turns: Iterable[int] = ()
) -> None:
    """Record the intent. `marks` says, for each edit being reverted, whether only a part of it is.

    `turns` are those that have no work of their own left after it.
    """
    operation.state = OperationState.PENDING
    operation.save()
    for file in files:
        OperationFile.create(
            operation_id=operation.id,
            path=file.path,
            before=file.before and bodies.compress(file.before.data),
            after=file.after and bodies.compress(file.after.data),
            before_mode=file.before and file.before.mode,
            after_mode=file.after and file.after.mode,
        )
    for edit_id, partial in marks.items():
        RevertMark.create(operation_id=operation.id, edit_id=edit_id, partial=partial)
    for turn_id in turns:
        RevertedTurn.create(operation_id=operation.id, turn_id=turn_id)


def finish(operation: Operation, state: OperationState) -> None:
    operation.state = state
    operation.save()
    first = operation
    # Undoing an undo puts the first operation back in force, and so on down the chain.
    while first.undoes_id is not None:
        first = Operation.get_by_id(first.undoes_id)
        first.undone = Operation.select().where(Operation.undoes_id == first.id, _IN_FORCE).exists()
        first.save()
    reverted = Edit.select(Edit.session_id).join(RevertMark, on=RevertMark.edit_id == Edit.id)
    for session_id in list(reverted.where(RevertMark.operation_id == first.id).distinct().scalars()):
        for member in map(sessions.by_id, sessions.with_parents(session_id)):
            feed.announce(member.uid)
            for child in sessions.children(member):
                if child.relation == Relation.FORK:  # its copied turns show the revert too
                    feed.announce(child.uid)
    feed.announce(operation.session_uid or "")


def get(operation_id: int) -> Operation | None:
    return Operation.get_or_none(Operation.id == operation_id) if 0 < operation_id < 2**63 else None


def history() -> list[Operation]:
    return list(Operation.select().where(~Operation.purged).order_by(Operation.id.desc()))


def pending() -> list[Operation]:
    return list(Operation.select().where(Operation.state == OperationState.PENDING).order_by(Operation.id))


def latest_revert() -> Operation | None:
    """The newest revert or reapplication that is still in force."""
    reverts = Operation.select().where(Operation.undoes_id.is_null(), _IN_FORCE, ~Operation.purged)
    found: Operation | None = reverts.order_by(Operation.id.desc()).first()
    return found


def paths(operation_id: int) -> list[str]:
    query = OperationFile.select(OperationFile.path).where(OperationFile.operation_id == operation_id)
    return list(query.order_by(OperationFile.id).scalars())


def files(operation_id: int) -> list[Replacement]:
    rows = OperationFile.select().where(OperationFile.operation_id == operation_id).order_by(OperationFile.id)
    return list(map(_replacement, rows))


def _replacement(row: OperationFile) -> Replacement:
    def state(packed: bytes | None, mode: int | None) -> FileState | None:
        return None if packed is None else FileState(bodies.decompress(packed), mode)

    return Replacement(row.path, state(row.before, row.before_mode), state(row.after, row.after_mode))


def _is_empty(table: type[Model]) -> bool:
    """Worth asking first, since the queries below take milliseconds to build."""
    return sql.scalar(f"SELECT 1 FROM {table._meta.table_name}") is None


def marks(edit_ids: Collection[int]) -> list[Mark]:
    """The reverts in force on these edits."""
    if _is_empty(RevertMark):
        return []
    # A revert that completed an edit covers only a part again once an earlier part has been undone.
    part, undo = RevertMark.alias(), Operation.alias()
    undone_part = (
        part.select()
        .join(undo, on=undo.undoes_id == part.operation_id)
        .where(part.edit_id == RevertMark.edit_id, part.partial)
        .where(undo.id > Operation.id, undo.state == OperationState.DONE, ~undo.undone)
    )
    partial = RevertMark.partial | fn.EXISTS(undone_part)
    rows = (
        RevertMark.select(RevertMark.edit_id, RevertMark.operation_id, Operation.workspace, partial)
        .join(Operation, on=Operation.id == RevertMark.operation_id)
        .where(_IN_FORCE, sql.is_in(RevertMark.edit_id, edit_ids), _stands(RevertMark, "edit_id"))
    )
    return [Mark(*row) for row in sql.tuples(rows)]


def wholly_reverted(edit_ids: Collection[int]) -> set[int]:
    return {mark.edit_id for mark in marks(edit_ids) if not mark.partial}


def _stands(table: type[RevertMark] | type[RevertedTurn], column: str) -> Expression:
    """Whether a row is a revert's, and no later operation has reapplied all of that work."""
    again, later = table.alias(), Operation.alias()
    reapplied = (
        again.select()
        .join(later, on=later.id == again.operation_id)
        .where(getattr(again, column) == getattr(table, column), later.id > Operation.id)
        .where(later.kind == "reapply", later.state == OperationState.DONE, ~later.undone)
    )
    condition: Expression = (Operation.kind == "revert") & ~fn.EXISTS(reapplied)
    return condition


def prompts(operation_id: int) -> list[str]:
    """The start of each prompt whose edits an operation took back, in order."""
    owner = Turn.alias()
    rows = (
        RevertMark.select(owner.id, owner.title)
        .join(Edit, on=Edit.id == RevertMark.edit_id)
        .join(Turn, on=Turn.id == Edit.turn_id)
        .join(owner, on=owner.id == fn.coalesce(Turn.parent_turn_id, Turn.id))
        .where(RevertMark.operation_id == operation_id, owner.title.is_null(False))
        .order_by(owner.time, owner.number)
    )
    return [title for _, title in sql.tuples(rows.distinct())]


def writes_to(workspace: str, names: Collection[str], since: int) -> list[tuple[int, Replacement]]:
    """What reverts and undos have done to these files, each with its time."""
    rows = (
        OperationFile.select()
        .join(Operation, on=Operation.id == OperationFile.operation_id)
        .where(
            Operation.workspace == workspace, Operation.state == OperationState.DONE, Operation.time >= since
        )
        .where(sql.is_in(OperationFile.path, names))
        .order_by(Operation.id)
    )
    return [(Operation.get_by_id(row.operation_id).time, _replacement(row)) for row in rows]


def reverted_turns(turn_ids: Collection[int]) -> set[int]:
    """Those that one revert took back whole. Their stored edits may be more than their own work, or less."""
    if _is_empty(RevertedTurn):
        return set()
    partly_back = (
        RevertMark.select()
        .join(Edit, on=Edit.id == RevertMark.edit_id)
        .where(RevertMark.operation_id == Operation.id, Edit.turn_id == RevertedTurn.turn_id)
        .where(~_stands(RevertMark, "edit_id"))
    )
    rows = RevertedTurn.select(RevertedTurn.turn_id).join(
        Operation, on=Operation.id == RevertedTurn.operation_id
    )
    return set(
        rows.where(
            _IN_FORCE,
            sql.is_in(RevertedTurn.turn_id, turn_ids),
            _stands(RevertedTurn, "turn_id"),
            ~fn.EXISTS(partly_back),
        ).scalars()
    )


def reapplied_paths(operation_id: int) -> set[str]:
    """The files in which all that a revert took back has been reapplied since."""
    rows = (
        RevertMark.select(Edit.path, _stands(RevertMark, "edit_id"))
        .join(Operation, on=Operation.id == RevertMark.operation_id)
        .join(Edit, on=Edit.id == RevertMark.edit_id)
        .where(Operation.id == operation_id)
    )
    found = sql.tuples(rows)
    return {path for path, _ in found} - {path for path, stands in found if stands}


def reverts_in_force(session_uid: str, also: Collection[int]) -> list[int]:
    """The ids of a session's reverts and of those in `also`, oldest first."""
    if _is_empty(Operation):
        return []
    wanted = (Operation.session_uid == session_uid) | sql.is_in(Operation.id, also)
    marked = RevertMark.select().where(RevertMark.operation_id == Operation.id)
    stands = ~fn.EXISTS(marked) | fn.EXISTS(marked.where(_stands(RevertMark, "edit_id")))
    rows = Operation.select(Operation.id).where(_IN_FORCE, Operation.kind == "revert", wanted, stands)
    return list(rows.order_by(Operation.id).scalars())


def purge(
    operation_ids: Collection[int] | None = None, *, session_uids: Collection[str] | None = None
) -> int:
    """Drop the files of these operations, of these sessions' or of all, after which they cannot be undone.

    Their marks stay, so that reverted work is still known as that. Gives how many there were.
    """
    wanted = Operation.select(Operation.id).where(
        ~Operation.purged, Operation.state != OperationState.PENDING
    )
    if operation_ids is not None:
        wanted = wanted.where(sql.is_in(Operation.id, operation_ids))
    if session_uids is not None:
        wanted = wanted.where(sql.is_in(Operation.session_uid, session_uids))
    ids = list(wanted.scalars())
    OperationFile.delete().where(sql.is_in(OperationFile.operation_id, ids)).execute()
    Operation.update(purged=True, label="", folders="[]").where(sql.is_in(Operation.id, ids)).execute()
    if ids:
        feed.announce("")
    return len(ids)
