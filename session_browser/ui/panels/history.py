"""Every revert and undo, each with what it changed on disk."""

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from session_browser.domain.paths import project_name
from session_browser.domain.text import count, one_line
from session_browser.revert.plan import UndoRequest
from session_browser.store.journal import OperationState
from session_browser.ui import wording
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import HistoryEntry
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.lists import ListModel, RowList
from session_browser.ui.panels.base import Panel
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Strip, button, column, panel, row


class _Model(ListModel[HistoryEntry]):
    def describe(self, item: HistoryEntry) -> str:
        return f"{item.operation.title}, {item.operation.status}"


class _Operations(RowList):
    def __init__(self, model: _Model) -> None:
        super().__init__(model, 50, "Operations")
        self._model = model

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        (operation, files, session), c = self._model.items[row], theme.colours
        first = Strip(painter, QRect(rect.left(), rect.top() + 5, rect.width(), 20))
        first.text(wording.day_and_clock(operation.time), c.muted, font(12), right=True)
        if operation.status != OperationState.DONE:
            first.badge(operation.status.capitalize(), c.warning, c.warning_soft, right=True)
        first.text(one_line(operation.title), c.text, font(bold=True))
        facts = (count(files, "file"), project_name(operation.workspace), session and session.title)
        second = Strip(painter, QRect(rect.left(), rect.top() + 25, rect.width(), 18))
        second.text(" · ".join(one_line(fact) for fact in facts if fact), c.muted, font(12))


class HistoryPanel(Panel):
    def __init__(self, browser: Browser, tasks: Tasks, flow: RevertFlow) -> None:
        model = _Model()
        operations, diff = _Operations(model), DiffWidget()
        note, undo = (
            button("Copy note for the agent", self._copy_note),
            button("Undo…", self._undo, "primary"),
        )
        footer = panel("footer", row(None, note, undo, margins=(16, 9, 16, 9)))
        super().__init__("History", panel("", column(operations.framed(), diff, footer, spacing=0)))
        self._browser, self._tasks, self._flow, self._model = browser, tasks, flow, model
        self.operations, self.diff, self._buttons = operations, diff, (note, undo)
        self.subtitle.setText("Every revert and undo, in every project")
        self.setFocusProxy(operations)
        operations.selectionModel().currentChanged.connect(self._chosen)

    def refresh(self) -> None:
        self._tasks.latest("history", self._load())

    async def _load(self) -> None:
        entries = await self._browser.history()
        # A new operation takes the selection; otherwise it stays.
        at = max(0, self.operations.currentIndex().row()) if len(entries) == len(self._model.items) else 0
        self._model.replace(entries)
        self.operations.fit(4.5)
        if entries:
            self.show_content()
            self.operations.setCurrentIndex(self._model.index(at))
        else:
            self.say("Nothing has been reverted yet", "Each revert will be listed here, and can be undone.")

    def _current(self) -> HistoryEntry:
        return self._model.items[self.operations.currentIndex().row()]

    def _chosen(self) -> None:
        if self.operations.currentIndex().isValid():
            operation = self._current().operation
            for each in self._buttons:
                each.setEnabled(operation.status == OperationState.DONE)
            self._tasks.latest("history diff", self._show_diff(operation.id))

    async def _show_diff(self, operation_id: int) -> None:
        self.diff.show_files(await self._browser.operation_diff(operation_id))

    def _undo(self) -> None:
        self._flow.start(UndoRequest(self._current().operation.id))

    def _copy_note(self) -> None:
        self._flow.copy_note(self._current().operation)
