import base64
import json
import shutil

from PySide6.QtCore import QBuffer, QIODevice, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from session_browser.api import Attachment, Text
from tests.redis_servers import BILLING, closed_port, running
from tests.ui.driver import FIXTURES, install, press, texts, until


async def test_redis_is_imported_inspected_and_exported_back(launch, tmp_path):
    with running(tmp_path) as source, running(tmp_path) as target:
        app = await launch()
        app.choose("File", "Session Stores", "Open from Redis…")
        await app.answer(source.load_sample().url)
        await app.status("4 sessions added")
        await app.open_session("Who maintains")
        assert "Scored 5 of 5" in app.drawn("Turn 1")
        await app.click("The answer used context, 2 graph nodes, 1 graph edge")
        shown = texts(app.window.side.panels["inspector"])
        for fact in (
            "Billing is maintained by",
            "n-billing, n-payments",
            "Payments --maintains-->",
            "find_owner",
        ):
            assert fact in shown

        app.choose("File", "Session Stores", "Export to Redis, for cognee…")
        await app.answer(target.url)
        await until(lambda: app.window.is_idle)
        assert [item["feedback_score"] for item in target.items(f"agent_sessions:{BILLING}")] == [5, None]


async def test_an_unreachable_server_is_named_without_its_password(launch):
    app = await launch()
    app.choose("File", "Session Stores", "Open from Redis…")
    await app.answer(f"redis://:hunter2@127.0.0.1:{(port := closed_port())}")
    said = await app.status("0 sessions added")
    assert str(port) in said
    assert "hunter2" not in said


async def test_an_encrypted_store_asks_for_its_key_and_does_not_keep_it(launch, home, tmp_path):
    key = json.loads((FIXTURES / "aidaemon/truth.json").read_bytes())["sample_key"]
    shutil.copy(FIXTURES / "aidaemon/encrypted/aidaemon.db", tmp_path)
    app = await launch()
    app.choose("File", "Open Session File…")
    await app.pick(tmp_path / "aidaemon.db")
    await until(lambda: "is encrypted. Its key is used" in texts(app.window))
    await app.answer("wrong")
    await until(lambda: "That key does not open" in texts(app.window))
    await app.answer(key)
    await app.status("2 sessions added")
    await app.open_session("Write me a backup")
    assert "backup.sh.\nSummary of the 4 messages above\nThe user asked" in app.timeline_text()
    app.window.close()
    kept = [path for folder in (home, tmp_path) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in kept if key.encode() in path.read_bytes()] == []


async def test_todos_of_a_transcript_and_metadata_are_in_the_inspector(launch, home, store):
    install("claude-code-basic", home)
    app = await launch()
    await store.metadata.put(app.window.navigation.scope.view.session.uid, "ticket", "<b>42</b>")
    await press(app.window.conversation, "Inspector")
    await app.settle()
    shown = texts(app.window.side.panels["inspector"])
    assert "Document --currency in the README\nin progress" in shown
    assert "ticket\n<b>42</b>" in shown


async def test_summarize_and_the_models_view_of_the_history(launch, store):
    await store.sessions.create("chat")
    said = [await store.messages.append("chat", "assistant" if n else "user", f"m{n}") for n in range(6)]
    app = await launch()
    await app.do("File", "Session Stores", "Summarize")
    assert app.timeline_text().startswith("Summary\n6 messages. Latest: m2 m3 m4 m5")

    await app.do("File", "Session Stores", "What the Model Would See")
    view = app.window.side.panels["model_view"]
    view.limit.setValue(3)
    await app.settle()
    shown = [line for line in texts(view).splitlines() if line[1:].isdigit() or "left out" in line]
    assert shown == ["m0", "3 messages left out here. Nothing is deleted.", "m4", "m5"]

    await store.summaries.put("chat", "So far", boundary=said[3].id)
    await press(view, "After the summary")
    await app.settle()
    assert [line for line in texts(view).splitlines() if line[1:].isdigit() or line == "So far"] == [
        "So far",
        "m4",
        "m5",
    ]
    assert "m3\nSummary of the 4 messages above\nSo far\nm4" in app.timeline_text()


async def test_the_memory_archive_is_searched_and_outlives_its_session(launch, store):
    await store.sessions.create("chat", title="Chat")
    await store.qa.add("chat", "Which port?", "8080")
    await store.memory.add("chat")
    await store.qa.add("chat", "Which host?", "alpha")
    app = await launch()
    await app.do("File", "Session Stores", "Save Latest Exchange to Memory")
    await store.sessions.delete("chat")
    await app.do("File", "Session Stores", "Memory Archive")
    memory = app.window.side.panels["memory"]
    assert {"8080", "alpha"} <= set(texts(memory).splitlines())
    QTest.keyClicks(memory.search, "HOST")
    await app.settle()
    assert "8080" not in texts(memory)
    await press(memory, "Forget…")
    await app.confirm("Forget")
    assert [each.user_text for each in await store.memory.find()] == ["Which port?"]


async def test_an_embedded_image_is_drawn_and_one_named_by_path_is_not(launch, store, tmp_path):
    image, buffer = QImage(60, 40, QImage.Format.Format_RGB32), QBuffer()
    image.fill(Qt.GlobalColor.red)
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    image.save(buffer, "PNG")
    image.save(str(tmp_path / "local.png"))
    embedded = Attachment("shot.png", "image/png", base64.b64encode(buffer.data().data()).decode())
    await store.sessions.create("chat")
    await store.messages.append(
        "chat", "user", [Text("See"), embedded, Attachment("local", "image/png", str(tmp_path / "local.png"))]
    )
    app = await launch()
    drawn = app.timeline.viewport().grab().toImage()
    assert sum(drawn.pixelColor(40, y).name() == "#ff0000" for y in range(drawn.height())) == 40
    await app.click("Attachment local")
    assert str(tmp_path / "local.png") in app.timeline_text()


async def test_turns_without_messages_list_their_edits(launch, project):
    project.load(FIXTURES / "vscode-agent-host")
    app = await launch("dbf4a8b2")
    await app.click("storage.py")
    assert app.diff_notes() == ["Renamed, with its content unchanged."]
