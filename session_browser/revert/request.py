"""Turns a request into the steps to reverse, and plans them."""

import os
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.merge import Splice, spliced
from session_browser.diff.net import comparable, hunks_of, net_changes
from session_browser.domain import paths
from session_browser.domain.changes import Change, Content, Hunk, Kind, Side
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count
from session_browser.history.build import history_of
from session_browser.history.entries import Entry
from session_browser.history.shown import without_reverted
from session_browser.revert import warnings
from session_browser.revert.breakage import breakages
from session_browser.revert.checkouts import workspace_of
from session_browser.revert.later_edits import LaterWork
from session_browser.revert.plan import (
    Decisions,
    FilePlan,
    Outcome,
    Plan,
    RevertRequest,
    Step,
    Verb,
    with_other_names,
)
from session_browser.revert.planner import Planner
from session_browser.revert.standing import already_reverted
from session_browser.store import edits, messages, sessions
from session_browser.store.archive import Archive
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_FOLDER_LEAD = 60_000  # an agent often makes a folder a little before its first file, in milliseconds


def plan_revert(archive: Archive, request: RevertRequest) -> Plan:
    """Work out a revert. Reads the archive and the project, and changes neither."""
    with archive.reading():
        session, decisions = sessions.resolve(request.session), request.decisions
        turn_ids = [messages.turn(session, number).id for number in request.turns]
        workspace = workspace_of(session, request.workspace)
        also = [turn_id for turn_id in decisions.also if turn_id not in turn_ids]
        is_part = bool(request.hunks or request.selection)
        # Hunks are numbered as a diff shows them, and that runs no filters.
        history = history_of(session, turn_ids, workspace, trusted=not is_part)
        entries = (
            without_reverted(session, history).entries
            if request.hunks and request.of_session
            else history.entries
        )
        chosen = select_paths(entries, request.paths, session, workspace)
        others = [entry for entry in chosen if entry.not_its_own and not is_part]
        chosen = [
            e for e in chosen if not e.not_its_own or (e in others and e.change.path in decisions.included)
        ]
        extra = entries_of_turns(also, session, workspace)
        steps = steps_of(chosen, request, extra)
        done = already_reverted(chosen + extra, workspace)
        due = [step for step in steps if not (step.edit_ids and done.issuperset(step.edit_ids))]
        later = LaterWork(
            workspace, session, [each for step in due for each in step.edit_ids], history.moved_to
        )
        planner = Planner(workspace, decisions, later)
        files = _refused(due, history.elsewhere) if history.elsewhere else planner.plan(due)
        rest = {step.change.path for step in steps} - {name for file in files for name in file.recorded_as}
        files += [
            FilePlan(path, reason="already as it was before", recorded_as={path}) for path in sorted(rest)
        ]
        plan = Plan(subject_of(request), str(workspace.root), session.uid, files, [], planner.marks)
        plan.prompt = messages.turn(session, request.turns[0]).title if len(request.turns) == 1 else None
        plan.session_title, plan.foreign = session.title, _is_foreign(session, workspace)
        if plan.foreign:
            plan.warnings.append(
                f"None of the files that this session edited is in {workspace.root}. Is it the right folder?"
            )
        plan.warnings += warnings.about_commands(history.unrecorded) + warnings.about_turns(
            session, turn_ids + also
        )
        plan.warnings += dict.fromkeys(
            e.warning for e in chosen if e.warning and e.change.path not in decisions.skipped
        )
        plan.warnings += planner.warnings
        if not (request.paths or request.hunks or planner.keeps_some):
            plan.whole_turns = sorted({entry.turn_id for entry in chosen + extra if entry.turn_id})
        _list_others(plan, others, decisions)
        plan.spare_folders = _made_folders(
            plan, workspace, min((step.time or 0 for step in steps), default=0)
        )
        plan.breakages = breakages(plan, workspace, session)
        plan.warnings += [each.text for each in plan.breakages]
    return plan


def entries_of_turns(turn_ids: list[int], session: Session, workspace: Workspace) -> list[Entry]:
    """Of any sessions, with paths as `session` spells them."""
    found = []
    for other, members in messages.by_session(turn_ids):
        is_here = other.id == session.id or other.workspace == session.workspace
        for entry in history_of(other, members, workspace if is_here else None, trusted=True).own:
            if not is_here:
                change = entry.change
                path, old = (
                    paths.relative(paths.absolute(name, other.workspace), session.workspace)
                    for name in (change.path, change.old_path)
                )
                entry.change = structs.replace(change, path=path, original_path=change.original_path and old)
            found.append(entry)
    return found


def _refused(steps: list[Step], elsewhere: str) -> list[FilePlan]:
    reason = f"this work was done {elsewhere}, and this checkout never held it"
    return [
        FilePlan(path, Outcome.CONFLICT, reason, recorded_as={path})
        for path in sorted({s.change.path for s in steps})
    ]


def _list_others(plan: Plan, others: list[Entry], decisions: Decisions) -> None:
    """Changes that are not known to be the agent's stay, each with its reason."""
    files = {name: file for file in plan.files for name in file.recorded_as}
    for name, entry in {entry.change.path: entry for entry in others}.items():
        if name not in files:
            plan.files.append(
                files.setdefault(name, FilePlan(name, Outcome.SKIPPED, entry.not_its_own, recorded_as={name}))
            )
        file = files[name]
        file.others = entry.not_its_own
        if name in decisions.included:
            continue
        if file.outcome.writes:
            file.reason = f"a part of it stays, which {entry.not_its_own}"
        if entry.is_suspect:
            plan.warnings.append(f"{name} {entry.not_its_own}. That change remains.")
    plan.files.sort(key=lambda file: file.path)


def _made_folders(plan: Plan, workspace: Workspace, since: int) -> list[str]:
    """The folders that the plan may leave empty, outermost first, unless they are older than the turn."""
    gone = [
        PurePosixPath(f.path)
        for f in plan.files
        if f.outcome is Outcome.DELETED and not paths.is_absolute(f.path)
    ]
    folders = sorted({folder.as_posix() for path in gone for folder in path.parents[:-1]})
    return [name for name in folders if (workspace.created(name) or since) >= since - _FOLDER_LEAD]


def select_paths(
    entries: list[Entry], wanted: Sequence[str], session: Session, workspace: Workspace | None = None
) -> list[Entry]:
    names = selected_names([entry.change for entry in entries], wanted, session, workspace)
    return [entry for entry in entries if entry.change.path in names]


def selected_names(
    changes: list[Change], wanted: Sequence[str], session: Session, workspace: Workspace | None = None
) -> set[str]:
    """These files and the files in these folders, under any name they had. No paths means all."""
    known = {name for change in changes for name in (change.path, change.old_path)}
    names: set[str] = set() if wanted else known
    for given in wanted:
        roots = [session.workspace, session.location, str(workspace.root) if workspace else None]
        spellings = {paths.relative(path, root) for root in roots for path in (given, os.path.abspath(given))}
        spellings = {paths.relative(given, None)} & known or spellings
        found = {name for name in known for path in spellings if name == path or name.startswith(path + "/")}
        if not found:
            raise NotFound(f"No recorded edit there touches {given}.")
        names |= found
    return with_other_names(names, changes)


def _step(entry: Entry) -> Step:
    return Step(entry.change, entry.edit_ids, entry.time, committed=entry.committed)


def steps_of(entries: list[Entry], request: RevertRequest, extra: list[Entry]) -> list[Step]:
    """`extra` are the entries of further turns."""
    steps = _steps(entries, request) + list(map(_step, extra))
    return sorted(steps, key=lambda step: step.time or 0) if extra else steps


def _steps(entries: list[Entry], request: RevertRequest) -> list[Step]:
    if (selection := request.selection) and entries:
        edit_ids = [edit_id for entry in entries for edit_id in entry.edit_ids]
        return [
            Step(
                only_hunks(selection.change, [*selection.hunks]),
                edit_ids,
                entries[0].time,
                True,
                selection.change,
            )
        ]
    return _hunk_steps(entries, request.hunks) if request.hunks else list(map(_step, entries))


def _hunk_steps(entries: list[Entry], numbers: Sequence[int]) -> list[Step]:
    """A step for each file with a chosen hunk, numbered as the net diff shows them."""
    steps, seen = [], 0
    for net in net_changes([entry.shown for entry in entries]):
        hunks = hunks_of(net.change)
        chosen = [hunk for number, hunk in enumerate(hunks, start=seen + 1) if number in numbers]
        seen += len(hunks)
        members = [entries[index] for index in net.members]
        partial = len(chosen) < len(hunks) or net.change.kind is Kind.RENAME
        if chosen and (partial or any(entry.turn_id is None for entry in members)):
            edit_ids = [edit_id for entry in members for edit_id in entry.edit_ids]
            change = only_hunks(net.change, chosen) if partial else net.change
            steps.append(Step(change, edit_ids, members[0].time, partial, net.change))
        elif chosen:
            steps += map(_step, members)
    if beyond := [number for number in numbers if not 1 <= number <= seen]:
        raise Invalid(f"There is no hunk {beyond[0]}: that diff has {count(seen, 'hunk')}.")
    return steps


def only_hunks(change: Change, hunks: list[Hunk]) -> Change:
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


def subject_of(request: RevertRequest) -> str:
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
    if request.selection:
        subject = f"{request.selection.name} of {subject}"
    if also := request.decisions.also:
        subject += f" and {count(len(also), 'later turn' if request.verb is Verb.REVERT else 'earlier turn')}"
    return subject
