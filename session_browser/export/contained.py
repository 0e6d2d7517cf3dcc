"""Makes untrusted text safe to place in a Markdown file, whatever renders it later."""

import re
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from session_browser.export.lossy import drops_text
from session_browser.markup.markdown import safe_parser

_SPECIAL = re.compile(r"[\\`*\[\]~|#$]|(?<!\w)_+|_+(?!\w)|&(?=#?\w+;)|<")
_PROSE = re.compile(
    r"(?P<kept>\\."
    r"|(?<!`)(?P<ticks>`+)(?!`)(?:(?!\n\s*\n).)+?(?<!`)(?P=ticks)(?!`)"  # a code span
    r"|<https?://[^\s<>]*>)"
    r"|<(?=[A-Za-z/!?])"
    r"|!(?=\[)"
    r"|(?P<label>^[ >]*\[[^\]\n]+\]):",  # a definition would vanish, and rebind links in other replies
    re.DOTALL | re.MULTILINE,
)
_SCRIPTED = ("javascript:", "vbscript:", "data:")


class _Credulous(MarkdownIt):
    """Stands in for a renderer that trusts everything."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


_SAFE = safe_parser()
_CREDULOUS = _Credulous("commonmark").enable("table")


def inline(text: str) -> str:
    """One line, to be read letter for letter."""
    return _SPECIAL.sub(lambda m: "&lt;" if m[0] == "<" else "".join(f"\\{c}" for c in m[0]), text)


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def reply(text: str) -> str:
    """The text with its own Markdown still working, or literally if it cannot be kept within bounds."""
    tokens = _SAFE.parse(text)
    if not drops_text(tokens, text):
        tamed = _escaped(text, tokens).rstrip("\n")
        closed = [f"{tamed}\n{token.markup}" for token in tokens[-1:] if token.type == "fence"]
        for candidate in (tamed, *closed):
            if _stays_put(candidate):
                return candidate
    return fenced(text)


def _escaped(text: str, tokens: list[Token]) -> str:
    code = {n for t in tokens if t.type in ("fence", "code_block") and t.map for n in range(*t.map)}
    runs = []
    for is_code, lines in groupby(enumerate(text.split("\n")), key=lambda pair: pair[0] in code):
        run = "\n".join(line for _, line in lines)
        runs.append(run if is_code else _PROSE.sub(_defused, run))
    return "\n".join(runs)


def _defused(match: re.Match[str]) -> str:
    if match["label"]:
        return f"{match['label']}\\:"
    return match["kept"] or {"<": "&lt;", "!": "\\!"}[match[0]]


def _stays_put(text: str) -> bool:
    """The escaping goes by pattern, so a real parser has the last word."""
    found: dict[str, Any] = {}
    tokens = _CREDULOUS.parse(f"{text}\n\n***\n", found)
    everything = [*tokens, *(child for token in tokens for child in token.children or ())]
    return tokens[-1].type == "hr" and not found.get("references") and not any(map(_is_live, everything))


def _is_live(token: Token) -> bool:
    scripted = str(token.attrs.get("href", "")).lower().startswith(_SCRIPTED)
    return scripted or token.type in ("html_block", "html_inline", "image")
