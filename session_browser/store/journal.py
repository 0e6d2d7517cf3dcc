"""The revert journal: every operation on a workspace, with the bytes on both sides of it."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from session_browser.domain.changes import FileState, Replacement
from session_browser.store import bodies, feed, sessions, sql
from session_browser.store.models import Operation, OperationFile, RevertMark

_FORKS = "SELECT id FROM session WHERE parent_id = ? AND relation = 'fork'"


class OperationState(StrEnum):
    PENDING = "pending"
    DONE = "done"
    ROLLED_BACK = "rolled back"
    ABANDONED = "abandoned"  # found pending in a copy of the archive, so not ours to finish


class Mark(NamedTuple):
    edit_id: int
    operation_id: int
    workspace: str
    partial: bool


def begin(operation: Operation, files: Iterable[Replacement], marks: Mapping[int, bool]) -> None:
    """Record the intent. `marks` says, for each edit being reverted, whether only a part of it is."""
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


def finish(operation: Operation, state: OperationState) -> None:
    operation.state = state
    operation.save()
    first = operation
    # Undoing an undo puts the first operation back in force, and so on down the chain.
    while first.undoes_id is not None:
        first = Operation.get_by_id(first.undoes_id)
        query = "SELECT count(*) FROM operation WHERE undoes_id = ? AND state = ? AND NOT undone"
        first.undone = bool(sql.scalar(query, first.id, OperationState.DONE.value))
        first.save()
    query = (
        "SELECT DISTINCT session_id FROM edit JOIN revert_mark ON edit.id = edit_id WHERE operation_id = ?"
    )
    for (session_id,) in sql.execute(query, first.id).fetchall():
        for member in sessions.with_parents(session_id):
            sessions.announce(member)
            for (fork_id,) in sql.execute(_FORKS, member).fetchall():  # their copied turns show it too
                sessions.announce(fork_id)
    feed.announce(operation.session_uid or "")


def get(operation_id: int) -> Operation | None:
    return Operation.get_or_none(Operation.id == operation_id) if 0 < operation_id < 2**63 else None


def history() -> list[Operation]:
    return list(Operation.select().order_by(Operation.id.desc()))


def pending() -> list[Operation]:
    return list(Operation.select().where(Operation.state == OperationState.PENDING).order_by(Operation.id))


def latest_revert() -> Operation | None:
    """The newest revert that is still in force."""
    wanted = (Operation.kind == "revert") & (Operation.state == OperationState.DONE) & ~Operation.undone
    found: Operation | None = Operation.select().where(wanted).order_by(Operation.id.desc()).first()
    return found


def paths(operation_id: int) -> list[str]:
    query = "SELECT path FROM operation_file WHERE operation_id = ? ORDER BY id"
    return [row[0] for row in sql.execute(query, operation_id)]


def files(operation_id: int) -> list[Replacement]:
    def state(packed: bytes | None, mode: int | None) -> FileState | None:
        return None if packed is None else FileState(bodies.decompress(packed), mode)

    rows = OperationFile.select().where(OperationFile.operation_id == operation_id).order_by(OperationFile.id)
    return [Replacement(r.path, state(r.before, r.before_mode), state(r.after, r.after_mode)) for r in rows]


def marks(edit_ids: Collection[int]) -> list[Mark]:
    """The reverts in force on these edits."""
    # A revert that completed an edit covers only a part again once an earlier part has been undone.
    query = """
        SELECT edit_id, operation_id, workspace, partial OR EXISTS (
            SELECT 1 FROM revert_mark part JOIN operation undo ON undo.undoes_id = part.operation_id
            WHERE part.edit_id = mark.edit_id AND part.partial
            AND undo.id > operation.id AND undo.state = operation.state AND NOT undo.undone)
        FROM revert_mark mark JOIN operation ON operation.id = operation_id
        WHERE state = ? AND NOT undone AND edit_id IN ()"""
    return [Mark(*row) for row in sql.select_in(query, OperationState.DONE.value, among=edit_ids)]


def prompts(operation_id: int) -> list[str]:
    """The start of each prompt whose edits an operation took back, in order."""
    query = """
        SELECT DISTINCT owner.id, owner.title FROM revert_mark JOIN edit ON edit.id = edit_id
        JOIN turn ON turn.id = edit.turn_id
        JOIN turn owner ON owner.id = coalesce(turn.parent_turn_id, turn.id)
        WHERE operation_id = ? AND owner.title IS NOT NULL ORDER BY owner.time, owner.number"""
    return [row[1] for row in sql.execute(query, operation_id)]
