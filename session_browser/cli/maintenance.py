"""The `doctor` and `backup` commands."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from session_browser import __version__
from session_browser.cli import output
from session_browser.cli.command import JSON, Argument, command, recover_reverts, with_archive
from session_browser.domain.errors import SessionBrowserError, WriteFailed
from session_browser.domain.text import count
from session_browser.locations import archive_path

if TYPE_CHECKING:
    from session_browser.store.archive import Archive


@command(
    "doctor",
    "Show what was found where, and check the archive and system libraries.",
    Argument(
        "--repair",
        action="store_true",
        help="first copy all that can be read into a new archive, and keep the old file",
    ),
    Argument(
        "--report",
        metavar="FILE",
        nargs="?",
        const="-",
        help="write the shapes of records that were not understood, without their content, for a bug report",
    ),
    JSON,
)
def doctor(options: Namespace) -> int:
    from session_browser.store.archive import Archive

    if options.repair:
        from session_browser.ingest.repair import repair_and_import

        output.note(repair_and_import(archive_path(options.db)))
    with Archive(archive_path(options.db)) as archive:
        with suppress(SessionBrowserError):  # a bad archive is described below
            recover_reverts(archive)
        return _report(archive, options.report) if options.report else _diagnose(archive, options.json)


def _report(archive: Archive, target: str) -> int:
    import json

    from session_browser.ingest.checks import bug_report

    with archive.reading():
        report = bug_report()
    if target == "-":
        output.emit_json(report)
        return output.DONE
    try:
        with open(target, "x", encoding="utf-8") as file:
            json.dump(report, file, indent=2)
    except OSError as error:
        raise WriteFailed(f"{target} could not be written: {error.strerror}.") from error
    output.say(f"Wrote {target}. It holds no text of your sessions.")
    return output.DONE


@command(
    "backup",
    "Write a consistent copy of the archive, even while it is in use.",
    Argument("file", metavar="FILE", help="the copy, which must not exist yet"),
)
@with_archive
def backup(archive: Archive, options: Namespace) -> int:
    from session_browser.store.maintenance import back_up

    back_up(archive, Path(options.file))
    output.say(f"Copied the archive to {options.file}. Open that with --db.")
    return output.DONE


def _diagnose(archive: Archive, as_json: bool) -> int:
    from msgspec import to_builtins

    from session_browser import system
    from session_browser.ingest import checks
    from session_browser.ingest.discovery import discover_own
    from session_browser.store import maintenance, sessions, sources

    discovery = discover_own(archive.path)
    problems = list(discovery.problems)
    session_count = None
    try:
        with archive.reading():
            faults = maintenance.find_damage()
            session_count = len(sessions.listing(everything=True))
            problems += checks.all_notices() + sources.problems()
    except SessionBrowserError as error:
        faults = [str(error)]
    if as_json:
        output.emit_json(
            {
                "version": __version__,
                "archive": {"path": str(archive.path), "sessions": session_count, "faults": faults},
                "places": [place._asdict() | {"folder": str(place.folder)} for place in discovery.places],
                "problems": to_builtins(problems),
                "missing_packages": [library.package for library in system.missing_libraries(windowed=True)],
            }
        )
    else:
        output.say(f"session-browser {__version__}\n\nArchive\n  {archive.path}")
        for line in faults or [f"{count(session_count or 0, 'session')}; integrity check passed"]:
            output.say(f"  {line}")
        if faults and not any("--repair" in fault for fault in faults):
            output.say("  `session-browser doctor --repair` saves all that can be read.")
        output.say("\nPlaces searched")
        output.table([(f"  {place.label}", str(place.folder), place.finding) for place in discovery.places])
        if problems:
            output.say("\nNot understood")
        for problem in problems:
            output.say(f"  {problem}")
        output.say(f"\nWindow\n  {system.window_problem(offscreen=False) or 'Ready to open.'}")
    return output.FAILED if faults else output.DONE
