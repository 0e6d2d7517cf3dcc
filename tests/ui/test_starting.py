import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from session_browser.ui.app import repair, sample_window
from session_browser.ui.revert.preview import Preview
from session_browser.ui.theme import Colours, theme
from session_browser.ui.window import MainWindow
from tests.ingest.support import ROOT
from tests.revert.builders import tree
from tests.ui.driver import FIXTURES, Driver, apply, install, press, texts, until


def run(*arguments, **environment):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    env = {name: value for name, value in os.environ.items() if name not in unset} | environment
    command = [sys.executable, "-m", "session_browser", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


async def test_with_no_sessions_it_says_where_it_looked_and_opens_a_file(launch_live, home):
    app = await launch_live()
    said = texts(app.window)
    assert "No sessions found" in said
    assert "~/.claude/projects" in said
    assert "~/.codex/sessions" in said

    await press(app.window, "Open a session file…")
    await app.pick(next((FIXTURES / "codex-basic").rglob("*.jsonl")))
    await app.status("1 session added")
    assert not app.window.welcome.isVisible()
    assert "Add a helper that formats cents" in app.timeline_text()


async def test_the_sample_opens_beside_the_archive_and_leaves_it_empty(launch_live):
    app = await launch_live()
    await press(app.window, "Open the sample")

    def other_window():
        shown = (w for w in QApplication.topLevelWidgets() if isinstance(w, MainWindow) and w.isVisible())
        return next((w for w in shown if w is not app.window), None)

    sample = Driver(await until(other_window))
    await until(sample.diff_files)
    folder = Path(sample.window.navigation.scope.view.session.folder)
    assert folder.is_dir()
    sample.window.close()
    await app.settle()
    assert not folder.exists()
    assert app.listed() == []


async def test_revert_really_works_in_the_sample(show, home):
    app = await show(sample_window())
    folder = Path(app.window.navigation.scope.view.session.folder)
    before = tree(folder)
    await press(app.window.changes, "Revert turn 3…")
    await apply(await app.dialog(Preview))
    await app.status("Reverted turn 3")
    assert sum(before[name] != data for name, data in tree(folder).items()) == 2
    assert not list(home.rglob("*.db"))


async def test_an_unreadable_line_is_reported_and_the_rest_is_shown(launch_live, home):
    install("claude-code-basic", home)
    transcript = next(home.glob(".claude/projects/*/*.jsonl"))
    lines = transcript.read_bytes().splitlines(keepends=True)
    transcript.write_bytes(b"".join([*lines[:9], b'{"cut\n', *lines[9:]]))
    app = await launch_live()
    assert "not valid JSON" not in app.window.status.message.text()
    await app.do("File", "Sources")
    await until(lambda: "not valid JSON" in texts(app.window))
    assert app.window.navigation.scope.view.session.turns == 5


async def test_an_archive_from_a_newer_version_is_explained_and_left_alone(launch_live, project):
    project.session().turn()
    project.archive.close()
    with closing(sqlite3.connect(project.archive.path)) as connection:
        connection.execute("PRAGMA user_version = 999")
    stored = project.archive.path.read_bytes()
    app = await launch_live(settle=False)
    await until(lambda: "newer session-browser" in texts(app.window.welcome))
    assert project.archive.path.read_bytes() == stored


async def test_panes_layout_and_session_are_remembered(launch, project):
    project.session(title="Older").turn()
    project.session(title="Newer").turn()
    first = await launch()
    await first.open_session("Older")
    first.choose("View", "Side by Side")
    first.window.splitter.setSizes([340, 400, 638])
    sizes = first.window.splitter.sizes()
    first.window.close()

    second = await launch()
    assert second.window.splitter.sizes()[0] == sizes[0]
    assert second.diff.split
    assert second.window.conversation.title.text() == "Older"


async def test_colours_follow_the_system_unless_one_is_chosen(launch, project):
    project.session().turn()
    app = await launch()

    def background():
        return app.timeline.viewport().grab().toImage().pixelColor(200, 400)

    app.choose("View", "Appearance", "System")
    QApplication.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert background() == Colours.load("dark").surface
    app.choose("View", "Appearance", "Light")
    QApplication.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert (theme.scheme, background()) == ("light", Colours.load("light").surface)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_points_to_the_command_line():
    done = run()
    assert done.returncode == 1
    assert "session-browser --help" in done.stderr


def test_a_screenshot_needs_no_display(home, tmp_path):
    install("claude-code-basic", home)
    done = run("--open", "b2808a9a", "--turn", 3, "--screenshot", tmp_path / "shot.png")
    assert (done.returncode, done.stderr) == (0, "")
    image = QImage(str(tmp_path / "shot.png"))
    column = {image.pixelColor(1400, y).name() for y in range(image.height())}
    assert {Colours.load("light").added_line.name(), Colours.load("light").removed_line.name()} <= column


def test_opening_an_unknown_session_fails_with_its_name(tmp_path):
    done = run("--open", "nope", "--screenshot", tmp_path / "shot.png")
    assert done.returncode == 1
    assert "No session has the id “nope”" in done.stderr


async def test_a_damaged_archive_offers_its_repair(project, launch_live, show):
    project.session().turn("Keep me")
    project.archive.close()
    with (path := project.archive.path).open("r+b") as file:
        file.truncate(path.stat().st_size - 4096)
    app = await launch_live(settle=False)

    await press(app.window.welcome, "Repair the archive")
    await press(await app.dialog(), "Repair")
    await until(app.window.closed.is_set, 3)
    await show.stack.aclose()

    assert app.window.wants_repair
    assert (await repair(path)).startswith("Saved 1 session")


def test_qt_does_not_look_into_the_modules_that_a_running_window_imports(tmp_path):
    (tmp_path / "touchy.py").write_text("def __getattr__(name):\n    print(name)\n    raise AttributeError\n")
    program = f"""
import sys
from session_browser.ui.app import run_with_qt
sys.path.append({str(tmp_path)!r})
async def main():
    import touchy
run_with_qt(main())
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (0, "")
