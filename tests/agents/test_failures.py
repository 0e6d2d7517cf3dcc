import asyncio
import sys
import time

import pytest

from session_browser.agents import ConfiguredAgent, client, conversation, process, set_agent_command
from tests.agents.rig import eventually, is_alive, use_scripted_agent

posix = pytest.mark.skipif(sys.platform == "win32", reason="looks at POSIX processes")
_HOST = """
import asyncio, sys
from session_browser.agents import ConfiguredAgent
from session_browser.agents.process_tree import ProcessTree
from session_browser.api import Store
from session_browser.runs import Runs
def refresh_and_print(tree, refresh=ProcessTree.refresh):
    alive = refresh(tree)
    print(*tree.groups, flush=True)
    return alive
ProcessTree.refresh = refresh_and_print
async def main():
    async with Store(sys.argv[1]) as store:
        await (await Runs(store, ConfiguredAgent()).start("chat", "stubborn")).wait()
asyncio.run(main())
"""


class Clock:
    """Stands in for the `time` module, and can be put forward."""

    sleep = staticmethod(time.sleep)

    def __init__(self):
        self.offset = 0
        self.readings = 0

    def monotonic(self):
        self.readings += 1
        return time.monotonic() + self.offset


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (client, conversation, process):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def short_waits(monkeypatch):
    """For agents that will not end by themselves, so that waiting for them shows nothing."""
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.05)
    monkeypatch.setattr(conversation, "_CANCEL_SECONDS", 0.05)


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
async def test_an_agent_that_cannot_go_on_ends_the_run_with_the_reason(
    rig, short_waits, argument, prompt, words
):
    use_scripted_agent(argument)
    error = await rig.error(prompt)
    assert [word for word in words if word not in error] == []


async def test_an_agent_that_never_greets_is_given_up(rig, clock, short_waits):
    use_scripted_agent("mute")
    rig.runs.runner = ConfiguredAgent(startup=100)
    failing = asyncio.create_task(rig.error("say hi"))

    async def has_started():
        return (rig.project / "started").exists() and clock.readings > 3  # by then it is polling

    await eventually(has_started)
    clock.offset = 101
    error = await failing
    assert "did not answer initialize" in error
    assert error.endswith("Waiting for a terminal.")


async def test_silence_ends_a_run(rig, clock):
    rig.runs.runner = ConfiguredAgent(silence=100)
    failing = asyncio.create_task(rig.error("hang"))
    await eventually(rig.said)
    clock.offset = 101
    assert "said nothing for 100 s" in await failing


async def test_waiting_for_a_person_is_not_silence(rig, clock):
    rig.runs.runner = ConfiguredAgent(silence=100)
    handle = await rig.runs.start("chat", "write a.txt new")
    question = await rig.question()
    clock.offset, clock.readings = 101, 0

    async def was_checked():
        return clock.readings >= 2

    await eventually(was_checked)
    await rig.runs.permissions.reply(question.id, "once")
    assert await handle.wait() == "completed"


async def test_stop_asks_the_agent_first(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIPTED_AGENT_CANCEL_NOTE", str(tmp_path / "note"))
    handle = await rig.runs.start("chat", "hang")
    assert await eventually(rig.said) == ["Working"]
    await rig.runs.cancel("chat")
    assert (await handle.wait(), (tmp_path / "note").exists()) == ("cancelled", True)


@posix
async def test_stop_kills_an_agent_that_ignores_signals_and_its_children(rig, short_waits):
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
    host = await asyncio.create_subprocess_exec(
        sys.executable, "-c", _HOST, tmp_path / "archive.db", stdout=asyncio.subprocess.PIPE
    )
    try:
        pids = (await eventually(rig.said))[0].split()
        async with asyncio.timeout(20):
            async for known_groups in host.stdout:
                if pids[-1] in known_groups.decode().split():  # the child in a group of its own
                    break
    finally:
        host.kill()
        await host.communicate()

    async def gone():
        return not any(map(is_alive, pids))

    await eventually(gone)
