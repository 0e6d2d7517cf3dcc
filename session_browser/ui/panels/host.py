"""The right pane: the diff, or one of the panels that can take its place."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QStackedWidget, QWidget

from session_browser.domain import paths
from session_browser.domain.errors import WorkspaceMissing
from session_browser.ui import dialogs
from session_browser.ui.actions import Actions
from session_browser.ui.backend.browser import Browser
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.navigation import Navigation
from session_browser.ui.panels.base import Panel
from session_browser.ui.panels.blame import BlamePanel
from session_browser.ui.panels.history import HistoryPanel
from session_browser.ui.panels.inspector import Inspector
from session_browser.ui.panels.memory import MemoryPanel, ModelView
from session_browser.ui.panels.sources import SourcesPanel
from session_browser.ui.panels.usage import UsagePanel
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.tasks import Tasks


class SidePane(QStackedWidget):
    def __init__(
        self, browser: Browser, tasks: Tasks, actions: Actions, navigation: Navigation, flow: RevertFlow
    ):
        super().__init__()
        self._browser, self._navigation, self._flow = browser, navigation, flow
        self.changes = DiffPane(browser, tasks, actions)
        self.history, self.blame = HistoryPanel(browser, tasks, flow), BlamePanel(browser, tasks)
        self.addWidget(self.changes)
        self.inspector, self.model_view = Inspector(browser, tasks, actions), ModelView(browser, tasks)
        self.memory = MemoryPanel(browser, tasks)
        self.sources = SourcesPanel(browser, tasks, actions)
        self.usage = UsagePanel(browser, tasks)
        self._add_panel(self.blame)
        for action, each in (
            (actions.history, self.history),
            (actions.inspector, self.inspector),
            (actions.model_view, self.model_view),
            (actions.memory, self.memory),
            (actions.sources, self.sources),
            (actions.usage, self.usage),
        ):
            self._add_panel(each)
            action.triggered.connect(partial(self._toggle, each))
        for source in (self.inspector, self.memory):
            source.session_requested.connect(navigation.open)
        navigation.scope_changed.connect(self._scope_changed)
        actions.blame.triggered.connect(lambda: tasks.once("locate", self._blame_current()))
        actions.blame_any.triggered.connect(lambda: tasks.once("locate", self._blame_chosen()))
        self.blame.turn_requested.connect(navigation.open)
        navigation.diff_wanted.connect(self.show_diff)
        navigation.file_wanted.connect(lambda path: tasks.latest("show file", self._show_file(path, tasks)))
        navigation.moved_by_hand.connect(self._leave_unrelated)

    def _add_panel(self, panel: Panel) -> None:
        self.addWidget(panel)
        panel.close_requested.connect(self.show_diff)

    def show_diff(self) -> None:
        self.setCurrentWidget(self.changes)

    def show_panel(self, panel: QWidget) -> None:
        self.setCurrentWidget(panel)
        panel.setFocus()

    def inspect(self) -> None:
        self.show_panel(self.inspector)
        self._scope_changed()

    def archive_changed(self) -> None:
        shown = self.currentWidget()
        if isinstance(shown, HistoryPanel | MemoryPanel | BlamePanel | SourcesPanel | UsagePanel):
            shown.refresh()

    def usage_changed(self) -> None:
        if self.currentWidget() is self.inspector:
            self._scope_changed()

    def _leave_unrelated(self) -> None:
        """Choosing a session or a turn brings back the diff, unless the panel is about that choice."""
        if not isinstance(self.currentWidget(), Inspector | ModelView):
            self.show_diff()

    def _scope_changed(self) -> None:
        if isinstance(shown := self.currentWidget(), Inspector | ModelView):
            shown.show_scope(self._navigation.scope)

    def _toggle(self, panel: Panel, *_: object) -> None:
        if self.currentWidget() is panel:
            self.show_diff()
        else:
            self.show_panel(panel)
            self.archive_changed()
            self._scope_changed()

    async def _show_file(self, path: str, tasks: Tasks) -> None:
        self.show_diff()
        await tasks.wait("diff")
        if path in (shown := [file.change.path for file in self.changes.diff.files]):
            self.changes.diff.show_file(shown.index(path))

    async def _blame_current(self) -> None:
        scope, row = self._navigation.scope, self.changes.diff.current
        if scope is None or row is None:
            return
        path, session = self.changes.diff.files[row.file].change.path, scope.view.session
        try:
            folder = await self._browser.project_folder(session)
        except WorkspaceMissing as error:
            if (chosen := await self._flow.ask_for_folder(error)) is None:
                return
            await self._browser.relocate(session, folder := chosen)
        self._blame(Path(paths.absolute(path, folder)))

    async def _blame_chosen(self) -> None:
        if chosen := await dialogs.choose_paths(self, "Choose a file to trace"):
            self._blame(chosen[0])

    def _blame(self, file: Path) -> None:
        self.blame.show_file(file)
        self.show_panel(self.blame)
