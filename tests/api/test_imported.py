import pytest

from session_browser.api import ReadOnly, Text
from tests.api.support import FIXTURES


async def conversation(store, s):
    edits = await store.edits.find(s)
    bodies = [await store.edits.content(s, edit.tool_call_id, edit.path) for edit in edits]
    return await store.messages.all(s), await store.turns.all(s), edits, bodies


async def test_an_imported_conversation_cannot_be_changed(store, imported):
    before = await conversation(store, imported)
    turn = before[1][0].id
    for attempt in [
        store.messages.append(imported, "user", "x"),
        store.messages.append_part(imported, None, Text("x")),
        store.messages.replace(imported, []),
        store.turns.create(imported),
        store.turns.set_event_id(imported, turn, "x"),
        store.turns.delete(imported, turn),
        store.turns.truncate_from(imported, turn),
        store.turns.delete_after(imported, turn),
        store.turns.delete_all(imported),
        store.turns.remap(imported, {turn: "x"}),
        store.edits.put(imported, turn, "call", "file"),
        store.qa.add(imported, "q", "a"),
        store.qa.update(imported, turn, answer="x"),
        store.qa.delete(imported, turn),
        store.restore_points.take(imported),
        store.restore_points.rewind(imported),
        store.restore_points.unrewind(imported),
        store.sessions.clear(imported),
        store.sessions.update(imported, model="x"),
    ]:
        with pytest.raises(ReadOnly, match="Fork it"):
            await attempt
    assert await conversation(store, imported) == before
    assert await store.messages.count(imported) == len(before[0])


async def test_what_the_user_sets_survives_reading_the_source_again(store, imported, cli, transcript):
    turn = (await store.turns.all(imported))[0].id
    await store.sessions.update(imported, title="Mine", archived=True)
    await store.metadata.put(imported, "key", "value")
    await store.qa.set_feedback(imported, turn, "good", 5)
    summary = await store.summaries.put(
        imported, "so far", boundary=(await store.messages.all(imported))[1].id
    )
    todos = await store.todos.replace(imported, [{"content": "mine"}])
    transcript.write_bytes(b"\n" + transcript.read_bytes().replace(b"tally", b"tolly"))
    assert cli("import", transcript).code == 0
    assert any("tolly" in message.text for message in await store.messages.all(imported))
    session = await store.sessions.get(imported)
    assert (session.title, session.archived, session.imported) == ("Mine", True, True)
    assert await store.metadata.get(imported, "key") == "value"
    assert (await store.qa.get(imported, turn)).score == 5
    assert (await store.summaries.get(imported), await store.todos.all(imported)) == (summary, todos)


@pytest.mark.parametrize(
    "source", ["claude-code-subagent/home", "codex-basic/home", "vscode-agent-host", "echo-agent", "tandem"]
)
async def test_a_fork_of_an_import_is_the_same_and_can_change(store, cli, source):
    assert cli("import", FIXTURES / source).code == 0
    for session in await store.sessions.find():
        messages, turns, edits, bodies = await conversation(store, session.id)
        fork = await store.sessions.fork(session.id)
        assert (fork.imported, fork.message_count) == (False, len(messages))
        await store.messages.append(fork.id, "user", "more")
        await store.restore_points.rewind(fork.id)
        assert await conversation(store, fork.id) == (messages, turns, edits, bodies)
        assert await store.messages.history(fork.id, 3) == await store.messages.history(session.id, 3)
