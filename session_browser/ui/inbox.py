"""Tells the desktop when a session starts to need the person, or ends."""

import asyncio
import html
from collections.abc import Callable, Iterable

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

from session_browser.domain.annotations import State
from session_browser.domain.text import one_line
from session_browser.locations import find_program
from session_browser.store.models import Session
from session_browser.ui.settings import NOTIFY, Preferences
from session_browser.ui.tasks import Tasks

_NEWS = {
    State.WAITING: "Needs you",
    State.FAILED: "Failed",
    State.TO_REVIEW: "Ready to review",
    State.DONE: "Finished",
}


class Notifier:
    settling_seconds = 4.0  # an agent that speaks between two calls only seems to have finished

    def __init__(
        self, window: QWidget, tasks: Tasks, preferences: Preferences, show: Callable[[str], None]
    ) -> None:
        self._window, self._tasks, self._preferences, self._show = window, tasks, preferences, show
        self._states: dict[str, State] = {}
        self._tray: QSystemTrayIcon | None = None
        self._latest = ""

    def see(self, sessions: Iterable[Session]) -> None:
        """A session that is seen for the first time is no news, or an import would bring a flood."""
        for session in sessions:
            state = session.standing.state
            former, self._states[session.uid] = self._states.get(session.uid, state), state
            if state is not former:
                self._tasks.cancel(name := f"background {session.uid}")
                if state in (State.WAITING, State.FAILED) or (former is State.WORKING and state in _NEWS):
                    self._tasks.start(self._tell(session), name)

    async def _tell(self, session: Session) -> None:
        await asyncio.sleep(self.settling_seconds)
        if not self._window.isActiveWindow() and self._preferences.text(NOTIFY) != "off":
            self._latest = session.uid
            title = " · ".join(filter(None, (_NEWS[session.standing.state], one_line(session.project, 40))))
            self.post(title, one_line(session.title))

    def post(self, title: str, text: str) -> None:
        QApplication.alert(self._window)
        # A Linux desktop may have no tray. This program reads the text as markup.
        if program := find_program("notify-send"):
            QProcess.startDetached(program, ["--app-name=Session Browser", "--", title, html.escape(text)])
        elif QSystemTrayIcon.isSystemTrayAvailable():
            if self._tray is None:
                self._tray = QSystemTrayIcon(QApplication.windowIcon(), self._window)
                self._tray.messageClicked.connect(self._open)
                self._tray.show()
            self._tray.showMessage(title, text)

    def _open(self) -> None:
        self._show(self._latest)
        self._window.activateWindow()
