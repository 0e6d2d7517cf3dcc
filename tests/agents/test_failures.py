import asyncio
import sys

import pytest

from session_browser.agents import ConfiguredAgent, set_agent_command
from tests.agents.rig import eventually, is_alive, use_scripted_agent

posix = pytest.mark.skipif(sys.platform == "win32", reason="looks at POSIX processes")
_HOST = """
import asyncio, sys
from session_browser.agents import ConfiguredAgent
from session_browser.api import Store
from session_browser.runs import Runs
async def main():
    async with Store(sys.argv[1]) as store:
        await (await Runs(store, ConfiguredAgent()).start("chat", "stubborn")).wait()
asyncio.run(main())
"""


async def test_a_missing_program_is_named(rig):
    set_agent_command(["no-such-agent", "acp"])
    assert "no-such-agent: command not found" in await rig.error("say hi")


async def test_a_missing_project_is_named(rig):
    rig.project.rmdir()
    assert f"folder is missing: {rig.project}" in await rig.error("say hi")


async def test_a_crash_gives_the_exit_code_and_stderr_and_frees_the_session(rig):
    error = await rig.error("crash")
    assert "exited with code 3" in error
    assert error.endswith("The scripted agent fell over.")
    assert await rig.reply("say again") == "again"


@pytest.mark.parametrize(
    ("argument", "prompt", "words"),
    [
        ("login", "say hi", ["AUTHENTICATION_ERROR", "needs a login", "scripted login"]),
        ("future", "say hi", ["version 99"]),
        ("", "garbage", ["not the Agent Client Protocol", "<html>"]),
        ("", "stop max_tokens", ["CONTEXT_LENGTH_EXCEEDED"]),
    ],
)
async def test_an_agent_that_cannot_go_on_ends_the_run_with_the_reason(rig, argument, prompt, words):
    use_scripted_agent(argument)
    error = await rig.error(prompt)
    assert [word for word in words if word not in error] == []


async def test_an_agent_that_never_greets_is_given_up(rig):
    use_scripted_agent("mute")
    rig.runs.runner = ConfiguredAgent(startup=0.3)
    error = await rig.error("say hi")
    assert "did not answer initialize" in error
    assert error.endswith("Waiting for a terminal.")


async def test_silence_ends_a_run_but_waiting_for_a_person_does_not(rig):
    rig.runs.runner = ConfiguredAgent(silence=1)
    assert "said nothing for 1 s" in await rig.error("hang")
    handle = await rig.runs.start("chat", "write a.txt new")
    question = await rig.question()
    await asyncio.sleep(1.3)
    await rig.runs.permissions.reply(question.id, "once")
    assert await handle.wait() == "completed"


async def test_stop_asks_the_agent_first(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIPTED_AGENT_CANCEL_NOTE", str(tmp_path / "note"))
    handle = await rig.runs.start("chat", "hang")
    assert await eventually(rig.said) == ["Working"]
    await rig.runs.cancel("chat")
    assert (await handle.wait(), (tmp_path / "note").exists()) == ("cancelled", True)


@posix
async def test_stop_leaves_nothing_of_an_agent_that_heeds_nothing(rig):
    handle = await rig.runs.start("chat", "stubborn")
    pids = (await eventually(rig.said))[0].split()
    assert list(map(is_alive, pids)) == [True] * 3
    await rig.runs.cancel("chat")
    await handle.wait()
    assert not any(map(is_alive, pids))


@posix
async def test_a_crash_is_noticed_although_a_child_holds_the_pipes(rig):
    assert "exited with code 3" in await rig.error("abandon")
    assert not is_alive((await rig.said())[0])


@posix
async def test_the_agent_does_not_outlive_us_if_we_are_killed(rig, tmp_path):
    host = await asyncio.create_subprocess_exec(sys.executable, "-c", _HOST, tmp_path / "archive.db")
    try:
        pids = (await eventually(rig.said))[0].split()
        await asyncio.sleep(1.2)  # new process groups are looked for twice a second
    finally:
        host.kill()
        await host.wait()

    async def gone():
        return not any(map(is_alive, pids))

    await eventually(gone)
