"""The `revert`, `undo` and `history` commands."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

from session_browser.cli import output
from session_browser.domain import paths
from session_browser.domain.errors import NotFound
from session_browser.domain.text import count, iso_time, visible
from session_browser.export.patch import patch_of
from session_browser.revert.apply import apply_plan
from session_browser.revert.plan import Choice, Decisions, Outcome, Plan, RevertRequest, UndoRequest
from session_browser.revert.request import plan_revert, plan_undo
from session_browser.store import journal, messages, sessions
from session_browser.store.archive import Archive
from session_browser.store.models import Operation
from session_browser.workspace.swap import Stale

_VERBS = {Outcome.RESTORED: "restore", Outcome.RECREATED: "recreate", Outcome.DELETED: "delete"}


def run_revert(archive: Archive, options: Namespace) -> int:
    turns = options.turns
    if options.first is not None:
        with archive.reading():
            session = sessions.resolve(options.session)
            turns = range(messages.turn(session, options.first).number, session.turns + 1)
    scope = (options.session, tuple(turns), tuple(options.path), tuple(options.hunk), _workspace(options))
    return _carry_out(archive, options, lambda decided: plan_revert(archive, RevertRequest(*scope, decided)))


def run_undo(archive: Archive, options: Namespace) -> int:
    scope = (options.operation, _workspace(options))
    return _carry_out(archive, options, lambda decided: plan_undo(archive, UndoRequest(*scope, decided)))


def _workspace(options: Namespace) -> str | None:
    return os.path.abspath(os.path.expanduser(options.workspace)) if options.workspace else None


def _carry_out(archive: Archive, options: Namespace, make_plan: Callable[[Decisions], Plan]) -> int:
    if not (options.yes or options.dry_run or (sys.stdin is not None and sys.stdin.isatty())):
        output.note("error: there is no terminal to ask on. Pass --yes to go ahead, or --dry-run to look.")
        return output.USAGE
    decided = Decisions(prefer=options.prefer and Choice(options.prefer), allow_outside=options.allow_outside)
    plan = make_plan(decided)
    if options.skip:
        skipped = frozenset(name for given in options.skip for name in _recorded_names(plan, given))
        plan = make_plan(replace(decided, skipped=skipped))
    for warning in plan.warnings:
        output.warn(warning)
    operation, declined = None, False
    if not plan.blocked and not options.dry_run:
        declined = bool(plan.writes) and not options.yes and not _confirmed(plan)
        try:
            operation = None if declined else apply_plan(archive, plan)
        except Stale as error:
            stale = next(file for file in plan.files if file.path == error.path)
            stale.outcome, stale.reason = Outcome.CONFLICT, "changed after the plan was made"
    if options.json:
        output.emit_json(_result(plan, operation))
    elif not declined:
        _print_result(plan, operation, options.dry_run)
    if plan.blocked:
        output.note(_refusal(plan))
    return output.REFUSED if plan.blocked else output.FAILED if declined else output.DONE


def _recorded_names(plan: Plan, given: str) -> set[str]:
    """A name that matches nothing is an error: going on would write the file that it was meant to spare."""
    for spelling in (given, os.path.abspath(given), os.path.realpath(given)):
        wanted = paths.relative(spelling, plan.workspace) + "/"
        files = [f for f in plan.files if any(f"{n}/".startswith(wanted) for n in (f.path, *f.recorded_as))]
        if files:
            return {name for file in files for name in file.recorded_as}
    raise NotFound(f"--skip {given} matches none of the files to take back. Nothing was changed.")


def _confirmed(plan: Plan) -> bool:
    output.note(visible(_patch(plan).decode(errors="replace")))
    output.note(f"{plan.title} in {plan.workspace}:")
    for line in _file_lines(plan, done=False):
        output.note(line)
    print(f"Change {count(len(plan.writes), 'file')}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return True
    output.note("Nothing was changed.")
    return False


def _patch(plan: Plan) -> bytes:
    return patch_of([file.as_change() for file in plan.writes])[0]


def _file_lines(plan: Plan, done: bool) -> list[str]:
    return [
        f"  {file.outcome if done else _VERBS.get(file.outcome, file.outcome):<10} {file.path}"
        + (f": {file.reason}" if file.reason else "")
        for file in plan.files
    ]


def _print_result(plan: Plan, operation: Operation | None, dry_run: bool) -> None:
    if dry_run and not plan.blocked:
        output.emit_bytes(_patch(plan))
        sys.stdout.flush()
    for line in _file_lines(plan, done=operation is not None):
        output.say(line)
    if operation is not None:
        output.say(
            f"{plan.outcome} in {plan.workspace}. To take this back: session-browser undo {operation.id}"
        )
    elif not plan.blocked:
        output.say("Dry run: nothing was changed." if plan.writes else plan.why_nothing)


def _refusal(plan: Plan) -> str:
    ways = "Leave a file out with --skip PATH"
    if any(file.conflicts for file in plan.blocked):
        ways += ", or settle conflicts with --prefer now or --prefer earlier"
    files = f"{count(len(plan.blocked), 'file')} in {plan.workspace}"
    return f"Refused: {files} cannot be taken back, so nothing was changed. {ways}."


def _result(plan: Plan, operation: Operation | None) -> dict[str, object]:
    return {
        "operation": operation and operation.id,
        "applied": operation is not None,
        "files": [{"path": f.path, "outcome": f.outcome, "reason": f.reason} for f in plan.files],
        "warnings": plan.warnings,
    }


def run_history(archive: Archive, options: Namespace) -> int:
    with archive.reading():
        entries = [(operation, journal.paths(operation.id)) for operation in journal.history()]
    if options.json:
        output.emit_json([_entry(operation, files) for operation, files in entries])
    elif entries:
        rows = [
            (
                str(op.id),
                output.local_time(op.time),
                op.status,
                op.title,
                count(len(files), "file"),
                op.workspace,
            )
            for op, files in entries
        ]
        output.table([("OPERATION", "TIME", "STATE", "WHAT", "FILES", "PROJECT"), *rows])
    else:
        output.note("Nothing has been reverted yet.")
    return output.DONE


def _entry(operation: Operation, files: list[str]) -> dict[str, object]:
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
