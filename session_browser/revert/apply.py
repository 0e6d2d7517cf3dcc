"""Carries out a plan, all or nothing."""

import json
import os
import secrets
from contextlib import suppress

from session_browser.domain import clock
from session_browser.domain.errors import Refused, SessionBrowserError, WriteFailed
from session_browser.recorder.spool import Spool
from session_browser.revert import marker
from session_browser.revert.plan import Plan
from session_browser.revert.recovery import close, recover_locked
from session_browser.store import journal, sessions
from session_browser.store.archive import Archive
from session_browser.store.journal import OperationState
from session_browser.store.models import Operation
from session_browser.workspace.files import Workspace, cause
from session_browser.workspace.lock import locked
from session_browser.workspace.swap import Swap, missing_folders, recheck, remove_empty

LOCK_SECONDS = 5.0


def apply_plan(archive: Archive, plan: Plan) -> Operation | None:
    """The journal's entry, or None if there was nothing to write. Refuses a blocked or stale plan."""
    plan.refuse_if_blocked()
    if not plan.writes:
        if plan.already_undone:
            close(archive, _record_intent(archive, plan, []), OperationState.DONE)
        return None
    workspace = Workspace(plan.workspace)
    try:
        with locked(workspace.root, LOCK_SECONDS):
            _recover_earlier(archive, workspace)
            for file in plan.writes:
                recheck(workspace, file)
            folders = missing_folders(workspace, plan.writes)
            operation = _record_intent(archive, plan, folders)
            _write(archive, operation, Swap(workspace, operation.token, plan.writes, folders))
            remove_empty(workspace, plan.spare_folders)
    except OSError as error:
        raise WriteFailed(f"Could not start: {cause(error)}. Nothing was changed.") from error
    Spool(archive.path).note_revert()
    return operation


def _recover_earlier(archive: Archive, workspace: Workspace) -> None:
    """Another process may have died here since this one started; the plan then saw its half-made work."""
    if reports := recover_locked(archive, workspace):
        raise Refused(f"{' '.join(reports)} Nothing else was changed; plan again.")


def _record_intent(archive: Archive, plan: Plan, folders: list[str]) -> Operation:
    token = secrets.token_hex(6)
    with archive.writing(durable=True):
        marker.create(archive, token)
        operation = Operation(
            kind=plan.verb.value,
            label=plan.subject,
            session_uid=plan.session_uid,
            workspace=plan.workspace,
            time=clock.now(),
            token=token,
            stamp=marker.stamp(archive, token),
            folders=json.dumps(folders),
            undoes_id=plan.undoes,
        )
        journal.begin(operation, plan.writes, plan.marks, plan.whole_turns)
        session = sessions.by_uid(plan.session_uid or "")
        if session is not None and not plan.foreign and not os.path.isdir(session.folder or ""):
            sessions.relocate(session, plan.workspace)
    return operation


def _write(archive: Archive, operation: Operation, swap: Swap) -> None:
    try:
        swap.prepare()
        swap.commit()
        marker.set_written(archive, operation.token)
    except BaseException as error:
        if not isinstance(error, OSError) and marker.is_written(archive, operation.token):
            raise  # interrupted just past the point of no return; the next start finishes
        outcome = _roll_back(archive, operation, swap)
        if isinstance(error, OSError):
            raise WriteFailed(
                f"Could not write in {operation.workspace}: {cause(error)}. {outcome}"
            ) from error
        raise
    try:
        swap.clean()
        close(archive, operation, OperationState.DONE)
    except (OSError, SessionBrowserError) as error:
        raise WriteFailed(
            f"Every file was written, but closing the journal failed ({error}). The next start finishes that."
        ) from error


def _roll_back(archive: Archive, operation: Operation, swap: Swap) -> str:
    try:
        edited = swap.roll_back()
    except OSError as error:
        raise WriteFailed(
            f"Writing in {operation.workspace} failed, and so did going back ({cause(error)}). "
            "The journal holds every byte, and the next start puts the files back."
        ) from error
    with suppress(OSError, SessionBrowserError):  # recovery closes it later
        close(archive, operation, OperationState.ROLLED_BACK)
    kept = f", but for what was edited meanwhile: {', '.join(edited)}" if edited else ""
    return f"The project is as it was{kept}."
