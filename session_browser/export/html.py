"""Lays a session out as one HTML file that runs nothing and loads nothing. All transcript text is escaped."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import Any, BinaryIO

from markdown_it.token import Token
from pygments.lexer import Lexer

from session_browser.domain.changes import Hunk
from session_browser.domain.text import count
from session_browser.export.document import (
    UNKNOWN,
    Block,
    Collapsed,
    Document,
    FileDiff,
    Heading,
    Note,
    Prompt,
    Reply,
    Thinking,
    TurnSection,
    changes_line_ends,
    line_text,
)
from session_browser.export.job import Job
from session_browser.export.markdown import drops_text
from session_browser.locations import resource
from session_browser.markup.code import Range, Run, changed_words, coloured_lines, lexer_for_path, lexer_named
from session_browser.markup.markdown import is_safe_link, safe_parser

_MAX_COLOURED_LINES = 5000  # Pygments does some ten thousand a second
_HEADING_SHIFT = 2  # a reply's headings rank below the turn's
# Link definitions stay text, as an unused one would otherwise vanish.
_PARSER = safe_parser().disable("reference")
_ROWS = {" ": "", "+": ' class="added"', "-": ' class="removed"'}
_REPLACEMENT = re.compile(r"(-+)(\+*)")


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


def write(job: Job, out: BinaryIO) -> list[str]:
    for piece in _page(job):
        out.write(piece.encode())
    return []


def write_branch(title: str, about: str, jobs: Sequence[Job], out: BinaryIO) -> list[str]:
    stories = [Document(job) for job in jobs]
    out.write(
        (
            f'{_head(title)}<body>\n<header>\n<h1>{escape(title)}</h1>\n<p class="aside">{escape(about)}'
            f"</p>\n</header>\n"
        ).encode()
    )
    for piece in _index([(f"s{at}-", each) for at, story in enumerate(stories) for each in story.headings()]):
        out.write(piece.encode())
    out.write(b"<main>\n")
    for at, story in enumerate(stories):
        out.write(f"<h2>{escape(story.title)} ({escape(dict(story.facts())['Agent'])})</h2>\n".encode())
        for chapter in story.sections():
            out.write("".join(_section(chapter, f"s{at}-")).encode())
    out.write(_foot(jobs[-1]).encode())
    return []


def _foot(job: Job) -> str:
    return f"</main>\n<footer>Exported from session-browser. {job.masking()}</footer>\n</body>\n</html>\n"


def _page(job: Job) -> Iterator[str]:
    story = Document(job)
    yield _head(story.title)
    yield f"<body>\n<header>\n<h1>{escape(story.title)}</h1>\n<dl>\n"
    for name, value in story.facts():
        tag = '<dd class="unknown">' if value == UNKNOWN else "<dd>"
        yield f"<div><dt>{name}</dt>{tag}{escape(value)}</dd></div>\n"
    yield "</dl>\n"
    if extent := job.extent():
        yield f'<p class="aside">{extent}</p>\n'
    yield "</header>\n"
    yield from _index([("", each) for each in story.headings()])
    yield "<main>\n"
    if preamble := story.preamble():
        yield '<section class="turn"><div class="about"><h2>Before the first turn</h2></div>\n'
        yield from map(_block, preamble)
        yield "</section>\n"
    for chapter in story.sections():
        yield from _section(chapter)
    yield _foot(job)


def _head(title: str) -> str:
    style = _stylesheet()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta http-equiv="X-DNS-Prefetch-Control" content="off">\n'
        '<meta name="referrer" content="no-referrer">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{style}</style>\n</head>\n"
    )


def _stylesheet() -> str:
    themes = json.loads(resource("themes.json").read_bytes())
    light, dark = (
        f":root {{ color-scheme: {name}; {_variables(themes[name])} }}" for name in ("light", "dark")
    )
    rules = resource("export", "page.css").read_text(encoding="utf-8")
    return f"\n{light}\n@media screen and (prefers-color-scheme: dark) {{ {dark} }}\n{rules}"


def _variables(colours: dict[str, Any], prefix: str = "-") -> str:
    named = ((f"{prefix}-{name.replace('_', '-')}", value) for name, value in colours.items())
    return " ".join(
        _variables(value, name) if isinstance(value, dict) else f"{name}: {value};" for name, value in named
    )


def _index(headings: list[tuple[str, Heading]]) -> Iterator[str]:
    """Each with what sets its session's anchors apart."""
    yield f'<nav aria-label="Turns"><h2>{count(len(headings), "turn")}</h2><ol>\n'
    for prefix, heading in headings:
        about = [count(heading.files, "file")] * bool(heading.files) + heading.marks
        yield (
            f'<li><a href="#{prefix}turn-{heading.number}"><b>{heading.number}</b>'
            f"<span>{escape(heading.title or 'No prompt')}</span>"
            f"<small>{escape(' · '.join(about))}</small></a></li>\n"
        )
    yield "</ol></nav>\n"


def _section(chapter: TurnSection, prefix: str = "") -> Iterator[str]:
    heading = chapter.heading
    yield f'<section class="turn" id="{prefix}turn-{heading.number}">'
    yield f'<div class="about"><h2>Turn {heading.number}</h2>'
    yield from (f'<span class="badge">{escape(mark)}</span>' for mark in heading.marks)
    yield f'<span class="time">{heading.time or ""}</span></div>\n'
    yield from map(_block, chapter.blocks)
    if chapter.files:
        paths = {file.path for file in chapter.files}
        yield f'<h3 class="changes">{count(len(paths), "file")} changed</h3>\n'
    for file in chapter.files:
        yield from file_html(file)
    yield "</section>\n"


def _block(block: Block) -> str:
    match block:
        case Prompt(text):
            return f'<div class="prompt">{escape(text.rstrip())}</div>\n'
        case Reply(text):
            return f'<div class="prose">{prose(text)}</div>\n'
        case Thinking(text):
            return _details("<i>Thinking</i>", f'<div class="prose">{prose(text)}</div>')
        case Note(text):
            return f'<p class="note">{escape(text)}</p>\n'
        case Collapsed(label, detail, sections, status):
            summary = f"<b>{escape(label)}</b><code>{escape(detail)}</code>"
            if status:
                summary += f'<span class="badge{" failed" if status == "failed" else ""}">{status}</span>'
            captions = (f'<p class="caption">{caption}</p>' if caption else "" for caption, _ in sections)
            body = (caption + literal(text) for caption, (_, text) in zip(captions, sections, strict=True))
            return _details(summary, "".join(body))


def _details(summary: str, body: str) -> str:
    return f'<details class="step"><summary>{summary}</summary><div>{body}</div></details>\n'
