"""The diff with review marks and line comments, and the progress bar under it."""

from collections.abc import Collection, Sequence
from functools import partial

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QFrame, QProgressBar

from session_browser.domain.text import count, one_line, printable
from session_browser.ui.actions import Actions
from session_browser.ui.diff import code
from session_browser.ui.diff.comments import lines_name
from session_browser.ui.diff.rows import PlacedComment, Row, RowKind
from session_browser.ui.diff.view import ClickHandler, DiffWidget
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.theme import draw_icon, font, theme, width_of
from session_browser.ui.widgets import ElidedLabel, Strip, button, rounded, row

_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextExpandTabs
_INSET, _PADDING, _TITLE_HEIGHT = 16, 10, 26
_ICON_WIDTH = 26
_MAX_COMMENT_CHARACTERS = 4000


class ReviewDiff(DiffWidget):
    """The main window's diff. Previews and the history use the plain `DiffWidget`."""

    comment_requested = Signal()
    delete_requested = Signal()
    mark_requested = Signal(int)
    editor_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.reviewed: Collection[str] = ()  # paths
        self.outdated: Collection[str] = ()  # paths that have changed since they were marked
        self._pointer: QPoint | None = None

    def show_comments(self, comments: Sequence[PlacedComment]) -> None:
        if self.row_layout.set_comments(comments):
            self.rebuild()

    def measure(self, row: int) -> int:
        if self.rows[row].kind is not RowKind.COMMENT:
            return super().measure(row)
        room = QRect(0, 0, max(60, self.viewport().width() - 2 * (_INSET + _PADDING)), 0)
        text = QFontMetrics(font()).boundingRect(room, _WRAPPED, _comment_text(self.rows[row]))
        return text.height() + _TITLE_HEIGHT + 21

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        if item.kind is RowKind.COMMENT:
            self._paint_comment(painter, row, rect)
            return
        super().paint_row(painter, row, rect)
        if self._pointer is None or not rect.contains(self._pointer):
            return
        if box := self._comment_button(item, rect, self._pointer):
            rounded(painter, box, c.accent, 5)
            draw_icon(painter, "comment", c.on_accent, box.left() + 5, box.top() + box.height() / 2, 12)

    def _paint_comment(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        assert item.comment is not None
        card = rect.adjusted(_INSET, 6, -_INSET, -6)
        rounded(painter, card, c.accent_soft)
        inner = card.adjusted(_PADDING, 0, -_PADDING, 0)
        strip = Strip(painter, QRect(inner.left(), inner.top(), inner.width(), _TITLE_HEIGHT))
        for text in ("Delete", "Edit"):
            strip.text(text, c.accent, font(11), gap=12, right=True)
        strip.icon("comment", c.accent, size=12, gap=6)
        title = lines_name(item.comment).capitalize()
        strip.text(f"{title}, {item.note}" if item.note else title, c.muted, font(11))
        if item.note:
            strip.text(one_line(item.comment.anchor.text), c.muted, font(11, mono=True))
        painter.setFont(font())
        painter.setPen(c.text)
        painter.drawText(inner.adjusted(0, _TITLE_HEIGHT, 0, 0), _WRAPPED, _comment_text(item))

    def paint_file_tools(self, strip: Strip, file: int) -> None:
        path, c = self.files[file].change.path, theme.colours
        if self.revertible:
            done = path in self.reviewed
            strip.text("Reviewed", c.added if done else c.muted, font(11), gap=4, right=True)
            strip.icon("check" if done else "box", c.added if done else c.muted, right=True)
        strip.icon("open", c.muted, gap=12, right=True)
        if self.revertible and path in self.outdated:
            strip.badge("Changed since review", c.warning, c.warning_soft, right=True)

    def _comment_button(self, item: Row, rect: QRect, point: QPoint) -> QRect | None:
        column = int(self.split and point.x() > rect.width() // 2)
        if not (item.cells and item.cells[column]) or self._selecting:
            return None
        right = (column + 1) * rect.width() // len(item.cells)
        return QRect(right - _ICON_WIDTH, rect.top() + 1, _ICON_WIDTH - 4, code.LINE_HEIGHT - 2)

    def button_at(self, point: QPoint) -> ClickHandler | None:
        if (found := self.row_near(point.y())) is None:
            return None
        index, rect = found
        item, from_right = self.rows[index], rect.right() - point.x()
        if (heading := self.sticky_heading()) is not None:
            file, heading_rect = heading
            if heading_rect.contains(point):
                return self._heading_button(file, from_right)
        if not rect.contains(point):
            return None
        if item.kind is RowKind.FILE:
            return self._heading_button(item.file, from_right)
        if item.kind is RowKind.COMMENT:
            on_delete = (
                0 <= from_right - _INSET - 4 < _link_width("Delete")
                and point.y() - rect.top() < _TITLE_HEIGHT + 6
            )
            return self.delete_requested.emit if on_delete else self.comment_requested.emit
        if (box := self._comment_button(item, rect, point)) is not None and box.contains(point):
            return self.comment_requested.emit
        return super().button_at(point)

    def _heading_button(self, file: int, from_right: int) -> ClickHandler | None:
        mark = _link_width("Reviewed") + 18 if self.revertible else 0
        if from_right < mark:
            return partial(self.mark_requested.emit, file)
        return partial(self._open_in_editor, file) if from_right < mark + _ICON_WIDTH else None

    def _open_in_editor(self, file: int) -> None:
        if self.current is None or self.current.file != file:
            self.show_file(file)
        self.editor_requested.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        super().mouseMoveEvent(event)

    def pointer_left(self) -> None:
        self._pointer = None
        super().pointer_left()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        on_comment = self.current is not None and self.current.comment is not None
        if on_comment and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.comment_requested.emit()
        elif on_comment and event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_requested.emit()
        else:
            super().keyPressEvent(event)


class ReviewBar(QFrame):
    """How much of the session has been reviewed."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("footer")
        self.progress, self._meter = ElidedLabel(tone="muted", size=12), QProgressBar()
        self._meter.setTextVisible(False)
        self._meter.setFixedWidth(44)
        self._meter.setAccessibleName("Files reviewed in this session")
        self._copy = button("", actions.copy_comments.trigger, "link")
        self._mark = button("", actions.mark_turn.trigger, "link")
        for each, what, action in (
            (self._copy, "As a prompt for the agent", actions.copy_comments),
            (self._mark, "Mark or unmark", actions.mark_turn),
        ):
            each.setToolTip(f"{what} ({action.shortcut().toString()})")
        left = row(self._meter, self.progress)
        self.setLayout(row(left, None, self._copy, self._mark, margins=(16, 4, 8, 4), spacing=0))
        self.setMinimumHeight(33)
        self.hide()

    def show_scope(self, scope: Scope | None, done: bool) -> None:
        summaries = scope.view.summaries.values() if scope else ()
        files = [summary.files for summary in summaries if summary.edits]
        self.setVisible(bool(files))
        if scope is None or not files:
            return
        review = scope.view.review
        self._meter.setRange(0, sum(files))
        self._meter.setValue(len(review.marked))
        self.progress.setText(f"{len(review.turns):,} of {count(len(files), 'turn')} reviewed")
        self._copy.setText(f"Copy {count(len(review.comments), 'comment')}")
        self._copy.setVisible(bool(review.comments))
        name = "session" if scope.extent is Extent.SESSION else scope.turns_name
        self._mark.setText(f"Unmark {name}" if done else f"Mark {name} reviewed")
        self._mark.setVisible(bool(scope.edits))


def _link_width(text: str) -> int:
    return width_of(text, font(11)) + 13


def _comment_text(item: Row) -> str:
    return printable(item.comment.text[:_MAX_COMMENT_CHARACTERS]) if item.comment else ""
