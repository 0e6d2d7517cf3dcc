"""The results of a search, by session."""

import asyncio
from collections.abc import Iterable, Mapping

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QModelIndex, QObject, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QTextCharFormat, QTextLayout, QTextOption
from PySide6.QtWidgets import QFrame

from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count, one_line, valid
from session_browser.search.hits import Hit
from session_browser.search.query import KINDS, Mode, Query, literal, matcher, regex_error, with_qualifiers
from session_browser.search.ranking import Group, grouped
from session_browser.store.models import Session
from session_browser.ui import wording
from session_browser.ui.backend.browser import Browser
from session_browser.ui.lists import Index, ListModel, RowList
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import (
    Choices,
    ElidedLabel,
    Label,
    Segments,
    Strip,
    button,
    column,
    row,
    units,
)
from session_browser.ui.wording import agent_name

KIND_NAMES = {
    "prompt": "Prompt",
    "text": "Reply",
    "thinking": "Thinking",
    "tool": "Tool call",
    "edit": "Edit",
}
_ICONS = {"prompt": "comment", "text": "summary", "thinking": "thinking", "tool": "run", "edit": "edit"}
_SESSION_HEIGHT, _HIT_HEIGHT, _LINE_HEIGHT = 50, 64, 17
_PAGE, _ONE_LINE = 50, 36
_TYPING_SECONDS = {False: 0.03, True: 0.25}  # a scan starts a process, so it waits longer for the next key
_SHOWING_SECONDS = 0.1
_INCOMPLETE_SECONDS = 1
_STEPS: dict[int, int] = {Qt.Key.Key_Down: 1, Qt.Key.Key_Return: 1, Qt.Key.Key_Enter: 1, Qt.Key.Key_Up: -1}
_HINTS = (
    "The sessions that fit best. Quote a phrase to find just that.",
    "Any run of characters, even inside a word. Case matters if you type a capital.",
    "A regular expression, as in Python. Case matters if you type a capital.",
)


def _place(hit: Hit) -> str:
    kind = KIND_NAMES.get(hit.kind, hit.kind.capitalize())
    return kind if hit.turn is None else f"Turn {hit.turn} · {kind}"


def _height(item: Hit | Session) -> int:
    if isinstance(item, Session):
        return _SESSION_HEIGHT
    return _HIT_HEIGHT - _LINE_HEIGHT * (len(item.snippet) < _ONE_LINE)


class _Model(ListModel[Hit | Session]):
    def describe(self, item: Hit | Session) -> str:
        return f"{_place(item)}: {item.snippet}" if isinstance(item, Hit) else item.title

    def flags(self, index: Index) -> Qt.ItemFlag:
        if index.isValid() and isinstance(self.items[index.row()], Hit):
            return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return Qt.ItemFlag.NoItemFlags


class Results(RowList):
    chosen = Signal(object)

    def __init__(self) -> None:
        self._model = _Model()
        super().__init__(self._model, _HIT_HEIGHT, "Search results")
        self._current: Hit | None = None
        self._groups: dict[str, Group] = {}
        self.selectionModel().currentChanged.connect(self._current_changed)
        self.clicked.connect(self._current_changed)

    @property
    def hits(self) -> list[Hit]:
        return [item for item in self._model.items if isinstance(item, Hit)]

    def show_groups(
        self, groups: Iterable[Group], sessions: Mapping[str, Session], *, keep_place: bool
    ) -> None:
        self._groups = {group.session: group for group in groups if group.session in sessions}
        items: list[Hit | Session] = []
        for uid, group in self._groups.items():
            items += [sessions[uid], *group.hits]
        scrolled = self.verticalScrollBar().value() * keep_place
        self._current = self._current if keep_place else None
        self._model.replace(items)
        self.set_heights(_height(item) for item in items)
        for at, item in enumerate(items):
            if isinstance(item, Hit) and item == self._current:
                self.setCurrentIndex(self._model.index(at))
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)

    def step(self, direction: int) -> None:
        at = self.currentIndex().row()
        ahead = range(at + 1, len(self._model.items)) if direction > 0 else range(at - 1, -1, -1)
        if (row := next((row for row in ahead if isinstance(self._model.items[row], Hit)), None)) is not None:
            self.setCurrentIndex(self._model.index(row))

    def _current_changed(self, index: QModelIndex) -> None:
        item = self._model.items[index.row()] if index.isValid() else None
        if isinstance(item, Hit) and item != self._current:
            self._current = item
            self.chosen.emit(item)

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self._model.items[row], theme.colours
        if isinstance(item, Session):
            Strip(painter, QRect(rect.left(), rect.top() + 10, rect.width(), 20)).text(
                one_line(item.title), c.text, font(bold=True)
            )
            group, facts = (
                self._groups[item.uid],
                Strip(painter, QRect(rect.left(), rect.top() + 29, rect.width(), 18)),
            )
            facts.text(
                f"{group.total:,}+ hits" if group.is_sample else count(group.total, "hit"),
                c.muted,
                font(12),
                right=True,
            )
            names = (one_line(item.project, 40), agent_name(item))
            facts.text(" · ".join(filter(None, names)), c.muted, font(12))
            return
        heading = Strip(painter, QRect(rect.left(), rect.top() + 4, rect.width(), 18))
        heading.icon(_ICONS.get(item.kind, "info"), c.muted, size=12, gap=6)
        heading.text(wording.day_and_clock(item.time), c.muted, font(11), right=True)
        heading.text(_place(item), c.muted, font(11))
        _paint_snippet(painter, item, QRect(rect.left(), rect.top() + 24, rect.width(), rect.height() - 30))


def _paint_snippet(painter: QPainter, hit: Hit, rect: QRect) -> None:
    layout, option, marks = QTextLayout(hit.snippet, font(12)), QTextOption(), []
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    layout.setTextOption(option)
    style = QTextCharFormat()
    style.setBackground(theme.colours.match)
    style.setFontWeight(600)
    for start, end in hit.marks:
        marks.append(mark := QTextLayout.FormatRange())
        mark.start = units(hit.snippet, start)
        mark.length, mark.format = units(hit.snippet, end) - mark.start, style
    layout.setFormats(marks)
    layout.beginLayout()
    for y in range(0, rect.height(), _LINE_HEIGHT):
        if (line := layout.createLine()).isValid():
            line.setLineWidth(rect.width())
            line.setPosition(QPointF(0, y))
    layout.endLayout()
    painter.setPen(theme.colours.text)
    layout.draw(painter, QPointF(rect.topLeft()))


class SearchPane(QFrame):
    """It shows in place of the list while the session pane's field has something to look for."""

    chosen = Signal(object, object)  # a hit, and what to mark
    shown = Signal(bool)

    def __init__(self, browser: Browser, tasks: Tasks, sessions: SessionPane) -> None:
        super().__init__()
        self._browser, self._tasks, self._sessions = browser, tasks, sessions
        self._mode, self._query, self._marker = Mode.WORDS, Query(), matcher(Query())
        self._asked: object = None
        self.text, self.modes, self.kinds = (
            sessions.text,
            Segments("Words", "Exact", "Regex"),
            Choices("Kind"),
        )
        self.modes.buttons[0].setChecked(True)
        for choice, hint in zip(self.modes.buttons, _HINTS, strict=True):
            choice.setToolTip(hint)
        self.kinds.offer([("Any kind", None), *((KIND_NAMES[kind], kind) for kind in KINDS)])
        self.results, self.summary = Results(), ElidedLabel(tone="muted", size=12)
        self.notice = Label(tone="warning", size=12, wrap=True)
        self._more, self._stop = (
            button("Show more", self._show_more, "link"),
            button("Stop", self._cancel, "link"),
        )
        self.summary.setFixedHeight(24)
        self.setLayout(
            column(
                row(self.modes, self.kinds, margins=(10, 4, 10, 4), spacing=6),
                row(self.summary, None, self._more, self._stop, margins=(17, 0, 10, 0)),
                row(self.notice, margins=(17, 0, 16, 0)),
                self.results,
                spacing=0,
            )
        )
        self.setFocusProxy(self.text)
        self.text.installEventFilter(self)
        self.modes.chosen.connect(self._mode_chosen)
        self.kinds.currentIndexChanged.connect(self._ask)
        sessions.filtered.connect(self._ask)
        self.results.chosen.connect(self._choose)
        self._say("")
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """So that hits can be gone through while typing."""
        if not (
            isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in _STEPS
        ):
            return False
        if self.isHidden():
            self._sessions.list.setFocus()
        else:
            self._tasks.start(self._step(_STEPS[event.key()]))
        return True

    async def _step(self, direction: int) -> None:
        if not self._query.scans:
            await self._tasks.wait("search")
        self.results.step(direction)

    def _choose(self, hit: Hit) -> None:
        # A regular expression could run away, so on this thread only what it matched is looked for.
        matched = hit.snippet[slice(*hit.marks[0])] if hit.marks else ""
        self.chosen.emit(hit, literal(matched) if self._query.mode is Mode.REGEX else self._marker)

    def _mode_chosen(self, index: int) -> None:
        self._mode = list(Mode)[index]
        self._ask()

    def _ask(self) -> None:
        typed = Query(valid(self.text.text()), self._mode, kind=self.kinds.currentData(), limit=_PAGE)
        # The list is filtered again whenever a session changes, which is no reason to search again.
        if self._asked == (asked := (typed, self._sessions.model.filter)):
            return
        self._asked, query = asked, with_qualifiers(typed)
        is_wanted = bool(query.text.strip() or query.file)
        if is_wanted == self.isHidden():
            self.setVisible(is_wanted)
            self.shown.emit(is_wanted)
        if is_wanted:
            self._query = replace(
                query, sessions=replace(query.sessions, ids=self._sessions.model.allowed_ids())
            )
            self._tasks.latest("search", self._search(self._query, keep_place=False))
        else:
            self._tasks.cancel("search")
            self._show([], keep_place=False)
            self.modes.buttons[0].setChecked(True)
            self._mode = Mode.WORDS

    def _show_more(self) -> None:
        self._query = replace(self._query, limit=self._query.limit * 4)
        self._tasks.latest("search", self._search(self._query, keep_place=True))

    def _cancel(self) -> None:
        self._tasks.cancel("search")
        self._say(f"Stopped at {count(len(self.results.hits), 'hit')}")

    async def _search(self, query: Query, keep_place: bool) -> None:
        await asyncio.sleep(0 if keep_place else _TYPING_SECONDS[query.scans])
        self._marker = matcher(query)
        if query.scans:
            full = len(hits := await self._scan(query, keep_place)) == query.limit
            text = (
                f"The newest {len(hits):,} hits" if full else count(len(hits), "hit") if hits else "No match"
            )
            is_plain = query.mode is Mode.REGEX and regex_error(query.text)
            self._say(text, "Taken as plain text: it is no regular expression." * bool(is_plain), more=full)
            return
        found = await self._browser.search(query)
        self._marker = found.matcher or self._marker
        self._show(found.groups, keep_place)
        text = (
            f"The best {len(found.groups):,} sessions"
            if found.has_more
            else count(len(found.groups), "session")
        )
        self._say(text if found.groups else "No match", " ".join(found.notices), more=found.has_more)
        if not found.is_complete:
            self._tasks.latest("search again", self._search_again(query))

    async def _search_again(self, query: Query) -> None:
        await asyncio.sleep(_INCOMPLETE_SECONDS)
        if query is self._query and self.isVisible():
            self._tasks.latest("search", self._search(query, keep_place=True))

    async def _scan(self, query: Query, keep_place: bool) -> list[Hit]:
        hits: list[Hit] = []
        shown = len(self.results.hits) * keep_place
        self._show(grouped(self.results.hits) if keep_place else [], keep_place)
        self._say("Searching…", busy=True)
        scanning = asyncio.ensure_future(self._browser.scan(query, hits.append))
        try:
            while not scanning.done():
                await asyncio.wait([scanning], timeout=_SHOWING_SECONDS)
                if len(hits) > shown:
                    self._show(grouped(hits), keep_place=True)
                    shown = len(hits)
            await scanning
        except SessionBrowserError:
            self._say("The search failed")
            raise
        finally:
            scanning.cancel()
            await asyncio.gather(scanning, return_exceptions=True)
        return hits

    def _show(self, groups: list[Group], keep_place: bool) -> None:
        found = (self._sessions.model.by_uid(group.session) for group in groups)
        sessions = {session.uid: session for session in found if session}
        self.results.show_groups(groups, sessions, keep_place=keep_place)

    def _say(self, text: str, notice: str = "", *, more: bool = False, busy: bool = False) -> None:
        self.summary.setText(text)
        self.notice.setText(notice)
        self.notice.setVisible(bool(notice))
        self._more.setVisible(more)
        self._stop.setVisible(busy)
