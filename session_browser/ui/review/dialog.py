"""Asks for a comment's text."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from session_browser.domain.annotations import Comment
from session_browser.domain.text import one_line
from session_browser.ui import dialogs
from session_browser.ui.review.comments import lines_name


class _Field(QPlainTextEdit):
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
        elif isinstance(dialog := self.window(), QDialog):
            dialog.accept()


async def ask_comment(parent: QWidget, comment: Comment) -> str | None:
    quote, field = dialogs.text_box("\n".join(comment.quote)), _Field(comment.text)
    quote.setAccessibleName("The lines commented on")
    quote.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
    quote.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    quote.setFixedHeight(min(len(comment.quote), 6) * (quote.fontMetrics().lineSpacing() + 1) + 12)
    field.setAccessibleName("Comment")
    field.setPlaceholderText("What should the agent change? Enter saves; Shift+Enter starts a new line.")
    field.setTabChangesFocus(True)
    field.setMinimumWidth(520)
    field.setFixedHeight(120)
    field.moveCursor(QTextCursor.MoveOperation.End)
    title = "Edit the comment" if comment.text else "Comment"
    where = f"{one_line(comment.path, 200)}, {lines_name(comment)}"
    saved = await dialogs.fill_in(parent, title, where, "Save", quote, field)
    return field.toPlainText().strip() if saved else None
