"""The main window: builds the panes and connects them."""

import asyncio
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QKeySequence,
    QShortcut,
)
from PySide6.QtWidgets import QApplication, QLabel, QMainWindow, QStackedWidget, QWidget

from session_browser.ui import dialogs
from session_browser.ui.actions import Actions, Declaration, action
from session_browser.ui.app_commands import AppCommands
from session_browser.ui.backend.browser import Browser
from session_browser.ui.commands import Services
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.diff.review_commands import ReviewCommands
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.export_commands import ExportCommands
from session_browser.ui.following import ArchiveFollower
from session_browser.ui.going import GoingCommands
from session_browser.ui.imports import LIVE, Imports
from session_browser.ui.navigation import Navigation
from session_browser.ui.panels.host import PANELS, SidePane
from session_browser.ui.panes import Panes
from session_browser.ui.project_commands import ProjectCommands
from session_browser.ui.revert.commands import RevertCommands
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.runs import RunCommands, ServerCommands
from session_browser.ui.scope import Extent
from session_browser.ui.search.find import SearchCommands, Sidebar
from session_browser.ui.session_commands import ArchiveCommands, SessionCommands, TurnCommands
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.settings import Preferences
from session_browser.ui.status import Status
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme
from session_browser.ui.timeline.header import FIGURES
from session_browser.ui.timeline.pane import TimelinePane
from session_browser.ui.welcome import Welcome

_ACTION_OWNERS: tuple[type | Declaration, ...] = (
    *(DiffPane, TimelinePane, SidePane, Panes, GoingCommands),
    *PANELS,
    *(
        SessionCommands,
        TurnCommands,
        ArchiveCommands,
        ExportCommands,
        RevertCommands,
        ReviewCommands,
        ProjectCommands,
    ),
    *(RunCommands, ServerCommands, SearchCommands, AppCommands),
)


class MainWindow(QMainWindow):
    sample_requested = Signal()

    def __init__(self, browser: Browser, preferences: Preferences, *, own_home: bool = True) -> None:
        """Without `own_home`, as for the sample, it never looks at the user's agents."""
        super().__init__()
        self.setWindowTitle("Session Browser")
        self.closed = asyncio.Event()
        self.failure: str | None = None  # the latest error shown
        self.browser, self._preferences, self._own_home = browser, preferences, own_home
        self.wants_repair = False
        self.status, self.tasks = Status(), Tasks(self._report)
        self.commands = Actions(self.menuBar(), self, (MainWindow, *_ACTION_OWNERS))
        self.sessions = SessionPane(browser, self.tasks)
        self.sidebar = Sidebar(browser, self.tasks, self.sessions)
        self.conversation = TimelinePane(browser, self.tasks, self.commands)
        self.welcome = Welcome(self.commands)
        self.navigation = Navigation(browser, self.tasks, self.sessions, self.conversation)
        self._imports = Imports(self, browser, self.tasks, self.status)
        self._flow = RevertFlow(self, browser, self.tasks, self.status)
        self.side = SidePane(browser, self.tasks, self.commands, self.navigation, self._flow)
        self.changes = self.side.changes
        services = Services(self, self.commands, browser, self.tasks, self.status, self.navigation)
        self._running = RunCommands(services, self.conversation.box, self._flow)
        self._searching = SearchCommands(services, self.sidebar, self.conversation, self.changes)
        self._groups = (
            *(group(services) for group in (SessionCommands, TurnCommands, ArchiveCommands, ServerCommands)),
            ExportCommands(services, self.sessions.model),
            RevertCommands(services, self.changes, self._flow),
            ReviewCommands(services, self.changes),
            ProjectCommands(services, self.sessions),
            GoingCommands(services, self.sessions, self.conversation.timeline, self.side),
            AppCommands(services, self.sessions.model, self._panes, preferences),
            self._running,
        )
        self._lay_out()
        self.follower = ArchiveFollower(self, self._imports if own_home else None, preferences)
        self._wire()
        self._restore()

    def _lay_out(self) -> None:
        self.splitter, self._pages = (
            Panes(self.commands, self.sidebar, self.conversation, self.side),
            QStackedWidget(),
        )
        self._pages.addWidget(self.splitter)
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(self._pages)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self.sessions.list.setFocus()

    def _wire(self) -> None:
        commands, navigation = self.commands, self.navigation
        commands.bind(self)
        for item in (
            commands.refresh,
            commands.sources,
            commands.sample,
            commands.repair,
            *commands.choices["recorder"].values(),
            *commands.choices["mcp"].values(),
        ):
            item.setEnabled(self._own_home)
        QShortcut(QKeySequence.StandardKey.Cancel, self, self._escape)
        self.side.currentChanged.connect(lambda: self.show_welcome(False))
        navigation.timeline_wanted.connect(self.splitter.leave_review)
        commands.search.triggered.connect(self.splitter.leave_review)
        navigation.scope_changed.connect(self._scope_changed)
        self.changes.diff.turn_requested.connect(navigation.open)
        self._flow.applied.connect(self._project_changed)
        self.changes.extent_chosen.connect(navigation.set_extent)
        self.conversation.timeline.menu_requested.connect(partial(self._popup, "turn"))
        self.conversation.timeline.inspection_requested.connect(self.side.inspect)
        self.conversation.usage.changed.connect(self.side.usage_changed)
        self.sessions.list.menu_requested.connect(partial(self._popup, "session"))
        self._scope_changed()

    @property
    def is_welcoming(self) -> bool:
        return self._pages.currentWidget() is self.welcome

    def show_welcome(self, shown: bool) -> None:
        self._pages.setCurrentWidget(self.welcome if shown else self.splitter)

    def _panes(self) -> list[QWidget]:
        right = self.side.currentWidget() or self.changes
        left = [self.sessions.list, self.sidebar.search]
        return [*left, self.conversation.timeline, self.changes.diff if right is self.changes else right]

    def _escape(self) -> None:
        focused = self.focusWidget()
        in_panel = (
            self.side.currentWidget() is not self.changes and focused and self.side.isAncestorOf(focused)
        )
        if in_panel or not self._searching.dismiss():
            if self.side.currentWidget() is self.changes:
                self.splitter.leave_review()
            self.side.show_diff()

    def _restore(self) -> None:
        saved = self._preferences
        if not self.restoreGeometry(saved.state("geometry")):
            room = self.screen().availableSize()
            self.resize(min(1440, max(room.width() - 40, 1000)), min(900, max(room.height() - 60, 640)))
        if not self.splitter.restoreState(saved.state("panes")):
            self.splitter.setSizes([280, 560, 600])
        self.commands.side_by_side.setChecked(saved.text("diff") == "side by side")
        self.commands.brief.setChecked(saved.text("timeline") == "brief")

    def closeEvent(self, event: QCloseEvent) -> None:
        scope = self.navigation.scope
        self.sidebar.show_sessions()  # gives back the width that a search borrowed
        self._preferences.save(
            geometry=self.saveGeometry(),
            panes=self.splitter.stored(),
            diff="side by side" if self.commands.side_by_side.isChecked() else "unified",
            timeline="brief" if self.commands.brief.isChecked() else "full",
            appearance=theme.appearance,
            zoom=str(theme.zoom),
            session=scope.view.session.uid if scope else "",
        )
        self.closed.set()

    def changeEvent(self, event: QEvent) -> None:
        # The person may have been to a terminal, and committed or checked out there.
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and self.navigation.scope:
            self.browser.generation += 1
            self._project_changed()
        super().changeEvent(event)

    def _project_changed(self) -> None:
        self.changes.look_again()
        self.conversation.model.figures_arrived.emit()  # laying the rows out anew asks for their figures

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_paths(event):
            event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the other program deletes the file
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := _dropped_paths(event):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.tasks.start(self._imports.open_paths(paths, self.navigation.open))

    def start(self, session: str | None = None, turn: int | None = None) -> None:
        self.tasks.start(self.follower.begin(session, turn))

    async def shut_down(self) -> None:
        await self.tasks.close()
        await self._running.runs.close()
        await self.browser.close()

    async def caught_up(self) -> None:
        await self.browser.feed.caught_up()

    @property
    def is_idle(self) -> bool:
        """Whether everything asked for so far is on show."""
        return not (
            self.tasks.busy(besides=("background", LIVE, FIGURES)) or self.changes.diff.colouring.busy
        )

    def _scope_changed(self) -> None:
        scope = self.navigation.scope
        self.commands.update(scope)
        for group in self._groups:
            group.update()
        self.changes.show_scope(scope)
        if scope is None:
            self.conversation.say(
                "Choose a session", "Its turns appear here, and their changes on the right."
            )

    def _open(self, folder: bool) -> None:
        self.tasks.once("open", self._imports.open_chosen(folder, self.navigation.open))

    @action("copy", "&Copy", "Ctrl+C")
    def _copy(self) -> None:
        focused = self.focusWidget()
        if isinstance(focused, QLabel):
            QApplication.clipboard().setText(focused.selectedText().replace("\u2029", "\n") or focused.text())
        else:
            (focused if isinstance(focused, DiffWidget) else self.conversation.timeline).copy()

    def _popup(self, name: str, at: QPoint) -> None:
        self.commands.context_menu(self, name).popup(at)

    def _report(self, text: str) -> None:
        self.failure = text
        self.status.say(text, error=True)

    @action("open", "&Open Session File…", "Ctrl+O")
    def _open_files(self) -> None:
        self._open(folder=False)

    @action("open", "Open &Folder…", "Ctrl+Shift+O")
    def _open_folder(self) -> None:
        self._open(folder=True)

    @action("stores", "Open from &Redis…")
    def _open_url(self) -> None:
        self.tasks.once("open", self._imports.open_url(self.navigation.open))

    @action("open", "&Look for New Sessions", "F5")
    def _refresh(self) -> None:
        self.follower.refresh()

    @action("archive", "Repa&ir Archive…")
    def _repair(self) -> None:
        self.tasks.once("repair", self._confirm_repair())

    async def _confirm_repair(self) -> None:
        text = (
            "All that can be read is saved into a new archive, and your agents’ sessions are read again. "
            "The old file is kept. The window closes meanwhile, and comes back."
        )
        if await dialogs.ask(self, "Repair the archive?", text, "Repair"):
            self.wants_repair = True
            self.close()

    @action("move", "&Next Turn", "Ctrl+Down")
    def _next_turn(self) -> None:
        self.navigation.step_turn(1)

    @action("move", "&Previous Turn", "Ctrl+Up")
    def _previous_turn(self) -> None:
        self.navigation.step_turn(-1)

    @action("extent", "Diff of the &Turn", "Ctrl+1")
    def _turn_diff(self) -> None:
        self.navigation.set_extent(Extent.TURNS)

    @action("extent", "Diff of the &Whole Session", "Ctrl+2")
    def _session_diff(self) -> None:
        self.navigation.set_extent(Extent.SESSION)

    @action("extent", "Diff Si&nce My Last Review", "Ctrl+3")
    def _new_diff(self) -> None:
        self.navigation.set_extent(Extent.NEW)

    @action("extent", "Working Tree or Bran&ch", "Ctrl+4")
    def _project_diff(self) -> None:
        self.navigation.set_extent(Extent.PROJECT)

    @action("list", "Mar&k All as Read")
    def _read_all(self) -> None:
        self.tasks.start(self.navigation.mark_read(self.sessions.model.sessions.values()))

    @action("list", "Show A&rchived Sessions", checkable=True)
    def _show_archived(self, shown: bool) -> None:
        self.sessions.show_archived(shown)

    @action("about", "Open the &Sample")
    def _sample(self) -> None:
        self.sample_requested.emit()


def _dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
