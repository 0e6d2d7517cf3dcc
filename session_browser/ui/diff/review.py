"""The diff with review marks and line comments, and the field in which a comment is written."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from session_browser.domain.annotations import Comment
from session_browser.domain.text import one_line, printable
from session_browser.ui.diff import code
from session_browser.ui.diff.comments import lines_name
from session_browser.ui.diff.rows import PlacedComment, Row, RowKind
from session_browser.ui.diff.view import ClickHandler, DiffWidget
from session_browser.ui.theme import draw_icon, font, theme, width_of
from session_browser.ui.widgets import Strip, rounded

_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextExpandTabs
_INSET, _PADDING, _TITLE_HEIGHT = 16, 10, 26
_ICON_WIDTH, _FIELD_HEIGHT = 26, 124
_OPENING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
_MAX_COMMENT_CHARACTERS = 4000


class CommentField(QPlainTextEdit):
    finished = Signal(bool)  # whether to save

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName("Comment")
        self.setPlaceholderText("What should the agent change? Enter saves; Shift+Enter starts a new line.")
        self.setTabChangesFocus(True)
        self.hide()

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and event.key() == Qt.Key.Key_Escape
        ):
            event.accept()  # before the window's own use of it
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.finished.emit(False)
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
        else:
            self.finished.emit(True)
        event.accept()


class ReviewDiff(DiffWidget):
    """The main window's diff. Previews and the history use the plain `DiffWidget`."""

    comment_requested = Signal()
    delete_requested = Signal()
    resolve_requested = Signal()
    mark_requested = Signal(int)
    editor_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.reviewed: Collection[str] = ()  # paths
        self.outdated: Collection[str] = ()  # paths that have changed since they were marked
        self._pointer: QPoint | None = None
        self.field = CommentField(self.viewport())
        self._edited: str | None = None  # the id of the comment in the field
        self._foldable: set[str] = set()
        self._by_hand: dict[str, bool] = {}  # whether the person has folded a file, or opened it

    def fold(self, paths: set[str]) -> None:
        """These start folded. What the person chose holds until a file comes into them or leaves them."""
        self._by_hand = {path: on for path, on in self._by_hand.items() if path not in paths ^ self._foldable}
        self._foldable = paths
        self._apply_folds()

    def forget_folds(self) -> None:
        self._by_hand, self._foldable = {}, set()

    def toggle_fold(self, file: int) -> None:
        path = self.files[file].change.path
        self._by_hand[path] = path not in self.row_layout.folded
        was_pinned = self.rows[self.top_row].file == file
        self._apply_folds()
        if was_pinned:
            self.show_file(file)

    def unfold(self, file: int) -> None:
        if self.files[file].change.path in self.row_layout.folded:
            self.toggle_fold(file)

    def _apply_folds(self) -> None:
        folded = {path for path in (*self._foldable, *self._by_hand) if self._by_hand.get(path, True)}
        if folded != set(self.row_layout.folded):
            top = self.rows[self.top_row].file if self.rows else 0
            cursor = None if self.cursor_row is None else self.rows[self.cursor_row].file
            self.row_layout.folded = folded
            self.rebuild()
            headings = {row.file: at for at, row in enumerate(self.rows) if row.kind is RowKind.FILE}
            if self.rows and self.files[top].change.path in folded:
                self.scroll_to(headings[top])
            if cursor is not None and self.cursor_row is None:
                self.cursor_row = headings[cursor]

    async def edit(self, comment: Comment) -> str | None:
        """Of a comment that has a row. Gives the new text, or None if the person gives up."""
        done: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

        def finish(save: bool) -> None:
            if not done.done():
                done.set_result(save)

        self._edited = comment.id
        self.field.setPlainText(comment.text)
        self.field.moveCursor(QTextCursor.MoveOperation.End)
        self.field.finished.connect(finish)
        self.field.show()
        self.field.setFocus()
        self.show_comment(comment.id)
        try:
            return self.field.toPlainText().strip() if await done else None
        finally:
            self.field.finished.disconnect(finish)
            self._edited = None
            if self.field.hasFocus():
                self.setFocus()
            self.field.hide()
            self.sync_scroll()

    def show_comment(self, name: str) -> None:
        if (row := self._row_of(name)) is not None:
            self.cursor_row = row
            self.reveal(row)
        self.sync_scroll()

    def _row_of(self, name: str) -> int | None:
        return next((at for at, row in enumerate(self.rows) if row.comment and row.comment.id == name), None)

    def sync_scroll(self) -> None:
        super().sync_scroll()
        if self._edited is None:
            return
        if (row := self._row_of(self._edited)) is None:  # another diff has come, and typed words are not lost
            self.field.finished.emit(True)
        else:
            rect = dict(self.visible_rows()).get(row, QRect(0, -2 * _FIELD_HEIGHT, 100, _FIELD_HEIGHT))
            inset = _INSET + _PADDING
            self.field.setGeometry(rect.adjusted(inset, 6 + _TITLE_HEIGHT, -inset, -6 - _PADDING))

    def show_comments(self, comments: Sequence[PlacedComment]) -> None:
        if self.row_layout.set_comments(comments):
            self.rebuild()

    def measure(self, row: int) -> int:
        if self.rows[row].kind is not RowKind.COMMENT:
            return super().measure(row)
        if getattr(self.rows[row].comment, "id", "") == self._edited:
            return _FIELD_HEIGHT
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
        rounded(painter, card, c.raised if item.comment.resolved else c.accent_soft)
        inner = card.adjusted(_PADDING, 0, -_PADDING, 0)
        strip = Strip(painter, QRect(inner.left(), inner.top(), inner.width(), _TITLE_HEIGHT))
        is_edited = item.comment.id == self._edited
        for text in () if is_edited else _links(item.comment):
            strip.text(text, c.accent, font(11), gap=12, right=True)
        strip.icon(*(("check", c.added) if item.comment.resolved else ("comment", c.accent)), size=12, gap=6)
        title = lines_name(item.comment).capitalize() + ", resolved" * item.comment.resolved
        strip.text(f"{title}, {item.note}" if item.note else title, c.muted, font(11))
        if item.note:
            strip.text(one_line(item.comment.anchor.text), c.muted, font(11, mono=True))
        painter.setFont(font())
        painter.setPen(c.muted if item.comment.resolved else c.text)
        painter.drawText(
            inner.adjusted(0, _TITLE_HEIGHT, 0, 0), _WRAPPED, "" if is_edited else _comment_text(item)
        )

    def paint_file_tools(self, strip: Strip, file: int) -> None:
        path, c = self.files[file].change.path, theme.colours
        if self.revertible:
            done = path in self.reviewed
            strip.text("Reviewed", c.added if done else c.muted, font(11), gap=4, right=True)
            strip.icon("check" if done else "box", c.added if done else c.muted, right=True)
        strip.icon("open", c.muted, gap=12, right=True)
        if self.revertible and path in self.outdated:
            strip.badge("Changed since review", c.warning, c.warning_soft, right=True)
        strip.icon("right" if path in self.row_layout.folded else "down", c.muted, size=12, gap=6)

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
            assert item.comment is not None
            edge = _INSET + 4
            signals = (self.delete_requested, self.resolve_requested, self.comment_requested)
            for text, signal in zip(_links(item.comment), signals, strict=True):
                if point.y() - rect.top() < _TITLE_HEIGHT + 6 and 0 <= from_right - edge < _link_width(text):
                    return signal.emit
                edge += _link_width(text)
            return self.comment_requested.emit
        if (box := self._comment_button(item, rect, point)) is not None and box.contains(point):
            return self.comment_requested.emit
        return super().button_at(point)

    def _heading_button(self, file: int, from_right: int) -> ClickHandler | None:
        mark = _link_width("Reviewed") + 18 if self.revertible else 0
        if from_right < mark:
            return partial(self.mark_requested.emit, file)
        return (
            partial(self._open_in_editor, file)
            if from_right < mark + _ICON_WIDTH
            else partial(self.toggle_fold, file)
        )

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
        elif self.current and self.current.kind is RowKind.FILE and event.key() in _OPENING_KEYS:
            self.toggle_fold(self.current.file)
        else:
            super().keyPressEvent(event)


def _links(comment: Comment) -> tuple[str, str, str]:
    """From right to left."""
    return "Delete", "Reopen" if comment.resolved else "Resolve", "Edit"


def _link_width(text: str) -> int:
    return width_of(text, font(11)) + 13


def _comment_text(item: Row) -> str:
    texts = (item.comment.text, *(f"↳ {reply}" for reply in item.comment.replies)) if item.comment else ()
    return printable("\n".join(texts)[:_MAX_COMMENT_CHARACTERS])
