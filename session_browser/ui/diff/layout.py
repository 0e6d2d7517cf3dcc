"""Which rows a diff has: its hunks, the context that was asked for, and comments under their lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from session_browser.api.views import FileDiff
from session_browser.domain.annotations import Comment
from session_browser.domain.text import count
from session_browser.ui.diff import context
from session_browser.ui.diff.rows import NO_HUNK, Line, Row, RowKind, hunk_rows
from session_browser.ui.diff.whitespace import hides_changes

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
        gaps = context.gaps(file)
        wanted = [range(s.at - 1, s.at + 2) for s in spots if any(s.at in gap for gap, _ in gaps)]
        wanted += self.shown(at)
        text = context.new_lines(file) if gaps and wanted else []
        for number in range(len(file.hunks) + 1):
            if gaps:
                rows += self._gap_rows(at, *gaps[number], wanted, text)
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
        for lines, is_shown in context.pieces(gap, shown):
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
