"""Where sessions were looked for, what was found, and what could not be understood."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout

from session_browser.domain.paths import display_path
from session_browser.domain.text import count
from session_browser.ingest.discovery import Place, Survey
from session_browser.ui.actions import Actions
from session_browser.ui.backend.browser import Browser
from session_browser.ui.panels.base import Panel, Sheet, prose
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import ElidedLabel, Label, button, column, panel, row

_SHOWN_PROBLEMS = 40


def short(path: Path | str) -> str:
    path, home = Path(path), Path.home()
    return display_path("~" / path.relative_to(home) if path.is_relative_to(home) and path != home else path)


def _grid(places: Sequence[Place]) -> QGridLayout:
    by_label: dict[str, list[Place]] = defaultdict(list)
    for place in places:
        by_label[place.label].append(place)
    grid = QGridLayout()
    grid.setVerticalSpacing(5)
    grid.setHorizontalSpacing(12)
    grid.setColumnMinimumWidth(0, 124)
    grid.setColumnStretch(1, 1)
    for label, own in by_label.items():
        grid.addWidget(Label(label), at := grid.rowCount(), 0)
        for index, place in enumerate(own, start=at):
            grid.addWidget(
                ElidedLabel(short(place.folder), tone="muted", elide=Qt.TextElideMode.ElideMiddle), index, 1
            )
            if place.exists:
                grid.addWidget(Label(place.finding), index, 2, Qt.AlignmentFlag.AlignRight)
    return grid


class SourceSheet(Sheet):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Sources")

    def show_survey(self, survey: Survey) -> None:
        self.reset()
        self._places("Found", [place for place in survey.places if place.files])
        if survey.problems:
            self.heading("Not understood")
        for problem in survey.problems[:_SHOWN_PROBLEMS]:
            where = short(problem.path) + ("" if problem.line is None else f", line {problem.line:,}")
            self.card(
                ElidedLabel(where, elide=Qt.TextElideMode.ElideMiddle), prose(problem.message, "warning")
            )
        if (more := len(survey.problems) - _SHOWN_PROBLEMS) > 0:
            self.add(prose(f"“session-browser doctor” lists {count(more, 'more problem')}.", "muted"))
        self._places(
            "No session files in", [each for each in survey.places if each.exists and not each.files]
        )
        self._places("No such folder", [place for place in survey.places if not place.exists])

    def _places(self, title: str, places: Sequence[Place]) -> None:
        if places:
            self.heading(title)
            self.card(_grid(places))


class SourcesPanel(Panel):
    def __init__(self, browser: Browser, tasks: Tasks, actions: Actions) -> None:
        self.sheet = SourceSheet()
        offers = (
            button("Look again", actions.refresh.trigger),
            button("Add a folder…", actions.add_place.trigger),
        )
        footer = panel("footer", row(None, *offers, margins=(16, 9, 16, 9)))
        super().__init__("Sources", panel("", column(self.sheet, footer, spacing=0)))
        self._browser, self._tasks = browser, tasks
        self._shown: Survey | None = None
        self.setFocusProxy(self.sheet)

    def refresh(self) -> None:
        self._tasks.once("sources", self._load())

    async def _load(self) -> None:
        if (survey := await self._browser.survey()) == self._shown:
            return
        self._shown = survey
        files = count(sum(place.files for place in survey.places), "session file")
        self.subtitle.setText(f"{files} in the {count(len(survey.places), 'place')} searched")
        self.sheet.show_survey(survey)
        self.show_content()
