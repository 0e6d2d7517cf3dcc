"""Syntax colouring, reduced to the few classes that the themes colour."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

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
