import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest

from session_browser.agents import set_agent_command
from tests.server.support import Api, prompt, texts, until

ROOT = Path(__file__).parents[2]


@asynccontextmanager
async def serving(port=0, **environment):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "session_browser", "serve", "--port", str(port), "--db", "served.db"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
    )
    try:
        async with asyncio.timeout(30):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def line(process):
    return (await process.stdout.readline()).decode().strip()


async def test_it_prints_its_url_then_the_token_it_made(project):
    async with serving() as process:
        url, token = await line(process), (await line(process)).removeprefix("Token: ")
        async with aiohttp.ClientSession(url, headers={"X-Agent-Token": token}) as http:
            api = Api(http)
            assert (await api("POST /session", {"id": "chat"}))["directory"] == str(project)
            assert (
                "No agent is set up" in texts(await api("POST /session/chat/prompt_sync", prompt("hi")))[-1]
            )
        if sys.platform != "win32":
            process.send_signal(signal.SIGINT)
            assert (await process.communicate(), process.returncode) == ((b"", b""), 0)


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGTERM to handle")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
async def test_terminating_it_cancels_its_runs_and_a_given_token_is_never_shown(project, name):
    if signal.getsignal(signal.Signals[name]) is signal.SIG_IGN:
        pytest.skip("ignored, as under nohup")
    set_agent_command([sys.executable, "-c", "import sys; sys.stdin.read()"])
    async with serving(SESSION_BROWSER_TOKEN="given") as process:
        async with aiohttp.ClientSession(await line(process), headers={"X-Agent-Token": "given"}) as http:
            api = Api(http)
            await api("POST /session", {"id": "chat"})
            async with await api.stream(f"/event?runID={await api.start('hi')}") as stream:
                process.send_signal(signal.Signals[name])
                assert (await until(stream, "session.run.finished"))[-1]["properties"][
                    "status"
                ] == "cancelled"
        assert (await process.communicate(), process.returncode) == ((b"", b""), 0)


async def test_a_port_in_use_is_one_line_of_error(server):
    port = server.url.rpartition(":")[2]
    async with serving(port) as process:
        out, error = await process.communicate()
    assert (process.returncode, out, len(error.splitlines())) == (1, b"", 1)
    assert f"Port {port} is in use" in error.decode()


def test_aiohttp_is_loaded_only_when_a_server_starts():
    code = "import sys, session_browser.server.hosting; sys.exit('aiohttp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
