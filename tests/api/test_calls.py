"""What holds for every method."""

import asyncio
import gc
import inspect
import logging
from datetime import datetime, timedelta, timezone

import pytest

from session_browser.api import Busy, Invalid, NotFound, Store, Text, ToolCall, TraceStep
from tests.api.support import locked, said, say


def method(store, name):
    facet, _, name = name.partition(".")
    return getattr(getattr(store, facet), name)


async def test_what_is_missing_is_none_empty_or_false(store):
    for expected, names in [
        (None, "sessions.get sessions.status summaries.get graph_context.get restore_points.delta"),
        (None, "turns.event_id turns.first_event_id turns.next_event_id edits.content qa.get metadata.get"),
        ([], "sessions.children messages.all messages.history messages.context turns.all edits.find"),
        ([], "qa.all qa.latest todos.all traces.all"),
        ({}, "metadata.all"),
        (0, "messages.count turns.truncate_from turns.delete_after turns.delete_all"),
        (False, "sessions.update sessions.delete sessions.clear sessions.unshare sessions.attach"),
        (False, "turns.delete restore_points.rewind restore_points.unrewind memory.delete"),
        (False, "qa.update qa.set_feedback qa.clear_feedback qa.delete"),
    ]:
        for name in names.split():
            parameters = inspect.signature(method(store, name)).parameters.values()
            result = await method(store, name)(
                *["missing" for each in parameters if each.default is each.empty]
            )
            assert (result, type(result)) == (expected, type(expected)), name
    assert await store.turns.remap("missing", {"a": "b"}) is False


async def test_adding_to_an_unknown_session_leaves_no_trace(store):
    assert await store.sessions.update("s", archived=True) is False
    for attempt in [
        store.sessions.share("s"),
        store.sessions.fork("s"),
        store.messages.append("s", "user", "x"),
        store.messages.append_part("s", None, Text("x")),
        store.messages.replace("s", []),
        store.summaries.put("s", "x"),
        store.summaries.summarize("s"),
        store.turns.create("s"),
        store.turns.set_event_id("s", "t", "e"),
        store.restore_points.take("s"),
        store.edits.put("s", "t", "c", "file"),
        store.qa.add("s", "q", "a"),
        store.metadata.put("s", "k", "v"),
        store.todos.replace("s", []),
        store.graph_context.put("s", "x"),
        store.traces.add("s", TraceStep("t", "f", "ok")),
        store.memory.add("s"),
    ]:
        with pytest.raises(NotFound):
            await attempt
    await store.sessions.create("s")
    status = await store.sessions.status("s")
    assert (status.archived, status.shared) == (False, False)


async def test_bad_arguments_are_invalid_and_change_nothing(store, s):
    before, loop = await store.sessions.find(), []
    loop.append(loop)
    for attempt in [
        store.sessions.create(" "),
        store.sessions.create(title=1),
        store.sessions.create(title="\ud800"),
        store.sessions.create(workspace="~\0"),
        store.sessions.get(None),
        store.sessions.get("\ud800"),
        store.sessions.find(limit=-1),
        store.sessions.update(s, archived=None),
        store.messages.append(s, "", "x"),
        store.messages.append(s, "user", None),
        store.messages.append(s, "user", "\ud800"),
        store.messages.append(s, "user", ["x"]),
        store.messages.append(s, "user", [ToolCall("run", arguments=object())]),
        store.messages.append(s, "user", [ToolCall("run", arguments=loop)]),
        store.messages.append(s, "user", "x", time=datetime(2020, 1, 1)),
        store.messages.append(s, "user", "x", time=datetime.min.replace(tzinfo=timezone(timedelta(hours=1)))),
        store.messages.history(s, 10**30),
        store.edits.put(s, "t", "c", "file", after="text"),
        store.edits.put(s, "t", "c", "file", kind="chmod"),
        store.edits.find(s, tool_call_ids="abc"),
        store.metadata.put(s, "key", 1),
        store.turns.remap(s, {"a": ""}),
    ]:
        with pytest.raises(Invalid):
            await attempt
    assert (await store.sessions.find(), await store.turns.all(s)) == (before, [])


def test_bad_settings_are_invalid(path):
    for settings in ({"history_limit": -1}, {"history_limit": "5"}, {"lock_seconds": float("nan")}):
        with pytest.raises(Invalid):
            Store(path, **settings)
    with pytest.raises(Invalid):
        Store("")


async def test_concurrent_calls_lose_nothing(store, s, path):
    await say(store, s, "u1")
    async with Store(path) as other:
        await asyncio.gather(
            *(each.messages.append_part(s, "u1", Text(str(n))) for n, each in enumerate([store, other] * 25))
        )
    assert sorted((await said(store, s)).split()) == sorted(["u1", *map(str, range(50))])


async def test_a_failing_write_spares_those_that_share_its_commit(store, s, path):
    with locked(path):  # so that they queue up
        writes = [store.messages.append(s, "user", text) for text in ("a", "b", "\ud800", "c")]
        writes += [store.messages.append("missing", "user", "x"), store.messages.append(s, "user", "d")]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert (type(results.pop(4)), type(results.pop(2))) == (NotFound, Invalid)
    assert await store.messages.all(s) == results
    assert (await said(store, s), len(await store.turns.all(s))) == ("a b c d", 4)


async def test_a_write_stores_its_arguments_as_they_were_at_the_call(store, s, path):
    arguments = {"paths": ["a"]}
    with locked(path):
        write = store.messages.append(s, "assistant", [ToolCall("run", arguments=arguments)])
        arguments["paths"].append("b")
    assert (await write).parts[0].arguments == {"paths": ["a"]}


async def test_a_call_can_be_awaited_twice_or_made_a_task(store, s):
    call = store.messages.append(s, "user", "once")
    assert await call == await call == await asyncio.create_task(call)
    assert await said(store, s) == "once"


async def test_cancelling_drops_no_write_and_a_failure_that_nobody_saw_is_logged(store, s, path, caplog):
    with pytest.raises(NotFound):
        await store.messages.append("seen", "user", "x")
    with locked(path):
        store.messages.append("unawaited", "user", "x")
        for session_id in (s, "cancelled"):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(store.messages.append(session_id, "user", "kept"), 0.01)
    await store.when_idle()
    assert await said(store, s) == "kept"
    await store.close()
    store.messages.append(s, "user", "late")
    await asyncio.sleep(0)
    gc.collect()
    logged = [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]
    assert sorted(word for word in ("seen", "unawaited", "cancelled", "closed") if word in str(logged)) == [
        *("cancelled", "closed", "unawaited")
    ]


async def test_reads_never_wait_for_a_writer(store, s, path):
    await say(store, s, "u1")
    with locked(path):
        write = store.messages.append(s, "user", "u2")
        async with asyncio.timeout(5), Store(path) as unopened:
            assert await said(store, s) == await said(unopened, s) == "u1"
    await write


async def test_writes_that_cannot_get_the_lock_are_busy_without_each_waiting_in_turn(s, path):
    async with Store(path, lock_seconds=0.1) as store:
        with locked(path):
            writes = [store.messages.append(s, "user", "lost") for _ in range(100)]
            results = await asyncio.wait_for(asyncio.gather(*writes, return_exceptions=True), 5)
        assert {type(result) for result in results} == {Busy}
        await say(store, s, "u1")
        assert await said(store, s) == "u1"
