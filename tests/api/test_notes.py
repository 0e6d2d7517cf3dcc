import hashlib

import pytest

from session_browser.api import Invalid, Reasoning, Text, Todo, TraceStep
from tests.api.support import fill, say


async def test_metadata_maps_strings_to_strings_per_session(store, s):
    for key, value in [("a", "old"), ("a", "new"), ("summary", ""), ("gone", "x"), ("gone", None)]:
        await store.metadata.put(s, key, value)
    assert await store.metadata.all(s) == {"a": "new", "summary": ""}
    assert await store.metadata.get_many(s, ["summary", "gone"]) == {"summary": "", "gone": None}
    assert await store.metadata.get_many(s, []) == {}
    assert await store.metadata.get((await store.sessions.create()).id, "a") is None


async def test_the_graph_context_needs_no_entries_and_survives_their_removal(store, s):
    assert await store.graph_context.get(s) is None
    for text in ("", "{not json"):
        await store.graph_context.put(s, text)
        assert await store.graph_context.get(s) == text
    await fill(store, s)
    await store.turns.delete_all(s)
    assert await store.graph_context.get(s) == "{not json"


async def test_a_trace_step_has_defaults_and_three_required_fields(store, s):
    assert await store.traces.add(s, TraceStep("id", "search", "ok")) == "id"
    for bad in [(" ", "f", "ok"), ("id", "", "ok"), ("id", "f", "\n"), ("id", "f", None)]:
        with pytest.raises(Invalid):
            await store.traces.add(s, TraceStep(*bad))
    assert await store.traces.all(s) == [TraceStep("id", "search", "ok", "", "", "", "", {}, None)]


async def test_trace_steps_keep_their_order_and_are_not_messages(store, s):
    steps = [TraceStep(name, "f", "ok", method_return_value={"n": [n]}) for n, name in enumerate("bab")]
    for step in steps:
        await store.traces.add(s, step)
    assert [await store.traces.all(s, last) for last in (None, 2, 0)] == [steps, steps[1:], []]
    assert (await store.messages.count(s), await store.messages.history(s)) == (0, [])


async def test_todos_are_tidied_once_and_replaced_whole(store, s):
    items = [
        {"id": "z", "content": " one ", "text": "no", "status": "Half done"},
        *("text", None, {"content": " "}, {"id": "empty"}),
        {"id": " ", "text": "two", "status": " "},
        Todo("a", "three", "completed"),
    ]
    first, second, third = todos = await store.todos.replace(s, items)
    assert (first, third) == (Todo("z", "one", "Half done"), items[-1])
    assert (second.id[:5], len(second.id), second.content, second.status) == ("todo-", 41, "two", "pending")
    assert await store.todos.all(s) == await store.todos.all(s) == todos
    await store.todos.replace(s, [])
    assert await store.todos.all(s) == []


async def test_only_chat_channels_are_remembered_after_a_run_but_any_session_on_request(store):
    channels = ["Telegram 1", "discord x", "SLACK #ops"]
    for title in [*channels, "slack", "slacker 1", "my slack 1"]:
        session = await store.sessions.create(title=title)
        await say(store, session.id, "u1 a1")
        assert bool(await store.memory.add(session.id, only_chat_channels=True)) == (title in channels)
    assert len(await store.memory.find()) == 3
    assert (await store.memory.add(session.id)).title == "my slack 1"


async def test_the_exchange_is_the_latest_with_a_usable_prompt_and_reply(store, s):
    async def turn(prompt, *replies):
        await store.messages.append(s, "user", prompt)
        for reply in replies:
            await store.messages.append(s, "assistant", reply)

    await turn("never answered")
    await turn("/help", "the command's reply")
    assert await store.memory.add(s) is None
    assert await store.memory.find() == []
    await turn("older", "older reply")
    await turn(" question ", "draft", [Reasoning("no"), Text(" answer ")], " ", "ENGINE_ERROR: X: y")
    for unusable in [("failed", "ENGINE_ERROR: X: y"), (" /new", "done"), (" ", "what?"), ("waiting",)]:
        await turn(*unusable)
    memory = await store.memory.add(s)
    assert (memory.user_text, memory.assistant_text) == ("question", "answer")


async def test_a_memory_is_stored_once_and_outlives_its_session(store):
    session = await store.sessions.create("s", title="Plan", workspace="/w")
    await say(store, "s", "u1 a1")
    first = await store.memory.add("s")
    assert await store.memory.add("s") == first
    assert (first.key, first.kind) == (hashlib.sha256(b"s:u1:a1").hexdigest(), "chat_exchange")
    assert (first.session_id, first.user_message_id, first.assistant_message_id) == ("s", "u1", "a1")
    assert (first.title, first.workspace, first.project_id) == ("Plan", "/w", session.project_id)
    await say(store, "s", "u2 aÜ")
    second = await store.memory.add("s")
    await store.sessions.delete("s")
    assert await store.memory.find() == [second, first]
    assert await store.memory.find("aü PLAN") == await store.memory.find(limit=1) == [second]
    assert [await store.memory.delete(second.key) for _ in range(2)] == [True, False]
    assert await store.memory.find() == [first]
