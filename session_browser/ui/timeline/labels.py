"""The open session's star, and its tags and note under the heading."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QToolButton

from session_browser.domain.annotations import NO_LABELS, Labels
from session_browser.ui.icons import icon
from session_browser.ui.painting import Strip
from session_browser.ui.sessions.badges import draw_tags_and_note, in_words
from session_browser.ui.theme import theme
from session_browser.ui.widgets import tip

_TIP_LENGTH = 2000


class StarButton(QToolButton):
    def __init__(self, action: QAction) -> None:
        super().__init__()
        self._action, self._starred = action, False
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(action.trigger)
        action.changed.connect(self._follow)
        theme.changed.connect(self._follow)
        self._follow()

    def show_starred(self, starred: bool) -> None:
        if starred != self._starred:
            self._starred = starred
            self._follow()

    def _follow(self) -> None:
        self.setEnabled(self._action.isEnabled())
        self.setIcon(icon("starred", theme.colours.warning) if self._starred else icon("star"))
        self.setAccessibleName(name := "Unstar" if self._starred else "Star")
        self.setToolTip(f"{name} ({self._action.shortcut().toString()})")


class LabelBar(QFrame):
    """Takes no room while there is neither a tag nor a note."""

    clicked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("header")
        self.setFixedHeight(34)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.show_labels(NO_LABELS)

    def show_labels(self, labels: Labels) -> None:
        self._labels = labels
        self.setVisible(bool(labels.tags or labels.note))
        self.setAccessibleName(in_words(labels))
        self.setToolTip(tip(f"{', '.join(labels.tags)}\n\n{labels.note}".strip()[:_TIP_LENGTH]))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            draw_tags_and_note(Strip(painter, self.rect().adjusted(22, 0, -14, -1)), self._labels)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()
