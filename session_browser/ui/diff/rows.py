"""Turns diffs into the rows that the view paints, in one column or two."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import zip_longest
from typing import NamedTuple

from session_browser.domain.annotations import Comment
from session_browser.domain.changes import Hunk
from session_browser.domain.text import visible

MAX_COLUMNS = 2000
NO_HUNK = -1


@dataclass(slots=True)
class Line:
    raw: bytes  # with its marker and line end
    old: int | None  # its index on each side, counted from the hunk where the record has no positions
    new: int | None
    partner: "Line | None" = None  # the line that it replaced, or that replaced it

    @property
    def marker(self) -> str:
        return chr(self.raw[0])


def line_text(raw: bytes) -> str:
    """A line without its end, one character for one, whatever its encoding."""
    raw = raw.removesuffix(b"\r\n") if raw.endswith(b"\r\n") else raw.removesuffix(b"\n")
    try:
        return visible(raw.decode())
    except UnicodeDecodeError:
        return visible(raw.decode("cp1252", errors="replace"))


class RowKind(Enum):
    FILE = auto()
    NOTE = auto()
    HUGE = auto()  # a note that can be clicked to show the diff after all
    HUNK = auto()
    CODE = auto()
    GAP = auto()  # stands for unchanged lines that can be shown
    COMMENT = auto()


class Row(NamedTuple):
    kind: RowKind
    file: int
    hunk: int = NO_HUNK
    cells: tuple[Line | None, ...] = ()
    note: str = ""
    starts_change: bool = False
    hidden: range = range(0)
    comment: Comment | None = None

    def starts_in(self, lines: range) -> bool:
        """For a gap or a line of one."""
        if self.hidden:
            return self.hidden.start in lines
        return self.hunk == NO_HUNK and any(line and (line.new or 0) in lines for line in self.cells)

    def is_like(self, other: "Row") -> bool:
        """Whether both show the same thing, in two layouts of a diff."""
        if self[:3] != other[:3]:
            return False
        if self.cells:
            lines = [(line.old, line.new) for line in other.cells if line]
            return any((line.old, line.new) in lines for line in self.cells if line)
        return self.hidden == other.hidden and (self.comment and self.comment.id) == (
            other.comment and other.comment.id
        )


def hunk_rows(hunk: Hunk, file: int, number: int, split: bool) -> list[Row]:
    code = (Row(RowKind.CODE, file, number, cells, "", first) for cells, first in _cells(hunk, split))
    return [Row(RowKind.HUNK, file, number, note=_extent(hunk)), *code]


def _extent(hunk: Hunk) -> str:
    size = len(hunk.new)
    start, size = (hunk.new_start, size) if size else (hunk.old_start, len(hunk.lines))
    if start is None:
        return "Position not recorded"
    return f"Line {start + 1}" if size == 1 else f"Lines {start + 1}–{start + size}"


def _cells(hunk: Hunk, split: bool) -> Iterator[tuple[tuple[Line | None, ...], bool]]:
    old, new = hunk.old_start or 0, hunk.new_start or 0
    removed: list[Line] = []
    added: list[Line] = []
    for raw in (*hunk.lines, b""):
        if raw[:1] == b"-":
            removed.append(Line(raw, old, None))
            old += 1
        elif raw[:1] == b"+":
            added.append(Line(raw, None, new))
            new += 1
        else:
            if removed or added:
                yield from _changed(removed, added, split)
                removed, added = [], []
            if raw:
                yield (Line(raw, old, new),) * (1 + split), False
                old, new = old + 1, new + 1


def _changed(
    removed: list[Line], added: list[Line], split: bool
) -> Iterator[tuple[tuple[Line | None, ...], bool]]:
    for before, after in _partners(removed, added):
        before.partner, after.partner = after, before
    groups = zip_longest(removed, added) if split else zip(removed + added)
    return ((cells, index == 0) for index, cells in enumerate(groups))


def _partners(removed: list[Line], added: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Pair lines in order; in a small, uneven change, give each removed line its likest successor."""
    if len(removed) == len(added) or len(removed) * len(added) > 400:
        yield from zip(removed, added, strict=False)
        return
    at = 0
    for before in removed:
        words = set(before.raw[1:].split())
        scores = [len(words.intersection(after.raw[1:].split())) for after in added[at:]]
        if best := max(scores, default=0):
            at += scores.index(best) + 1
            yield before, added[at - 1]
