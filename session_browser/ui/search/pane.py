"""The search, which takes the session list's place: a query, its filters and its hits."""

import asyncio

from msgspec.structs import replace
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit

from session_browser.api.browser import Browser
from session_browser.domain import clock
from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count, valid
from session_browser.search.query import KINDS, Hit, Mode, Query, regex_fault
from session_browser.ui.search.results import KIND_NAMES, Results
from session_browser.ui.sessions.pane import SessionPane
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import Choices, ElidedLabel, IconButton, Label, Segments, button, column, row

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
            self.agents.currentData(),
            self.projects.currentData(),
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
        if query.mode is Mode.REGEX and regex_fault(query.text):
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
