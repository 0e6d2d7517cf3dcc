import asyncio
import sys
from datetime import UTC, datetime, timedelta

import pytest

from session_browser.__main__ import main
from session_browser.api import Effects, Invalid, NotFound, Reasoning, Text, ToolCall
from session_browser.runs import RunConflict, RunError
from session_browser.runs.error_codes import code_of

_HOLDER = """
import asyncio, sys
from session_browser.api import Store
from session_browser.runs import Runs
class Slow:
    async def run(self, context):
        print(context.run.id, flush=True)
        await asyncio.sleep(60)
async def main():
    async with Store(sys.argv[1]) as store:
        print(await (await Runs(store, Slow()).start("chat", "go")).wait(), flush=True)
asyncio.run(main())
"""


async def forever(context):
    await asyncio.Event().wait()


async def answer(context):
    context.text("Done.")


async def finished(runs, prompt="go", session="chat"):
    return await (await runs.start(session, prompt)).wait()


async def said(store):
    return [message.text for message in await store.messages.all("chat")]


async def told(runs, run):
    return [(e.type, e.properties.get("status")) for e in await runs.events.of_run(run.id)]


async def holder(tmp_path):
    command = (sys.executable, "-c", _HOLDER, tmp_path / "archive.db")
    child = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    return child, (await child.stdout.readline()).decode().strip()


async def test_text_thinking_calls_and_plans_stream_into_the_session(store, runs_of):
    async def script(context):
        context.thinking("Hm")
        call = context.tool(ToolCall("ls", arguments={"path": "."}))
        context.text("One ")
        await context.plan([{"content": "Look"}])
        context.tool(ToolCall("ls", call, {"path": "."}, result="a.txt"))
        context.text("file.")

    runs = runs_of(script)
    handle = await runs.start("chat", "List")
    assert await handle.wait() == "completed"
    prompt, thought, call, reply = (message.parts[0] for message in await store.messages.all("chat"))
    assert (prompt, thought, call.result, reply) == (
        Text("List"),
        Reasoning("Hm"),
        "a.txt",
        Text("One file."),
    )
    assert [todo.content for todo in await store.todos.all("chat")] == ["Look"]
    events = await told(runs, handle.run)
    assert events[:2] == [("session.run.started", None), ("session.status", "running")]
    assert events[-3:] == [
        ("session.updated", "idle"),
        ("session.status", "idle"),
        ("session.run.finished", "completed"),
    ]


async def test_of_fifty_prompts_at_once_one_runs_and_the_rest_store_nothing(store, runs_of):
    runs = runs_of(forever)
    results = await asyncio.gather(*(runs.start("chat", f"p{n}") for n in range(50)), return_exceptions=True)
    (winner,) = [each for each in results if not isinstance(each, RunConflict)]
    assert {each.active.id for each in results if each is not winner} == {winner.run.id}
    assert len(await said(store)) == 1
    await store.sessions.create("other")
    assert await finished(runs_of(answer), session="other") == "completed"


async def test_a_run_in_another_process_holds_the_session_and_can_be_cancelled(runs_of, tmp_path):
    child, run_id = await holder(tmp_path)
    runs = runs_of(answer)
    with pytest.raises(RunConflict) as conflict:
        await runs.start("chat", "mine")
    assert conflict.value.active.id == run_id
    assert await runs.cancel("chat")
    assert (await child.communicate())[0].strip() == b"cancelled"


async def test_a_run_whose_process_died_times_out_and_frees_the_session(runs_of, tmp_path):
    child, run_id = await holder(tmp_path)
    child.kill()
    await child.communicate()
    assert [run.id for run in await runs_of().active("chat")] == [run_id]
    runs = runs_of(answer, silence=0)
    assert await runs.active("chat") == []
    assert (await runs.events.of_run(run_id))[-1].properties["status"] == "timeout"
    assert await finished(runs_of(answer)) == "completed"


async def test_a_live_run_refreshes_its_activity(runs_of):
    runs = runs_of(forever, heartbeat=0.01)
    await runs.start("chat", "go", client="c", agent="a", profile="p")
    (first,) = await runs.active("chat")
    async with asyncio.timeout(20):
        while (await runs.active("chat"))[0].active_at == first.active_at:
            await asyncio.sleep(0.01)
    assert (first.client, first.agent, first.profile) == ("c", "a", "p")


@pytest.mark.parametrize(("age", "prompts"), [(0, 1), (11, 2)])
async def test_a_prompt_that_was_just_posted_is_not_repeated(store, runs_of, age, prompts):
    await store.messages.append("chat", "user", "go", time=datetime.now(UTC) - timedelta(seconds=age))
    await finished(runs_of(answer))
    assert await said(store) == ["go"] * prompts + ["Done."]


async def test_a_cancelled_run_ends_once_and_its_late_finish_frees_nothing(store, runs_of):
    entered, release = asyncio.Event(), asyncio.Event()

    async def stubborn(context):
        entered.set()
        try:
            await forever(context)
        except asyncio.CancelledError:
            await release.wait()
            context.text("Too late")

    old, new = runs_of(stubborn, grace=0.05), runs_of(forever)
    first = await old.start("chat", "one")
    await entered.wait()
    assert [await old.cancel("chat", name) for name in ("other", first.run.id, None)] == [False, True, False]
    second = await new.start("chat", "two")
    release.set()
    assert await first.wait() == "cancelled"
    assert [status for kind, status in await told(old, first.run) if kind.endswith("finished")] == [
        "cancelled"
    ]
    assert [run.id for run in await new.active()] == [second.run.id]
    assert await said(store) == ["one", "two"]


async def test_deleting_the_session_cancels_its_run(store, runs_of):
    handle = await runs_of(forever).start("chat", "go")
    await store.sessions.delete("chat")
    assert await handle.wait() == "cancelled"


async def test_a_run_that_takes_too_long_ends_with_its_own_code(store, runs_of):
    runs = runs_of(forever, run=0.05)
    handle = await runs.start("chat", "go")
    assert await handle.wait() == "timeout"
    assert (await said(store))[-1].startswith("ENGINE_ERROR: ENGINE_TIMEOUT: ")
    assert (await told(runs, handle.run))[-4:] == [
        ("session.error", None),
        ("session.status", "error"),
        ("session.updated", "error"),
        ("session.run.finished", "timeout"),
    ]


async def test_a_character_split_between_chunks_is_joined(store, runs_of):
    async def script(context):
        for chunk in ("a\ud83d", "\ude00", "\ud83d", "b\ude00"):
            context.text(chunk)

    await finished(runs_of(script))
    assert (await said(store))[-1] == "a😀?b?"


async def test_a_long_error_is_cut_between_characters(store, runs_of):
    async def fail(context):
        raise RunError("429 " + "é" * 600)

    assert await finished(runs_of(fail)) == "error"
    assert (await said(store))[-1] == f"ENGINE_ERROR: RATE_LIMIT_EXCEEDED: 429 {'é' * 496}...<truncated>"


async def test_with_no_runner_the_prompt_is_kept_and_the_error_says_what_to_do(store, runs_of):
    assert await finished(runs_of()) == "error"
    prompt, error = await said(store)
    assert prompt == "go"
    assert error.startswith("ENGINE_ERROR: ENGINE_DISPATCH_FAILED: No agent is set up")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("sh: x: Command Not Found, 429", "OS_MISMATCH"),
        ("os error 32", "ENGINE_DISPATCH_FAILED"),
        ("HTTP 429", "RATE_LIMIT_EXCEEDED"),
        ("port 14290", "ENGINE_DISPATCH_FAILED"),
        ("over the token limit", "CONTEXT_LENGTH_EXCEEDED"),
        ("(403)", "AUTHENTICATION_ERROR"),
        ("Internal Server Error", "PROVIDER_SERVER_ERROR"),
        ("array schema missing items", "TOOL_SCHEMA_INVALID"),
    ],
)
def test_an_error_gets_the_first_code_that_fits(text, code):
    assert code_of(text) == code


async def test_bad_starts_are_refused(runs_of):
    with pytest.raises(NotFound):
        await runs_of(answer).start("nope", "go")
    with pytest.raises(Invalid):
        await runs_of(answer).start("chat", " ")


async def test_each_run_can_be_rewound_and_sees_the_earlier_conversation(store, runs_of):
    async def recall(context):
        context.text(" ".join(message.text for message in await context.history()) or "nothing")

    runs = runs_of(recall)
    await finished(runs, "one")
    await finished(runs, "two")
    assert (await said(store))[-1] == "one nothing"
    assert await store.restore_points.rewind("chat")
    assert await said(store) == ["one", "nothing"]


@pytest.mark.parametrize(("title", "kept"), [("Slack #ops", 1), ("Slacking", 0)])
async def test_a_completed_exchange_of_a_chat_channel_is_remembered(store, runs_of, title, kept):
    await store.sessions.update("chat", title=title)
    await finished(runs_of(answer))
    assert len(await store.memory.find()) == kept


async def test_a_revert_warns_of_a_run_in_the_project_even_between_its_replies(
    store, runs_of, tmp_path, capsys
):
    async def edit(context):
        (tmp_path / "project" / "a.txt").write_bytes(b"one")
        context.tool(ToolCall("write", "w", result=""), paths=[str(tmp_path / "project" / "a.txt")])
        context.text("Done.")

    def warned():
        main(["revert", "chat", "--turn", "1", "--dry-run", "--db", str(tmp_path / "archive.db")])
        return "still seems to be working" in "".join(capsys.readouterr())

    await finished(runs_of(edit))
    await store.sessions.create("other", workspace=str(tmp_path / "project"))
    runs = runs_of(forever)
    await runs.start("other", "go")
    await store.messages.append("other", "assistant", "First, the plan.")
    assert warned()
    await runs.cancel("other")
    assert not warned()


@pytest.mark.parametrize("stopped", [False, True])
async def test_what_a_run_did_to_the_files_reverts_exactly(store, runs_of, tmp_path, stopped):
    project, done = tmp_path / "project", asyncio.Event()
    (project / "a.txt").write_bytes(b"one\r\n")
    (project / "b.txt").write_bytes(b"\xe9")

    async def script(context):
        (project / "a.txt").write_bytes(b"two\r\n")
        context.tool(ToolCall("edit", "e", result=""), paths=[str(project / "a.txt")])
        (project / "b.txt").unlink()
        context.tool(ToolCall("bash", "b", result="", effects=Effects.UNRECORDED))
        done.set()
        await (forever(context) if stopped else answer(context))

    runs = runs_of(script)
    handle = await runs.start("chat", "go")
    await done.wait()
    if stopped:
        await runs.cancel("chat")
    await handle.wait()
    assert {(e.tool_call_id, e.path) for e in await store.edits.find("chat")} == {
        ("e", "a.txt"),
        ("b", "b.txt"),
    }
    assert main(["revert", "chat", "--turn", "1", "--yes", "--db", str(tmp_path / "archive.db")]) == 0
    assert {path.name: path.read_bytes() for path in project.iterdir()} == {
        "a.txt": b"one\r\n",
        "b.txt": b"\xe9",
    }
