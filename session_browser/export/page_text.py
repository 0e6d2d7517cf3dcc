"""Turns replies and code into HTML in which all transcript text is escaped."""

from collections.abc import Sequence
from html import escape
from itertools import pairwise

from markdown_it.token import Token
from pygments.lexer import Lexer

from session_browser.export.lossy import drops_text
from session_browser.markup.code import Range, Run, coloured_lines, lexer_named
from session_browser.markup.markdown import is_safe_link, safe_parser

_MAX_COLOURED_LINES = 5000  # Pygments does some ten thousand a second
_HEADING_SHIFT = 2  # a reply's headings rank below the turn's


def colours(lines: list[str], lexer: Lexer | None) -> list[list[Run]]:
    if lexer is None or len(lines) > _MAX_COLOURED_LINES:
        return [[] for _ in lines]
    return list(coloured_lines(lines, lexer))


def code_line(line: str, runs: Sequence[Run], changed: Sequence[Range] = ()) -> str:
    def coloured(start: int, end: int) -> str:
        html, at = [], start
        for first, length, name in runs:
            left, right = max(first, start), min(first + length, end)
            if left < right:
                html += [escape(line[at:left]), f'<span class="{name}">{escape(line[left:right])}</span>']
                at = right
        return "".join(html) + escape(line[at:end])

    edges = [0, *(edge for span in changed for edge in span), len(line)]
    stretches = (coloured(start, end) for start, end in pairwise(edges))
    return "".join(f"<mark>{html}</mark>" if index % 2 else html for index, html in enumerate(stretches))


def literal(text: str) -> str:
    # A browser drops the line end that follows <pre>, so the text's own first one needs a stand-in.
    return f"<pre>\n{escape(text)}</pre>"


def _highlighted(code: str, language: str, _attributes: str) -> str:
    lines = code.split("\n")
    return "\n".join(map(code_line, lines, colours(lines, lexer_named(language))))


# Link definitions stay text, as an unused one would otherwise vanish.
_PARSER = safe_parser().disable("reference")
_PARSER.options["highlight"] = _highlighted


def prose(text: str) -> str:
    tokens = _PARSER.parse(text)
    if drops_text(tokens, text):
        return literal(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + _HEADING_SHIFT)}"
        if style := token.attrs.pop("style", None):  # a column's alignment; the policy bars inline styles
            token.attrs["class"] = str(style).removeprefix("text-align:")
        _unlink(token.children or [])
    html: str = _PARSER.renderer.render(tokens, _PARSER.options, {})
    return html


def _unlink(tokens: list[Token]) -> None:
    """Spell out the target of each link that does not lead to the web."""
    target = None
    for token in tokens:
        if token.type == "link_open" and not is_safe_link(href := str(token.attrs["href"])):
            target, token.type = _PARSER.normalizeLinkText(href), "text"
        elif token.type == "link_close" and target is not None:
            target, token.type, token.content = None, "text", f" ({target})"
