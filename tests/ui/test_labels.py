import os
import subprocess

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit

from session_browser.domain.annotations import Labels
from session_browser.store import labels, sessions
from tests.ui.driver import find_button, install, until


def label(project, session, starred=False, tags=(), note=""):
    with project.archive.writing():
        stored = sessions.resolve(session.id)
        labels.annotate(stored, tags, note)
        if starred:
            labels.toggle_star(stored)


async def test_a_star_tags_and_a_note_are_set_by_keyboard_and_outlast_the_sessions_growth(launch, project):
    label(project, project.session(title="Other").turn(), tags=["urgent"])
    session = project.session(title="Parser").turn()
    app = await launch()
    await app.keys("Ctrl+S")
    await app.status("Starred “Parser”")
    await app.keys("Ctrl+T")
    dialog = await app.dialog()
    tags, note = dialog.findChild(QLineEdit), dialog.findChild(QPlainTextEdit)
    QTest.keyClicks(tags, "#Bug, bug, ur")
    QTest.keyClick(tags.completer().popup(), Qt.Key.Key_Down)
    QTest.keyClick(tags.completer().popup(), Qt.Key.Key_Tab)
    QTest.keyClicks(note, "Ask <b>Sam</b>")
    await app.confirm("Save")
    session.turn()
    await app.settle()
    assert app.window.navigation.scope.view.session.labels == Labels(
        True, ("Bug", "urgent"), "Ask <b>Sam</b>"
    )
    said = "starred, tagged Bug, urgent, note: Ask <b>Sam</b>"
    assert app.window.sessions.list.currentIndex().data().endswith(said)
    assert app.window.conversation.labels.isVisible()
    assert app.window.conversation.labels.accessibleName() == said
    assert find_button(app.window.conversation, "Unstar")
    await app.do("Session", "Unstar")
    assert find_button(app.window.conversation, "Star")


async def test_the_list_filters_by_star_note_and_tag_and_its_text_matches_them(launch, project):
    label(project, project.session(title="One").turn(), starred=True, tags=["Bug"])
    label(project, project.session(title="Two").turn(), tags=["bug", "ui"], note="Flaky on Windows")
    project.session(title="Three bugs").turn()
    app = await launch()
    pane = app.window.sessions
    assert [text for text, _ in pane.tags.choices] == ["All tags", "Bug", "ui"]
    for text, found in (("flaky", ["Two"]), ("#bug", ["Two", "One", "Three bugs"]), ("", [])):
        pane.text.setText(text)
        await app.settle()
        shown = app.window.sidebar.search.results.model().items
        assert sorted(each.title for each in shown if hasattr(each, "title")) == sorted(found)
    pane.tags.setCurrentText("Bug")
    assert app.listed() == ["Two", "One"]
    pane.only.setCurrentText("Starred")
    assert app.listed() == ["One"]
    pane.only.setCurrentText("With a note")
    assert app.listed() == ["Two"]


async def test_an_unread_session_stays_among_the_unread_while_it_is_being_read(launch, project):
    project.session(title="Old").turn()
    app = await launch()
    project.clock = 4_000_000_000_000
    for title in ("First", "Second"):
        project.session(title=title).turn()
    await app.settle()
    app.window.sessions.only.setCurrentText("Unread")
    await app.open_session("Second")
    assert app.listed() == ["Second", "First"]
    await app.open_session("First")
    assert app.listed() == ["First"]


@pytest.mark.skipif(os.name == "nt", reason="runs sh")
async def test_the_copied_resume_command_runs_the_agent_in_the_project(launch, project, tmp_path):
    (folder := tmp_path / "it's $HOME").mkdir()
    (program := tmp_path / "claude").write_text('#!/bin/sh\nprintf "%s\\n" "$PWD" "$@"\n')
    program.chmod(0o755)
    session = project.session(workspace=str(folder)).turn()
    app = await launch(session.subagent().id)
    await app.keys("Ctrl+Shift+Y")
    assert "this subagent’s parent" in await app.status("Copied")
    command = ["/bin/sh", "-c", QApplication.clipboard().text()]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(folder), "--resume", session.id]


async def test_an_id_that_could_pass_for_an_option_is_not_copied(launch, home):
    install("claude-code-basic", home)
    for file in home.rglob("*.jsonl"):
        file.write_text(file.read_text("utf-8").replace(file.stem, "--yolo"), "utf-8")
        file.rename(file.with_stem("--yolo"))
    QApplication.clipboard().setText("mine")
    app = await launch("--yolo")
    app.choose("Session", "Copy Resume Command")
    await until(lambda: "not safe" in (app.window.failure or ""))
    assert QApplication.clipboard().text() == "mine"
