from PySide6.QtWidgets import QRadioButton

from session_browser import settings
from session_browser.revert.plan import RevertRequest
from tests.ui.driver import install, press, texts, until


def choices(dialog):
    return [each.text() for each in dialog.findChildren(QRadioButton)]


async def test_a_host_is_followed_filtered_and_reverted_by_patch(launch_live, devbox, home, tmp_path):
    install("claude-code-basic", devbox.home)
    install("codex-basic", home)
    settings.save(hosts=["ssh://devbox", "ssh://devbox/nowhere"])
    app = await launch_live()
    await app.status("ssh://devbox/nowhere has no folder")
    pane = app.window.sessions
    await until(lambda: len(app.listed()) == 2)
    pane.machines.setCurrentText("devbox")
    (title,) = app.listed()
    await app.open_session(title)
    session = app.window.navigation.scope.view.session
    checkout = home / "src" / session.project
    edited = checkout / app.diff.files[0].change.path
    edited.parent.mkdir(parents=True)
    edited.touch()
    app.window._flow.start(RevertRequest(session.uid, (1, 2)))
    dialog = await app.dialog()
    assert "ran on devbox" in texts(dialog)
    assert choices(dialog)[:2] == [str(checkout), "Save a patch to apply on devbox instead…"]
    dialog.findChildren(QRadioButton)[1].click()
    await press(dialog, "Continue")
    await app.pick(tmp_path / "turn.patch")
    await app.status("Saved. In the project there")
    assert (tmp_path / "turn.patch").read_text().startswith("diff --git")
