"""One card for each file that needs a decision before a revert can go ahead."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QFrame, QPlainTextEdit, QVBoxLayout

from session_browser.diff.lines import is_binary, split
from session_browser.domain.text import count, one_line
from session_browser.revert.plan import Choice, Conflict, Decisions, FilePlan, Outcome
from session_browser.ui.dialogs import text_box
from session_browser.ui.diff.rows import line_text
from session_browser.ui.widgets import ElidedLabel, IconLabel, Label, button, column, row, tip
from session_browser.workspace.files import OUTSIDE

_SHOWN_LINES, _SHOWN_CONFLICTS = 400, 30


def needs_card(file: FilePlan) -> bool:
    return file.outcome.blocks or file.outcome is Outcome.SKIPPED or bool(file.conflicts)


def _shown(data: bytes | None) -> str:
    if data is None:
        return "(no file)"
    if is_binary(data):
        return f"(binary, {count(len(data), 'byte')})"
    lines = split(data)
    rest = [f"… {count(len(lines) - _SHOWN_LINES, 'more line')}"] if len(lines) > _SHOWN_LINES else []
    return (
        "\n".join([line_text(line[:2000]) for line in lines[:_SHOWN_LINES]] + rest) if lines else "(no lines)"
    )


class FileCard(QFrame):
    def __init__(
        self, file: FilePlan, decisions: Decisions, decide: Callable[[Decisions], None], undoing: bool
    ):
        super().__init__()
        self.setObjectName("card")
        self._decisions, self._decide = decisions, decide
        skipped = file.outcome is Outcome.SKIPPED
        mark = (
            IconLabel("warning", "removed")
            if file.outcome.blocks
            else IconLabel("info" if skipped else "check", "muted" if skipped else "added")
        )
        mark.setFixedHeight(16)
        heading = row(mark, ElidedLabel(one_line(file.path, 300), bold=True), None)
        for culprit in () if undoing or not file.outcome.blocks else file.culprits[:2]:
            also = replace(decisions, also=(*decisions.also, culprit.turn_id))
            heading.addWidget(too := button(f"Revert {culprit.name} too", self._chooser(also)))
            too.setToolTip(tip(culprit.prompt or ""))
        if OUTSIDE in (file.reason or ""):
            heading.addWidget(
                button("Allow outside the project", self._chooser(replace(decisions, allow_outside=True)))
            )
        names = decisions.skipped - file.recorded_as if skipped else decisions.skipped | file.recorded_as
        toggled = self._chooser(replace(decisions, skipped=frozenset(names)))
        heading.addWidget(button("Include this file" if skipped else "Skip this file", toggled))
        layout = column(heading, margins=(14, 10, 12, 12), spacing=6)
        reason = (
            file.reason
            if file.outcome.blocks or skipped
            else "every conflict is settled; the result is below"
        )
        layout.addWidget(Label(f"{(reason or '')[:1].upper()}{(reason or '')[1:]}.", tone="muted", wrap=True))
        # Settled conflicts give way to open ones where there are too many to show.
        shown = sorted(file.conflicts, key=lambda each: each.choice is not None)[:_SHOWN_CONFLICTS]
        for conflict in (each for each in file.conflicts if each in shown):
            sides = (self._side(conflict, Choice.NOW), self._side(conflict, Choice.EARLIER))
            layout.addLayout(row(*sides, margins=(0, 4, 0, 0), spacing=10))
        self.setLayout(layout)

    def _chooser(self, decisions: Decisions) -> Callable[[], None]:
        return lambda: self._decide(decisions)

    def _side(self, conflict: Conflict, choice: Choice) -> QVBoxLayout:
        is_now = choice is Choice.NOW
        title = ("Now" if is_now else conflict.earlier_label) + (
            f", at line {conflict.line}" if conflict.line and is_now else ""
        )
        chosen = replace(self._decisions, choices={**self._decisions.choices, conflict.id: choice})
        earlier = "Delete the file" if conflict.earlier is None else "Use the earlier text"
        pick = button("Keep what is there now" if is_now else earlier, self._chooser(chosen))
        pick.setObjectName(f"{conflict.id}-{choice}")
        pick.setCheckable(True)
        pick.setChecked(conflict.choice is choice)
        box = text_box(_shown(conflict.now if is_now else conflict.earlier))
        box.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        tallest = max(_shown(side).count("\n") + 1 for side in (conflict.now, conflict.earlier))
        box.setFixedHeight(min(tallest, 5) * box.fontMetrics().lineSpacing() + 26)
        return column(row(Label(title, tone="muted", size=12, bold=True), None, pick), box, spacing=4)
