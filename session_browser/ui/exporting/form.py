"""The choices of an export: format, turns, what to include, and masking."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from session_browser.export.formats import FORMATS
from session_browser.export.job import Choices, Detail, parse_turns, spell_turns
from session_browser.ui import widgets
from session_browser.ui.scope import Scope
from session_browser.ui.widgets import Label, column

_DETAILS = {
    Detail.THINKING: "Thin&king",
    Detail.TOOLS: "Tool &calls",
    Detail.OUTPUT: "Tool &output",
    Detail.NOTICES: "&Notices and raw records",
    Detail.DIFFS: "&Diffs",
}
_ALL, _SELECTED, _TYPED = range(3)


class Form(QWidget):
    changed = Signal()

    def __init__(self, scope: Scope | None, format_name: str, without: frozenset[Detail]) -> None:
        """With no scope it is for many sessions, which go whole."""
        super().__init__()
        self._selected = frozenset(turn.number for turn in scope.turns) if scope else frozenset()
        self.format, self.turns = widgets.Choices("Format"), widgets.Choices("Turns")
        self.format.offer([(each.label, name) for name, each in FORMATS.items()])
        self.format.setCurrentIndex(self.format.findData(format_name))
        self._purpose = Label(tone="muted", size=12, wrap=True)
        selected = [(f"Selected: {spell_turns(self._selected)}", _SELECTED)] * bool(self._selected)
        self.turns.offer([("The whole session", _ALL), *selected, ("A range…", _TYPED)])
        self.range = QLineEdit(spell_turns(self._selected), placeholderText="1-3, 7")
        self.range.setAccessibleName("Turn numbers")
        self.details = {detail: QCheckBox(text) for detail, text in _DETAILS.items()}
        self.masked = QCheckBox("&Mask secrets and home folders")
        self._wanted = {box: detail not in without for detail, box in self.details.items()}
        self._wanted[self.masked] = True  # every time, whatever was chosen last
        turns = widgets.panel("", column(Label("Turns", bold=True), self.turns, self.range, spacing=6))
        groups = (
            column(Label("Format", bold=True), self.format, self._purpose, spacing=6),
            turns,
            column(Label("Include", bold=True), *self.details.values(), spacing=6),
            column(Label("Privacy", bold=True), self.masked, spacing=6),
        )
        self.setLayout(column(*groups, None, spacing=18))
        turns.setVisible(scope is not None)
        for each in (self.format, self.turns):
            each.currentIndexChanged.connect(self._follow)
        self.range.textChanged.connect(self._follow)
        for box in self._wanted:
            box.clicked.connect(lambda on, box=box: self._toggle(box, on))
        self._follow()

    @property
    def format_name(self) -> str:
        return str(self.format.currentData())

    def choices(self) -> Choices:
        """Raises `Invalid` for a range that cannot be read."""
        how = self.turns.currentData()
        turns = (
            None if how == _ALL else self._selected if how == _SELECTED else parse_turns(self.range.text())
        )
        without = frozenset(detail for detail, box in self.details.items() if not self._wanted[box])
        chosen = FORMATS[self.format_name]
        return Choices(self._wanted[self.masked] or not chosen.masks, turns, without & chosen.optional)

    def _toggle(self, box: QCheckBox, on: bool) -> None:
        self._wanted[box] = on
        self._follow()

    def _follow(self) -> None:
        """A box that the format gives no say over shows what the format does."""
        chosen = FORMATS[self.format_name]
        self._purpose.setText(chosen.purpose)
        self.range.setVisible(self.turns.currentData() == _TYPED)
        for detail, box in self.details.items():
            self._offer(box, None if detail in chosen.optional else detail in chosen.always)
        if Detail.TOOLS in chosen.optional and not self.details[Detail.TOOLS].isChecked():
            self._offer(self.details[Detail.OUTPUT], False)
        self._offer(self.masked, None if chosen.masks else False)
        self.changed.emit()

    def _offer(self, box: QCheckBox, fixed: bool | None) -> None:
        box.setEnabled(fixed is None)
        box.setChecked(self._wanted[box] if fixed is None else fixed)
