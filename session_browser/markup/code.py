"""Syntax colouring in the few classes that the themes colour, and the words that differ between two lines."""

import posixpath
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

Range = tuple[int, int]  # start, end
_WORD = re.compile(r"\w+|\s+|.")
_MAX_WORDS = 200  # matching is quadratic
_MIN_LIKENESS = 0.45  # below this the line was rewritten, and marks would only be noise
MAX_LINE = 1000  # some lexers take seconds on a minified line
Run = tuple[int, int, str]  # start, length, class
_CLASSES: dict[_TokenType, str] = {
    Token.Comment: "comment",
    Token.Comment.Preproc: "keyword",
    Token.Keyword: "keyword",
    Token.Keyword.Constant: "constant",
    Token.Keyword.Type: "type",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "constant",
    Token.Name.Attribute: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Constant: "constant",
    Token.Name.Class: "type",
    Token.Name.Exception: "type",
    Token.Name.Decorator: "function",
    Token.Name.Function: "function",
    Token.Name.Tag: "type",
    Token.Generic.Heading: "function",
    Token.Generic.Subheading: "function",
    Token.Generic.Prompt: "comment",
    Token.Generic.Inserted: "inserted",
    Token.Generic.Deleted: "deleted",
}


def changed_words(old: str, new: str) -> tuple[list[Range], list[Range]]:
    """Character ranges in each line; none if the lines have too little in common."""
    if max(len(old), len(new)) > 10 * _MAX_WORDS:
        return [], []
    words = _WORD.findall(old), _WORD.findall(new)
    if max(map(len, words)) > _MAX_WORDS:
        return [], []
    old_at, new_at = (list(accumulate(map(len, side), initial=0)) for side in words)
    removed: list[Range] = []
    added: list[Range] = []
    shared = 0
    for tag, a, b, c, d in SequenceMatcher(None, *words, autojunk=False).get_opcodes():
        if tag == "equal":
            shared += len(old[old_at[a] : old_at[b]].strip())
        else:
            _extend(removed, old, old_at[a], old_at[b])
            _extend(added, new, new_at[c], new_at[d])
    if shared < _MIN_LIKENESS * (len(old.strip()) + len(new.strip())) / 2:
        return [], []
    if any(line[start:end].strip() for line, side in ((old, removed), (new, added)) for start, end in side):
        # Beside changed words, changed indentation is noise.
        removed = [(start, end) for start, end in removed if old[:end].strip()]
        added = [(start, end) for start, end in added if new[:end].strip()]
    return removed, added


def _extend(ranges: list[Range], line: str, start: int, end: int) -> None:
    if line[start:end].strip():  # a mark that has words need not cover the indentation before them
        start = max(start, len(line) - len(line.lstrip()))
    if start == end:
        return
    if ranges and len(line[ranges[-1][1] : start].strip()) == 0:
        start = ranges.pop()[0]  # one mark across a space reads better than two
    ranges.append((start, end))


@lru_cache(maxsize=256)
def lexer_named(language: str) -> Lexer | None:
    try:
        return find_lexer_class_by_name(language.lower())()
    except ClassNotFound:
        return None


def lexer_for_path(path: str) -> Lexer | None:
    """The first call for a language loads it, which takes tens of milliseconds."""
    name = posixpath.basename(path)
    extension = posixpath.splitext(name)[1]
    return _lexer_for_name(f"file{extension}" if extension and name != "CMakeLists.txt" else name)


@lru_cache(maxsize=256)
def _lexer_for_name(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return None if found is None else found()


@lru_cache(maxsize=512)
def _class_of(token: _TokenType | None) -> str:
    return "" if token is None else _CLASSES.get(token) or _class_of(token.parent)


def coloured_lines(lines: list[str], lexer: Lexer) -> Iterator[list[Run]]:
    """The coloured runs of each line, lazily, so that a caller can stop or pause at any line."""
    text = "".join((line if len(line) <= MAX_LINE else "") + "\n" for line in lines)
    runs: list[Run] = []
    column = done = 0
    for _, token, value in lexer.get_tokens_unprocessed(text):
        name = _class_of(token)
        for index, piece in enumerate(value.split("\n")):
            if index and done < len(lines):
                yield runs
                runs, column, done = [], 0, done + 1
            if name and piece:
                runs.append((column, len(piece), name))
            column += len(piece)
    for _ in range(done, len(lines)):
        yield []


def pieces(line: str, runs: list[Run]) -> Iterator[tuple[str, str]]:
    """The whole line as (text, class), with an empty class for plain text."""
    at = 0
    for start, length, name in runs:
        if start > at:
            yield line[at:start], ""
        yield line[start : start + length], name
        at = start + length
    if at < len(line):
        yield line[at:], ""
