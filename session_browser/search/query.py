"""What to look for. Any text is a valid query."""

import re
import unicodedata
import warnings
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from session_browser.domain.text import valid
from session_browser.store.filters import ANY_SESSION, SessionFilter
from session_browser.store.search import RowFilter
from session_browser.store.text_index import UNSPACED, spaced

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

    @property
    def row_filter(self) -> RowFilter:
        return RowFilter(self.since, self.until, self.kind, self.file)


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
    alternatives = []
    for words, prefix in _terms(query.text):
        start = "" if UNSPACED.match(words[0]) else r"(?<![a-z0-9])"
        end = "" if prefix or UNSPACED.match(words[-1]) else r"(?![a-z0-9])"
        alternatives.append(start + r"[\W_]*".join(word.translate(_UNACCENTED) for word in words) + end)
    return Matcher(re.compile("|".join(alternatives), re.IGNORECASE), ignores_accents=True)
