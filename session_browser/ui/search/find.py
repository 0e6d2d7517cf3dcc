"""Finds text in the open session and in the diff, and takes a hit of the search to the other panes."""

import asyncio
from bisect import bisect_left

from PySide6.QtWidgets import QFrame, QSplitter

from session_browser.search.hits import Hit
from session_browser.search.query import Matcher, literal
from session_browser.ui.actions import action
from session_browser.ui.backend.browser import Browser
from session_browser.ui.commands import Commands, Services
from session_browser.ui.diff.pane import DiffPane
from session_browser.ui.diff.rows import Row, line_text
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.navigation import Navigation
from session_browser.ui.search.bar import FindBar
from session_browser.ui.search.pane import SearchPane
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.tasks import Tasks
from session_browser.ui.timeline.pane import TimelinePane
from session_browser.ui.timeline.view import Timeline
from session_browser.ui.widgets import column

_TYPING_SECONDS = 0.08
_SEARCH_WIDTH = 360


class SessionFinder:
    """Folded and unloaded messages count, so it asks the archive."""

    def __init__(
        self, bar: FindBar, timeline: Timeline, navigation: Navigation, browser: Browser, tasks: Tasks
    ):
        self._bar, self._timeline, self._navigation = bar, timeline, navigation
        self._browser, self._tasks = browser, tasks
        self._ids: list[int] = []
        self._current: int | None = None
        bar.asked.connect(lambda: tasks.latest("find", self._find(jump=True)))
        bar.moved.connect(self._go)
        bar.closed.connect(timeline.setFocus)
        timeline.model.modelReset.connect(self._refresh)

    def _refresh(self) -> None:
        if self._bar.wanted:
            self._tasks.latest("find", self._find(jump=False))

    async def _find(self, jump: bool) -> None:
        text, model = self._bar.wanted, self._timeline.model
        self._timeline.highlight(literal(text) if text else None)
        found: set[int] = set()
        if text and model.view is not None:
            await asyncio.sleep(_TYPING_SECONDS)
            found = await self._browser.find_in_session(model.view.session, text)
        rows = model.places_of(found)
        self._ids = [*rows]
        at = self._ids.index(self._current) if self._current in rows else -1
        if jump and rows:
            at = at if at >= 0 else bisect_left([*rows.values()], self._timeline.top_row) % len(rows)
            self._go(at)
        self._bar.show_matches(len(rows), at, "message")

    def _go(self, at: int) -> None:
        self._current = self._ids[at]
        self._navigation.show_message(self._current, literal(self._bar.wanted))


class DiffFinder:
    def __init__(self, bar: FindBar, diff: DiffWidget, tasks: Tasks) -> None:
        self._bar, self._diff, self._tasks = bar, diff, tasks
        self._rows: list[int] = []
        bar.asked.connect(lambda: tasks.latest("find in diff", self._find(jump=True)))
        bar.moved.connect(lambda at: diff.show_row(self._rows[at]))
        bar.closed.connect(diff.setFocus)
        diff.rows_replaced.connect(self._refresh)

    def _refresh(self) -> None:
        if self._bar.wanted:
            self._bar.show_matches(0, -1, "line")
            self._tasks.latest("find in diff", self._find(jump=False))

    async def _find(self, jump: bool) -> None:
        matcher = literal(self._bar.wanted) if self._bar.wanted else None
        self._diff.highlight(matcher)
        self._rows = await asyncio.to_thread(_matching, self._diff.rows, matcher) if matcher else []
        at = bisect_left(self._rows, self._diff.top_row) % len(self._rows) if jump and self._rows else -1
        if at >= 0:
            self._diff.show_row(self._rows[at])
        self._bar.show_matches(len(self._rows), at, "line")


def _matching(rows: list[Row], matcher: Matcher) -> list[int]:
    return [
        at
        for at, row in enumerate(rows)
        if any(line and matcher.spans(line_text(line.raw[1:]), 1) for line in row.cells)
    ]


class Sidebar(QFrame):
    """The left pane: one field, over the sessions or the results of a search."""

    def __init__(self, browser: Browser, tasks: Tasks, sessions: SessionPane) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.sessions = sessions
        self.search = SearchPane(browser, tasks, sessions)
        self._borrowed = 0
        self.setLayout(column(sessions, spacing=0))
        sessions.add_results(self.search)
        self.search.shown.connect(self._search_shown)

    def show_search(self) -> None:
        self.sessions.text.selectAll()
        self.sessions.text.setFocus()

    def show_sessions(self) -> None:
        if not self.search.isHidden():
            self.sessions.text.clear()
            self.sessions.list.setFocus()

    def _search_shown(self, is_shown: bool) -> None:
        self.sessions.list.setVisible(not is_shown)
        self._widen(max(0, _SEARCH_WIDTH - self.width()) if is_shown else -self._borrowed)

    def _widen(self, pixels: int) -> None:
        """Snippets borrow width from the other panes, and give it back."""
        self._borrowed = max(0, pixels)
        if isinstance(splitter := self.parent(), QSplitter):
            own, middle, right = splitter.sizes()
            splitter.setSizes([own + pixels, middle - pixels // 2, right - pixels + pixels // 2])


class SearchCommands(Commands):
    def __init__(
        self, services: Services, sidebar: Sidebar, timeline: TimelinePane, changes: DiffPane
    ) -> None:
        super().__init__(services)
        self._sidebar, self._timeline, self._changes = sidebar, timeline, changes
        self._last_bar = timeline.find_bar
        self._finders = (
            SessionFinder(timeline.find_bar, timeline.timeline, self._navigation, self._browser, self._tasks),
            DiffFinder(changes.find_bar, changes.diff, self._tasks),
        )
        self._sidebar.search.shown.connect(self._clear_marks)
        self._sidebar.search.chosen.connect(self._show_hit)

    def dismiss(self) -> bool:
        """Close what has the keyboard, else whatever is open. False if nothing is."""
        search, focused = self._sidebar.search, self._sidebar.window().focusWidget()
        shown = [
            each for each in (self._timeline.find_bar, self._changes.find_bar, search) if each.isVisible()
        ]
        if focused is search.text and search.text.text():
            search.text.clear()
            self._sidebar.sessions.list.setFocus()
            return True
        if not shown:
            return False
        chosen = next((each for each in shown if focused and each.isAncestorOf(focused)), shown[0])
        if isinstance(chosen, FindBar):
            chosen.finish()
        else:
            self._sidebar.show_sessions()
        return True

    @action("find", "&Search All Sessions", "Ctrl+Shift+F", "Ctrl+L")
    def _search(self) -> None:
        self._sidebar.show_search()

    @action("find", "F&ind in Session or Diff", "Ctrl+F")
    def _find(self) -> None:
        focused = self._changes.window().focusWidget()
        in_diff = focused is not None and self._changes.isAncestorOf(focused)
        self._last_bar = (self._changes if in_diff else self._timeline).find_bar
        self._last_bar.begin()

    @action("find", "Find &Next", "F3")
    def _find_next(self) -> None:
        self._last_bar.step(1)

    @action("find", "Find &Previous", "Shift+F3")
    def _find_previous(self) -> None:
        self._last_bar.step(-1)

    def _clear_marks(self) -> None:
        if self._sidebar.search.isHidden():
            for view, pane in (
                (self._timeline.timeline, self._timeline),
                (self._changes.diff, self._changes),
            ):
                view.highlight(literal(pane.find_bar.wanted) if pane.find_bar.wanted else None)

    def _show_hit(self, hit: Hit, marker: Matcher) -> None:
        self._changes.diff.highlight(marker)
        self._navigation.show_hit(hit, marker)
