"""Keeps the three panes on the same session and turn, and in step with the archive."""

from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from session_browser.domain.annotations import State
from session_browser.domain.errors import NotFound
from session_browser.domain.text import count
from session_browser.domain.titles import is_assent
from session_browser.search.hits import Hit
from session_browser.search.query import Matcher
from session_browser.store.edits import EditInfo
from session_browser.store.models import Session
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import SessionView
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.tasks import Tasks
from session_browser.ui.timeline.pane import TimelinePane

_MOST_PLACES, _LEAD = 100, 60
_LIVE = (State.WORKING, State.WAITING, State.FAILED)  # what matters in these is at their end


class Place(NamedTuple):
    session: str
    turn_ids: frozenset[int]
    extent: Extent
    row_key: int
    offset: int


class Navigation(QObject):
    scope_changed = Signal()
    moved_by_hand = Signal()
    file_wanted = Signal(str)  # by its path in the diff just chosen
    timeline_wanted = Signal()
    diff_wanted = Signal()  # the person asked for a diff, rather than the scope merely moving

    def __init__(self, browser: Browser, tasks: Tasks, sessions: SessionPane, timeline: TimelinePane) -> None:
        super().__init__(sessions)
        self._browser, self._tasks = browser, tasks
        self._sessions, self._pane, self._timeline = sessions, timeline, timeline.timeline
        self.scope: Scope | None = None
        self._stale = False
        self._following = False
        self._places: dict[str, Place] = {}  # where each session was left
        self._back: list[Place] = []
        self._forward: list[Place] = []
        sessions.list.chosen.connect(self.open)
        sessions.list.chosen.connect(self.moved_by_hand)
        self._timeline.session_requested.connect(self.open)
        self._timeline.turn_clicked.connect(self._turn_clicked)
        self._timeline.edit_clicked.connect(self._edit_clicked)
        self._timeline.file_requested.connect(self.show_file)

    def open(self, name: str, turn: int | None = None) -> None:
        self.remember()
        self._go(name, turn)

    def remember(self) -> None:
        """Call before a jump, for Back to return here."""
        if (place := self._here()) and place not in self._back[-1:]:
            self._back, self._forward = [*self._back[-_MOST_PLACES:], place], []

    def travel(self, direction: int) -> None:
        """Back, or forward again."""
        source, target = (self._back, self._forward) if direction < 0 else (self._forward, self._back)
        if source:
            target += filter(None, [self._here()])
            self._go((place := source.pop()).session, None, place)

    def _here(self) -> "Place | None":
        if (scope := self.scope) is None:
            return None
        extent = Extent.TURNS if scope.extent is Extent.EDIT else scope.extent
        return Place(scope.view.session.uid, scope.turn_ids, extent, *self._timeline.position())

    def _go(self, name: str, turn: int | None, place: "Place | None" = None) -> None:
        if here := self._here():
            self._places[here.session] = here
        self._tasks.cancel("reload")
        self._tasks.cancel("jump")
        self._tasks.latest("session", self._open(name, turn, place))

    async def _open(self, name: str, number: int | None, place: "Place | None") -> None:
        self._stale = self._following = False
        view = await self._browser.session_view(name)
        await self._pane.show_session(view)
        if view.session.id not in self._sessions.model.sessions:
            self._sessions.update_sessions([view.session])
        self._sessions.list.mark(view.session)
        place = place or (
            self._places.get(view.session.uid) if number is None and not view.first_new else None
        )
        if place:
            self._set(Scope(view, place.turn_ids).refreshed(view).with_extent(place.extent))
            self._timeline.go_to(place.row_key, place.offset)
        else:
            self._start_reading(view, number)
        self._tasks.start(self.mark_read([view.session]))
        if self._stale:
            self._tasks.start(self._reload(), "reload")
        if number is not None and not 1 <= number <= len(view.turns):
            raise NotFound(f"There is no turn {number}: this session has {count(len(view.turns), 'turn')}.")

    def _start_reading(self, view: SessionView, number: int | None) -> None:
        scope, model = Scope.opening(view, number), self._pane.model
        new = next((entry for entry in view.entries if entry.id == view.first_new), None)
        if number is None and new and new.turn_id:
            self._set(scope.with_turn(new.turn_id))
            self._timeline.scroll_to(model.outline.new_row or 0, -_LEAD)
        elif number is None and view.session.standing.state in _LIVE and view.turns:
            self._set(scope.with_turn(view.turns[-1].id))
            self._timeline.scroll_to_end()
        else:
            self._set(scope)
            turn = scope.turns[0] if scope.turns else None
            # A bare "yes" makes sense only after what it answers.
            while number is None and turn and turn.number > 1 and is_assent(turn.title or ""):
                turn = view.turns[turn.number - 2]
            if turn and (number is not None or turn.number > 1):
                self._scroll_to(turn.id)

    def show_call(self, session: str, message_id: int) -> None:
        """Unfolded, under the words that led to it."""

        async def jump() -> None:
            await self.arrived()
            turn_id = await self._timeline.show_call(message_id)
            if is_elsewhere and self.scope and turn_id:
                self._set(self.scope.with_turn(turn_id))

        is_elsewhere = self.scope is None or self.scope.view.session.uid != session
        self.remember()
        if is_elsewhere:
            self._go(session, None)
        self.timeline_wanted.emit()
        self._tasks.latest("jump", jump())

    def show_file(self, path: str, turn_id: int | None = None) -> None:
        """In that turn's diff if it is there, and otherwise in the session's."""
        if (scope := self.scope) is not None:
            self.remember()
            in_turn = turn_id and any(edit.path == path for edit in scope.view.summaries[turn_id].edits)
            self._choose(
                scope.with_turn(turn_id) if turn_id and in_turn else scope.with_extent(Extent.SESSION)
            )
            self.file_wanted.emit(path)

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
                view = await self._browser.refreshed(self.scope.view)
            except NotFound:
                await self._browser.feed.caught_up()  # so that the list no longer offers what has gone
                self._close()
                return
            if self._timeline.fits:  # with nothing to scroll, nobody could have scrolled to its end
                self._timeline.at_end = True
            await self._pane.show_session(view)
            if view.reverts != self.scope.view.reverts:
                self._sessions.list.reverts += 1
            scope = self.scope.refreshed(view)
            follows = self._following or (self._timeline.at_end and self.scope.is_last_turn)
            self._set(scope.with_turn(view.turns[-1].id) if follows and view.turns else scope)
            self._tasks.start(self.mark_read([view.session]))

    async def mark_read(self, seen: Iterable[Session]) -> None:
        opened = self.scope.view.session if self.scope and not self.scope.view.session.seen else None
        if unread := [
            session
            for session in seen
            if (session.unread or session is opened) and not self._browser.is_read_only
        ]:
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
            self._choose(self.scope.with_extent(Extent(extent)))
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
