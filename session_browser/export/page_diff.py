"""One file's diff as HTML, with line numbers, syntax colours and changed words."""

import re
from collections.abc import Iterator
from html import escape

from pygments.lexer import Lexer

from session_browser.domain.changes import Hunk
from session_browser.export.page_text import code_line, colours
from session_browser.export.story import FileDiff, changes_line_ends, line_text
from session_browser.markup.code import Range, Run, changed_words, lexer_for_path

_ROWS = {" ": "", "+": ' class="added"', "-": ' class="removed"'}
_REPLACEMENT = re.compile(r"(-+)(\+*)")


def file_html(file: FileDiff) -> Iterator[str]:
    yield f'<details class="file" open><summary><span class="path">{escape(file.name)}</span>'
    yield f'<span class="verb">{file.verb}</span>'
    if file.added:
        yield f'<span class="plus">+{file.added:,}</span>'
    if file.removed:
        yield f'<span class="minus">−{file.removed:,}</span>'
    yield "</summary>\n"
    yield from (f'<p class="remark">{escape(note)}</p>\n' for note in file.notes)
    if file.hunks:
        lexer = lexer_for_path(file.path)
        yield '<table class="diff"><colgroup><col><col><col><col></colgroup>\n'
        for index, hunk in enumerate(file.hunks):
            if index:
                yield '<tr class="gap"><td colspan="2">⋯</td><td colspan="2"></td></tr>\n'
            yield from _rows(hunk, lexer)
        yield "</table>\n"
    yield "</details>\n"


def _rows(hunk: Hunk, lexer: Lexer | None) -> Iterator[str]:
    markers = "".join(chr(line[0]) for line in hunk.lines)
    texts = [line_text(line) for line in hunk.lines]
    runs, words, show_ends = _colours(markers, texts, lexer), _words(markers, texts), changes_line_ends(hunk)
    old, new = _numbers(markers, "+", hunk.old_start), _numbers(markers, "-", hunk.new_start)
    for at, line in enumerate(hunk.lines):
        code = code_line(texts[at], runs[at], words.get(at, ()))
        if not line.endswith(b"\n"):
            code += "<small>no newline at end of file</small>"
        elif show_ends and line.endswith(b"\r\n"):
            code += "<small>CRLF</small>"
        gutter = f"<td>{old.get(at, '')}</td><td>{new.get(at, '')}</td><td></td>"
        yield f"<tr{_ROWS[markers[at]]}>{gutter}<td>{code}</td></tr>\n"


def _side(markers: str, other: str) -> list[int]:
    return [at for at, marker in enumerate(markers) if marker != other]


def _numbers(markers: str, other: str, above: int | None) -> dict[int, int]:
    return {} if above is None else {at: n for n, at in enumerate(_side(markers, other), start=above + 1)}


def _colours(markers: str, texts: list[str], lexer: Lexer | None) -> dict[int, list[Run]]:
    """Each side is lexed alone, since the two interleaved are not valid code."""
    found: dict[int, list[Run]] = {}
    for side in (_side(markers, "+"), _side(markers, "-")):
        found |= dict(zip(side, colours([texts[at] for at in side], lexer), strict=True))
    return found


def _words(markers: str, texts: list[str]) -> dict[int, list[Range]]:
    found = {}
    for run in _REPLACEMENT.finditer(markers):
        for old, new in zip(range(*run.span(1)), range(*run.span(2)), strict=False):
            found[old], found[new] = changed_words(texts[old], texts[new])
    return found
