"""The right pane: what the chosen edit, turns or session changed, and the way to take it back."""

import asyncio
from collections.abc import Collection, Sequence

from PySide6.QtCore import QModelIndex, QPoint, QRect, Signal
from PySide6.QtGui import QHideEvent, QPainter, QShowEvent
from PySide6.QtWidgets import QFrame, QStackedWidget

from session_browser.domain.text import count
from session_browser.store.turn_summaries import Reverted
from session_browser.ui.actions import Actions, action
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import DiffView, FileDiff
from session_browser.ui.diff.review import ReviewBar, ReviewDiff
from session_browser.ui.diff.rows import Layout, has_context, without_whitespace
from session_browser.ui.diff.view import file_name
from session_browser.ui.lists import ListModel, RowList
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.search.bar import FindBar
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme
from session_browser.ui.widgets import (
    HEADER_HEIGHT,
    ElidedLabel,
    IconButton,
    IconLabel,
    Label,
    Placeholder,
    Segments,
    Strip,
    button,
    column,
    panel,
    row,
)

_ROW_HEIGHT, _MOST_ROWS = 27, 4.5
_MARKS = {Reverted.NO: "", Reverted.PARTLY: "Partly reverted", Reverted.WHOLLY: "Reverted"}


class _FileModel(ListModel[FileDiff]):
    reviewed: Collection[str] = ()

    def describe(self, item: FileDiff) -> str:
        mark = ", reviewed" * (item.change.path in self.reviewed)
        return f"{item.change.path}, {item.change.kind}, {item.added} added, {item.removed} removed{mark}"


class FileList(RowList):
    chosen = Signal(int)

    def __init__(self) -> None:
        model = _FileModel()
        super().__init__(model, _ROW_HEIGHT, "Changed files")
        self._model = model
        self._following = False
        self.selectionModel().currentChanged.connect(self._choose)
        self.clicked.connect(self._choose)

    def show_files(self, files: Sequence[FileDiff]) -> None:
        self._model.replace(files)
        self.fit(_MOST_ROWS)

    def show_reviewed(self, paths: Collection[str]) -> None:
        self._model.reviewed = paths
        self.viewport().update()

    def follow(self, file: int) -> None:
        self._following = True
        self.setCurrentIndex(self._model.index(file))
        self._following = False

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid() and not self._following:
            self.chosen.emit(index.row())

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        file, strip = self._model.items[row], Strip(painter, rect.adjusted(-1, 0, -2, 0))
        strip.counts(file.added, file.removed)
        if file.change.path in self._model.reviewed:
            strip.icon("check", theme.colours.added, right=True)
        strip.kind(file.change.kind)
        strip.path(file_name(file.change))


class DiffPane(QFrame):
    extent_chosen = Signal(int)
    loaded = Signal()

    def __init__(self, browser: Browser, tasks: Tasks, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("pane")
        self.setMinimumWidth(340)
        self._browser, self._tasks, self._actions = browser, tasks, actions
        self._shown: tuple[object, ...] = ()
        self._has_parts = False
        self._scope: Scope | None = None
        self.diff, self.files, self.bar = ReviewDiff(), FileList(), ReviewBar(actions)
        self.segments, self.placeholder = Segments("This edit", "Turn", "Session"), Placeholder()
        self.find_bar = FindBar("Find in this diff")
        self._files_panel = self.files.framed()
        self._content = panel("", column(self._files_panel, self.diff, spacing=0))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.placeholder)
        self._stack.addWidget(self._content)
        self.notes = Label(tone="muted", size=12, wrap=True)
        self._notes = panel("footer", row(IconLabel("info", "muted"), self.notes, margins=(16, 8, 12, 8)))
        self.setLayout(
            column(
                self._header(),
                self.find_bar,
                self._stack,
                self._notes,
                self.bar,
                self._footer(),
                spacing=0,
            )
        )
        self.segments.chosen.connect(self.extent_chosen)
        self.files.chosen.connect(self.diff.show_file)
        self.diff.file_reached.connect(self.files.follow)
        self.diff.file_reached.connect(lambda: self._offer_parts(self._has_parts))
        self.diff.hunk_revert_requested.connect(actions.revert_hunk.trigger)
        self.diff.menu_requested.connect(self._popup)
        actions.bind(self)
        self.show_scope(None)

    def _header(self) -> QFrame:
        actions = self._actions
        tools = (
            IconButton("up", "Previous change", actions.previous_change),
            IconButton("down", "Next change", actions.next_change),
            IconButton("whitespace", "Ignore whitespace", actions.ignore_whitespace),
            IconButton("split", "Side by side", actions.side_by_side),
        )
        header = panel("header", row(self.segments, None, *tools, margins=(16, 0, 12, 0), spacing=2))
        header.setFixedHeight(HEADER_HEIGHT)
        return header

    def _footer(self) -> QFrame:
        self.totals, self.mark = ElidedLabel(tone="muted", size=12), Label(tone="warning", size=12, bold=True)
        self.revert = button("Revert turn…", self._actions.revert_turns.trigger, "primary")
        more = IconButton("down", "More ways to revert")
        more.clicked.connect(lambda: self._popup(more.mapToGlobal(more.rect().bottomLeft()), on_line=False))
        return panel(
            "footer", row(self.totals, self.mark, None, self.revert, more, margins=(16, 9, 10, 9), spacing=6)
        )

    def _popup(self, at: QPoint, on_line: bool = True) -> None:
        self._actions.context_menu(self, *(("line", "diff") if on_line else ("diff",))).popup(at)

    @property
    def loaded_scope(self) -> Scope | None:
        """None while the diff is still that of another scope."""
        return self._scope if self._has_parts else None

    @property
    def scope_on_show(self) -> Scope | None:
        return self.loaded_scope if self.isVisible() else None

    def _reload(self) -> None:
        if self._scope is not None:
            self._tasks.latest("diff", self._load(self._scope, same_place=self._has_parts))

    def show_scope(self, scope: Scope | None) -> None:
        self._scope = scope
        edit_button, turn_button, _ = self.segments.buttons
        self.segments.setEnabled(scope is not None)
        edit_button.setVisible(scope is not None and scope.edit is not None)
        turn_button.setText(scope.turns_name.capitalize() if scope else "Turn")
        self.segments.buttons[scope.extent if scope else Extent.TURNS].setChecked(True)
        self.mark.setText(_MARKS[scope.reverted] if scope and scope.extent is not Extent.SESSION else "")
        self.revert.setText(self._actions.revert_turns.text().replace("&", "").capitalize())
        self.revert.setEnabled(self._actions.revert_turns.isEnabled())
        if scope is None:
            self._tasks.cancel("diff")
            self._shown = ()
            self._display(DiffView(), "", "")
            return
        place = (
            scope.view.session.id,
            scope.extent,
            scope.edit if scope.extent is Extent.EDIT else scope.numbers,
        )
        # A session that grows elsewhere must not disturb the diff being read.
        # Commands change files too, and the session's diff leaves out what is reverted.
        state = (scope.edits, scope.commands, scope.reverts)
        wanted = (place, state, scope.view.session.messages if not self.diff.files else 0)
        if wanted[:2] != self._shown[:2] or (not self.diff.files and wanted != self._shown):
            same_place, self._shown = self._shown[:1] == (place,), wanted
            self._offer_parts(False)
            self._tasks.latest("diff", self._load(scope, same_place))

    async def _load(self, scope: Scope, same_place: bool) -> None:
        self._offer_parts(False)
        if not same_place and len(scope.edits) > 200:
            self._display(
                DiffView(), "Comparing…", f"Folding {count(len(scope.edits), 'edit')} into one diff."
            )
        if scope.extent is Extent.EDIT and scope.edit is not None:
            view = await self._browser.edit_diff(scope.edit)
        else:
            view = await self._browser.net_diff(
                scope.view.session, None if scope.extent is Extent.SESSION else scope.turn_ids
            )
        if self._actions.ignore_whitespace.isChecked():
            view.files = await asyncio.to_thread(without_whitespace, view.files)
        layout = Layout(view.files, self.diff.split)
        await asyncio.to_thread(layout.rows)
        subject = "this session" if scope.extent is Extent.SESSION else scope.turns_name
        title = f"No net change in {subject}" if view.edits else f"No edits recorded in {subject}"
        hint = (
            "Its edits cancel each other out."
            if view.edits
            else "Turns that changed files show their counts."
        )
        self.diff.revertible = scope.extent is not Extent.EDIT
        self._display(view, title, hint if scope.view.session.edits else "", same_place, layout)

    def _display(
        self, view: DiffView, title: str, hint: str, keep_place: bool = False, layout: Layout | None = None
    ) -> None:
        files = view.files
        self.placeholder.say(title, hint)
        self._stack.setCurrentWidget(self._content if files else self.placeholder)
        self.files.show_files(files)
        self._files_panel.setVisible(len(files) > 1)
        self.diff.show_layout(layout or Layout(files), keep_place=keep_place)
        added, removed = sum(file.added for file in files), sum(file.removed for file in files)
        lines = "," * bool(added or removed) + f" +{added:,}" * bool(added) + f" −{removed:,}" * bool(removed)
        names = {file.change.path for file in files}
        ignored = ", whitespace ignored" * self._actions.ignore_whitespace.isChecked()
        self.totals.setText(f"{count(len(names), 'file')}{lines}{ignored}" if files else "")
        self.notes.setText("\n".join(view.notes))
        self._notes.setVisible(bool(view.notes))
        self._offer_parts(bool(files))
        self.loaded.emit()

    def showEvent(self, event: QShowEvent) -> None:
        self._offer_parts(self._has_parts)

    def hideEvent(self, event: QHideEvent) -> None:
        self._offer_parts(self._has_parts)

    def _offer_parts(self, loaded: bool) -> None:
        """Commands on a file or a hunk are for a diff that can be seen."""
        self._has_parts = loaded
        actions, available = self._actions, loaded and self.isVisible()
        at = self.diff.current if available else None
        moves = (actions.next_change, actions.previous_change, actions.next_file, actions.previous_file)
        for item in (*moves, actions.revert_file, actions.blame_file, actions.open_editor):
            item.setEnabled(available)
        actions.revert_hunk.setEnabled(at is not None and self.diff.can_revert(at))
        actions.toggle_context.setEnabled(at is not None and has_context(self.diff.files[at.file]))
        actions.comment.setEnabled(at is not None and bool(at.cells or at.comment))
        actions.delete_comment.setEnabled(at is not None and at.comment is not None)
        actions.mark_file.setEnabled(available and self.diff.revertible)

    @action("move", "Next &Change", "Alt+Down")
    def _next_change(self) -> None:
        self.diff.step(1)
        self.diff.setFocus()

    @action("move", "Previous C&hange", "Alt+Up")
    def _previous_change(self) -> None:
        self.diff.step(-1)
        self.diff.setFocus()

    @action("review move", "&Next File", "Alt+Right")
    def _next_file(self) -> None:
        self.diff.step_file(1)
        self.diff.setFocus()

    @action("review move", "Pre&vious File", "Alt+Left")
    def _previous_file(self) -> None:
        self.diff.step_file(-1)
        self.diff.setFocus()

    @action("review view", "E&xpand or Fold Unchanged Lines", "Ctrl+Alt+E")
    def _toggle_context(self) -> None:
        self.diff.toggle_context()

    @action("review view", "Ignore &Whitespace", "Ctrl+Shift+W", checkable=True)
    def _ignore_whitespace(self, _: bool) -> None:
        self._reload()

    @action("layout", "&Side by Side", "Ctrl+D", checkable=True)
    def _side_by_side(self, on: bool) -> None:
        self.diff.set_split(on)
