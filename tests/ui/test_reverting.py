from msgspec import structs
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from session_browser.domain.changes import Doubt
from session_browser.ui.diff.rows import RowKind
from session_browser.ui.revert.preview import Preview
from tests.revert.builders import exact, numbered
from tests.ui.driver import LEFT, apply, find_button, press, texts, until


async def conflicted(launch, project):
    """Turn 1 changes two files, and turn 2 changes one of its lines again."""
    project.write("a.txt", numbered())
    session = project.session().turn().write("a.txt", numbered(l2="two", l9="nine")).write("b.txt", b"new\n")
    session.turn("Louder").write("a.txt", numbered(l2="TWO", l9="nine"))
    app = await launch()
    await press(app.window.changes, "Revert turn 1…")
    return app, await app.dialog(Preview)


async def test_a_conflict_says_why_and_changes_nothing(launch, project):
    app, preview = await conflicted(launch, project)
    before = project.tree()
    assert "Line 2 has been changed again since; see turn 2." in texts(preview)
    assert "Nothing is written until you resolve 1 file." in texts(preview)
    assert not preview.confirm.isEnabled()
    QTest.keyClick(preview, Qt.Key.Key_Return)
    await app.settle()
    assert project.tree() == before


async def test_a_conflict_is_finished_by_reverting_the_later_turn_too(launch, project):
    app, preview = await conflicted(launch, project)
    await press(preview, "Revert turn 2 too")
    await until(lambda: "deletes b.txt" in texts(preview))
    await apply(preview)
    await app.status("Reverted turn 1 and 1 later turn")
    assert project.tree() == {"a.txt": numbered()}
    assert "Reverted" in app.drawn("Turn 2")


async def test_a_conflict_is_finished_by_skipping_the_file(launch, project):
    app, preview = await conflicted(launch, project)
    await press(preview, "Skip this file")
    await apply(preview)
    await app.status("Partly reverted turn 1")
    assert project.tree() == {"a.txt": numbered(l2="TWO", l9="nine")}
    assert "Partly reverted" in app.drawn("Turn 1")


async def test_each_choice_in_a_conflict_shows_its_result_before_it_is_written(launch, project):
    app, preview = await conflicted(launch, project)
    await press(preview, "Use the earlier text")
    await until(lambda: app.diff_lines(preview.diff) == ["-TWO", "+line 2", "-nine", "+line 9", "-new"])
    await press(preview, "Conflicts")
    await press(preview, "Keep what is there now")
    await until(lambda: app.diff_lines(preview.diff) == ["-nine", "+line 9", "-new"])
    await apply(preview)
    await app.status("Partly reverted turn 1")
    assert project.tree() == {"a.txt": numbered(l2="TWO")}


async def test_one_hunk_and_one_file_are_reverted_from_the_diff(launch, project):
    project.write("a.txt", numbered(30))
    project.session().turn().write("a.txt", numbered(30, l2="two", l25="late")).write("b.txt", b"new\n")
    app = await launch()
    bar = [rect for row, rect in app.diff.visible_rows() if app.diff.rows[row].kind is RowKind.HUNK][1]
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=QPoint(bar.right() - 40, bar.center().y()))
    await apply(await app.dialog(Preview))
    await app.status("Reverted 1 hunk of a.txt in turn 1")
    assert project.tree() == {"a.txt": numbered(30, l2="two"), "b.txt": b"new\n"}
    assert "Partly reverted" in app.drawn("Turn 1")

    files = app.window.changes.files
    QTest.mouseClick(files.viewport(), LEFT, pos=files.visualRect(files.model().index(1)).center())
    app.choose("Session", "Revert This File…")
    await apply(await app.dialog(Preview))
    await app.status("Reverted b.txt in turn 1")
    assert project.tree() == {"a.txt": numbered(30, l2="two")}


async def test_several_selected_turns_are_reverted_together(launch, project):
    project.session().turn().write("a", b"1\n").turn().write("b", b"2\n").turn().write("c", b"3\n")
    app = await launch()
    await app.click("Turn 3", Qt.KeyboardModifier.ControlModifier)
    assert [name for name, *_ in app.diff_files()] == ["a", "c"]
    await press(app.window.changes, "Revert 2 turns…")
    await apply(await app.dialog(Preview))
    await app.status("Reverted turns 1, 3")
    assert project.tree() == {"b": b"2\n"}


async def test_a_doubt_is_a_warning_and_a_file_changed_meanwhile_is_planned_again(launch, project):
    project.write("a.txt", numbered())
    project.session().turn().write("a.txt", numbered(l2="two")).run("./script.sh")
    app = await launch()
    await app.keys("Ctrl+R")
    preview = await app.dialog(Preview)
    assert "“./script.sh” may have changed files" in texts(preview)
    project.write("a.txt", numbered(l2="two", l9="mine"))
    await apply(preview)
    await until(lambda: "changed while you were looking" in texts(app.window))
    assert project.read("a.txt") == numbered(l2="two", l9="mine")
    await apply(await app.dialog(Preview))
    await app.status("Reverted turn 1")
    assert project.read("a.txt") == numbered(l9="mine")


async def test_a_revert_is_undone_after_a_restart(launch, project):
    session = project.session().turn().write("a.txt", b"new\n")
    project.apply(project.plan(session.id, 1))
    app = await launch()
    await app.keys("Ctrl+R")
    await app.status("Already reverted")
    assert find_button(app.window.status, "Undo") is None
    app.choose("Edit", "Undo Last Revert…")
    await press(await app.dialog(Preview), "Undo in 1 file")
    await app.status("Undid")
    assert project.tree() == {"a.txt": b"new\n"}


async def test_a_revert_asked_for_while_another_session_loads_is_of_that_session(launch, project):
    project.session(title="Older").turn().write("older.txt", b"1\n")
    project.session(title="Newer").turn().write("newer.txt", b"2\n")
    app = await launch()
    QTest.keyClick(app.window.sessions.list, Qt.Key.Key_Down)
    app.choose("Session", "Revert Turn 1…")
    preview = await app.dialog(Preview)
    assert "“Older”" in texts(preview)
    assert [file.path for file in preview.plan.files] == ["older.txt"]
    await press(preview, "Cancel")


async def test_this_file_is_one_in_sight_and_never_one_behind_a_panel(launch, project):
    project.session().turn().write("a.txt", numbered(200)).write("b.txt", numbered(200))
    app = await launch()
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=QPoint(200, 120))
    app.diff.scroll_to_end()
    app.choose("Session", "Revert This File…")
    preview = await app.dialog(Preview)
    assert preview.heading.text() == "Revert b.txt in turn 1"
    await press(preview, "Cancel")
    await app.do("View", "Revert History")
    assert not app.window.commands.revert_file.isEnabled()
    await app.click("Turn 1")
    assert app.window.commands.revert_file.isEnabled()


async def test_a_change_that_is_not_the_agents_stays_unless_it_is_ticked(launch, project):
    def unexplained(*sides):
        return structs.replace(exact(*sides), doubts=(Doubt.UNEXPLAINED,))

    project.session().turn().write("a.txt", b"a\n").write("notes.txt", b"mine\n", unexplained)
    app = await launch()
    assert [name for name, *_ in app.diff_files()] == ["a.txt"]
    await app.keys("Ctrl+R")
    preview = await app.dialog(Preview)
    assert "may be your own work" in texts(preview)
    find_button(preview, "notes.txt").click()
    await apply(preview)
    await app.status("Reverted")
    assert project.tree() == {}


async def test_a_turn_that_still_uses_what_goes_can_be_reverted_too(launch, project):
    project.session().turn().write("util.py", b"N = 1\n").turn().write("a.py", b"import util\n")
    app = await launch()
    await app.keys("Ctrl+R")
    preview = await app.dialog(Preview)
    assert "a.py, line 1, still uses util.py" in texts(preview)
    await press(preview, "Revert turn 2 too")
    await apply(preview)
    await app.status("Reverted")
    assert project.tree() == {}


async def test_a_turn_of_shell_edits_has_a_diff_and_leaves_the_sessions_once_reverted(launch, project):
    project.write("a.txt", numbered())
    project.commit()
    project.session().turn().shell("sed -i 's/line 2/two/' a.txt")
    app = await launch()
    assert app.diff_lines() == ["-line 2", "+two"]
    await app.keys("Ctrl+2")
    await app.keys("Ctrl+R")
    await apply(await app.dialog(Preview))
    await app.status("Reverted")
    assert (project.read("a.txt"), app.diff_files()) == (numbered(), [])
