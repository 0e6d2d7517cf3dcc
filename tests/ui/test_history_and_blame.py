from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from session_browser.ui.diff.rows import RowKind
from session_browser.ui.revert.preview import Preview
from tests.revert.builders import numbered
from tests.ui.driver import LEFT, apply, press, texts


def click_row(view, row):
    QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(view.model().index(row)).center())


async def test_history_shows_each_operations_diff_and_undoes_an_older_one(launch, project):
    project.write("a.txt", numbered())
    session = project.session().turn().write("a.txt", numbered(l2="two"))
    session.turn().write("a.txt", numbered(l2="two", l9="nine"))
    project.apply(project.plan(session.id, 1))
    project.apply(project.plan(session.id, 2))
    app = await launch()
    app.choose("View", "Revert History")
    await app.settle()
    history = app.window.side.panels["history"]
    assert app.diff_lines(history.diff) == ["-nine", "+line 9"]
    click_row(history.operations, 1)
    await app.settle()
    assert app.diff_lines(history.diff) == ["-two", "+line 2"]

    await press(history, "Undo…")
    await press(await app.dialog(Preview), "Undo in 1 file")
    await app.status("Undid the revert of turn 1")
    assert project.read("a.txt") == numbered(l2="two")
    model = history.operations.model()
    assert [model.index(row).data() for row in range(3)] == [
        "Undo the revert of turn 1, done",
        "Revert turn 2, done",
        "Revert turn 1, undone",
    ]
    QTest.keyClick(history.operations, Qt.Key.Key_Escape)
    assert app.window.changes.isVisible()


async def test_an_empty_history_says_so(launch, project):
    project.session().turn()
    app = await launch()
    app.choose("View", "Revert History")
    await app.settle()
    assert "Nothing has been reverted yet" in texts(app.window.side)


async def test_one_click_after_a_revert_copies_a_note_for_the_agent(launch, project):
    project.write("a.txt", b"old\n")
    project.session().turn("Speed it up").write("a.txt", b"new\n").write("b.txt", b"extra\n")
    app = await launch()
    await app.keys("Ctrl+R")
    await apply(await app.dialog(Preview))
    await press(app.window.status, "Copy note for the agent")
    await app.status("Copied a note")
    assert QApplication.clipboard().text().splitlines()[:3] == [
        "I reverted the file changes of turn 1 (where I asked “Speed it up”). Other work was kept.",
        "- a.txt was changed",
        "- b.txt was deleted",
    ]


async def test_a_click_on_a_blamed_line_goes_to_its_turn_in_another_session(launch, project):
    project.write("a.txt", numbered(3))
    project.session(title="First").turn().turn("Name it").write("a.txt", numbered(3, l1="one"))
    project.session(title="Second").turn().write("a.txt", numbered(3, l1="one", l3="three"))
    app = await launch()
    app.choose("View", "Blame This File")
    await app.settle()
    panel = app.window.side.blame
    assert [by and by.turn.title for by in panel.lines.authors] == ["Name it", None, "Prompt 1"]
    line = next(
        rect for row, rect in panel.lines.visible_rows() if panel.lines.rows[row].kind is RowKind.CODE
    )
    QTest.mouseClick(panel.lines.viewport(), LEFT, pos=line.center())
    await app.settle()
    assert (app.window.conversation.title.text(), app.window.navigation.scope.numbers) == ("First", (2,))

    click_row(panel.sessions, 0)
    await app.settle()
    assert app.window.conversation.title.text() == "Second"
