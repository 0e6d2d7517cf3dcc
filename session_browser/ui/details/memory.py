"""The memory archive, searchable."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit

from session_browser.api import records
from session_browser.api.browser import Browser
from session_browser.domain.text import count, one_line
from session_browser.ui import dialogs
from session_browser.ui.details.sheet import Sheet, prose
from session_browser.ui.panel import Panel
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import ElidedLabel, button, column, panel, row

_LISTED = 50


class MemoryPanel(Panel):
    session_requested = Signal(str)

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        sheet, search = Sheet(), QLineEdit()
        search.setPlaceholderText("Search the memory archive")
        search.setAccessibleName("Search the memory archive")
        content = column(row(search, margins=(16, 12, 16, 6)), sheet, spacing=0)
        super().__init__("Memory archive", panel("", content))
        self._store, self._tasks, self._sheet, self.search = browser.store, tasks, sheet, search
        self.setFocusProxy(search)
        self.show_content()
        search.textChanged.connect(self.refresh)

    def refresh(self) -> None:
        self._tasks.latest("memory", self._load(self.search.text()))

    async def _load(self, text: str) -> None:
        found = await self._store.memory.find(text, limit=_LISTED + 1)
        self.subtitle.setText(
            f"The latest {_LISTED} exchanges" if len(found) > _LISTED else count(len(found), "exchange")
        )
        self._sheet.reset()
        for memory in found[:_LISTED]:
            self._card(memory)
        if not found:
            empty = (
                "Session › Save Latest Exchange to Memory keeps a question and its answer here, past the "
                "session’s end."
            )
            self._sheet.add(prose("Nothing matches." if text.strip() else empty, "muted"))

    def _card(self, memory: records.Memory) -> None:
        title = ElidedLabel(
            f"{memory.time.astimezone():%d %b %Y} · {one_line(memory.title)}", tone="muted", size=12
        )
        show = button("Open session", lambda: self.session_requested.emit(memory.session_id), "link")
        forget = button("Forget…", lambda: self._tasks.once("manage", self._forget(memory)), "link")
        question = prose(memory.user_text)
        question.setStyleSheet("font-weight: 600")
        self._sheet.card(row(title, None, show, forget, spacing=0), question, prose(memory.assistant_text))

    async def _forget(self, memory: records.Memory) -> None:
        text = (
            f"“{one_line(memory.user_text, 80)}” and its answer leave the memory archive. The session "
            "is not changed."
        )
        if await dialogs.ask(self, "Forget this exchange?", text, "Forget"):
            await self._store.memory.delete(memory.key)
            self.refresh()
