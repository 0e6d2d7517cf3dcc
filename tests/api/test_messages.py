import asyncio
from datetime import UTC, datetime, timedelta, timezone

import pytest

from session_browser.api import (
    Action,
    Attachment,
    Conflict,
    Effects,
    Invalid,
    Message,
    NotFound,
    Reasoning,
    Store,
    Text,
    ToolCall,
)
from tests.api.support import contents, fill, query, said, say, texts, turn_ids

THEN = datetime(2020, 1, 2, 3, 4, 5, 6000, UTC)


async def test_a_message_comes_back_with_its_parts_unchanged(store, s):
    value = {"z": [1, 2.5, None, True, 10**30], "a": {"": "\0 é 🙂"}}
    parts = [
        Reasoning(" hmm "),
        Text(""),
        Attachment("a.png", "image/png", value),
        ToolCall("run", "c1", value, result=value),
        ToolCall("run", error=""),
    ]
    given = [("critic", parts), ("system", []), ("tool", [Text("")])]
    appended = [await store.messages.append(s, *each) for each in given]
    assert await store.messages.all(s) == appended
    assert [(message.role, message.parts) for message in appended] == given
    assert list((await store.messages.all(s))[0].parts[2].data) == ["z", "a"]


async def test_order_is_by_position_and_times_are_kept_to_the_millisecond(store, s):
    local = (THEN + timedelta(microseconds=999)).astimezone(timezone(timedelta(hours=2)))
    for days, name in enumerate("cab"):
        await store.messages.append(s, "user", name, message_id=name, time=local - timedelta(days))
    first = await store.messages.all(s)
    assert [message.id for message in first] == list("cab")
    assert (first[0].time, first[0].time.tzinfo) == (THEN, UTC)
    assert await store.messages.all(s) == first
    assert await store.messages.count(s) == 3


async def test_an_unknown_time_stays_unknown(store, s, path):
    await say(store, s, "u1")
    query(path, "UPDATE message SET time = NULL")
    assert [message.time for message in await store.messages.all(s)] == [None]
    assert [m.time for m in await store.messages.replace(s, await store.messages.all(s))] == [None]


async def test_an_append_moves_updated_and_is_seen_by_another_store(store, s, path):
    before = await store.sessions.get(s)
    await say(store, s, "u1")
    with pytest.raises(Conflict):
        await say(store, s, "u1")
    async with Store(path) as other:
        assert await said(other, s) == "u1"
        assert (await other.sessions.get(s)).updated > before.updated


async def test_a_user_message_opens_a_turn_unless_it_steers_one(store, s):
    roles = ["system", "user", "assistant", "tool", "user"]
    turns = [(await store.messages.append(s, role, role)).turn_id for role in roles]
    turns.append((await store.messages.append(s, "user", "steer", turn_id=turns[1])).turn_id)
    turns.append((await store.messages.append(s, "assistant", "end")).turn_id)
    order = await turn_ids(store, s)
    assert [order.index(turn) for turn in turns] == [0, 1, 1, 1, 2, 1, 2]
    assert [message.turn_id for message in await store.messages.all(s)] == turns


async def test_replacing_swaps_the_whole_list_and_keeps_given_times(store, s):
    await say(store, s, "u1 a1")
    before = await store.sessions.get(s)
    new = await store.messages.replace(s, [Message("user", [Text("q")], time=THEN), Message("assistant", [])])
    assert new == await store.messages.all(s)
    assert (new[0].time, new[0].turn_id) == (THEN, new[1].turn_id)
    assert await turn_ids(store, s) == [new[0].turn_id]
    assert (await store.sessions.get(s)).updated > before.updated
    assert await store.messages.replace(s, []) == await store.turns.all(s) == []
    assert await store.messages.count(s) == 0


async def test_messages_passed_back_keep_their_ids_turns_edits_feedback_and_boundary(store, s):
    await fill(store, s)
    old = await store.messages.all(s)
    await store.summaries.put(s, "so far", boundary=old[5].id)
    kept = old[4:] + old[:2]
    assert await store.messages.replace(s, [Message(m.role, m.parts, m.id) for m in kept]) == kept
    assert await contents(store, s) == "c a"
    assert [entry.score for entry in await store.qa.all(s)] == [4, 4]
    summary = await store.summaries.get(s)
    assert (summary.boundary, summary.covered) == (old[5].id, 2)


async def test_a_turn_stops_quoting_a_prompt_that_was_replaced(store, s, path):
    await say(store, s, "u1 a1")
    await store.restore_points.take(s)
    _, reply = await store.messages.all(s)
    await store.messages.replace(s, [Message("user", [Text("other")], turn_id=reply.turn_id), reply])
    assert query(path, "SELECT title FROM turn") == [("other",)]
    await store.restore_points.rewind(s)
    assert query(path, "SELECT title FROM turn") == [("u1",)]


async def test_a_bad_replacement_changes_nothing(store, s):
    await say(store, s, "u1 a1")
    for bad in [
        Message("user", [], "twice"),
        Message(" ", []),
        Message(None, []),
        Message("user", None),
        Message("user", [Text(1)]),
        Message("user", [], 7),
        Message("user", [], time="today"),
        Message("user", [], turn_id=7),
        Message("user", [], "\ud800"),
    ]:
        with pytest.raises(Invalid):
            await store.messages.replace(s, [Message("user", [], "twice"), bad])
    assert await said(store, s) == "u1 a1"


async def test_a_reader_never_sees_half_a_replacement(store, s):
    await say(store, s, "u1 a1")
    for _ in range(20):
        replacing = store.messages.replace(s, [Message("user", [Text("x")]), Message("tool", [Text("y")])])
        seen = await asyncio.gather(*(said(store, s) for _ in range(5)))
        await replacing
        assert set(seen) <= {"u1 a1", "x y"}


async def test_a_part_goes_to_the_named_message_or_else_the_latest_user_message(store, s):
    await say(store, s, "a0")
    with pytest.raises(NotFound):
        await store.messages.append_part(s, "unknown", Text("x"))
    await say(store, s, "u1 u2 a2")
    assert (await store.messages.append_part(s, "a0", Text("x"))).id == "a0"
    assert (await store.messages.append_part(s, "unknown", Text("y"))).id == "u2"
    assert await said(store, s) == "a0\nx u1 u2\ny a2"


async def merged(store, s, parts, part):
    message = await store.messages.append(s, "assistant", parts)
    await store.messages.append_part(s, message.id, part)
    return (await store.messages.all(s))[-1].parts


async def test_a_tool_part_completes_the_latest_unfinished_call_of_that_tool(store, s):
    open_call, done, other = ToolCall("run"), ToolCall("run", result=0), ToolCall("read")
    failed = ToolCall("run", error="no", action=Action.RUN, effects=Effects.WATCHED)
    assert await merged(store, s, [open_call, open_call, done, other], failed) == [
        *(open_call, failed, done, other)
    ]
    assert await merged(store, s, [done, other], failed) == [done, other, failed]


async def test_a_call_id_decides_which_call_is_completed(store, s):
    one, two, nameless = ToolCall("run", "1"), ToolCall("run", "2"), ToolCall("run")
    result = ToolCall("run", "1", result="ok")
    assert await merged(store, s, [one, two, nameless], result) == [result, two, nameless]
    assert await merged(store, s, [two], result) == [two, result]


async def test_arguments_are_replaced_only_by_fuller_ones(store, s):
    for old, new, replaced in [
        (None, "x", True),
        ({}, {"a": 1}, True),
        ('{"a', {"a": 1}, True),
        ({"a": 1}, {"a": 1, "b": 2}, True),
        ({"a": 1}, {"a": 2, "b": 2}, False),
        ({"a": 1}, {"b": 1, "c": 2}, False),
        ({"a": 1}, "longer text", False),
        ("x", {}, False),
        ({"a": 1}, None, False),
    ]:
        parts = await merged(store, s, [ToolCall("run", None, old)], ToolCall("run", None, new, "ok"))
        assert parts == [ToolCall("run", None, new if replaced else old, "ok")]


async def test_plain_text_is_the_trimmed_text_parts_alone(store, s):
    parts = [Text(" one "), Reasoning("no"), Text(" \n"), ToolCall("no", result="no"), Text("two\n")]
    assert (await store.messages.append(s, "assistant", parts)).text == "one\ntwo"


@pytest.mark.parametrize(
    ("script", "limit", "expected"),
    [
        ("u1 a1 t1", 3, "u1 a1 t1"),
        ("u1 a1", 9, "u1 a1"),
        ("u1 a1", 0, ""),
        ("s1 a1 t1 a2", 2, "a2"),
        ("s1 s2 u1 a1", 3, "s2 u1 a1"),
        ("u1 a1 u2 a2", 2, "u2 a2"),
        ("u1 a1 t1 a2 t2 a3", 4, "u1 a2 t2 a3"),
        ("s1 u1 a1 u2 a2", 3, "u1 u2 a2"),
        ("u1 a1 t1", 2, "u1"),
        ("u1 a1 t1", 1, ""),
    ],
)
async def test_history_is_the_latest_messages_anchored_on_the_first_request(
    store, s, script, limit, expected
):
    await say(store, s, script)
    assert texts(await store.messages.history(s, limit)) == expected
    assert texts(await store.messages.context(s, "t1", limit)) == expected
    assert await said(store, s) == script


async def test_the_anchor_survives_many_appends_and_reopening(store, s, path):
    await say(store, s, "u1")
    await asyncio.gather(*(store.messages.append(s, "assistant", str(number)) for number in range(500)))
    window = await store.messages.history(s)
    assert texts(window).split() == ["u1", *map(str, range(451, 500))]
    await store.close()
    async with Store(path, history_limit=3) as reopened:
        assert await reopened.messages.history(s, 50) == window
    async with Store(path, history_limit=3) as reopened:
        await say(reopened, s, "a1")
        assert texts(await reopened.messages.history(s)) == "u1 499 a1"
        assert len(await reopened.messages.all(s)) == 502


async def test_a_summary_has_a_text_and_a_boundary_that_are_set_separately(store, s):
    await say(store, s, "u1 a1 u2 a2")
    assert await store.summaries.get(s) is None
    summary = await store.summaries.put(s, "first")
    assert (summary.text, summary.boundary, summary.covered, summary.time.tzinfo) == (
        "first",
        None,
        None,
        UTC,
    )
    assert (await store.summaries.put(s, boundary="u2")).text == "first"
    await store.summaries.put(s, "second")
    await say(store, (await store.sessions.create()).id, "u9")
    with pytest.raises(Invalid):
        await store.summaries.put(s, "third", boundary="u9")
    summary = await store.summaries.get(s)
    assert (summary.text, summary.boundary, summary.covered) == ("second", "u2", 3)
    assert await store.summaries.put(s, None, boundary=None) is None


async def test_compaction_deletes_nothing_and_loses_its_boundary_with_that_message(store, s):
    await say(store, s, "u1 a1 u2 a2")
    assert texts((await store.summaries.compacted_history(s)).messages) == "u1 a1 u2 a2"
    await store.summaries.put(s, "so far", boundary="a1")
    compacted = await store.summaries.compacted_history(s)
    assert (compacted.summary.text, texts(compacted.messages)) == ("so far", "u2 a2")
    assert await said(store, s) == "u1 a1 u2 a2"
    await store.turns.delete(s, "turn-u1")
    await say(store, s, "a1")
    compacted = await store.summaries.compacted_history(s)
    assert (compacted.summary.text, compacted.summary.boundary) == ("so far", None)
    assert texts(compacted.messages) == "u2 a2 a1"


async def test_summarizing_quotes_the_last_four_messages_in_order(store, s):
    assert await store.summaries.summarize(s) == "0 messages. There is no text to quote."
    await say(store, s, "u1 a1 u2 a2")
    await store.messages.append(s, "user", [Text("one"), Reasoning("no"), Text("two"), Text("é" * 300)])
    line = await store.summaries.summarize(s)
    assert line == "5 messages. Latest: " + ("a1 u2 a2 one two " + "é" * 300)[:280]
    assert (await store.summaries.get(s)).text == line
    kept = await store.summaries.put(s, "by a model", boundary="a1")
    assert await store.summaries.summarize(s) == line
    assert await store.summaries.get(s) == kept
