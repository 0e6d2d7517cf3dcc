"""Shows what an export will hold, and what is masked in it, before anything is written."""

import asyncio
import re
from functools import partial
from itertools import pairwise

from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QDialog, QWidget

from session_browser.api.browser import Browser
from session_browser.domain.errors import SessionBrowserError
from session_browser.domain.text import count, printable
from session_browser.export.formats import FORMATS, Opening, Report, preview
from session_browser.export.job import Progress
from session_browser.export.masking.mask import CAVEAT, summary
from session_browser.store.models import Session
from session_browser.ui.dialogs import text_box
from session_browser.ui.exporting.form import Form
from session_browser.ui.painting import units
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme
from session_browser.ui.widgets import ElidedLabel, Label, button, column, row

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
