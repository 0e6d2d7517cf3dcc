"""The bar under the diff: how far the review is, and its likely next step."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QProgressBar

from session_browser.domain.text import count
from session_browser.history.status import Fate, Status
from session_browser.store.review import Review
from session_browser.store.turn_summaries import Reverted
from session_browser.ui.actions import Actions
from session_browser.ui.backend.project import ProjectDiff
from session_browser.ui.backend.views import fate_label
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.widgets import ElidedLabel, IconButton, Label, button, row

_MARKS = {Reverted.NO: "", Reverted.PARTLY: "Partly reverted", Reverted.WHOLLY: "Reverted"}
_ROOM_FOR_TOTALS = 720


class Footer(QFrame):
    menu_requested = Signal(QPoint)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("footer")
        self._actions = actions
        self._next: QAction | None = None
        self.totals, self.progress = ElidedLabel(tone="muted", size=12), Label(tone="muted", size=12)
        self.mark, self._meter = Label(tone="warning", size=12, bold=True), QProgressBar()
        self._meter.setTextVisible(False)
        self._meter.setFixedWidth(44)
        self._meter.setAccessibleName("Files reviewed in this session")
        self.revert = button("Revert turn…", actions.revert_turns.trigger)
        self.step = button("", lambda: self._next.trigger() if self._next else None, "primary")
        more = IconButton("down", "More things to do with this diff")
        more.clicked.connect(lambda: self.menu_requested.emit(more.mapToGlobal(more.rect().bottomLeft())))
        facts = row(self._meter, self.progress, self.totals, self.mark, spacing=10)
        self.setLayout(row(facts, None, self.revert, self.step, more, margins=(16, 7, 10, 7), spacing=6))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.totals.setVisible(self.width() >= _ROOM_FOR_TOTALS)

    def show_scope(
        self, scope: Scope | None, is_reviewed: bool, project: ProjectDiff | None, fate: Fate
    ) -> None:
        actions = self._actions
        self.revert.setText(actions.revert_turns.text().replace("&", "").capitalize())
        self.revert.setEnabled(actions.revert_turns.isEnabled())
        self.mark.setText(_MARKS[scope.reverted] if scope and scope.extent <= Extent.TURNS else "")
        self.mark.setVisible(bool(self.mark.text()))
        if Status.LOST in fate.parts:
            self.mark.setText(fate_label(fate).text)
            self.mark.show()
        review = scope.view.review if scope else Review()
        done, total = (
            (len(project.reviewed), len(project.files)) if project else (review.reviewed_files, review.files)
        )
        self._meter.setVisible(bool(total))
        self._meter.setRange(0, total or 1)
        self._meter.setValue(done)
        self.progress.setText(f"{done:,} of {total:,} reviewed" * bool(total))
        text, self._next = self._next_step(scope, is_reviewed, project, fate) if scope else ("", None)
        self.step.setText(text)
        self.step.setVisible(self._next is not None)
        keys = self._next.shortcut().toString() if self._next else ""
        self.step.setToolTip(keys)

    def _next_step(
        self, scope: Scope, is_reviewed: bool, project: ProjectDiff | None, fate: Fate
    ) -> tuple[str, QAction | None]:
        actions, review = self._actions, scope.view.review
        if Status.LOST in fate.parts:
            return "Reapply…", actions.reapply
        is_reverted = scope.extent <= Extent.TURNS and scope.reverted is Reverted.WHOLLY
        if (scope.edits or project) and not (is_reviewed or is_reverted):
            return "Mark all reviewed" if project else "Mark reviewed", actions.mark_turn
        if review.reviewed_files < review.files and not project:
            return "Review next", actions.next_unreviewed
        if review.open_comments:
            return f"Send {count(len(review.open_comments), 'comment')}…", actions.send_comments
        if (project and project.files) or Status.UNCOMMITTED in fate.parts:
            return "Commit…", actions.commit_turns
        return "", None
