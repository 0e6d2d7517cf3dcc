"""Plans taking back an operation, as one more operation that keeps the work done since."""

import json
import os

from session_browser.domain.errors import NotFound
from session_browser.revert.later_edits import LaterWork
from session_browser.revert.plan import (
    FilePlan,
    Outcome,
    Plan,
    Step,
    UndoRequest,
    Verb,
)
from session_browser.revert.planner import Planner
from session_browser.store import journal, sessions
from session_browser.store.archive import Archive
from session_browser.store.journal import OperationState
from session_browser.store.models import Operation
from session_browser.workspace.files import Workspace


def plan_undo(archive: Archive, request: UndoRequest) -> Plan:
    with archive.reading():
        operation = _operation(request.operation)
        session = sessions.by_uid(operation.session_uid or "")
        moved_to = session.location if session and not os.path.isdir(operation.workspace) else None
        workspace = Workspace(request.workspace or moved_to or operation.workspace)
        planner = Planner(workspace, request.decisions, LaterWork(workspace, session, ()))
        written, undone = journal.files(operation.id), _already_undone(operation)
        files = planner.plan(
            [Step(f.as_change(), time=operation.time) for f in written if f.path not in undone]
        )
        files += [
            FilePlan(f.path, reason="already undone", recorded_as={f.path})
            for f in written
            if f.path in undone
        ]
    subject = f"the {operation.kind} of {operation.label}"
    return Plan(
        subject,
        str(workspace.root),
        operation.session_uid,
        files,
        planner.warnings,
        undoes=operation.id,
        verb=Verb.UNDO,
        spare_folders=json.loads(operation.folders),
        session_title=session.title if session else None,
        already_undone=not operation.undone
        and all(f.outcome is Outcome.UNCHANGED and not f.conflicts for f in files),
    )


def _already_undone(operation: Operation) -> set[str]:
    """File by file, since an undo may have left some out."""
    undos = (
        [other for other in journal.history() if other.undoes_id == operation.id] if operation.undone else []
    )
    return {path for undo in undos if undo.status == OperationState.DONE for path in journal.paths(undo.id)}


def _operation(number: int | None) -> Operation:
    operation = journal.latest_revert() if number is None else journal.get(number)
    if operation is None:
        raise NotFound(
            "There is no revert to undo." if number is None else f"There is no operation {number}."
        )
    if operation.purged:
        raise NotFound(f"Operation {operation.id} was purged from the history, so it cannot be undone.")
    if operation.state != OperationState.DONE:
        raise NotFound(f"Operation {operation.id} is {operation.state}, so there is nothing to undo.")
    return operation
