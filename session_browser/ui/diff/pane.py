"""The right pane: what the chosen edit, turns or session changed, and the way to take it back."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QSplitter, QStackedWidget

from session_browser.domain.errors import NotFound
from session_browser.domain.text import count, one_line
from session_browser.history.status import Fate
from session_browser.store.models import Session
from session_browser.ui.actions import Actions, action
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.project import ProjectDiff
from session_browser.ui.backend.views import DiffView, FileDiff
from session_browser.ui.diff.files import ROW_HEIGHT, FileList
from session_browser.ui.diff.footer import Footer
from session_browser.ui.diff.review import ReviewDiff
from session_browser.ui.diff.rows import Layout, has_context, without_whitespace
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.search.bar import FindBar
from session_browser.ui.tasks import Tasks, Work
from session_browser.ui.widgets import (
    HEADER_HEIGHT,
    Choices,
    ElidedLabel,
    IconButton,
    IconLabel,
    Label,
    Placeholder,
    Segments,
    column,
    panel,
    row,
)

LABELS, _WATCH = "hunk labels", "background project"  # the tasks' names
_LABEL_PAUSE, _WATCH_SECONDS = 0.05, 1.0
_UNCOMMITTED = "Uncommitted changes"
_REVIEW_HEADER = 42
_LISTED_ROWS, _FILTERED_FROM, _TREE_WIDTH = 5.5, 9, 230


class DiffPane(QFrame):
    extent_chosen = Signal(int)
    loaded = Signal()
    labelled = Signal()

    def __init__(self, browser: Browser, tasks: Tasks, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("pane")
        self._browser, self._tasks, self._actions = browser, tasks, actions
        self._shown: tuple[object, ...] = ()
        self._has_parts = False
        self._scope: Scope | None = None
        self._positions: dict[object, tuple[int, int]] = {}  # of the diffs that have been left
        self._reviewing = self._resized = self._sessions_changed = False
        self._labelling: Callable[[], Work] | None = None
        self._disk_changed = asyncio.Event()
        self.diff, self.files, self.footer = ReviewDiff(), FileList(), Footer(actions)
        self.segments, self.placeholder = (
            Segments("This edit", "Turn", "Session", "New", "Working tree"),
            Placeholder(),
        )
        self.segments.buttons[Extent.NEW].setToolTip("Since my last review")
        self.project: ProjectDiff | None = None  # while it is on show
        self.fate = Fate()  # of a session's diff, once known
        self.base = Choices("Compare with")
        self.base.activated.connect(self._reload)
        self._bases = panel("header", row(self.base, margins=(12, 5, 12, 5)))
        self.find_bar = FindBar("Find in this diff")
        self.filter = QLineEdit(placeholderText="Filter files", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter files")
        self._filter = panel("", row(self.filter, margins=(10, 2, 10, 4)))
        self._files_panel = panel("pane", column(self._filter, self.files, margins=(0, 6, 0, 6), spacing=0))
        self.files.setMinimumHeight(ROW_HEIGHT)
        self._content = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        self._content.addWidget(self._files_panel)
        self._content.addWidget(self.diff)
        self._content.setStretchFactor(1, 1)
        self._content.splitterMoved.connect(lambda: setattr(self, "_resized", True))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.placeholder)
        self._stack.addWidget(self._content)
        self.notes = Label(tone="muted", size=12, wrap=True)
        self._notes = panel("header", row(IconLabel("info", "muted"), self.notes, margins=(16, 6, 12, 6)))
        self.setLayout(
            column(
                self._header(), self._bases, self._notes, self.find_bar, self._stack, self.footer, spacing=0
            )
        )
        self.filter.textChanged.connect(self.files.set_filter)
        self.filter.returnPressed.connect(self.files.choose_first)
        self.footer.menu_requested.connect(lambda at: self._popup(at, on_line=False))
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
        self.title = ElidedLabel(size=14, bold=True)
        self.title.hide()
        tools = (
            IconButton("up", "Previous change", actions.previous_change),
            IconButton("down", "Next change", actions.next_change),
            IconButton("whitespace", "Ignore whitespace", actions.ignore_whitespace),
            IconButton("split", "Side by side", actions.side_by_side),
            IconButton("expand", "Review mode", actions.review_mode),
        )
        self._tools = panel("", row(*tools, spacing=2))
        self._top = header = panel(
            "header", row(self.segments, self.title, None, self._tools, margins=(16, 0, 12, 0), spacing=12)
        )
        header.setFixedHeight(HEADER_HEIGHT)
        return header

    def set_reviewing(self, reviewing: bool) -> None:
        """The files then stand beside the code, as a tree."""
        self._reviewing, self._resized = reviewing, False
        self._content.setOrientation(Qt.Orientation.Horizontal if reviewing else Qt.Orientation.Vertical)
        self.title.setVisible(reviewing)
        self._top.setFixedHeight(_REVIEW_HEADER if reviewing else HEADER_HEIGHT)
        self.files.set_tree(reviewing)
        self._fit_files()
        self.diff.sync_scroll()

    def set_narrow(self, narrow: bool) -> None:
        for each in (self._tools, self.footer, self.segments.buttons[Extent.PROJECT]):
            each.setVisible(not narrow)

    def _fit_files(self) -> None:
        """Until the person has given the list a size of their own."""
        number = len(self.diff.files)
        self._filter.setVisible(
            has_filter := self._reviewing or number >= _FILTERED_FROM or bool(self.filter.text())
        )
        self._files_panel.setVisible(number > 1 or self._reviewing)
        if not self._resized:
            size = (
                _TREE_WIDTH
                if self._reviewing
                else int(min(number, _LISTED_ROWS) * ROW_HEIGHT) + 12 + 36 * has_filter
            )
            self._content.setSizes([size, 4 * size + 2000])
            self._content.setSizes([size, max(size, sum(self._content.sizes()) - size)])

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
            self._tasks.latest(
                "diff", self._load(self._scope, same_place=self._has_parts or self.project is not None)
            )

    def show_scope(self, scope: Scope | None) -> None:
        self._scope = scope
        edit_button, turn_button, _, new_button, project_button = self.segments.buttons
        new_button.setVisible(
            scope is not None and (bool(scope.view.review.marked) or scope.extent is Extent.NEW)
        )
        turn = (
            scope.turns[0].title if scope and scope.extent <= Extent.TURNS and len(scope.turns) == 1 else None
        )
        self.title.setText(one_line(turn or scope.view.session.title, 200) if scope else "")
        self.segments.setEnabled(scope is not None)
        project_button.setVisible(bool(scope and scope.view.session.folder) and self._tools.isVisibleTo(self))
        self._bases.setVisible(scope is not None and scope.extent is Extent.PROJECT)
        edit_button.setVisible(scope is not None and scope.edit is not None)
        turn_button.setText(scope.turns_name.capitalize() if scope else "Turn")
        self.segments.buttons[scope.extent if scope else Extent.TURNS].setChecked(True)
        if scope is None:
            self._tasks.cancel("diff")
            self.project = None
            self._shown = ()
            self._display(DiffView(), "", "")
            return
        place = (
            scope.view.session.folder if scope.extent is Extent.PROJECT else scope.view.session.id,
            scope.extent,
            scope.edit if scope.extent is Extent.EDIT else scope.numbers,
            scope.reviewed,
        )
        # A session that grows elsewhere must not disturb the diff being read.
        # Commands change files too, and the session's diff leaves out what is reverted.
        state = (scope.edits, scope.commands, scope.view.reverts)
        wanted = (place, state, scope.view.session.messages if not (self.diff.files or self.project) else 0)
        if wanted[:2] != self._shown[:2] or (not self.diff.files and wanted != self._shown):
            if self._has_parts:
                self._positions[self._shown[0]] = self.diff.top_row, self.diff.top_offset
            same_place, self._shown = self._shown[:1] == (place,), wanted
            self._offer_parts(False)
            self._tasks.latest("diff", self._load(scope, same_place))

    async def _load(self, scope: Scope, same_place: bool) -> None:
        self._offer_parts(False)
        self._tasks.cancel(LABELS)
        self._tasks.cancel(_WATCH)
        self.project, self.fate = None, Fate()
        if scope.extent is Extent.PROJECT:
            await self._load_project(scope, same_place)
            return
        if not same_place and len(scope.edits) > 200:
            self._display(
                DiffView(), "Comparing…", f"Folding {count(len(scope.edits), 'edit')} into one diff."
            )
        if scope.extent is Extent.EDIT and scope.edit is not None:
            view = await self._browser.edit_diff(scope.edit)
        else:
            turn_ids = None if scope.extent is Extent.SESSION else scope.shown_ids
            view = await self._browser.net_diff(scope.view.session, turn_ids, scope.reviewed)
        files, layout = view.files, await self._lay_out(view, same_place)
        subject = "this session" if scope.extent is Extent.SESSION else scope.turns_name
        title = f"No net change in {subject}" if view.edits else f"No edits recorded in {subject}"
        hint = (
            "Its edits cancel each other out."
            if view.edits
            else "Turns that changed files show their counts."
        )
        self.diff.revertible = scope.extent is not Extent.EDIT
        if scope.extent is Extent.NEW:
            title, hint = "Nothing new since your last review", ""
        self._display(view, title, hint if scope.view.session.edits else "", same_place, layout)
        self._labelling = partial(self._label_fates, scope, files)
        self._tasks.latest(LABELS, self._labelling())
        if not same_place and (position := self._positions.get(self._shown[0])):
            await self._tasks.wait("comments")  # which also folds files
            self.diff.scroll_to(*position)

    async def _lay_out(self, view: DiffView, same_place: bool) -> Layout:
        if self._actions.ignore_whitespace.isChecked():
            view.files = await asyncio.to_thread(without_whitespace, view.files)
        layout = Layout(view.files, self.diff.split)
        await asyncio.to_thread(layout.rows)
        if not same_place:
            self.diff.forget_folds()
        return layout

    async def _label_fates(self, scope: Scope, files: list[FileDiff]) -> None:
        await asyncio.sleep(_LABEL_PAUSE)  # a diff that is only stepped past costs no git
        self.fate = await self._browser.label_fates(scope.view.session, files)
        self.diff.viewport().update()
        self.labelled.emit()

    def look_again(self) -> None:
        """The project may have changed."""
        if self.project is not None:
            self._disk_changed.set()
        elif self._labelling and self._has_parts:
            self._tasks.latest(LABELS, self._labelling())

    async def _load_project(self, scope: Scope, same_place: bool) -> None:
        session = scope.view.session
        if not same_place:
            self.base.offer([(_UNCOMMITTED, None)])
            self._display(DiffView(), "Comparing…", "")
        try:
            project = await self._browser.project_diff(session, self.base.currentData())
        except NotFound as error:
            self._display(DiffView(), "No working tree to show", str(error))
            return
        await self._show_project(project, same_place)
        self._tasks.latest(_WATCH, self._watch(session))

    async def _show_project(self, project: ProjectDiff, same_place: bool) -> None:
        await self._browser.review.refresh_project(project)
        layout = await self._lay_out(view := DiffView(project.files), same_place)
        self.project, self.diff.revertible = project, True
        branch = one_line(project.changes.branch or "HEAD", 40)
        self.base.offer(
            [
                (_UNCOMMITTED, None),
                *((f"{branch} against {one_line(name, 60)}", name) for name in project.bases),
            ]
        )
        self._display(view, "Nothing has changed", "", same_place, layout)
        self._tasks.latest(LABELS, self._label_authors(project))

    async def _label_authors(self, project: ProjectDiff) -> None:
        await self._browser.label_authors(project)
        self.diff.viewport().update()
        self.labelled.emit()

    async def _watch(self, session: Session) -> None:
        """Asks git again and again, since a watch on every folder of a large project would pass the system's
        limit.
        """
        pause = _WATCH_SECONDS
        while (shown := self.project) is not None and self._scope is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._disk_changed.wait(), pause)
            self._disk_changed.clear()
            if self.isVisible() and not (self.window().isMinimized() or self.diff.field.isVisible()):
                begun = time.monotonic()
                project = await self._browser.project_diff(session, self.base.currentData())
                pause = max(_WATCH_SECONDS, 8 * (time.monotonic() - begun))
                if not project.is_same(shown):
                    await self._show_project(project, same_place=True)
                elif self._sessions_changed and not self._tasks.is_running(
                    LABELS
                ):  # a transcript trails its edit
                    self._sessions_changed = False
                    await self._browser.review.refresh_project(shown)
                    self._tasks.latest(LABELS, self._label_authors(shown))

    def archive_changed(self) -> None:
        self._sessions_changed = True

    def _display(
        self, view: DiffView, title: str, hint: str, keep_place: bool = False, layout: Layout | None = None
    ) -> None:
        files = view.files
        self.placeholder.say(title, hint)
        self._stack.setCurrentWidget(self._content if files else self.placeholder)
        self.files.show_files(files)
        self.diff.show_layout(layout or Layout(files), keep_place=keep_place)
        self._fit_files()
        added, removed = sum(file.added for file in files), sum(file.removed for file in files)
        lines = "," * bool(added or removed) + f" +{added:,}" * bool(added) + f" −{removed:,}" * bool(removed)
        names = {file.change.path for file in files}
        ignored = ", whitespace ignored" * self._actions.ignore_whitespace.isChecked()
        self.footer.totals.setText(f"{count(len(names), 'file')}{lines}{ignored}" if files else "")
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
        for item in (
            *moves,
            actions.revert_file,
            actions.blame_file,
            actions.open_editor,
            actions.go_to_edit,
            actions.fold_file,
            actions.file_versions,
            actions.stage_file,
            actions.commit_file,
        ):
            item.setEnabled(available)
        actions.revert_hunk.setEnabled(at is not None and self.diff.can_revert(at))
        for item in (actions.revert_lines, actions.stage_hunk, actions.commit_hunk):
            item.setEnabled(actions.revert_hunk.isEnabled())
        actions.undo_hunk.setEnabled(at is not None and bool(self.diff.reverted_by(at)))
        actions.resolve_comment.setEnabled(at is not None and at.comment is not None)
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

    @action("review move", "Fil&ter Files", "Ctrl+Alt+P")
    def _filter_files(self) -> None:
        self._filter.show()
        self.filter.setFocus()
        self.filter.selectAll()

    @action("review view", "E&xpand or Fold Unchanged Lines", "Ctrl+Alt+E")
    def _toggle_context(self) -> None:
        self.diff.toggle_context()

    @action("review view", "Ignore &Whitespace", "Ctrl+Shift+W", checkable=True)
    def _ignore_whitespace(self, _: bool) -> None:
        self._reload()

    @action("layout", "&Side by Side", "Ctrl+D", checkable=True)
    def _side_by_side(self, on: bool) -> None:
        self.diff.set_split(on)
