"""The commands that any desktop program has: palette, help, settings, zoom, and moving between panes."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QWidget

from session_browser.hosts.host import HOSTS
from session_browser.ingest.discovery import FOLDERS, HOMES
from session_browser.ui.actions import action
from session_browser.ui.commands import Commands, Services
from session_browser.ui.going import file_choices, turn_choices
from session_browser.ui.help import Palette, commands, run_palette, show_about, show_shortcuts
from session_browser.ui.sessions.model import SessionModel
from session_browser.ui.settings import (
    EditorPage,
    GeneralPage,
    Joined,
    MaskingPage,
    PlacesPage,
    Preferences,
    PricesPage,
    edit_settings,
)
from session_browser.ui.theme import APPEARANCES, theme
from session_browser.usage.prices import PRICES


class AppCommands(Commands):
    def __init__(
        self,
        services: Services,
        sessions: SessionModel,
        panes: Callable[[], list[QWidget]],
        preferences: Preferences,
    ) -> None:
        """`panes` gives what takes the keyboard in each pane, from left to right."""
        super().__init__(services)
        self._sessions, self._panes, self._preferences = sessions, panes, preferences
        group = QActionGroup(self._window)
        for item in self._actions.choices["appearance"].values():
            group.addAction(item)
        self._show_appearance()

    @action("places", "A&dd a Folder to Follow…")
    def _add_place(self) -> None:
        self._tasks.once("settings", self._edit_settings(1))

    @action("app", "Se&ttings…", "Ctrl+,")
    def _settings(self) -> None:
        self._tasks.once("settings", self._edit_settings(0))

    @action("app", "&Quit", "Ctrl+Q")
    def _quit(self) -> None:
        self._window.close()

    @action("move", "Next Pane", "F6")
    def _next_pane(self) -> None:
        self._step(self._panes(), 1)

    @action("move", "Previous Pane", "Shift+F6")
    def _previous_pane(self) -> None:
        self._step(self._panes(), -1)

    @action("text size", "&Larger", "Ctrl++", "Ctrl+=")
    def _zoom_in(self) -> None:
        theme.step_zoom(1)

    @action("text size", "&Smaller", "Ctrl+-")
    def _zoom_out(self) -> None:
        theme.step_zoom(-1)

    @action("text size", "&Normal", "Ctrl+0")
    def _zoom_reset(self) -> None:
        theme.set_zoom(100)

    @action("appearance", "&{}", checkable=True, choices={name: name.capitalize() for name in APPEARANCES})
    def _appearance(self, name: str) -> None:
        theme.install(name)

    @action("help", "&Command Palette…", "Ctrl+Shift+P", "Ctrl+P")
    def _palette(self) -> None:
        self._tasks.once("palette", self._show_palette())

    @action("help", "&Keyboard Shortcuts", "F1")
    def _shortcuts(self) -> None:
        self._tasks.once("help", show_shortcuts(self._window, commands(self._window.menuBar())))

    @action("about", "&About Session Browser")
    def _about(self) -> None:
        self._tasks.once("help", show_about(self._window, self._browser.path))

    def _show_appearance(self) -> None:
        self._actions.choices["appearance"][theme.appearance].setChecked(True)

    async def _show_palette(self) -> None:
        usable = [
            each
            for each in commands(self._window.menuBar())
            if each.action.isEnabled() and each.action is not self._actions.palette
        ]
        places = turn_choices(self._navigation) + file_choices(self._navigation)
        await run_palette(Palette(self._window, usable, self._sessions, self._navigation.open, places))

    async def _edit_settings(self, first: int) -> None:
        pages = [
            Joined("General", GeneralPage(self._preferences), EditorPage()),
            PlacesPage(self._tasks),
            Joined("Masking and Prices", MaskingPage(), PricesPage()),
        ]
        changed = await edit_settings(self._window, pages, first)
        self._show_appearance()
        if PRICES in changed and (scope := self._navigation.scope):
            self._navigation.sessions_changed({scope.view.session.uid})
        if changed.keys() & {HOMES, FOLDERS, HOSTS}:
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
