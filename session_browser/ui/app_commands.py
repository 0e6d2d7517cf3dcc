"""The commands that any desktop program has: palette, help, settings, zoom, and moving between panes."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QWidget

from session_browser.ingest.discovery import FOLDERS, HOMES
from session_browser.ui.actions import Actions
from session_browser.ui.backend.browser import Browser
from session_browser.ui.help import Palette, commands, run_palette, show_about, show_shortcuts
from session_browser.ui.navigation import Navigation
from session_browser.ui.sessions.model import SessionModel
from session_browser.ui.settings import EditorPage, GeneralPage, MaskingPage, Page, PlacesPage, edit_settings
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme


class Habits:
    def __init__(self, window: QMainWindow, actions: Actions, browser: Browser, tasks: Tasks) -> None:
        self._window, self._actions, self._browser, self._tasks = window, actions, browser, tasks

    def bind(
        self, sessions: SessionModel, navigation: Navigation, panes: Callable[[], list[QWidget]]
    ) -> None:
        """`panes` gives what takes the keyboard in each pane, from left to right."""
        actions, window, once = self._actions, self._window, self._tasks.once
        handlers: dict[QAction, Callable[[], object]] = {
            actions.palette: lambda: once("palette", self._palette(sessions, navigation)),
            actions.shortcuts: lambda: once("help", show_shortcuts(window, commands(window.menuBar()))),
            actions.about: lambda: once("help", show_about(window, self._browser.path)),
            actions.settings: lambda: once("settings", self._settings(GeneralPage)),
            actions.add_place: lambda: once("settings", self._settings(PlacesPage)),
            actions.zoom_in: partial(theme.step_zoom, 1),
            actions.zoom_out: partial(theme.step_zoom, -1),
            actions.zoom_reset: partial(theme.set_zoom, 100),
            actions.next_pane: lambda: self._step(panes(), 1),
            actions.previous_pane: lambda: self._step(panes(), -1),
            **{action: partial(theme.install, name) for name, action in actions.appearances.items()},
        }
        for action, handler in handlers.items():
            action.triggered.connect(lambda _=False, handler=handler: handler())
        actions.appearances[theme.appearance].setChecked(True)

    async def _palette(self, sessions: SessionModel, navigation: Navigation) -> None:
        usable = [
            each
            for each in commands(self._window.menuBar())
            if each.action.isEnabled() and each.action is not self._actions.palette
        ]
        await run_palette(Palette(self._window, usable, sessions, navigation.open))

    async def _settings(self, first: type[Page]) -> None:
        pages = [GeneralPage(), PlacesPage(self._tasks), EditorPage(), MaskingPage()]
        changed = await edit_settings(
            self._window, pages, [isinstance(each, first) for each in pages].index(True)
        )
        self._actions.appearances[theme.appearance].setChecked(True)
        if changed.keys() & {HOMES, FOLDERS}:
            await self._tasks.wait("import")
            self._actions.refresh.trigger()

    def _step(self, panes: list[QWidget], direction: int) -> None:
        """From anywhere in a pane to the next one's content."""
        focused, panes = self._window.focusWidget(), [each for each in panes if each.isVisible()]
        if not panes:
            return
        x = focused.mapTo(self._window, focused.rect().center()).x() if focused else -1
        at = sum(each.mapTo(self._window, each.rect().topLeft()).x() <= x for each in panes) - 1
        self._window.setAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)
        panes[(at + direction) % len(panes)].setFocus(Qt.FocusReason.TabFocusReason)
