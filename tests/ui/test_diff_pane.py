from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from session_browser.markup.code import changed_words
from session_browser.ui.diff.rows import RowKind
from tests.revert.builders import as_hunks, blind, numbered
from tests.ui.driver import LEFT, press, texts


async def test_an_edit_a_turn_and_the_session_each_have_their_net_diff(launch, project):
    project.write("a.txt", numbered())
    session = project.session().turn()
    session.write("a.txt", numbered(l2="draft"), as_hunks(1)).write("a.txt", numbered(l2="two"), as_hunks(1))
    session.turn().write("a.txt", numbered(l2="two", l9="nine"), as_hunks(1))
    app = await launch()
    assert app.diff_lines() == ["-line 2", "+two"]
    await app.click("Edit")
    assert app.diff_lines() == ["-line 2", "+draft"]
    await press(app.window.changes, "Session")
    await app.settle()
    assert app.diff_lines() == ["-line 2", "+two", "-line 9", "+nine"]
    assert [line.new + 1 for row in app.diff.rows for line in row.cells if line.marker == "+"] == [2, 9]


async def test_side_by_side_pairs_lines_and_keys_step_through_changes(launch, project):
    project.write("a.txt", numbered(400))
    project.session().turn().write("a.txt", numbered(400, **{f"l{n}": f"at {n}" for n in range(10, 400, 20)}))
    app = await launch()
    await press(app.window.changes, "Side by side")
    for keys in ("Alt+Down", "Alt+Down", "Alt+Down", "Alt+Up"):
        await app.keys(keys)
    assert [line.raw for line in app.diff.current.cells] == [b"-line 30\n", b"+at 30\n"]
    assert app.diff.cursor_row in dict(app.diff.visible_rows())


async def test_content_without_lines_is_described_in_words(launch, project):
    project.write("logo.png", b"\x89PNG\0one")
    project.write("notes.txt", b"old\n")
    session = (
        project.session().turn().write("logo.png", b"\x89PNG\0three").write("notes.txt", b"new\n", blind)
    )
    session.write("empty.txt", b"").write("huge.csv", numbered(60_000))
    app = await launch()
    assert app.diff_notes() == [
        "A new, empty file.",
        "This diff is very large (60,000 lines, 0.7 MB). Show it anyway",
        "Binary file, 8 bytes → 10 bytes.",
        "Written whole. What it held before was not recorded.",
    ]
    rect = next(rect for row, rect in app.diff.visible_rows() if app.diff.rows[row].kind is RowKind.HUGE)
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=rect.center())
    assert len(app.diff_lines()) == 60_000


async def test_a_turn_that_only_ran_commands_is_not_said_to_have_changed_nothing(launch, project):
    project.session().turn().run("sed -i s/a/b/ x.txt")
    app = await launch()
    said = texts(app.window.changes)
    assert "No edits recorded in turn 1" in said
    assert "“sed -i s/a/b/ x.txt” may have changed files" in said


async def test_code_is_coloured_and_copied_without_markers(launch, project):
    project.session().turn().write("a.py", 'def f():\n\treturn "é🙂"\n'.encode())
    app = await launch()
    rows = [(row, rect) for row, rect in app.diff.visible_rows() if app.diff.rows[row].cells]
    assert app.diff.colouring.runs(0, 0, app.diff.rows[rows[0][0]].cells[0])[0] == (0, 3, "keyword")
    QTest.mousePress(app.diff.viewport(), LEFT, pos=QPoint(5, rows[0][1].center().y()))
    QTest.mouseMove(app.diff.viewport(), rows[1][1].center())
    QTest.mouseRelease(app.diff.viewport(), LEFT, pos=rows[1][1].center())
    QTest.keyClick(app.diff, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text() == 'def f():\n\treturn "é🙂"'


def test_changed_words_are_marked_unless_the_line_was_rewritten():
    assert changed_words("    timeout = 5", "    timeout = limit") == ([(14, 15)], [(14, 19)])
    assert changed_words("\treturn x", "    return x") == ([(0, 1)], [(0, 4)])
    assert changed_words("import os", "print(total)") == ([], [])
