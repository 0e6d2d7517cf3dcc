"""The commands that export and copy."""

import asyncio
import re
from collections.abc import Awaitable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QApplication, QCheckBox, QDialog, QLineEdit, QProgressBar, QWidget

from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count, printable
from session_browser.export.formats import FORMATS, Opening, Report, export_to_file, export_to_folder, preview
from session_browser.export.job import Choices, Detail, Progress, Stopped, parse_turns, spell_turns
from session_browser.export.masking.mask import CAVEAT, Finding, summary
from session_browser.store.archive import Archive
from session_browser.store.models import Session
from session_browser.ui import dialogs, widgets
from session_browser.ui.actions import Actions
from session_browser.ui.backend.browser import Browser
from session_browser.ui.dialogs import disposing, text_box
from session_browser.ui.scope import Extent, Scope
from session_browser.ui.session_commands import Commands
from session_browser.ui.sessions.model import SessionModel
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme
from session_browser.ui.widgets import ElidedLabel, Label, button, column, row, units

# Waits for an export, and if that takes a while, shows how far it is and offers to stop it.

T = TypeVar("T")
_PATIENCE, _TICK = 0.5, 0.1


class Waiting(QDialog):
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


async def waited_for(parent: QWidget, title: str, progress: Progress, work: Awaitable[T]) -> T:
    """Raises `Stopped`, but only once the work has cleaned up."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=_PATIENCE)
        if not task.done():
            with disposing(Waiting(parent, title, progress)) as dialog:
                dialog.open()
                while not task.done():
                    dialog.follow()
                    await asyncio.wait([task], timeout=_TICK)
        return task.result()
    finally:
        progress.stop()  # as when the window closes
        task.cancel()


# The choices of an export: format, turns, what to include, and masking.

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


# Shows what an export will hold, and what is masked in it, before anything is written.

PREVIEW = "export preview"
_MASK = re.compile(r"\\?\[masked:[\w-]+\\?\]")
_MOST_FINDINGS = 500


class _Marks(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        look = QTextCharFormat()
        look.setBackground(QColor(theme.colours.warning_soft))
        look.setForeground(QColor(theme.colours.warning))
        for match in _MASK.finditer(text):
            self.setFormat(units(text, match.start()), len(match[0]), look)


class ExportDialog(QDialog):
    def __init__(
        self, parent: QWidget, browser: Browser, tasks: Tasks, sessions: list[Session], form: Form
    ) -> None:
        """Of many sessions, the first is previewed."""
        super().__init__(parent)
        self._browser, self._tasks, self._sessions, self.form = browser, tasks, sessions, form
        self._many = len(sessions) > 1
        self.setWindowTitle(
            f"Export {count(len(sessions), 'session')}" if self._many else "Export this session"
        )
        self.file_stem = "session"
        self.text, self.findings = text_box(""), text_box("")
        self.text.setAccessibleName("Preview")
        self.findings.setAccessibleName("What was masked, and warnings")
        self.findings.setFixedHeight(104)
        _Marks(self.text.document())
        self._about, self.verdict = ElidedLabel(tone="muted", size=12), Label(bold=True, wrap=True)
        self.confirm = button("Choose a folder…" if self._many else "Export…", self.accept, "primary")
        form.setFixedWidth(236)
        shown = column(row(Label("Preview", bold=True), None, self._about), self.text, spacing=6)
        shown.addLayout(column(self.verdict, self.findings, margins=(0, 8, 0, 0), spacing=6))
        shown.setStretch(1, 1)
        foot = row(Label(CAVEAT, tone="muted", size=12, wrap=True), cancel := button("Cancel", self.reject))
        foot.addWidget(self.confirm)
        foot.setStretch(0, 1)
        heading = Label(self.windowTitle(), size=16, bold=True)
        self.setLayout(
            column(heading, row(form, shown, spacing=22), foot, margins=(22, 20, 22, 18), spacing=14)
        )
        order = [form.format, form.turns, form.range, *form.details.values(), form.masked]
        order += [self.text, self.findings, cancel, self.confirm]
        for first, second in pairwise(order):
            self.setTabOrder(first, second)
        self.resize(1000, 640)
        self.confirm.setDefault(True)
        form.format.setFocus()
        form.changed.connect(lambda: tasks.latest(PREVIEW, self._refresh()))
        self.finished.connect(lambda: tasks.cancel(PREVIEW))
        form.changed.emit()

    async def _refresh(self) -> None:
        loop, progress, uid = asyncio.get_running_loop(), Progress(), self._sessions[0].uid
        format_name, wanted = self.form.format_name, True

        def show(opening: Opening) -> None:
            if wanted:
                self._show(opening, format_name)

        def hand_over(opening: Opening) -> None:
            loop.call_soon_threadsafe(show, opening)

        self.file_stem = "session"  # the last one may not have been masked
        self.findings.clear()
        self.text.clear()
        self._about.clear()
        self.confirm.setEnabled(True)
        self._say("Reading the session…")
        try:
            choices = self.form.choices()
            work = partial(preview, uid=uid, format_name=format_name, choices=choices)
            report, opening = await self._browser.exporting(partial(work, progress=progress, show=hand_over))
            self._show(opening, format_name)
            self._tell(report, format_name, choices.masked)
        except SessionBrowserError as error:
            self._say(str(error), "error")
            self.confirm.setEnabled(False)
        finally:
            wanted = False
            progress.stop()

    def _show(self, opening: Opening, format_name: str) -> None:
        self.file_stem = opening.file_stem
        if self.text.document().isEmpty():
            self.text.setPlainText(opening.text)
        about = ["The first session"] * self._many + ["The page’s text, as Markdown"] * (
            format_name == "html"
        )
        self._about.setText(" · ".join(about + ["Only the start is shown"] * (not opening.complete)))

    def _tell(self, report: Report, format_name: str, masked: bool) -> None:
        found, where = summary(report.findings), " in the first session" * self._many
        if not FORMATS[format_name].masks:
            held = f"It holds {found}" if found else "No secret was recognised"
            self._say(f"A patch is never masked. {held}{where}.", "warning" if found else "")
        elif masked:
            self._say(f"Masked {found}{where}" if found else f"Nothing to mask was recognised{where}")
        else:
            self._say("Not masked: any secret in the session will be in the export.", "warning")
        lines = [*map(str, report.findings[:_MOST_FINDINGS]), *report.warnings]
        if (more := len(report.findings) - _MOST_FINDINGS) > 0:
            lines.insert(_MOST_FINDINGS, f"and {more:,} more")
        self.findings.setPlainText(printable("\n".join(lines)))

    def _say(self, text: str, tone: str = "") -> None:
        self.verdict.setText(text)
        self.verdict.setProperty("tone", tone)
        self.verdict.style().polish(self.verdict)


class ExportCommands(Commands):
    _format = "md"
    _without: frozenset[Detail] = frozenset()
    _folder: Path | None = None

    def bind(self, actions: Actions, listing: SessionModel) -> None:
        self._listing = listing
        self.on_session(actions.export, self._export_one)
        self.always(actions.export_listed, self._export_listed)
        self.on_session(actions.export_redis, self._export_to_redis)
        self.on_session(
            actions.copy_turn, partial(self._copy, diff=False), lambda scope: bool(scope.turn_ids)
        )
        self.on_session(actions.copy_diff, partial(self._copy, diff=True), _has_edits)

    async def _ask(self, sessions: list[Session], scope: Scope | None) -> tuple[Choices, str] | None:
        """The choices, and a name for the file."""
        form = Form(scope, self._format, self._without)
        with dialogs.disposing(
            ExportDialog(self._window, self._browser, self._tasks, sessions, form)
        ) as dialog:
            if not await dialogs.accepted(dialog):
                return None
            choices, self._format = form.choices(), form.format_name
            self._without = choices.without
            return choices, dialog.file_stem + FORMATS[self._format].suffix

    async def _export_one(self, scope: Scope) -> None:
        session = scope.view.session
        if (asked := await self._ask([session], scope)) is None:
            return
        (choices, name), title = asked, f"Export as {FORMATS[self._format].label}"
        if path := await dialogs.choose_target(self._window, title, (self._folder or Path.home()) / name):
            self._folder, progress = path.parent, Progress()
            work = self._browser.exporting(
                lambda archive: export_to_file(archive, session.uid, self._format, path, choices, progress)
            )
            try:
                report = await waited_for(self._window, "Exporting the session", progress, work)
            except Stopped:
                self._status.say("Stopped. No file was written.")
            else:
                self._tell(f"Exported to {path}.", {path: report}, choices)

    async def _export_listed(self) -> None:
        # A subagent that is listed under its parent is part of that export.
        rows = [item for item in self._listing.items if not isinstance(item, str)]
        sessions = [row.session for row in rows if not (row.depth and row.session.is_subagent)]
        if not sessions:
            self._status.say("The list shows no session to export.", trouble=True)
        elif (asked := await self._ask(sessions, None)) and (
            folders := await dialogs.choose_paths(self._window, "Export into a folder", folder=True)
        ):
            await self._write_many([session.uid for session in sessions], folders[0], asked[0])

    async def _write_many(self, uids: list[str], folder: Path, choices: Choices) -> None:
        progress = Progress(len(uids))
        written: dict[Path, Report] = {}

        def work(archive: Archive) -> None:
            for path, report in export_to_folder(archive, uids, self._format, folder, choices, progress):
                written[path] = report

        try:
            await waited_for(self._window, "Exporting the sessions", progress, self._browser.exporting(work))
        except Stopped:
            self._tell(
                f"Stopped after {len(written):,} of {len(uids):,}, which are in {folder}.", written, choices
            )
        else:
            self._tell(f"Exported {count(len(written), 'session')} to {folder}.", written, choices)

    def _tell(self, done: str, written: dict[Path, Report], choices: Choices) -> None:
        found = summary([finding for report in written.values() for finding in report.findings])
        warned = any(report.warnings for report in written.values())
        if not FORMATS[self._format].masks:
            outcome = f"Not masked, and it holds {found}." if found else "A patch is not masked."
        elif choices.masked:
            outcome = f"Masked {found}." if found else "Nothing to mask was recognised."
        else:
            outcome = "Not masked: check it for secrets before sharing."
        lines = [
            f"{path.name}: {each}" if len(written) > 1 else str(each)
            for path, report in written.items()
            for each in (*report.warnings, *report.findings)
        ]
        offers = dialogs.details(self._window, self._tasks, "About this export", CAVEAT, lines)
        self._status.say(f"{done} {outcome}", *offers, trouble=warned)

    async def _copy(self, scope: Scope, *, diff: bool) -> None:
        progress, uid = Progress(), scope.view.session.uid
        shown, numbers = [scope.edit] if scope.edit else scope.edits, frozenset(t.number for t in scope.turns)

        def work(archive: Archive) -> tuple[str, list[Finding]]:
            from session_browser.export import formats  # slow to load, with its Markdown parser

            if diff:
                return formats.of_diff(archive, uid, shown, progress)
            return formats.of_turns(archive, uid, numbers, progress)

        try:
            text, findings = await waited_for(
                self._window, "Copying", progress, self._browser.exporting(work)
            )
        except Stopped:
            text, findings = "", []
        if not text:
            self._status.say("Nothing was copied.")
            return
        QApplication.clipboard().setText(text)
        masked = f" Masked {summary(findings)}." if findings else ""
        offers = dialogs.details(self._window, self._tasks, "What was masked", CAVEAT, [*map(str, findings)])
        self._status.say(f"Copied {'the diff' if diff else scope.turns_name} as Markdown.{masked}", *offers)

    async def _export_to_redis(self, scope: Scope) -> None:
        text = (
            "Writes this session’s questions, answers, feedback, trace steps and graph context, "
            "unmasked. No other key is touched."
        )
        if url := await dialogs.ask_url(self._window, "Export to Redis, for cognee", text, "Export"):
            self._status.say("Exporting to Redis…")
            done, warnings = await self._browser.export_to_redis(scope.view.session, url)
            offers = dialogs.details(self._window, self._tasks, "About this export", "", warnings)
            self._status.say(done, *offers, trouble=bool(warnings))


def _has_edits(scope: Scope) -> bool:
    whole = scope.extent is Extent.SESSION
    return bool(scope.view.session.edits if whole else scope.edits)
