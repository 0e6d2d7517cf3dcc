import shutil
import uuid

import pytest

from session_browser.api import Conflict, GraphElements, Invalid, Text, ToolCall
from tests.api.support import FIXTURES, contents, fill, query, said, say


async def test_an_entry_is_a_turn_of_two_messages(store, s):
    made = await store.qa.add(s, " Why? ", "Because.\n", "")
    assert uuid.UUID(made)
    assert await store.qa.add(s, "q", "a", "context", entry_id="not-a-uuid") == "not-a-uuid"
    with pytest.raises(Conflict):
        await store.qa.add(s, "q", "a", entry_id=made)
    entries = await store.qa.all(s)
    assert [(e.id, e.question, e.answer, e.context) for e in entries] == [
        (made, " Why? ", "Because.\n", None),
        ("not-a-uuid", "q", "a", "context"),
    ]
    assert await store.qa.all(s) == entries
    assert [m.role for m in await store.messages.all(s)] == ["user", "assistant"] * 2


async def test_any_turn_is_an_entry_with_its_last_reply(store, s):
    await say(store, s, "u1 a1 t1 a2 t2")
    assert await store.qa.set_feedback(s, "turn-u1", score=5)
    entry = await store.qa.get(s, "turn-u1")
    assert (entry.question, entry.answer, entry.score) == ("u1", "a2", 5)


async def test_the_latest_entries_come_oldest_first(store, s):
    for name in "lkjihgfedcba":
        await store.qa.add(s, "q", "a", entry_id=name)
    for arguments, expected in [([], "jihgfedcba"), ([2], "ba"), ([0], ""), ([99], "lkjihgfedcba")]:
        assert "".join(entry.id for entry in await store.qa.latest(s, *arguments)) == expected


async def test_each_field_can_be_left_set_or_cleared(store, s):
    await fill(store, s)
    time = (await store.qa.get(s, "b")).time
    values = {
        "context": "c",
        "feedback_text": "f",
        "score": 2,
        "graph_elements": GraphElements(["n"], ["e"]),
        "flags": {"only": [1]},
    }
    assert await store.qa.update(s, "b", question="Q", answer="A", **values)
    for cleared in [*values, None]:
        entry = await store.qa.get(s, "b")
        assert {name: getattr(entry, name) for name in values} == values
        assert (entry.question, entry.answer, entry.time) == ("Q", "A", time)
        if cleared:
            values[cleared] = None
            await store.qa.update(s, "b", **{cleared: None})
    assert await said(store, s) == "a? a! Q A c? c!"


async def test_an_update_without_fields_changes_nothing(store, s):
    await fill(store, s, "a")
    before = await store.sessions.get(s)
    assert await store.qa.update(s, "a")
    assert await store.sessions.get(s) == before


async def test_a_new_answer_keeps_the_calls_beside_it(store, s):
    message = await store.messages.append(s, "assistant", [ToolCall("a"), Text("old"), ToolCall("b")])
    await store.qa.update(s, message.turn_id, answer="new")
    assert (await store.messages.all(s))[0].parts == [ToolCall("a"), Text("new"), ToolCall("b")]


async def test_a_missing_question_or_answer_is_added_within_its_turn(store, s):
    await say(store, s, "a0 u1")
    await store.turns.create(s, "empty")
    await say(store, s, "u3 a3")
    await store.qa.update(s, (await store.qa.all(s))[0].id, question="u0")
    await store.qa.update(s, "turn-u1", answer="a1")
    await store.qa.update(s, "empty", question="u2", answer="a2")
    assert await said(store, s) == "u0 a0 u1 a1 u2 a2 u3 a3"


async def test_an_update_keeps_the_fields_that_we_do_not_know(store, cli, tmp_path):
    source = shutil.copy(FIXTURES / "cognee/cache.db", tmp_path)
    query(source, "UPDATE cache_qa_entries SET payload = json_set(payload, '$.novel', 7)")
    assert cli("import", source).code == 0
    session = next(each for each in await store.sessions.find() if each.message_count)
    before, *_ = await store.qa.all(session.id)
    assert await store.qa.update(session.id, before.id, score=1, flags={})
    after = await store.qa.get(session.id, before.id)
    assert (after.extra["novel"], after.score, after.flags, after.time) == (7, 1, {}, before.time)


async def test_bad_feedback_is_refused(store, s):
    await fill(store, s, "a")
    before = await store.qa.all(s)
    for score in (0, 6, 2.5, "3", True):
        with pytest.raises(Invalid):
            await store.qa.set_feedback(s, "a", score=score)
        with pytest.raises(Invalid):
            await store.qa.update(s, "a", score=score)
    for bad in ({"graph_elements": GraphElements([1])}, {"flags": [1]}, {"flags": {"a": object()}}):
        with pytest.raises(Invalid):
            await store.qa.update(s, "a", answer="changed", **bad)
    assert await store.qa.all(s) == before


async def test_feedback_is_replaced_whole_and_flagged_as_not_applied(store, s):
    await fill(store, s, "a")
    await store.qa.update(s, "a", context="c", flags={"feedback_weights_applied": True, "other": 1})
    flags = {"feedback_weights_applied": False, "other": 1}
    for text, score in [(None, 1), ("good", None), ("best", 5)]:
        assert await store.qa.set_feedback(s, "a", text, score)
        entry = await store.qa.get(s, "a")
        assert (entry.feedback_text, entry.score, entry.flags) == (text, score, flags)
    assert await store.qa.clear_feedback(s, "a")
    entry = await store.qa.get(s, "a")
    assert (entry.feedback_text, entry.score, entry.flags, entry.context) == (None, None, flags, "c")


async def test_an_entry_is_deleted_as_a_turn_and_only_in_its_own_session(store):
    mine, theirs = [(await store.sessions.ensure(user, "chat")).id for user in ("me", "them")]
    await fill(store, mine)
    assert await store.qa.get(theirs, "b") is None
    assert [await store.qa.delete(each, "b") for each in (theirs, mine, mine)] == [False, True, False]
    assert await contents(store, mine) == "a c"
