"""The window follows the agents' files without being asked."""

import json
import shutil
from dataclasses import replace

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from session_browser import settings
from session_browser.ingest.discovery import discover_own
from session_browser.ingest.importer import run_import
from session_browser.store.archive import Archive
from session_browser.ui.timeline.outline import outline
from tests.ingest.support import turn, turns, write
from tests.ui.driver import LEFT, PLAIN, press, texts, until


def transcript(home, name):
    return home / ".claude/projects/shop" / f"{name}.jsonl"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def today(data):
    return data.replace(b"2026-01-01", b"2099-01-01")


def unread(app):
    return sorted(each.source_id for each in app.window.sessions.model.sessions.values() if each.unread)


async def grown_to(app, count):
    await until(lambda: len(app.window.navigation.scope.view.turns) == count)
    await app.settle()


async def test_the_first_session_of_an_agent_appears_though_its_folder_did_not_exist(launch_live, home):
    app = await launch_live()
    assert "No sessions found" in texts(app.window)

    write(transcript(home, "one"), turns(1, prompt="Hello"))

    await until(lambda: app.listed() == ["Hello"])


async def test_a_growing_session_leaves_the_reader_where_they_are_unless_they_are_at_its_end(
    launch_live, home
):
    path = write(transcript(home, "one"), turns(*range(1, 31)))
    app = await launch_live("one", 10)
    place = app.timeline.top_row, app.timeline.top_offset

    append(path, turns(31))
    await grown_to(app, 31)
    assert (app.timeline.top_row, app.timeline.top_offset) == place
    assert app.window.navigation.scope.numbers == (10,)

    app.window.navigation.open("one", 31)
    await app.settle()
    QTest.keyClick(app.timeline, Qt.Key.Key_PageDown)
    append(path, turns(32, 33))
    await grown_to(app, 33)
    assert [row for row, _ in app.timeline.visible_rows()][-1] == app.timeline.row_count - 1
    assert app.diff_files() == [("file33.txt", 1, 0)]


async def test_only_news_is_unread_until_it_is_opened(launch_live, home):
    write(transcript(home, "one"), turns(1, prompt="Open"))
    old = write(transcript(home, "two"), turns(1, session="two", prompt="Old"))
    app = await launch_live("one")
    assert unread(app) == []

    append(old, today(turns(2, session="two")))
    write(transcript(home, "three"), today(turns(1, session="three", prompt="New")))
    append(transcript(home, "one"), today(turns(2)))
    await grown_to(app, 2)
    await until(lambda: unread(app) == ["three", "two"])

    await app.open_session("Old")
    assert unread(app) == ["three"]
    await app.do("View", "Mark All as Read")
    assert unread(app) == []


async def test_a_dropped_file_is_opened_and_never_moved(launch_live, tmp_path):
    app = await launch_live()
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(write(tmp_path / "notes.txt", turns(1, prompt="Dropped"))))])
    offered = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction

    QApplication.sendEvent(app.window, QDragEnterEvent(QPointF(9, 90), offered, dropped, LEFT, PLAIN))
    QApplication.sendEvent(app.window, drop := QDropEvent(QPointF(9, 90), offered, dropped, LEFT, PLAIN))

    await until(lambda: app.window.conversation.title.text() == "Dropped")
    assert drop.dropAction() == Qt.DropAction.CopyAction


async def test_a_home_added_in_settings_is_read_followed_and_listed_among_the_sources(launch_live, tmp_path):
    other = tmp_path / "laptop"
    path = write(transcript(other, "one"), turns(1, prompt="From the laptop") + b"{oops\n")
    app = await launch_live()

    app.choose("File", "Add a Folder to Follow…")
    dialog = await app.dialog()
    await press(dialog, "Add a home…")
    await app.pick(other)
    await until(lambda: not app.window.tasks.is_running("choose"))
    await press(dialog, "Save")
    await until(lambda: app.listed() == ["From the laptop"])
    await app.settle()
    append(path, turns(2))
    await grown_to(app, 2)

    assert json.loads(settings.file().read_bytes()) == {"extra_homes": [str(other)]}
    await app.do("File", "Sources")
    shown = texts(app.window.side.panels["sources"])
    assert f"Found\nClaude Code\n{other}/.claude/projects\n1 file" in shown
    assert f"Not understood\n{path}, line 5\nnot valid JSON" in shown
    assert "~/.codex/sessions" in shown


async def test_a_folder_that_is_deleted_and_made_again_is_still_followed(launch_live, home):
    write(transcript(home, "one"), turns(1, prompt="First"))
    app = await launch_live()

    shutil.rmtree(home / ".claude")
    await until(lambda: app.window.navigation.scope.view.session.sourceless)
    write(transcript(home, "two"), turns(2, session="two", prompt="Second"))

    await until(lambda: app.listed() == ["Second", "First"])


async def test_erased_text_leaves_the_open_timeline(launch, home):
    write(transcript(home, "one"), turns(1, reply="The key is sesame12"))
    app = await launch()
    assert "sesame12" in app.timeline_text()
    await app.window.browser.erase_text("sesame12")
    await until(lambda: "The key is [erased]" in app.timeline_text())


@pytest.mark.parametrize("brief", [False, True])
async def test_a_long_session_that_grows_has_the_rows_of_one_opened_anew(launch, home, tmp_path, brief):
    log = write(transcript(home, "one"), turns(*range(1, 120)))
    app = await launch()
    model = app.window.conversation.model
    model.set_brief(brief)
    for line in (*turn(120), *turn(121)):
        append(log, line)
        with Archive(tmp_path / "archive.db") as archive:
            run_import(archive, discover_own(archive.path))
        await app.window.caught_up()
        await app.settle()
        anew = outline(await app.window.browser.session_view("one"), brief, (), set())
        assert model.outline.kept > 100
        assert replace(model.outline, kept=0) == anew
        assert app.window.conversation.timeline.row_count == len(anew.rows)
