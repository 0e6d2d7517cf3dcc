"""The commands that plan a change and then make it, and `history`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import (
    JSON,
    PATH,
    SESSION,
    Argument,
    OneOf,
    command,
    folder_of,
    positive_number,
    with_archive,
)
from session_browser.domain.errors import NotFound
from session_browser.domain.text import count, iso_time, visible

if TYPE_CHECKING:
    from session_browser.revert.plan import Decisions, Plan
    from session_browser.review.plans import Done
    from session_browser.store.archive import Archive
    from session_browser.store.models import Operation

_PLANNED_VERBS = {"restored": "restore", "recreated": "recreate", "deleted": "delete"}  # by outcome
_PLAN_ARGUMENTS = (
    Argument("--skip", metavar="P", action="append", default=[], help="leave this file out"),
    Argument("--prefer", choices=("now", "earlier"), help="resolve every conflict this way"),
    Argument("--allow-outside", action="store_true", help="also write outside the project"),
    Argument("--workspace", metavar="DIR", help="where the project is now; remembered if its folder is gone"),
    Argument("--dry-run", action="store_true", help="show the plan and its patch, and change nothing"),
    Argument("--yes", action="store_true", help="do not ask first"),
    JSON,
)


_GIT_ARGUMENTS = tuple(
    each for each in _PLAN_ARGUMENTS if each.names[0] not in ("--prefer", "--allow-outside")
)
_SCOPE = (
    SESSION,
    OneOf(
        Argument(
            "--turn",
            metavar="N",
            type=positive_number,
            action="append",
            dest="turns",
            help="this turn alone; repeatable",
        ),
        Argument(
            "--from", metavar="N", type=positive_number, dest="first", help="this turn and all after it"
        ),
        required=True,
    ),
    PATH,
    Argument(
        "--hunk",
        metavar="K",
        type=positive_number,
        action="append",
        default=[],
        help="only the Kth hunk that `diff` prints for the same turn and paths",
    ),
)


@command(
    "revert",
    "Take back a turn's file changes, keeping later work.",
    *_SCOPE,
    Argument(
        "--include",
        metavar="P",
        action="append",
        default=[],
        help="also take back a change to this file that is not known to be the agent's",
    ),
    *_PLAN_ARGUMENTS,
)
@with_archive
def revert(archive: Archive, options: Namespace) -> int:
    return _of_turns(archive, options)


@command(
    "reapply", "Merge a turn's lost or reverted changes back in, under later work.", *_SCOPE, *_PLAN_ARGUMENTS
)
@with_archive
def reapply(archive: Archive, options: Namespace) -> int:
    return _of_turns(archive, options)


@command("stage", "Stage a turn's changes alone, by merging them onto git's index.", *_SCOPE, *_GIT_ARGUMENTS)
@with_archive
def stage(archive: Archive, options: Namespace) -> int:
    return _of_turns(archive, options)


@command(
    "commit",
    "Commit a turn's changes alone. Other work stays as it is, staged or not.",
    *_SCOPE,
    Argument("-m", "--message", metavar="TEXT", help="default: a draft from the prompts, masked"),
    *_GIT_ARGUMENTS,
)
@with_archive
def commit(archive: Archive, options: Namespace) -> int:
    return _of_turns(archive, options)


def _of_turns(archive: Archive, options: Namespace) -> int:
    from session_browser.revert.plan import RevertRequest, Verb
    from session_browser.review import plans
    from session_browser.store import messages, sessions

    turns = options.turns
    if options.first is not None:
        with archive.reading():
            session = sessions.resolve(options.session)
            turns = range(messages.turn(session, options.first).number, session.turns + 1)

    def make_plan(decisions: Decisions) -> Plan:
        request = RevertRequest(
            options.session,
            tuple(turns),
            tuple(options.path),
            tuple(options.hunk),
            folder_of(options),
            decisions,
            of_session=options.first == 1,
            verb=Verb(options.command.name),
        )
        return plans.plan(archive, request)

    return _plan_and_apply(archive, options, make_plan)


@command(
    "undo",
    "Take back a revert, keeping work done since.",
    Argument(
        "operation",
        metavar="OPERATION",
        type=positive_number,
        nargs="?",
        help="its number in `history` (default: the latest revert still in force)",
    ),
    *_PLAN_ARGUMENTS,
)
@with_archive
def undo(archive: Archive, options: Namespace) -> int:
    from session_browser.revert.plan import UndoRequest
    from session_browser.revert.undo import plan_undo

    def make_plan(decisions: Decisions) -> Plan:
        return plan_undo(archive, UndoRequest(options.operation, folder_of(options), decisions))

    return _plan_and_apply(archive, options, make_plan)


@command("history", "List reverts and undos, newest first.", JSON)
@with_archive
def history(archive: Archive, options: Namespace) -> int:
    from session_browser.store import journal

    with archive.reading():
        entries = [(operation, journal.paths(operation.id)) for operation in journal.history()]
    if options.json:
        output.emit_json([_operation_as_json(operation, files) for operation, files in entries])
    elif entries:
        rows = [_operation_row(operation, files) for operation, files in entries]
        output.table([("OPERATION", "TIME", "STATE", "WHAT", "FILES", "PROJECT"), *rows])
    else:
        output.note("Nothing has been reverted yet.")
    return output.DONE


def _plan_and_apply(archive: Archive, options: Namespace, make_plan: Callable[[Decisions], Plan]) -> int:
    from dataclasses import replace

    from session_browser.revert.plan import Choice, Decisions
    from session_browser.review.plans import Done, draft_message

    if not (options.yes or options.dry_run or (sys.stdin is not None and sys.stdin.isatty())):
        output.note("error: there is no terminal to ask on. Pass --yes to go ahead, or --dry-run to look.")
        return output.USAGE
    prefer = getattr(options, "prefer", None)
    decisions = Decisions(
        prefer=Choice(prefer) if prefer else None, allow_outside=getattr(options, "allow_outside", False)
    )
    plan = make_plan(decisions)
    skipped = frozenset(name for given in options.skip for name in _recorded_names(plan, given, "--skip"))
    wanted = getattr(options, "include", ())
    included = frozenset(name for given in wanted for name in _recorded_names(plan, given, "--include"))
    if skipped or included:
        plan = make_plan(replace(decisions, skipped=skipped, included=included))
    for warning in plan.warnings:
        output.warn(warning)

    done, declined, message = Done(), False, getattr(options, "message", None) or ""
    if plan.verb == "commit" and plan.writes and not plan.blocked and not message:
        output.note(f"Message: {(message := draft_message(archive, plan))}")
    if not plan.blocked and not options.dry_run:
        if options.yes or not plan.writes or _confirm(plan):
            done = _apply(archive, plan, message)
        else:
            declined = True

    if options.json:
        output.emit_json(_result_as_json(plan, done))
    elif not declined:
        _print_result(plan, done, options.dry_run)
    if plan.blocked:
        output.note(_refusal(plan))
        return output.REFUSED
    return output.FAILED if declined else output.DONE


def _apply(archive: Archive, plan: Plan, message: str) -> Done:
    """A file that changed since the plan was made becomes a conflict in it, and nothing is written."""
    from session_browser.revert.plan import Outcome
    from session_browser.review.plans import Done, carry_out
    from session_browser.workspace.swap import Stale

    try:
        return carry_out(archive, plan, message)
    except Stale as error:
        stale = next(file for file in plan.files if file.path == error.path)
        stale.outcome = Outcome.CONFLICT
        stale.reason = "changed after the plan was made"
        return Done()


def _recorded_names(plan: Plan, given: str, option: str) -> set[str]:
    """A name that matches nothing is an error: going on would write the file that it was meant to spare."""
    from session_browser.domain import paths

    for candidate in (given, os.path.abspath(given), os.path.realpath(given)):
        prefix = paths.relative(candidate, plan.workspace) + "/"
        files = [
            file
            for file in plan.files
            if any(f"{name}/".startswith(prefix) for name in (file.path, *file.recorded_as))
        ]
        if files:
            return {name for file in files for name in file.recorded_as}
    raise NotFound(f"{option} {given} matches none of the files to take back. Nothing was changed.")


def _confirm(plan: Plan) -> bool:
    output.note(visible(_patch(plan).decode(errors="replace")))
    output.note(f"{plan.title} in {plan.workspace}:")
    for line in _file_lines(plan, done=False):
        output.note(line)
    return output.confirm(
        f"{plan.verb.capitalize() if plan.verb.is_for_git else 'Change'} {count(len(plan.writes), 'file')}?"
    )


def _patch(plan: Plan) -> bytes:
    from session_browser.export.patch import patch_of

    return patch_of([file.as_change() for file in plan.writes])[0]


def _file_lines(plan: Plan, done: bool) -> list[str]:
    lines = []
    for file in plan.files:
        verb = file.outcome if done else _PLANNED_VERBS.get(file.outcome, file.outcome)
        if plan.verb.is_for_git and file.outcome.writes:
            verb = plan.verb.past if done else plan.verb
        reason = f": {file.reason}" if file.reason else ""
        lines.append(f"  {verb:<10} {file.path}{reason}")
    return lines


def _print_result(plan: Plan, done: Done, dry_run: bool) -> None:
    if dry_run and not plan.blocked:
        output.emit_bytes(_patch(plan))
        sys.stdout.flush()
    for line in _file_lines(plan, done=done.applied):
        output.say(line)
    if any(file.others and file.outcome == "skipped" for file in plan.files):
        output.say("To take back a skipped change as well, add --include PATH.")
    if done.applied and plan.verb.is_for_git:
        output.say(f"{plan.outcome}{f' as {done.commit[:7]}' if done.commit else ''} in {plan.workspace}.")
    elif (operation := done.operation) is not None:
        output.say(
            f"{plan.outcome} in {plan.workspace}. To take this back: session-browser undo {operation.id}"
        )
    elif not plan.blocked:
        output.say("Dry run: nothing was changed." if plan.writes else plan.why_nothing)


def _refusal(plan: Plan) -> str:
    advice = "Leave a file out with --skip PATH"
    if any(file.conflicts for file in plan.blocked):
        advice += ", or resolve conflicts with --prefer now or --prefer earlier"
    files = f"{count(len(plan.blocked), 'file')} in {plan.workspace}"
    return (
        f"Refused: {files} cannot be {'taken back' if plan.verb in ('revert', 'undo') else plan.verb.past}"
        f", so nothing was changed. {advice}."
    )


def _result_as_json(plan: Plan, done: Done) -> dict[str, object]:
    return {
        "operation": done.operation and done.operation.id,
        "applied": done.applied,
        "files": [{"path": f.path, "outcome": f.outcome, "reason": f.reason} for f in plan.files],
        "warnings": plan.warnings,
    } | ({"commit": done.commit} if plan.verb == "commit" else {})


def _operation_row(operation: Operation, files: list[str]) -> tuple[str, ...]:
    return (
        str(operation.id),
        output.local_time(operation.time),
        operation.status,
        operation.title,
        count(len(files), "file"),
        operation.workspace,
    )


def _operation_as_json(operation: Operation, files: list[str]) -> dict[str, object]:
    return {
        "operation": operation.id,
        "kind": operation.kind,
        "title": operation.title,
        "state": operation.status,
        "time": iso_time(operation.time),
        "session_id": operation.session_uid,
        "workspace": operation.workspace,
        "undoes": operation.undoes_id,
        "files": files,
    }
