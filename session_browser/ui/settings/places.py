"""The page for further homes and folders to read sessions from."""

from typing import Any

from PySide6.QtWidgets import QListWidget, QWidget

from session_browser.ingest.discovery import FOLDERS, HOMES
from session_browser.ui import dialogs
from session_browser.ui.settings.page import Page
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import Label, button, column, row


class _FolderList(QWidget):
    def __init__(self, tasks: Tasks, noun: str, title: str, explanation: str) -> None:
        super().__init__()
        self._noun, self._list = noun, QListWidget()
        self._list.setAccessibleName(title)
        self._list.setFixedHeight(84)
        add = button(f"Add a {noun}…", lambda: tasks.once("choose", self._add()))
        remove = button("Remove", lambda: self._list.takeItem(self._list.currentRow()))
        remove.setAccessibleName(f"Remove the {noun}")
        remove.setEnabled(False)
        self._list.currentRowChanged.connect(lambda at: remove.setEnabled(at >= 0))
        heading = Label(title, bold=True), Label(explanation, tone="muted", wrap=True)
        self.setLayout(column(*heading, self._list, row(add, remove, None), spacing=6))

    def show_folders(self, stored: object) -> None:
        self._list.addItems(
            [each for each in stored if isinstance(each, str)] if isinstance(stored, list) else []
        )

    def folders(self) -> list[str]:
        return [self._list.item(at).text() for at in range(self._list.count())]

    async def _add(self) -> None:
        for path in await dialogs.choose_paths(self, f"Add a {self._noun}", folder=True):
            if str(path) not in self.folders():
                self._list.addItem(str(path))


class PlacesPage(Page):
    title = "Sources"

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        homes = "Each is searched as your own home is: a WSL or Windows home, or a copy from another machine."
        folders = "Session files at any depth in these are read, such as those kept inside your projects."
        self._lists = {
            HOMES: _FolderList(tasks, "home", "Other homes", homes),
            FOLDERS: _FolderList(tasks, "folder", "Other folders", folders),
        }
        self.setLayout(column(*self._lists.values(), None, spacing=18))

    def load(self, stored: dict[str, Any]) -> None:
        for key, each in self._lists.items():
            each.show_folders(stored.get(key))

    def values(self) -> dict[str, Any]:
        return {key: each.folders() for key, each in self._lists.items()}
