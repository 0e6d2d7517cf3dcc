"""Shows exactly what a revert would do to the disk, and lets the person decide what it cannot."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cached_property, partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QCheckBox,
    QDialog,
    QFrame,
    QHBoxLayout,
    QPlainTextEdit,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from session_browser.domain.text import count, one_line, printable
from session_browser.revert.plan import Culprit, Decisions, FilePlan, Outcome, Plan, Verb
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff.files import FileList
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.revert.merge import MergeView
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import (
    ElidedLabel,
    IconLabel,
    Label,
    Segments,
    button,
    clear,
    column,
    literal,
    panel,
    row,
    tip,
)
from session_browser.workspace.files import OUTSIDE

Planned = tuple[Plan, list[FileDiff]]
_SHOWN_CARDS = 40


def needs_card(file: FilePlan) -> bool:
    return (
        file.outcome.blocks or (file.outcome is Outcome.SKIPPED and not file.others) or bool(file.conflicts)
    )


class FileCard(QFrame):
    def __init__(self, file: FilePlan, decisions: Decisions, decide: Callable[[Decisions], None], verb: Verb):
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
        for culprit in () if verb is Verb.UNDO or not file.outcome.blocks else file.culprits[:2]:
            also = replace(decisions, also=(*decisions.also, culprit.turn_id))
            heading.addWidget(too := button(f"{verb.capitalize()} {culprit.name} too", self._chooser(also)))
            too.setToolTip(tip(culprit.prompt or ""))
        if OUTSIDE in (file.reason or ""):
            heading.addWidget(
                button("Allow outside the project", self._chooser(replace(decisions, allow_outside=True)))
            )
        names = decisions.skipped - file.recorded_as if skipped else decisions.skipped | file.recorded_as
        toggled = self._chooser(replace(decisions, skipped=frozenset(names)))
        if (
            not skipped or decisions.skipped & file.recorded_as
        ):  # a link is skipped whatever the person chooses
            heading.addWidget(button("Include this file" if skipped else "Skip this file", toggled))
        layout = column(heading, margins=(14, 10, 12, 12), spacing=6)
        reason = file.reason if file.outcome.blocks or skipped else "every conflict is resolved"
        layout.addWidget(Label(f"{(reason or '')[:1].upper()}{(reason or '')[1:]}.", tone="muted", wrap=True))
        self.setLayout(layout)

    def _chooser(self, decisions: Decisions) -> Callable[[], None]:
        return lambda: self._decide(decisions)


class OthersCard(QFrame):
    """Changes from the turn's time that are not known to be the agent's. Each stays unless it is ticked."""

    def __init__(
        self, files: list[FilePlan], decisions: Decisions, decide: Callable[[Decisions], None]
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        hint = Label(
            "Not known to be the agent’s. Tick a file to take that change back too.", tone="muted", wrap=True
        )
        layout = column(
            row(ElidedLabel("Other changes stay", bold=True), None), hint, margins=(14, 10, 12, 12), spacing=6
        )
        for file in files[:_SHOWN_CARDS]:
            box = QCheckBox(literal(one_line(file.path, 80)))
            box.setObjectName(f"include-{file.path}")
            box.setChecked(ticked := bool(file.recorded_as & decisions.included))
            names = decisions.included - file.recorded_as if ticked else decisions.included | file.recorded_as
            box.clicked.connect(partial(_choose, decide, replace(decisions, included=frozenset(names))))
            layout.addLayout(line := row(box, Label(file.others or "", tone="muted", wrap=True)))
            line.setStretch(1, 1)
        if rest := files[_SHOWN_CARDS:]:
            layout.addWidget(Label(f"And {count(len(rest), 'more file')}.", tone="muted"))
        self.setLayout(layout)


def _choose(decide: Callable[[Decisions], None], decisions: Decisions, _checked: bool = False) -> None:
    decide(decisions)


class _Notes(QScrollArea):
    """As tall as its content, up to a share of the dialog."""

    def __init__(self) -> None:
        super().__init__()
        self.items, self.share = column(), 0.5
        self.setWidget(panel("clear", self.items))
        self.setWidgetResizable(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        wanted = (
            max(self.items.heightForWidth(self.window().width() - 56), 0) or self.items.sizeHint().height()
        )
        return QSize(400, min(wanted, int(self.window().height() * self.share)))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)


class Preview(QDialog):
    def __init__(
        self,
        parent: QWidget,
        tasks: Tasks,
        planned: Planned,
        decisions: Decisions,
        replan: Callable[[Decisions], Awaitable[Planned]],
        remark: str = "",
        then: str = "",
    ) -> None:
        super().__init__(parent)
        self._tasks, self._replan, self._remark = tasks, replan, remark
        self.decisions, self._then = decisions, then
        self.heading, self._where = ElidedLabel(size=17, bold=True), ElidedLabel(tone="muted")
        self._notes, self.diff = _Notes(), DiffWidget()
        self._caption, self.summary = Label(tone="muted", size=12, bold=True), ElidedLabel(tone="muted")
        self.cancel, self.confirm = button("Cancel", self.reject), button("", self.accept, "primary")
        self._start_over = button("Start over", lambda: self._decide(Decisions()), "link")
        self.files = FileList()
        self._files_panel = self.files.framed()
        self.files.chosen.connect(self.diff.show_file)
        self.diff.file_reached.connect(self.files.follow)
        self._pages, self._tabs, self._merging = QStackedWidget(), Segments("Conflicts", "Result"), column()
        self._pages.addWidget(panel("", self._merging))
        self._pages.addWidget(panel("frame", column(self._files_panel, self.diff, spacing=0)))
        self._tabs.chosen.connect(self._pages.setCurrentIndex)
        self._prompt, self.message = ElidedLabel(), QPlainTextEdit()
        self.message.setAccessibleName("Commit message")
        self.message.setPlaceholderText("Commit message")
        self.message.setTabChangesFocus(True)
        self.message.setFixedHeight(92)
        QShortcut(QKeySequence("Ctrl+Return"), self, self.confirm.click)
        self.confirm.setToolTip("Ctrl+Enter")
        layout = column(
            column(self.heading, self._prompt, self._where, spacing=2),
            self._notes,
            column(row(self._caption, None, self._tabs), self._pages, spacing=6),
            self.message,
            row(self.summary, None, self._start_over, self.cancel, self.confirm),
            margins=(22, 18, 22, 16),
            spacing=12,
        )
        layout.setStretch(2, 1)
        self.setLayout(layout)
        most = (1500, 1000) if any(file.conflicts for file in planned[0].files) else (940, 760)
        self.resize(min(most[0], parent.width() - 60), min(most[1], parent.height() - 40))
        self._show(planned)
        self.cancel.setDefault(True)
        self.cancel.setFocus()

    @cached_property
    def merge(self) -> MergeView:
        """Made when first needed, so that a preview without conflicts opens sooner."""
        self._merging.addWidget(view := MergeView(self._decide))
        return view

    def done(self, result: int) -> None:
        self._tasks.cancel("replan")
        super().done(result)

    def _decide(self, decisions: Decisions) -> None:
        self.confirm.setEnabled(False)  # until the plan on show is the one that would be applied
        self._tasks.latest("replan", self._plan_again(decisions))

    async def _plan_again(self, decisions: Decisions) -> None:
        planned = await self._replan(decisions)
        focused = QApplication.focusWidget()
        name = focused.objectName() if focused else ""
        self.decisions = decisions
        self._show(planned)
        same = [each for each in self.findChildren(QAbstractButton, name) if name and each.isVisible()]
        (same[-1] if same else self.cancel).setFocus()

    def _show(self, planned: Planned) -> None:
        self.plan, diffs = plan, _ = planned
        self.setWindowTitle(printable(plan.title))
        self.heading.setText(plan.title)
        origin = f"From “{one_line(plan.session_title, 60)}”, in" if plan.session_title else "In"
        self._where.setText(
            f"{origin} {plan.workspace}. "
            f"{'Your files stay as they are.' if plan.verb.is_for_git else 'You can undo this.'}"
        )
        self.message.setVisible(plan.verb is Verb.COMMIT)
        self._show_notes(plan)
        self._prompt.setText(f"“{one_line(plan.prompt or '', 200)}”")
        self._prompt.setVisible(bool(plan.prompt))
        conflicts = [conflict for file in plan.files for conflict in file.conflicts]
        if conflicts:
            self.merge.show_conflicts(plan.files, self.decisions)
        self._tabs.setVisible(bool(conflicts))
        self._tabs.buttons[all(conflict.choice for conflict in conflicts)].click()
        self._notes.share = 0.25 if conflicts else 0.52
        self.files.show_files(diffs)
        self.files.fit(2.5 if any(map(needs_card, plan.files)) else 4.5)  # the diff keeps some room
        self._files_panel.setVisible(len(diffs) > 1)
        self.diff.show_files(diffs)
        self._caption.setText(
            (f"What will be {plan.verb.past}" if plan.verb.is_for_git else "What will change on disk")
            if diffs
            else "Nothing would change yet"
            if plan.blocked
            else plan.why_nothing
        )
        deleted = [
            file.path for file in plan.files if file.outcome is Outcome.DELETED and not plan.verb.is_for_git
        ]
        if plan.blocked:
            self.summary.setText(f"Nothing is written until you resolve {count(len(plan.blocked), 'file')}.")
        else:
            self.summary.setText(
                f"{'Covers' if plan.verb.is_for_git else 'Changes'} {count(len(plan.writes), 'file')}"
                + f", and deletes {', '.join(deleted)}" * bool(deleted)
            )
        files = count(len(plan.writes) + len(plan.blocked), "file")
        verb = literal(one_line(plan.title, 48)) if plan.undoes is None else f"Undo in {files}"
        if self._then:
            verb = f"{verb} and {self._then}" if plan.writes or plan.blocked else self._then.capitalize()
        self.confirm.setText(verb)
        self.confirm.setEnabled(bool(plan.writes or self._then) and not plan.blocked)
        self._start_over.setVisible(self.decisions != Decisions())

    def _show_notes(self, plan: Plan) -> None:
        items = self._notes.items
        clear(items)
        shown: list[QWidget] = [
            FileCard(file, self.decisions, self._decide, plan.verb)
            for file in sorted(filter(needs_card, plan.files), key=lambda each: not each.outcome.blocks)[
                :_SHOWN_CARDS
            ]
        ]
        if warnings := [*filter(None, [self._remark]), *plan.warnings]:
            culprits = {each.text: each.culprit for each in plan.breakages}
            lines = (self._warning(text, culprits.get(text)) for text in warnings)
            shown.append(panel("warnings", column(*lines, margins=(12, 10, 12, 10), spacing=6)))
        if others := [file for file in plan.files if file.others]:
            shown.append(OthersCard(others, self.decisions, self._decide))
        for widget in shown:
            items.addWidget(widget)
            widget.show()
        self._notes.setVisible(bool(shown))
        self._notes.updateGeometry()

    def _warning(self, text: str, culprit: Culprit | None) -> QHBoxLayout:
        line = row(IconLabel("warning", "warning"), Label(text, tone="warning", wrap=True))
        line.setStretch(1, 1)
        if culprit and culprit.turn_id not in self.decisions.also:
            also = replace(self.decisions, also=(*self.decisions.also, culprit.turn_id))
            line.addWidget(too := button(f"Revert {culprit.name} too", lambda: self._decide(also), "link"))
            too.setToolTip(tip(culprit.prompt or ""))
        return line
