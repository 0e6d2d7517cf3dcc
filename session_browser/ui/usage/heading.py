"""The open session's tokens and cost, worked out once the session is on show."""

import asyncio

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from session_browser.api.browser import Browser
from session_browser.api.views import SessionView
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import Label, column, tip
from session_browser.usage import wording
from session_browser.usage.totals import SessionUsage

FIGURES = "session usage"  # the task's name
_PAUSE_SECONDS = 0.15  # the timeline and the diff come first, and a session merely passed by costs nothing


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
            await self._lull()
            if (loaded := self._view) is None:
                return
            usage = await self._browser.session_usage(loaded.session)
            if self._view is not None and self._view.session.id == loaded.session.id:
                self._view.usage = usage
                self._show(usage)
                self.changed.emit()

    async def _lull(self) -> None:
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
