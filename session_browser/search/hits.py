"""Hits and their snippets, and the search for messages that have all the words."""

import re

from msgspec import Struct

from session_browser.domain.text import printable
from session_browser.search.query import Query, index_expression, matcher
from session_browser.store import search
from session_browser.store.bodies import BodyReader
from session_browser.store.filters import ANY_SESSION
from session_browser.store.search import Row

MARKED = 8  # matches in one snippet
_BEFORE, _AFTER = 32, 200
_SPACE = re.compile(r"\s+")


class Hit(Struct, frozen=True):
    session: str  # our id
    turn: int | None
    kind: str
    time: int | None
    snippet: str
    marks: list[tuple[int, int]]  # in the snippet
    message_id: int | None = None
    edit_id: int | None = None


def newest_first(rows: list[Row]) -> list[Row]:
    """An edit is left out where its call is there too."""
    calls = {(row.session, row.call) for row in rows if not row.is_edit}
    kept = (row for row in rows if not (row.is_edit and (row.session, row.call) in calls))
    return sorted(kept, key=lambda row: (row.time or 0, row.id), reverse=True)


def hit(row: Row, text: str, spans: list[tuple[int, int]]) -> Hit:
    ids = (None, row.id) if row.is_edit else (row.id, None)
    return Hit(row.session, row.turn, row.kind, row.time, *snippet_of(text, spans), *ids)


def snippet_of(text: str, spans: list[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
    """One printable line around the first of `spans`, and where they are in it."""
    first = spans[0][0] if spans else 0
    at, end = max(0, first - _BEFORE), min(len(text), first + _AFTER)
    if at and (gap := _SPACE.search(text, at, first)):
        at = max(gap.end(), text.rfind("\n", at, first) + 1)
    snippet, marks = "…" * (at > 0), []
    for start, stop in spans:
        if start < end:
            snippet += _flat(text[at:start])
            marked = _flat(text[start : (at := min(stop, end))])
            marks.append((len(snippet), len(snippet) + len(marked)))
            snippet += marked
    snippet += _flat(text[at:end]) + "…" * (end < len(text))
    return snippet, marks


def _flat(text: str) -> str:
    return printable(_SPACE.sub(" ", text))


def search_words(query: Query) -> list[Hit]:
    """Newest first. With no text but a file, that file's edits."""
    rows = newest_first(_rows(query))[: query.limit]
    reader, marker = BodyReader(), matcher(query)
    texts = (row.text(reader) for row in rows)
    pairs = zip(rows, texts, strict=True)
    return [
        hit(row, text, marker.spans(text, MARKED))
        for row, text in pairs
        if row.chunk_id not in reader.damaged
    ]


def _rows(query: Query) -> list[Row]:
    ids = None if query.sessions == ANY_SESSION else query.sessions.session_ids()
    wanted = query.row_filter._replace(session_ids=ids)
    if expression := index_expression(query.text):
        return search.matching(expression, wanted, query.limit)
    return search.newest_edits(wanted, query.limit) if query.file else []
