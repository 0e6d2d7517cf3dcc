from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextFormat
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from session_browser.domain.messages import Action, ToolCall
from session_browser.ui.timeline.items import TextPiece
from tests.ui.driver import LEFT, install, until


def formats(app):
    for _, piece, _ in app.pieces():
        if isinstance(piece, TextPiece):
            yield from piece.document.allFormats()


async def test_a_tool_call_is_one_line_that_says_it_failed_and_unfolds(launch, project):
    call = ToolCall("Bash", arguments={"command": "make"}, error="No rule", action=Action.RUN, summary="make")
    project.session().turn().call(call)
    app = await launch()
    assert {"Run", "make", "Failed"} <= set(app.drawn("Run make"))
    assert "No rule" not in app.timeline_text()
    await app.click("Run make")
    assert "command: make\nNo rule" in app.timeline_text()


async def test_replies_are_markdown_with_coloured_code(launch, project):
    project.session().turn().reply("Use **this**:\n\n```python\ndef f():\n    return 'x'\n```")
    app = await launch()
    assert "Use this:\ndef f():\n    return 'x'" in app.timeline_text().replace("\u2028", "\n")
    assert len({each.foreground().color().name() for each in formats(app)}) >= 4


async def test_markup_in_a_transcript_stays_text(launch, project):
    reply = (
        "List<String> <img src='/etc/a.png'> ![x](/etc/a.png) [run](file:///bin/sh) [ok](https://example.com)"
    )
    project.session(title="<b>title</b>").turn("keep the <style> block \x1b[31mred\x00").reply(reply)
    app = await launch()
    assert "keep the <style> block red␀" in app.timeline_text()
    assert "List<String> <img src='/etc/a.png'>" in app.timeline_text()
    assert not any(each.isImageFormat() for each in formats(app))
    links = {each.stringProperty(QTextFormat.Property.AnchorHref) for each in formats(app)}
    assert links - {""} == {"https://example.com"}
    assert app.window.conversation.title.textFormat() == Qt.TextFormat.PlainText


async def test_text_is_selected_across_messages_and_copied(launch, project):
    project.session().turn("First prompt").reply("A *fine* reply 🙂").turn("Second prompt")
    app = await launch()
    start, end = app.locate("First prompt"), app.locate("Second prompt")
    QTest.mousePress(app.timeline.viewport(), LEFT, pos=QPoint(start.left() + 2, start.center().y()))
    QTest.mouseMove(app.timeline.viewport(), QPoint(end.right() - 20, end.center().y()))
    QTest.mouseRelease(app.timeline.viewport(), LEFT, pos=end.center())
    app.choose("Edit", "Copy")
    await app.settle()
    assert QApplication.clipboard().text() == "First prompt\nA *fine* reply 🙂\n\nTurn 2\nSecond prompt"


async def test_a_long_message_says_how_much_is_left_and_shows_it(launch, project):
    project.session().turn("\n".join(f"row {n}" for n in range(200)))
    app = await launch()
    assert "row 199" not in app.timeline_text()
    QTest.keyClick(app.timeline, Qt.Key.Key_Down)
    QTest.keyClick(app.timeline, Qt.Key.Key_Down)
    assert "Show more (1,416 characters left)" in app.drawn("Show more")
    QTest.keyClick(app.timeline, Qt.Key.Key_Return)
    assert "row 199" in app.timeline_text()


async def test_only_rows_in_sight_are_loaded_and_the_place_holds_as_the_session_grows(launch, project):
    session = project.session()
    for _ in range(120):
        session.turn().reply()
    app = await launch()
    assert len(app.window.conversation.model._messages) < 100
    QTest.keyClick(app.timeline, Qt.Key.Key_End)
    await app.settle()
    row, rect = list(app.timeline.visible_rows())[-1]
    assert row == 359
    assert rect.bottom() < app.timeline.height()

    app.timeline.scroll_to(200, 5)
    session.turn("One more")
    await until(lambda: app.timeline.row_count == 362)
    assert (app.timeline.top_row, app.timeline.top_offset) == (200, 5)


async def test_a_subagents_edits_are_in_the_turn_that_started_it(launch, home):
    install("claude-code-subagent", home)
    app = await launch("8d55611f", 2)
    assert [name for name, *_ in app.diff_files()] == ["README.md", "slugs/core.py", "tests/test_core.py"]
    await app.click("README.md")
    assert app.diff_files() == [("README.md", 1, 1)]
