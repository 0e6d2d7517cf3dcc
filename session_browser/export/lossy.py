"""Tells when rendering a reply as Markdown would lose some of it."""

import re

from markdown_it.token import Token

_DEEPEST = 19  # the parser skips whatever is nested further
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def drops_text(tokens: list[Token], text: str) -> bool:
    """Markdown discards the cells of a table row that has more of them than the table's header."""
    lines, columns = text.split("\n"), 0
    for token in tokens:
        if token.level >= _DEEPEST:
            return True
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and token.map and columns:
            cells = _CELL_BORDER.split(lines[token.map[0]].lstrip("> \t").removeprefix("|"))
            if "".join(cells[columns:]).strip():
                return True
    return False
