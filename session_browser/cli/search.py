"""The `search` command."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import (
    JSON,
    SINCE,
    UNTIL,
    Argument,
    OneOf,
    command,
    natural_number,
    positive_number,
    with_archive,
)
from session_browser.domain.text import iso_time, one_line, valid

if TYPE_CHECKING:
    from session_browser.search.hits import Hit
    from session_browser.search.query import Query
    from session_browser.store.archive import Archive
    from session_browser.store.models import Session


def _check(options: Namespace) -> str | None:
    return None if options.query or options.file else "search needs a QUERY or --file"


@command(
    "search",
    "Find sessions by their titles, notes, prompts, replies, tool calls, edits and paths.",
    Argument("query", metavar="QUERY", nargs="*", help="any text; quote a phrase; `a*` is a prefix"),
    OneOf(
        Argument("--exact", dest="mode", action="store_const", const="exact", help="take it as a substring"),
        Argument(
            "--regex",
            dest="mode",
            action="store_const",
            const="regex",
            help="take it as a regular expression",
        ),
    ),
    Argument("--agent", metavar="A", help="only this agent's sessions"),
    Argument("--workspace", metavar="DIR", help="only those of this project"),
    SINCE,
    UNTIL,
    Argument("--kind", choices=("prompt", "text", "thinking", "tool", "edit"), help="text is a reply"),
    Argument("--file", metavar="P", help="only turns that changed a path with this in it"),
    Argument(
        "--sort",
        choices=("best", "time"),
        default="best",
        help="best (the default) ranks sessions; time lists the newest messages that have every word",
    ),
    Argument("--limit", metavar="N", type=natural_number, default=50, help="at most N hits (default: 50)"),
    Argument(
        "--timeout", metavar="S", type=positive_number, default=20, help="seconds for --regex (default: 20)"
    ),
    JSON,
    check=_check,
    takes_rest="query",
)
@with_archive
def search(archive: Archive, options: Namespace) -> int:
    hits = _find(archive, _query(options), options.timeout, is_ranked=options.sort == "best")
    if options.json:
        output.emit_json([_as_json(session, hit) for session, hit in hits])
        return output.DONE
    printed = _print_hits(hits)
    if not printed:
        output.note("No match.")
    elif printed == options.limit:
        output.note("There may be more; raise --limit to see them.")
    return output.DONE


def _query(options: Namespace) -> Query:
    from session_browser.cli.options import session_filter
    from session_browser.domain.clock import midnight
    from session_browser.search.query import Mode, Query

    return Query(
        valid(" ".join(options.query)),
        Mode(options.mode or Mode.WORDS),
        session_filter(options),
        options.since and midnight(options.since),
        options.until and midnight(options.until + timedelta(days=1)),
        options.kind,
        options.file,
        options.limit,
    )


def _find(archive: Archive, query: Query, seconds: int, *, is_ranked: bool) -> Iterator[tuple[Session, Hit]]:
    from session_browser.search.hits import search_words
    from session_browser.search.query import Mode, regex_error, with_qualifiers
    from session_browser.search.ranking import Results, best_sessions
    from session_browser.search.scan import scan, scan_within
    from session_browser.store import sessions, text_index

    if query.mode is Mode.REGEX and (fault := regex_error(query.text)):
        output.warn(f"not a regular expression ({fault}), so it is searched for as plain text")
    hits: Iterable[Hit]
    with archive.reading():
        query = with_qualifiers(query) if query.mode is Mode.WORDS else query
        if not (query.text.strip() or query.file):
            output.note("A search needs a word or a file. `list` filters sessions.")
        if query.scans:
            hits, notices = scan(archive, query), []
        elif is_ranked:
            results = best_sessions(query)
            hits, notices = results.hits, results.notices
        else:
            hits, notices = search_words(query), Results(is_complete=text_index.is_complete()).notices
    for notice in notices:
        output.note(notice)
    if query.mode is Mode.REGEX:
        hits = scan_within(archive, query, seconds)
    for hit in hits:
        with archive.reading():
            session = sessions.by_uid(hit.session)
        if session is not None:  # it may have been deleted during a long scan
            yield session, hit


def _as_json(session: Session, hit: Hit) -> dict[str, object]:
    return {
        "session_id": session.uid,
        "source_id": session.source_id,
        "turn": hit.turn,
        "kind": hit.kind,
        "snippet": hit.snippet,
        "time": iso_time(hit.time),
    }


def _print_hits(hits: Iterable[tuple[Session, Hit]]) -> int:
    """Print each hit as it arrives, under a heading for its session. Returns how many there were."""
    printed = 0
    previous_uid = None
    for session, hit in hits:
        if session.uid != previous_uid:
            if printed:
                output.say()
            heading = (session.uid[:8], output.local_time(hit.time), session.project, session.title)
            output.say("  ".join(one_line(item, 60) for item in heading if item))
        print(f"  turn {hit.turn or '-':<4}{hit.kind:<9}{_highlighted(hit)}", flush=True)
        previous_uid = session.uid
        printed += 1
    return printed


def _highlighted(hit: Hit) -> str:
    text = hit.snippet
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        for start, end in reversed(hit.marks):
            text = f"{text[:start]}\x1b[1m{text[start:end]}\x1b[0m{text[end:]}"
    return text
