"""Plans making recorded changes once more: on disk, in git's index, or on top of HEAD.

Each is the reversal of the inverted change, so it merges exactly as a revert does.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from msgspec import structs

from session_browser.diff.net import hunks_of, inverted
from session_browser.diff.traces import Text, Trace
from session_browser.domain.changes import Change, Kind, Side, kind_between
from session_browser.history.build import history_of
from session_browser.history.entries import Entry
from session_browser.history.shown import without_reverted
from session_browser.history.status import Fates, Status
from session_browser.revert import warnings
from session_browser.revert.checkouts import workspace_of
from session_browser.revert.later_edits import LaterWork
from session_browser.revert.plan import (
    Culprit,
    Decisions,
    FilePlan,
    Outcome,
    Plan,
    RevertRequest,
    Step,
    Verb,
    joined,
)
from session_browser.revert.planner import Planner
from session_browser.revert.request import entries_of_turns, only_hunks, select_paths, steps_of, subject_of
from session_browser.revert.staging import GitFiles
from session_browser.store import edits, messages, sessions
from session_browser.store.file_edits import FileEdit
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace


class EarlierWork(LaterWork):
    """Names the earlier turns whose work the files lack."""

    def changes(self, step: Step) -> Sequence[Change]:
        return ()

    def present_name(self, step: Step) -> str:
        return step.change.path

    def _side(self, touches: list[FileEdit], own: list[int], time: int) -> list[FileEdit]:
        earlier = touches[: own[0]] if own else [t for t in touches if (t.info.time or 0) < time]
        return [touch for touch in earlier[::-1][:20] if self._is_missing(touch)]

    def _is_missing(self, touch: FileEdit) -> bool:
        (change,), state = edits.changes([touch.info]), self._workspace.read(self._our_name(touch))
        sides, there = (Text(change.before), Text(change.after)), Text(Side.of(state.data if state else None))
        return state is None or not all(
            Trace(hunk, change, *sides).stands_in(there) for hunk in hunks_of(change)
        )


def plan_forward(request: RevertRequest) -> Plan:
    """Call it within a read transaction."""
    session, verb = sessions.resolve(request.session), request.verb
    turn_ids = [messages.turn(session, number).id for number in request.turns]
    workspace, is_part = (
        workspace_of(session, request.workspace),
        bool(request.hunks or request.selection),
    )
    history = history_of(session, turn_ids, workspace, trusted=not is_part)
    standing = request.of_session if is_part else verb.is_for_git
    entries = without_reverted(session, history).entries if standing else history.own
    chosen = select_paths(entries, request.paths, session, workspace)
    also = [each for each in request.decisions.also if each not in turn_ids]
    steps = joined(steps_of(chosen, request, entries_of_turns(also, session, workspace)))
    notes = warnings.about_commands(history.unrecorded)
    if verb.is_for_git and not is_part:
        steps = _without_lost(steps, chosen, Fates(session, workspace), notes)
    plan = plan_steps(workspace, steps, verb, request.decisions, session)
    plan.subject, plan.turn_ids, plan.session_title = subject_of(request), also + turn_ids, session.title
    plan.prompt = messages.turn(session, request.turns[0]).title if len(request.turns) == 1 else None
    plan.warnings += notes
    if verb is Verb.REAPPLY and not (request.paths or is_part or request.decisions.skipped):
        plan.whole_turns = turn_ids
    return plan


def plan_steps(
    workspace: Workspace, steps: list[Step], verb: Verb, decisions: Decisions, session: Session | None
) -> Plan:
    """`steps` are the changes as they were made, oldest first."""
    plan = Plan("", str(workspace.root), session.uid if session else None, [], [], verb=verb)
    git = GitFiles(workspace.root, verb) if verb.is_for_git else None
    if git:
        plan.files = git.left_out(step.change for step in steps)
        steps = [replace(step, change=git.comparable(step.change)) for step in steps]
        steps = [step for step in steps if step.change.path not in {file.path for file in plan.files}]
        decisions, plan.head = replace(decisions, prefer=None), git.head
    own = [edit_id for step in steps for edit_id in step.edit_ids]
    planner = Planner(git or workspace, decisions, EarlierWork(git or workspace, session, own), forward=True)
    plan.files += planner.plan([Step(_inverse(s.change), s.edit_ids, s.time) for s in reversed(steps)])
    plan.warnings, plan.marks = planner.warnings, {} if git else planner.marks
    for file in plan.files:
        _explain(file, verb)
        if git:
            git.finish(file)
    return plan


def _inverse(change: Change) -> Change:
    kind = change.kind if change.kind is Kind.RENAME else kind_between(change.after, change.before)
    hunks = None if change.hunks is None else tuple(map(inverted, change.hunks))
    original = change.original_path and change.path
    return structs.replace(
        change,
        path=change.old_path,
        kind=kind,
        before=change.after,
        after=change.before,
        hunks=hunks,
        original_path=original,
    )


def _without_lost(steps: list[Step], entries: list[Entry], fates: Fates, notes: list[str]) -> list[Step]:
    """Work that the person has wiped from the disk must not come back in a commit."""
    kept = []
    with closing(fates):
        for step in steps:
            own = [entry for entry in entries if entry.change.path == step.change.path]
            found = fates.of_change(step.change, own) if own and step.change.kind is not Kind.RENAME else []
            lost = [fate.status is Status.LOST for fate in found]
            if not any(lost):
                kept.append(step)
                continue
            notes.append(
                f"Work that is no longer on disk is left out of {step.change.path}. Reapply it to include it."
            )
            if hunks := [
                hunk for hunk, is_lost in zip(hunks_of(step.change), lost, strict=False) if not is_lost
            ]:
                kept.append(replace(step, change=only_hunks(step.change, hunks)))
    return kept


def _explain(file: FilePlan, verb: Verb) -> None:
    if file.outcome is not Outcome.CONFLICT:
        return
    needed: list[Culprit] = file.culprits[:3]
    state = verb.past if verb.is_for_git else "on disk"
    if needed:
        file.reason = f"needs {', '.join(each.name for each in needed)}, which is not {state}"
    elif verb.is_for_git:
        file.reason = f"builds on other changes to those lines, which are not {state}"
    else:
        file.reason = "has other changes where this work belongs"
    if verb.is_for_git:  # there is no choice to make: the result would be a state that never existed
        file.conflicts = []
