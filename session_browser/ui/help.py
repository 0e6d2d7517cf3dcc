"""The command palette, the shortcut sheet and the About box."""

import heapq
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QRect, Qt, qVersion
from PySide6.QtGui import QAction, QIcon, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import QDialog, QGridLayout, QLabel, QLineEdit, QMenu, QMenuBar, QWidget

from session_browser import __version__, settings
from session_browser.domain.text import one_line
from session_browser.locations import log_path, resource
from session_browser.ui import dialogs
from session_browser.ui.lists import ListModel, RowList
from session_browser.ui.panels.base import Sheet, facts_grid
from session_browser.ui.panels.sources import short
from session_browser.ui.sessions.model import SessionModel
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Label, Strip, column, panel, row

_IN_PANES = (
    ("Move between rows", "Up, Down"),
    ("Fold or unfold a message", "Space"),
    ("Follow an edit or a subagent", "Enter"),
    ("Fold or unfold a session", "Left, Right"),
    ("Close a panel or the search", "Esc"),
)
_ROW_HEIGHT, _ROWS, _SESSIONS = 32, 11, 8


class Command(NamedTuple):
    menus: tuple[str, ...]
    action: QAction

    @property
    def name(self) -> str:
        """With its submenu, since "Dark" alone says little."""
        return ": ".join((*self.menus[1:], _plain(self.action.text())))

    @property
    def keys(self) -> str:
        return self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


def _plain(text: str) -> str:
    return re.sub("&(.)", r"\1", text)


def commands(bar: QMenuBar) -> Iterator[Command]:
    submenus = {menu.menuAction(): menu for menu in bar.findChildren(QMenu)}

    def within(actions: list[QAction], path: tuple[str, ...]) -> Iterator[Command]:
        for action in actions:
            if action in submenus:
                yield from within(submenus[action].actions(), (*path, _plain(action.text())))
            elif action.isVisible() and not action.isSeparator():
                yield Command(path, action)

    return within(bar.actions(), ())


def _group(title: str, pairs: Iterable[tuple[str, str]]) -> QWidget:
    grid = QGridLayout()
    grid.setVerticalSpacing(4)
    grid.setColumnStretch(0, 1)
    for at, (name, keys) in enumerate(pairs):
        grid.addWidget(Label(name.removesuffix("…"), size=12), at, 0)
        grid.addWidget(Label(keys, tone="muted", size=12), at, 1, Qt.AlignmentFlag.AlignRight)
    return panel("card", column(Label(title, bold=True), grid, margins=(12, 9, 12, 10), spacing=6))


async def show_shortcuts(parent: QWidget, commands: Iterable[Command]) -> None:
    groups: dict[str, list[tuple[str, str]]] = {}
    for command in (each for each in commands if each.keys):
        groups.setdefault(command.menus[0], []).append((command.name, command.keys))
    groups["In a pane"] = [*_IN_PANES]
    columns, heights = [column(), column(), column()], [0, 0, 0]
    for title, pairs in groups.items():
        at = heights.index(min(heights))
        columns[at].addWidget(_group(title, pairs))
        heights[at] += len(pairs) + 2
    for each in columns:
        each.addStretch()
    sheet = Sheet(margins=(0, 0, 4, 0))
    sheet.setAccessibleName("Shortcuts")
    sheet.add(row(*columns))
    text = "The command palette also has the commands that have no key."
    with dialogs.disposing(dialogs.Question(parent, "Keyboard shortcuts", text, None, sheet)) as dialog:
        dialog.resize(min(1080, parent.width() - 40), min(720, parent.height() - 40))
        await dialogs.accepted(dialog)


async def show_about(parent: QWidget, archive: Path) -> None:
    picture = QLabel()
    picture.setPixmap(QIcon(str(resource("icon.svg"))).pixmap(64))
    facts = facts_grid(
        (
            ("Archive", short(archive)),
            ("Settings", short(settings.file())),
            ("Log", short(log_path())),
            ("Runs on", f"Python {platform.python_version()}, Qt {qVersion()}"),
            ("Licence", "MIT. Qt is under the LGPL, and the fonts under the SIL Open Font License"),
        )
    )
    facts.setColumnMinimumWidth(0, 70)
    content = panel("", row(column(picture, None), facts, margins=(0, 8, 0, 0), spacing=18))
    text = "See what a coding agent did, and take back one turn without losing later work."
    with dialogs.disposing(
        dialogs.Question(parent, f"Session Browser {__version__}", text, None, content)
    ) as dialog:
        dialog.resize(620, 270)
        await dialogs.accepted(dialog)


class Choice(NamedTuple):
    name: str
    place: str
    keys: str
    checked: bool
    run: Callable[[], object]


def _rank(command: Command, words: Sequence[str]) -> tuple[int, int] | None:
    """Starts of words come before their insides, and then short names before long ones."""
    name = command.name.casefold()
    if not all(word in f"{name} {command.menus[0].casefold()}" for word in words):
        return None
    return -sum(bool(re.search(rf"\b{re.escape(word)}", name)) for word in words), len(name) * bool(words)


class _Model(ListModel[Choice]):
    def describe(self, item: Choice) -> str:
        return ", ".join(filter(None, (item.name, "on" * item.checked, item.place, item.keys)))


class _Choices(RowList):
    def __init__(self, model: _Model) -> None:
        super().__init__(model, _ROW_HEIGHT, "Commands and sessions")
        self._model = model
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        choice, c, strip = self._model.items[row], theme.colours, Strip(painter, rect)
        if choice.keys:
            strip.badge(choice.keys, c.muted, c.hover, right=True)
        strip.text(choice.name, c.text)
        if choice.checked:
            strip.icon("check", c.accent)
        strip.text(choice.place, c.muted, font(12))


class Palette(QDialog):
    def __init__(
        self,
        parent: QWidget,
        commands: list[Command],
        sessions: SessionModel | None,
        show: Callable[[str], None],
        places: Sequence[Choice] = (),
    ) -> None:
        """With no commands, it is a list of the `places`."""
        super().__init__(parent)
        self.setWindowTitle("Commands" if commands else "Turns")
        self._commands, self._sessions, self._show = commands, sessions, show
        self._places = places
        self._model, self.text = _Model(), QLineEdit()
        self.text.setPlaceholderText(
            "Type a command, a turn, a file or a session" if commands else "Go to a turn"
        )
        self.text.setAccessibleName("Command")
        self._list, self._nothing = _Choices(self._model), Label("Nothing matches that now.", tone="muted")
        field, nothing = row(self.text, margins=(8, 0, 8, 0)), row(self._nothing, margins=(17, 0, 8, 0))
        self.setLayout(column(field, nothing, self._list, margins=(4, 12, 4, 8)))
        self.setFixedSize(600, _ROWS * _ROW_HEIGHT + 60)
        self.text.textChanged.connect(self._narrow)
        self._list.clicked.connect(self.accept)
        self._narrow()

    @property
    def chosen(self) -> Choice | None:
        at = self._list.currentIndex().row()
        return self._model.items[at] if at >= 0 else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps = {Qt.Key.Key_Down: 1, Qt.Key.Key_Up: -1}
        if (key := Qt.Key(event.key())) in steps and self._model.items:
            at = (self._list.currentIndex().row() + steps[key]) % len(self._model.items)
            self._list.setCurrentIndex(self._model.index(at))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.chosen:
            self.accept()
        else:
            super().keyPressEvent(event)

    def _narrow(self) -> None:
        words = self.text.text().casefold().split()
        ranked = [(rank, each) for each in self._commands if (rank := _rank(each, words)) is not None]
        choices = [
            Choice(each.name, each.menus[0], each.keys, each.action.isChecked(), each.action.trigger)
            for _, each in sorted(ranked, key=lambda pair: pair[0])
        ]
        if words or not self._commands:
            choices += [
                each for each in self._places if all(w in f"{each[0]} {each[1]}".casefold() for w in words)
            ]
        self._model.replace(choices + (self._titled(words) if words else []))
        self._list.setCurrentIndex(self._model.index(0))
        self._nothing.setVisible(not self._model.items)

    def _titled(self, words: Sequence[str]) -> list[Choice]:
        if self._sessions is None:
            return []
        listed = self._sessions.listed.items()
        matching = ((each.time, key) for key, each in listed if all(word in each.words for word in words))
        found = (self._sessions.sessions[key] for _, key in heapq.nlargest(_SESSIONS, matching))
        return [
            Choice(
                one_line(each.title, 70),
                one_line(each.project) or "Session",
                "",
                False,
                partial(self._show, each.uid),
            )
            for each in found
        ]


async def run_palette(palette: Palette) -> None:
    with dialogs.disposing(palette):
        chosen = palette.chosen if await dialogs.accepted(palette) else None
    if chosen is not None:
        chosen.run()
