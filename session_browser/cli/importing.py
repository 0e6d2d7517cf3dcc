"""The `import` command."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from msgspec import to_builtins

from session_browser.cli import output
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import Progress, run_import
from session_browser.readers.contract import Home
from session_browser.store.archive import Archive

_SHOWN_PROBLEMS = 50


def run(archive: Archive, options: Namespace) -> int:
    if "" in (*options.paths, options.home):  # an unset shell variable must not widen the search
        raise Invalid("An empty path names nothing to import.")
    paths = [Path(os.path.expanduser(path)) for path in options.paths]
    home = None if paths else Home.current()
    if options.home:
        home = Home(Path(os.path.expanduser(options.home)))
        if not home.path.is_dir():
            raise NotFound(f"{home.path} is not a folder.")
    archive.close()  # the search may look into its files; it opens again when needed
    discovery = discover(paths, home)
    report = run_import(archive, discovery, _show_progress)
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr)
    for problem in report.problems[:_SHOWN_PROBLEMS]:
        output.warn(str(problem))
    if (more := len(report.problems) - _SHOWN_PROBLEMS) > 0:
        output.warn(f"and {count(more, 'more problem')}, which --json lists")
    if options.json:
        counts = {"added": report.added, "updated": report.updated, "unchanged": report.unchanged}
        output.emit_json(counts | {"problems": to_builtins(report.problems)})
    elif report.sessions or report.problems:
        output.say(
            f"{count(report.added, 'session')} added, {report.updated} updated, {report.unchanged} unchanged."
        )
    else:
        output.say("No sessions found.")
        for place in discovery.places:
            output.say(f"  {place.label}: looked in {place.folder}")
    return output.FAILED if not report.sessions and (paths or report.problems) else output.DONE


def _show_progress(progress: Progress) -> None:
    if sys.stderr.isatty():
        print(
            f"\rImporting file {progress.done + 1} of {progress.total}", end="", file=sys.stderr, flush=True
        )
