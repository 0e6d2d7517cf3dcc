"""How the three panes share the window: hiding them, review mode, and lending room."""

from PySide6.QtCore import QByteArray
from PySide6.QtWidgets import QSplitter, QWidget

from session_browser.ui.actions import Actions, action
from session_browser.ui.panels.host import SidePane
from session_browser.ui.scope import Extent

_SIDE_BY_SIDE_WIDTH, _NARROW_TIMELINE, _RAIL = 1100, 340, 230


class Panes(QSplitter):
    def __init__(self, actions: Actions, sessions: QWidget, timeline: QWidget, side: SidePane) -> None:
        super().__init__()
        self._actions, self._side, self._panes = actions, side, (sessions, timeline, side)
        self._borrowed = self._yielded = 0
        self.setHandleWidth(1)
        self.setChildrenCollapsible(False)
        for index, pane in enumerate(self._panes):
            self.addWidget(pane)
            self.setStretchFactor(index, min(index, 1))
        self._switches = (actions.sessions_pane, actions.timeline_pane, actions.diff_pane)
        for item in self._switches:
            item.setChecked(True)
        actions.bind(self)
        actions.side_by_side.triggered.connect(self._make_room)
        side.changes.loaded.connect(self._share_room)
        side.currentChanged.connect(self._share_room)

    @property
    def is_reviewing(self) -> bool:
        return self._actions.review_mode.isChecked()

    def leave_review(self) -> None:
        self._actions.review_mode.setChecked(False)

    def stored(self) -> QByteArray:
        """As they are when all three have their room."""
        self.leave_review()
        self._yield_room(False)
        return self.saveState()

    @action("mode", "Review &Mode", "F4", checkable=True)
    def _review_mode(self, on: bool) -> None:
        self._yield_room(False)
        self._side.changes.set_reviewing(on)
        self._arrange()
        if on:
            self._side.show_diff()
            self._side.changes.diff.setFocus()

    @action("panes", "&Sessions", "Ctrl+Alt+1", checkable=True)
    def _sessions_pane(self, _: bool) -> None:
        self._arrange()

    @action("panes", "&Timeline", "Ctrl+Alt+2", checkable=True)
    def _timeline_pane(self, _: bool) -> None:
        self._arrange()

    @action("panes", "&Diff", "Ctrl+Alt+3", checkable=True)
    def _diff_pane(self, _: bool) -> None:
        self._arrange()

    def _arrange(self) -> None:
        wanted = [item.isChecked() for item in self._switches]
        wanted[1] |= not (wanted[1] or wanted[2])
        for pane, shown in zip(
            self._panes, (False, False, True) if self.is_reviewing else wanted, strict=True
        ):
            pane.setVisible(shown)
        self._share_room()

    def _share_room(self) -> None:
        changes = self._side.changes
        is_beside = self._panes[1].isVisible() and self._side.isVisible()
        self._yield_room(
            is_beside
            and self._side.currentWidget() is changes
            and not changes.diff.files
            and not changes.segments.buttons[Extent.PROJECT].isChecked()
        )

    def _yield_room(self, yields: bool) -> None:
        """With no diff to show, the pane keeps only the room for choosing another."""
        if yields != bool(self._yielded):
            sessions, timeline, diff = self.sizes()
            moved = max(1, diff - _RAIL) if yields else -self._yielded
            self._yielded = max(0, moved)
            self._side.changes.set_narrow(yields)
            self._side.setMinimumWidth(_RAIL if yields else _NARROW_TIMELINE)
            self.setSizes([sessions, timeline + moved, diff - moved])

    def _make_room(self, side_by_side: bool) -> None:
        """Two columns of code borrow width from the timeline, and give it back."""
        self._yield_room(False)
        sessions, timeline, diff = self.sizes()
        wanted = max(0, min(_SIDE_BY_SIDE_WIDTH - diff, timeline - _NARROW_TIMELINE))
        moved = wanted if side_by_side else -self._borrowed
        self._borrowed = max(0, moved)
        self.setSizes([sessions, timeline - moved, diff + moved])
        self._share_room()
