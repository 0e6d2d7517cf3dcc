import asyncio
import json
import sys

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QPlainTextEdit

from session_browser.api import Store
from tests.ui.driver import find_button, install, press, texts, until

CONVERSATION = ("Session", "Edit the Conversation (Not Files)")
_HOST = """
import asyncio, sys
from session_browser.api import Store
async def main():
    async with Store(sys.argv[1]) as store:
        await store.messages.append("chat", "assistant", "From afar")
asyncio.run(main())
"""


async def chat(store, *questions, session_id="chat", **facts):
    await store.sessions.create(session_id, **facts)
    for question in questions:
        await store.qa.add(session_id, question, f"About {question}", entry_id=question)


async def questions(store, session_id="chat"):
    return [entry.question for entry in await store.qa.all(session_id)]


async def test_what_another_process_writes_appears_in_the_open_window(launch, store, tmp_path):
    await chat(store, "one")
    app = await launch()
    host = await asyncio.create_subprocess_exec(sys.executable, "-c", _HOST, tmp_path / "archive.db")
    assert await host.wait() == 0
    await until(lambda: "From afar" in app.timeline_text())


async def test_a_session_is_created_renamed_shared_and_archived(launch, store):
    app = await launch()
    app.choose("File", "Session Stores", "New Session…")
    await app.answer("Draft")
    await until(lambda: app.window.conversation.title.text() == "Draft")
    app.choose("Session", "Rename…")
    await app.answer("Final")
    await until(lambda: app.listed() == ["Final"])
    (session,) = await store.sessions.find()

    await app.do("File", "Session Stores", "Copy Share Id")
    assert QApplication.clipboard().text() == (await store.sessions.status(session.id)).share_id
    await app.do("File", "Session Stores", "Forget Share Id")
    assert not (await store.sessions.status(session.id)).shared

    await app.do("Session", "Archive")
    assert app.listed() == []
    await app.do("View", "Show Archived Sessions")
    assert app.listed() == ["Final"]
    await app.do("Session", "Unarchive")
    assert not (await store.sessions.get(session.id)).archived


async def test_deleting_asks_first_and_an_import_stays_deleted(launch_live, home):
    install("claude-code-basic", home)
    install("codex-basic", home)
    app = await launch_live("b2808a9a")
    app.choose("Session", "Delete Session…")
    QTest.keyClick(await app.dialog(), Qt.Key.Key_Return)
    await app.settle()
    assert len(app.listed()) == 2

    app.choose("Session", "Delete Session…")
    assert "The agent’s own copy is not touched" in await app.confirm("Delete session")
    assert app.window.conversation.title.text().startswith("Add a helper")
    with next(home.glob(".claude/projects/*/*.jsonl")).open("ab") as transcript:
        transcript.write(b"\n")
    app.choose("File", "Look for New Sessions")
    assert "1 session that you deleted stayed deleted" in await app.status("0 sessions added")
    assert len(app.listed()) == 1


async def test_sessions_are_filtered_and_pruned_by_user(launch, store):
    await chat(store, "kept", session_id="a", user="one")
    await chat(store, "gone", session_id="b", user="two")
    app = await launch()
    app.window.sessions.users.setCurrentText("one")
    assert app.listed() == ["kept"]

    app.choose("File", "Prune Sessions…")
    dialog = await app.dialog()
    assert not find_button(dialog, "Delete sessions").isEnabled()
    dialog.findChild(QComboBox).setCurrentText("two")
    assert "1 session will be deleted." in await app.confirm("Delete sessions")
    assert [session.id for session in await store.sessions.find()] == ["a"]


async def test_a_conversation_is_cut_rewound_and_cleared_without_touching_files(launch, store, project):
    project.write("a.txt", b"new\n")
    await chat(store, "one", "two", "three", workspace=str(project.root))
    await store.edits.put("chat", "two", "call", "a.txt", before=b"old\n", after=b"new\n")
    app = await launch("chat", 2)
    await app.do(*CONVERSATION, "Save a Restore Point")

    app.choose(*CONVERSATION, "Delete This Turn’s Messages…")
    assert "No file in your project changes" in await app.confirm("Delete from conversation")
    assert await questions(store) == ["one", "three"]
    app.choose(*CONVERSATION, "Rewind the Conversation…")
    assert "No file in your project changes" in await app.confirm("Rewind conversation")
    assert "About two" in app.timeline_text()
    await app.do(*CONVERSATION, "Unrewind the Conversation")
    assert "About two" not in app.timeline_text()

    await app.click("Turn 2")
    app.choose(*CONVERSATION, "Delete Messages from This Turn On…")
    await app.confirm("Delete from conversation")
    assert await questions(store) == ["one"]
    app.choose("Session", "Clear Conversation…")
    await app.confirm("Clear conversation")
    assert "This session has no messages." in texts(app.window.conversation)
    assert project.tree() == {"a.txt": b"new\n"}


async def test_an_imported_conversation_is_read_only_but_forks_from_a_turn(launch, home):
    install("claude-code-basic", home)
    app = await launch("b2808a9a", 2)
    assert not app.window.commands.delete_turn.isEnabled()
    assert not app.window.commands.clear.isEnabled()
    await app.do("Session", "Fork from This Turn")
    title = "Use exact decimals for expense totals"
    assert app.listed() == [title, f"  {title} (fork)"]
    assert app.window.navigation.scope.view.session.turns == 2
    assert app.window.commands.delete_turn.isEnabled()

    await app.do("View", "Inspector")
    await press(app.window.side.panels["inspector"], title)
    await until(lambda: app.window.conversation.title.text() == title)


async def test_any_turn_takes_a_score_and_a_comment(launch, home):
    install("codex-basic", home)
    app = await launch()
    app.choose("Session", "Score and Comment on This Turn…")
    dialog = await app.dialog()
    await press(dialog, "4")
    QTest.keyClicks(dialog.findChild(QPlainTextEdit), "Tidy")
    await app.confirm("Save")
    assert "Scored 4 of 5" in app.drawn("Turn 1")
    assert "Turn 1\nTidy\n" in app.timeline_text()


async def test_a_session_is_attached_to_another_folder(launch, store, project):
    await chat(store, "one", workspace="/srv/old")
    app = await launch()
    app.choose("Session", "Attach to Another Folder…")
    await app.pick(project.root)
    await app.status("Attached to")
    assert (await store.sessions.get("chat")).workspace == str(project.root)


async def test_the_archive_is_backed_up_but_never_over_a_file(launch, store, tmp_path):
    await chat(store, "one")
    app = await launch()
    for outcome in ("Backed up to", f"{tmp_path / 'copy.db'} already exists"):
        app.choose("File", "Back Up Archive…")
        await app.pick(tmp_path / "copy.db")
        await app.status(outcome)
    async with Store(tmp_path / "copy.db") as copy:
        assert await questions(copy) == ["one"]


async def test_the_recorder_is_installed_and_removed_from_the_menu(launch_live, home):
    settings = home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text('{"model": "opus"}')
    app = await launch_live()
    app.choose("File", "Record Shell Edits", "Claude Code…")
    assert str(settings) in await app.confirm("Add the hook")
    assert "hook event claude-code" in json.dumps(json.loads(settings.read_text())["hooks"]["Stop"])
    app.choose("File", "Record Shell Edits", "Claude Code…")
    await app.confirm("Remove the hook")
    assert json.loads(settings.read_text()) == {"model": "opus"}
