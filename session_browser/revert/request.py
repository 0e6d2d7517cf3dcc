"""Turns a request into the steps to reverse, and plans them."""

import os
from collections.abc import Sequence

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.merge import Splice, spliced
from session_browser.diff.net import comparable, hunks_of, net_changes
from session_browser.domain import paths
from session_browser.domain.changes import Change, Content, Hunk, Kind, Side
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count
from session_browser.revert import warnings
from session_browser.revert.later_edits import LaterWork
from session_browser.revert.plan import (
    FilePlan,
    Plan,
    RevertRequest,
    Step,
    with_other_names,
)
from session_browser.revert.planner import Planner
from session_browser.revert.standing import already_reverted
from session_browser.store import edits, messages, sessions
from session_browser.store.archive import Archive
from session_browser.store.edits import LoadedEdit
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace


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
