import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtTest import QTest

from session_browser.domain.messages import ToolCall
from session_browser.search.query import literal
from session_browser.store.messages import Entry
from session_browser.store.sessions import imported_uid
from session_browser.ui.theme import theme
from session_browser.ui.timeline.items import TextPiece
from tests.revert.builders import numbered
from tests.ui.driver import install, until

BRIEF = ("View", "Prompts and Answers Only")


def tinted(app, colour):
    documents = [piece.document for _, piece, _ in app.pieces() if isinstance(piece, TextPiece)]
    blocks = [each.findBlockByNumber(at) for each in documents for at in range(each.blockCount())]
    return [block.text() for block in blocks if block.blockFormat().background().color() == colour]


def marked_in_sight(app):
    timeline = app.timeline
    return [
        piece.cursor(*span).selectedText()
        for row, rect in timeline.visible_rows()
        for piece in timeline.block(row).pieces
        if isinstance(piece, TextPiece)
        for span in piece.matches(timeline.matcher)
        if 0 <= rect.top() + piece.top_of(span[0]) < timeline.viewport().height()
    ]


async def find(app, text):
    await app.keys("Ctrl+F")
    QTest.keyClicks(app.window.focusWidget(), text)
    await app.settle()


async def key(app, code):
    """Gives what a screen reader is told."""
    QTest.keyClick(app.timeline, code)
    await app.settle()
    return QAccessible.queryAccessibleInterface(app.timeline).text(QAccessible.Text.Description)


def working(project):
    session = project.session().turn("Fix it").reply("Looking.").write("a.txt", b"1\n")
    session.call(ToolCall("Grep", result="a needle")).write("a.txt", b"2\n").write("b.txt", b"3\n")
    return session.reply("Fixed.")


async def test_prompts_and_answers_only_still_lists_the_files_and_is_remembered(launch, show, project):
    session = working(project)
    app = await launch()
    await app.keys("Ctrl+Shift+A")
    await app.settle()
    assert app.timeline_text().replace("Uncommitted\n", "") == "Turn 1\nFix it\n5 steps\nFixed.\na.txt\nb.txt"
    assert "2 edits" in app.drawn("a.txt")
    await app.click("b.txt")
    assert app.diff_files() == [("b.txt", 1, 0)]
    await app.click("5 steps")
    assert "Looking." in app.timeline_text()
    app.window.close()
    await show.close()

    app = await launch()
    session.turn("More").run("make").reply("Made.")
    await app.settle()
    assert app.timeline_text().endswith("Fixed.\na.txt\nb.txt\nTurn 2\nMore\n1 step\nMade.")


async def test_changing_the_mode_keeps_the_turn_in_sight(launch, project):
    session = project.session()
    for _ in range(12):
        session.turn().run("make").reply()
    app = await launch()
    rows = app.timeline.model
    app.timeline.scroll_to(4 * 3 + 2)
    turn_id = rows.turn_id(app.timeline.top_row)
    for _ in range(2):
        await app.do(*BRIEF)
        assert rows.turn_id(app.timeline.top_row) == turn_id


async def test_find_shows_a_hidden_message_and_opens_only_its_turn(launch, project):
    working(project).turn().run("make").reply()
    app = await launch()
    await app.do(*BRIEF)
    await find(app, "needle")
    assert marked_in_sight(app) == ["needle"]
    assert "make" not in app.timeline_text()


@pytest.mark.parametrize("recording", ["claude-code-basic", "codex-basic", "gemini-cli-subagent"])
async def test_any_agents_unfolded_edit_is_tinted_as_its_diff_is(launch, home, recording):
    install(recording, home)
    app = await launch()
    for session in list(app.window.sessions.model.sessions.values()):
        app.window.navigation.open(session.uid)
        await app.settle()
        if app.timeline.model.view.edits_by_call:
            break
    view = app.timeline.model.view
    for row, item in enumerate(app.timeline.model.items):
        message = await app.timeline.model.fetch(item.id) if isinstance(item, Entry) else None
        call = next((part for part in message.parts if isinstance(part, ToolCall)), None) if message else None
        if call and call.action == "edit" and (edits := view.edits_by_call.get(message.key)):
            app.timeline.cursor_row = row
            break
    await key(app, Qt.Key.Key_Space)
    assert len(tinted(app, theme.colours.added_line)) == sum(edit.added for edit in edits) > 0
    assert len(tinted(app, theme.colours.removed_line)) == sum(edit.removed for edit in edits)


async def test_a_long_edit_opens_at_the_match_with_its_tints(launch, project):
    project.write("a.txt", numbered(400))
    project.session().turn().write("a.txt", numbered(400, l399="a 🙂 needle").replace(b"line", b"row"))
    app = await launch()
    app.window.navigation.show_message(app.timeline.model.items[2].id, literal("needle"))
    await app.settle()
    assert marked_in_sight(app) == ["needle"]
    assert tinted(app, theme.colours.added_line)[-3:] == ["+ row 398", "+ a 🙂 needle", "+ row 400"]
    assert "Show from the start" in app.timeline_text()


async def test_a_match_that_only_an_edits_arguments_hold_opens_them(launch, home):
    install("gemini-cli-headless", home)
    app = await launch()
    await find(app, "as requested")
    assert "as requested" in marked_in_sight(app)
    assert tinted(app, theme.colours.added_line)


async def test_a_screen_reader_is_told_about_the_row_that_the_keyboard_is_on(launch, project):
    project.write("a.txt", b"old\n")
    project.session().turn("Fix it").write("a.txt", b"new\n").call(ToolCall("Bash", error="No")).reply("*Ok*")
    app = await launch()
    app.timeline.setFocus()
    heading = await key(app, Qt.Key.Key_Down)
    assert heading.startswith("Turn 1 of 1")
    assert "1 file, 1 added, 1 removed" in heading
    assert await key(app, Qt.Key.Key_Down) == "Prompt: Fix it"
    assert await key(app, Qt.Key.Key_Down) == "Edit, 1 added, 1 removed, collapsed"
    assert "expanded. - old + new. Arguments, collapsed" in await key(app, Qt.Key.Key_Right)
    assert "Arguments, expanded" in await key(app, Qt.Key.Key_Right)
    assert await key(app, Qt.Key.Key_Down) == "Bash, failed, collapsed"
    assert await key(app, Qt.Key.Key_Down) == "Reply: Ok"


async def test_a_forks_copy_of_a_turn_says_when_the_original_is_reverted(launch, project, store):
    session = project.session().turn().write("a.txt", b"1\n").turn().write("b.txt", b"2\n")
    app = await launch((await store.sessions.fork(imported_uid(session.agent, session.id))).id)
    session.revert(1)
    await until(lambda: "Original reverted" in app.drawn("Turn 1"))
    assert "Original reverted" not in app.drawn("Turn 2")
    project.undo()
    await until(lambda: "Original reverted" not in app.drawn("Turn 1"))
