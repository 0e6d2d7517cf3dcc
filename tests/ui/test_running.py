import asyncio
import re
import shlex
import shutil
import sys
import urllib.request
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from session_browser.agents import agent_command, set_agent_command
from session_browser.runs import Runs
from session_browser.ui import runs
from session_browser.ui.revert.preview import Preview
from tests.revert.builders import tree
from tests.ui.driver import FIXTURES, apply, find_button, install, press, texts, until

AGENT = [sys.executable, str(Path(__file__).parents[1] / "agents/scripted_agent.py")]


@pytest.fixture
async def chat(store, project):
    set_agent_command(AGENT)
    await store.sessions.create("chat", workspace=str(project.root))


async def send(app, prompt):
    box = app.window.conversation.box
    await until(lambda: find_button(box, "Send"))
    box.field.selectAll()
    QTest.keyClicks(box.field, prompt)
    QTest.keyClick(box.field, Qt.Key.Key_Return)
    await until(lambda: not box.field.toPlainText())


async def answered(app, text):
    await until(lambda: text in app.timeline_text() and find_button(app.window.conversation.box, "Send"))
    await app.settle()


async def test_with_no_agent_the_box_explains_and_takes_a_command(launch, store):
    await store.sessions.create("chat")
    app = await launch()
    box = app.window.conversation.box
    assert "Agent Client Protocol" in texts(box)
    assert not find_button(box, "Send").isEnabled()
    await press(box, "Set the agent command…")
    await app.answer(shlex.join(AGENT))
    await until(lambda: find_button(box, "Send").isEnabled())
    assert agent_command() == AGENT


@pytest.mark.usefixtures("chat")
async def test_a_reply_streams_in_and_stop_ends_the_run(launch, store):
    app = await launch()
    await send(app, "hang")
    await until(lambda: "Working" in app.timeline_text())
    await press(app.window.conversation.box, "Stop")
    await app.status("Stopped.")
    assert await Runs(store).active() == []


@pytest.mark.usefixtures("chat")
async def test_stop_is_disabled_while_an_agent_resists_it(launch, store):
    app = await launch()
    await send(app, "stubborn")
    await until(lambda: re.search(r"\d+ \d+ \d+", app.timeline_text()))  # its process ids
    stop = find_button(app.window.conversation.box, "Stop")
    stop.click()
    await until(lambda: stop.isVisible() and not stop.isEnabled())
    await app.status("Stopped.")
    await until(lambda: stop.isEnabled() and not stop.isVisible())


@pytest.mark.usefixtures("chat")
async def test_permission_is_asked_in_line_and_a_plain_no_adds_no_rule(launch, store, project):
    app = await launch()
    box = app.window.conversation.box
    await send(app, "write a.txt hello")
    await press(box, "No")
    await answered(app, "Not allowed.")
    assert (project.tree(), await Runs(store).permissions.rules()) == ({}, [])

    await send(app, "write a.txt hello")
    await press(box, "Allow once")
    await answered(app, "Written.")
    await until(lambda: [name for name, *_ in app.diff_files()] == ["a.txt"])
    await press(app.window.changes, "Revert turn 2…")
    await apply(await app.dialog(Preview))
    await app.status("Reverted turn 2")
    assert project.tree() == {}


@pytest.mark.parametrize("turn", [3, 1])
async def test_revert_and_retry_goes_back_forks_and_offers_the_old_prompt(
    launch, home, store, tmp_path, turn
):
    install("claude-code-basic", home)
    set_agent_command(AGENT)
    states = FIXTURES / "claude-code-basic/states"
    folder = shutil.copytree(states / "5", tmp_path / "tally")
    app = await launch("b2808a9a", turn)
    uid = app.window.navigation.scope.view.session.uid
    asked = [entry.question for entry in await store.qa.all(uid)]
    assert not app.window.conversation.box.isVisible()
    await store.sessions.attach(uid, str(folder))

    app.choose("Session", "Revert and Retry from This Turn…")
    dialog = await app.dialog()
    field = dialog.findChild(QPlainTextEdit)
    assert field.toPlainText() == asked[turn - 1]
    field.setPlainText("recall")
    await press(dialog, "Continue")
    await apply(await app.dialog(Preview))
    await until(lambda: app.window.navigation.scope.view.session.native)
    assert tree(folder) == tree(states / str(turn - 1))
    fork = app.window.navigation.scope.view.session
    assert fork.workspace == str(folder)
    await until(lambda: app.window.navigation.scope.view.session.turns == turn)
    await until(
        lambda: (
            find_button(app.window.conversation.box, "Send")
            and app.window.navigation.scope.view.entries[-1].kind == "text"
        )
    )
    given = (await store.qa.latest(fork.uid, 1))[0].answer
    assert [prompt in given for prompt in asked] == [number < turn for number in range(1, 6)]


async def test_the_server_is_off_until_switched_on(launch, monkeypatch):
    monkeypatch.setattr(runs, "PORT", 0)
    app = await launch()
    assert not app.window.commands.serve.isChecked()
    app.choose("File", "Session Stores", "Serve the HTTP API")
    await press(app.window.status, "Copy token")
    url = texts(app.window.status).split("Serving ")[1].split()[0]
    headers = {
        "Authorization": f"Bearer {QApplication.clipboard().text()}",
        "Content-Type": "application/json",
    }
    request = urllib.request.Request(f"{url}/session", b'{"title": "Over HTTP"}', headers)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    (await asyncio.to_thread(direct.open, request)).close()
    await until(lambda: app.listed() == ["Over HTTP"])

    app.choose("File", "Session Stores", "Serve the HTTP API")
    await until(lambda: "Serving" not in texts(app.window.status))
    with pytest.raises(OSError, match="refused"):
        await asyncio.to_thread(direct.open, request)
