import asyncio
import sys

from session_browser.agents import set_agent_command
from session_browser.agents.history import MAX_HISTORY_LENGTH, history_prompt
from session_browser.api import Effects, Message, Reasoning, Store, Text
from session_browser.runs.supervisor import NO_RUNNER
from tests.agents.rig import SCRIPTED_AGENT, Rig, eventually, use_scripted_agent
from tests.qt_loop import qt_loop


def call(name, **fields):
    return {"sessionUpdate": "tool_call", "toolCallId": name, **fields}


async def test_thinking_and_text_stream_into_the_session(rig):
    await rig.reply("say Grüße, 世界 🙂")
    parts = [message.parts for message in await rig.store.messages.all("chat")]
    assert parts[1:] == [[Reasoning("Thinking it over.")], [Text("Grüße, 世界 🙂")]]


def test_it_runs_and_stops_on_the_windows_event_loop(tmp_path, qapp):
    async def converse():
        async with Store(tmp_path / "archive.db") as store:
            rig = await Rig.open(store, tmp_path / "project")
            handle = await rig.runs.start("chat", "hang")
            await eventually(rig.said)
            await rig.runs.cancel("chat")
            await rig.rule("edit", "*", "allow")
            return await handle.wait(), await rig.reply("write a.txt hi"), await rig.error("crash")

    use_scripted_agent()
    with asyncio.Runner(loop_factory=qt_loop) as runner:
        stopped, written, crashed = runner.run(converse())
    assert (stopped, written) == ("cancelled", "Written.")
    assert "fell over" in crashed


async def test_the_agent_gets_the_earlier_conversation(rig):
    assert await rig.reply("recall") == "recall"
    await rig.reply("say pelican")
    recalled = await rig.reply("recall")
    assert "[user]\nsay pelican\n\n[assistant]\npelican" in recalled
    assert "Thinking" not in recalled


def test_a_long_conversation_keeps_its_summary_and_its_end_and_says_what_is_left_out():
    said = [Message("user", [Text(f"<{number}>" + "x" * 30_000)]) for number in range(20)]
    prompt = history_prompt([Message("system", [Text("The gist.")]), *said])
    assert len(prompt) < MAX_HISTORY_LENGTH + 1000
    assert all(text in prompt for text in ("The gist.", "for length: 16]", "<16>", "<19>", "Characters left"))
    assert "<15>" not in prompt


async def test_the_agent_works_in_the_project_without_our_token(rig, monkeypatch):
    monkeypatch.setenv("SESSION_BROWSER_TOKEN", "secret")
    assert await rig.reply("env SESSION_BROWSER_TOKEN") == "unset"
    assert await rig.reply("cwd") == str(rig.project.resolve())


async def test_a_request_cannot_name_the_command(rig):
    set_agent_command(None)
    assert await rig.run("say hi", agent_command=SCRIPTED_AGENT, command=SCRIPTED_AGENT) == "error"
    assert NO_RUNNER in (await rig.said())[-1]


async def test_a_relative_command_is_not_looked_for_in_the_project(rig):
    (rig.project / "agent").write_text(f"#!{sys.executable}\n")
    (rig.project / "agent").chmod(0o755)
    set_agent_command(["./agent"])
    assert "command not found" in await rig.error("say hi")


async def test_a_line_of_many_megabytes_arrives_whole(rig):
    assert len(await rig.reply("big 6000000")) == 6_000_000


async def test_tool_calls_and_plans_are_kept(rig):
    output = [{"type": "content", "content": {"type": "text", "text": "ok"}}]
    await rig.steps(
        {"sessionUpdate": "plan", "entries": [{"content": "Old", "status": "pending"}]},
        call("a", kind="execute", title="Run the tests", rawInput={"command": "make\n  test"}),
        call("b", kind="read", status="failed", locations=[{"path": str(rig.project / "x.py")}]),
        call("c", kind="teleport", title="Beam up", status="completed", rawOutput={"n": 1}),
        {"sessionUpdate": "tool_call_update", "toolCallId": "a", "status": "completed", "content": output},
        {"sessionUpdate": "plan", "entries": [{"content": "Test", "status": "in_progress"}]},
    )
    calls = await rig.calls()
    assert [(c.name, c.action, c.summary, c.result, c.failed, c.effects) for c in calls] == [
        ("bash", "run", "make test", "ok", False, Effects.WATCHED),
        ("read", "read", "x.py", None, True, Effects.NONE),
        ("other", "other", "Beam up", {"n": 1}, False, Effects.WATCHED),
    ]
    assert calls[0].arguments == {"command": "make\n  test"}
    assert [(t.content, t.status) for t in await rig.store.todos.all("chat")] == [("Test", "in_progress")]


async def test_a_todo_tool_of_no_kind_is_a_plan_and_no_command(rig):
    todos = {"todos": [{"content": "Greet", "status": "pending"}]}
    await rig.steps(call("a", kind="other", title="todowrite", rawInput=todos, status="completed"))
    assert [(c.name, c.action, c.effects) for c in await rig.calls()] == [("todowrite", "plan", Effects.NONE)]
    assert [todo.content for todo in await rig.store.todos.all("chat")] == ["Greet"]


async def test_stray_lines_and_misshapen_updates_do_no_harm(rig):
    answers = await rig.steps(
        "Loaded cached credentials.",
        '{"id": 2, "error": "no"}',
        '{"method": "session/update", "params": 4}',
        {"sessionUpdate": "from_the_future"},
        {"sessionUpdate": "agent_message_chunk", "content": 4},
        call("a", kind=[], locations=7, title="half \ud83d", rawInput={"text": "\ud83d"}),
        {"method": "terminal/create", "command": "true"},
        {"method": "fs/write_text_file", "path": 4},
    )
    assert [answer["code"] for answer in answers] == [-32601, -32602]
    assert [each.summary for each in await rig.calls()] == ["half ?"]
