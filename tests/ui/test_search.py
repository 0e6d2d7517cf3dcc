"""Searching all sessions, and finding text in the open one and its diff."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from session_browser.ui.diff.rows import line_text
from session_browser.ui.timeline.items import TextPiece
from tests.ingest.support import turns, write
from tests.ui.driver import press, until

LONG = "".join(f"line {number}\\n" for number in range(3000)) + "the heron lands"


@pytest.fixture
def history(home):
    folder = home / ".claude/projects/shop"
    deep = turns(20).replace(b'"content": "ok"', f'"content": "{LONG}"'.encode())
    write(folder / "one.jsonl", turns(*range(1, 20)) + deep + turns(*range(21, 40)))
    write(
        folder / "two.jsonl", turns(50, session="two", prompt="A heron, " + "a" * 60 + "!", cwd="/work/blog")
    )


def marks_in_sight(app):
    found = []
    for row, rect in app.timeline.visible_rows():
        for piece in app.timeline.block(row).pieces:
            for start, end in piece.matches(app.timeline.matcher) if isinstance(piece, TextPiece) else ():
                if 0 <= rect.top() + piece.top_of(start) < app.timeline.viewport().height():
                    found.append(piece.cursor(start, end).selectedText())
    return found


async def search(app, text):
    await app.keys("Ctrl+Shift+F")
    pane = app.window.sidebar.search
    QTest.keyClicks(pane.text, text)
    await app.settle()
    return pane


async def test_a_hit_opens_its_message_unfolded_at_the_match(launch, history):
    app = await launch("two")
    pane = await search(app, "hero")
    assert [(hit.turn, hit.kind) for hit in pane.results.hits] == [(1, "prompt"), (20, "edit")]

    for _ in range(2):
        QTest.keyClick(pane.text, Qt.Key.Key_Down)
        await app.settle()

    assert app.window.navigation.scope.numbers == (20,)
    assert app.diff_files() == [("file20.txt", 1, 0)]
    assert marks_in_sight(app) == ["hero"]
    await app.click("Show from the start")
    assert "line 0\n" in app.timeline_text()

    await app.keys("Esc")
    assert app.window.sessions.list.isVisible()
    assert app.timeline.matcher is None


async def test_filters_and_more_hits(launch, history):
    app = await launch()
    pane = await search(app, "file")
    assert (pane.summary.text(), len(pane.results.hits)) == ("2 sessions", 4)
    app.window.sessions.projects.setCurrentText("blog")
    await app.settle()
    assert pane.summary.text() == "1 session"

    app.window.sessions.projects.setCurrentIndex(0)
    pane.text.setText("project:bl agent:cla since:")
    assert (pane.isVisible(), len(app.listed())) == (False, 1)
    QTest.keyClicks(pane.text, " herno walrus")
    await app.settle()
    assert pane.summary.text() == "1 session"
    assert pane.notice.text() == "Searched for “heron” in place of “herno”. Not found: walrus."
    await press(pane, "Exact")
    pane.text.setText("e")
    await app.settle()
    assert pane.summary.text() == "The newest 50 hits"
    await press(pane, "Show more")
    await app.settle()
    assert pane.summary.text() == "81 hits"


async def test_a_regular_expression_that_runs_away_can_be_stopped(launch, history):
    app = await launch()
    pane = await search(app, "a")
    await press(pane, "Regex")
    pane.text.setText("(a|aa)+$")
    await press(pane, "Stop")
    await app.settle()
    assert pane.summary.text() == "Stopped at 0 hits"

    pane.text.setText(r"h\w+n l")
    await until(lambda: pane.summary.text() == "1 hit")
    QTest.keyClick(pane.text, Qt.Key.Key_Return)
    await app.settle()
    assert marks_in_sight(app) == ["heron l"]


async def test_find_goes_through_the_sessions_messages_folded_ones_too(launch, history):
    app = await launch("one")
    await app.keys("Ctrl+F")
    bar = app.window.conversation.find_bar
    QTest.keyClicks(bar.text, "file3")
    await app.settle()
    assert (bar.count.text().strip(), app.window.navigation.scope.numbers) == ("1 of 11 messages", (3,))

    QTest.keyClick(bar.text, Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    await app.settle()
    assert (bar.count.text().strip(), app.window.navigation.scope.numbers) == ("11 of 11 messages", (39,))
    assert "file3" in marks_in_sight(app)

    await app.keys("Esc")
    assert not bar.isVisible()


async def test_find_in_the_diff_when_that_has_the_keyboard(launch, history):
    app = await launch("one")
    await app.do("View", "Diff of the Whole Session")
    app.diff.setFocus()
    await app.keys("Ctrl+F")
    bar = app.window.changes.find_bar
    QTest.keyClicks(bar.text, "7")
    await app.settle()
    await app.keys("F3")

    assert bar.count.text().strip() == "2 of 4 lines"
    assert line_text(app.diff.current.cells[0].raw) == "+27"  # files go by name
