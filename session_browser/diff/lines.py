"""Computes and parses line diffs. libgit2 computes them, so they agree with git's."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from session_browser.domain.changes import Hunk

BOM = b"\xef\xbb\xbf"
CONTEXT = 3
_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")


class Span(NamedTuple):
    """Old lines `[old_start, old_end)` became new lines `[new_start, new_end)`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split(data: bytes) -> list[bytes]:
    """Lines with their ends. Only LF ends a line: a lone CR or a form feed is content."""
    if b"\r" not in data:
        return data.splitlines(keepends=True)
    *lines, rest = data.split(b"\n")
    return [line + b"\n" for line in lines] + ([rest] if rest else [])


def is_binary(data: bytes) -> bool:
    """Git's rule: a NUL near the start."""
    return b"\0" in data[:8000]


def normalise(data: bytes) -> bytes:
    """The form in which some agents record text."""
    return with_lf(data.removeprefix(BOM))


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data  # looking for one byte is far quicker


def count_changed(old: bytes, new: bytes) -> tuple[int, int]:
    """Lines added and removed. Most edits replace one run of lines with others, which needs no diff."""
    removed, added = split(old), split(new)
    for _ in range(2):  # the equal lines at the end, and then those at the start
        removed.reverse()
        added.reverse()
        equal = next(compress(count(), map(ne, removed, added)), min(len(removed), len(added)))
        del removed[:equal], added[:equal]
    if set(removed).isdisjoint(added):
        return len(added), len(removed)
    changed = spans(old, new)
    return sum(s.new_end - s.new_start for s in changed), sum(s.old_end - s.old_start for s in changed)


def spans(old: bytes, new: bytes) -> list[Span]:
    if old == new:
        return []
    # Imported late: it costs about 100 ms, and most commands never diff.
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    found = []
    for hunk in Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT, context_lines=0).hunks:
        # An empty range is numbered by the line above it.
        old_start = hunk.old_start - bool(hunk.old_lines)
        new_start = hunk.new_start - bool(hunk.new_lines)
        found.append(Span(old_start, old_start + hunk.old_lines, new_start, new_start + hunk.new_lines))
    return found


def diff(old: bytes, new: bytes, context: int = CONTEXT) -> list[Hunk]:
    return group(split(old), split(new), spans(old, new), context)


def as_git_shows(old: bytes, new: bytes) -> list[Hunk]:
    """`git diff` slides an ambiguous hunk to where indentation makes it read best. Merges do not."""
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    return list(parse_hunks(Patch.create_from(old, new, flag=flags).data)) if old != new else []


def group(old: Sequence[bytes], new: Sequence[bytes], changed: Iterable[Span], context: int) -> list[Hunk]:
    """Join spans whose contexts touch into hunks."""
    runs: list[list[Span]] = []
    for span in changed:
        if runs and span.old_start - runs[-1][-1].old_end <= 2 * context:
            runs[-1].append(span)
        else:
            runs.append([span])
    hunks = []
    for run in runs:
        start = at = max(0, run[0].old_start - context)
        lines: list[bytes] = []
        for span in run:
            lines += [b" " + line for line in old[at : span.old_start]]
            lines += [b"-" + line for line in old[span.old_start : span.old_end]]
            lines += [b"+" + line for line in new[span.new_start : span.new_end]]
            at = span.old_end
        lines += [b" " + line for line in old[at : at + context]]
        hunks.append(Hunk(start, start + run[0].new_start - run[0].old_start, tuple(lines)))
    return hunks


def count_lines(hunks: Iterable[Hunk]) -> tuple[int, int]:
    """Lines added and removed."""
    markers = b"".join(line[:1] for hunk in hunks for line in hunk.lines)
    return markers.count(b"+"), markers.count(b"-")


def untab(line: bytes) -> bytes:
    """The line as a vague hunk would show it: each leading tab as two spaces."""
    text = line.lstrip(b"\t")
    return b"  " * (len(line) - len(text)) + text


def ignoring_whitespace(hunk: Hunk) -> Hunk | None:
    """For display only: lines that differ in whitespace alone become context. None if there are none."""
    old, new = hunk.old, hunk.new
    if not (old and new):
        return None
    shown: list[bytes] = []
    at = 0
    for span in spans(_squeezed(old), _squeezed(new)):
        shown += [b" " + line for line in new[at : span.new_start]]
        shown += [b"-" + line for line in old[span.old_start : span.old_end]]
        shown += [b"+" + line for line in new[span.new_start : span.new_end]]
        at = span.new_end
    shown += [b" " + line for line in new[at:]]
    result = Hunk(hunk.old_start, hunk.new_start, tuple(shown))
    return result if sum(count_lines([result])) < sum(count_lines([hunk])) else None


def _squeezed(text: list[bytes]) -> bytes:
    return b"".join(b"".join(line.split()) + b"\n" for line in text)


def parse_hunks(text: bytes) -> tuple[Hunk, ...]:
    """The hunks of one file's diff, keeping CRs. Raises ValueError if one is not the size it claims."""
    hunks = []
    lines = split(text)
    at = 0
    while at < len(lines):
        header = _HEADER.match(lines[at])
        at += 1
        if header:
            old_start, old_size, new_start, new_size = (int(number) for number in header.groups(b"1"))
            body, at = _body(lines, at, old_size, new_size)
            hunks.append(Hunk(old_start - bool(old_size), new_start - bool(new_size), body))
    return tuple(hunks)


def _body(lines: list[bytes], at: int, old: int, new: int) -> tuple[tuple[bytes, ...], int]:
    body: list[bytes] = []
    while old or new:
        line = lines[at] if at < len(lines) else b"?"
        line = b" \n" if line == b"\n" else line  # some tools trim an empty context line
        old -= line[:1] in b" -"
        new -= line[:1] in b" +"
        if line[:1] not in b" -+" or old < 0 or new < 0:
            raise ValueError("a hunk does not have the lines that its header counts")
        at += 1
        if at < len(lines) and lines[at].startswith(b"\\"):
            body.append(line.removesuffix(b"\n"))
            at += 1
        else:
            body.append(line if line.endswith(b"\n") else line + b"\n")
    return tuple(body), at


def only_lines(hunk: Hunk, chosen: Collection[int]) -> Hunk:
    """A hunk with the same new side, in which only these of its lines are changes."""
    lines = [
        line if at in chosen else b" " + line[1:]
        for at, line in enumerate(hunk.lines)
        if at in chosen or line[:1] != b"-"
    ]
    # A removed last line may lack the end that it needs above a line that stays.
    stays = max((at for at, line in enumerate(lines) if line[:1] == b" "), default=0)
    end = b"\r\n" if any(line.endswith(b"\r\n") for line in lines) else b"\n"
    lines[:stays] = [line + end * (line[:1] == b"-" and line[-1:] != b"\n") for line in lines[:stays]]
    kept = [at for at, line in enumerate(hunk.lines) if at in chosen or line[:1] != b"-"]
    vague = tuple(place for place, at in enumerate(kept) if at in hunk.vague)
    return Hunk(hunk.old_start, hunk.new_start, tuple(lines), vague)
