"""Cuts source code into tokens that formatting does not change.

Layout means what it means in the file's language: spacing, wrapping, quotes, trailing commas and the order of
imported names. Nothing inside a string is layout.
"""

import posixpath
import re
from bisect import bisect_left
from enum import Enum, auto

from session_browser.diff.lines import split


class Syntax(Enum):
    SCRIPT = auto()  # JavaScript and its relatives: either quote, optional semicolons
    BRACES = auto()
    PYTHON = auto()
    LINES = auto()  # indentation and line breaks matter


Token = tuple[bytes, int, int]  # its plain form, and its first and last line

_SUFFIXES = {
    Syntax.SCRIPT: "js jsx mjs cjs ts tsx mts cts vue svelte astro css scss less",
    Syntax.BRACES: "go rs c h cc cpp hpp cs java kt swift dart php zig proto json jsonc graphql tf",
    Syntax.PYTHON: "py pyi",
    Syntax.LINES: "yml yaml toml md mdx mk makefile sh rb lua ex exs html",
}
_SYNTAX = {suffix: syntax for syntax, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_DOUBLE, _SINGLE = rb'"(?:\\.|[^"\\\n])*+"', rb"'(?:\\.|[^'\\\n])*+'"
_COMMENTS = (rb"//[^\n]*+", rb"/\*.*?(?:\*/|\Z)")
_OTHERS = (rb"[\w$\x80-\xff]+", rb"=>", rb"\S")
_ALTERNATIVES = {
    # A quote that follows a letter is an apostrophe in JSX text.
    Syntax.SCRIPT: (
        *_COMMENTS,
        rb"\{[\"'] [\"']\}",
        rb"`(?:\\.|[^`\\])*+`",
        _DOUBLE,
        rb"(?<!\w)" + _SINGLE,
        *_OTHERS,
    ),
    Syntax.BRACES: (
        *_COMMENTS,
        rb"`[^`]*+`",
        rb'r(#++)".*?(?:"\1|\Z)',
        rb'"{3}.*?(?:"{3}|\Z)',
        rb'"(?:\\.|[^"\\])*+"',
        rb"(?<![&<])" + _SINGLE,  # not a Rust lifetime
        *_OTHERS,
    ),
    Syntax.PYTHON: (
        rb"#[^\n]*+",
        rb"\\\r?\n",
        rb"(\"{3}|'{3})(?:\\.|[^\\])*?(?:\1|\Z)",
        _DOUBLE,
        _SINGLE,
        *_OTHERS,
    ),
    Syntax.LINES: (rb"(?m:^)[^\n]*\S",),
}
_TOKEN = {syntax: re.compile(b"|".join(each), re.DOTALL) for syntax, each in _ALTERNATIVES.items()}
_IMPORT_STARTS = (
    rb"(?:import|export) (?:type )?(?:\w+, )?\{[^{}]*+\} from ",
    rb"from \S+ import \([^()]*+\)",
    rb"from \S+ import ",
    rb"(?:pub )?use [^;]*+;",
    rb"import (?!\()",
    rb"#include ",
)
_IMPORT = re.compile(rb"^(?:%b)[^\n]*+\n" % b"|".join(_IMPORT_STARTS), re.MULTILINE)
_GO_IMPORTS = re.compile(rb"^import \(\r?\n([^()]*+)\)", re.MULTILINE)
_OPENERS, _CLOSERS = (b"(", b"[", b"{"), (b")", b"]", b"}")
# Parentheses between one of each only help a long expression to wrap.
_BEFORE_WRAPPED = frozenset(b"return = => , ( [ { : ? in yield if elif while assert".split())
_AFTER_WRAPPED = frozenset(b"; ) ] } , :".split())


def syntax_of(path: str) -> Syntax | None:
    return _SYNTAX.get(posixpath.basename(path).rpartition(".")[2].lower())


def tokens(data: bytes, syntax: Syntax) -> list[Token]:
    found: list[Token] = []
    line = at = depth = 0
    continued = -1
    for match in _TOKEN[syntax].finditer(data):
        text = match[0]
        line += data.count(b"\n", at, match.start())
        at, last = match.start(), line + text.count(b"\n")
        if syntax is Syntax.PYTHON:
            if text[0] == ord("\\"):
                continued = last
                continue
            if not depth and line != continued and (not found or found[-1][2] < line):
                found.append((b"\n" + data[data.rfind(b"\n", 0, at) + 1 : at], line, line))
            depth = max(0, depth + (text in _OPENERS) - (text in _CLOSERS))
        found.append((text if len(text) == 1 or text.isalnum() else _plain(text, syntax), line, last))
    if syntax is Syntax.LINES:
        return found
    optional = _optional(found, syntax)
    for lines in imports(data, syntax):
        first, end = (bisect_left(found, n, key=lambda token: token[1]) for n in (lines.start, lines.stop))
        if first < end and found[first][1] == lines.start:
            found[first] = (import_key(b" ".join(token[0] for token in found[first:end])), *found[first][1:])
            optional.update(range(first + 1, end))
    kept: list[Token] = []
    for index, token in enumerate(found):
        if index not in optional:
            kept.append(token)
        elif kept:  # its line is not blank, and goes with the token before it
            kept[-1] = (*kept[-1][:2], token[2])
    return kept


def imports(data: bytes, syntax: Syntax) -> list[range]:
    """The lines of each import."""
    if syntax is Syntax.LINES:
        return []
    if block := _GO_IMPORTS.search(data):
        first = data.count(b"\n", 0, block.start(1))
        return [range(n, n + 1) for n, line in enumerate(split(block[1]), start=first) if line.strip()]
    found, line, at = [], 0, 0
    for match in _IMPORT.finditer(data):
        line += data.count(b"\n", at, match.start())
        at = match.start()
        found.append(range(line, line + match[0].count(b"\n")))
    return found


def import_key(text: bytes) -> bytes:
    """Equal for imports that differ only in layout and in the order of their names."""
    words = re.sub(rb"[;'\"()]", b" ", text).replace(b" import ", b" import, ")
    return b",".join(sorted(filter(None, (b"".join(part.split()) for part in re.split(rb"[,{}]", words)))))


def _plain(text: bytes, syntax: Syntax) -> bytes:
    if syntax is Syntax.LINES:
        if text.startswith(b"|"):  # a table's padding
            return re.sub(rb"-{2,}", b"-", b"|".join(cell.strip() for cell in text.split(b"|")))
        return re.sub(rb"'([^'\"\\$]*)'$", rb'"\1"', text)
    if text.startswith((b"#",) if syntax is Syntax.PYTHON else (b"//", b"/*")):
        return b"".join(text.split())
    if syntax is not Syntax.BRACES and text[0] in b"'\"":
        return b'"%b"' % text.strip(text[:1]).replace(b"\\'", b"'").replace(b'\\"', b'"')
    return text


def _optional(found: list[Token], syntax: Syntax) -> set[int]:
    """The indexes of punctuation that a formatter adds and removes."""
    texts = [token[0] for token in found] + [b";"]
    optional: set[int] = set()
    opened: list[tuple[int, list[int]]] = []  # each open bracket, with its commas
    for index, text in enumerate(texts[:-1]):
        if text in _OPENERS:
            opened.append((index, []))
        elif text == b"," and opened:
            opened[-1][1].append(index)
        elif text in _CLOSERS and opened:
            start, commas = opened.pop()
            before = texts[start - 1]
            is_tuple = (
                text == b")" and len(commas) == 1 and (before in _BEFORE_WRAPPED or not before[-1:].isalnum())
            )
            if commas[-1:] == [index - 1] and not (syntax is Syntax.PYTHON and is_tuple):
                optional.add(index - 1)
            elif text == b")" and not commas and _is_redundant(found, texts, start, index):
                optional |= {start, index}
        if syntax is Syntax.SCRIPT:
            is_leading_bar = text == b"|" and texts[index - 1] in (b"=", b":", b"(", b"<")
            if (
                text in (b";", b'{" "}', b"{' '}")
                or is_leading_bar
                or texts[index : index + 2] == [b",", b">"]
            ):
                optional.add(index)
            elif (
                texts[index + 1] == b":"
                and texts[index - 1] in (b"{", b",")
                and re.fullmatch(rb'"\w+"', text)
            ):
                found[index] = (text[1:-1], *found[index][1:])  # a property's name needs no quotes
    return optional


def _is_redundant(found: list[Token], texts: list[bytes], start: int, end: int) -> bool:
    """Whether a pair of parentheses changes nothing."""
    after = texts[end + 1]
    if end == start + 1:
        return False
    if (end == start + 2 and after == b"=>") or (texts[start + 1], texts[end - 1]) == (b"<", b">"):
        return True  # an arrow function's one parameter, or JSX
    starts_statement = after[:1].isalpha() or after.startswith((b"\n", b"//", b"#"))
    ends_line = end + 1 == len(found) or (found[end + 1][1] > found[end][2] and starts_statement)
    return texts[start - 1] in _BEFORE_WRAPPED and (after in _AFTER_WRAPPED or ends_line)
