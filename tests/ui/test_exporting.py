import asyncio
import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from session_browser import settings
from session_browser.export.job import Progress, Stopped
from session_browser.ui.export_dialog import ExportDialog, ProgressDialog, with_progress
from session_browser.ui.settings import MaskingPage
from tests.export.planted import PASSWORD, plant
from tests.ui.driver import press, texts, until

Key = Qt.Key


def keys(dialog, *pressed):
    for key in pressed:
        (QTest.keyClicks if isinstance(key, str) else QTest.keyClick)(dialog.focusWidget(), key)


async def test_an_export_is_previewed_and_saved_by_keyboard(project, launch, tmp_path):
    plant(project.archive)
    app = await launch()
    await app.keys("Ctrl+E")
    dialog = await app.dialog(ExportDialog)
    await until(lambda: dialog.verdict.text().startswith("Masked"))
    assert "DB_PASSWORD=[masked:password]" in dialog.text.toPlainText()
    assert "/home/alice" in [finding.value for finding in dialog.findings.listed]

    keys(dialog, Key.Key_Down, Key.Key_Down, Key.Key_Tab, Key.Key_End, Key.Key_Tab, "9")
    await until(lambda: dialog.verdict.text().startswith("There is no turn 9"))
    assert not dialog.confirm.isEnabled()
    keys(dialog, Key.Key_Backspace, "2", *[Key.Key_Tab] * 5, Key.Key_Space)
    await until(lambda: "the changes to 1 file" in dialog.text.toPlainText())
    keys(dialog, Key.Key_Return)
    assert (await app.dialog(QFileDialog)).findChild(
        QLineEdit, "fileNameEdit"
    ).text() == "log-in-with-at-initech.html"
    await app.pick(tmp_path / "out.html")
    assert (await app.status("Exported to")).endswith("Masked 2 secrets and 1 home folder.")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert ('id="turn-2"' in page, 'id="turn-1"' in page, PASSWORD in page) == (True, False, False)


async def test_the_listed_sessions_go_into_a_folder(project, launch, tmp_path):
    plant(project.archive), plant(project.archive, "t")
    (folder := tmp_path / "out").mkdir()
    app = await launch()
    app.choose("File", "Export", "All Listed Sessions…")
    await press(await app.dialog(ExportDialog), "Choose a folder…")
    await app.pick(folder)
    await app.status("Exported 2 sessions")
    assert [PASSWORD in path.read_text("utf-8") for path in folder.iterdir()] == [False, False]


async def test_a_turn_and_a_diff_are_copied_as_markdown(project, launch):
    plant(project.archive)
    app = await launch("s", 2)
    await app.keys("Ctrl+Shift+C")
    await app.status("Copied turn 2 as Markdown. Masked 2 secrets.")
    assert "Log in with [masked:password]" in QApplication.clipboard().text()
    app.choose("Edit", "Copy Diff as Markdown")
    await app.status("Copied the diff")
    expected = "#### clean.py (edited, +1 −1)\n\n```diff\n@@ -1 +1 @@\n-one\n+two\n```\n"
    assert QApplication.clipboard().text() == expected


async def test_escape_stops_a_long_export(launch):
    async def endless():
        while True:
            progress.advance()
            await asyncio.sleep(0.01)

    app, progress = await launch(), Progress()
    waiting = asyncio.ensure_future(with_progress(app.window, "Exporting", progress, endless()))
    keys(await app.dialog(ProgressDialog), Key.Key_Escape)
    with pytest.raises(Stopped):
        await waiting


async def test_a_pattern_is_checked_before_it_is_saved(launch):
    app = await launch()
    app.choose("File", "Settings…")
    dialog = await app.dialog()
    (box := dialog.findChild(MaskingPage).patterns).setPlainText("acme-(")
    await press(dialog, "Save")
    assert "cannot be used" in str(texts(dialog))
    box.setPlainText("acme-\\d+\n\n")
    await press(dialog, "Save")
    await until(lambda: settings.value("mask_patterns") == ["acme-\\d+"])


async def test_a_value_is_unmasked_and_another_masked_before_the_export_is_copied(project, launch):
    plant(project.archive)
    app = await launch()
    await app.keys("Ctrl+E")
    dialog = await app.dialog(ExportDialog)
    await until(lambda: dialog.verdict.text().startswith("Masked"))
    assert re.search(r"\d (KB|bytes)", texts(dialog))
    place = [finding.value for finding in dialog.findings.listed].index(PASSWORD)
    assert "turn 1 · after DB_PASSWORD" in dialog.findings.item(place).text()

    dialog.findings.item(place).setCheckState(Qt.CheckState.Unchecked)
    await until(lambda: PASSWORD in dialog.text.toPlainText())
    assert dialog.text.find("Initech")
    await press(dialog, "Mask selected text")
    await until(lambda: "Done." in dialog.text.toPlainText() and "Initech" not in dialog.text.toPlainText())
    await press(dialog, "Copy")
    await app.status("Copied")
    copied = QApplication.clipboard().text()
    assert (PASSWORD in copied, "Initech" in copied, "[masked:github-token]" in copied) == (True, False, True)
