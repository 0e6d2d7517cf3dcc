"""The `import` command."""

import codecs
import getpass
import os
import sys
from argparse import Namespace
from pathlib import Path

from msgspec import to_builtins

from session_browser.cli import output
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.paths import display_path, scheme_of
from session_browser.domain.text import count, visible
from session_browser.ingest.discovery import Discovery, Found, discover, discover_own
from session_browser.ingest.importer import Progress, Report, run_import
from session_browser.readers.contract import Home
from session_browser.store import deletion, sources
from session_browser.store.archive import Archive

_SHOWN_PROBLEMS = 50
_KEY_ATTEMPTS = 3
_LONGEST_KEY = 2**16


def run(archive: Archive, options: Namespace) -> int:
    if "" in (*options.paths, options.home):  # an unset shell variable must not widen the search
        raise Invalid("An empty path names nothing to import.")
    paths = [path if scheme_of(path.strip()) else Path(os.path.expanduser(path)) for path in options.paths]
    key = None if options.key_file is None else _read_key(options.key_file)
    home = None
    if options.home:
        home = Home(Path(os.path.expanduser(options.home)))
        if not home.path.is_dir():
            raise NotFound(f"{home.path} is not a folder.")
    archive.close()  # the search may look into its files; it opens again when needed
    discovery = discover(paths, home, key) if paths or home else discover_own(archive.path, key)
    report = _import(archive, discovery, options.restore_deleted)
    if key is None and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty():
        for found in discovery.found:
            _unlock(archive, found, report)
    _tell(report, discovery, options)
    readable = report.sessions or report.deleted
    return output.FAILED if not readable and (paths or report.problems) else output.DONE


def _tell(report: Report, discovery: Discovery, options: Namespace) -> None:
    for problem in report.problems[:_SHOWN_PROBLEMS]:
        output.warn(str(problem))
    if (more := len(report.problems) - _SHOWN_PROBLEMS) > 0:
        output.warn(f"and {count(more, 'more problem')}, which --json lists")
    if report.locked and options.key_file is None:
        output.note("To open an encrypted store, put its key in a file and name that with --key-file.")
    if options.json:
        counts = {"added": report.added, "updated": report.updated, "unchanged": report.unchanged}
        output.emit_json(counts | {"deleted": report.deleted, "problems": to_builtins(report.problems)})
    elif report.sessions or report.deleted or report.problems:
        output.say(
            f"{count(report.added, 'session')} added, {report.updated} updated, {report.unchanged} unchanged."
        )
        if report.deleted:
            passed_over = count(report.deleted, "deleted session")
            output.say(f"Passed over {passed_over}, which --restore-deleted brings back.")
    else:
        output.say("No sessions found.")
        for place in discovery.places:
            output.say(f"  {place.label}: looked in {place.folder}")


def _read_key(name: str) -> str:
    try:
        with open(os.path.expanduser(name), "rb") as file:
            data = file.read(_LONGEST_KEY + 1)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        key = data.decode("utf-16" if wide else "utf-8-sig").rstrip("\r\n")
    except OSError as error:
        # The name is left out, since it may be the key itself, given by mistake.
        raise Invalid(f"The file named by --key-file cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"The key file {name} does not hold UTF-8 text.") from None
    if not key or len(data) > _LONGEST_KEY:
        raise Invalid(f"The key file {name} is {'too long to be a key' if key else 'empty'}.")
    return key


def _unlock(archive: Archive, found: Found, report: Report) -> None:
    """Ask for the key of a locked store, and bring `report` up to date with what that gives."""
    name = display_path(found.path)
    for attempt in range(_KEY_ATTEMPTS):
        if name not in report.locked:
            return
        if attempt:
            output.note("That key does not open it.")
        try:
            key = getpass.getpass(f"Key for {visible(name)} (Enter to skip): ")
        except (EOFError, UnicodeDecodeError):
            return
        if not key:
            return
        counted = _deleted_in(archive, found)
        again = _import(archive, Discovery([found.with_key(key)]))
        report.problems = [problem for problem in report.problems if problem.path != name] + again.problems
        report.locked = [other for other in report.locked if other != name] + again.locked
        report.sessions = list(dict.fromkeys(report.sessions + again.sessions))
        report.deleted += again.deleted - counted
        report.added += again.added
        report.updated += again.updated
        report.unchanged = max(0, len(report.sessions) - report.added - report.updated)


def _deleted_in(archive: Archive, found: Found) -> int:
    with archive.reading():
        source = sources.by_name().get(str(found.path))
        return len(deletion.held_by([source.id])) if source else 0


def _import(archive: Archive, discovery: Discovery, restore_deleted: bool = False) -> Report:
    report = run_import(archive, discovery, _show_progress, restore_deleted=restore_deleted)
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr)
    return report


def _show_progress(progress: Progress) -> None:
    if sys.stderr.isatty():
        print(
            f"\rImporting file {progress.done + 1} of {progress.total}", end="", file=sys.stderr, flush=True
        )
