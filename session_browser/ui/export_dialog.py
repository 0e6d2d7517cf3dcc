"""The export dialog: the choices, a preview of what is masked, and progress while it is written."""

import asyncio
import re
from collections.abc import Awaitable
from enum import Enum
from functools import partial
from itertools import pairwise
from typing import TypeVar

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QWidget,
)

from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count, file_size, one_line
from session_browser.export.formats import FORMATS, Preview, Report, preview
from session_browser.export.job import Choices, Detail, Progress, format_turns, parse_turns
from session_browser.export.masking.mask import CAVEAT, Finding, summary
from session_browser.store.models import Session
from session_browser.ui import widgets
from session_browser.ui.backend.browser import Browser
from session_browser.ui.dialogs import disposing, text_box
from session_browser.ui.scope import Scope
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme
from session_browser.ui.widgets import ElidedLabel, Label, button, column, row, units

T = TypeVar("T")
_QUIET_SECONDS, _TICK = 0.5, 0.1
_DETAILS = {
    Detail.THINKING: "Thin&king",
    Detail.TOOLS: "Tool &calls",
    Detail.OUTPUT: "Tool &output",
    Detail.NOTICES: "&Notices and raw records",
    Detail.DIFFS: "&Diffs",
}
_ALL, _SELECTED, _TYPED = range(3)
_MASK = re.compile(r"\\?\[masked:[\w-]+\\?\]")
_ESCAPE = re.compile(r"\\([\W_])")
PREVIEW = "export preview"


class Destination(Enum):
    FILE = "Export…"
    COPY = "Copy"
    OPEN = "Open"


class ProgressDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, progress: Progress) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(420)
        self._progress, self._bar, self._done = progress, QProgressBar(), Label(tone="muted")
        self._bar.setTextVisible(False)
        self._bar.setAccessibleName("Progress")
        foot = row(self._done, None, stop := button("Stop", self.reject))
        self.setLayout(
            column(Label(title, size=16, bold=True), self._bar, foot, margins=(22, 20, 22, 18), spacing=14)
        )
        stop.setFocus()
        self.rejected.connect(lambda: progress.stop())

    def follow(self) -> None:
        progress = self._progress
        self._bar.setValue(percent := int(progress.fraction * 100))
        many = f"{progress.finished:,} of {progress.sessions:,} sessions"
        self._done.setText(many if progress.sessions > 1 else f"{percent}%")


async def with_progress(parent: QWidget, title: str, progress: Progress, work: Awaitable[T]) -> T:
    """Raises `Stopped`, but only once the work has cleaned up."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=_QUIET_SECONDS)
        if not task.done():
            with disposing(ProgressDialog(parent, title, progress)) as dialog:
                dialog.open()
                while not task.done():
                    dialog.follow()
                    await asyncio.wait([task], timeout=_TICK)
        return task.result()
    finally:
        progress.stop()  # as when the window closes
        task.cancel()


class ExportForm(QWidget):
    changed = Signal()

    def __init__(self, scope: Scope | None, format_name: str, without: frozenset[Detail]) -> None:
        """With no scope it is for many sessions, which go whole."""
        super().__init__()
        self._selected = frozenset(turn.number for turn in scope.turns) if scope else frozenset()
        self.format, self.turns = widgets.Choices("Format"), widgets.Choices("Turns")
        self.format.offer([(each.label, name) for name, each in FORMATS.items()])
        self.format.setCurrentIndex(self.format.findData(format_name))
        self._purpose = Label(tone="muted", size=12, wrap=True)
        selected = [(f"Selected: {format_turns(self._selected)}", _SELECTED)] * bool(self._selected)
        self.turns.offer([("The whole session", _ALL), *selected, ("A range…", _TYPED)])
        self.range = QLineEdit(format_turns(self._selected), placeholderText="1-3, 7")
        self.range.setAccessibleName("Turn numbers")
        self.details = {detail: QCheckBox(text) for detail, text in _DETAILS.items()}
        self.masked = QCheckBox("&Mask secrets and home folders")
        self._wanted = {box: detail not in without for detail, box in self.details.items()}
        self._wanted[self.masked] = True  # every time, whatever was chosen last
        self.unmasked: dict[str, Finding] = {}  # by value
        self.also_masked: set[str] = set()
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
        return Choices(
            self._wanted[self.masked],
            turns,
            without & chosen.optional,
            unmasked=frozenset(self.unmasked),
            also_masked=frozenset(self.also_masked),
        )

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
        self._offer(self.masked, None)
        self.masked.setText(
            "&Mask secrets and home folders" if chosen.masks else "&Refuse if it holds a secret"
        )
        self.changed.emit()

    def _offer(self, box: QCheckBox, fixed: bool | None) -> None:
        box.setEnabled(fixed is None)
        box.setChecked(self._wanted[box] if fixed is None else fixed)


class _MaskHighlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        look = QTextCharFormat()
        look.setBackground(QColor(theme.colours.warning_soft))
        look.setForeground(QColor(theme.colours.warning))
        for match in _MASK.finditer(text):
            self.setFormat(units(text, match.start()), len(match[0]), look)


class FindingList(QListWidget):
    """Each masked value with its place. Clearing its tick leaves it in the export."""

    toggled = Signal(object, bool)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("What is masked")
        self.setFixedHeight(128)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setUniformItemSizes(True)
        self.listed: list[Finding] = []
        self.itemChanged.connect(self._changed)

    def show_findings(self, masked: list[Finding], unmasked: dict[str, Finding]) -> None:
        """Rows keep their places, so that one does not jump away from under the pointer."""
        places = {finding.value: at for at, finding in enumerate(self.listed)}
        self.listed = sorted(
            [*masked, *unmasked.values()], key=lambda each: places.get(each.value, len(places))
        )
        row, offset = self.currentRow(), self.verticalScrollBar().value()
        with QSignalBlocker(self):
            self.clear()
            for finding in self.listed:
                place = [f"turn {finding.turn}"] * bool(finding.turn) + [f"after {finding.context}"] * bool(
                    finding.context
                )
                about = " · ".join([finding.kind.replace("-", " "), count(finding.times, "time"), *place])
                item = QListWidgetItem(f"{one_line(finding.value, 32)}    {one_line(about, 120)}", self)
                item.setCheckState(
                    Qt.CheckState.Unchecked if finding.value in unmasked else Qt.CheckState.Checked
                )
        self.setCurrentRow(row)
        self.verticalScrollBar().setValue(offset)

    def _changed(self, item: QListWidgetItem) -> None:
        self.toggled.emit(self.listed[self.row(item)], item.checkState() is Qt.CheckState.Checked)


class ExportDialog(QDialog):
    def __init__(
        self, parent: QWidget, browser: Browser, tasks: Tasks, sessions: list[Session], form: ExportForm
    ) -> None:
        """Of many sessions, the first is previewed."""
        super().__init__(parent)
        self._browser, self._tasks, self._sessions, self.form = browser, tasks, sessions, form
        self._many = len(sessions) > 1
        self.setWindowTitle(
            f"Export {count(len(sessions), 'session')}" if self._many else "Export this session"
        )
        self.file_stem, self._place = "session", 0
        self.text, self.findings = text_box(""), FindingList()
        self.text.setAccessibleName("Preview")
        self.warnings = Label(tone="warning", size=12, wrap=True)
        self.mask_selection = button("Mask selected text", self._mask_selection, "link")
        self.mask_selection.setEnabled(False)
        self.text.copyAvailable.connect(
            lambda on: self.mask_selection.setEnabled(on and form.masked.isChecked())
        )
        self.findings.toggled.connect(self._toggle)
        self.destination = Destination.FILE
        self._others = [
            button(each.value, partial(self._finish, each))
            for each in (Destination.COPY, Destination.OPEN)
            if not self._many
        ]
        _MaskHighlighter(self.text.document())
        self._about, self.verdict = ElidedLabel(tone="muted", size=12), Label(bold=True, wrap=True)
        self.confirm = button("Choose a folder…" if self._many else "Export…", self.accept, "primary")
        form.setFixedWidth(236)
        shown = column(row(Label("Preview", bold=True), None, self._about), self.text, spacing=6)
        shown.addLayout(
            column(
                verdict := row(self.verdict, self.mask_selection),
                self.warnings,
                self.findings,
                margins=(0, 8, 0, 0),
                spacing=6,
            )
        )
        shown.setStretch(1, 1)
        verdict.setStretch(0, 1)
        foot = row(Label(CAVEAT, tone="muted", size=12, wrap=True), cancel := button("Cancel", self.reject))
        for each in (*self._others, self.confirm):
            foot.addWidget(each)
        foot.setStretch(0, 1)
        heading = Label(self.windowTitle(), size=16, bold=True)
        self.setLayout(
            column(heading, row(form, shown, spacing=22), foot, margins=(22, 20, 22, 18), spacing=14)
        )
        order = [form.format, form.turns, form.range, *form.details.values(), form.masked]
        order += [self.text, self.mask_selection, self.findings, cancel, *self._others, self.confirm]
        for first, second in pairwise(order):
            self.setTabOrder(first, second)
        self.resize(1000, 640)
        self.confirm.setDefault(True)
        form.format.setFocus()
        form.changed.connect(lambda: tasks.latest(PREVIEW, self._refresh()))
        self.finished.connect(lambda: tasks.cancel(PREVIEW))
        form.changed.emit()

    def _finish(self, destination: Destination) -> None:
        self.destination = destination
        self.accept()

    def _allow(self, allowed: bool) -> None:
        for each in (*self._others, self.confirm):
            each.setEnabled(allowed)

    def _mask_selection(self) -> None:
        text = self.text.textCursor().selection().toPlainText().strip()
        # The preview shows a text as its format has escaped it.
        self.form.also_masked |= {text, _ESCAPE.sub(r"\1", text)} - {""}
        self.form.unmasked.pop(text, None)
        self.form.changed.emit()

    def _toggle(self, finding: Finding, masked: bool) -> None:
        if masked:
            self.form.unmasked.pop(finding.value, None)
        else:
            self.form.unmasked[finding.value] = finding
        self.form.changed.emit()

    async def _refresh(self) -> None:
        loop, progress, uid = asyncio.get_running_loop(), Progress(), self._sessions[0].uid
        format_name, wanted = self.form.format_name, True

        def show(opening: Preview) -> None:
            if wanted:
                self._show(opening, format_name)

        def hand_over(opening: Preview) -> None:
            loop.call_soon_threadsafe(show, opening)

        self.file_stem = "session"  # the last one may not have been masked
        self._place = self.text.verticalScrollBar().value() or self._place
        self.text.clear()
        self._about.clear()
        self.warnings.hide()
        self._allow(True)
        self._say("Reading the session…")
        try:
            choices = self.form.choices()
            work = partial(preview, uid=uid, format_name=format_name, choices=choices)
            report, opening = await self._browser.exporting(partial(work, progress=progress, show=hand_over))
            self._show(opening, format_name, is_final=True)
            self._tell(report, format_name, choices.masked)
        except SessionBrowserError as error:
            self._say(str(error), "error")
            self._allow(False)
        finally:
            wanted = False
            progress.stop()

    def _show(self, opening: Preview, format_name: str, is_final: bool = False) -> None:
        self.file_stem = opening.file_stem
        if self.text.document().isEmpty():
            self.text.setPlainText(opening.text)
            self.text.verticalScrollBar().setValue(self._place)
            self._place = 0
        about = ["The first session"] * self._many + ["The page’s text, as Markdown"] * (
            format_name == "html"
        )
        self._about.setText(
            " · ".join(
                about
                + ["Only the start is shown"] * (not opening.complete)
                + [file_size(opening.size)] * is_final
            )
        )

    def _tell(self, report: Report, format_name: str, masked: bool) -> None:
        found, where = summary(report.findings), " in the first session" * self._many
        if masked and not FORMATS[format_name].masks:
            self._say(f"No secret was recognised{where}")
        elif masked:
            self._say(f"Masked {found}{where}" if found else f"Nothing to mask was recognised{where}")
        else:
            self._say("Not masked: any secret in the session will be in the export.", "warning")
        self.findings.show_findings(report.findings, self.form.unmasked if masked else {})
        self.findings.setVisible(bool(self.findings.listed))
        self.warnings.setText(one_line(" ".join(report.warnings), 400))
        self.warnings.setVisible(bool(report.warnings))

    def _say(self, text: str, tone: str = "") -> None:
        self.verdict.setText(text)
        self.verdict.setProperty("tone", tone)
        self.verdict.style().polish(self.verdict)
