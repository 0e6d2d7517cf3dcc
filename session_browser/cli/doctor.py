"""The `doctor` command."""

from argparse import Namespace

from msgspec import to_builtins

from session_browser import __version__, system
from session_browser.cli import output
from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.records import Problem
from session_browser.domain.text import count
from session_browser.ingest.discovery import discover_own
from session_browser.store import archive as health
from session_browser.store import sessions, sources
from session_browser.store.archive import Archive


def run(archive: Archive, options: Namespace) -> int:
    discovery = discover_own(archive.path)
    problems: list[Problem] = list(discovery.problems)
    held = None
    try:
        with archive.reading():
            faults, held = health.faults(), len(sessions.listing(everything=True))
            problems += sources.problems()
    except SessionBrowserError as error:
        faults = [str(error)]
    missing = [library.package for library in system.missing_libraries(windowed=True)]
    if options.json:
        output.emit_json(
            {
                "version": __version__,
                "archive": {"path": str(archive.path), "sessions": held, "faults": faults},
                "places": [place._asdict() | {"folder": str(place.folder)} for place in discovery.places],
                "problems": to_builtins(problems),
                "missing_packages": missing,
            }
        )
    else:
        output.say(f"session-browser {__version__}\n\nArchive\n  {archive.path}")
        for line in faults or [f"{count(held or 0, 'session')}; integrity check passed"]:
            output.say(f"  {line}")
        output.say("\nPlaces searched")
        output.table([(f"  {place.label}", str(place.folder), place.finding) for place in discovery.places])
        for index, problem in enumerate(problems):
            output.say(("\nNot understood\n" if index == 0 else "") + f"  {problem}")
        output.say(f"\nWindow\n  {system.window_obstacle(offscreen=False) or 'Ready to open.'}")
    return output.FAILED if faults else output.DONE
