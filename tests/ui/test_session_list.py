import random
import time

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from session_browser.store.models import Session
from session_browser.ui.sessions.model import SessionModel
from session_browser.ui.sessions.pane import SessionList
from tests.ui.driver import install, texts


async def test_sessions_are_grouped_by_day_newest_first(launch, project):
    project.session(title="Long ago").turn()
    project.clock = int(time.time() * 1000) - 10_000
    project.session(title="Just now").turn().reply()
    app = await launch()
    rows = [item if isinstance(item, str) else item.session.title for item in app.window.sessions.model.items]
    assert rows[:2] == ["Today", "Just now"]
    assert rows[2].endswith("November 2023")
    assert rows[3:] == ["Long ago"]


async def test_children_stand_under_their_parent_and_fold(launch, home, qtmodeltester):
    install("claude-code-subagent", home)
    app = await launch()
    assert app.listed() == ["Harden the slug helper", "  Add tests and docs", "  Harden the slug helper"]
    qtmodeltester.check(app.window.sessions.model)
    await app.open_session("Harden")
    QTest.keyClick(app.window.sessions.list, Qt.Key.Key_Left)
    assert app.listed() == ["Harden the slug helper"]


async def test_filters_combine(launch, project):
    project.session(title="Parser work").turn()
    project.session(title="Parser tests", agent="codex").turn()
    project.session(title="Styling", agent="codex", workspace="/srv/site").turn()
    app = await launch()
    pane = app.window.sessions
    pane.agents.setCurrentText("Codex")
    assert app.listed() == ["Styling", "Parser tests"]
    pane.projects.setCurrentText("site")
    assert app.listed() == ["Styling"]
    pane.text.setFocus()
    QTest.keyClicks(pane.text, "agent:claude")
    assert app.listed() == []
    assert "No session matches" in texts(pane)


async def test_a_session_written_by_another_connection_appears_without_taking_the_selection(launch, project):
    project.session(title="Mine").turn()
    app = await launch()
    project.clock += 90_000_000
    project.session(title="Theirs").turn()
    await app.settle()
    view = app.window.sessions.list
    assert app.listed() == ["Theirs", "Mine"]
    assert view.currentIndex().data().startswith("Mine")
    assert view.rowHeight(1) == view.rowHeight(3) > view.rowHeight(0) == view.rowHeight(2)


def test_rows_keep_their_own_heights_as_the_list_grows_and_shrinks(qtbot):
    view = SessionList(model := SessionModel(), None, None)
    qtbot.addWidget(view)
    chance, day = random.Random(1), 86_400_000
    for size in (8, 3, 0, 12, 5, 9):
        made = [
            Session(id=n + 1, uid=str(n), agent="a", updated_at=(20_000 + chance.randrange(4)) * day)
            for n in range(size)
        ]
        model.update(made, asked={str(n) for n in range(12)})
        heights = {(isinstance(item, str), view.rowHeight(at)) for at, item in enumerate(model.items)}
        assert heights == ({(True, 32), (False, 54)} if size else set())
