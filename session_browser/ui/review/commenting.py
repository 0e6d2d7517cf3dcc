"""Writes, deletes and copies comments."""

import uuid
from collections.abc import Awaitable, Callable

from msgspec import structs
from PySide6.QtWidgets import QApplication, QWidget

from session_browser.api.browser import Browser
from session_browser.domain.annotations import Comment
from session_browser.domain.text import count
from session_browser.ui import dialogs
from session_browser.ui.diff.rows import MAX_COLUMNS, Line, Row, line_text
from session_browser.ui.review import places
from session_browser.ui.review.comments import as_prompt
from session_browser.ui.review.dialog import ask_comment
from session_browser.ui.review.diff import ReviewDiff
from session_browser.ui.scope import Scope
from session_browser.ui.status import Status
from session_browser.ui.tasks import Tasks

Placed = tuple[int, Comment]  # with its turn's id
_QUOTED_LINES = 60


class Commenting:
    def __init__(
        self,
        window: QWidget,
        browser: Browser,
        tasks: Tasks,
        status: Status,
        diff: ReviewDiff,
        changed: Callable[[Scope], Awaitable[None]],
    ) -> None:
        self._window, self._review, self._tasks = window, browser.review, tasks
        self._status, self._diff, self._changed = status, diff, changed

    async def write(self, scope: Scope) -> None:
        """A new comment on the cursor's line, or a new text for the comment that it is on."""
        if (placed := self._current(scope) or self._draft(scope)) is None:
            return
        turn_id, comment = placed
        text = await ask_comment(self._window, comment)
        self._diff.setFocus()
        if text:
            await self._put(scope, [(turn_id, structs.replace(comment, text=text))])
        elif text is not None and comment.text:
            await self._delete(scope, [placed])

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
            f"Copied {count(len(scope.view.review.comments), 'comment')} as a prompt for the agent."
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
        return next((each for each in scope.view.review.comments if wanted and each[1].id == wanted.id), None)

    def _draft(self, scope: Scope) -> Placed | None:
        if not (lines := self._chosen_lines()):
            return None
        row, line = lines[-1]
        file = self._diff.files[row.file]
        touched = {edit.turn_id for edit in places.edits_by_file([file], scope.edits)[file.change.path]}
        turns = [turn for turn in scope.view.turns if turn.id in touched] or scope.turns
        quote = tuple(line_text(each.raw)[:MAX_COLUMNS] for _, each in lines)
        anchor = places.anchor_of(file, row.hunk, line)
        return turns[-1].id, Comment(
            uuid.uuid4().hex, turns[0].key, file.change.path, line.new is None, anchor, quote, ""
        )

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
