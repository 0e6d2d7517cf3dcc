"""The palette, help, zoom, settings, faults, and use without a mouse or without sight."""

import json
import logging
import re
from collections import Counter

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QMenu, QWidget

from session_browser.locations import log_path, resource
from session_browser.ui import app as faults
from session_browser.ui.app import sample_window
from session_browser.ui.help import commands
from session_browser.ui.theme import theme
from tests.ui.driver import press, texts, until


@pytest.fixture
def sample(show):
    return lambda: show(sample_window())


async def test_the_palette_runs_commands_and_opens_sessions(sample):
    app = await sample()
    await app.palette("whole sess")
    assert app.window.changes.segments.buttons[2].isChecked()
    await app.palette("appearance dark")
    assert theme.scheme == "dark"

    other = app.listed()[-1].strip()
    await app.palette(other)
    await app.settle()
    assert app.window.conversation.title.text() == other


async def test_the_shortcut_sheet_has_every_key_and_no_key_does_two_things(sample):
    app = await sample()
    every = list(commands(app.window.menuBar()))
    keys = Counter(key.toString() for each in every for key in each.action.shortcuts())
    assert [key for key, uses in keys.items() if key and uses > 1] == []
    letters = Counter(
        (menu.title(), found[1].lower())
        for menu in app.window.menuBar().findChildren(QMenu)
        for each in menu.actions()
        if (found := re.search(r"&(\w)", each.text()))
    )
    assert [letter for letter, uses in letters.items() if uses > 1] == []

    await app.keys("F1")
    shown = texts(dialog := await app.dialog())
    assert "Revert Turn\nCtrl+R" in shown or "Revert Turn 3\nCtrl+R" in shown
    assert all(each.keys in shown for each in every)
    await press(dialog, "Close")


async def test_zoom_changes_messages_and_code_and_settings_shows_it(sample):
    app = await sample()

    def heights():
        code = next(at for at, row in enumerate(app.diff.rows) if row.cells)
        return app.timeline.height_of(app.timeline.top_row + 1), app.diff.height_of(code)

    usual = heights()
    for _ in range(3):
        await app.keys("Ctrl+=")
    assert all(now > then for now, then in zip(heights(), usual, strict=True))

    await app.keys("Ctrl+,")
    dialog = await app.dialog()
    size = next(each for each in dialog.findChildren(QComboBox) if each.accessibleName() == "Text size")
    assert size.currentText() == "150%"
    size.setCurrentText("100%")
    await press(dialog, "Save")
    await app.settle()
    assert heights() == usual


async def test_the_about_box_says_where_our_files_are(sample):
    app = await sample()
    app.choose("Help", "About Session Browser")
    dialog = await app.dialog()
    assert "archive.db" in texts(dialog)
    await press(dialog, "Close")


async def test_tab_goes_from_left_to_right_through_things_that_have_names(sample):
    app = await sample()
    await app.keys("Ctrl+L")
    panes, visited = [app.window.sidebar, app.window.conversation, app.window.side], []
    while (focused := app.window.focusWidget()) not in visited:
        visited.append(focused)
        QTest.keyClick(focused, Qt.Key.Key_Tab)

    order = [at for each in visited for at, pane in enumerate(panes) if pane.isAncestorOf(each)]
    assert order == sorted(order)
    assert {app.window.sessions.list, app.timeline, app.diff, app.window.changes.footer.revert} <= set(
        visited
    )
    within = [each for each in visited if app.window.side.isAncestorOf(each)]
    rows = [each.mapTo(app.window, each.rect().center()).y() // 20 for each in within]
    assert rows == sorted(rows)


async def test_all_that_takes_the_keyboard_has_a_name(sample):
    app = await sample()
    for keys in ("Ctrl+I", "Ctrl+Y", "Ctrl+Shift+M", "Ctrl+Shift+I", "Ctrl+U"):
        await app.keys(keys)
        await app.settle()
    nameless = [
        type(each).__name__
        for each in app.window.centralWidget().findChildren(QWidget)
        if each.focusPolicy() & Qt.FocusPolicy.TabFocus
        and each.window() is app.window
        and not (each.accessibleName() or each.focusProxy())
        and not (isinstance(each, QAbstractButton) and each.text())
    ]
    assert nameless == []


async def test_f6_goes_round_the_panes(sample):
    app = await sample()
    await app.keys("Ctrl+L")
    reached = []
    for keys in ("F6", "F6", "F6", "Shift+F6"):
        await app.keys(keys)
        reached.append(app.window.focusWidget())
    assert reached == [app.timeline, app.diff, app.window.sessions.list, app.diff]


async def test_it_fits_a_small_screen(sample):
    app = await sample()
    await app.keys("Ctrl+Shift+F")
    needed = app.window.minimumSizeHint()
    assert (needed.width() <= 1280, needed.height() <= 660) == (True, True)
    assert max(menu.sizeHint().height() for menu in app.window.menuBar().findChildren(QMenu)) <= 660


@pytest.mark.qt_no_exception_capture
async def test_a_fault_is_told_once_with_where_the_log_is(sample, caplog):
    app = await sample()
    with faults.reporting_errors(app.window, app.window.tasks):
        for _ in range(2):
            QTimer.singleShot(0, lambda: {}["surprise"])
        dialog = await app.dialog()
        assert str(log_path()) in texts(dialog)
        await press(dialog, "Close")
        await until(lambda: app.window.is_idle)

    assert log_path().read_text().count("KeyError: 'surprise'") == 2
    assert [record.levelno for record in caplog.records] == [logging.ERROR] * 2
    caplog.clear()


def _luminance(colour):
    shares = (int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5))
    linear = (x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in shares)
    return sum(weight * x for weight, x in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_text_has_the_contrast_that_wcag_aa_asks_for(scheme):
    colours = json.loads(resource("themes.json").read_bytes())[scheme]
    syntax = colours.pop("syntax")
    grounds = ["window", "surface", "raised", "hover", "accent_soft"]
    in_diffs = ["surface", "raised", "added_line", "removed_line", "added_word", "removed_word"]
    pairs = [
        (ink, ground)
        for ink in ("text", "muted", "accent", "added", "removed", "warning")
        for ground in grounds
    ]
    pairs += [(ink, ground) for ink in ("text", *syntax) for ground in (*in_diffs, "match")]
    pairs += [("text", "prompt"), ("text", "selection"), ("added", "added_line"), ("removed", "removed_line")]
    pairs += [(ink, "warning_soft") for ink in ("text", "muted", "warning")]
    pairs += [("on_accent", "accent"), ("on_accent", "removed")]

    def contrast(ink, ground):
        darker, lighter = sorted(_luminance((colours | syntax)[name]) for name in (ink, ground))
        return (lighter + 0.05) / (darker + 0.05)

    assert {pair: round(contrast(*pair), 2) for pair in pairs if contrast(*pair) < 4.5} == {}
