"""The messages that a host would hand to the model, as the store's history calls give them."""

from PySide6.QtWidgets import QSpinBox

from session_browser.api import records
from session_browser.api.browser import Browser
from session_browser.domain.messages import part_text
from session_browser.domain.text import count, one_line
from session_browser.store.models import Session
from session_browser.ui.details.sheet import Sheet, prose
from session_browser.ui.panel import Panel
from session_browser.ui.scope import Scope
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import Label, Segments, column, panel, row

_MOST = 200


class ModelView(Panel):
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
