"""Carries out a plan, all or nothing."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path

from session_browser.domain import clock
from session_browser.domain.errors import Refused, SessionBrowserError, WriteFailed
from session_browser.revert.plan import Plan
from session_browser.store import journal, sessions
from session_browser.store.archive import Archive
from session_browser.store.journal import OperationState
from session_browser.store.models import Operation
from session_browser.workspace import swap as swapping
from session_browser.workspace.files import Workspace, cause
from session_browser.workspace.lock import WorkspaceBusy, locked
from session_browser.workspace.swap import Swap, sync_folder

# Tells a pending operation of this archive from one that a restored backup merely remembers.
#
# While an operation is pending, an empty file stands beside the archive, and the journal holds that file's
# inode and change time. No copy of the archive, or of its whole folder, can have both.
#
# A second empty file says that every write was made and read back. The project cannot show that: by the time
# of recovery, someone may have edited any file in it.

_WRITTEN = ".written"


def _prefix(archive: Archive) -> str:
    return f"{archive.path.resolve().name}-operation-"


def path(archive: Archive, token: str) -> Path:
    return archive.path.resolve().with_name(_prefix(archive) + token)


def create(archive: Archive, token: str) -> None:
    path(archive, token).touch(exist_ok=False)
    sync_folder(path(archive, token).parent)


def set_written(archive: Archive, token: str) -> None:
    """Once this returns, the operation is finished rather than rolled back; if it raises, the reverse."""
    path(archive, token + _WRITTEN).touch()
    with suppress(OSError):
        sync_folder(path(archive, token).parent)


def is_written(archive: Archive, token: str) -> bool:
    return path(archive, token + _WRITTEN).exists()


def remove(archive: Archive, token: str) -> None:
    path(archive, token).unlink(missing_ok=True)
    path(archive, token + _WRITTEN).unlink(missing_ok=True)


def stamp(archive: Archive, token: str) -> str:
    """Empty if there is no marker."""
    try:
        status = path(archive, token).stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_ino}:{status.st_ctime_ns}"


def tokens(archive: Archive) -> set[str]:
    prefix = _prefix(archive)
    names = (file.name for file in archive.path.resolve().parent.iterdir())
    return {name.removeprefix(prefix).removesuffix(_WRITTEN) for name in names if name.startswith(prefix)}


# Finishes or rolls back operations that were cut off.


def recover(archive: Archive) -> list[str]:
    """Settle every interrupted operation, and say what became of each. One still running is left alone."""
    with archive.reading():
        pending = journal.pending()
    reports = []
    for operation in pending:
        try:
            workspace = Workspace(operation.workspace)
            with locked(workspace.root, wait_seconds=0):
                reports += recover_locked(archive, workspace)
        except WorkspaceBusy:
            continue
        except (SessionBrowserError, OSError) as error:
            why = cause(error) if isinstance(error, OSError) else str(error).rstrip(".")
            reports.append(
                f"{_name(operation)} could not be settled yet ({why}). The next start tries again."
            )
    with suppress(OSError, SessionBrowserError):
        _drop_stray_markers(archive, {operation.token for operation in pending})
    return reports


def recover_locked(archive: Archive, workspace: Workspace) -> list[str]:
    """For the holder of the workspace's lock, which proves that nothing pending there is still running."""
    with archive.reading():
        pending = [op for op in journal.pending() if op.workspace == str(workspace.root)]
    return [_settle(archive, workspace, operation) for operation in pending]


def close(archive: Archive, operation: Operation, state: OperationState) -> None:
    with archive.writing(durable=True):
        journal.finish(operation, state)
    with suppress(OSError):
        remove(archive, operation.token)


def _settle(archive: Archive, workspace: Workspace, operation: Operation) -> str:
    if stamp(archive, operation.token) != operation.stamp:
        close(archive, operation, OperationState.ABANDONED)
        return f"{_name(operation)} comes from a copy of the archive, so the project was left as it is."
    with archive.reading():
        swap = Swap(workspace, operation.token, journal.files(operation.id), json.loads(operation.folders))
    if is_written(archive, operation.token):
        swap.clean()
        close(archive, operation, OperationState.DONE)
        return f"{_name(operation)} was finished."
    edited = swap.roll_back()
    close(archive, operation, OperationState.ROLLED_BACK)
    kept = f" Edited since, and so left alone: {', '.join(edited)}." if edited else ""
    return f"{_name(operation)} was rolled back.{kept}"


def _name(operation: Operation) -> str:
    return f"The interrupted {operation.kind} of {operation.label} in {operation.workspace}"


def _drop_stray_markers(archive: Archive, expected: set[str]) -> None:
    if tokens(archive) - expected:
        with archive.writing():  # a marker is made under this lock, together with its journal entry
            for token in tokens(archive) - {operation.token for operation in journal.pending()}:
                remove(archive, token)


LOCK_SECONDS = 5.0


def apply_plan(archive: Archive, plan: Plan) -> Operation | None:
    """The journal's entry, or None if there was nothing to write. Refuses a blocked or stale plan."""
    if blocked := plan.blocked:
        raise Refused(f"{blocked[0].path}: {blocked[0].reason}. Nothing was changed.")
    if not plan.writes:
        if plan.settles:
            close(archive, _record_intent(archive, plan, []), OperationState.DONE)
        return None
    workspace = Workspace(plan.workspace)
    try:
        with locked(workspace.root, LOCK_SECONDS):
            _settle_earlier(archive, workspace)
            for file in plan.writes:
                swapping.recheck(workspace, file)
            folders = swapping.missing_folders(workspace, plan.writes)
            operation = _record_intent(archive, plan, folders)
            _write(archive, operation, Swap(workspace, operation.token, plan.writes, folders))
            swapping.remove_empty(workspace, plan.spare_folders)
    except OSError as error:
        raise WriteFailed(f"Could not start: {cause(error)}. Nothing was changed.") from error
    return operation


def _settle_earlier(archive: Archive, workspace: Workspace) -> None:
    """Another process may have died here since this one started; the plan then saw its half-made work."""
    if reports := recover_locked(archive, workspace):
        raise Refused(f"{' '.join(reports)} Nothing else was changed; plan again.")


def _record_intent(archive: Archive, plan: Plan, folders: list[str]) -> Operation:
    token = secrets.token_hex(6)
    with archive.writing(durable=True):
        create(archive, token)
        operation = Operation(
            kind="revert" if plan.undoes is None else "undo",
            label=plan.subject,
            session_uid=plan.session_uid,
            workspace=plan.workspace,
            time=clock.now(),
            token=token,
            stamp=stamp(archive, token),
            folders=json.dumps(folders),
            undoes_id=plan.undoes,
        )
        journal.begin(operation, plan.writes, plan.marks)
        session = sessions.by_uid(plan.session_uid or "")
        if session is not None and not plan.foreign and not os.path.isdir(session.folder or ""):
            sessions.relocate(session, plan.workspace)
    return operation


def _write(archive: Archive, operation: Operation, swap: Swap) -> None:
    try:
        swap.prepare()
        swap.commit()
        set_written(archive, operation.token)
    except BaseException as error:
        if not isinstance(error, OSError) and is_written(archive, operation.token):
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
