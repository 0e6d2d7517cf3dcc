"""The Settings dialog and its pages, and what the window remembers between runs."""

import asyncio
import shlex
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from platformdirs import user_config_path
from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QStackedWidget,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from session_browser import settings
from session_browser.domain.errors import Invalid
from session_browser.export.masking.custom import PATTERNS, compiled
from session_browser.hosts import wsl
from session_browser.hosts.host import HOSTS, Host
from session_browser.ingest.discovery import FOLDERS, HOMES
from session_browser.locations import find_program
from session_browser.readers.values import as_object
from session_browser.ui import dialogs
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import APPEARANCES, ZOOMS, font, theme
from session_browser.ui.widgets import Choices, Label, Segments, button, column, row
from session_browser.usage.prices import PRICES, OwnPrice
from session_browser.workspace.editor import EDITOR, PRESETS, parse

NOTIFY = "notifications"
_ABOUT = (
    "Exports already mask well-known keys and tokens, passwords and home folders. Add what only you can "
    "know, such as a customer’s name or an internal host: one regular expression a line."
)
_SYNTAX = "The syntax is RE2’s. Start with (?i) to ignore case. With a (group), only the group is masked."
_HOW = (
    "{file} stands for the file’s full path and {line} for the line. The command runs without a shell. "
    "For an editor in a terminal, name the terminal first: kitty nvim +{line} {file}"
)


class Preferences:
    """What the window remembers between runs. Its looks are kept here, not in `settings.json`."""

    def __init__(self, file: Path | None = None) -> None:
        file = file or user_config_path("session-browser", appauthor=False) / "window.ini"
        self._settings = QSettings(str(file), QSettings.Format.IniFormat)

    def text(self, key: str) -> str:
        value = self._settings.value(key)
        return value if isinstance(value, str) else ""

    def state(self, key: str) -> QByteArray:
        value = self._settings.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def save(self, **values: str | QByteArray) -> None:
        for key, value in values.items():
            self._settings.setValue(key, value)
        self._settings.sync()


class Page(QWidget):
    title: str

    def load(self, stored: dict[str, Any]) -> None:
        """Show what `settings.json` holds, which may be anything."""
        raise NotImplementedError

    def values(self) -> dict[str, Any]:
        """What to save there. Raises `Invalid` for input that cannot be used."""
        raise NotImplementedError

    def apply(self) -> None:
        """Called on Save, for what takes effect in another way."""


class Joined(Page):
    """Several short pages as one."""

    def __init__(self, title: str, *pages: Page) -> None:
        super().__init__()
        self.title, self._pages = title, pages
        self.setLayout(column(*pages, spacing=18))

    def load(self, stored: dict[str, Any]) -> None:
        for page in self._pages:
            page.load(stored)

    def values(self) -> dict[str, Any]:
        return {key: value for page in self._pages for key, value in page.values().items()}

    def apply(self) -> None:
        for page in self._pages:
            page.apply()


class _FolderList(QWidget):
    def __init__(self, tasks: Tasks, noun: str, title: str, explanation: str) -> None:
        super().__init__()
        self._noun, self._list = noun, QListWidget()
        self._list.setAccessibleName(title)
        self._list.setFixedHeight(64)
        add = button(f"Add a {noun}…", lambda: tasks.once("choose", self._add()))
        remove = button("Remove", lambda: self._list.takeItem(self._list.currentRow()))
        remove.setAccessibleName(f"Remove the {noun}")
        remove.setEnabled(False)
        self._list.currentRowChanged.connect(lambda at: remove.setEnabled(at >= 0))
        heading = Label(title, bold=True), Label(explanation, tone="muted", wrap=True)
        self.buttons = row(add, remove, None)
        self.setLayout(column(*heading, self._list, self.buttons, spacing=6))

    def show_folders(self, stored: object) -> None:
        self._list.addItems(
            [each for each in stored if isinstance(each, str)] if isinstance(stored, list) else []
        )

    def folders(self) -> list[str]:
        return [self._list.item(at).text() for at in range(self._list.count())]

    async def _add(self) -> None:
        self.include(await dialogs.choose_paths(self, f"Add a {self._noun}", folder=True))

    def include(self, places: Iterable[object]) -> None:
        self._list.addItems([str(place) for place in places if str(place) not in self.folders()])


class _HostList(_FolderList):
    async def _add(self) -> None:
        text = "The name that you give to ssh. It must let you in with a key."
        while typed := await dialogs.ask_text(self, "Add a host", text, "Add", hint="user@devbox"):
            try:
                self.include([Host.parse(typed).url])
                return
            except Invalid as error:
                text = str(error)


class PlacesPage(Page):
    title = "Sources"

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        homes = "Each is searched as your own home is: a WSL or Windows home, or a copy from another machine."
        folders = "Session files at any depth in these are read, such as those kept inside your projects."
        hosts = "Agents’ session files are copied from each with your own ssh while this window is open."
        self._lists = {
            HOMES: _FolderList(tasks, "home", "Other homes", homes),
            FOLDERS: _FolderList(tasks, "folder", "Other folders", folders),
            HOSTS: _HostList(tasks, "host", "Other machines", hosts),
        }
        if find_program("wsl.exe"):
            self._lists[HOMES].buttons.addWidget(
                button("Add WSL homes", lambda: tasks.once("choose", self._add_wsl()))
            )
        self.setLayout(column(*self._lists.values(), None, spacing=14))

    async def _add_wsl(self) -> None:
        self._lists[HOMES].include(homes := await asyncio.to_thread(wsl.homes))
        if not homes:
            await dialogs.show_message(self, "No WSL home found", "WSL lists no distribution that has one.")

    def load(self, stored: dict[str, Any]) -> None:
        for key, each in self._lists.items():
            each.show_folders(stored.get(key))

    def values(self) -> dict[str, Any]:
        return {key: each.folders() for key, each in self._lists.items()}


class MaskingPage(Page):
    title = "Masking"

    def __init__(self) -> None:
        super().__init__()
        self.patterns = QPlainTextEdit(placeholderText=r"[\w.-]+\.corp\.example")
        self.patterns.setAccessibleName("Your own patterns")
        self.patterns.setTabChangesFocus(True)
        self.patterns.setFixedHeight(84)
        self.patterns.setFont(font(12, mono=True))
        heading = Label("Your own patterns", bold=True), Label(_ABOUT, tone="muted", wrap=True)
        self.setLayout(column(*heading, self.patterns, Label(_SYNTAX, tone="muted", wrap=True), spacing=6))

    def load(self, stored: dict[str, Any]) -> None:
        if isinstance(found := stored.get(PATTERNS), list):
            self.patterns.setPlainText("\n".join(each for each in found if isinstance(each, str)))

    def values(self) -> dict[str, Any]:
        patterns = [line.strip() for line in self.patterns.toPlainText().split("\n") if line.strip()]
        for pattern in patterns:
            compiled(pattern)
        return {PATTERNS: patterns}


class PricesPage(Page):
    title = "Prices"

    def __init__(self) -> None:
        super().__init__()
        self.table = QTableWidget(0, 1 + len(OwnPrice.__struct_fields__))
        self.table.setAccessibleName("Your own prices")
        self.table.setHorizontalHeaderLabels(["Model", "Input", "Output", "Cache read", "Cache write"])
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultSectionSize(92)
        self.table.verticalHeader().hide()
        self.table.setTabKeyNavigation(False)
        self.table.setFixedHeight(130)
        self.table.cellChanged.connect(
            lambda at, _: self.table.setRowCount(max(at + 2, self.table.rowCount()))
        )
        about = (
            "US dollars for a million tokens, for a model that has no listed price "
            "or that costs you another. "
            "Name it as the Usage view does. Cached tokens cost as much as input unless you say otherwise."
        )
        heading = Label("Your own prices", bold=True), Label(about, tone="muted", wrap=True)
        self.setLayout(column(*heading, self.table, spacing=6))

    def load(self, stored: dict[str, Any]) -> None:
        self.table.setRowCount(1)
        for at, (model, price) in enumerate(as_object(stored.get(PRICES)).items()):
            cells = (model, *(as_object(price).get(name, "") for name in OwnPrice.__struct_fields__))
            for place, value in enumerate(cells):
                self.table.setItem(at, place, QTableWidgetItem(str(value)))

    def values(self) -> dict[str, Any]:
        prices: dict[str, Any] = {}
        for at in range(self.table.rowCount()):
            cells = (self.table.item(at, place) for place in range(self.table.columnCount()))
            model, *texts = (cell.text().strip() if cell else "" for cell in cells)
            given = {name: text for name, text in zip(OwnPrice.__struct_fields__, texts, strict=True) if text}
            try:
                prices |= (
                    {model: msgspec.to_builtins(msgspec.convert(given, OwnPrice, strict=False))}
                    if model
                    else {}
                )
            except msgspec.ValidationError:
                raise Invalid(
                    f"“{model}” needs numbers such as 1.25, at least for input and output."
                ) from None
        return {PRICES: prices}


class GeneralPage(Page):
    title = "General"

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self._notify = QCheckBox(
            "&Notify me when a session needs me or ends while this window is behind others"
        )
        self._appearance, self._zoom = Choices("Appearance"), Choices("Text size")
        self._appearance.offer([(name.capitalize(), name) for name in APPEARANCES])
        self._zoom.offer([(f"{zoom}%", zoom) for zoom in ZOOMS])
        form = QFormLayout()
        form.setHorizontalSpacing(16)
        for choices in (self._appearance, self._zoom):
            choices.setFixedWidth(180)
            form.addRow(Label(choices.accessibleName(), bold=True), choices)
        remark = "The text size is that of messages and code. All else follows your system’s display scaling."
        self.setLayout(column(form, Label(remark, tone="muted", wrap=True), self._notify, None, spacing=12))

    def load(self, stored: dict[str, Any]) -> None:
        self._appearance.setCurrentIndex(self._appearance.findData(theme.appearance))
        self._zoom.setCurrentIndex(self._zoom.findData(theme.zoom))
        self._notify.setChecked(self._preferences.text(NOTIFY) != "off")

    def values(self) -> dict[str, Any]:
        return {}

    def apply(self) -> None:
        theme.install(self._appearance.currentData())
        theme.set_zoom(self._zoom.currentData())
        self._preferences.save(**{NOTIFY: "on" if self._notify.isChecked() else "off"})


class EditorPage(Page):
    title = "Editor"

    def __init__(self) -> None:
        super().__init__()
        self.presets, self.command = Choices("Editor"), QLineEdit()
        self.presets.offer(
            [("The first listed editor that is installed", ""), *PRESETS.items(), ("Another", None)]
        )
        self.presets.setCurrentIndex(0)
        self.command.setAccessibleName("The editor’s command")
        self.command.setFont(font(12, mono=True))
        self.command.setPlaceholderText("editor +{line} {file}")
        self.presets.activated.connect(self._chosen)
        self.command.textChanged.connect(self._typed)
        editor = column(Label("Open files in", bold=True), self.presets, spacing=6)
        command = column(
            Label("Command", bold=True), self.command, Label(_HOW, tone="muted", wrap=True), spacing=6
        )
        self.setLayout(column(editor, command, None, spacing=18))

    def _chosen(self) -> None:
        if (text := self.presets.currentData()) is None:
            self.command.setFocus()
        else:
            self.command.setText(text)

    def _typed(self, text: str) -> None:
        at = self.presets.findData(text.strip())
        self.presets.setCurrentIndex(at if at >= 0 else self.presets.count() - 1)

    def load(self, stored: dict[str, Any]) -> None:
        words = stored.get(EDITOR)
        if isinstance(words, list):
            self.command.setText(" ".join(_quoted(str(word)) for word in words))

    def values(self) -> dict[str, Any]:
        return {EDITOR: parse(text) if (text := self.command.text().strip()) else []}


def _quoted(word: str) -> str:
    bare = word.replace("{file}", "file").replace("{line}", "line")
    return word if shlex.quote(bare) == bare else shlex.quote(word)


class SettingsDialog(QDialog):
    def __init__(self, parent: QWidget, pages: Sequence[Page], stored: dict[str, Any], first: int) -> None:
        super().__init__(parent)
        self.setWindowTitle("Settings")
        self.setMinimumWidth(600)
        self.changes: dict[str, Any] = {}
        self._pages, self._stack = pages, QStackedWidget()
        for page in pages:
            page.load(stored)
            self._stack.addWidget(page)
        self._stored = stored
        self._tabs = Segments(*(page.title for page in pages))
        self._tabs.chosen.connect(self._stack.setCurrentIndex)
        self._tabs.buttons[first].click()
        self._fault = Label(tone="error", wrap=True)
        save = button("Save", self._save, "primary")
        heading = row(Label("Settings", size=16, bold=True), None, self._tabs)
        buttons = row(None, button("Cancel", self.reject), save)
        self.setLayout(
            column(heading, self._stack, self._fault, buttons, margins=(22, 20, 22, 18), spacing=14)
        )
        self._fault.hide()
        save.setDefault(True)

    def _save(self) -> None:
        values: dict[str, Any] = {}
        for page, tab in zip(self._pages, self._tabs.buttons, strict=True):
            try:
                values |= page.values()
            except Invalid as error:
                tab.click()
                self._fault.setText(str(error))
                self._fault.show()
                return
        self.changes = {
            key: new for key, new in values.items() if (new or None) != (self._stored.get(key) or None)
        }
        for page in self._pages:
            page.apply()
        self.accept()


async def edit_settings(parent: QWidget, pages: Sequence[Page], first: int = 0) -> dict[str, Any]:
    """Gives what was changed and saved."""
    with dialogs.disposing(
        SettingsDialog(parent, pages, await asyncio.to_thread(settings.read), first)
    ) as dialog:
        changes = dialog.changes if await dialogs.accepted(dialog) else {}
    await asyncio.to_thread(partial(settings.save, **changes))
    return changes
