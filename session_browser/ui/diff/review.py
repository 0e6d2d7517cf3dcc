"""The diff with a reviewer's additions: marks on files, and comments under lines."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QFrame, QProgressBar

from session_browser.diff.locate import anchor_at, find
from session_browser.domain.annotations import Anchor, Comment
from session_browser.domain.text import count, one_line, printable
from session_browser.store.edits import EditInfo
from session_browser.ui.actions import ReviewActions
from session_browser.ui.backend.views import FileDiff, SessionView
from session_browser.ui.diff import code, rows
from session_browser.ui.diff.rows import NO_HUNK, Line, Pin, Row, RowKind, Spot
from session_browser.ui.diff.view import DiffWidget, Press
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.theme import draw_icon, font, theme, width_of
from session_browser.ui.widgets import ElidedLabel, Strip, button, rounded, row

# Comments in words: where each is, and all of them as a prompt.


def lines_name(comment: Comment) -> str:
    side, last = "removed " * comment.removed, comment.anchor.line
    size = sum(not line.startswith("+" if comment.removed else "-") for line in comment.quote)
    if last is None:
        return f"{side}line of unknown number"
    return f"{side}lines {last - size + 1}–{last}" if size > 1 else f"{side}line {last}"


def as_prompt(view: SessionView) -> str:
    """Free of control characters, since it will be pasted into a terminal."""
    numbers = {turn.id: turn.number for turn in view.turns}
    parts = [
        "I reviewed your changes. Please address each comment below. Line numbers are from the turn named, "
        "and may have moved since, so go by the quoted lines."
    ]
    ordered = sorted(view.review.comments, key=lambda each: (each[1].path, each[1].anchor.line or 0))
    for number, (turn_id, comment) in enumerate(ordered, start=1):
        quote = "\n".join(comment.quote)
        fence = "`" * max(3, max(map(len, re.findall("`+", quote)), default=0) + 1)
        lines = f", {lines_name(comment)}" if comment.anchor.line else ""
        where = f"{one_line(comment.path, 1000)}{lines} (turn {numbers.get(turn_id, '?')})"
        parts.append(f"## {number}. {where}\n\n{fence}diff\n{quote}\n{fence}\n\n{comment.text}")
    return printable("\n\n".join(parts)) + "\n"


# How far the session's review has come, under its diff.


class ReviewBar(QFrame):
    def __init__(self, actions: ReviewActions) -> None:
        super().__init__()
        self.setObjectName("footer")
        self.progress, self._meter = ElidedLabel(tone="muted", size=12), QProgressBar()
        self._meter.setTextVisible(False)
        self._meter.setFixedWidth(44)
        self._meter.setAccessibleName("Files reviewed in this session")
        self._copy = button("", actions.copy_comments.trigger, "link")
        self._mark = button("", actions.mark_turn.trigger, "link")
        for each, what, action in (
            (self._copy, "As a prompt for the agent", actions.copy_comments),
            (self._mark, "Mark or unmark", actions.mark_turn),
        ):
            each.setToolTip(f"{what} ({action.shortcut().toString()})")
        left = row(self._meter, self.progress)
        self.setLayout(row(left, None, self._copy, self._mark, margins=(16, 4, 8, 4), spacing=0))
        self.setMinimumHeight(33)
        self.hide()

    def show_scope(self, scope: Scope | None, done: bool) -> None:
        summaries = scope.view.summaries.values() if scope else ()
        files = [summary.files for summary in summaries if summary.edits]
        self.setVisible(bool(files))
        if scope is None or not files:
            return
        review = scope.view.review
        self._meter.setRange(0, sum(files))
        self._meter.setValue(len(review.marked))
        self.progress.setText(f"{len(review.turns):,} of {count(len(files), 'turn')} reviewed")
        self._copy.setText(f"Copy {count(len(review.comments), 'comment')}")
        self._copy.setVisible(bool(review.comments))
        name = "session" if scope.extent is Extent.SESSION else scope.turns_name
        self._mark.setText(f"Unmark {name}" if done else f"Mark {name} reviewed")
        self._mark.setVisible(bool(scope.edits))


# From a line of a diff to an anchor that outlasts the diff, and back.


def edits_by_file(files: Sequence[FileDiff], edits: Sequence[EditInfo]) -> dict[str, list[EditInfo]]:
    """By each file's path, the edits that went into its diff, under any name that it had."""
    by_name: dict[str, list[EditInfo]] = defaultdict(list)
    for edit in edits:
        by_name[edit.path].append(edit)
    renames = [(edit.original_path, edit.path) for edit in edits if edit.original_path]
    paths, found = {file.change.path for file in files}, {}
    for path in paths:
        names = {path}
        for old, new in (*renames, *reversed(renames)):
            if old in names or new in names:
                names |= {old, new} - paths  # a name that is in use again is another file's
        found[path] = [edit for name in names for edit in by_name[name]]
    return found


def latest_name(file: FileDiff, scope: Scope) -> str:
    """Where later turns have moved the file."""
    path = file.change.path
    for turn in scope.view.turns[max(scope.numbers, default=0) :]:
        for edit in scope.view.summaries[turn.id].edits:
            path = edit.path if edit.original_path == path else path
    return path


def anchor_of(file: FileDiff, hunk: int, line: Line) -> Anchor:
    if line.new is not None and rows.has_context(file):
        return anchor_at(rows.new_lines(file), line.new)
    own = file.hunks[hunk]
    if line.new is None:
        return anchor_at(own.old, (line.old or 0) - (own.old_start or 0), own.old_start)
    return anchor_at(own.new, line.new - (own.new_start or 0), own.new_start)


def surviving_line(rows: Sequence[Row], at: int) -> tuple[int, Line] | None:
    """This row's line on the new side, or the nearest in its file, with its hunk."""
    for order in (range(at, len(rows)), range(at, -1, -1)):
        for row in map(rows.__getitem__, order):  # noqa: F402
            if row.file != rows[at].file or (rows[at].hunk not in (NO_HUNK, row.hunk)):
                break
            if not rows[at].cells and rows[at].hunk == NO_HUNK and row.hunk == NO_HUNK:
                continue
            if row.cells and (line := row.cells[-1]) and line.new is not None:
                return row.hunk, line
    return None


def pins(scope: Scope, files: Sequence[FileDiff], comments: Iterable[tuple[int, Comment]]) -> list[Pin]:
    """A comment shows in every diff that shares a turn with the one it was made in."""
    by_id = {turn.id: turn.number for turn in scope.view.turns}
    by_key = {turn.key: turn.number for turn in scope.view.turns}
    shown, found = set(scope.numbers), []
    for turn_id, comment in comments:
        last = by_id.get(turn_id, 0)
        turns = range(by_key.get(comment.first_turn, last), last + 1)
        own = [
            at for at, file in enumerate(files) if comment.path in (file.change.path, file.change.old_path)
        ]
        if not own or shown.isdisjoint(turns):
            continue
        spots = [(rank, at, spot) for at in own for rank, spot in _spots(files[at], comment)]
        if spots:
            found.append(Pin(comment, *max(spots)[1:]))
        elif shown >= {turns[0], last}:
            found.append(Pin(comment, own[0], None))
    return found


def _spots(file: FileDiff, comment: Comment) -> Iterator[tuple[tuple[bool, float], Spot]]:
    """Each with a rank: one at the very line beats one with better neighbours."""
    stretches: list[tuple[int, int | None, list[bytes]]]
    if comment.removed:
        stretches = [(at, hunk.old_start, hunk.old) for at, hunk in enumerate(file.hunks)]
    elif rows.has_context(file):
        stretches = [(NO_HUNK, 0, rows.new_lines(file))]
    else:
        stretches = [(at, hunk.new_start, hunk.new) for at, hunk in enumerate(file.hunks)]
    for hunk, start, lines in stretches:
        if (found := find(comment.anchor, lines, start or 0)) is not None and found.exact:
            spot = Spot(comment.removed, (start or 0) + found.at, hunk if start is None else NO_HUNK)
            yield (spot.at + 1 == comment.anchor.line, found.support), spot


_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextExpandTabs
_INSET, _PADDING, _TITLE = 16, 10, 26
_ICON = 26
_SHOWN_CHARACTERS = 4000


def _link(text: str) -> int:
    return width_of(text, font(11)) + 13


def _text(item: Row) -> str:
    return printable(item.comment.text[:_SHOWN_CHARACTERS]) if item.comment else ""


class ReviewDiff(DiffWidget):
    comment_requested = Signal()
    delete_requested = Signal()
    mark_requested = Signal(int)
    editor_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.reviewed: Collection[str] = ()
        self.lapsed: Collection[str] = ()
        self._pointer: QPoint | None = None

    def show_comments(self, pins: Sequence[Pin]) -> None:
        if self.arrangement.pin(pins):
            self.rearrange()

    def measure(self, row: int) -> int:
        if self.rows[row].kind is not RowKind.COMMENT:
            return super().measure(row)
        room = QRect(0, 0, max(60, self.viewport().width() - 2 * (_INSET + _PADDING)), 0)
        return QFontMetrics(font()).boundingRect(room, _WRAPPED, _text(self.rows[row])).height() + _TITLE + 21

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        if item.kind is RowKind.COMMENT:
            self._paint_comment(painter, row, rect)
            return
        super().paint_row(painter, row, rect)
        if (
            self._pointer
            and rect.contains(self._pointer)
            and (box := self._add_button(item, rect, self._pointer))
        ):
            rounded(painter, box, c.accent, 5)
            draw_icon(painter, "comment", c.on_accent, box.left() + 5, box.top() + box.height() / 2, 12)

    def _paint_comment(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self.rows[row], theme.colours
        assert item.comment is not None
        card = rect.adjusted(_INSET, 6, -_INSET, -6)
        rounded(painter, card, c.accent_soft)
        inner = card.adjusted(_PADDING, 0, -_PADDING, 0)
        strip = Strip(painter, QRect(inner.left(), inner.top(), inner.width(), _TITLE))
        for text in ("Delete", "Edit"):
            strip.text(text, c.accent, font(11), gap=12, right=True)
        strip.icon("comment", c.accent, size=12, gap=6)
        title = lines_name(item.comment).capitalize()
        strip.text(f"{title}, {item.note}" if item.note else title, c.muted, font(11))
        if item.note:
            strip.text(one_line(item.comment.anchor.text), c.muted, font(11, mono=True))
        painter.setFont(font())
        painter.setPen(c.text)
        painter.drawText(inner.adjusted(0, _TITLE, 0, 0), _WRAPPED, _text(item))

    def paint_file_tools(self, strip: Strip, file: int) -> None:
        path, c = self.files[file].change.path, theme.colours
        if self.revertible:
            done = path in self.reviewed
            strip.text("Reviewed", c.added if done else c.muted, font(11), gap=4, right=True)
            strip.icon("check" if done else "box", c.added if done else c.muted, right=True)
        strip.icon("open", c.muted, gap=12, right=True)
        if self.revertible and path in self.lapsed:
            strip.badge("Changed since review", c.warning, c.warning_soft, right=True)

    def _add_button(self, item: Row, rect: QRect, point: QPoint) -> QRect | None:
        column = int(self.split and point.x() > rect.width() // 2)
        if not (item.cells and item.cells[column]) or self._selecting:
            return None
        right = (column + 1) * rect.width() // len(item.cells)
        return QRect(right - _ICON, rect.top() + 1, _ICON - 4, code.LINE_HEIGHT - 2)

    def button_at(self, point: QPoint) -> Press | None:
        if (found := self.row_near(point.y())) is None:
            return None
        item, rect = self.rows[found[0]], found[1]
        from_right = rect.right() - point.x()
        if (heading := self.sticky_heading()) is not None and heading[1].contains(point):
            return self._heading_button(heading[0], from_right)
        if not rect.contains(point):
            return None
        if item.kind is RowKind.FILE:
            return self._heading_button(item.file, from_right)
        if item.kind is RowKind.COMMENT:
            on_delete = 0 <= from_right - _INSET - 4 < _link("Delete") and point.y() - rect.top() < _TITLE + 6
            return self.delete_requested.emit if on_delete else self.comment_requested.emit
        if (box := self._add_button(item, rect, point)) is not None and box.contains(point):
            return self.comment_requested.emit
        return super().button_at(point)

    def _heading_button(self, file: int, from_right: int) -> Press | None:
        mark = _link("Reviewed") + 18 if self.revertible else 0
        if from_right < mark:
            return partial(self.mark_requested.emit, file)
        return partial(self._open, file) if from_right < mark + _ICON else None

    def _open(self, file: int) -> None:
        if self.current is None or self.current.file != file:
            self.show_file(file)
        self.editor_requested.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        super().mouseMoveEvent(event)

    def pointer_left(self) -> None:
        self._pointer = None
        super().pointer_left()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        on_comment = self.current is not None and self.current.comment is not None
        if on_comment and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.comment_requested.emit()
        elif on_comment and event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_requested.emit()
        else:
            super().keyPressEvent(event)
