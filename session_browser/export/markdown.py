"""Lays a session out as Markdown in which untrusted text stays text, whatever renders it later."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import Any, BinaryIO

from markdown_it import MarkdownIt
from markdown_it.token import Token

from session_browser.domain.changes import Hunk
from session_browser.export.document import (
    Block,
    Collapsed,
    Document,
    FileDiff,
    Note,
    Prompt,
    Reply,
    Thinking,
    TurnSection,
    changes_line_ends,
    line_text,
)
from session_browser.export.job import Job
from session_browser.export.patch import hunk_header
from session_browser.markup.markdown import safe_parser

_DEEPEST = 19  # the parser skips whatever is nested further
_CELL_BORDER = re.compile(r"(?<!\\)\|")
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
_SAFE = safe_parser()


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


class _PermissiveParser(MarkdownIt):
    """Stands in for a renderer that trusts everything."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


_CREDULOUS = _PermissiveParser("commonmark").enable("table")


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
            if _is_contained(candidate):
                return candidate
    return fenced(text)


def _escaped(text: str, tokens: list[Token]) -> str:
    code = {n for t in tokens if t.type in ("fence", "code_block") and t.map for n in range(*t.map)}
    runs = []
    for is_code, lines in groupby(enumerate(text.split("\n")), key=lambda pair: pair[0] in code):
        run = "\n".join(line for _, line in lines)
        runs.append(run if is_code else _PROSE.sub(_neutralised, run))
    return "\n".join(runs)


def _neutralised(match: re.Match[str]) -> str:
    if match["label"]:
        return f"{match['label']}\\:"
    return match["kept"] or {"<": "&lt;", "!": "\\!"}[match[0]]


def _is_contained(text: str) -> bool:
    """The escaping goes by pattern, so a real parser has the last word."""
    found: dict[str, Any] = {}
    tokens = _CREDULOUS.parse(f"{text}\n\n***\n", found)
    everything = [*tokens, *(child for token in tokens for child in token.children or ())]
    return (
        tokens[-1].type == "hr"
        and not found.get("references")
        and not any(map(_is_active_markup, everything))
    )


def _is_active_markup(token: Token) -> bool:
    scripted = str(token.attrs.get("href", "")).lower().startswith(_SCRIPTED)
    return scripted or token.type in ("html_block", "html_inline", "image")


def write(job: Job, out: BinaryIO) -> list[str]:
    for index, paragraph in enumerate(_paragraphs(job)):
        out.write(b"\n" * bool(index) + paragraph.encode() + b"\n")
    return []


def _paragraphs(job: Job) -> Iterator[str]:
    story = Document(job)
    yield f"# {inline(story.title)}"
    yield "\n".join(f"- **{name}:** {inline(value)}" for name, value in story.facts())
    if extent := job.extent():
        yield f"*{extent}*"
    if preamble := story.preamble():
        yield "## Before the first turn"
        yield from map(_block, preamble)
    for chapter in story.sections():
        yield from of_section(chapter)
    if masking := job.masking():
        yield f"---\n\n*{masking}*"


def of_section(chapter: TurnSection) -> Iterator[str]:
    heading = chapter.heading
    yield f"## Turn {heading.number}" + (f": {inline(heading.title)}" if heading.title else "")
    if about := " · ".join(filter(None, (heading.time, *(f"**{mark}**" for mark in heading.marks)))):
        yield about
    yield from map(_block, chapter.blocks)
    if chapter.files:
        yield f"### Changes in turn {heading.number}"
    for file in chapter.files:
        yield from of_file(file)


def _block(block: Block) -> str:
    # Every block opens at the margin, which ends any list or quote that the one before left open.
    match block:
        case Prompt(text):
            return f"**User**\n\n{fenced(text)}"
        case Reply(text):
            return f"**Assistant**\n\n{reply(text)}"
        case Thinking(text):
            return details("Thinking", [reply(text)])
        case Note(text):
            return f"*{inline(text)}*"
        case Collapsed(label, detail, sections, status):
            summary = f"<b>{escape(label)}</b>"
            summary += f" <code>{escape(detail, quote=False)}</code>" if detail else ""
            summary += f" <b>({status})</b>" if status else ""
            body = [
                f"{caption}:\n\n{fenced(text)}" if caption else fenced(text) for caption, text in sections
            ]
            return details(summary, body)


def details(summary: str, body: list[str]) -> str:
    return "\n\n".join((f"<details>\n<summary>{summary}</summary>", *body, "</details>"))


def of_file(file: FileDiff) -> Iterator[str]:
    counts = f", +{file.added} −{file.removed}" if file.hunks else ""
    yield f"#### {inline(file.name)} ({file.verb}{counts})"
    yield from (f"*{note}*" for note in file.notes)
    if file.hunks:
        yield fenced("\n".join(line for hunk in file.hunks for line in _hunk(hunk)), "diff")


def _hunk(hunk: Hunk) -> Iterator[str]:
    old, new = hunk.old_start, hunk.new_start
    yield "@@" if old is None or new is None else hunk_header(hunk, old, new)
    show_ends = changes_line_ends(hunk)
    for line in hunk.lines:
        yield chr(line[0]) + line_text(line) + ("␍" if show_ends and line.endswith(b"\r\n") else "")
        if not line.endswith(b"\n"):
            yield "\\ No newline at end of file"
