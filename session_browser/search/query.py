"""What to look for. Any text is a valid query."""

import re
import warnings
from collections.abc import Iterable
from datetime import date, timedelta
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct, structs

from session_browser.domain import clock
from session_browser.search.terms import UNACCENTED, terms_of
from session_browser.store.filters import ANY_SESSION, SessionFilter
from session_browser.store.search import RowFilter

KINDS = ("prompt", "text", "thinking", "tool", "edit")
_QUALIFIER = re.compile(r'"[^"]*"|(?<!\S)(agent|project|machine|file|since):(?!//)("[^"]*"?|\S*)\s?')
_HOURS = {"h": 1, "d": 24, "w": 24 * 7, "m": 24 * 30, "y": 24 * 365}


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
        return bool(self.text.strip()) and (self.mode is not Mode.WORDS or not terms_of(self.text))

    @property
    def row_filter(self) -> RowFilter:
        return RowFilter(self.since, self.until, self.kind, self.file)


def with_qualifiers(query: Query) -> Query:
    """Takes `agent:`, `project:`, `machine:`, `file:` and `since:` out of the text.

    A half-typed one narrows nothing.
    """
    given: dict[str, str] = {}

    def take(match: re.Match[str]) -> str:
        if match[1] is None:  # a quoted phrase
            return match[0]
        given[match[1]] = match[2].strip('"')
        return ""

    text = _QUALIFIER.sub(take, query.text)
    parts = {f"{name}_part": given[name] for name in ("agent", "project", "machine") if given.get(name)}
    return structs.replace(
        query,
        text=text,
        sessions=structs.replace(query.sessions, **parts),
        file=given.get("file") or query.file,
        since=max(_start_of(given.get("since", "")) or 0, query.since or 0) or None,
    )


def _start_of(text: str) -> int | None:
    if found := re.fullmatch(r"(\d{1,4})([hdwmy])", text):
        return clock.now() - int(found[1]) * _HOURS[found[2]] * 3_600_000
    try:
        days = {"today": 0, "yesterday": 1}.get(text)
        return clock.midnight(date.fromisoformat(text) if days is None else date.today() - timedelta(days))
    except (ValueError, OverflowError, OSError):
        return None


def index_expression(text: str) -> str:
    """All of its terms, just as they are written."""
    return " ".join(term.phrase(prefix=term.prefix or term.unfinished) for term in terms_of(text))


class Matcher:
    """Finds a query's matches in a text."""

    def __init__(self, pattern: re.Pattern[str], ignores_accents: bool = False) -> None:
        self._pattern, self._ignores_accents = pattern, ignores_accents

    def spans(self, text: str, most: int = 200) -> list[tuple[int, int]]:
        if self._ignores_accents and not text.isascii():
            text = text.translate(UNACCENTED)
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


def regex_error(text: str) -> str | None:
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
    if query.mode is Mode.REGEX and regex_error(query.text) is None:
        return Matcher(_regex(query.text))
    if query.scans or not query.text.strip():
        return literal(query.text if query.scans else (query.file or "").lower())
    return word_matcher(term.pattern(prefix=term.prefix or term.unfinished) for term in terms_of(query.text))


def word_matcher(patterns: Iterable[str]) -> Matcher:
    return Matcher(re.compile("|".join(patterns)), ignores_accents=True)
