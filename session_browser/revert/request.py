"""Turns a request into the steps to reverse, and plans them."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.lines import spans
from session_browser.diff.merge import Splice, merged, spliced
from session_browser.diff.net import comparable, hunks_of, net_changes
from session_browser.domain import paths
from session_browser.domain.changes import Change, Content, FileState, Hunk, Kind, Side
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count
from session_browser.revert import warnings
from session_browser.revert.later_edits import LaterWork
from session_browser.revert.plan import (
    FilePlan,
    Outcome,
    Plan,
    RevertRequest,
    Step,
    UndoRequest,
    with_other_names,
)
from session_browser.revert.planner import Planner
from session_browser.store import edits, journal, messages, sessions
from session_browser.store.archive import Archive
from session_browser.store.edits import LoadedEdit
from session_browser.store.journal import OperationState
from session_browser.store.models import Operation, Session
from session_browser.workspace.files import UnsafePath, Workspace

# Plans taking back an operation, as one more operation that keeps the work done since.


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
        spare_folders=json.loads(operation.folders),
        session_title=session.title if session else None,
        settles=not operation.undone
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
    if operation.state != OperationState.DONE:
        raise NotFound(f"Operation {operation.id} is {operation.state}, so there is nothing to undo.")
    return operation


# Which earlier reverts still stand on disk. A mark is no proof: a checkout can bring a change back.


def already_reverted(loaded: Sequence[LoadedEdit], workspace: Workspace) -> set[int]:
    """Edits that a revert in this project took back, and whose place nobody has touched since."""
    names = {edit.info.id: edit.change.path for edit in loaded}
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


def plan_revert(archive: Archive, request: RevertRequest) -> Plan:
    """Work out a revert. Reads the archive and the project, and changes neither."""
    with archive.reading():
        session = sessions.resolve(request.session)
        turn_ids = [messages.turn(session, number).id for number in request.turns]
        workspace = Workspace(request.workspace or session.folder)
        also = [turn_id for turn_id in request.decisions.also if turn_id not in turn_ids]
        loaded = edits.load(edits.of_turns(session, turn_ids + also))
        chosen = select_paths(
            [e for e in loaded if e.info.turn_id not in also], request.paths, session, workspace
        )
        extra = [edit for edit in loaded if edit.info.turn_id in also]
        if request.hunks:
            steps = _hunk_steps(chosen, request.hunks) + [_step(edit) for edit in extra]
        else:
            wanted = {edit.info.id for edit in chosen + extra}
            steps = [_step(edit) for edit in loaded if edit.info.id in wanted]
        done = already_reverted(loaded, workspace)
        due = [step for step in steps if not done.issuperset(step.edit_ids)]
        later = LaterWork(workspace, session, [edit_id for step in due for edit_id in step.edit_ids])
        planner = Planner(workspace, request.decisions, later, session.head)
        files = planner.plan(due)
        rest = {step.change.path for step in steps} - {name for file in files for name in file.recorded_as}
        files += [
            FilePlan(path, reason="already as it was before", recorded_as={path}) for path in sorted(rest)
        ]
        doubts = warnings.about_turns(session, turn_ids + also) + planner.warnings
        if foreign := _is_foreign(session, workspace):
            doubts.insert(
                0,
                f"None of the files that this session edited is in {workspace.root}. Is it the right folder?",
            )
    plan = Plan(_subject(request), str(workspace.root), session.uid, files, doubts, planner.marks)
    plan.session_title, plan.foreign = session.title, foreign
    return plan


def select_paths(
    loaded: list[LoadedEdit], wanted: Sequence[str], session: Session, workspace: Workspace | None = None
) -> list[LoadedEdit]:
    """The edits of these files or folders, under any name they had. No paths means all."""
    if not wanted:
        return loaded
    known = {name for edit in loaded for name in (edit.change.path, edit.change.old_path)}
    names: set[str] = set()
    for given in wanted:
        roots = [session.workspace, session.location, str(workspace.root) if workspace else None]
        spellings = {paths.relative(path, root) for root in roots for path in (given, os.path.abspath(given))}
        spellings = {paths.relative(given, None)} & known or spellings
        found = {name for name in known for path in spellings if name == path or name.startswith(path + "/")}
        if not found:
            raise NotFound(f"No recorded edit there touches {given}.")
        names |= found
    names = with_other_names(names, (edit.change for edit in loaded))
    return [edit for edit in loaded if edit.change.path in names]


def _step(edit: LoadedEdit) -> Step:
    return Step(edit.change, [edit.info.id], edit.info.time)


def _hunk_steps(loaded: list[LoadedEdit], numbers: Sequence[int]) -> list[Step]:
    """A step for each file with a chosen hunk, numbered as the net diff shows them."""
    steps, seen = [], 0
    for net in net_changes([edit.change for edit in loaded]):
        hunks = hunks_of(net.change)
        chosen = [hunk for number, hunk in enumerate(hunks, start=seen + 1) if number in numbers]
        seen += len(hunks)
        if chosen:
            partial = len(chosen) < len(hunks) or net.change.kind is Kind.RENAME
            members = [loaded[index].info for index in net.members]
            change = _only(net.change, chosen) if partial else net.change
            steps.append(Step(change, [info.id for info in members], members[-1].time, partial, net.change))
    if beyond := [number for number in numbers if not 1 <= number <= seen]:
        raise Invalid(f"There is no hunk {beyond[0]}: that diff has {count(seen, 'hunk')}.")
    return steps


def _only(change: Change, hunks: list[Hunk]) -> Change:
    """The change as if it had consisted of these hunks alone."""
    change = structs.replace(change, kind=Kind.EDIT, original_path=None)
    if not change.whole:
        return structs.replace(change, hunks=tuple(hunks))
    content = Content.TEXT if Content.TEXT in (change.before.content, change.after.content) else Content.BYTES
    after = comparable(change.before, change.after)[1]
    splices = [Splice(hunk.new_start or 0, (hunk.new_start or 0) + len(hunk.new), hunk.old) for hunk in hunks]
    before = spliced(lines.split(after), splices)
    return structs.replace(change, before=Side(content, before), after=Side(content, after))


def _is_foreign(session: Session, workspace: Workspace) -> bool:
    """Whether a folder that was named for the session holds none of the files that it edited."""
    if os.path.realpath(session.folder or "") == str(workspace.root) and session.folder:
        return False
    names = {name for info in edits.of_turns(session) for name in (info.path, info.original_path) if name}
    return bool(names) and not any(
        "\0" not in name and os.path.lexists(workspace.root / name) for name in names
    )


def _subject(request: RevertRequest) -> str:
    numbers = sorted(set(request.turns))
    if len(numbers) == 1:
        subject = f"turn {numbers[0]}"
    elif numbers and numbers[-1] - numbers[0] == len(numbers) - 1:
        subject = f"turns {numbers[0]} to {numbers[-1]}"
    else:
        subject = f"turns {', '.join(map(str, numbers))}"
    if request.paths:
        files = request.paths[0] if len(request.paths) == 1 else count(len(request.paths), "file")
        subject = f"{files} in {subject}"
    if request.hunks:
        subject = f"{count(len(set(request.hunks)), 'hunk')} of {subject}"
    if also := request.decisions.also:
        subject += f" and {count(len(also), 'later turn')}"
    return subject
