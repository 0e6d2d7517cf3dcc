"""Lists with custom-painted rows: `VirtualView` for rows of any height, `RowList` over a Qt item model."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractListModel, QEvent, QModelIndex, QPersistentModelIndex, QRect, QRectF, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QPainter, QPaintEvent, QPen, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QAbstractScrollArea,
    QFrame,
    QHeaderView,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from session_browser.search.query import Matcher
from session_browser.ui.theme import theme
from session_browser.ui.widgets import column, panel, rounded

_STEP = 24
_END_MARGIN = 24
_WHEEL_NOTCH = 120
Index = QModelIndex | QPersistentModelIndex
ItemT = TypeVar("ItemT")
ROOT = QModelIndex()
_KEYBOARD_IN_USE = Qt.WidgetAttribute.WA_KeyboardFocusChange


def _draw_focus(painter: QPainter, rect: QRect) -> None:
    painter.setPen(QPen(theme.colours.accent, 1))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(rect.adjusted(0, 0, -1, -1))


class VirtualView(QAbstractScrollArea):
    """A scrolling list that measures only its visible rows.

    The scroll position is a row and an offset into it. So rows above can turn out taller or shorter than
    estimated without anything moving on the screen.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("canvas")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # Always there, or its appearing would rewrap the rows that made it appear.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setMouseTracking(True)
        self.top_row = self.top_offset = 0
        self.matcher: Matcher | None = None  # what to highlight
        self._focused_by_keyboard = False
        self._zoom_angle = 0  # wheel movement not yet turned into a zoom step
        self._heights: list[int] = []
        self._tops: list[int] | None = None  # cached sums of the heights
        self.at_end = False  # stay at the end while estimates there turn into measurements
        self.verticalScrollBar().setSingleStep(_STEP)
        self.verticalScrollBar().valueChanged.connect(self._bar_moved)
        theme.changed.connect(self.relayout)

    def measure(self, row: int) -> int | None:
        """The row's true height, or None while its content is loading."""
        raise NotImplementedError

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        raise NotImplementedError

    def paint_overlay(self, painter: QPainter) -> None:
        """Draw above the rows."""

    def forget_layouts(self) -> None:
        """Drop whatever depends on the width or the theme."""

    @property
    def row_count(self) -> int:
        return len(self._heights)

    def set_rows(self, estimates: list[int], top_row: int = 0, top_offset: int = 0) -> None:
        self._heights, self._tops = estimates, None
        self.scroll_to(top_row, top_offset)

    def highlight(self, matcher: Matcher | None) -> None:
        self.matcher = matcher
        self.viewport().update()

    def relayout(self) -> None:
        self.forget_layouts()
        self.sync_scroll()

    def scroll_to(self, row: int, offset: int = 0) -> None:
        self.top_row, self.top_offset, self.at_end = row, offset, False
        self.sync_scroll()

    def scroll_by(self, pixels: int) -> None:
        self.scroll_to(self.top_row, self.top_offset + pixels)
        bar = self.verticalScrollBar()
        self.at_end = pixels > 0 and bar.value() == bar.maximum()

    def scroll_to_end(self) -> None:
        self.at_end = True
        self.sync_scroll()

    def reveal(self, row: int) -> None:
        """Scroll just enough to make the row visible."""
        spare = self.viewport().height() - self.height_of(row)
        if row <= self.top_row or spare < 0:
            self.scroll_to(row)
        elif not any(each == row and rect.top() <= spare for each, rect in self.visible_rows()):
            self.scroll_to(row, -spare)

    def height_of(self, row: int) -> int:
        if (height := self.measure(row)) is not None and height != self._heights[row]:
            self._heights[row], self._tops = height, None
        return self._heights[row]

    def visible_rows(self) -> Iterator[tuple[int, QRect]]:
        row, y, size = self.top_row, -self.top_offset, self.viewport().size()
        while row < self.row_count and y < size.height():
            height = self.height_of(row)
            yield row, QRect(0, y, size.width(), height)
            row, y = row + 1, y + height

    def row_near(self, y: int) -> tuple[int, QRect] | None:
        """The row at this height, or the nearest visible one."""
        found = None
        for found in self.visible_rows():
            if y <= found[1].bottom():
                break
        return found

    def sync_scroll(self) -> None:
        """Bring the scroll position into range after any change, and update the scroll bar."""
        if self._heights:
            room, last = self.viewport().height(), self.row_count - 1
            if self.at_end:
                self.top_row, self.top_offset = last, self.height_of(last)
            self._normalise()
            # Leave no more than a margin empty below the last row.
            last_rect = dict(self.visible_rows()).get(last)
            spare = 0 if last_rect is None else room - last_rect.bottom() - 1 - _END_MARGIN
            if spare > 0:
                self.top_offset -= spare
                self._normalise()
        self._sync_bar()
        self.viewport().update()

    def _normalise(self) -> None:
        """Move `top_row` until `top_offset` lies within it."""
        row, offset = min(self.top_row, self.row_count - 1), self.top_offset
        while offset < 0 and row > 0:
            row -= 1
            offset += self.height_of(row)
        while row < self.row_count - 1 and offset >= self.height_of(row):
            offset -= self._heights[row]
            row += 1
        self.top_row, self.top_offset = row, max(0, min(offset, self.height_of(row) - 1))

    def _positions(self) -> list[int]:
        if self._tops is None:
            self._tops = list(accumulate(self._heights, initial=0))
        return self._tops

    def _sync_bar(self) -> None:
        bar, tops, room = self.verticalScrollBar(), self._positions(), self.viewport().height()
        bar.blockSignals(True)
        bar.setRange(0, max(0, tops[-1] + _END_MARGIN - room))
        bar.setPageStep(room)
        bar.setValue(tops[min(self.top_row, self.row_count)] + self.top_offset)
        bar.blockSignals(False)
        bar.setEnabled(bar.maximum() > 0)

    def _bar_moved(self, value: int) -> None:
        if value == self.verticalScrollBar().maximum():
            self.scroll_to_end()
        else:
            row = bisect_right(self._positions(), value) - 1
            self.scroll_to(row, value - self._positions()[row])

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), theme.colours.surface)
            for row, rect in self.visible_rows():
                self.paint_row(painter, row, rect)
            self.paint_overlay(painter)
            if self._focused_by_keyboard and self.hasFocus():
                _draw_focus(painter, self.viewport().rect())

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() not in (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason):
            self._focused_by_keyboard = event.reason() != Qt.FocusReason.MouseFocusReason
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.forget_layouts()
        self.sync_scroll()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._zoom_angle += event.angleDelta().y()  # a touchpad sends a notch in many small parts
            notches = int(self._zoom_angle / _WHEEL_NOTCH)
            theme.step_zoom(notches)
            self._zoom_angle -= notches * _WHEEL_NOTCH
            return
        self.scroll_by(-(event.pixelDelta().y() or event.angleDelta().y() * 3 * _STEP // _WHEEL_NOTCH))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page = self.viewport().height() - _STEP
        steps = {
            Qt.Key.Key_Up: -_STEP,
            Qt.Key.Key_Down: _STEP,
            Qt.Key.Key_PageUp: -page,
            Qt.Key.Key_PageDown: page,
        }
        if (key := Qt.Key(event.key())) in steps:
            self.scroll_by(steps[key])
        elif key == Qt.Key.Key_Home:
            self.scroll_to(0)
        elif key == Qt.Key.Key_End:
            self.scroll_to_end()
        else:
            event.ignore()

    def pointer_left(self) -> None:
        """The mouse is no longer over any row."""

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.pointer_left()
        return super().viewportEvent(event)


class ListModel(QAbstractListModel, Generic[ItemT]):
    """Holds fully loaded items."""

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[ItemT] = []

    def describe(self, item: ItemT) -> str:
        """The row in words, for screen readers and type-ahead."""
        return str(item)

    def replace(self, items: Sequence[ItemT]) -> None:
        self.beginResetModel()
        self.items = items
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if index.isValid() and role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole):
            return self.describe(self.items[index.row()])
        return None


class RowList(QTableView):
    """A one-column table, because unlike a list view it never asks every row for its size."""

    def __init__(self, model: QAbstractListModel, row_height: int, description: str) -> None:
        super().__init__()
        self._row_height, self._heights = row_height, list[int]()
        self.setObjectName("rows")
        self.setAccessibleName(description)
        self.setModel(model)
        self.setItemDelegate(_Delegate(self))
        self.setShowGrid(False)
        self.setMouseTracking(True)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(row_height)

    def set_heights(self, heights: Iterable[int]) -> None:
        """Call after a model reset, which leaves each row at its old height."""
        header, previous = self.verticalHeader(), self._heights
        self._heights = list(heights)
        for at, height in enumerate(self._heights):
            if height != (previous[at] if at < len(previous) else self._row_height):
                header.resizeSection(at, height)

    def fit(self, max_rows: float) -> None:
        """Be as tall as the rows, up to a limit whose half row hints that there are more."""
        self.setFixedHeight(
            int(min(self.model().rowCount(), max_rows) * self.verticalHeader().defaultSectionSize())
        )

    def framed(self) -> QFrame:
        """This list in a frame, to stand at the top of a pane after `fit`."""
        frame = panel("header", column(self, margins=(0, 6, 0, 6)))
        frame.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        return frame

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        in_sight = self.selectedIndexes() and self.viewport().rect().intersects(
            self.visualRect(self.currentIndex())
        )
        if self.hasFocus() and not in_sight and self.window().testAttribute(_KEYBOARD_IN_USE):
            with QPainter(self.viewport()) as painter:
                _draw_focus(painter, self.viewport().rect())


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: RowList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        rect, state = option.rect.adjusted(8, 1, -8, -1), option.state
        if state & QStyle.StateFlag.State_Selected:
            rounded(painter, rect, theme.colours.accent_soft)
            if self._view.hasFocus() and self._view.window().testAttribute(_KEYBOARD_IN_USE):
                painter.setPen(theme.colours.accent)
                painter.drawRoundedRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        elif state & QStyle.StateFlag.State_MouseOver and state & QStyle.StateFlag.State_Enabled:
            rounded(painter, rect, theme.colours.hover)
        self._view.paint_row(painter, index.row(), rect.adjusted(9, 0, -9, 0))
        painter.restore()
