"""The parts of the open session's heading: its star, tags and note, and its tokens and cost."""

import asyncio

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QToolButton, QWidget

from session_browser.domain.annotations import NO_LABELS, Labels
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import SessionView
from session_browser.ui.sessions.model import draw_tags_and_note, in_words
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import icon, theme
from session_browser.ui.widgets import Label, Strip, column, tip
from session_browser.usage import wording
from session_browser.usage.totals import SessionUsage

_TIP_LENGTH = 2000
FIGURES = "session usage"  # the task's name
_PAUSE_SECONDS = 0.15  # the timeline and the diff come first, and a session merely passed by costs nothing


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


class UsageHeading(QWidget):
    """Also fills in the view's `usage`, which the turns' headings and the Inspector read."""

    changed = Signal()

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        super().__init__()
        self._browser, self._tasks = browser, tasks
        self._view: SessionView | None = None
        self.cost, self.tokens = Label(size=15, bold=True), Label(tone="muted", size=12)
        for label in (self.cost, self.tokens):
            label.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setLayout(column(None, self.cost, self.tokens, None, margins=(8, 0, 0, 0), spacing=2))
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self.hide()

    def show_session(self, view: SessionView | None) -> None:
        former, self._view = self._view, view
        if view is not None and former is not None and former.session.id == view.session.id:
            view.usage = former.usage  # so that a growing session's figures do not blink
        else:
            self.hide()
        self._tasks.once(FIGURES, self._load())

    async def _load(self) -> None:
        loaded = None
        while self._view is not loaded:
            await self._wait_until_quiet()
            if (loaded := self._view) is None:
                return
            usage = await self._browser.session_usage(loaded.session)
            if self._view is not None and self._view.session.id == loaded.session.id:
                self._view.usage = usage
                self._show(usage)
                self.changed.emit()

    async def _wait_until_quiet(self) -> None:
        """Returns once one session has been on show for a moment, with its diff."""
        while True:
            shown = self._view and self._view.session.id
            await self._tasks.wait("diff")
            await asyncio.sleep(_PAUSE_SECONDS)
            if shown == (self._view and self._view.session.id) and not self._tasks.is_running("session"):
                return

    def _show(self, usage: SessionUsage) -> None:
        total = usage.total
        self.cost.setText(wording.cost(total) if total.cost is not None else wording.tokens(total))
        self.tokens.setText(wording.tokens(total) if total.cost is not None else "cost unknown")
        lines = [f"This session: {wording.in_words(total)}."]
        if usage.subagents.requests:
            lines.append(f"That includes subagents: {wording.in_words(usage.subagents)}.")
        lines += [*wording.omissions(total), wording.ESTIMATE]
        self.setToolTip(tip("\n".join(lines)))
        self.setAccessibleName(" ".join(lines))
        self.setVisible(total.requests > 0)
