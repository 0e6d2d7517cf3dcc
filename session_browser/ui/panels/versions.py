"""Every known version of a file, to compare or restore."""

import asyncio

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from session_browser.domain.changes import change_between
from session_browser.domain.text import one_line
from session_browser.history.file_versions import FileVersion
from session_browser.revert.plan import ProjectRequest
from session_browser.ui import wording
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import separate_diffs
from session_browser.ui.diff.view import DiffWidget
from session_browser.ui.lists import ListModel, RowList
from session_browser.ui.panels.base import Panel
from session_browser.ui.revert.flow import RevertFlow
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Choices, Label, Strip, button, column, panel, row


class _Model(ListModel[FileVersion]):
    def describe(self, item: FileVersion) -> str:
        return f"{item.name} {item.detail}".strip()


class _List(RowList):
    def __init__(self) -> None:
        self.versions = _Model()
        super().__init__(self.versions, 28, "Versions")

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        version, strip, c = self.versions.items[row], Strip(painter, rect), theme.colours
        strip.text(wording.day_and_clock(version.time), c.muted, font(12), right=True)
        strip.text(version.name, c.text, font(bold=True))
        strip.text(one_line(version.detail), c.muted, font(12))


class VersionsPanel(Panel):
    def __init__(self, browser: Browser, tasks: Tasks, flow: RevertFlow) -> None:
        versions, diff, other = _List(), DiffWidget(), Choices("Compare with")
        restore = button("Restore…", self._restore, "primary")
        footer = row(Label("Compare with", tone="muted"), other, restore, margins=(16, 7, 12, 7))
        footer.setStretch(1, 1)
        super().__init__(
            "Versions", panel("", column(versions.framed(), diff, panel("footer", footer), spacing=0))
        )
        self._browser, self._tasks, self._flow = browser, tasks, flow
        self.list, self.diff, self.other, self._restore_button = versions, diff, other, restore
        self._folder = self._name = ""
        self.setFocusProxy(versions)
        versions.selectionModel().currentChanged.connect(self._compare)
        other.activated.connect(self._compare)

    def show_file(self, folder: str, name: str) -> None:
        self._folder, self._name = folder, name
        self.subtitle.setText(name)
        self.list.versions.replace([])
        self.say("Looking…")
        self.refresh()

    def refresh(self) -> None:
        self._tasks.latest("versions", self._load())

    async def _load(self) -> None:
        found = await self._browser.file_versions(self._folder, self._name)
        if [each.side for each in found] != [each.side for each in self.list.versions.items]:
            self.list.versions.replace(found)
            self.list.fit(6.5)
            self.other.offer(
                [
                    ("The version before it", None),
                    *((one_line(self.list.versions.describe(each), 60), at) for at, each in enumerate(found)),
                ]
            )
            self.list.setCurrentIndex(self.list.versions.index(min(1, len(found) - 1)))
            self.show_content()

    def _compare(self) -> None:
        versions, at = self.list.versions.items, self.list.currentIndex().row()
        if at < 0:
            return
        other = (
            min(at + 1, len(versions) - 1) if self.other.currentData() is None else self.other.currentData()
        )
        self._restore_button.setEnabled(at > 0 and versions[0].side.known)
        change = change_between(self._name, versions[max(at, other)].side, versions[min(at, other)].side)

        async def show() -> None:
            self.diff.show_files(await asyncio.to_thread(separate_diffs, [change]))

        self._tasks.latest("version diff", show())

    def _restore(self) -> None:
        now, chosen = self.list.versions.items[0], self.list.versions.items[self.list.currentIndex().row()]
        change = change_between(self._name, chosen.side.without_mode(), now.side)
        self._flow.start(ProjectRequest(self._folder, (change,), f"{self._name} to “{chosen.name}”"))
