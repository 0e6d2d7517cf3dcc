"""The `import` command."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import JSON, Argument, command, with_archive
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count, decode, visible
from session_browser.hosts.host import Host, remember, saved

if TYPE_CHECKING:
    from session_browser.ingest.discovery import Discovery, Found
    from session_browser.ingest.importer import Progress, Report
    from session_browser.store.archive import Archive

_MAX_PRINTED_PROBLEMS = 50
_KEY_ATTEMPTS = 3
_MAX_KEY_BYTES = 2**16


@command(
    "import",
    "Copy agents' sessions into the archive.",
    Argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help=(
            "files, folders, ssh:// hosts or redis:// URLs (default: your home, and the places added in "
            "Settings)"
        ),
    ),
    Argument("--home", metavar="DIR", help="look for every known agent under this home folder"),
    Argument("--key-file", metavar="F", help="holds an encrypted store's key, which is not kept"),
    Argument("--restore-deleted", action="store_true", help="also bring back sessions that you deleted"),
    JSON,
)
@with_archive
def import_sessions(archive: Archive, options: Namespace) -> int:
    from session_browser.domain.urls import scheme_of
    from session_browser.ingest.discovery import discover, discover_own
    from session_browser.readers.contract import Home

    if "" in (*options.paths, options.home):  # an unset shell variable must not widen the search
        raise Invalid("An empty path names nothing to import.")
    paths = [path if scheme_of(path.strip()) else Path(os.path.expanduser(path)) for path in options.paths]
    key = None if options.key_file is None else _read_key(options.key_file)
    home = None
    if options.home:
        home = Home(Path(os.path.expanduser(options.home)))
        if not home.path.is_dir():
            raise NotFound(f"{home.path} is not a folder.")
    named = [Host.parse(path) for path in paths if isinstance(path, str) and scheme_of(path.strip()) == "ssh"]
    others = [path for path in paths if scheme_of(str(path).strip()) != "ssh"]
    _refresh_hosts(named if paths or home else None, archive.path, options.restore_deleted)
    archive.close()  # the search may look into its files; it opens again when needed
    discovery = discover(others, home, key) if paths or home else discover_own(archive.path, key)
    for host in named:
        discovery.search_host(host, archive.path)
    report = _import(archive, discovery, options.restore_deleted)
    if key is None and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty():
        for found in discovery.found:
            _ask_for_key(archive, found, report)
    _print_report(report, discovery, options)
    readable = report.sessions or report.deleted
    return output.FAILED if not readable and (paths or report.problems) else output.DONE


def _refresh_hosts(named: list[Host] | None, archive: Path, restore: bool) -> None:
    """All at once, so that one that is down delays no other. A named one is saved once it has answered."""
    hosts = named or []
    if named is None:
        with suppress(Invalid):  # the search reports bad settings
            hosts = saved()
    if not hosts:
        return
    from concurrent.futures import ThreadPoolExecutor

    from session_browser.hosts import mirror

    with ThreadPoolExecutor(len(hosts)) as pool:
        arrived = list(pool.map(lambda host: mirror.refresh(host, archive, restore=restore), hosts))
    for host, gave in zip(hosts, arrived, strict=True):
        if gave or not mirror.last_problem(host, archive):
            remember(host)


def _print_report(report: Report, discovery: Discovery, options: Namespace) -> None:
    from msgspec import to_builtins

    for problem in report.problems[:_MAX_PRINTED_PROBLEMS]:
        output.warn(str(problem))
    if (more := len(report.problems) - _MAX_PRINTED_PROBLEMS) > 0:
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
            deleted = count(report.deleted, "deleted session")
            output.say(f"Passed over {deleted}, which --restore-deleted brings back.")
    else:
        output.say("No sessions found.")
        for place in discovery.places:
            output.say(f"  {place.label}: looked in {place.folder}")


def _read_key(name: str) -> str:
    try:
        with open(os.path.expanduser(name), "rb") as file:
            data = file.read(_MAX_KEY_BYTES + 1)
        key = decode(data, errors="strict").rstrip("\r\n")
    except OSError as error:
        # The name is left out, since it may be the key itself, given by mistake.
        raise Invalid(f"The file named by --key-file cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"The key file {name} does not hold UTF-8 text.") from None
    if not key or len(data) > _MAX_KEY_BYTES:
        raise Invalid(f"The key file {name} is {'too long to be a key' if key else 'empty'}.")
    return key


def _ask_for_key(archive: Archive, found: Found, report: Report) -> None:
    """Ask for the key of a locked store, and bring `report` up to date with what that gives."""
    import getpass

    from session_browser.domain.paths import display_path
    from session_browser.ingest.discovery import Discovery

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
        already_counted = _count_deleted(archive, found)
        retried = _import(archive, Discovery([found.with_key(key)]))
        report.problems = [problem for problem in report.problems if problem.path != name] + retried.problems
        report.locked = [other for other in report.locked if other != name] + retried.locked
        report.sessions = list(dict.fromkeys(report.sessions + retried.sessions))
        report.deleted += retried.deleted - already_counted
        report.added += retried.added
        report.updated += retried.updated
        report.unchanged = max(0, len(report.sessions) - report.added - report.updated)


def _count_deleted(archive: Archive, found: Found) -> int:
    from session_browser.store import sources, tombstones

    with archive.reading():
        source = sources.by_name().get(str(found.path))
        return len(tombstones.in_sources([source.id])) if source else 0


def _import(archive: Archive, discovery: Discovery, restore_deleted: bool = False) -> Report:
    from session_browser.ingest.importer import run_import

    report = run_import(archive, discovery, _show_progress, restore_deleted=restore_deleted)
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr)
    return report


def _show_progress(progress: Progress) -> None:
    if sys.stderr.isatty():
        done, total = progress.done, progress.total
        text = f"Importing file {done + 1} of {total}" if done < total else "Indexing for search"
        print(f"\r{text:32}", end="", file=sys.stderr, flush=True)
