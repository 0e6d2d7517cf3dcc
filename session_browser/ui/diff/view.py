"""The diff widget: paints the rows, and handles the cursor, the selection, the mouse and the keyboard."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import QApplication

from session_browser.domain.changes import Change
from session_browser.domain.text import one_line
from session_browser.ui.backend.views import FileDiff, HunkLabel
from session_browser.ui.diff import code
from session_browser.ui.diff.code import CodeCell, Highlighter
from session_browser.ui.diff.rows import (
    CONTEXT_STEP,
    MAX_COLUMNS,
    MAX_CONTEXT,
    NO_HUNK,
    Layout,
    Line,
    Row,
    RowKind,
    has_line_numbers,
    hides_changes,
    line_text,
    lines_to_expand,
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
    RowKind.CODE: code.LINE_HEIGHT,
}
_CACHED_ROWS = 400
_WRAPPED = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap
_END = 2**30  # past the end of any line
_REVERT_BUTTON_WIDTH = 104
_SHOW_ALL_WIDTH = 72
_MOST_LABELS = 4
_SKIPPED_BY_CURSOR = (RowKind.FILE, RowKind.HUNK)

ClickHandler = Callable[[], object]


class TextPosition(NamedTuple):
    row: int
    character: int


class Selection(NamedTuple):
    """Selected text, within one column."""

    column: int
    anchor: TextPosition
    focus: TextPosition

    def within(self, row: int) -> tuple[int, int] | None:
        """The selected characters of one row."""
        first, last = sorted((self.anchor, self.focus))
        if first == last or not first.row <= row <= last.row:
            return None
        start = first.character if row == first.row else 0
        end = last.character if row == last.row else _END
        return start, end

    def to_row(self, row: int) -> "Selection":
        """Whole lines, from the anchor's to this one."""
        if row >= self.anchor.row:
            return Selection(self.column, TextPosition(self.anchor.row, 0), TextPosition(row, _END))
        return Selection(self.column, TextPosition(self.anchor.row, _END), TextPosition(row, 0))


def file_name(change: Change) -> str:
    return one_line(f"{change.original_path} → {change.path}" if change.original_path else change.path, 400)


class DiffWidget(VirtualView):
    rows_replaced = Signal()
    file_reached = Signal(int)
    hunk_revert_requested = Signal()
    undo_requested = Signal(int)  # of an operation
    turn_requested = Signal(str, int)
    menu_requested = Signal(QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Diff")
        self.files: Sequence[FileDiff] = ()
        self.rows: list[Row] = []
        self.split = False
        self.revertible = False
        self.selection: Selection | None = None
        self.cursor_row: int | None = None  # the line that the keyboard is on
        self.cursor_column = 1  # which of the two, side by side
        self.hovered_row: int | None = None
        self.colouring = Highlighter(self)
        self.colouring.advanced.connect(self.viewport().update)
        self.row_layout = Layout()
        self._cells: dict[int, list[CodeCell | None]] = {}
        self._number_width = 0
        self._selecting = False

    # Content

    def show_files(self, files: Sequence[FileDiff], *, keep_place: bool = False) -> None:
        self.show_layout(Layout(files, self.split), keep_place=keep_place)

    def show_layout(self, layout: Layout, *, keep_place: bool = False) -> None:
        """Like `show_files`, for a layout whose rows were built on another thread."""
        earlier = self.row_layout
        self.row_layout = layout if layout.split == self.split else Layout(layout.files, self.split)
        if keep_place:
            self.row_layout.inherit(earlier)
        self.rebuild(keep_place=keep_place)

    def set_split(self, split: bool) -> None:
        self.split = split
        self.show_files(self.files, keep_place=True)

    def show_anyway(self, file: int) -> None:
        self.row_layout.allow_huge(file)
        self.rebuild()

    def rebuild(self, *, keep_place: bool = True) -> None:
        """Rebuild the rows. The cursor's line, or else the top one, stays where it is on the screen."""
        before = self.rows
        cursor = self.cursor_row if keep_place else None
        tops = {row: rect.top() for row, rect in self.visible_rows()} if keep_place else {}
        scrolled = bool(self.top_row or self.top_offset)
        if self.files is not self.row_layout.files:
            self.files = self.row_layout.files
            self.colouring.reset(self.files)
        self.rows = self.row_layout.rows()
        self.selection = self.hovered_row = None
        self._cells.clear()
        digits = max(2, len(str(self._highest_line_number())))
        self._number_width = width_of("0" * digits, font(11, mono=True)) + 12
        self.cursor_row = None if cursor is None else self._find_row(before[cursor])
        place = (self.top_row, self.top_offset) if keep_place else (0, 0)
        if cursor in tops and self.cursor_row is not None and (scrolled or before[cursor].cells):
            place = self.cursor_row, -tops[cursor]
        elif tops and (top := self._find_row(before[self.top_row])) is not None:
            place = top, self.top_offset
        self.set_rows([_HEIGHTS[row.kind] for row in self.rows], *place)
        self.rows_replaced.emit()

    def _find_row(self, wanted: Row) -> int | None:
        for at, row in enumerate(self.rows):
            if row.hunk == wanted.hunk and row.same_content(wanted):
                return at
        return None

    def _highest_line_number(self) -> int:
        highest = 0
        for at, file in enumerate(self.files):
            for hunk in file.hunks[-1:]:
                highest = max(highest, max(hunk.old_start or 0, hunk.new_start or 0) + len(hunk.lines))
            for lines in self.row_layout.context(at):
                highest = max(highest, lines.stop)
        return highest

    def can_revert(self, row: Row) -> bool:
        """A hunk can be reverted only while all its changes are visible."""
        return (
            self.revertible
            and row.hunk != NO_HUNK
            and not self.reverted_by(row)
            and not hides_changes(self.files[row.file], row.hunk)
        )

    def reverted_by(self, row: Row) -> int | None:
        return self.files[row.file].reverted.get(row.hunk)

    def selected_changes(self) -> tuple[int, dict[int, set[int]]]:
        """The file, and by hunk the changed lines that are selected there, or else the cursor's."""
        if (at := self.current_row) is None:
            return 0, {}
        chosen: dict[int, set[int]] = defaultdict(set)
        selection, file = self.selection, self.rows[at].file
        first, last = sorted((selection.anchor.row, selection.focus.row)) if selection else (at, at)
        for row in self.rows[first : last + 1]:
            for line in row.cells if row.file == file and self.can_revert(row) else ():
                if line and line.at >= 0:
                    chosen[row.hunk].add(line.at)
        return file, chosen

    def column_of(self, row: Row) -> int:
        """The cursor's column, unless the row has no line there."""
        wanted = min(self.cursor_column, len(row.cells) - 1)
        return wanted if row.cells[wanted] else 1 - wanted

    # Measuring and painting

    def cells(self, row: int) -> list[CodeCell | None]:
        if row not in self._cells:
            if len(self._cells) > _CACHED_ROWS:
                del self._cells[next(iter(self._cells))]
            item = self.rows[row]
            self._cells[row] = [self._make_cell(item, column) for column in range(len(item.cells))]
        return self._cells[row]

    def _make_cell(self, item: Row, column: int) -> CodeCell | None:
        if (line := item.cells[column]) is None:
            return None
        numbers = self.numbers(line, column)
        if not has_line_numbers(self.files[item.file], item.hunk):
            numbers = tuple(None for _ in numbers)
        width = self.viewport().width() // len(item.cells)
        return CodeCell(line, numbers, self._number_width, column * width, width)

    def numbers(self, line: Line, column: int) -> tuple[int | None, ...]:
        """What the gutter shows for a line."""
        if not self.split:
            return line.old, line.new
        return (line.new,) if column else (line.old,)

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
        """The file whose heading is pinned to the top, and where. The next heading pushes it out."""
        if not (self.rows and (self.top_row or self.top_offset)):
            return None
        file = self.rows[self.top_row].file
        below = (rect.top() for row, rect in self.visible_rows() if self.rows[row].file != file)
        top = min(0, next(below, FILE_HEIGHT) - FILE_HEIGHT)
        return file, QRect(0, top, self.viewport().width(), FILE_HEIGHT)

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
        if len(item.hidden) > 2 * CONTEXT_STEP:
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
            if not cell.coloured:
                runs = self.colouring.runs(item.file, item.hunk, cell.line)
                if runs is not None:
                    cell.colour(runs)
            selected = None
            if self.selection and self.selection.column == column:
                selected = self.selection.within(row)
            matches = self.matcher.spans(cell.text) if self.matcher else []
            cell.paint(painter, rect.top(), rect.height(), selected, matches)
        if self.split:
            painter.fillRect(half, rect.top(), 1, rect.height(), c.border)
        if self.reverted_by(item):
            veil = QColor(c.surface)
            veil.setAlphaF(0.62)
            painter.fillRect(rect, veil)

    def paint_heading(self, painter: QPainter, file: int, rect: QRect) -> None:
        diff, c = self.files[file], theme.colours
        painter.fillRect(rect, c.border)
        top_border = 1 if rect.top() > 0 else 0
        painter.fillRect(rect.adjusted(0, top_border, 0, -1), c.raised)
        strip = Strip(painter, rect.adjusted(16, 0, -8, 0))
        self.paint_file_tools(strip, file)
        strip.counts(diff.added, diff.removed)
        strip.kind(diff.change.kind)
        strip.path(file_name(diff.change), bold=True)

    def paint_file_tools(self, strip: Strip, file: int) -> None:
        """Lets a subclass add buttons at the right end of a file's heading."""

    def paint_hunk_bar(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        if item.hunk:
            painter.fillRect(0, rect.top(), rect.width(), 1, c.border)
        strip = Strip(painter, rect.adjusted(16, 0, -8, 0))
        if self.reverted_by(item):
            strip.text("Undo", c.accent, font(11, bold=True), right=True)
            strip.badge("Reverted", c.warning, c.warning_soft, right=True)
        elif hides_changes(self.files[item.file], item.hunk):
            strip.text("Show whitespace to revert" if self.revertible else "", c.muted, font(11), right=True)
        elif self.revertible:
            colour = c.accent if row == self.hovered_row else c.muted
            strip.text("Revert hunk", colour, font(11), gap=4, right=True)
            strip.icon("revert", colour, size=12, right=True)
        strip.text(item.note, c.muted, font(11))
        for label, box in self._labels(item, rect):
            Strip(painter, box).text(
                label.text, getattr(c, label.tone), font(11, bold=label.tone == "removed")
            )

    def _labels(self, item: Row, rect: QRect) -> Iterator[tuple[HunkLabel, QRect]]:
        """They share the room between the hunk's title and its button."""
        labels = self.files[item.file].labels.get(item.hunk, [])[:_MOST_LABELS]
        left = 30 + width_of(item.note, font(11))
        for at, label in enumerate(labels):
            room = (rect.width() - _REVERT_BUTTON_WIDTH - left) // (len(labels) - at) - 12
            width = max(0, min(room, width_of(label.text, font(11, bold=True)) + 2))
            yield label, QRect(left, rect.top(), width, rect.height())
            left += width + 12

    # The cursor and the selection

    @property
    def current_row(self) -> int | None:
        """The row that commands act on: the cursor's if it is visible, else the first visible line."""
        visible = [row for row, rect in self.visible_rows() if rect.bottom() >= FILE_HEIGHT - 1]
        if self.cursor_row in visible:
            return self.cursor_row
        if not visible:
            return None
        first = visible[0]
        same_file = (row for row in visible if self.rows[row].file == self.rows[first].file)
        return next((row for row in same_file if self.rows[row].cells), first)

    @property
    def current(self) -> Row | None:
        return None if (row := self.current_row) is None else self.rows[row]

    def line_of(self, row: Row) -> Line | None:
        return row.cells[self.column_of(row)] if row.cells else None

    def sync_scroll(self) -> None:
        super().sync_scroll()
        if (row := self.current) is not None:
            self.file_reached.emit(row.file)

    def show_file(self, file: int) -> None:
        row = next(at for at, item in enumerate(self.rows) if item.file == file)
        changes = (at for at in range(row, len(self.rows)) if self.rows[at].starts_change)
        first = next(changes, row)
        self.cursor_row = first if self.rows[first].file == file else row
        self.scroll_to(row)
        self.file_reached.emit(file)

    def step_file(self, direction: int) -> None:
        if (row := self.current) is not None and 0 <= row.file + direction < len(self.files):
            self.show_file(row.file + direction)

    def move_cursor(self, direction: int, *, select: bool = False) -> None:
        if (start := self.current_row) is None:
            return
        ahead = range(start + direction, len(self.rows) if direction > 0 else -1, direction)
        row = next((at for at in ahead if self._takes_cursor(self.rows[at])), None)
        if start != self.cursor_row:  # the first key press shows where the cursor is
            row = start
        if row is None:
            self.scroll_by(direction * FILE_HEIGHT)
            return
        if select and self.rows[start].cells and self.selection is None:
            anchor = TextPosition(start, 0)
            self.selection = Selection(self.column_of(self.rows[start]), anchor, anchor)
        self.selection = self.selection.to_row(row) if select and self.selection else None
        self._set_cursor(row)
        self.reveal(row)
        covered = FILE_HEIGHT - dict(self.visible_rows()).get(row, self.rect()).top()
        if covered > 0:  # by the pinned heading
            self.scroll_by(-covered)

    def _takes_cursor(self, row: Row) -> bool:
        return (
            row.kind not in _SKIPPED_BY_CURSOR or self.files[row.file].change.path in self.row_layout.folded
        )

    def expand(self, row: int, size: int = CONTEXT_STEP) -> None:
        """Show more of the unchanged lines that a gap row hides."""
        item = self.rows[row]
        lines = lines_to_expand(self.files[item.file], item.hidden, size)
        self.row_layout.set_context(item.file, self.row_layout.context(item.file) + lines)
        self.rebuild()
        # What is left of the gap keeps the cursor, so that Enter can be pressed again.
        own = [
            at for at, each in enumerate(self.rows) if each.file == item.file and each.starts_in(item.hidden)
        ]
        visible = dict(self.visible_rows())
        self._set_cursor(next((at for at in own if self.rows[at].hidden and at in visible), own[0]))

    def toggle_context(self) -> None:
        """Show all of the current file, or if nothing is hidden, only its hunks again."""
        if (at := self.current_row) is None:
            return
        self.cursor_row, file = at, self.rows[at].file
        hidden = [row.hidden for row in self.rows if row.file == file and row.hidden]
        size = max(CONTEXT_STEP, MAX_CONTEXT // (2 * len(hidden) or 1))
        more = [lines for gap in hidden for lines in lines_to_expand(self.files[file], gap, size)]
        self.row_layout.set_context(file, self.row_layout.context(file) + more if more else [])
        self.rebuild()
        if self.cursor_row is None:
            self.show_file(file)

    def step(self, direction: int) -> None:
        """Go to the next or previous run of changed lines, through all files."""
        visible = [row for row, _ in self.visible_rows()]
        start = self.cursor_row if self.cursor_row in visible else self.top_row
        ahead = range(start + 1, len(self.rows)) if direction > 0 else range(start - 1, -1, -1)
        if (row := next((at for at in ahead if self.rows[at].starts_change), None)) is not None:
            self.show_row(row)

    def show_row(self, row: int) -> None:
        self._set_cursor(row)
        self.scroll_to(row, -(FILE_HEIGHT + 4 * code.LINE_HEIGHT + 7))

    def copy(self) -> None:
        if (selection := self.selection) is None:
            return
        first, last = sorted((selection.anchor.row, selection.focus.row))
        lines = []
        for row, item in enumerate(self.rows[first : last + 1], start=first):
            line = item.cells[selection.column] if item.cells else None
            span = selection.within(row)
            if line and span:
                start, end = span
                lines.append(line_text(line.raw[1:])[start:end])
        QApplication.clipboard().setText("\n".join(lines))

    def _set_cursor(self, row: int) -> None:
        self.cursor_row = row
        self.setAccessibleDescription(self._describe(self.rows[row]))
        self.file_reached.emit(self.rows[row].file)
        self.viewport().update()

    def _describe(self, row: Row) -> str:
        if (line := self.line_of(row)) is None:
            return f"Comment: {row.comment.text}" if row.comment else row.note
        change = {"+": "Added", "-": "Removed"}.get(line.marker, "Unchanged")
        return f"{change}: {line_text(line.raw[1:])[:MAX_COLUMNS]}"

    # Mouse and keyboard

    def _position_at(self, point: QPoint, column: int) -> TextPosition | None:
        if (found := self.row_near(point.y())) is None:
            return None
        row, rect = found
        cell = self.cells(row)[column] if self.rows[row].cells else None
        return TextPosition(row, cell.position_at(point - rect.topLeft()) if cell else 0)

    def button_at(self, point: QPoint) -> ClickHandler | None:
        """What a click here would do, other than select."""
        found = self.row_near(point.y())
        if found is None or point.y() < FILE_HEIGHT:  # the pinned heading covers the top
            return None
        row, rect = found
        if not rect.contains(point):
            return None
        item, from_right = self.rows[row], rect.right() - point.x()
        if item.kind is RowKind.HUNK and self.can_revert(item) and from_right < _REVERT_BUTTON_WIDTH:
            return self.hunk_revert_requested.emit
        if (
            item.kind is RowKind.HUNK
            and (operation := self.reverted_by(item))
            and from_right < _SHOW_ALL_WIDTH
        ):
            return partial(self.undo_requested.emit, operation)
        for label, box in self._labels(item, rect) if item.kind is RowKind.HUNK else ():
            if label.turn and box.contains(point):
                return partial(self.turn_requested.emit, *label.turn)
        if item.kind is RowKind.GAP:
            size = MAX_CONTEXT // 2 if from_right < _SHOW_ALL_WIDTH else CONTEXT_STEP
            return partial(self.expand, row, size)
        if item.kind is RowKind.HUGE:
            return partial(self.show_anyway, item.file)
        return None

    def is_clickable(self, point: QPoint) -> bool:
        return self.button_at(point) is not None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        column = int(self.split and point.x() > self.viewport().width() // 2)
        if (position := self._position_at(point, column)) is None:
            return
        left = event.button() == Qt.MouseButton.LeftButton
        handler = self.button_at(point) if left else None
        on_heading = point.y() < FILE_HEIGHT or self.rows[position.row].kind is RowKind.FILE
        if not (handler and on_heading):
            if self.split:
                self.cursor_column = column
            self._set_cursor(position.row)
        if handler:
            handler()
        elif left:
            self.selection, self._selecting = Selection(column, position, position), True

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Counts as a click only on a gap: elsewhere the first click may have moved another button here."""
        found = self.row_near(event.position().toPoint().y())
        if found is not None and self.rows[found[0]].kind is RowKind.GAP:
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self._selecting and self.selection:
            self.scroll_by(min(point.y(), 0) + max(point.y() - self.viewport().height(), 0))
            focus = self._position_at(point, self.selection.column) or TextPosition(0, 0)
            self.selection = self.selection._replace(focus=focus)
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
            self._set_cursor(self.selection.focus.row)
        self._selecting = False

    def pointer_left(self) -> None:
        self.hovered_row = None
        self.viewport().update()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_requested.emit(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        huge = [self.rows[row].file for row, _ in self.visible_rows() if self.rows[row].kind is RowKind.HUGE]
        key, row = event.key(), self.current_row
        is_enter = key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        shifted = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier == Qt.KeyboardModifier.ShiftModifier
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.move_cursor(1 if key == Qt.Key.Key_Down else -1, select=shifted)
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right) and self.split:
            self.cursor_column = int(key == Qt.Key.Key_Right)
            self.viewport().update()
        elif is_enter and row is not None and self.rows[row].kind is RowKind.GAP:
            self.expand(row)
        elif is_enter and huge:
            self.show_anyway(huge[0])
        else:
            super().keyPressEvent(event)
