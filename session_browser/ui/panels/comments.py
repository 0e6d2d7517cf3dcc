"""All of a session's review comments, open ones first."""

from PySide6.QtCore import QModelIndex, QRect, Signal
from PySide6.QtGui import QPainter

from session_browser.domain.annotations import Comment
from session_browser.domain.text import count, one_line
from session_browser.ui.diff.comments import lines_name
from session_browser.ui.lists import ListModel, RowList
from session_browser.ui.panels.base import Panel
from session_browser.ui.scope import Scope
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Strip


class _Model(ListModel[tuple[int, Comment]]):
    def describe(self, item: tuple[int, Comment]) -> str:
        comment = item[1]
        return f"{comment.path}, {lines_name(comment)}{', resolved' * comment.resolved}: {comment.text}"


class _List(RowList):
    def __init__(self) -> None:
        self.comments = _Model()
        super().__init__(self.comments, 54, "Comments")

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        comment, c = self.comments.items[row][1], theme.colours
        place = Strip(painter, QRect(rect.left(), rect.top() + 6, rect.width(), 20))
        if comment.resolved:
            place.badge("Resolved", c.added, c.added_line, right=True)
        if comment.replies:
            place.text(count(len(comment.replies), "answer"), c.muted, font(12), right=True)
        place.text(lines_name(comment).capitalize(), c.muted, font(12), right=True)
        place.path(one_line(comment.path, 400), bold=True)
        text = Strip(painter, QRect(rect.left(), rect.top() + 26, rect.width(), 20))
        text.text(one_line(comment.text, 300), c.muted if comment.resolved else c.text)


class CommentsPanel(Panel):
    follows_scope = True
    chosen = Signal(int, object)  # its turn's id, and the comment

    def __init__(self) -> None:
        self.list = _List()
        super().__init__("Comments", self.list)
        self.setFocusProxy(self.list)
        self.list.activated.connect(self._choose)
        self.list.clicked.connect(self._choose)

    def show_scope(self, scope: Scope | None) -> None:
        comments = scope.view.review.comments if scope else []
        ordered = sorted(
            comments, key=lambda each: (each[1].resolved, each[1].path, each[1].anchor.line or 0)
        )
        if ordered != self.list.comments.items:
            self.list.comments.replace(ordered)
        resolved = sum(comment.resolved for _, comment in comments)
        self.subtitle.setText(f"{len(comments) - resolved:,} open, {resolved:,} resolved")
        if comments:
            self.show_content()
        else:
            self.say("No comments", "Press Ctrl+K on a line of a diff to write one.")

    def _choose(self, index: QModelIndex) -> None:
        self.chosen.emit(*self.list.comments.items[index.row()])
