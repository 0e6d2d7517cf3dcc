"""A file as it is now, with the session and prompt behind each run of lines."""

from itertools import groupby
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from session_browser.diff.anchor import find
from session_browser.diff.lines import split
from session_browser.domain.annotations import Anchor
from session_browser.domain.changes import Change, Hunk, Kind, Side
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.text import count, one_line
from session_browser.history.blame import Blame
from session_browser.store.file_edits import FileEdit
from session_browser.store.models import Session
from session_browser.ui import wording
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff.rows import Line, RowKind
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.lists import ListModel, RowList
from session_browser.ui.panels.base import Panel
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Label, Strip, column, panel, row
from session_browser.ui.wording import agent_name

Visit = tuple[Session, list[FileEdit]]


class _Lines(DiffWidget):
    """Each run of lines from one turn is shown as a hunk of unchanged lines under its own bar."""

    author_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Lines of the file")
        self.authors: list[FileEdit | None] = []  # one per hunk

    def show_blame(self, name: str, blame: Blame, keep_place: bool) -> None:
        lines, hunks, self.authors, at = split(blame.data), [], [], 0
        for _, run in groupby(blame.authors, key=lambda touch: touch and touch.turn.id):
            first, *rest = run
            hunks.append(Hunk(at, at, tuple(b" " + line for line in lines[at : at + 1 + len(rest)])))
            self.authors.append(first)
            at += 1 + len(rest)
        change = Change(name, Kind.EDIT, Side.of(blame.data), Side.of(blame.data))
        self.show_files(
            [FileDiff(change, hunks, [] if hunks else ["This file is empty."], 0, 0, 1)],
            keep_place=keep_place,
        )

    def numbers(self, line: Line, column: int) -> tuple[int | None, ...]:
        return (line.new,)

    def paint_heading(self, painter: QPainter, file: int, rect: QRect) -> None:
        painter.fillRect(rect, theme.colours.raised)
        Strip(painter, rect.adjusted(16, 0, -8, 0)).path(
            one_line(self.files[file].change.path, 400), bold=True
        )

    def paint_hunk_bar(self, painter: QPainter, row: int, rect: QRect) -> None:
        touch, c = self.authors[self.rows[row].hunk], theme.colours
        strip = Strip(painter, rect.adjusted(16, 0, -8, 0))
        painter.fillRect(rect.adjusted(0, 2, 0, -2), c.accent_soft if touch else c.raised)
        if touch is None:
            strip.text("Not from a recorded turn", c.muted, font(11))
            return
        strip.text(f"Turn {touch.turn.number}", c.accent, font(11, bold=True))
        strip.text(one_line(touch.session.title, 26), c.muted, font(11), gap=14, right=True)
        strip.text(touch.turn.title or "", c.text, font(11))

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        super().paint_row(painter, row, rect)
        if self._author(row) is not None:
            painter.fillRect(0, rect.top(), 3, rect.height(), theme.colours.accent)

    def _author(self, row: int) -> FileEdit | None:
        item = self.rows[row]
        return self.authors[item.hunk] if item.kind in (RowKind.HUNK, RowKind.CODE) else None

    def _choose(self, row: int | None) -> None:
        if row is not None and (touch := self._author(row)) is not None:
            self.author_chosen.emit(touch)

    def is_clickable(self, point: QPoint) -> bool:
        found = self.row_near(point.y())
        return found is not None and self._author(found[0]) is not None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        dragged = self.selection is not None and self.selection.anchor != self.selection.focus
        if event.button() == Qt.MouseButton.LeftButton and not dragged:
            self._choose(self.cursor_row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            first = next((row for row, _ in self.visible_rows() if self._author(row)), None)
            self._choose(self.cursor_row if self.cursor_row == self.current_row else first)
        super().keyPressEvent(event)


class _Visits(ListModel[Visit]):
    def describe(self, item: Visit) -> str:
        return item[0].title


class _Sessions(RowList):
    def __init__(self, model: _Visits) -> None:
        super().__init__(model, 28, "Sessions that touched this file")
        self._model = model

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        (session, touches), strip, c = self._model.items[row], Strip(painter, rect), theme.colours
        facts = (
            agent_name(session),
            count(len(touches), "edit"),
            wording.day_and_clock(touches[0].info.time),
        )
        strip.text(" · ".join(filter(None, facts)), c.muted, font(12), right=True)
        strip.text(one_line(session.title), c.text)


class BlamePanel(Panel):
    turn_requested = Signal(str, int)

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        model = _Visits()
        sessions, lines = _Sessions(model), _Lines()
        caption = Label(tone="muted", size=12, bold=True)
        content = column(row(caption, margins=(16, 10, 16, 0)), sessions.framed(), lines, spacing=0)
        super().__init__("Who wrote each line", panel("", content))
        self._browser, self._tasks, self._model = browser, tasks, model
        self.sessions, self.lines, self._caption = sessions, lines, caption
        self._file: Path | None = None
        self.setFocusProxy(lines)
        lines.author_chosen.connect(self._go_to)
        sessions.clicked.connect(self._session_chosen)
        sessions.activated.connect(self._session_chosen)

    def show_file(self, file: Path, anchor: Anchor | None = None) -> None:
        self.subtitle.setText(str(file))
        self.say("Tracing…")
        self._file = file
        self._tasks.latest("blame", self._load(file, keep_place=False, anchor=anchor))

    def refresh(self) -> None:
        if self._file is not None:
            self._tasks.latest("blame", self._load(self._file, keep_place=True))

    async def _load(self, file: Path, keep_place: bool, anchor: Anchor | None = None) -> None:
        try:
            blame = await self._browser.blame(file)
        except (NotFound, Invalid) as error:
            self.say("No lines to trace", str(error))
            return
        self._caption.setText(
            "Sessions that touched this file" if blame.touches else "No session touched this file"
        )
        self._model.replace(blame.sessions)
        self.sessions.fit(4.5)
        self.lines.show_blame(file.name, blame, keep_place)
        self.show_content()
        if anchor and (found := find(anchor, split(blame.data), 0)):
            rows = enumerate(self.lines.rows)
            self.lines.show_row(
                next((at for at, row in rows if any(c and c.new == found.at for c in row.cells)), 0)
            )
            self.lines.setFocus()

    def _session_chosen(self, index: QModelIndex) -> None:
        self._go_to(self._model.items[index.row()][1][0])

    def _go_to(self, touch: FileEdit) -> None:
        self.turn_requested.emit(touch.session.uid, touch.turn.number)
