from datetime import UTC, datetime, timedelta

from session_browser.ingest.discovery import discover_own
from session_browser.ingest.importer import run_import
from session_browser.ui.settings import NOTIFY, Preferences
from tests.logs import ClaudeLog
from tests.ui.driver import until


def begun(home, folder, prompt, ago=timedelta(minutes=2)):
    log = ClaudeLog(home, folder, datetime.now(UTC) - ago)
    log.prompt(prompt)
    return log


def rows(app):
    return [item if isinstance(item, str) else item.session.title for item in app.window.sessions.model.items]


async def test_the_list_leads_with_what_needs_the_person(launch, project, home):
    begun(home, project.root, "Testing").call("Bash", command="pytest")
    begun(home, project.root, "Asking").call("AskUserQuestion", questions=[{"question": "Which one?"}])
    begun(home, project.root, "Crashed").record(
        "assistant", "API Error: 500", {"model": "<synthetic>"}, isApiErrorMessage=True
    )
    for prompt, ago in (("Edited", timedelta(minutes=5)), ("Last year", timedelta(days=400))):
        (log := begun(home, project.root, prompt, ago)).write(prompt, "new\n")
        log.reply()
    app = await launch()
    assert rows(app)[:8] == [
        *("Needs you  1", "Asking", "Failed  1", "Crashed"),
        *("Working  1", "Testing", "To review  1", "Edited"),
    ]
    assert rows(app)[9:] == ["Last year"]
    assert "Waiting for you" in app.drawn("Question")
    assert "Which one?" in app.timeline_text()

    await app.open_session("Testing")
    assert "Running" in app.drawn("Run pytest")
    await app.open_session("Edited")
    await app.keys("Ctrl+Shift+K")
    await until(lambda: "To review  1" not in rows(app))


async def test_the_desktop_is_told_when_a_session_needs_the_person(launch, project, home, monkeypatch):
    key = (log := begun(home, project.root, "Pick a database")).call("Bash", command="ls")
    app, told = await launch(), []
    notifier = app.window.follower.notifier
    notifier.settling_seconds, notifier.post = 0, lambda *words: told.append(words)
    monkeypatch.setattr(app.window, "isActiveWindow", lambda: False)

    async def catch_up():
        run_import(project.archive, discover_own(project.archive.path))
        await app.settle()

    log.result(key)
    key = log.call("AskUserQuestion", questions=[{"question": "Which one?"}])
    await catch_up()
    assert await until(lambda: told) == [("Needs you · project", "Pick a database")]

    Preferences().save(**{NOTIFY: "off"})
    log.result(key, "SQLite")
    await catch_up()
    log.reply()
    await catch_up()
    assert len(told) == 1


async def test_a_worktree_is_listed_under_its_repository(launch, project, home, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", str(tmp_path / "2"))
    begun(home, tmp_path / "2", "In a worktree").reply()
    app = await launch()
    assert app.window.sessions.first().project == "project"
