"""The `search` command."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from datetime import timedelta

from session_browser.cli import output
from session_browser.cli.options import session_filter
from session_browser.domain.clock import midnight
from session_browser.domain.text import iso_time, one_line, valid
from session_browser.search.query import Hit, Mode, Query, regex_fault, search_words
from session_browser.search.scan import scan
from session_browser.store import sessions
from session_browser.store.archive import Archive


def run(archive: Archive, options: Namespace) -> int:
    query = _query(options)
    if query.mode is Mode.REGEX and (fault := regex_fault(query.text)):
        output.warn(f"not a regular expression ({fault}), so it is looked for as it stands")
    with archive.reading():
        hits: Iterable[Hit] = scan(archive, query) if query.scans else search_words(query)
    listed, previous = [], None
    for hit in hits:
        with archive.reading():
            if (session := sessions.by_uid(hit.session)) is None:
                continue
        ids = {"session_id": session.uid, "source_id": session.source_id, "turn": hit.turn}
        listed.append(ids | {"kind": hit.kind, "snippet": hit.snippet, "time": iso_time(hit.time)})
        if not options.json:
            if previous != session.uid:
                facts = (session.uid[:8], output.local_time(hit.time), session.project, session.title)
                output.say("\n" * bool(previous) + "  ".join(one_line(fact, 60) for fact in facts if fact))
            print(f"  turn {hit.turn or '-':<4}{hit.kind:<9}{_marked(hit)}", flush=True)
        previous = session.uid
    if options.json:
        output.emit_json(listed)
    elif not listed:
        output.note("No match.")
    elif len(listed) == query.limit:
        output.note("There may be more; raise --limit to see them.")
    return output.DONE


def _query(options: Namespace) -> Query:
    return Query(
        valid(" ".join(options.query)),
        Mode(options.mode),
        session_filter(options),
        options.since and midnight(options.since),
        options.until and midnight(options.until + timedelta(days=1)),
        options.kind,
        options.file,
        options.limit,
    )


def _marked(hit: Hit) -> str:
    text = hit.snippet
    for start, end in reversed(hit.marks) if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else ():
        text = f"{text[:start]}\x1b[1m{text[start:end]}\x1b[0m{text[end:]}"
    return text
