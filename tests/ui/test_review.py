"""Marks, comments and ranges of turns."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from session_browser.store.archive import Archive
from session_browser.ui.backend import views
from session_browser.ui.diff.review_commands import WRITING
from session_browser.ui.diff.rows import RowKind, line_text
from tests.revert.builders import Project, as_hunks, numbered
from tests.ui.driver import LEFT, press, until


async def keys(app, *sequences):
    for each in sequences:
        await app.keys(each)
        await app.settle()


def type_keys(app, *codes, modifier=Qt.KeyboardModifier.NoModifier):
    for code in codes:
        QTest.keyClick(app.diff, getattr(Qt.Key, f"Key_{code}"), modifier)


def place(app):
    return app.window.navigation.scope.numbers, app.diff.files[app.diff.current.file].change.path


def rect_of(app, kind, nth=0):
    return [rect for row, rect in app.diff.visible_rows() if app.diff.rows[row].kind is kind][nth]


def comments(app):
    """Each with the line above it."""
    rows = app.diff.rows
    return [
        (line_text(rows[at - 1].cells[-1].raw) if rows[at - 1].cells else row.note, row.comment.text)
        for at, row in enumerate(rows)
        if row.comment
    ]


async def write(app, text):
    await until((field := app.diff.field).isVisible)
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)
    await until(lambda: not app.window.tasks.is_running(WRITING))
    await app.settle()


async def test_marking_moves_on_through_files_and_turns_until_all_is_reviewed(launch, project):
    session = project.session().turn().write("a.txt", b"a\n").write("b.txt", b"b\n")
    session.write("scratch", b"x\n").delete("scratch").turn().reply().turn().write("c.txt", b"c\n")
    app = await launch()
    progress = app.window.changes.footer.progress
    await keys(app, "Ctrl+M")
    assert (place(app), progress.text()) == (((1,), "b.txt"), "1 of 3 reviewed")
    await keys(app, "Ctrl+M")
    assert (place(app), progress.text()) == (((3,), "c.txt"), "2 of 3 reviewed")
    assert "Reviewed" in app.drawn("Turn 1")
    await keys(app, "Ctrl+Shift+K")
    await app.status("Every change in this session is reviewed")
    heading = rect_of(app, RowKind.FILE)
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=QPoint(heading.right() - 30, heading.center().y()))
    await app.settle()
    assert progress.text() == "2 of 3 reviewed"


async def test_a_mark_lapses_when_its_file_changes_again_in_that_turn(launch, project):
    session = project.session().turn().write("a.txt", b"a\n").write("b.txt", b"b\n")
    app = await launch()
    await keys(app, "Ctrl+Shift+K")
    session.write("b.txt", b"more\n")
    await app.settle()
    assert (app.diff.reviewed, app.diff.outdated) == ({"a.txt"}, {"b.txt"})
    assert "Reviewed" not in app.drawn("Turn 1")


async def test_comments_are_written_edited_copied_and_deleted_by_keyboard(launch, project):
    project.write("a.txt", numbered())
    project.session().turn().write("a.txt", numbered(l2="two ```", l3="three"))
    app = await launch()
    await keys(app, "Alt+Down")
    await app.keys("Ctrl+K")
    await write(app, "Why <b>remove</b> it?")
    type_keys(app, "Down", "Down")
    type_keys(app, "Down", modifier=Qt.KeyboardModifier.ShiftModifier)
    await app.keys("Ctrl+K")
    await write(app, "Use digits")
    type_keys(app, "Return")
    await write(app, ", please")
    assert comments(app) == [("-line 2", "Why <b>remove</b> it?"), ("+three", "Use digits, please")]
    await keys(app, "Ctrl+Alt+C")
    assert QApplication.clipboard().text().split("\n\n", 1)[1] == (
        "## 1. a.txt, removed line 2 (turn 1)\n\n```diff\n-line 2\n```\n\nWhy <b>remove</b> it?\n\n"
        "## 2. a.txt, lines 2–3 (turn 1)\n\n````diff\n+two ```\n+three\n````\n\nUse digits, please\n"
    )
    type_keys(app, "Delete")
    await app.status("Deleted 1 comment")
    assert len(comments(app)) == 1
    await press(app.window.status, "Undo")
    await until(lambda: len(comments(app)) == 2)


async def test_a_comment_made_by_mouse_follows_its_line_into_other_diffs(launch, project):
    project.write("a.txt", numbered())
    session = project.session().turn().write("a.txt", numbered(l9="nine"), as_hunks(1))
    session.turn().write("a.txt", b"top\n" + numbered(l9="nine"), as_hunks(1))
    app = await launch()
    line = rect_of(app, RowKind.CODE, 2)
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=QPoint(line.right() - 12, line.center().y()))
    await write(app, "Hm")
    await keys(app, "Ctrl+2", "Ctrl+D")
    assert comments(app) == [("+nine", "Hm")]
    await keys(app, "Ctrl+Down")
    assert comments(app) == []


async def test_a_comment_whose_line_is_gone_stays_in_sight(launch, project):
    session = project.session().turn().write("a.txt", b"draft\n")
    app = await launch()
    await app.keys("Ctrl+K")
    await write(app, "Finish this")
    session.write("a.txt", b"final\n")
    await app.settle()
    assert comments(app) == [("not shown in this diff", "Finish this")]


async def test_marks_and_comments_travel_in_the_json_export(launch, project, tmp_path):
    other = Project(tmp_path / "other", Archive(tmp_path / "other.db"))
    other.session().turn().turn()  # so that row ids differ
    session = project.session().turn().write("a.txt", b"one\n")
    app = await launch()
    await app.keys("Ctrl+K")
    await write(app, "Keep")
    await keys(app, "Ctrl+M")
    await app.export("json", tmp_path / "out.json")
    other.load(tmp_path / "out.json")
    with other.archive.reading():
        view = views.session_view(session.id)
    other.archive.close()
    assert view.review.turns == {view.turns[0].id}
    assert [comment.text for _, comment in view.review.comments] == ["Keep"]


async def test_a_range_of_turns_grows_and_shrinks_from_where_it_began(launch, project):
    session = project.session()
    for number in range(1, 5):
        session.turn().write("a.txt", f"version {number}\n".encode())
    app = await launch()
    await keys(app, "Ctrl+Down", "Ctrl+Shift+Down", "Ctrl+Shift+Down")
    assert app.diff_lines() == ["-version 1", "+version 4"]
    await app.click("Turn 3", Qt.KeyboardModifier.ShiftModifier)
    assert app.diff_lines() == ["-version 1", "+version 3"]
    await keys(app, "Ctrl+Shift+Up", "Ctrl+Shift+Up", "Ctrl+Shift+Up")
    assert (place(app)[0], app.diff_lines()) == ((1, 2), ["+version 2"])
