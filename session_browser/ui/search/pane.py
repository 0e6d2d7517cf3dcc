"""The search, which takes the session list's place: a query, its filters and its hits."""

import asyncio
from collections.abc import Iterable, Mapping

from msgspec.structs import replace
from PySide6.QtCore import QModelIndex, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QTextCharFormat, QTextLayout, QTextOption
from PySide6.QtWidgets import QFrame, QLineEdit

from session_browser.domain import clock
from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count, one_line, valid
from session_browser.search.hits import Hit
from session_browser.search.query import KINDS, Mode, Query, regex_error
from session_browser.store.filters import SessionFilter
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
    IconButton,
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
_PAGE = 50
_TYPING_SECONDS = {False: 0.03, True: 0.25}  # a scan starts a process, so it waits longer for the next key
_SHOWING_SECONDS = 0.1
_DAYS = {"Any time": None, "Last 24 hours": 1, "Last 7 days": 7, "Last 30 days": 30, "Last 365 days": 365}
_HINTS = {
    Mode.WORDS: "Prompts, replies, thinking, tool input and output, edits and paths. Quote a phrase. "
    "A file alone lists its edits.",
    Mode.EXACT: "Any run of characters, even inside a word. Case matters if you type a capital.",
    Mode.REGEX: "A regular expression, as in Python. Case matters if you type a capital.",
}


def _place(hit: Hit) -> str:
    kind = KIND_NAMES.get(hit.kind, hit.kind.capitalize())
    return kind if hit.turn is None else f"Turn {hit.turn} · {kind}"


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
        self.selectionModel().currentChanged.connect(self._current_changed)
        self.clicked.connect(self._current_changed)

    @property
    def hits(self) -> list[Hit]:
        return [item for item in self._model.items if isinstance(item, Hit)]

    def show_hits(self, hits: Iterable[Hit], sessions: Mapping[str, Session], *, keep_place: bool) -> None:
        by_session: dict[str, list[Hit]] = {}
        for hit in hits:
            by_session.setdefault(hit.session, []).append(hit)
        items: list[Hit | Session] = []
        for uid in filter(sessions.__contains__, by_session):
            items += [sessions[uid], *by_session[uid]]
        scrolled = self.verticalScrollBar().value() * keep_place
        self._current = self._current if keep_place else None
        self._model.replace(items)
        self.set_heights(_HIT_HEIGHT if isinstance(item, Hit) else _SESSION_HEIGHT for item in items)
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
            names = " · ".join(filter(None, (one_line(item.project, 40), agent_name(item))))
            Strip(painter, QRect(rect.left(), rect.top() + 29, rect.width(), 18)).text(
                names, c.muted, font(12)
            )
            return
        heading = Strip(painter, QRect(rect.left(), rect.top() + 4, rect.width(), 18))
        heading.icon(_ICONS.get(item.kind, "info"), c.muted, size=12, gap=6)
        heading.text(wording.day_and_clock(item.time), c.muted, font(11), right=True)
        heading.text(_place(item), c.muted, font(11))
        _paint_snippet(painter, item, QRect(rect.left(), rect.top() + 24, rect.width(), 2 * _LINE_HEIGHT))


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
    chosen = Signal(object, object)  # a hit, and its query
    close_requested = Signal()

    def __init__(self, browser: Browser, tasks: Tasks, sessions: SessionPane) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._browser, self._tasks, self._sessions = browser, tasks, sessions
        self._mode, self._query = Mode.WORDS, Query()
        self.text, self.file = _field("Search all sessions"), _field("Changed file")
        self.modes = Segments("Words", "Exact", "Regex")
        self.modes.buttons[0].setChecked(True)
        self.agents, self.projects = Choices("Agent"), Choices("Project")
        self.kinds, self.dates = Choices("Kind"), Choices("Date")
        self.kinds.offer([("Any kind", None), *((KIND_NAMES[kind], kind) for kind in KINDS)])
        self.dates.offer([*_DAYS.items()])
        self.results, self.summary = Results(), ElidedLabel(tone="muted", size=12)
        self._hint = Label(_HINTS[Mode.WORDS], tone="muted", wrap=True)
        self._more, self._stop = (
            button("Show more", self._show_more, "link"),
            button("Stop", self._cancel, "link"),
        )
        self._lay_out()
        self.setFocusProxy(self.text)
        self.modes.chosen.connect(self._mode_chosen)
        for field in (self.text, self.file):
            field.textChanged.connect(self._ask)
        for choices in (self.agents, self.projects, self.kinds, self.dates):
            choices.currentIndexChanged.connect(self._ask)
        self.results.chosen.connect(lambda hit: self.chosen.emit(hit, self._query))
        self._say("")

    def _lay_out(self) -> None:
        close = IconButton("close", "Back to the sessions")
        close.clicked.connect(self.close_requested)
        filters = column(
            row(self.text, close, spacing=4),
            row(self.modes, self.file, spacing=6),
            row(self.agents, self.projects, spacing=6),
            row(self.kinds, self.dates, spacing=6),
            margins=(10, 12, 10, 6),
            spacing=6,
        )
        self.summary.setFixedHeight(24)
        summary = row(self.summary, None, self._more, self._stop, margins=(17, 0, 10, 0))
        self.setLayout(
            column(filters, summary, row(self._hint, margins=(17, 4, 16, 0)), self.results, spacing=0)
        )

    def begin(self) -> None:
        for own, theirs in ((self.agents, self._sessions.agents), (self.projects, self._sessions.projects)):
            own.offer(theirs.choices)
        self.text.selectAll()
        self.text.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """What the fields leave alone, so that hits can be gone through while typing."""
        steps = {Qt.Key.Key_Down: 1, Qt.Key.Key_Return: 1, Qt.Key.Key_Enter: 1, Qt.Key.Key_Up: -1}
        if (key := Qt.Key(event.key())) in steps:
            self._tasks.start(self._step(steps[key]))
        else:
            super().keyPressEvent(event)

    async def _step(self, direction: int) -> None:
        if not self._query.scans:
            await self._tasks.wait("search")
        self.results.step(direction)

    def _mode_chosen(self, index: int) -> None:
        self._mode = list(Mode)[index]
        self._hint.setText(_HINTS[self._mode])
        self._ask()

    def _ask(self) -> None:
        days = self.dates.currentData()
        self._query = Query(
            valid(self.text.text()),
            self._mode,
            SessionFilter(agent=self.agents.currentData(), workspace=self.projects.currentData()),
            since=days and clock.now() - days * 86_400_000,
            kind=self.kinds.currentData(),
            file=valid(self.file.text()).strip(),
            limit=_PAGE,
        )
        self._tasks.latest("search", self._search(self._query, keep_place=False))

    def _show_more(self) -> None:
        self._query = replace(self._query, limit=self._query.limit * 4)
        self._tasks.latest("search", self._search(self._query, keep_place=True))

    def _cancel(self) -> None:
        self._tasks.cancel("search")
        self._say(f"Stopped at {count(len(self.results.hits), 'hit')}")

    async def _search(self, query: Query, keep_place: bool) -> None:
        await asyncio.sleep(0 if keep_place else _TYPING_SECONDS[query.scans])
        if query.scans:
            hits = await self._scan(query, keep_place)
        else:
            self._show(hits := await self._browser.search(query), keep_place)
        full = len(hits) == query.limit
        text = f"The newest {len(hits):,} hits" if full else count(len(hits), "hit") if hits else "No match"
        if query.mode is Mode.REGEX and regex_error(query.text):
            text += ", as plain text: it is no regular expression"
        self._say(text if query.text.strip() or query.file else "", more=full)

    async def _scan(self, query: Query, keep_place: bool) -> list[Hit]:
        hits: list[Hit] = []
        shown = len(self.results.hits) * keep_place
        self._show(self.results.hits if keep_place else [], keep_place)
        self._say("Searching…", busy=True)
        scanning = asyncio.ensure_future(self._browser.scan(query, hits.append))
        try:
            while not scanning.done():
                await asyncio.wait([scanning], timeout=_SHOWING_SECONDS)
                if len(hits) > shown:
                    self._show(hits, keep_place=True)
                    shown = len(hits)
            await scanning
        except SessionBrowserError:
            self._say("The search failed")
            raise
        finally:
            scanning.cancel()
            await asyncio.gather(scanning, return_exceptions=True)
        return hits

    def _show(self, hits: list[Hit], keep_place: bool) -> None:
        model, wanted = self._sessions.model, {hit.session for hit in hits}
        sessions = {each.uid: model.sessions[key] for key, each in model.listed.items() if each.uid in wanted}
        self.results.show_hits(hits, sessions, keep_place=keep_place)

    def _say(self, text: str, *, more: bool = False, busy: bool = False) -> None:
        self.summary.setText(text)
        self.summary.setVisible(bool(text))
        self._hint.setVisible(not text)
        self._more.setVisible(more)
        self._stop.setVisible(busy)


def _field(hint: str) -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText(hint)
    field.setAccessibleName(hint)
    return field
