"""The right pane: the diff, or one of the panels that can take its place."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QStackedWidget, QWidget

from session_browser.domain import paths
from session_browser.domain.annotations import Anchor, Comment
from session_browser.domain.errors import WorkspaceMissing
from session_browser.ui import dialogs
from session_browser.ui.actions import Actions, Declaration, action
from session_browser.ui.backend.browser import Browser
from session_browser.ui.diff.comments import anchor_of, latest_name, surviving_line
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.navigation import Navigation
from session_browser.ui.panels.base import Panel
from session_browser.ui.panels.blame import BlamePanel
from session_browser.ui.panels.comments import CommentsPanel
from session_browser.ui.panels.history import HistoryPanel
from session_browser.ui.panels.inspector import Inspector
from session_browser.ui.panels.memory import MemoryPanel, ModelView
from session_browser.ui.panels.sources import SourcesPanel
from session_browser.ui.panels.usage import UsagePanel
from session_browser.ui.panels.versions import VersionsPanel
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.tasks import Tasks


class _Needs(NamedTuple):
    browser: Browser
    tasks: Tasks
    actions: Actions
    flow: RevertFlow


def _item(name: str, text: str, keys: str, section: str = "panels") -> Declaration:
    return Declaration(section, text, (keys,), name=name)


# Each panel, with the menu item that shows and hides it.
PANELS: dict[Declaration, Callable[[_Needs], Panel]] = {
    _item("inspector", "Insp&ector", "Ctrl+I"): lambda n: Inspector(n.browser, n.tasks, n.actions),
    _item("comments", "List &of Comments", "Ctrl+Alt+M", "comments"): lambda _: CommentsPanel(),
    _item("model_view", "What the &Model Would See", "Ctrl+Shift+I", "stores"): lambda n: ModelView(
        n.browser, n.tasks
    ),
    _item("memory", "Memor&y Archive", "Ctrl+Shift+M", "stores"): lambda n: MemoryPanel(n.browser, n.tasks),
    _item("usage", "&Usage", "Ctrl+U"): lambda n: UsagePanel(n.browser, n.tasks),
    _item("history", "Revert H&istory", "Ctrl+Y"): lambda n: HistoryPanel(n.browser, n.tasks, n.flow),
    _item("sources", "So&urces", "Ctrl+Shift+U", "places"): lambda n: SourcesPanel(
        n.browser, n.tasks, n.actions
    ),
}


class SidePane(QStackedWidget):
    def __init__(
        self, browser: Browser, tasks: Tasks, actions: Actions, navigation: Navigation, flow: RevertFlow
    ):
        super().__init__()
        self._browser, self._tasks, self._navigation, self._flow = browser, tasks, navigation, flow
        self.changes, self.blame = DiffPane(browser, tasks, actions), BlamePanel(browser, tasks)
        self.addWidget(self.changes)
        self._add_panel(self.blame)
        self.versions = VersionsPanel(browser, tasks, flow)
        self._add_panel(self.versions)
        self.panels: dict[str, Panel] = {}
        for item, create in PANELS.items():
            panel = self.panels[item.name] = create(_Needs(browser, tasks, actions, flow))
            self._add_panel(panel)
            getattr(actions, item.name).triggered.connect(partial(self._toggle, panel))
        actions.bind(self)
        navigation.scope_changed.connect(self._scope_changed)
        self.blame.turn_requested.connect(navigation.open)
        navigation.diff_wanted.connect(self.show_diff)
        navigation.file_wanted.connect(lambda path: tasks.latest("show file", self._show_file(path, tasks)))
        comments = self.panels["comments"]
        assert isinstance(comments, CommentsPanel)
        comments.chosen.connect(
            lambda turn_id, comment: tasks.latest("show file", self._show_comment(turn_id, comment))
        )
        navigation.moved_by_hand.connect(self._leave_unrelated)

    def _add_panel(self, panel: Panel) -> None:
        self.addWidget(panel)
        panel.close_requested.connect(self.show_diff)
        panel.session_requested.connect(self._navigation.open)

    @action("blame", "&Blame This File", "Ctrl+B")
    def _blame_file(self) -> None:
        self._tasks.once("locate", self._blame_current())

    @action("blame", "Blame An&other File…", "Ctrl+Shift+B")
    def _blame_other_file(self) -> None:
        self._tasks.once("locate", self._blame_chosen())

    @action("blame", "&Versions of This File", "Ctrl+Alt+V")
    def _file_versions(self) -> None:
        self._tasks.once("locate", self._show_versions())

    async def _show_versions(self) -> None:
        if found := await self._current_file():
            self.versions.show_file(*found[:2])
            self.show_panel(self.versions)

    def show_diff(self) -> None:
        self.setCurrentWidget(self.changes)

    def show_panel(self, panel: QWidget) -> None:
        self.setCurrentWidget(panel)
        panel.setFocus()

    def inspect(self) -> None:
        self.show_panel(self.panels["inspector"])
        self._scope_changed()

    def archive_changed(self) -> None:
        self.changes.archive_changed()
        if isinstance(shown := self.currentWidget(), Panel):
            shown.refresh()

    def usage_changed(self) -> None:
        if self.currentWidget() is self.panels["inspector"]:
            self._scope_changed()

    def _leave_unrelated(self) -> None:
        """Choosing a session or a turn brings back the diff, unless the panel is about that choice."""
        if not (isinstance(shown := self.currentWidget(), Panel) and shown.follows_scope):
            self.show_diff()

    def _scope_changed(self) -> None:
        if isinstance(shown := self.currentWidget(), Panel):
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
            await tasks.wait("comments")
            self.changes.diff.unfold(shown.index(path))
            self.changes.diff.show_file(shown.index(path))

    async def _show_comment(self, turn_id: int, comment: Comment) -> None:
        self._navigation.remember()
        self._navigation.show_turn(turn_id)
        await self._show_file(comment.path, self._tasks)
        self.changes.diff.show_comment(comment.id)
        self.changes.diff.setFocus()

    async def _blame_current(self) -> None:
        if found := await self._current_file():
            self._blame(Path(paths.absolute(found[1], found[0])), found[2])

    async def _current_file(self) -> tuple[str, str, Anchor | None] | None:
        """Its project's folder, its present name, and the cursor's line."""
        scope, row = self._navigation.scope, self.changes.diff.current
        if scope is None or row is None:
            return None
        diff, session = self.changes.diff, scope.view.session
        file, line = diff.files[row.file], surviving_line(diff.rows, diff.current_row or 0)
        anchor = line and anchor_of(file, *line)
        if project := self.changes.project:
            return str(project.changes.root), file.change.path, anchor
        try:
            folder = await self._browser.project_folder(session)
        except WorkspaceMissing as error:
            if (chosen := await self._flow.ask_for_folder(error)) is None:
                return None
            await self._browser.relocate(session, folder := chosen)
        return folder, latest_name(file, scope), anchor

    async def _blame_chosen(self) -> None:
        if chosen := await dialogs.choose_paths(self, "Choose a file to trace"):
            self._blame(chosen[0])

    def _blame(self, file: Path, anchor: Anchor | None = None) -> None:
        self.blame.show_file(file, anchor)
        self.show_panel(self.blame)
