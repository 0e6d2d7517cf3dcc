"""The main window: builds the panes, and keeps them in step with the archive."""

import asyncio
from contextlib import aclosing
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QImage,
    QKeySequence,
    QPainter,
    QShortcut,
)
from PySide6.QtWidgets import QApplication, QLabel, QMainWindow, QSplitter, QStackedWidget, QWidget

from session_browser.domain.errors import SessionBrowserError
from session_browser.markup.code import lexer_named
from session_browser.markup.markdown import safe_parser
from session_browser.ui import dialogs
from session_browser.ui.actions import Actions, Declaration, action
from session_browser.ui.app_commands import AppCommands
from session_browser.ui.backend.browser import Browser
from session_browser.ui.commands import Services
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.diff.review_commands import ReviewCommands
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.export_commands import ExportCommands
from session_browser.ui.imports import LIVE, Imports
from session_browser.ui.navigation import Navigation
from session_browser.ui.panels.host import PANELS, SidePane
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
from session_browser.ui.theme import font, theme
from session_browser.ui.timeline.documents import markdown_documents
from session_browser.ui.timeline.header import FIGURES
from session_browser.ui.timeline.pane import TimelinePane
from session_browser.ui.welcome import Welcome

_LETTERS = "".join(map(chr, range(33, 127)))
_SAMPLES = ("text", "# A\n\n- **b** `c` *d*", "```python\ndef e(f): pass\n```")
_FACES = ((14, False, False), (14, True, False), (13, False, False), (13, True, False), (12, False, False))
_PAUSE_SECONDS = 0.01
_SIDE_BY_SIDE_WIDTH, _NARROW_TIMELINE = 1100, 340
_ACTION_OWNERS: tuple[type | Declaration, ...] = (
    *(DiffPane, TimelinePane, SidePane),
    *PANELS,
    *(SessionCommands, TurnCommands, ArchiveCommands, ExportCommands, RevertCommands, ReviewCommands),
    *(RunCommands, ServerCommands, SearchCommands, AppCommands),
)


async def warm_up() -> None:
    """Pays first-use costs in small steps while the window waits for its first session."""
    await asyncio.to_thread(lexer_named, "python")
    await asyncio.to_thread(safe_parser)
    canvas = QImage(1000, 40, QImage.Format.Format_RGB32)
    for size, bold, mono in (*_FACES, (12, True, False), (12, False, True), (11, False, True)):
        await asyncio.sleep(_PAUSE_SECONDS)
        with QPainter(canvas) as painter:
            painter.setFont(font(size, bold=bold, mono=mono))
            painter.drawText(0, 20, _LETTERS)
    for sample in _SAMPLES:
        await asyncio.sleep(_PAUSE_SECONDS)
        for document, _ in markdown_documents(sample):
            document.size()


class ArchiveFollower:
    """Brings the window up, and keeps its session list in step with the archive."""

    def __init__(self, window: "MainWindow", imports: Imports | None, preferences: Preferences) -> None:
        """Without `imports`, it never looks at the user's agents."""
        self._window, self._imports, self._preferences = window, imports, preferences
        self._browser, self._tasks, self._sessions = window.browser, window.tasks, window.sessions
        self._opens_first = False

    async def begin(self, name: str | None, turn: int | None) -> None:
        await self._recover()
        self._opens_first, listed = name is None, asyncio.Event()
        self._tasks.start(self._follow(listed), "background")
        await listed.wait()
        known = self._sessions.model.sessions.values()
        if not known:
            self._tasks.start(warm_up(), "background")
        if name is None or any(s.uid.startswith(name) or s.source_id.startswith(name) for s in known):
            self._tasks.once("import", self._import(quietly=True))
        else:
            await self._import(quietly=True)
        if name is not None:
            self._window.navigation.open(name, turn)

    def refresh(self) -> None:
        self._tasks.once("import", self._import(quietly=False))

    async def _recover(self) -> None:
        window = self._window
        try:
            recovered = await self._browser.recover()
        except SessionBrowserError as error:
            window.welcome.show_failure(str(error), can_repair="--repair" in str(error))
            window.show_welcome(True)
            window.menuBar().setEnabled(False)
            raise
        if recovered:
            notice = dialogs.show_message(window, "An operation was interrupted", "\n\n".join(recovered))
            self._tasks.start(notice, "background")

    async def _follow(self, listed: asyncio.Event) -> None:
        window = self._window
        async with aclosing(self._browser.feed.changes()) as feed:
            async for uids in feed:
                self._sessions.update_sessions(await self._browser.sessions(uids), uids or ())
                # With no session left, the memory archive and the history can still be read.
                window.show_welcome(
                    not self._sessions.model.sessions and (uids is None or window.is_welcoming)
                )
                window.navigation.sessions_changed(uids or set())
                window.side.archive_changed()
                self._open_something(importing=self._tasks.is_running("import"))
                listed.set()

    def _open_something(self, importing: bool) -> None:
        navigation, first = self._window.navigation, self._sessions.first()
        if first is None or (importing and first.is_subagent):  # its parent may be yet to come
            return
        if self._opens_first and navigation.scope is None and not self._tasks.is_running("session"):
            last = self._preferences.text("session")
            navigation.open(last if self._sessions.model.row_of(last) is not None else first.uid)

    async def _import(self, quietly: bool) -> None:
        if self._imports is None:
            return
        try:
            await self._imports.import_own(quietly=quietly)
        finally:
            if not self._window.closed.is_set():
                await self._show_outcome()

    async def _show_outcome(self) -> None:
        window = self._window
        await window.caught_up()
        self._open_something(importing=False)
        window.side.archive_changed()
        if not self._sessions.model.sessions:
            window.welcome.show_survey(await self._browser.survey())
            window.show_welcome(not self._sessions.model.sessions)


class MainWindow(QMainWindow):
    sample_requested = Signal()

    def __init__(self, browser: Browser, preferences: Preferences, *, own_home: bool = True) -> None:
        """Without `own_home`, as for the sample, it never looks at the user's agents."""
        super().__init__()
        self.setWindowTitle("Session Browser")
        self.closed = asyncio.Event()
        self.failure: str | None = None  # the latest error shown
        self.browser, self._preferences, self._own_home = browser, preferences, own_home
        self._borrowed, self.wants_repair = 0, False
        self.status, self.tasks = Status(), Tasks(self._report)
        self.commands = Actions(self.menuBar(), self, (MainWindow, *_ACTION_OWNERS))
        self.sessions = SessionPane(self.commands.search)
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
            AppCommands(services, self.sessions.model, self._panes),
            self._running,
        )
        self._lay_out()
        self._follower = ArchiveFollower(self, self._imports if own_home else None, preferences)
        self._wire()
        self._restore()

    def _lay_out(self) -> None:
        self.splitter, self._pages = QSplitter(), QStackedWidget()
        self.splitter.setHandleWidth(1)
        self.splitter.setChildrenCollapsible(False)
        for index, pane in enumerate((self.sidebar, self.conversation, self.side)):
            self.splitter.addWidget(pane)
            self.splitter.setStretchFactor(index, min(index, 1))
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
        ):
            item.setEnabled(self._own_home)
        QShortcut(QKeySequence.StandardKey.Cancel, self, self._escape)
        self.side.currentChanged.connect(lambda: self.show_welcome(False))
        commands.side_by_side.triggered.connect(self._make_room)
        navigation.scope_changed.connect(self._scope_changed)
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
            panes=self.splitter.saveState(),
            diff="side by side" if self.commands.side_by_side.isChecked() else "unified",
            timeline="brief" if self.commands.brief.isChecked() else "full",
            appearance=theme.appearance,
            zoom=str(theme.zoom),
            session=scope.view.session.uid if scope else "",
        )
        self.closed.set()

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
        self.tasks.start(self._follower.begin(session, turn))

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

    def _make_room(self, side_by_side: bool) -> None:
        """Two columns of code borrow width from the timeline, and give it back."""
        sessions, timeline, diff = self.splitter.sizes()
        wanted = max(0, min(_SIDE_BY_SIDE_WIDTH - diff, timeline - _NARROW_TIMELINE))
        moved = wanted if side_by_side else -self._borrowed
        self._borrowed = max(0, moved)
        self.splitter.setSizes([sessions, timeline - moved, diff + moved])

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

    @action("open", "Open from &Redis…")
    def _open_url(self) -> None:
        self.tasks.once("open", self._imports.open_url(self.navigation.open))

    @action("open", "&Look for New Sessions", "F5")
    def _refresh(self) -> None:
        self._follower.refresh()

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
