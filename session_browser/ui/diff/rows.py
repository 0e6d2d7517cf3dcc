"""Turns diffs into the rows that the view paints: headings, code, hidden context and comments."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest
from typing import NamedTuple

import charset_normalizer

from session_browser.diff.lines import ignoring_whitespace, split
from session_browser.diff.net import comparable
from session_browser.domain.annotations import Comment
from session_browser.domain.changes import Hunk
from session_browser.domain.text import count, visible
from session_browser.ui.backend.views import FileDiff

MAX_COLUMNS = 2000  # characters shown of one line
NO_HUNK = -1
CONTEXT_STEP = 20  # unchanged lines shown by one click
MAX_CONTEXT = 10_000  # and by one command, which must not stall the window
_HUGE_LINES, _HUGE_BYTES = 50_000, 8 * 2**20
_MAX_COMPARED_PAIRS = 400
# In order of preference. Latin-1 accepts any bytes, so there is always a result.
_ENCODINGS = ["utf_8", "cp1252", "latin_1"]


@dataclass(slots=True)
class Line:
    raw: bytes  # with its marker and line end
    old: int | None  # its index on each side, counted from the hunk where the record has no positions
    new: int | None
    at: int = -1  # its index in its hunk, if it is a change
    partner: "Line | None" = None  # the line that it replaced, or that replaced it

    @property
    def marker(self) -> str:
        return chr(self.raw[0])


Cells = tuple[Line | None, ...]  # one per column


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
    cells: Cells = ()
    note: str = ""
    starts_change: bool = False
    hidden: range = range(0)
    comment: Comment | None = None

    def starts_in(self, lines: range) -> bool:
        """Whether this is a gap, or a line of context, that starts within these lines."""
        if self.hidden:
            return self.hidden.start in lines
        return self.hunk == NO_HUNK and any(line and (line.new or 0) in lines for line in self.cells)

    def same_content(self, other: "Row") -> bool:
        """Whether both rows show the same thing, in two layouts of a diff."""
        if (self.kind, self.file, self.hunk) != (other.kind, other.file, other.hunk):
            return False
        if self.cells:
            lines = [(line.old, line.new) for line in other.cells if line]
            return any((line.old, line.new) in lines for line in self.cells if line)
        if self.comment and other.comment:
            return self.comment.id == other.comment.id
        return self.hidden == other.hidden


class LinePosition(NamedTuple):
    """Identifies a line of one file's diff, in any layout."""

    removed: bool
    at: int  # on the old side if removed, else on the new
    hunk: int = NO_HUNK  # only where the record has no positions, so that `at` counts from the hunk


class PlacedComment(NamedTuple):
    comment: Comment
    file: int
    position: LinePosition | None  # None if its line is not in this diff


class Gap(NamedTuple):
    """The unchanged lines between two hunks. They never become part of a hunk."""

    lines: range  # indexes on the new side
    old_offset: int  # add it to get the old side's


@dataclass
class _WhitespaceIgnored(FileDiff):
    filtered_hunks: frozenset[int] = frozenset()


class Layout:
    """The rows of a diff. They are cached by file, so that a change to one file rebuilds only its rows."""

    def __init__(self, files: Sequence[FileDiff] = (), split: bool = False) -> None:
        self.files, self.split = files, split
        self._allowed_huge: set[str] = set()
        self.folded: Collection[str] = ()  # paths
        self._context: dict[tuple[str, int], list[range]] = defaultdict(list)
        self._comments: dict[int, list[PlacedComment]] = {}
        self._rows: dict[int, list[Row]] = {}
        self._hunks: dict[tuple[int, int], list[Row]] = {}

    def inherit(self, earlier: "Layout") -> None:
        """Keep what the user has expanded in an earlier layout."""
        self._allowed_huge, self._context = earlier._allowed_huge, earlier._context
        self.folded = earlier.folded
        self._rows.clear()
        if earlier.files is self.files:
            self._comments = earlier._comments

    def allow_huge(self, file: int) -> None:
        self._allowed_huge.add(self.files[file].change.path)
        self._rows.clear()

    def context(self, file: int) -> list[range]:
        """The unchanged lines that the user has expanded."""
        return self._context[self.files[file].change.path, self.files[file].first_hunk]

    def set_context(self, file: int, lines: list[range]) -> None:
        self.context(file)[:] = lines
        self._rows.pop(file, None)

    def set_comments(self, comments: Sequence[PlacedComment]) -> bool:
        """Returns whether any row changes."""
        before, self._comments = self._comments, {}
        for placed in comments:
            self._comments.setdefault(placed.file, []).append(placed)
        changed = [
            file for file in {*before, *self._comments} if before.get(file) != self._comments.get(file)
        ]
        for file in changed:
            self._rows.pop(file, None)
        return bool(changed)

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        for at in range(len(self.files)):
            if self.files[at].change.path in self.folded:
                rows.append(Row(RowKind.FILE, at, note=f"{self.files[at].change.path}, folded"))
                continue
            if at not in self._rows:
                self._rows[at] = self._with_comments(at, self._file_rows(at))
            rows += self._rows[at]
        return rows

    def _file_rows(self, at: int) -> list[Row]:
        file = self.files[at]
        rows = [Row(RowKind.FILE, at), *(Row(RowKind.NOTE, at, note=note) for note in file.notes)]
        lines = sum(len(hunk.lines) for hunk in file.hunks)
        size = sum(sum(map(len, hunk.lines)) for hunk in file.hunks)
        if (lines > _HUGE_LINES or size > _HUGE_BYTES) and file.change.path not in self._allowed_huge:
            note = f"This diff is very large ({count(lines, 'line')}, {size / 2**20:.1f} MB). Show it anyway"
            return [*rows, Row(RowKind.HUGE, at, note=note)]

        gaps = _gaps(file)
        positions = [placed.position for placed in self._comments.get(at, ())]
        commented = [position.at for position in positions if position and not position.removed]
        # A commented line is always shown, with a neighbour on each side.
        shown = [range(line - 1, line + 2) for line in commented if any(line in gap.lines for gap in gaps)]
        shown += self.context(at)
        text = new_lines(file) if gaps and shown else []
        for number in range(len(file.hunks) + 1):
            if gaps:
                rows += self._gap_rows(at, gaps[number], shown, text)
            if number < len(file.hunks):
                rows += self._hunk_rows(at, number, keep_lines=bool(shown or commented))
        return rows

    def _hunk_rows(self, at: int, number: int, keep_lines: bool) -> list[Row]:
        """A hunk with only ignored whitespace changes shrinks to its bar, unless `keep_lines`."""
        file = self.files[at]
        if (at, number) not in self._hunks:
            hunk = file.hunks[number]
            self._hunks[at, number] = [
                Row(RowKind.HUNK, at, number, note=_hunk_title(hunk)),
                *(
                    Row(RowKind.CODE, at, number, cells, "", first)
                    for cells, first in _cells(hunk, self.split)
                ),
            ]
        rows = self._hunks[at, number]
        if not hides_changes(file, number) or any(row.starts_change for row in rows):
            return rows
        bar, *code = rows
        bar = bar._replace(note=f"{bar.note}: only whitespace changed")
        return [bar, *code] if keep_lines else [bar]

    def _gap_rows(self, at: int, gap: Gap, shown: list[range], text: list[bytes]) -> Iterator[Row]:
        for lines, is_shown in _split_gap(gap.lines, shown):
            if not is_shown:
                yield Row(RowKind.GAP, at, note=count(len(lines), "unchanged line"), hidden=lines)
                continue
            for new, raw in enumerate(text[lines.start : lines.stop], start=lines.start):
                line = Line(b" " + raw, new + gap.old_offset, new)
                yield Row(RowKind.CODE, at, cells=(line, line) if self.split else (line,))

    def _with_comments(self, at: int, rows: list[Row]) -> list[Row]:
        """Each comment goes under its line, or under the file's heading if the line is not shown."""
        if at not in self._comments:
            return rows
        pending: dict[LinePosition | None, list[Comment]] = defaultdict(list)
        for placed in self._comments[at]:
            pending[placed.position].append(placed.comment)
        result = []
        for row in rows:
            result.append(row)
            for line in filter(None, row.cells):
                for comment in pending.pop(_position_of(self.files[at], row.hunk, line), ()):
                    result.append(Row(RowKind.COMMENT, at, row.hunk, comment=comment))
        result[1:1] = [
            Row(RowKind.COMMENT, at, note="not shown in this diff", comment=comment)
            for comments in pending.values()
            for comment in comments
        ]
        return result


def line_text(raw: bytes) -> str:
    """A line without its line end, and with its control characters made visible."""
    return visible(_decoded(raw.removesuffix(b"\r\n" if raw.endswith(b"\r\n") else b"\n")))


def line_texts(lines: Sequence[bytes]) -> list[str]:
    """Much quicker than one at a time."""
    return [visible(line) for line in _decoded(b"".join(lines)).replace("\r\n", "\n").split("\n")]


def _decoded(raw: bytes) -> str:
    # With no sample to score, the first encoding that fits wins. Scoring one short line misreads UTF-8.
    matches = charset_normalizer.from_bytes(
        raw, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return str(matches.best())


def without_whitespace(files: Sequence[FileDiff]) -> list[FileDiff]:
    """The diffs with whitespace changes hidden. Hunks keep their numbers, and files their line counts."""
    shown: list[FileDiff] = []
    for file in files:
        filtered = [ignoring_whitespace(hunk) for hunk in file.hunks]
        hunks = [new or hunk for new, hunk in zip(filtered, file.hunks, strict=True)]
        numbers = frozenset(number for number, new in enumerate(filtered) if new)
        shown.append(_WhitespaceIgnored(**vars(replace(file, hunks=hunks)), filtered_hunks=numbers))
    return shown


def hides_changes(file: FileDiff, hunk: int) -> bool:
    """Whether the hunk has whitespace changes that are not shown."""
    return isinstance(file, _WhitespaceIgnored) and hunk in file.filtered_hunks


def has_context(file: FileDiff) -> bool:
    """Whether the lines between the file's hunks are known."""
    return file.change.before.whole and file.change.after.whole and bool(file.hunks)


def has_line_numbers(file: FileDiff, hunk: int) -> bool:
    return hunk == NO_HUNK or file.hunks[hunk].new_start is not None


def new_lines(file: FileDiff) -> list[bytes]:
    _, after = comparable(file.change.before, file.change.after)
    return split(after)


def lines_to_expand(file: FileDiff, hidden: range, size: int) -> list[range]:
    """`size` lines at each end of `hidden` that touches shown lines, or all of it if that is no more."""
    if len(hidden) <= 2 * size:
        return [hidden]
    ends = []
    if hidden.start > 0:
        ends.append(hidden[:size])
    if hidden.stop < _line_count(file):
        ends.append(hidden[-size:])
    return ends


def _line_count(file: FileDiff) -> int:
    data = file.change.after.data
    newlines = data.count(b"\n")
    return newlines + 1 if data and not data.endswith(b"\n") else newlines


def _gaps(file: FileDiff) -> list[Gap]:
    """One above each hunk and one below the last, empty ones included."""
    if not has_context(file):
        return []
    gaps, at, old_offset = [], 0, 0
    for hunk in file.hunks:
        start = hunk.new_start or 0
        gaps.append(Gap(range(at, start), old_offset))
        at = start + len(hunk.new)
        old_offset = (hunk.old_start or 0) + len(hunk.old) - at
    return [*gaps, Gap(range(at, _line_count(file)), old_offset)]


def _split_gap(gap: range, shown: Iterable[range]) -> Iterator[tuple[range, bool]]:
    """The gap as consecutive ranges, each with whether it is shown."""
    at = gap.start
    for each in sorted(shown, key=lambda lines: lines.start):
        if part := range(max(at, each.start), min(gap.stop, each.stop)):
            if part.start > at:
                yield range(at, part.start), False
            yield part, True
            at = part.stop
    if at < gap.stop:
        yield range(at, gap.stop), False


def _position_of(file: FileDiff, hunk: int, line: Line) -> LinePosition:
    counted_from = NO_HUNK if has_line_numbers(file, hunk) else hunk
    if line.new is None:
        return LinePosition(True, line.old or 0, counted_from)
    return LinePosition(False, line.new, counted_from)


def _hunk_title(hunk: Hunk) -> str:
    start, size = hunk.new_start, len(hunk.new)
    if not size:
        start, size = hunk.old_start, len(hunk.lines)
    if start is None:
        return "Position not recorded"
    return f"Line {start + 1}" if size == 1 else f"Lines {start + 1}–{start + size}"


def _cells(hunk: Hunk, split: bool) -> Iterator[tuple[Cells, bool]]:
    """Each row's cells, and whether the row starts a run of changed lines."""
    old, new = hunk.old_start or 0, hunk.new_start or 0
    removed: list[Line] = []
    added: list[Line] = []
    for at, raw in enumerate(hunk.lines):
        if raw[:1] == b"-":
            removed.append(Line(raw, old, None, at))
            old += 1
        elif raw[:1] == b"+":
            added.append(Line(raw, None, new, at))
            new += 1
        else:
            if removed or added:
                yield from _changed_cells(removed, added, split)
                removed, added = [], []
            line = Line(raw, old, new)
            yield (line, line) if split else (line,), False
            old, new = old + 1, new + 1
    yield from _changed_cells(removed, added, split)


def _changed_cells(removed: list[Line], added: list[Line], split: bool) -> Iterator[tuple[Cells, bool]]:
    for before, after in _partners(removed, added):
        before.partner, after.partner = after, before
    groups = zip_longest(removed, added) if split else zip(removed + added)
    return ((cells, index == 0) for index, cells in enumerate(groups))


def _partners(removed: list[Line], added: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Pair lines in order. In a small, uneven change, pair those that share the most words."""
    if len(removed) == len(added) or len(removed) * len(added) > _MAX_COMPARED_PAIRS:
        yield from zip(removed, added, strict=False)
        return
    at = 0
    for before in removed:
        words = set(before.raw[1:].split())
        scores = [len(words.intersection(after.raw[1:].split())) for after in added[at:]]
        if best := max(scores, default=0):
            at += scores.index(best) + 1
            yield before, added[at - 1]
