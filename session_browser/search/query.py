"""What to look for. Any text is a valid query."""

import json
import re
import unicodedata
import warnings
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from session_browser.domain.text import printable, valid
from session_browser.store import edit_index, sql, text_index
from session_browser.store.bodies import BodyReader
from session_browser.store.filters import ANY_SESSION, SessionFilter
from session_browser.store.text_index import ID_MASK, UNSPACED, key_of, spaced

KINDS = ("prompt", "text", "thinking", "tool", "edit")
_TERM = re.compile(r'"([^"]*)"|“([^”]*)”|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_MOST_TERMS, _MOST_WORDS = 30, 60


class Mode(StrEnum):
    WORDS = "words"
    EXACT = "exact"
    REGEX = "regex"


class Query(Struct, frozen=True):
    text: str = ""
    mode: Mode = Mode.WORDS
    sessions: SessionFilter = ANY_SESSION
    since: int | None = None  # milliseconds
    until: int | None = None
    kind: str | None = None
    file: str | None = None  # part of a path that the hit's turn changed
    limit: int = 50

    @property
    def scans(self) -> bool:
        """Punctuation alone is not in the index, so it is looked for exactly."""
        return bool(self.text.strip()) and (self.mode is not Mode.WORDS or not _terms(self.text))


def _terms(text: str) -> list[tuple[list[str], bool]]:
    """Each term's words, which must stand in a row, and whether its last may go on."""
    text = unicodedata.normalize("NFC", valid(text))
    terms = []
    for match in _TERM.finditer(text):
        if words := _WORD.findall(spaced(match[0]))[:_MOST_WORDS]:
            being_typed = match.end() == len(text) and len(words[-1]) > 1 and match[0].endswith(words[-1])
            terms.append((words, bool(match[3]) and (match[0].endswith("*") or being_typed)))
    return terms[:_MOST_TERMS]


def index_expression(text: str) -> str:
    """Only words reach SQLite, and in quotes, so nothing that a person types is syntax."""
    return " ".join(f'"{" ".join(words)}"{"*" * prefix}' for words, prefix in _terms(text))


class _Unaccented(dict[int, int]):
    def __missing__(self, code: int) -> int:
        base = unicodedata.normalize("NFD", chr(code))[0]
        self[code] = result = ord(base) if base.isascii() else code
        return result


_UNACCENTED = _Unaccented()


class Matcher:
    """Finds a query's matches in a text."""

    def __init__(self, pattern: re.Pattern[str], ignores_accents: bool = False) -> None:
        self._pattern, self._ignores_accents = pattern, ignores_accents

    def spans(self, text: str, most: int = 200) -> list[tuple[int, int]]:
        if self._ignores_accents and not text.isascii():
            text = text.translate(_UNACCENTED)
        found = []
        for match in self._pattern.finditer(text):
            if match.end() > match.start():
                found.append(match.span())
                if len(found) == most:
                    break
        return found


def _case(text: str) -> int:
    return re.IGNORECASE if text == text.lower() else 0


def literal(text: str) -> Matcher:
    """Case matters only if the text has a capital."""
    return Matcher(re.compile(re.escape(text), _case(text)))


def regex_fault(text: str) -> str | None:
    """Why a text is no regular expression. It is then looked for as it stands."""
    try:
        _regex(text)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


def _regex(text: str) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):
        return re.compile(text, re.MULTILINE | _case(re.sub(r"\\.", "", text)))


@lru_cache(8)
def matcher(query: Query) -> Matcher:
    if query.mode is Mode.REGEX and regex_fault(query.text) is None:
        return Matcher(_regex(query.text))
    if query.scans or not query.text.strip():
        return literal(query.text if query.scans else (query.file or "").lower())
    alternatives = []
    for words, prefix in _terms(query.text):
        start = "" if UNSPACED.match(words[0]) else r"(?<![a-z0-9])"
        end = "" if prefix or UNSPACED.match(words[-1]) else r"(?![a-z0-9])"
        alternatives.append(start + r"[\W_]*".join(word.translate(_UNACCENTED) for word in words) + end)
    return Matcher(re.compile("|".join(alternatives), re.IGNORECASE), ignores_accents=True)


# A hit, the filters that admit it, and its snippet.

MARKED = 8  # matches in one snippet
_BEFORE, _AFTER = 32, 200
_SPACE = re.compile(r"\s+")
_MADE_AN_EDIT = "EXISTS (SELECT 1 FROM edit WHERE session_id = r.session_id AND call = r.key)"


class Hit(Struct, frozen=True):
    session: str  # our id
    turn: int | None
    kind: str
    time: int | None
    snippet: str
    marks: list[tuple[int, int]]  # in the snippet
    message_id: int | None = None
    edit_id: int | None = None


class Row(NamedTuple):
    """A message or an edit that may be a hit."""

    is_edit: bool
    id: int
    session: str
    turn: int | None
    kind: str
    time: int | None
    call: str
    chunk_id: int
    start: int
    size: int

    def text(self, reader: BodyReader) -> str:
        if self.is_edit:
            return edit_index.text_of(reader.change(*self[-3:]))
        return "\n".join(map(text_index.text_of, reader.parts(*self[-3:])))


class Rows:
    """The messages or edits that a query's filters admit. In SQL, a row is `r` and its session `s`."""

    def __init__(self, query: Query, *, edits: bool, session_ids: str | None = None) -> None:
        self._edits = edits
        self._kind = "'edit'" if edits else f"iif(r.kind = 'tool' AND {_MADE_AN_EDIT}, 'edit', r.kind)"
        changed = "instr(lower(path || ' ' || coalesce(original_path, '')), lower(?))"
        asked = (
            ("s.id IN (SELECT value FROM json_each(?))", session_ids),
            ("r.time >= ?", query.since),
            ("r.time < ?", query.until),
            (f"{self._kind} = ?", query.kind),
            (
                changed if edits else f"r.turn_id IN (SELECT turn_id FROM edit WHERE {changed})",
                query.file and query.file.replace("\\", "/"),
            ),
        )
        given = [(text, value) for text, value in asked if value is not None and value != ""]
        self._values = [valid(value) if isinstance(value, str) else value for _, value in given]
        # A linked transcript repeats its parent, and a result its call.
        always = ["(s.relation IS NOT 'transcript' OR s.parent_id IS NULL)", "r.kind != 'result'"]
        self._conditions = " AND ".join(always + [text for text, _ in given])

    def select(self, source: str, condition: str, *values: object, order: str = "") -> list[Row]:
        """`source` names `r`, and `values` are those of `condition` and `order`."""
        statement = (
            f"SELECT {int(self._edits)}, r.id, s.uid, (SELECT number FROM turn WHERE id = r.turn_id),"
            f" {self._kind}, r.time, r.{'call' if self._edits else 'key'}, r.chunk_id, r.start, r.size"
            f" FROM {source} CROSS JOIN session AS s ON s.id = r.session_id"
            f" WHERE {self._conditions} AND {condition} {order}"
        )
        rows: list[Any] = sql.execute(statement, *self._values, *values).fetchall()
        return [Row(*row) for row in rows]


def newest_first(rows: list[Row]) -> list[Row]:
    """An edit is left out where its call is there too."""
    calls = {(row.session, row.call) for row in rows if not row.is_edit}
    kept = (row for row in rows if not (row.is_edit and (row.session, row.call) in calls))
    return sorted(kept, key=lambda row: (row.time or 0, row.id), reverse=True)


def hit(row: Row, text: str, spans: list[tuple[int, int]]) -> Hit:
    """The snippet is one printable line around the first of `spans`."""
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
    ids = (None, row.id) if row.is_edit else (row.id, None)
    return Hit(row.session, row.turn, row.kind, row.time, snippet, marks, *ids)


def _flat(text: str) -> str:
    return printable(_SPACE.sub(" ", text))


# Searches the word index.


def search_words(query: Query) -> list[Hit]:
    """Newest first. With no text but a file, that file's edits."""
    rows = newest_first(_rows(query))[: query.limit]
    reader, marker = BodyReader(), matcher(query)
    texts = (row.text(reader) for row in rows)
    return [hit(row, text, marker.spans(text, MARKED)) for row, text in zip(rows, texts, strict=True)]


def _rows(query: Query) -> list[Row]:
    ids = None if query.sessions == ANY_SESSION else json.dumps(query.sessions.session_ids())
    messages, edits = Rows(query, edits=False, session_ids=ids), Rows(query, edits=True, session_ids=ids)
    by_time = "ORDER BY r.time DESC LIMIT ?"
    if not (expression := index_expression(query.text)):
        return edits.select("edit AS r", "1", query.limit, order=by_time) if query.file else []
    span = key_of(0, query.since), key_of(ID_MASK, query.until or 2**62)
    return messages.select(
        f"message_text AS found CROSS JOIN message AS r ON r.id = found.rowid & {ID_MASK}",
        "found.text MATCH ? AND found.rowid BETWEEN ? AND ?",
        *(expression, *span, query.limit),
        order="ORDER BY found.rowid DESC LIMIT ?",
    ) + edits.select(
        "edit_text AS found CROSS JOIN edit AS r ON r.id = found.rowid",
        "found.text MATCH ?",
        *(expression, query.limit),
        order=by_time,
    )
