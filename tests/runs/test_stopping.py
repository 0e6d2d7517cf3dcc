import asyncio
import sqlite3

import pytest

from session_browser.api import Conflict, Store, ToolCall
from session_browser.runs import RunConflict, Runs
from tests.runs.conftest import Scripted


def slow_to_stop(project, entered, stopping, release):
    async def script(context):
        context.tool(ToolCall("edit", "e", result=""), paths=[str(project / "late.txt")])
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopping.set()
            await release.wait()
            (project / "late.txt").write_bytes(b"late")

    return script


async def edited(store):
    return [edit.path for edit in await store.edits.find("chat")]


@pytest.mark.parametrize("timed_out", [False, True])
async def test_a_stopped_run_keeps_the_session_until_its_edits_are_stored(
    store, runs_of, tmp_path, timed_out
):
    entered, stopping, release = events = [asyncio.Event() for _ in range(3)]
    owner = runs_of(slow_to_stop(tmp_path / "project", *events), run=1 if timed_out else None, grace=60)
    other = runs_of(grace=60)
    handle = await owner.start("chat", "go")
    await entered.wait()
    ending = asyncio.create_task(handle.wait() if timed_out else other.cancel("chat"))
    await stopping.wait()
    with pytest.raises(RunConflict):
        await other.start("chat", "next")
    release.set()
    assert await ending == ("timeout" if timed_out else True)
    assert (await edited(store), await other.active()) == (["late.txt"], [])
    assert await handle.wait() == ("timeout" if timed_out else "cancelled")


@pytest.mark.parametrize(
    "change",
    [
        lambda store, turn: store.restore_points.rewind("chat"),
        lambda store, turn: store.restore_points.unrewind("chat"),
        lambda store, turn: store.sessions.clear("chat"),
        lambda store, turn: store.messages.replace("chat", []),
        lambda store, turn: store.turns.delete("chat", turn),
        lambda store, turn: store.turns.truncate_from("chat", turn),
        lambda store, turn: store.turns.remap("chat", {turn: "other"}),
    ],
)
async def test_turns_cannot_be_taken_from_under_a_run(store, runs_of, change):
    runs = runs_of(lambda context: asyncio.Event().wait())
    await runs.start("chat", "go")
    (turn,) = await store.turns.all("chat")
    with pytest.raises(Conflict, match="Stop it first"):
        await change(store, turn.id)
    assert await store.turns.all("chat") == [turn]
    await runs.cancel("chat")
    await change(store, turn.id)


async def test_a_locked_archive_costs_a_run_neither_words_nor_edits(store, tmp_path):
    locker = sqlite3.connect(tmp_path / "archive.db", isolation_level=None)

    async def script(context):
        locker.execute("BEGIN IMMEDIATE")
        asyncio.get_running_loop().call_later(0.8, locker.close)
        (tmp_path / "project" / "a.txt").write_bytes(b"a")
        context.text("Done.")

    async with Store(tmp_path / "archive.db", lock_seconds=0.1) as impatient:
        runs = Runs(impatient, Scripted(script))
        assert await (await runs.start("chat", "go")).wait() == "completed"
    assert ((await store.messages.all("chat"))[-1].text, await edited(store)) == ("Done.", ["a.txt"])


async def test_a_fork_keeps_what_was_denied_and_nothing_that_was_allowed(store, runs_of):
    permissions = runs_of().permissions
    rules = [
        {"permission": name, "pattern": "*", "action": act}
        for name, act in (("read", "deny"), ("bash", "allow"))
    ]
    await permissions.add_rules("chat", rules)
    fork = await store.sessions.fork("chat")
    assert [await permissions.evaluate(fork.id, name, "x") for name in ("read", "bash")] == ["deny", "ask"]
