"""Builds Qt documents from untrusted text.

Qt's own Markdown reader loads local images and swallows text such as `List<String>`, so the HTML here comes
from a parser that escapes everything, and never holds an image.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import (
    QTextBlockFormat,
    QTextCursor,
    QTextDocument,
    QTextOption,
)

from session_browser.markup.code import coloured_lines, lexer_named, pieces
from session_browser.markup.markdown import is_safe_link, safe_parser
from session_browser.ui.theme import font, theme

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

FindFile = Callable[[str], str | None]  # from a name in a reply to a path of the project
FILE_LINK = "file-of-project:"
_FENCED = re.compile(r"(?ms)(^```[\w+#-]*\n.*?(?:^```[ \t]*$|\Z))")
_PATH = re.compile(r"((?:[\w.@-]*/)*[\w@-][\w.@-]*\.[A-Za-z]\w{0,5})(?::\d+(?:-\d+)?)?")
_PROSE_SPACING, _CODE_SPACING = 124, 108  # line height, in per cent
_MAX_COLOURED_LINES = 400
PROSE_SIZE, CODE_SIZE = 14, 12


def _document(mono: bool) -> QTextDocument:
    document = QTextDocument()
    document.setUndoRedoEnabled(False)
    document.setDocumentMargin(0)
    document.setIndentWidth(22)
    document.setDefaultFont(font(theme.zoomed(CODE_SIZE if mono else PROSE_SIZE), mono=mono))
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setTabStopDistance(theme.zoomed(29))
    document.setDefaultTextOption(option)
    return document


def _spaced(document: QTextDocument, per_cent: int) -> QTextDocument:
    cursor, block = QTextCursor(document), QTextBlockFormat()
    block.setLineHeight(per_cent, QTextBlockFormat.LineHeightTypes.ProportionalHeight.value)
    cursor.select(QTextCursor.SelectionType.Document)
    cursor.mergeBlockFormat(block)
    return document


def plain_document(text: str, *, mono: bool = False) -> QTextDocument:
    document = _document(mono)
    document.setPlainText(text)
    return _spaced(document, _CODE_SPACING if mono else _PROSE_SPACING)


def markdown_documents(
    text: str, find_file: FindFile = lambda _: None
) -> Iterator[tuple[QTextDocument, bool]]:
    """Runs of prose, and each top-level code block apart (flagged True) so that it can have its own card."""
    prose: list[Token] = []
    for token in _parser().parse(text):
        if token.type in ("fence", "code_block") and token.level == 0:
            yield from _prose(prose, find_file)
            prose = []
            document = _document(mono=True)
            document.setHtml(f"<div style='white-space:pre-wrap'>{_code_html(token)}</div>")
            yield _spaced(document, _CODE_SPACING), True
        else:
            prose.append(token)
    yield from _prose(prose, find_file)


def prompt_documents(text: str) -> Iterator[tuple[QTextDocument, bool]]:
    """A prompt stays as it was typed, but for its code fences."""
    for at, piece in enumerate(_FENCED.split(text)):
        if at % 2:
            yield from markdown_documents(piece)
        elif piece.strip() or text == piece:
            yield plain_document(piece.strip("\n")), False


def _prose(tokens: list[Token], find_file: FindFile) -> Iterator[tuple[QTextDocument, bool]]:
    if tokens:
        parser, document = _parser(), _document(mono=False)
        document.setDefaultStyleSheet(_style_sheet(theme.scheme, theme.zoom))
        document.setHtml(parser.renderer.render(tokens, parser.options, {"find_file": find_file}).rstrip())
        yield _spaced(document, _PROSE_SPACING), False


def _code_html(token: Token) -> str:
    lines = token.content.removesuffix("\n").split("\n")
    lexer = lexer_named(token.info.split()[0]) if token.info.strip() else None
    if lexer is None or len(lines) > _MAX_COLOURED_LINES:
        return "<br>".join(map(html.escape, lines))
    colours = theme.colours.syntax
    return "<br>".join(
        "".join(
            f"<span style='color:{colours[name].name()}'>{html.escape(text)}</span>"
            if name
            else html.escape(text)
            for text, name in pieces(line, runs)
        )
        for line, runs in zip(lines, coloured_lines(lines, lexer), strict=True)
    )


@cache
def _parser() -> MarkdownIt:
    def nested_code(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        return f"<p class='block'>{_code_html(tokens[index])}</p>"

    def link_open(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        url = str(tokens[index].attrGet("href"))
        return f'<a href="{html.escape(url)}">' if is_safe_link(url) else "<a>"

    def heading(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        return f"<p class='{tokens[index].tag}'>" if tokens[index].nesting > 0 else "</p>"

    def code(_: Any, tokens: Sequence[Token], index: int, __: Any, env: Any) -> str:
        text = f"<code>{html.escape(tokens[index].content)}</code>"
        named = _PATH.fullmatch(tokens[index].content)
        path = named and env["find_file"](named[1])
        return f'<a href="{FILE_LINK}{html.escape(path)}">{text}</a>' if path else text

    parser = safe_parser()
    rules = {"code_inline": code, "fence": nested_code, "code_block": nested_code, "link_open": link_open}
    for name, rule in (rules | {"heading_open": heading, "heading_close": heading}).items():
        parser.add_render_rule(name, rule)
    return parser


@cache
def _style_sheet(scheme: str, zoom: int) -> str:
    c = theme.colours
    mono = f"font-family: 'JetBrains Mono'; font-size: {theme.zoomed(CODE_SIZE)}px;"
    return f"""
        p, ul, ol, table {{ margin-top: 0; margin-bottom: 8px; }}
        hr {{ background-color: {c.border.name()}; }}
        li {{ margin-bottom: 1px; }}
        strong {{ font-weight: 600; }}
        .h1, .h2, .h3, .h4, .h5, .h6 {{ font-weight: 600; margin-top: 10px; margin-bottom: 4px; }}
        .h1 {{ font-size: {theme.zoomed(18)}px; }} .h2 {{ font-size: {theme.zoomed(16)}px; }}
        a {{ color: {c.accent.name()}; }}
        code {{ {mono} background-color: {c.hover.name()}; }}
        .block {{ {mono} white-space: pre-wrap; background-color: {c.raised.name()}; }}
        blockquote {{ color: {c.muted.name()}; margin-left: 16px; margin-right: 0; }}
        table {{ border-collapse: collapse; margin-top: 6px; }}
        th, td {{ padding: 5px 10px 1px 10px; border: 1px solid {c.border.name()}; }}
        th {{ font-weight: 600; text-align: left; background-color: {c.raised.name()}; }}
    """
