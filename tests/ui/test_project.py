import sys

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from session_browser.ui.diff.rows import RowKind
from session_browser.ui.revert.preview import Preview
from tests.logs import ClaudeLog
from tests.revert.builders import numbered
from tests.ui.driver import LEFT, apply, press, texts, until
from tests.ui.test_review import comments, keys, rect_of, write


@pytest.fixture
def session(project):
    project.write("a.txt", numbered(30))
    project.commit()
    project.git("config", "user.name", "Me")
    project.git("config", "user.email", "me@example.com")
    return project.session(title="Work").turn("Spell two").write("a.txt", numbered(30, l2="two"))


def labels(app):
    return [[label.text for label in own] for file in app.diff.files for own in file.labels.values()]


async def test_the_working_tree_names_its_authors_follows_the_disk_and_opens_a_turn(launch, project, session):
    app = await launch()
    await keys(app, "Ctrl+4")
    project.write("a.txt", numbered(30, l2="two", l25="mine"))
    await until(lambda: labels(app) == [["Turn 1: Spell two · Work"], ["No recorded turn"]])
    QTest.mouseClick(app.diff.viewport(), LEFT, pos=QPoint(130, rect_of(app, RowKind.HUNK).center().y()))
    await app.settle()
    assert (app.window.navigation.scope.name, labels(app)) == ("turn 1", [["Uncommitted"]])


async def test_marks_comments_and_revert_work_in_the_working_tree(launch, project, session, cli):
    project.write("a.txt", numbered(30, l2="two", l25="mine"))
    app = await launch()
    await keys(app, "Ctrl+4", "Alt+Down")
    await app.keys("Ctrl+K")
    await write(app, "Why?")
    (filed,) = cli.json("comment", "list", session.id)
    cli("comment", "resolve", filed["id"], "--reply", "Because")
    await until(lambda: any(row.comment and row.comment.replies == ("Because",) for row in app.diff.rows))
    assert comments(app) == [("-line 2", "Why?")]

    await keys(app, "Ctrl+M")
    assert app.window.changes.footer.progress.text() == "1 of 1 reviewed"
    await keys(app, "Alt+Down", "Alt+Down")
    await app.keys("Ctrl+Shift+H")
    await apply(await app.dialog(Preview))
    await app.status("Reverted 1 hunk of a.txt")
    assert project.read("a.txt") == numbered(30, l2="two")
    await until(lambda: app.diff.outdated == {"a.txt"})


async def test_a_reviewed_turn_is_committed_and_a_failing_hook_keeps_the_message(launch, project, session):
    project.write(".git/hooks/pre-commit", b"#!/bin/sh\necho no; rm .git/hooks/pre-commit; exit 1\n", 0o755)
    app = await launch()
    await press(app.window.changes, "Mark reviewed")
    await app.status("Every change")
    await press(app.window.changes, "Commit…")
    preview = await app.dialog(Preview)
    assert (preview.message.toPlainText(), app.diff_lines(preview.diff)) == ("Spell two", ["-line 2", "+two"])
    preview.message.setPlainText("My own words")
    await apply(preview)
    await until(lambda: "git commit failed" in texts(app.window))
    await press(await app.dialog(), "Close")
    await apply(await app.dialog(Preview))
    await app.status("Committed turn 1 as")
    name, subject = project.git("log", "-1", "--format=%h%n%s").decode().splitlines()
    assert subject == "My own words"
    await until(lambda: f"Committed {name}" in app.timeline_text() and labels(app) == [[f"Committed {name}"]])


async def test_lost_work_is_shown_as_lost_and_reapplied(launch, project, session):
    project.git("checkout", "a.txt")
    app = await launch()
    await until(lambda: "Lost" in app.timeline_text())
    await press(app.window.changes, "Reapply…")
    await apply(await app.dialog(Preview))
    await app.status("Reapplied turn 1")
    assert project.read("a.txt") == numbered(30, l2="two")


async def test_any_version_of_a_file_is_compared_and_restored(launch, project, session):
    project.session().turn().write("a.txt", numbered(30, l2="TWO"))
    app = await launch()
    await keys(app, "Ctrl+Alt+V")
    panel = app.window.side.versions
    assert [each.name[:10] for each in panel.list.versions.items][:3] == [
        "On disk no",
        "After turn",
        "After turn",
    ]
    panel.list.setCurrentIndex(panel.list.versions.index(2))
    await until(lambda: app.diff_lines(panel.diff) == ["-line 2", "+two"])
    await press(panel, "Restore…")
    await apply(await app.dialog(Preview))
    await app.status("Reverted a.txt to")
    assert project.read("a.txt") == numbered(30, l2="two")


async def test_a_branch_is_copied_for_a_pull_request_and_a_commit_traced(launch, project, session):
    project.git("checkout", "-qb", "work")
    commit = project.commit()
    app = await launch()
    app.choose("Project", "Export for a Pull Request…")
    await app.confirm("Export")
    await app.status("Copied the export")
    assert all(text in QApplication.clipboard().text() for text in ("# work", "Spell two", "+two"))
    app.choose("Project", "Sessions Behind a Commit or Pull Request…")
    await app.answer(commit)
    await app.status("Found 1 turn in 1 session")


@pytest.mark.skipif(sys.platform != "linux", reason="its terminal is a shell script")
async def test_retry_offers_the_sessions_own_agent_before_it_touches_a_file(
    launch, project, home, tmp_path, monkeypatch
):
    (log := ClaudeLog(home, project.root)).prompt("Add a $(file)")
    log.write("new.txt", "new\n")
    (programs := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{programs}:/usr/bin:/bin")
    monkeypatch.setenv("TERMINAL", "terminal")
    for name, script in {
        "terminal": 'exec "$2"',
        "claude": f'printf "%s\\n" "$PWD" "$@" > {tmp_path}/given',
    }.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    app = await launch()
    await app.keys("Ctrl+Alt+R")
    await press(await app.dialog(), "Continue")
    assert project.tree() == {"new.txt": b"new\n"}
    await apply(await app.dialog(Preview))
    await until(lambda: (tmp_path / "given").exists() and (tmp_path / "given").read_text())
    *command, prompt = (tmp_path / "given").read_text().splitlines()
    assert (command, project.tree()) == ([str(project.root), "--resume", log.id], {})
    assert prompt.endswith("in new.txt. Read those again, then: Add a $(file)")
