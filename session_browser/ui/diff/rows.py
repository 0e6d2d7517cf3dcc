"""Turns diffs into the rows that the view paints, in one column or two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import zip_longest
from typing import NamedTuple

from session_browser.api.views import FileDiff
from session_browser.domain.changes import Hunk
from session_browser.domain.text import count, visible

MAX_COLUMNS = 2000
_HUGE_LINES, _HUGE_BYTES = 50_000, 8 * 2**20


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


class Row(NamedTuple):
    kind: RowKind
    file: int
    hunk: int = 0
    cells: tuple[Line | None, ...] = ()
    note: str = ""
    starts_change: bool = False


def build_rows(files: Sequence[FileDiff], split: bool, forced: set[str]) -> list[Row]:
    rows: list[Row] = []
    for at, file in enumerate(files):
        rows.append(Row(RowKind.FILE, at))
        rows += [Row(RowKind.NOTE, at, note=note) for note in file.notes]
        lines = sum(len(hunk.lines) for hunk in file.hunks)
        size = sum(sum(map(len, hunk.lines)) for hunk in file.hunks)
        if (lines > _HUGE_LINES or size > _HUGE_BYTES) and file.change.path not in forced:
            note = f"This diff is very large ({count(lines, 'line')}, {size / 2**20:.1f} MB). Show it anyway"
            rows.append(Row(RowKind.HUGE, at, note=note))
            continue
        for number, hunk in enumerate(file.hunks):
            rows.append(Row(RowKind.HUNK, at, number, note=_extent(hunk)))
            rows += [Row(RowKind.CODE, at, number, cells, "", first) for cells, first in _cells(hunk, split)]
    return rows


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
