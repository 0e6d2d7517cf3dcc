"""Turns diffs into the rows that the view paints, in one column or two."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest
from typing import NamedTuple

from session_browser.diff.lines import ignoring_whitespace, split
from session_browser.diff.net import comparable
from session_browser.domain.annotations import Comment
from session_browser.domain.changes import Hunk
from session_browser.domain.text import count, visible
from session_browser.ui.backend.views import FileDiff

# Diffs with changes of whitespace left out. Hunks keep their places and numbers, and counts stay true.


@dataclass
class _Filtered(FileDiff):
    altered: frozenset[int] = frozenset()


def without_whitespace(files: Sequence[FileDiff]) -> list[FileDiff]:
    shown: list[FileDiff] = []
    for file in files:
        filtered = [ignoring_whitespace(hunk) for hunk in file.hunks]
        hunks = [new or hunk for new, hunk in zip(filtered, file.hunks, strict=True)]
        altered = frozenset(at for at, new in enumerate(filtered) if new)
        shown.append(_Filtered(**vars(replace(file, hunks=hunks)), altered=altered))
    return shown


def hides_changes(file: FileDiff, hunk: int) -> bool:
    return isinstance(file, _Filtered) and hunk in file.altered


# The unchanged lines between hunks, where the whole file is known. They never become part of a hunk.

STEP = 20  # lines shown by one click
MOST = 10_000  # and by one command, which must not stall the window


def has_context(file: FileDiff) -> bool:
    return file.change.before.whole and file.change.after.whole and bool(file.hunks)


def new_lines(file: FileDiff) -> list[bytes]:
    return split(comparable(file.change.before, file.change.after)[1])


def gaps(file: FileDiff) -> list[tuple[range, int]]:
    """Above each hunk and below the last: indexes on the new side, and how far the old side's are ahead."""
    if not has_context(file):
        return []
    found, at, ahead = [], 0, 0
    for hunk in file.hunks:
        start = hunk.new_start or 0
        found.append((range(at, start), ahead))
        at = start + len(hunk.new)
        ahead = (hunk.old_start or 0) + len(hunk.old) - at
    data = file.change.after.data
    return [*found, (range(at, data.count(b"\n") + (data[-1:] not in b"\n")), ahead)]


def pieces(gap: range, shown: Iterable[range]) -> Iterator[tuple[range, bool]]:
    """The gap cut into stretches, each with whether it is shown."""
    at = gap.start
    for each in sorted(shown, key=lambda lines: lines.start):
        if part := range(max(at, each.start), min(gap.stop, each.stop)):
            if part.start > at:
                yield range(at, part.start), False
            yield part, True
            at = part.stop
    if at < gap.stop:
        yield range(at, gap.stop), False


def edges(file: FileDiff, hidden: range, size: int) -> list[range]:
    """The ends of a hidden stretch that touch lines on show, or all of it if little would be left."""
    if len(hidden) <= 2 * size:
        return [hidden]
    top = [hidden[:size]] if hidden.start else []
    return top + ([hidden[-size:]] if hidden.stop < gaps(file)[-1][0].stop else [])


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


# Which rows a diff has: its hunks, the context that was asked for, and comments under their lines.

_HUGE_LINES, _HUGE_BYTES = 50_000, 8 * 2**20


class Spot(NamedTuple):
    """A line of one file's diff."""

    removed: bool
    at: int  # on the old side if removed, else on the new
    hunk: int = NO_HUNK  # only where the record has no positions, so that `at` counts from the hunk


class Pin(NamedTuple):
    comment: Comment
    file: int
    spot: Spot | None  # None if its line is not in this diff


def spot_of(file: FileDiff, hunk: int, line: Line) -> Spot:
    placed = hunk == NO_HUNK or file.hunks[hunk].new_start is not None
    at = line.old if line.new is None else line.new
    return Spot(line.new is None, at or 0, NO_HUNK if placed else hunk)


class Layout:
    """Keeps each file's rows, so that a change to one does not cost the others."""

    def __init__(self, files: Sequence[FileDiff] = (), split: bool = False) -> None:
        self.files, self.split = files, split
        self._forced: set[str] = set()
        self._shown: dict[tuple[str, int], list[range]] = defaultdict(list)
        self._pins: dict[int, list[Pin]] = {}
        self._rows: dict[int, list[Row]] = {}
        self._hunks: dict[tuple[int, int], list[Row]] = {}

    def inherit(self, earlier: "Layout") -> None:
        self._forced, self._shown = earlier._forced, earlier._shown
        self._rows.clear()
        if earlier.files is self.files:
            self._pins = earlier._pins

    def force(self, file: int) -> None:
        self._forced.add(self.files[file].change.path)
        self._rows.clear()

    def shown(self, file: int) -> list[range]:
        return self._shown[self.files[file].change.path, self.files[file].first_hunk]

    def show(self, file: int, lines: list[range]) -> None:
        self.shown(file)[:] = lines
        self._rows.pop(file, None)

    def pin(self, pins: Sequence[Pin]) -> bool:
        """Whether that changes anything."""
        before, self._pins = self._pins, {}
        for pin in pins:
            self._pins.setdefault(pin.file, []).append(pin)
        changed = [file for file in {*before, *self._pins} if before.get(file) != self._pins.get(file)]
        for file in changed:
            self._rows.pop(file, None)
        return bool(changed)

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        for at in range(len(self.files)):
            if at not in self._rows:
                self._rows[at] = self._with_comments(at, self._file_rows(at))
            rows += self._rows[at]
        return rows

    def _file_rows(self, at: int) -> list[Row]:
        file = self.files[at]
        rows = [Row(RowKind.FILE, at), *(Row(RowKind.NOTE, at, note=note) for note in file.notes)]
        lines = sum(len(hunk.lines) for hunk in file.hunks)
        size = sum(sum(map(len, hunk.lines)) for hunk in file.hunks)
        if (lines > _HUGE_LINES or size > _HUGE_BYTES) and file.change.path not in self._forced:
            note = f"This diff is very large ({count(lines, 'line')}, {size / 2**20:.1f} MB). Show it anyway"
            return [*rows, Row(RowKind.HUGE, at, note=note)]
        spots = [pin.spot for pin in self._pins.get(at, ()) if pin.spot and not pin.spot.removed]
        unchanged = gaps(file)
        wanted = [range(s.at - 1, s.at + 2) for s in spots if any(s.at in gap for gap, _ in unchanged)]
        wanted += self.shown(at)
        text = new_lines(file) if unchanged and wanted else []
        for number in range(len(file.hunks) + 1):
            if unchanged:
                rows += self._gap_rows(at, *unchanged[number], wanted, text)
            if number < len(file.hunks):
                rows += self._hunk_rows(at, number, whole=bool(wanted or spots))
        return rows

    def _hunk_rows(self, at: int, number: int, whole: bool) -> list[Row]:
        file = self.files[at]
        if (at, number) not in self._hunks:
            self._hunks[at, number] = hunk_rows(file.hunks[number], at, number, self.split)
        rows = self._hunks[at, number]
        if hides_changes(file, number) and not any(row.starts_change for row in rows):
            return [
                rows[0]._replace(note=f"{rows[0].note}: only whitespace changed"),
                *(rows[1:] if whole else ()),
            ]
        return rows

    def _gap_rows(
        self, at: int, gap: range, ahead: int, shown: list[range], text: list[bytes]
    ) -> Iterator[Row]:
        for lines, is_shown in pieces(gap, shown):
            if not is_shown:
                yield Row(RowKind.GAP, at, note=count(len(lines), "unchanged line"), hidden=lines)
                continue
            for new, raw in enumerate(text[lines.start : lines.stop], start=lines.start):
                yield Row(RowKind.CODE, at, cells=(Line(b" " + raw, new + ahead, new),) * (1 + self.split))

    def _with_comments(self, at: int, rows: list[Row]) -> list[Row]:
        if at not in self._pins:
            return rows
        waiting: dict[Spot | None, list[Comment]] = defaultdict(list)
        for pin in self._pins[at]:
            waiting[pin.spot].append(pin.comment)
        result = []
        for row in rows:
            result.append(row)
            for line in filter(None, row.cells):
                for comment in waiting.pop(spot_of(self.files[at], row.hunk, line), ()):
                    result.append(Row(RowKind.COMMENT, at, row.hunk, comment=comment))
        adrift = (comment for comments in waiting.values() for comment in comments)
        result[1:1] = [
            Row(RowKind.COMMENT, at, note="not shown in this diff", comment=each) for each in adrift
        ]
        return result
