"""Which earlier reverts still stand on disk. A mark is no proof: a checkout can bring a change back."""

import os
from collections.abc import Sequence
from contextlib import suppress

from session_browser.diff.lines import spans
from session_browser.diff.merge import merged
from session_browser.domain.changes import FileState
from session_browser.history.entries import Entry
from session_browser.store import journal
from session_browser.store.journal import OperationState
from session_browser.workspace.files import UnsafePath, Workspace


def already_reverted(entries: Sequence[Entry], workspace: Workspace) -> set[int]:
    """Edits that a revert in this project took back, and whose place nobody has touched since."""
    names = {edit_id: entry.change.path for entry in entries for edit_id in entry.edit_ids}
    marks = [m for m in journal.marks(names) if not m.partial and _same_project(m.workspace, workspace)]
    if not marks:
        return set()
    disturbed = _disturbed(workspace, min(mark.operation_id for mark in marks))
    done = set()
    for mark in marks:
        with suppress(UnsafePath):
            if (
                mark.operation_id,
                workspace.resolve(names[mark.edit_id], allow_outside=True),
            ) not in disturbed:
                done.add(mark.edit_id)
    return done


def _disturbed(workspace: Workspace, first: int) -> set[tuple[int, str]]:
    """The operations and files whose result is gone, found by taking our writes off, newest first."""
    contents: dict[str, bytes | None] = {}
    disturbed = set()
    for operation in journal.history():
        ours = operation.state == OperationState.DONE and _same_project(operation.workspace, workspace)
        for file in journal.files(operation.id) if ours and operation.id >= first else ():
            before, after = _data(file.before), _data(file.after)
            try:
                now = contents[file.path] if file.path in contents else _data(workspace.read(file.path))
            except OSError:
                disturbed.add((operation.id, file.path))
                continue
            if now == after:
                now = before
            elif before is not None and after is not None and now is not None and _stands(before, after, now):
                now = merged(after, now, before) or now
            elif before is not None or now is None:  # a recreated file stands, however it was edited
                disturbed.add((operation.id, file.path))
            contents[file.path] = now
    return disturbed


def _stands(before: bytes, after: bytes, now: bytes) -> bool:
    """Whether the changes from `after` to `now` all keep clear of what the write changed."""
    since = spans(after, now)
    for written in spans(before, after):
        start, end = written.new_start, written.new_end
        for later in since:
            overlaps = later.old_start < end and start < later.old_end
            refills = (
                start == end and later.old_start <= start <= later.old_end and later.new_end > later.new_start
            )
            if overlaps or refills:
                return False
    return True


def _same_project(folder: str, workspace: Workspace) -> bool:
    """A folder that is gone has moved here; one that is still there is another copy."""
    return folder == str(workspace.root) or not os.path.isdir(folder)


def _data(state: FileState | None) -> bytes | None:
    return None if state is None else state.data
