"""A whole review without the mouse. Every key goes to whatever has the keyboard, as a real one would."""

import shutil

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog

from session_browser.ui.export_dialog import ExportDialog
from session_browser.ui.revert.preview import Preview
from tests.export.planted import TOKENS
from tests.revert.builders import tree
from tests.ui.driver import FIXTURES, install, plain, until


class Keyboard:
    def __init__(self, app):
        self._app = app

    async def focused(self):
        """Offscreen there is no window manager to activate a dialog, or the window after it."""
        top = QApplication.activeModalWidget() or self._app.window
        top.activateWindow()
        await until(top.isActiveWindow)
        return top.focusWidget()

    async def press(self, *sequences):
        for sequence in sequences:
            combination = QKeySequence(sequence)[0]
            QTest.keyClick(await self.focused(), combination.key(), combination.keyboardModifiers())

    async def type(self, text):
        QTest.keyClicks(await self.focused(), text)

    async def tab_to(self, name):
        for _ in range(30):
            widget = await self.focused()
            if name in (
                widget.accessibleName(),
                isinstance(widget, QAbstractButton) and plain(widget.text()),
            ):
                return
            QTest.keyClick(widget, Qt.Key.Key_Tab)
        raise AssertionError(f"Tab never reaches {name}")


async def test_find_a_files_session_read_the_turn_revert_a_hunk_undo_and_share(launch, home, tmp_path):
    project, token = tmp_path / "tally", TOKENS["prompt"]
    shutil.copytree(FIXTURES / "claude-code-basic/states/5", project)
    install("claude-code-basic", home)
    install("codex-basic", home)
    for transcript in home.glob(".claude/projects/*/*.jsonl"):
        data = transcript.read_bytes().replace(b"/home/dev/projects/tally", bytes(project))
        transcript.write_bytes(data.replace(b"add a --currency option.", f"use {token}.".encode()))
    before = tree(project)
    app = await launch()
    keyboard, window = Keyboard(app), app.window
    await app.palette("Add a helper")
    await app.settle()

    await keyboard.press("Ctrl+Shift+F")
    await keyboard.type("file:tally/cli.py")
    await keyboard.press("Return")
    await app.settle()
    assert window.conversation.title.text() == "Use exact decimals for expense totals"
    assert window.navigation.scope.numbers == (3,)
    assert app.diff.files[app.diff.current.file].change.path == "tally/cli.py"

    await keyboard.press("Esc", "F6", "Down", "Down")
    await app.settle()
    assert (await keyboard.focused(), app.timeline.cursor_row is not None) == (app.timeline, True)
    assert "Make the report line up in columns" in app.timeline_text()
    assert [path for path, *_ in app.diff_files()] == ["tally/cli.py", "tally/ledger.py"]

    await keyboard.press("F6", "Alt+Right", "Ctrl+M")
    await app.settle()
    assert app.diff.files[app.diff.current.file].change.path == "tally/cli.py"
    await keyboard.press("Ctrl+K")
    await until(app.diff.field.isVisible)
    await keyboard.type("Check the code against a list")
    await keyboard.press("Return")
    await app.status("Saved 1 comment")
    await keyboard.press("Ctrl+Alt+C")
    await until(lambda: "Check the code against a list" in QApplication.clipboard().text())

    await keyboard.press("Ctrl+Shift+H")
    preview = await app.dialog(Preview)
    await until(preview.confirm.isEnabled)
    await keyboard.tab_to(plain(preview.confirm.text()))
    await keyboard.press("Space")
    await app.status("Reverted")
    assert [name for name, data in tree(project).items() if data != before[name]] == ["tally/cli.py"]
    assert b'add_argument("--currency"' not in (project / "tally/cli.py").read_bytes()

    await keyboard.press("Ctrl+Z")
    preview = await app.dialog(Preview)
    await until(preview.confirm.isEnabled)
    await keyboard.tab_to(plain(preview.confirm.text()))
    await keyboard.press("Space")
    await app.status("Undid")
    assert tree(project) == before

    await keyboard.press("Ctrl+E")
    dialog = await app.dialog(ExportDialog)
    await until(lambda: dialog.verdict.text().startswith("Masked 1 secret"))
    await keyboard.press("Return")
    await app.dialog(QFileDialog)
    await app.pick(tmp_path / "shared.md")
    await app.status("Exported to")
    shared = (tmp_path / "shared.md").read_text("utf-8")
    assert ("Make the report line up" in shared, token in shared) == (True, False)
