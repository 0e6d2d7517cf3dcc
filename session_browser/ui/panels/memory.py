"""The panels for the memory archive and for what a model would be given."""

from PySide6.QtWidgets import QLineEdit, QSpinBox

from session_browser.api import records
from session_browser.domain.messages import part_text
from session_browser.domain.text import count, one_line
from session_browser.store.models import Session
from session_browser.ui import dialogs
from session_browser.ui.backend.browser import Browser
from session_browser.ui.panels.base import Panel, Sheet, prose
from session_browser.ui.scope import Scope
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import ElidedLabel, Label, Segments, button, column, panel, row

_MOST = 200
_LISTED = 50


class ModelView(Panel):
    """The messages that a host would hand to the model, as the store's history calls give them."""

    follows_scope = True

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        sheet, mode, limit = Sheet(), Segments("Latest messages", "After the summary"), QSpinBox()
        limit.setRange(1, _MOST)
        limit.setValue(50)
        limit.setPrefix("At most ")
        limit.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        limit.setAccessibleName("How many messages")
        controls = panel("header", row(mode, None, limit, margins=(16, 8, 16, 8)))
        super().__init__("What the model would see", panel("", column(controls, sheet, spacing=0)))
        self._browser, self._tasks, self._sheet, self._mode, self.limit = browser, tasks, sheet, mode, limit
        self._scope: Scope | None = None
        mode.buttons[0].setChecked(True)
        mode.chosen.connect(lambda: self.show_scope(self._scope))
        limit.valueChanged.connect(lambda: self.show_scope(self._scope))

    def show_scope(self, scope: Scope | None) -> None:
        self._scope = scope
        if scope is None:
            self._tasks.cancel("model view")
            self.say("No session is open")
        else:
            compacted = self._mode.buttons[1].isChecked()
            self.limit.setVisible(not compacted)
            self._tasks.latest(
                "model view", (self._compacted if compacted else self._window)(scope.view.session)
            )

    async def _window(self, session: Session) -> None:
        shown = await self._browser.store.messages.history(session.uid, self.limit.value())
        anchored = await self._browser.is_anchored(session, shown)
        self._begin(session, len(shown))
        hidden = session.messages - len(shown)
        if anchored:
            self._message(shown[0], "first request, always kept")
        if hidden > 0:
            self._sheet.add(prose(f"{count(hidden, 'message')} left out here. Nothing is deleted.", "muted"))
        for message in shown[anchored:]:
            self._message(message)

    async def _compacted(self, session: Session) -> None:
        found = await self._browser.store.summaries.compacted_history(session.uid)
        self._begin(session, len(found.messages))
        if found.summary is not None:
            self._sheet.card(Label("Summary", size=12, bold=True), prose(found.summary.text or ""))
        if found.summary is None or found.summary.boundary is None:
            self._sheet.add(prose("No summary has a boundary, so every message is included.", "muted"))
        if (unlisted := len(found.messages) - _MOST) > 0:
            self._sheet.add(
                prose(f"{count(unlisted, 'earlier message')} would be sent too, but are not listed.", "muted")
            )
        for message in found.messages[-_MOST:]:
            self._message(message)

    def _begin(self, session: Session, shown: int) -> None:
        self.subtitle.setText(f"{shown:,} of {count(session.messages, 'message')}")
        self._sheet.reset()
        self._sheet.add()
        self.show_content()

    def _message(self, message: records.Message, remark: str = "") -> None:
        title = row(
            Label(one_line(message.role, 30).capitalize(), size=12, bold=True),
            Label(remark, tone="muted", size=12),
            None,
        )
        self._sheet.card(title, prose("\n".join(map(part_text, message.parts))))


class MemoryPanel(Panel):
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
