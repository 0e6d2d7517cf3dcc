"""Finishes or rolls back operations that were cut off."""

import json
from contextlib import suppress

from session_browser.domain.errors import SessionBrowserError
from session_browser.revert import marker
from session_browser.store import journal
from session_browser.store.archive import Archive
from session_browser.store.journal import OperationState
from session_browser.store.models import Operation
from session_browser.workspace.files import Workspace, cause
from session_browser.workspace.lock import WorkspaceBusy, locked
from session_browser.workspace.swap import Swap


def recover(archive: Archive) -> list[str]:
    """Say what became of each interrupted operation. One that is still running is left alone."""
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
                f"{_name(operation)} could not be recovered yet ({why}). The next start tries again."
            )
    with suppress(OSError, SessionBrowserError):
        _drop_stray_markers(archive, {operation.token for operation in pending})
    return reports


def recover_locked(archive: Archive, workspace: Workspace) -> list[str]:
    """For the holder of the workspace's lock, which proves that nothing pending there is still running."""
    with archive.reading():
        pending = [op for op in journal.pending() if op.workspace == str(workspace.root)]
    return [_recover(archive, workspace, operation) for operation in pending]


def close(archive: Archive, operation: Operation, state: OperationState) -> None:
    with archive.writing(durable=True):
        journal.finish(operation, state)
    with suppress(OSError):
        marker.remove(archive, operation.token)


def _recover(archive: Archive, workspace: Workspace, operation: Operation) -> str:
    if marker.stamp(archive, operation.token) != operation.stamp:
        close(archive, operation, OperationState.ABANDONED)
        return f"{_name(operation)} comes from a copy of the archive, so the project was left as it is."
    with archive.reading():
        swap = Swap(workspace, operation.token, journal.files(operation.id), json.loads(operation.folders))
    if marker.is_written(archive, operation.token):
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
    if marker.tokens(archive) - expected:
        with archive.writing():  # a marker is made under this lock, together with its journal entry
            for token in marker.tokens(archive) - {operation.token for operation in journal.pending()}:
                marker.remove(archive, token)
