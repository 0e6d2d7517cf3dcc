"""A conflict, with its sides next to each other: take either or both, or write the result."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QCheckBox, QFrame, QPlainTextEdit

from session_browser.diff.lines import is_binary, split
from session_browser.domain.changes import Change, Hunk, Kind
from session_browser.domain.text import count, one_line
from session_browser.revert.plan import Choice, Conflict, Decisions, FilePlan
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff.rows import Line, RowKind
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import ElidedLabel, IconButton, Label, Strip, button, column, panel, row

_EDITABLE_BYTES = 2**20


class Side(DiffWidget):
    """One version of the lines, tinted, between those around them."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self._title = title

    def show_side(self, title: str, path: str, conflict: Conflict, data: bytes | None, marker: bytes) -> None:
        self._title, change = title, Change(path, Kind.EDIT)
        if data is None or is_binary(data):
            note = "There is no file." if data is None else f"A binary file of {count(len(data), 'byte')}."
            self.show_files([FileDiff(change, [], [note], 0, 0, 1)])
            return
        above, below = ([b" " + line for line in split(text)] for text in conflict.around)
        start = max(0, (conflict.line or 1) - 1 - len(above))
        hunk = Hunk(start, start, (*above, *(marker + line for line in split(data)), *below))
        self.show_files([FileDiff(change, [hunk], [] if data else ["No lines stand here."], 0, 0, 1)])

    def numbers(self, line: Line, column: int) -> tuple[int | None, ...]:
        return (line.old if line.new is None else line.new,)

    def measure(self, row: int) -> int:
        return 1 if self.rows[row].kind is RowKind.HUNK else super().measure(row)

    def paint_hunk_bar(self, painter: QPainter, row: int, rect: QRect) -> None:
        """There is only one."""

    def paint_heading(self, painter: QPainter, file: int, rect: QRect) -> None:
        painter.fillRect(rect, theme.colours.raised)
        Strip(painter, rect.adjusted(14, 0, -8, 0)).text(self._title, theme.colours.text, font(12, bold=True))


class MergeView(QFrame):
    def __init__(self, decide: Callable[[Decisions], None]) -> None:
        super().__init__()
        self._decide, self._decisions = decide, Decisions()
        self._conflicts: list[tuple[FilePlan, Conflict]] = []
        self._at = 0
        self.title = ElidedLabel(bold=True)
        self.now, self.base, self.earlier = Side("Now"), Side("As the turn left it"), Side("Earlier")
        self.with_base, self._base = QCheckBox("Show the &base"), panel("frame", column(self.base))
        self.with_base.toggled.connect(self._base.setVisible)
        self._steps = [IconButton("up", "Previous conflict"), IconButton("down", "Next conflict")]
        for each, direction in zip(self._steps, (-1, 1), strict=True):
            each.clicked.connect(lambda _, by=direction: self._show(self._at + by))
        self.result = QPlainTextEdit()
        self.result.setAccessibleName("Result")
        self.result.setFont(font(12, mono=True))
        self.result.setTabChangesFocus(True)
        self.result.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._picks = {
            Choice.NOW: button("Keep what is there now", lambda: self._choose(Choice.NOW)),
            Choice.EARLIER: button("", lambda: self._choose(Choice.EARLIER)),
            Choice.OWN: button("Use this result", lambda: self._choose(Choice.OWN, self._typed())),
        }
        for pick in self._picks.values():
            pick.setCheckable(True)
        self._both = button("Take both", lambda: self._choose(Choice.OWN, self._joined()))
        heading = row(
            Label("Result, which you can edit", tone="muted", size=12, bold=True),
            None,
            self._picks[Choice.OWN],
        )
        self._own = panel("", column(heading, self.result, spacing=6))
        sides = row(panel("frame", column(self.now)), self._base, panel("frame", column(self.earlier)))
        picks = row(self._picks[Choice.NOW], None, self._both, None, self._picks[Choice.EARLIER])
        self.setLayout(
            layout := column(row(self.title, None, self.with_base, *self._steps), sides, picks, self._own)
        )
        layout.setStretch(1, 3)
        layout.setStretch(3, 2)
        self._base.hide()

    def show_conflicts(self, files: list[FilePlan], decisions: Decisions) -> None:
        """Goes on to the next open one."""
        self._decisions = decisions
        self._conflicts = [(file, conflict) for file in files for conflict in file.conflicts]
        unsettled = [at for at, (_, conflict) in enumerate(self._conflicts) if conflict.choice is None]
        if self._conflicts:
            self._show(
                next((at for at in unsettled if at >= self._at), unsettled[0] if unsettled else self._at)
            )

    def _show(self, at: int) -> None:
        self._at = at % len(self._conflicts)
        (file, conflict), many = self._conflicts[self._at], len(self._conflicts) > 1
        place = one_line(file.path, 200) + f", line {conflict.line}" * bool(conflict.line)
        self.title.setText(f"Conflict {self._at + 1} of {len(self._conflicts)}: {place}" if many else place)
        self.now.show_side("Now", file.path, conflict, conflict.now, b"-")
        self.earlier.show_side(conflict.earlier_label, file.path, conflict, conflict.earlier, b"+")
        self.base.show_side("As the turn left it", file.path, conflict, conflict.base or b"", b" ")
        self.with_base.setVisible(conflict.base is not None)
        self._base.setVisible(conflict.base is not None and self.with_base.isChecked())
        self._picks[Choice.EARLIER].setText(
            "Delete the file"
            if conflict.earlier is None
            else "Use the earlier text"
            if conflict.earlier_label == "Earlier"
            else "Use this text"
        )
        for choice, pick in self._picks.items():
            pick.setChecked(conflict.choice is choice)
        for step in self._steps:
            step.setVisible(many)
        self._both.setVisible(conflict.line is not None)
        own = self._decisions.texts.get(conflict.id, b"")
        data = {Choice.EARLIER: conflict.earlier, Choice.OWN: own}.get(
            conflict.choice or Choice.NOW, conflict.now
        ) or b""
        self.result.setPlainText(data[:_EDITABLE_BYTES].decode(errors="replace").replace("\r\n", "\n"))
        # Only a text that comes back from the field as it went in can be edited without harm.
        self._own.setVisible(conflict.line is not None and self._typed() == data)

    def _typed(self) -> bytes:
        conflict = self._conflicts[self._at][1]
        data = self.result.document().toRawText().replace("\u2029", "\n").encode(errors="replace")
        data += b"\n" * bool(data and conflict.around[1] and not data.endswith(b"\n"))
        return data.replace(b"\n", _line_end(conflict))

    def _joined(self) -> bytes:
        conflict = self._conflicts[self._at][1]
        now, earlier = conflict.now or b"", conflict.earlier or b""
        if earlier and conflict.around[1] and not earlier.endswith(b"\n"):
            earlier += _line_end(conflict)
        return now + _line_end(conflict) * bool(now and earlier and not now.endswith(b"\n")) + earlier

    def _choose(self, choice: Choice, text: bytes = b"") -> None:
        name, decisions = self._conflicts[self._at][1].id, self._decisions
        texts = {**decisions.texts, name: text} if choice is Choice.OWN else decisions.texts
        self._decide(replace(decisions, choices={**decisions.choices, name: choice}, texts=texts))


def _line_end(conflict: Conflict) -> bytes:
    return b"\r\n" if b"\r\n" in (conflict.now or conflict.earlier or b"") else b"\n"
