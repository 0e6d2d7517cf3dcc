"""The `list` and `show` commands."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import JSON, SESSION, Argument, command, natural_number, with_archive

if TYPE_CHECKING:
    from session_browser.store.archive import Archive
    from session_browser.store.models import Session

_DEFAULT_LIMIT = 30


@command(
    "list",
    "List sessions, newest first.",
    Argument("--all", action="store_true", help="include subagent and archived sessions"),
    Argument("--agent", metavar="A", help="only this agent's, by the name that the list shows"),
    Argument("--workspace", metavar="DIR", help="only those of this project"),
    Argument("--machine", metavar="HOST", help="only those copied from this host; '' is this machine"),
    Argument(
        "--state",
        choices=("working", "waiting", "failed", "to-review", "done"),
        help="only those in this state",
    ),
    Argument("--starred", action="store_true", help="only those with a star"),
    Argument(
        "--tag", metavar="T", action="append", help="only those with this tag; repeat it to need several"
    ),
    Argument(
        "--limit",
        metavar="N",
        type=natural_number,
        help=f"at most this many ({_DEFAULT_LIMIT} without --json)",
    ),
    JSON,
)
@with_archive
def list_sessions(archive: Archive, options: Namespace) -> int:
    from session_browser.cli import session_output
    from session_browser.cli.options import session_filter
    from session_browser.store import labels, sessions

    with archive.reading():
        found = sessions.listing(session_filter(options), everything=options.all)
        found = [session for session in labels.attach(found) if _has_labels(session, options)]
        found = [session for session in found if options.state in (None, session.standing.state)]
        if options.json:
            output.emit_json([session_output.summary_as_json(session) for session in found[: options.limit]])
            return output.DONE
        hidden = 0 if found else len(sessions.listing(everything=True))
    shown = found[: _DEFAULT_LIMIT if options.limit is None else options.limit]
    if shown:
        session_output.print_table(shown)
    if hidden:
        output.note(f"No session matches. `session-browser list --all` shows all {hidden:,}.")
    elif not found:
        output.note("No sessions. `session-browser import` looks for them.")
    elif len(found) > len(shown):
        output.note(f"{len(found) - len(shown)} more; raise --limit to see them.")
    return output.DONE


@command("show", "Print one session, with each turn's score and comment.", SESSION, JSON)
@with_archive
def show(archive: Archive, options: Namespace) -> int:
    from session_browser.cli import session_output
    from session_browser.store import labels, sessions

    with archive.reading():
        (session,) = labels.attach([sessions.resolve(options.session)])
        if options.json:
            output.emit_json(session_output.session_as_json(session))
        else:
            session_output.print_session(session)
    return output.DONE


def _has_labels(session: Session, options: Namespace) -> bool:
    from session_browser.domain.annotations import tidy_tags

    # A blank tag is one that no session has, not a filter to pass over.
    tags = (tag for given in options.tag or () for tag in tidy_tags([given]) or [given])
    return (session.labels.starred or not options.starred) and all(map(session.labels.has_tag, tags))
