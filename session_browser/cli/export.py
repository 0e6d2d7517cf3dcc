"""The `diff` and `export` commands."""

from __future__ import annotations

import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from session_browser.cli import output
from session_browser.cli.command import (
    PATH,
    SESSION,
    SESSION_HELP,
    Argument,
    command,
    folder_of,
    positive_number,
    with_archive,
)
from session_browser.domain.errors import Invalid
from session_browser.domain.text import count

if TYPE_CHECKING:
    from session_browser.export.formats import Report
    from session_browser.export.job import Choices, Progress
    from session_browser.store.archive import Archive

# Repeated here because the export package is slow to import. A test compares them.
FILE_FORMATS = ("md", "pr", "html", "json", "patch", "atif")
DETAILS = ("thinking", "tools", "output", "notices", "diffs")

_MAX_PRINTED_FINDINGS = 20
_PROGRESS_SECONDS = 0.5
_WITH_REVERTED = Argument("--with-reverted", action="store_true", help="keep reverted work in the patch")


@command(
    "diff",
    "Print a net change as a patch for git apply.",
    SESSION,
    Argument("--turn", metavar="N", type=positive_number, help="this turn (default: the whole session)"),
    PATH,
    _WITH_REVERTED,
)
@with_archive
def diff(archive: Archive, options: Namespace) -> int:
    from session_browser.export.patch import patch_of
    from session_browser.history.shown import shown_changes
    from session_browser.revert.request import selected_names
    from session_browser.store import messages, sessions

    with archive.reading():
        session = sessions.resolve(options.session)
        turn_ids = [messages.turn(session, options.turn).id] if options.turn else None
        shown = shown_changes(session, turn_ids, with_reverted=options.with_reverted)
        names = selected_names([entry.change for entry in shown.history.entries], options.path, session)
    patch, warnings = patch_of([change for change in shown.changes if change.path in names])
    output.emit_bytes(patch)
    for warning in shown.notes + warnings:
        output.warn(warning)
    return output.DONE


def _check_destination(options: Namespace) -> str | None:
    if (options.format == "cognee") != ("://" in (options.output or "")):
        return "--format cognee goes with -o redis://HOST:PORT, and the other formats with a file"
    return None


@command(
    "export",
    "Write sessions as masked documents, or as patches.",
    Argument("sessions", metavar="SESSION", nargs="*", help=SESSION_HELP),
    Argument(
        "--format",
        required=True,
        choices=(*FILE_FORMATS, "cognee"),
        help="pr is Markdown that fits a pull request; cognee writes to Redis",
    ),
    Argument(
        "-o",
        "--output",
        metavar="FILE",
        help="default: standard output; a folder for many; a redis:// URL for cognee",
    ),
    Argument(
        "--no-redact",
        action="store_true",
        help="leave secrets and home folders in; a file is then readable only by you",
    ),
    Argument("--turns", metavar="N-M,K", help="only these turns"),
    Argument(
        "--without", action="append", default=[], choices=DETAILS, help="leave this out; may be repeated"
    ),
    _WITH_REVERTED,
    Argument("--listed", action="store_true", help="every session that `list` has"),
    Argument("--all", action="store_true", help="with --listed: subagent and archived ones too"),
    Argument("--agent", metavar="A", help="with --listed: only this agent's"),
    Argument("--base", metavar="REF", help="one document of the turns behind the changes since this branch"),
    Argument("--workspace", metavar="DIR", help="with --listed or --base: the project"),
    check=_check_destination,
)
@with_archive
def export(archive: Archive, options: Namespace) -> int:
    from session_browser.export.formats import FORMATS
    from session_browser.export.masking.mask import CAVEAT

    many = options.listed or len(options.sessions) > 1
    try:
        choices = _choices(options, many)
    except Invalid as error:
        output.note(f"error: {error}")
        return output.USAGE
    if options.format == "cognee":
        _export_to_redis(archive, options)
        return output.DONE
    if many:
        _export_many(archive, options, choices)
    else:
        _print_report(_export_one(archive, options, choices))
    if choices.masked and FORMATS[options.format].masks:
        output.note(CAVEAT)
    return output.DONE


def _choices(options: Namespace, many: bool) -> Choices:
    from session_browser.export.formats import FORMATS
    from session_browser.export.job import Choices, Detail, parse_turns

    if options.listed + bool(options.sessions) + bool(options.base) != 1:
        raise Invalid("Name one or more sessions, or give --listed or --base.")
    if options.base and (options.format not in ("md", "pr", "html") or options.turns):
        raise Invalid("--base goes with --format md or html, and takes no --turns.")
    if not options.listed and (options.all or options.agent or (options.workspace and not options.base)):
        raise Invalid("--all, --agent and --workspace go with --listed.")
    if options.format == "cognee" and (many or options.turns is not None or options.without):
        raise Invalid("--format cognee takes one whole session.")
    if many and (options.output in (None, "-") or options.turns is not None):
        raise Invalid("Many sessions need -o FOLDER, and take no --turns.")
    without = frozenset(map(Detail, options.without))
    if without and (required := without - FORMATS[options.format].optional):
        raise Invalid(f"--format {options.format} does not go with --without {min(required)}.")
    turns = None if options.turns is None else parse_turns(options.turns)
    return Choices(not options.no_redact, turns, without, options.with_reverted)


def _export_one(archive: Archive, options: Namespace, choices: Choices) -> Report:
    from session_browser.export import formats
    from session_browser.export.destination import open_destination
    from session_browser.export.job import Progress

    def write(out: BinaryIO) -> Report:
        if options.sessions:
            return formats.export(archive, options.sessions[0], options.format, out, choices)
        from session_browser.review.branch_export import export_branch

        return export_branch(
            archive, folder_of(options) or os.getcwd(), options.base, options.format, out, choices
        )

    if options.output not in (None, "-"):
        path = Path(os.path.expanduser(options.output))
        if options.base:
            with open_destination(path, archive.path, private=not choices.masked) as out:
                return write(out)
        with _show_progress(Progress()) as progress:
            return formats.export_to_file(
                archive, options.sessions[0], options.format, path, choices, progress
            )
    if not sys.stdout.isatty():
        return write(sys.stdout.buffer)
    report = write(buffer := io.BytesIO())  # a terminal must not get the raw bytes
    output.emit_bytes(buffer.getvalue())
    return report


def _export_many(archive: Archive, options: Namespace, choices: Choices) -> None:
    from session_browser.cli.options import session_filter
    from session_browser.export.formats import export_to_folder
    from session_browser.export.job import Progress
    from session_browser.store import sessions

    with archive.reading():
        if options.listed:
            found = sessions.listing(session_filter(options), everything=options.all)
        else:
            found = [sessions.resolve(name) for name in options.sessions]
    uids = list(dict.fromkeys(session.uid for session in found))
    folder = Path(os.path.expanduser(options.output))
    progress = Progress(len(uids))
    for path, report in export_to_folder(archive, uids, options.format, folder, choices, progress):
        output.say(str(path))
        _print_report(report)
    output.note(f"Exported {count(progress.finished, 'session')}.")


def _export_to_redis(archive: Archive, options: Namespace) -> None:
    from session_browser.export.cognee import export_to_redis

    result = export_to_redis(archive, options.sessions[0], options.output, masked=not options.no_redact)
    output.say("\n  ".join([result.summary, *result.keys]))
    for warning in result.warnings:
        output.warn(warning)


def _print_report(report: Report) -> None:
    from session_browser.export.masking.mask import summary

    for warning in report.warnings:
        output.warn(warning)
    findings = report.findings
    if not findings:
        return
    lines = [f"Masked {summary(findings)}", *map(str, findings[:_MAX_PRINTED_FINDINGS])]
    if len(findings) > _MAX_PRINTED_FINDINGS:
        lines.append(f"and {len(findings) - _MAX_PRINTED_FINDINGS:,} more")
    output.note("\n  ".join(lines))


@contextmanager
def _show_progress(progress: Progress) -> Iterator[Progress]:
    """Keep a percentage on the terminal while a long export runs."""
    import threading

    finished = threading.Event()

    def show() -> None:
        if not sys.stderr.isatty():
            return
        while not finished.wait(_PROGRESS_SECONDS):
            print(f"Exporting… {progress.fraction:4.0%}", end="\r", file=sys.stderr, flush=True)
        print(" " * 16, end="\r", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show)
    thread.start()
    try:
        yield progress
    finally:
        finished.set()
        thread.join()
