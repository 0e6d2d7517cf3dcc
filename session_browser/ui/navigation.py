"""Keeps the three panes on the same session and turn, and in step with the archive."""

from collections.abc import Iterable
from dataclasses import replace

from PySide6.QtCore import QObject, Qt, Signal

from session_browser.domain.errors import NotFound
from session_browser.domain.text import count
from session_browser.search.hits import Hit
from session_browser.search.query import Matcher
from session_browser.store.edits import EditInfo
from session_browser.store.models import Session
from session_browser.ui.backend.browser import Browser
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.tasks import Tasks
from session_browser.ui.timeline.pane import TimelinePane


class Navigation(QObject):
    scope_changed = Signal()
    moved_by_hand = Signal()
    file_wanted = Signal(str)  # by its path in the diff just chosen
    diff_wanted = Signal()  # the person asked for a diff, rather than the scope merely moving

    def __init__(self, browser: Browser, tasks: Tasks, sessions: SessionPane, timeline: TimelinePane) -> None:
        super().__init__(sessions)
        self._browser, self._tasks = browser, tasks
        self._sessions, self._pane, self._timeline = sessions, timeline, timeline.timeline
        self.scope: Scope | None = None
        self._stale = False
        self._following = False
        sessions.list.chosen.connect(self.open)
        sessions.list.chosen.connect(self.moved_by_hand)
        self._timeline.session_requested.connect(self.open)
        self._timeline.turn_clicked.connect(self._turn_clicked)
        self._timeline.edit_clicked.connect(self._edit_clicked)

    def open(self, name: str, turn: int | None = None) -> None:
        self._tasks.cancel("reload")
        self._tasks.cancel("jump")
        self._tasks.latest("session", self._open(name, turn))

    async def _open(self, name: str, number: int | None) -> None:
        self._stale = self._following = False
        view = await self._browser.session_view(name)
        await self._pane.show_session(view)
        if view.session.id not in self._sessions.model.sessions:
            self._sessions.update_sessions([view.session])
        self._sessions.list.mark(view.session)
        self._set(scope := Scope.opening(view, number))
        self._tasks.start(self.mark_read([view.session]))
        if self._stale:
            self._tasks.start(self._reload(), "reload")
        if scope.turns and (number is not None or scope.turns[0].number > 1):
            self._scroll_to(scope.turns[0].id)
        if number is not None and not 1 <= number <= len(view.turns):
            raise NotFound(f"There is no turn {number}: this session has {count(len(view.turns), 'turn')}.")

    def show_hit(self, hit: Hit, matcher: Matcher) -> None:
        if (
            self.scope is None
            or self.scope.view.session.uid != hit.session
            or self._tasks.is_running("session")
        ):
            self.open(hit.session, hit.turn)
        self._tasks.latest("jump", self._jump(hit.message_id, hit.edit_id, matcher))

    def show_message(self, message_id: int, matcher: Matcher) -> None:
        self._tasks.latest("jump", self._jump(message_id, None, matcher))

    async def _jump(self, message_id: int | None, edit_id: int | None, matcher: Matcher) -> None:
        await self.arrived()
        turn_id = None if message_id is None else await self._timeline.show_match(message_id, matcher)
        if (scope := self.scope) is None:
            return
        edits = (edit for own in scope.view.edits_by_call.values() for edit in own if edit.id == edit_id)
        if edit_id is not None and (edit := next(edits, None)) is not None:
            self._scroll_to(edit.turn_id)
            self._choose(scope.with_turn(edit.turn_id))
            self.file_wanted.emit(edit.path)
        elif turn_id is not None and turn_id in self._pane.model.turn_rows:
            self._choose(scope.with_turn(turn_id))

    def sessions_changed(self, uids: set[str]) -> None:
        if self._tasks.is_running("session"):
            self._stale = True
        elif self.scope is not None and self.scope.view.session.uid in uids:
            self._stale = True
            self._tasks.once("reload", self._reload())

    async def _reload(self) -> None:
        while self._stale and self.scope is not None:
            self._stale = False
            try:
                view = await self._browser.session_view(self.scope.view.session.uid, exact=True)
            except NotFound:
                self._close()
                return
            await self._pane.show_session(view)
            scope = self.scope.refreshed(view)
            follows = self._following or (self._timeline.at_end and self.scope.is_last_turn)
            self._set(scope.with_turn(view.turns[-1].id) if follows and view.turns else scope)
            self._tasks.start(self.mark_read([view.session]))

    async def mark_read(self, seen: Iterable[Session]) -> None:
        if unread := [session for session in seen if session.unread and not self._browser.is_read_only]:
            await self._browser.mark_read(unread)
            self._sessions.update_sessions(await self._browser.sessions([each.uid for each in unread]))

    def follow_end(self) -> None:
        """Stay on the last turn as the session grows, until the person chooses another."""
        self._following = True
        self._timeline.scroll_to_end()
        if self.scope is not None and self.scope.view.turns:
            self._set(self.scope.with_turn(self.scope.view.turns[-1].id))

    def _close(self) -> None:
        """The open session has been deleted."""
        self.scope = None
        self._pane.close_session()
        self.scope_changed.emit()
        if (first := self._sessions.first()) is not None:
            self.open(first.uid)

    async def arrived(self) -> None:
        """Returns once the session last chosen is the one on show, so that a command cannot hit another."""
        await self._tasks.wait("session")

    def step_turn(self, direction: int) -> None:
        if self.scope is not None and (turn := self.scope.neighbour(direction)) is not None:
            self.show_turn(turn.id)

    def show_turn(self, turn_id: int, *, extend: bool = False) -> None:
        if self.scope is not None and turn_id in self._pane.model.turn_rows:
            self._choose(self.scope.with_turn(turn_id, extend=extend))
            self._scroll_to(turn_id)

    def extend_range(self, direction: int) -> None:
        if self.scope is not None and (turn := self.scope.next_end(direction)) is not None:
            self.show_turn(turn.id, extend=True)

    def repaint(self) -> None:
        self._timeline.viewport().update()

    def set_extent(self, extent: int) -> None:
        if self.scope is not None:
            self._choose(replace(self.scope, extent=Extent(extent)))
            self.diff_wanted.emit()

    def _scroll_to(self, turn_id: int) -> None:
        row = self._pane.model.turn_rows[turn_id]
        self._timeline.scroll_to(row, 11 if row else 0)  # just past the rule between turns

    def _turn_clicked(self, turn_id: int, modifiers: Qt.KeyboardModifier) -> None:
        if self.scope is not None:
            toggle = bool(modifiers & Qt.KeyboardModifier.ControlModifier)
            extend = bool(modifiers & Qt.KeyboardModifier.ShiftModifier)
            self._choose(self.scope.with_turn(turn_id, toggle=toggle, extend=extend))

    def _edit_clicked(self, edit: EditInfo) -> None:
        if self.scope is not None:
            self._choose(self.scope.with_edit(edit))
            self.diff_wanted.emit()

    def _choose(self, scope: Scope) -> None:
        self._following = False
        self._set(scope)
        self.moved_by_hand.emit()

    def _set(self, scope: Scope) -> None:
        self.scope = scope
        self._timeline.marked_turns = set(scope.turn_ids)
        self._timeline.marked_edit = scope.edit if scope.extent is Extent.EDIT else None
        self._timeline.viewport().update()
        self.scope_changed.emit()
