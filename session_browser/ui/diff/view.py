"""Paints diffs: file headings that stay in sight, hunk bars, notes and wrapped code."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFocusEvent,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import QApplication

from session_browser.domain.changes import Change
from session_browser.domain.text import one_line
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff import code, rows
from session_browser.ui.diff.code import CodeCell, Colouring
from session_browser.ui.diff.rows import (
    MAX_COLUMNS,
    NO_HUNK,
    Layout,
    Line,
    Row,
    RowKind,
    hides_changes,
    line_text,
)
from session_browser.ui.lists import VirtualView
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.widgets import Strip

FILE_HEIGHT = 34
_HEIGHTS = {
    RowKind.FILE: FILE_HEIGHT,
    RowKind.HUNK: 26,
    RowKind.GAP: 24,
    RowKind.COMMENT: 60,
    RowKind.NOTE: 36,
    RowKind.HUGE: 36,
}
_KEPT_ROWS = 400
_WRAPPED = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap
_END = 2**30


class Selection(NamedTuple):
    """From one (row, character) to another, within one column."""

    column: int
    anchor: tuple[int, int]
    focus: tuple[int, int]

    def within(self, row: int) -> tuple[int, int] | None:
        first, last = sorted((self.anchor, self.focus))
        if first == last or not first[0] <= row <= last[0]:
            return None
        return first[1] if row == first[0] else 0, last[1] if row == last[0] else _END

    def to_row(self, row: int) -> "Selection":
        """Whole lines, from the anchor's to this one."""
        down = row >= self.anchor[0]
        return Selection(self.column, (self.anchor[0], 0 if down else _END), (row, _END if down else 0))


def file_name(change: Change) -> str:
    return one_line(f"{change.original_path} → {change.path}" if change.original_path else change.path, 400)


class DiffCanvas(VirtualView):
    rows_replaced = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.files: Sequence[FileDiff] = ()
        self.rows: list[Row] = []
        self.split = False
        self.revertible = False
        self.selection: Selection | None = None
        self.cursor_row: int | None = None  # the line that the keyboard is on
        self.cursor_column = 1  # side by side
        self.hovered_row: int | None = None
        self.colouring = Colouring(self)
        self.colouring.advanced.connect(self.viewport().update)
        self.arrangement = Layout()
        self._cells: dict[int, list[CodeCell | None]] = {}
        self._number_width = 0

    def show_files(self, files: Sequence[FileDiff], *, keep_place: bool = False) -> None:
        self.show_layout(Layout(files, self.split), keep_place=keep_place)

    def show_layout(self, layout: Layout, *, keep_place: bool = False) -> None:
        """One whose rows may have been built on another thread."""
        earlier = self.arrangement
        self.arrangement = layout if layout.split == self.split else Layout(layout.files, self.split)
        if keep_place:
            self.arrangement.inherit(earlier)
        self.rearrange(keep_place=keep_place)

    def set_split(self, split: bool) -> None:
        self.split = split
        self.show_files(self.files, keep_place=True)

    def show_anyway(self, file: int) -> None:
        self.arrangement.force(file)
        self.rearrange()

    def rearrange(self, *, keep_place: bool = True) -> None:
        """The cursor's line, or else the top one, stays where it is on the screen."""
        before, cursor = self.rows, self.cursor_row if keep_place else None
        tops = {row: rect.top() for row, rect in self.visible_rows()} if keep_place else {}
        if self.files is not self.arrangement.files:
            self.files = self.arrangement.files
            self.colouring.reset(self.files)
        self.rows = self.arrangement.rows()
        self.selection = self.hovered_row = None
        self._cells.clear()
        self._number_width = width_of("0" * max(2, len(str(self._last_line()))), font(11, mono=True)) + 12
        self.cursor_row = None if cursor is None else self._row_like(before[cursor])
        place = (self.top_row, self.top_offset) if keep_place else (0, 0)
        if (
            cursor in tops
            and self.cursor_row is not None
            and (self.top_row or self.top_offset or before[cursor].cells)
        ):
            place = self.cursor_row, -tops[cursor]
        elif tops and (top := self._row_like(before[self.top_row])) is not None:
            place = top, self.top_offset
        heights = _HEIGHTS | {RowKind.CODE: code.LINE_HEIGHT}
        self.set_rows([heights[row.kind] for row in self.rows], *place)
        self.rows_replaced.emit()

    def _row_like(self, wanted: Row) -> int | None:
        like = (at for at, row in enumerate(self.rows) if row.hunk == wanted.hunk and row.is_like(wanted))
        return next(like, None)

    def _last_line(self) -> int:
        ends = [
            max(h.old_start or 0, h.new_start or 0) + len(h.lines) for f in self.files for h in f.hunks[-1:]
        ]
        ends += [lines.stop for file in range(len(self.files)) for lines in self.arrangement.shown(file)]
        return max(ends, default=0)

    def can_revert(self, row: Row) -> bool:
        """Only a hunk whose every changed line is on show."""
        return self.revertible and row.hunk != NO_HUNK and not hides_changes(self.files[row.file], row.hunk)

    def column_of(self, row: Row) -> int:
        """The cursor's column, unless the row has no line there."""
        wanted = min(self.cursor_column, len(row.cells) - 1)
        return wanted if row.cells[wanted] else 1 - wanted

    def cells(self, row: int) -> list[CodeCell | None]:
        if row not in self._cells:
            if len(self._cells) > _KEPT_ROWS:
                del self._cells[next(iter(self._cells))]
            item, width = self.rows[row], self.viewport().width() // len(self.rows[row].cells)
            placed = item.hunk == NO_HUNK or self.files[item.file].hunks[item.hunk].new_start is not None
            self._cells[row] = cells = []
            for column, line in enumerate(item.cells):
                shown = tuple(n if placed else None for n in self.numbers(line, column)) if line else ()
                cells.append(line and CodeCell(line, shown, self._number_width, column * width, width))
        return self._cells[row]

    def numbers(self, line: Line, column: int) -> tuple[int | None, ...]:
        return ((line.old, line.new)[column],) if self.split else (line.old, line.new)

    def forget_layouts(self) -> None:
        self._cells.clear()

    def measure(self, row: int) -> int:
        item = self.rows[row]
        if item.kind is RowKind.CODE:
            return max(cell.height for cell in self.cells(row) if cell)
        if item.kind in (RowKind.NOTE, RowKind.HUGE):
            room = QRect(0, 0, max(60, self.viewport().width() - 32), 0)
            return QFontMetrics(font()).boundingRect(room, _WRAPPED, item.note).height() + 20
        return _HEIGHTS[item.kind]

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        if item.kind is RowKind.CODE:
            self._paint_code(painter, row, rect)
        elif item.kind is RowKind.FILE:
            self.paint_heading(painter, item.file, rect)
        elif item.kind is RowKind.HUNK:
            self.paint_hunk_bar(painter, row, rect)
        elif item.kind is RowKind.GAP:
            self._paint_gap(painter, row, rect)
        else:
            painter.setFont(font())
            painter.setPen(c.accent if item.kind is RowKind.HUGE else c.muted)
            painter.drawText(rect.adjusted(16, 0, -16, 0), _WRAPPED, item.note)

    def paint_overlay(self, painter: QPainter) -> None:
        if self.cursor_row is not None and (rect := dict(self.visible_rows()).get(self.cursor_row)):
            self._paint_cursor(painter, self.rows[self.cursor_row], rect)
        if (heading := self.sticky_heading()) is not None:
            self.paint_heading(painter, *heading)

    def sticky_heading(self) -> tuple[int, QRect] | None:
        if not (self.rows and (self.top_row or self.top_offset)):
            return None
        file = self.rows[self.top_row].file
        below = (rect.top() for row, rect in self.visible_rows() if self.rows[row].file != file)
        return file, QRect(
            0, min(0, next(below, FILE_HEIGHT) - FILE_HEIGHT), self.viewport().width(), FILE_HEIGHT
        )

    def _paint_cursor(self, painter: QPainter, item: Row, rect: QRect) -> None:
        if len(item.cells) > 1:
            half = rect.width() // 2
            rect = QRect(self.column_of(item) * half, rect.top(), half, rect.height())
        accent = theme.colours.accent
        painter.fillRect(rect.left(), rect.top(), 3, rect.height(), accent)
        if self.hasFocus():
            for y in (rect.top(), rect.bottom()):
                painter.fillRect(rect.left(), y, rect.width(), 1, accent)

    def _paint_gap(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        hovered = row == self.hovered_row
        painter.fillRect(rect, c.accent_soft if hovered else c.raised)
        strip, colour = Strip(painter, rect.adjusted(16, 0, -8, 0)), c.accent if hovered else c.muted
        if len(item.hidden) > 2 * rows.STEP:
            strip.text("Show all", colour, font(11), right=True)
        strip.icon("unfold", colour, size=12, gap=6)
        strip.text(item.note, colour, font(11))

    def _paint_code(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        half = rect.width() // 2
        if item.hunk == NO_HUNK:  # set apart, so that it is plain where a hunk ends
            painter.fillRect(rect, c.raised)
        for column, cell in enumerate(self.cells(row)):
            if cell is None:
                painter.fillRect(column * half, rect.top(), half, rect.height(), c.raised)
                continue
            if (
                not cell.coloured
                and (runs := self.colouring.runs(item.file, item.hunk, cell.line)) is not None
            ):
                cell.colour(runs)
            selected = (
                self.selection.within(row) if self.selection and self.selection.column == column else None
            )
            cell.paint(
                painter,
                rect.top(),
                rect.height(),
                selected,
                self.matcher.spans(cell.text) if self.matcher else [],
            )
        if self.split:
            painter.fillRect(half, rect.top(), 1, rect.height(), c.border)

    def paint_heading(self, painter: QPainter, file: int, rect: QRect) -> None:
        diff, c = self.files[file], theme.colours
        painter.fillRect(rect, c.border)
        painter.fillRect(rect.adjusted(0, int(rect.top() > 0), 0, -1), c.raised)
        strip = Strip(painter, rect.adjusted(16, 0, -8, 0))
        self.paint_file_tools(strip, file)
        strip.counts(diff.added, diff.removed)
        strip.kind(diff.change.kind)
        strip.path(file_name(diff.change), bold=True)

    def paint_file_tools(self, strip: Strip, file: int) -> None:
        """Whatever stands at the right end of a file's heading."""

    def paint_hunk_bar(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        if item.hunk:
            painter.fillRect(0, rect.top(), rect.width(), 1, c.border)
        strip = Strip(painter, rect.adjusted(16, 0, -8, 0))
        if hides_changes(self.files[item.file], item.hunk):
            strip.text("Show whitespace to revert" if self.revertible else "", c.muted, font(11), right=True)
        elif self.revertible:
            colour = c.accent if row == self.hovered_row else c.muted
            strip.text("Revert hunk", colour, font(11), gap=4, right=True)
            strip.icon("revert", colour, size=12, right=True)
        strip.text(item.note, c.muted, font(11))


# The diff's mouse and keyboard.

_BUTTON_WIDTH = 104
_ALL_WIDTH = 72
_PASSED = (RowKind.FILE, RowKind.HUNK)  # by the cursor
Press = Callable[[], object]


class DiffWidget(DiffCanvas):
    file_reached = Signal(int)
    hunk_revert_requested = Signal()
    menu_requested = Signal(QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Diff")
        self._selecting = False

    @property
    def current_row(self) -> int | None:
        """The row that commands act on: the one last chosen if in sight, else the first that is."""
        in_sight = [row for row, rect in self.visible_rows() if rect.bottom() >= FILE_HEIGHT - 1]
        if self.cursor_row in in_sight:
            return self.cursor_row
        same_file = [row for row in in_sight if self.rows[row].file == self.rows[in_sight[0]].file]
        return next((row for row in same_file if self.rows[row].cells), same_file[0] if same_file else None)

    @property
    def current(self) -> Row | None:
        return None if (row := self.current_row) is None else self.rows[row]

    def line_of(self, row: Row) -> Line | None:
        return row.cells[self.column_of(row)] if row.cells else None

    def settle(self) -> None:
        super().settle()
        if (row := self.current) is not None:
            self.file_reached.emit(row.file)

    def show_file(self, file: int) -> None:
        row = next(at for at, item in enumerate(self.rows) if item.file == file)
        changes = (at for at in range(row, len(self.rows)) if self.rows[at].starts_change)
        first = next(changes, row)
        self.cursor_row = first if self.rows[first].file == file else row
        self.scroll_to(row)

    def step_file(self, direction: int) -> None:
        if (row := self.current) is not None and 0 <= row.file + direction < len(self.files):
            self.show_file(row.file + direction)

    def move_cursor(self, direction: int, *, select: bool = False) -> None:
        if (start := self.current_row) is None:
            return
        ahead = range(start + direction, len(self.rows) if direction > 0 else -1, direction)
        row = next((at for at in ahead if self.rows[at].kind not in _PASSED), None)
        if start != self.cursor_row:  # the first press shows where the cursor is
            row = start
        if row is None:
            self.scroll_by(direction * FILE_HEIGHT)
            return
        if select and self.rows[start].cells and self.selection is None:
            self.selection = Selection(self.column_of(self.rows[start]), (start, 0), (start, 0))
        self.selection = self.selection.to_row(row) if select and self.selection else None
        self._point_at(row)
        self.reveal(row)
        if (covered := FILE_HEIGHT - dict(self.visible_rows()).get(row, self.rect()).top()) > 0:
            self.scroll_by(-covered)

    def expand(self, row: int, size: int = rows.STEP) -> None:
        item = self.rows[row]
        lines = rows.edges(self.files[item.file], item.hidden, size)
        self.arrangement.show(item.file, self.arrangement.shown(item.file) + lines)
        self.rearrange()
        # What is left of the gap keeps the cursor, so that Enter can be pressed again.
        own = [
            at for at, each in enumerate(self.rows) if each.file == item.file and each.starts_in(item.hidden)
        ]
        in_sight = dict(self.visible_rows())
        self._point_at(next((at for at in own if self.rows[at].hidden and at in in_sight), own[0]))

    def toggle_context(self) -> None:
        """Show all of the current file, or if nothing is hidden, only its hunks again."""
        if (at := self.current_row) is None:
            return
        self.cursor_row, file = at, self.rows[at].file
        hidden = [row.hidden for row in self.rows if row.file == file and row.hidden]
        size = max(rows.STEP, rows.MOST // (2 * len(hidden) or 1))
        more = [lines for gap in hidden for lines in rows.edges(self.files[file], gap, size)]
        self.arrangement.show(file, self.arrangement.shown(file) + more if more else [])
        self.rearrange()
        if self.cursor_row is None:
            self.show_file(file)

    def step(self, direction: int) -> None:
        """Go to the next or previous run of changed lines, through all files."""
        in_sight = [row for row, _ in self.visible_rows()]
        start = self.cursor_row if self.cursor_row in in_sight else self.top_row
        ahead = range(start + 1, len(self.rows)) if direction > 0 else range(start - 1, -1, -1)
        if (row := next((at for at in ahead if self.rows[at].starts_change), None)) is not None:
            self.show_row(row)

    def show_row(self, row: int) -> None:
        self._point_at(row)
        self.scroll_to(row, -(FILE_HEIGHT + 4 * code.LINE_HEIGHT + 7))

    def copy(self) -> None:
        if (selection := self.selection) is None:
            return
        first, last = sorted((selection.anchor[0], selection.focus[0]))
        lines = [
            line_text(line.raw[1:])[slice(*span)]
            for row, item in enumerate(self.rows[first : last + 1], start=first)
            if item.cells and (line := item.cells[selection.column]) and (span := selection.within(row))
        ]
        QApplication.clipboard().setText("\n".join(lines))

    def _point_at(self, row: int) -> None:
        self.cursor_row = row
        self.setAccessibleDescription(self._in_words(self.rows[row]))
        self.file_reached.emit(self.rows[row].file)
        self.viewport().update()

    def _in_words(self, row: Row) -> str:
        if (line := self.line_of(row)) is None:
            return f"Comment: {row.comment.text}" if row.comment else row.note
        change = {"+": "Added", "-": "Removed"}.get(line.marker, "Unchanged")
        return f"{change}: {line_text(line.raw[1:MAX_COLUMNS])}"

    def _spot(self, point: QPoint, column: int) -> tuple[int, int] | None:
        if (found := self.row_near(point.y())) is None:
            return None
        row, rect = found
        cell = self.cells(row)[column] if self.rows[row].cells else None
        return row, cell.position_at(point - rect.topLeft()) if cell else 0

    def button_at(self, point: QPoint) -> Press | None:
        """What a click here would do, other than select."""
        found = self.row_near(point.y())
        under_heading = point.y() < FILE_HEIGHT
        if found is None or under_heading or not found[1].contains(point):
            return None
        item, from_right = self.rows[found[0]], found[1].right() - point.x()
        if item.kind is RowKind.HUNK and self.can_revert(item) and from_right < _BUTTON_WIDTH:
            return self.hunk_revert_requested.emit
        if item.kind is RowKind.GAP:
            return partial(self.expand, found[0], rows.MOST // 2 if from_right < _ALL_WIDTH else rows.STEP)
        return partial(self.show_anyway, item.file) if item.kind is RowKind.HUGE else None

    def is_clickable(self, point: QPoint) -> bool:
        return self.button_at(point) is not None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        column = int(self.split and point.x() > self.viewport().width() // 2)
        if (spot := self._spot(point, column)) is None:
            return
        left = event.button() == Qt.MouseButton.LeftButton
        press = self.button_at(point) if left else None
        on_heading = point.y() < FILE_HEIGHT or self.rows[spot[0]].kind is RowKind.FILE
        if not (press and on_heading):
            self.cursor_column = column if self.split else self.cursor_column
            self._point_at(spot[0])
        if press:
            press()
        elif left:
            self.selection, self._selecting = Selection(column, spot, spot), True

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Not a second press: the first may have put another button under the pointer."""
        found = self.row_near(event.position().toPoint().y())
        if found is not None and self.rows[found[0]].kind is RowKind.GAP:
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self._selecting and self.selection:
            self.scroll_by(min(point.y(), 0) + max(point.y() - self.viewport().height(), 0))
            self.selection = self.selection._replace(focus=self._spot(point, self.selection.column) or (0, 0))
        else:
            found = self.row_near(point.y())
            self.hovered_row = found[0] if found and self.button_at(point) else None
            over_button = self.is_clickable(point)
            self.viewport().setCursor(
                Qt.CursorShape.PointingHandCursor if over_button else Qt.CursorShape.IBeamCursor
            )
        self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._selecting and self.selection:
            self._point_at(self.selection.focus[0])
        self._selecting = False

    def pointer_left(self) -> None:
        self.hovered_row = None
        self.viewport().update()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_requested.emit(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        huge = [self.rows[row].file for row, _ in self.visible_rows() if self.rows[row].kind is RowKind.HUGE]
        key, row = event.key(), self.current_row
        entered = key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        shifted = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier == Qt.KeyboardModifier.ShiftModifier
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.move_cursor(1 if key == Qt.Key.Key_Down else -1, select=shifted)
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right) and self.split:
            self.cursor_column = int(key == Qt.Key.Key_Right)
            self.viewport().update()
        elif entered and row is not None and self.rows[row].kind is RowKind.GAP:
            self.expand(row)
        elif entered and huge:
            self.show_anyway(huge[0])
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()
