from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from session_browser.ui.diff.rows import RowKind
from session_browser.ui.revert.preview import Preview
from tests.revert.builders import numbered
from tests.ui.driver import LEFT, apply, find_button, press, texts, until
from tests.ui.test_review import keys, rect_of, type_keys, write


def folded(app):
    return set(app.diff.row_layout.folded)


async def test_one_key_gives_the_code_most_of_a_small_window(launch, project):
    project.session().turn().write("src/a.py", numbered(99)).write("src/b.py", b"b\n").write(
        "uv.lock", b"x\n"
    )
    app = await launch()
    app.window.resize(1280, 720)
    await keys(app, "F4")
    assert app.diff.width() * app.diff.height() >= 0.6 * 1280 * 720
    assert app.window.changes.files.model().items == [0, "src", 1, 2]
    assert folded(app) == {"uv.lock"}

    await keys(app, "Ctrl+Alt+P")
    QTest.keyClicks(app.window.changes.filter, "b.py\r")
    assert app.window.changes.files.model().items == ["src", 2]
    await keys(app, "Ctrl+M")
    assert folded(app) == {"uv.lock", "src/b.py"}
    await keys(app, "F4", "Ctrl+Alt+1")
    assert (app.timeline.isVisible(), app.window.sidebar.isVisible()) == (True, False)


async def test_the_diff_yields_its_room_while_it_has_nothing_to_show(launch, project):
    project.session().turn().write("a", b"a\n").turn().reply()
    app = await launch()
    wide = app.window.side.width()
    await keys(app, "Ctrl+Down")
    assert app.window.side.width() < wide / 2
    await keys(app, "Ctrl+Up")
    assert app.window.side.width() == wide


async def test_a_comment_is_listed_resolved_and_exported(launch, project, tmp_path):
    project.session().turn().write("a.txt", b"a\n")
    app = await launch()
    await app.keys("Ctrl+K")
    await write(app, "Say more")
    await press(app.window.changes, "Mark reviewed")
    await until(lambda: "1 comment" in app.window.changes.footer.step.text())

    await keys(app, "Ctrl+Alt+M")
    assert "1 open, 0 resolved" in texts(app.window.side)
    listed = app.window.side.currentWidget().list
    QTest.mouseClick(listed.viewport(), LEFT, pos=QPoint(40, 20))
    await app.settle()
    await keys(app, "Ctrl+Alt+K")
    assert app.window.navigation.scope.view.review.open_comments == []
    await app.export("md", tmp_path / "out.md")
    assert "Say more" in (tmp_path / "out.md").read_text()


async def test_since_my_last_review_has_only_what_is_new(launch, project):
    session = project.session().turn().write("a.txt", b"old\n").write("b.txt", b"b\n")
    app = await launch()
    await keys(app, "Ctrl+Shift+K")
    session.turn().write("a.txt", b"old\nnew\n")
    await app.settle()
    await keys(app, "Ctrl+3")
    assert app.diff_lines() == ["+new"]


async def test_selected_lines_are_reverted_and_the_rest_of_their_hunk_stays(launch, project):
    project.write("a.txt", b"top\nend\n")
    project.session().turn("Add three").write("a.txt", b"top\none\ntwo\nthree\nend\n")
    app = await launch()
    await keys(app, "Alt+Down")
    type_keys(app, "Down")
    await app.keys("Ctrl+Shift+L")
    preview = await app.dialog(Preview)
    assert "“Add three”" in texts(preview)
    assert preview.confirm.text() == "Revert 1 line of a.txt in turn 1"
    preview.activateWindow()
    await until(preview.isActiveWindow)
    QTest.keySequence(preview, "Ctrl+Return")
    await app.status("Reverted 1 line")
    assert project.read("a.txt") == b"top\none\nthree\nend\n"


async def test_a_reverted_hunk_offers_undo(launch, project):
    project.write("a.txt", numbered(30))
    project.session().turn().write("a.txt", changed := numbered(30, l2="two", l25="late"))
    app = await launch()
    await app.keys("Ctrl+Shift+H")
    await apply(await app.dialog(Preview))
    await app.status("Reverted")
    assert list(app.diff.files[0].reverted) == [0]
    bar = rect_of(app, RowKind.HUNK)
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=QPoint(bar.right() - 20, bar.center().y()))
    await app.status("Undid")
    assert (project.read("a.txt"), app.diff.files[0].reverted) == (changed, {})


async def test_a_conflict_takes_both_sides_or_an_edited_result(launch, project):
    project.write("a.txt", b"top\r\nold\r\nend\r\n")
    project.session().turn().write("a.txt", b"top\r\nagent\r\nend\r\n")
    project.write("a.txt", b"top\r\nmine\r\nend\r\n")
    app = await launch()
    await app.keys("Ctrl+R")
    preview = await app.dialog(Preview)
    find_button(preview, "Show the base").click()
    assert preview.merge.base.isVisible()
    await press(preview, "Take both")
    await until(lambda: app.diff_lines(preview.diff) == ["+old"])

    await press(preview, "Conflicts")
    preview.merge.result.setPlainText("ours")
    await press(preview, "Use this result")
    await apply(preview)
    await app.status("Reverted")
    assert project.read("a.txt") == b"top\r\nours\r\nend\r\n"


async def test_focus_shows_in_every_pane(launch, project):
    project.session().turn().write("a.txt", b"a\n")
    app, pictures = await launch(), []
    for _ in range(3):
        await keys(app, "F6")
        pictures.append(app.window.grab().toImage())
    assert pictures[0] != pictures[1] != pictures[2] != pictures[0]


async def test_the_list_the_heading_and_the_diff_count_the_same_lines(launch, project):
    project.session().turn().write("a.txt", b"1\n2\n").write("a.txt", b"1\n3\n4\n")
    app = await launch()
    sessions = app.window.sessions
    await until(lambda: sessions.list.counts(sessions.first()) == (3, 0))
    await until(lambda: 3 in app.drawn("Turn 1"))
    assert app.diff_files() == [("a.txt", 3, 0)]
