"""The Review menu: marking files and turns, writing comments, and opening the editor."""

import asyncio
import os
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec import structs
from PySide6.QtWidgets import QApplication, QWidget

from session_browser.domain import paths
from session_browser.domain.annotations import Comment
from session_browser.domain.text import count
from session_browser.store.edits import EditInfo
from session_browser.ui import dialogs
from session_browser.ui.actions import action, any_session
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.project import ProjectDiff
from session_browser.ui.commands import Commands, Services
from session_browser.ui.diff.comments import (
    anchor_of,
    as_prompt,
    edits_by_file,
    latest_name,
    place_comments,
    place_in_project,
    surviving_line,
)
from session_browser.ui.diff.files import is_generated
from session_browser.ui.diff.pane import LABELS, DiffPane
from session_browser.ui.diff.rows import MAX_COLUMNS, Line, Row, line_text
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.settings import EditorPage, edit_settings
from session_browser.ui.status import Status
from session_browser.ui.tasks import Tasks
from session_browser.workspace import editor

Placed = tuple[int, Comment]  # with its turn's id
_QUOTED_LINES = 60
WRITING = "background comment"  # the task's name


async def open_in_editor(
    window: QWidget, status: Status, diff: DiffWidget, root: str | None, scope: Scope
) -> None:
    """`root` is given for a diff of the project itself."""
    if (at := diff.current_row) is None:
        return
    file, found = diff.files[diff.rows[at].file], surviving_line(diff.rows, at)
    path = file.change.path if root else latest_name(file, scope)

    def start() -> tuple[int, bool]:
        return editor.open_at(root or scope.view.session.folder, path, found and anchor_of(file, *found))

    while True:
        try:
            line, exact = await asyncio.to_thread(start)
            break
        except editor.NoEditor as error:
            status.say(str(error), error=True)
            if not await edit_settings(window, [EditorPage()]):
                return
    status.say(f"Opened {path} at line {line:,}." + ("" if exact else " That text has changed since."))


class CommentEditor:
    def __init__(
        self,
        window: QWidget,
        browser: Browser,
        tasks: Tasks,
        status: Status,
        pane: DiffPane,
        changed: Callable[[Scope], Awaitable[None]],
    ) -> None:
        self._window, self._review, self._tasks = window, browser.review, tasks
        self._status, self._pane, self._diff, self._changed = status, pane, pane.diff, changed
        self.draft: list[Placed] = []  # the new one that is being written

    async def write(self, scope: Scope) -> None:
        """A new comment on the cursor's line, or a new text for the comment that it is on."""
        if self._pane.project:
            await self._tasks.wait(LABELS)
        if (placed := self._current(scope) or self._draft(scope)) is None:
            return
        turn_id, comment = placed
        self.draft = [] if comment.text else [placed]
        await self._changed(scope)
        text = await self._diff.edit(comment)
        self.draft = []
        if text:
            await self._put(scope, [(turn_id, structs.replace(comment, text=text))])
        elif text is not None and comment.text:
            await self._delete(scope, [placed])
        else:
            await self._changed(scope)

    async def resolve(self, scope: Scope) -> None:
        if (placed := self._current(scope)) is not None:
            turn_id, comment = placed
            await self._put(scope, [(turn_id, structs.replace(comment, resolved=not comment.resolved))])
            self._status.say("Opened the comment again." if comment.resolved else "Resolved the comment.")

    async def delete(self, scope: Scope) -> None:
        if (placed := self._current(scope)) is not None:
            self._diff.move_cursor(-1)
            await self._delete(scope, [placed])

    async def clear(self, scope: Scope) -> None:
        comments = scope.view.review.comments
        title = f"Delete {count(len(comments), 'comment')}?"
        if await dialogs.ask(self._window, title, "This is every line comment in the session.", "Delete"):
            await self._delete(scope, comments)

    async def copy(self, scope: Scope) -> None:
        QApplication.clipboard().setText(as_prompt(scope.view))
        self._status.say(
            f"Copied {count(len(scope.view.review.open_comments), 'comment')} as a prompt for the agent."
        )

    async def _put(self, scope: Scope, comments: list[Placed]) -> None:
        await self._review.put_comments(scope.view, comments)
        await self._changed(scope)
        self._status.say(f"Saved {count(len(comments), 'comment')}.")

    async def _delete(self, scope: Scope, comments: list[Placed]) -> None:
        await self._review.delete_comments(scope.view, comments)
        await self._changed(scope)
        undo = "Undo", lambda: self._tasks.start(self._put(scope, comments))
        self._status.say(f"Deleted {count(len(comments), 'comment')}.", undo)

    def _current(self, scope: Scope) -> Placed | None:
        wanted = row.comment if (row := self._diff.current) else None
        return next(
            (
                each
                for each in (self._pane.project or scope.view.review).comments
                if wanted and each[1].id == wanted.id
            ),
            None,
        )

    def _draft(self, scope: Scope) -> Placed | None:
        if not (lines := self._chosen_lines()):
            return None
        row, line = lines[-1]
        file = self._diff.files[row.file]
        touched = {edit.turn_id for edit in edits_by_file([file], scope.edits)[file.change.path]}
        turns, path, name = (
            [turn for turn in scope.view.turns if turn.id in touched] or scope.turns,
            file.change.path,
            uuid.uuid4().hex,
        )
        if project := self._pane.project:  # it goes to whoever wrote the hunk, else to the open session
            authors = (
                project.changes.files[row.file].authors(row.hunk) or project.changes.files[row.file].authors()
            )
            session, turns = (
                (authors[-1].session, [authors[-1].turn])
                if authors
                else (scope.view.session, scope.view.turns[-1:])
            )
            project.paths[name] = path
            path = paths.relative(
                (project.changes.root / path).as_posix(), os.path.realpath(session.folder or "")
            )
        if not turns:
            return None
        quote = tuple(line_text(each.raw)[:MAX_COLUMNS] for _, each in lines)
        anchor = anchor_of(file, row.hunk, line)
        return turns[-1].id, Comment(name, turns[0].key, path, line.new is None, anchor, quote, "")

    def _chosen_lines(self) -> list[tuple[Row, Line]]:
        """The selected lines if the cursor is among them, as far as they are unbroken; else its own."""
        diff, at = self._diff, self._diff.current_row
        if at is None or (own := diff.line_of(diff.rows[at])) is None:
            return []
        lines: list[tuple[Row, Line]] = []
        if (selection := diff.selection) is not None and selection.within(at):
            first, last = sorted((selection.anchor[0], selection.focus[0]))
            for row in diff.rows[max(first, last - _QUOTED_LINES + 1) : last + 1]:
                if row.cells and (line := row.cells[selection.column]):
                    lines.append((row, line))
                elif not (row.cells or row.comment):
                    lines.clear()
        return lines or [(diff.rows[at], own)]


def _is_done(scope: Scope, edits: Sequence[EditInfo]) -> bool:
    return bool(edits) and all(map(scope.view.review.covers, edits))


def _has_comments(scope: Scope) -> bool:
    return bool(scope.view.review.comments)


class ReviewCommands(Commands):
    def __init__(self, services: Services, pane: DiffPane) -> None:
        super().__init__(services)
        actions, self._pane, self._diff = self._actions, pane, pane.diff
        self._comments = CommentEditor(
            self._window, self._browser, self._tasks, self._status, pane, self._changed
        )
        self._diff.mark_requested.connect(lambda file: self._on_diff(partial(self._toggle_file_mark, file)))
        self._diff.comment_requested.connect(actions.comment.trigger)
        self._diff.delete_requested.connect(actions.delete_comment.trigger)
        self._diff.resolve_requested.connect(actions.resolve_comment.trigger)
        self._diff.editor_requested.connect(actions.open_editor.trigger)
        self._diff.file_reached.connect(self._name_file_command)
        pane.loaded.connect(self.update)
        pane.labelled.connect(self.update)

    @action("marks", "&Mark File as Reviewed", "Ctrl+M", repeats=False)  # never mark what was not seen
    def _mark_file(self) -> None:
        self._on_diff(self._mark_current)

    @action("comments", "&Comment on This Line", "Ctrl+K")
    def _comment(self) -> None:
        self._on_diff(self._comments.write, WRITING)

    @action("comments", "Re&solve or Reopen This Comment", "Ctrl+Alt+K")
    def _resolve_comment(self) -> None:
        self._on_diff(self._comments.resolve)

    @action("comments", "&Delete This Comment")
    def _delete_comment(self) -> None:
        self._on_diff(self._comments.delete)

    @action(
        "comments",
        "Copy Comments as a &Prompt",
        "Ctrl+Alt+C",
        needs=lambda scope: bool(scope.view.review.open_comments),
    )
    async def _copy_comments(self, scope: Scope) -> None:
        await self._comments.copy(scope)

    @action("comments", "Delete &All Comments…", needs=_has_comments)
    async def _delete_comments(self, scope: Scope) -> None:
        await self._comments.clear(scope)

    @action("review move", "Extend Turn &Range Down", "Ctrl+Shift+Down", needs=any_session)
    def _extend_down(self) -> None:
        self._navigation.extend_range(1)

    @action("review move", "Extend Turn Ran&ge Up", "Ctrl+Shift+Up", needs=any_session)
    def _extend_up(self) -> None:
        self._navigation.extend_range(-1)

    @action("review move", "Go to the Edit That Wrote This &Line", "Ctrl+J")
    def _go_to_edit(self) -> None:
        self._on_diff(self._find_edit)

    async def _find_edit(self, scope: Scope) -> None:
        if (row := self._diff.current) is None:
            return
        if project := self._pane.project:
            for session, turn in project.changes.files[row.file].authors(row.hunk if row.hunk >= 0 else None)[
                -1:
            ]:
                self._navigation.open(session.uid, turn.number)
            return
        file, line = self._diff.files[row.file], self._diff.line_of(row)
        raw = line.raw if line else None
        if raw and raw[:1] == b" ":  # an unchanged line was written before, if by this session at all
            scope, raw = scope.with_extent(Extent.SESSION), b"+" + raw[1:]
        made = edits_by_file([file], scope.edits)[file.change.path]
        if found := await self._browser.call_behind(made, raw):
            self._navigation.show_call(*found)
        else:
            self._status.say("No call of this session names that file: a command or a formatter changed it.")

    @action("review view", "&Fold or Open This File", "Ctrl+Alt+F")
    def _fold_file(self) -> None:
        if (row := self._diff.current) is not None:
            self._diff.toggle_fold(row.file)

    @action("review view", "Open in &Editor", "Ctrl+G", repeats=False)
    def _open_editor(self) -> None:
        root = str(project.changes.root) if (project := self._pane.project) else None
        self._on_diff(partial(open_in_editor, self._window, self._status, self._diff, root), "editor")

    def _on_diff(self, command: Callable[[Scope], Awaitable[object]], name: str = "manage") -> None:
        """Only ever on the diff that is in sight."""

        async def run() -> None:
            if (scope := self._pane.scope_on_show) is not None:
                await command(scope)

        self._tasks.once(name, run())

    def update(self) -> None:
        scope = self._navigation.scope
        project = self._pane.project
        done = (
            len(project.reviewed) == len(project.files)
            if project
            else scope is not None and _is_done(scope, scope.edits)
        )
        whole = scope is not None and scope.extent is Extent.SESSION
        name = (
            "All"
            if project
            else "Session"
            if whole
            else "Turns"
            if scope and len(scope.shown_ids) > 1
            else "Turn"
        )
        self._actions.mark_turn.setText(f"Mar&k {name} as {'Not ' * done}Reviewed")
        self._actions.update(scope)
        self._pane.footer.show_scope(scope, done, project, self._pane.fate)
        self._decorate()

    async def _changed(self, scope: Scope) -> None:
        """Show what was just written, even if the session was read again meanwhile."""
        await self._tasks.wait("reload")  # one that began before the write would bring back the old marks
        now = self._navigation.scope
        if now is not None and now.view is not scope.view and now.view.session.id == scope.view.session.id:
            await self._browser.review.refresh(now.view)
        if project := self._pane.project:
            await self._browser.review.refresh_project(project)
        self.update()
        self._navigation.repaint()
        self._browser.feed.wake()
        await self._tasks.wait("comments")

    def _decorate(self) -> None:
        if (scope := self._navigation.scope) is None:
            return
        review, files = scope.view.review, self._diff.files
        noted = review.marked or review.outdated
        edits = edits_by_file(files, scope.edits) if noted else {}
        self._diff.reviewed = {path for path, own in edits.items() if _is_done(scope, own)}
        self._diff.outdated = {
            path for path, own in edits.items() if any((e.turn_id, e.path) in review.outdated for e in own)
        }
        if project := self._pane.project:
            self._diff.reviewed, self._diff.outdated = project.reviewed, project.outdated
        self._pane.files.show_reviewed(self._diff.reviewed)
        self._diff.viewport().update()
        self._name_file_command()
        self._tasks.latest("comments", self._place_comments())

    async def _place_comments(self) -> None:
        if (scope := self._pane.loaded_scope) is None:
            return
        files, project = self._diff.files, self._pane.project
        comments = (project or scope.view.review).comments + self._comments.draft
        place = partial(place_in_project, project) if project else partial(place_comments, scope, files)
        pins = await asyncio.to_thread(place, comments) if comments else []
        if files is self._diff.files:
            self._diff.show_comments(pins)
            still_open = Counter(pin.file for pin in pins if not pin.comment.resolved)
            self._pane.files.show_comments(still_open)
            dull = (
                file.change.path
                for at, file in enumerate(files)
                if not still_open[at] and (file.change.path in self._diff.reviewed or is_generated(file))
            )
            self._diff.fold(set(dull) if len(files) > 1 else set())

    def _name_file_command(self) -> None:
        row = self._diff.current
        done = row is not None and self._diff.files[row.file].change.path in self._diff.reviewed
        self._actions.mark_file.setText(f"&Mark File as {'Not ' * done}Reviewed")

    async def _mark_current(self, scope: Scope) -> None:
        if (row := self._diff.current) is not None:
            await self._toggle_file_mark(row.file, scope, move_on=True)

    async def _toggle_file_mark(self, file: int, scope: Scope, move_on: bool = False) -> None:
        if project := self._pane.project:
            await self._mark_in_project(scope, project, [file], move_on)
            return
        by_path = edits_by_file(self._diff.files, scope.edits)
        edits = by_path.pop(self._diff.files[file].change.path)
        reviewed = not _is_done(scope, edits)
        if reviewed and all(_is_done(scope, others) for others in by_path.values()):
            edits = scope.edits  # with those that cancel each other out, and so have no file to mark
        await self._mark(scope, edits, reviewed, move_on)

    @action(
        "marks",
        "Mark &Turn as Reviewed",
        "Ctrl+Shift+K",
        needs=lambda scope: bool(scope.view.turns),
        repeats=False,
    )
    async def _mark_turn(self, scope: Scope) -> None:
        if project := self._pane.project:
            await self._mark_in_project(scope, project, range(len(project.files)), move_on=False)
        else:
            await self._mark(scope, scope.edits, not _is_done(scope, scope.edits), move_on=True)

    async def _mark_in_project(
        self, scope: Scope, project: ProjectDiff, files: Sequence[int], move_on: bool
    ) -> None:
        await self._tasks.wait(LABELS)
        reviewed = not all(project.files[at].change.path in project.reviewed for at in files)
        await self._browser.review.mark_in_project(project, files, reviewed)
        await self._changed(scope)
        if reviewed and move_on:
            self._show_unreviewed(files[-1] + 1)

    async def _mark(self, scope: Scope, edits: list[EditInfo], reviewed: bool, move_on: bool) -> None:
        await self._browser.review.mark(scope.view, edits, reviewed)
        await self._changed(scope)
        if edits:
            paths = {edit.path for edit in edits}
            what = paths.pop() if len(paths) == 1 else count(len(paths), "file")
            self._status.say(f"Marked {what} as {'not ' * (not reviewed)}reviewed.")
        now = self._navigation.scope
        if (
            reviewed
            and move_on
            and now
            and (now.view.session.id, now.numbers) == (scope.view.session.id, scope.numbers)
        ):
            await self._next_unreviewed(now)

    @action("marks", "Next &Unreviewed File", needs=lambda scope: bool(scope.view.session.edits))
    async def _next_unreviewed(self, scope: Scope) -> None:
        """To the next unreviewed file of this diff, else of the next turn that has one, going round."""
        await self._tasks.wait("diff")
        row, view = self._diff.current, scope.view
        if scope.extent is Extent.EDIT or not self._show_unreviewed(row.file + 1 if row else 0):
            after = max(scope.numbers, default=0)
            ahead = (*view.turns[after:], *view.turns[:after])
            turn = next(
                (t for t in ahead if view.summaries[t.id].edits and t.id not in view.review.turns), None
            )
            if turn is None:
                comments = count(len(view.review.open_comments), "comment")
                offer = (f"Copy {comments} as a prompt", self._actions.copy_comments.trigger)
                self._status.say(
                    "Every change in this session is reviewed.", *[offer] * bool(view.review.open_comments)
                )
                return
            self._navigation.show_turn(turn.id)
            await self._tasks.wait("diff")
            self._show_unreviewed(0)

    def _show_unreviewed(self, start: int) -> bool:
        files = self._diff.files
        for file in (*range(start, len(files)), *range(min(start, len(files)))):
            if files[file].change.path not in self._diff.reviewed:
                self._navigation.diff_wanted.emit()
                self._diff.show_file(file)
                self._diff.setFocus()
                return True
        return False
