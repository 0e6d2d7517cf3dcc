"""Drives the real window as a person would: by menu, button, key and mouse."""

import asyncio
import shutil
import time
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLabel, QLineEdit, QMenu

from session_browser.export.formats import export_to_file
from session_browser.ui.diff.rows import RowKind, line_text
from session_browser.ui.timeline.items import LinePiece, TextPiece

FIXTURES = Path(__file__).parents[1] / "fixtures"
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def install(recording, home):
    shutil.copytree(FIXTURES / recording / "home", home, dirs_exist_ok=True)


async def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the window never got there"
        await asyncio.sleep(0.005)
    return result


def texts(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def plain(text):
    return text.replace("&&", "\0").replace("&", "").replace("\0", "&")


def find_button(widget, text):
    buttons = [each for each in widget.findChildren(QAbstractButton) if each.isVisible()]
    return next((each for each in buttons if text in (plain(each.text()), each.accessibleName())), None)


async def press(widget, text):
    button = await until(lambda: (found := find_button(widget, text)) and found.isEnabled() and found)
    QTest.mouseClick(button, LEFT)


async def apply(preview):
    """Press a preview's main button."""
    await until(preview.confirm.isEnabled)
    QTest.mouseClick(preview.confirm, LEFT)


class Driver:
    def __init__(self, window):
        self.window = window
        self.timeline, self.diff = window.conversation.timeline, window.changes.diff

    async def settle(self):
        """Wait until what has been written and asked for is on show."""
        await self.window.caught_up()
        for _ in range(2):  # painting asks for pages of messages
            await until(lambda: self.window.is_idle)
            self.window.grab()
        await until(lambda: self.window.is_idle)

    def choose(self, *names):
        menu = self.window.menuBar()
        for name in names:
            action = next(each for each in menu.actions() if plain(each.text()) == name)
            assert action.isEnabled(), f"{name} is disabled"
            if isinstance(menu, QMenu):
                menu.setActiveAction(action)
                QTest.keyClick(menu, Qt.Key.Key_Return)
            else:
                QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
            menu = next((each for each in self.menus() if each.menuAction() is action), None)

    def menus(self):
        return [each for each in QApplication.topLevelWidgets() if isinstance(each, QMenu)]

    async def keys(self, sequence):
        self.window.activateWindow()
        await until(self.window.isActiveWindow)
        QTest.keySequence(self.window, sequence)

    async def palette(self, text):
        await self.keys("Ctrl+Shift+P")
        await self.answer(text)
        await until(lambda: not self.window.tasks.is_running("palette"))

    async def dialog(self, kind=QDialog):
        return await until(lambda: next((d for d in self.window.findChildren(kind) if d.isVisible()), None))

    async def pick(self, path):
        """Type a path into the file dialog and confirm it."""
        field = (await self.dialog(QFileDialog)).findChild(QLineEdit, "fileNameEdit")
        field.setCompleter(None)
        field.clear()
        QTest.keyClicks(field, str(path))
        QTest.keyClick(field, Qt.Key.Key_Return)

    async def answer(self, text):
        """Type into the open question's one field, and press Enter."""
        field = (await self.dialog()).findChild(QLineEdit)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    async def confirm(self, verb):
        """Press a button of the open question, and give what that said."""
        said = texts(dialog := await self.dialog())
        await press(dialog, verb)
        await until(lambda: not self.window.tasks.is_running("manage"))
        await self.settle()
        return said

    async def do(self, *names):
        """Choose a command that asks nothing, and wait for its result."""
        self.choose(*names)
        await until(lambda: self.window.is_idle)
        await self.settle()

    async def export(self, format_name, path):
        """The open session, without the dialog."""
        uid = self.window.navigation.scope.view.session.uid
        await self.window.browser.exporting(lambda archive: export_to_file(archive, uid, format_name, path))

    async def status(self, start):
        await until(lambda: self.window.status.message.text().startswith(start))
        await self.settle()
        return self.window.status.message.text()

    def listed(self):
        items = self.window.sessions.model.items
        return ["  " * item.depth + item.session.title for item in items if not isinstance(item, str)]

    async def open_session(self, title):
        view, items = self.window.sessions.list, self.window.sessions.model.items
        row = next(
            at for at, item in enumerate(items) if not isinstance(item, str) and title in item.session.title
        )
        rect = view.visualRect(view.model().index(row))
        QTest.mouseClick(view.viewport(), LEFT, pos=QPoint(60, rect.center().y()))
        await self.settle()

    def pieces(self):
        """(row, piece, text) for everything in the timeline that is loaded."""
        for row in range(self.timeline.row_count):
            block = self.timeline.block(row)
            for piece in block.pieces if block else ():
                yield row, piece, piece.document.toPlainText() if isinstance(piece, TextPiece) else piece.text

    def timeline_text(self):
        return "\n".join(text for _, _, text in self.pieces())

    def locate(self, start):
        """Scroll a piece into sight, and give its rectangle."""
        row, piece = next((row, piece) for row, piece, text in self.pieces() if text.startswith(start))
        self.timeline.reveal(row)
        return piece.rect.translated(dict(self.timeline.visible_rows())[row].topLeft())

    async def click(self, start, modifier=PLAIN, arrow=False):
        rect = self.locate(start)
        point = QPoint(rect.right() - 8 if arrow else rect.left() + 40, rect.center().y())
        QTest.mouseClick(self.timeline.viewport(), LEFT, modifier, point)
        await self.settle()

    def drawn(self, start):
        """Every word that a one-line piece paints, badges included."""
        piece = next(p for _, p, text in self.pieces() if isinstance(p, LinePiece) and text.startswith(start))
        words = []

        class Recorder:
            def __getattr__(self, _name):
                return lambda *arguments, **_: words.extend(a for a in arguments if isinstance(a, str | int))

        piece.draw(Recorder())
        return words

    def diff_files(self):
        return [(file.change.path, file.added, file.removed) for file in self.diff.files]

    def diff_lines(self, diff=None):
        rows = (diff or self.diff).rows
        return [line_text(line.raw) for row in rows for line in row.cells if line and line.marker != " "]

    def diff_notes(self):
        return [row.note for row in self.diff.rows if row.kind in (RowKind.NOTE, RowKind.HUGE)]
