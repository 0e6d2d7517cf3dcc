"""The `delete`, `purge` and `erase` commands."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import SESSION, Argument, command, with_archive
from session_browser.domain.text import count, one_line

if TYPE_CHECKING:
    from session_browser.store.archive import Archive

_YES = Argument("--yes", action="store_true", help="do not ask first")


@command(
    "delete",
    "Erase a session from the archive and the recorder. Imports then pass over it.",
    SESSION,
    Argument(
        "--purge-history", action="store_true", help="also purge its reverts, which hold copies of files"
    ),
    _YES,
)
@with_archive
def delete(archive: Archive, options: Namespace) -> int:
    import asyncio

    from session_browser.api import Store
    from session_browser.store import sessions

    async def run() -> None:
        async with Store(archive.path) as store:
            await store.sessions.delete(session.uid, purge_history=options.purge_history)

    with archive.reading():
        session = sessions.resolve(options.session)
    if code := _refusal(f"Delete “{one_line(session.title, 60)}”?", options):
        return code
    asyncio.run(run())
    output.say(f"Deleted {session.uid}.")
    return output.DONE


@command(
    "purge",
    "Erase the revert history's copies of files. Those reverts can then no longer be undone.",
    Argument("session", metavar="SESSION", nargs="?", help="only this session's (default: all)"),
    _YES,
)
@with_archive
def purge(archive: Archive, options: Namespace) -> int:
    from session_browser.store import journal, rewriting, sessions

    with archive.reading():
        uids = [sessions.resolve(options.session).uid] if options.session else None
    if code := _refusal("Purge the revert history?", options):
        return code
    with archive.writing(durable=True):
        purged = journal.purge(session_uids=uids)
    rewriting.purge(archive)
    output.say(f"Purged {count(purged, 'operation')}.")
    return output.DONE


@command(
    "erase",
    "Erase a text, such as a leaked secret, from all that is stored and from later imports.",
    Argument(
        "text",
        metavar="TEXT",
        nargs="?",
        help="default: ask, or read standard input, which keeps it out of your shell's history",
    ),
    _YES,
)
@with_archive
def erase(archive: Archive, options: Namespace) -> int:
    import getpass

    from session_browser.api.erasing import WARNING, erase_text

    text = options.text or (
        getpass.getpass("Text to erase: ") if sys.stdin.isatty() else sys.stdin.readline()
    )
    if code := _refusal(f"{WARNING}\nErase it?", options):
        return code
    output.say(erase_text(archive, text))
    return output.DONE


def _refusal(question: str, options: Namespace) -> int:
    """The exit code, unless the person agrees."""
    if options.yes:
        return 0
    if sys.stdin is None or not sys.stdin.isatty():
        output.note("error: there is no terminal to ask on. Pass --yes to go ahead.")
        return output.USAGE
    return 0 if output.confirm(question) else output.FAILED
