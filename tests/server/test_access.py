import asyncio
import logging
import threading

import aiohttp
import pytest

from session_browser.api import ArchiveError, SessionBrowserError, Store
from session_browser.runs import Runs
from session_browser.server.hosting import Server
from session_browser.server.routes import ROUTES
from tests.server.support import TOKEN, Api, eventually, prompt, until


@pytest.fixture
async def stranger(server):
    async with aiohttp.ClientSession(server.url) as http:
        yield Api(http)


async def test_only_health_needs_no_token(stranger):
    health = await stranger("GET /global/health")
    assert health.pop("version")
    assert health == {"healthy": True, "ready": True, "phase": "ready", "apiTokenRequired": True}
    for route in ROUTES:
        if route.path != "/global/health":
            assert await stranger.code(f"{route.method} {route.path}", status=401) == "AUTH_REQUIRED"


async def test_the_first_token_header_present_counts(stranger):
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    for headers in ({"X-Agent-Token": TOKEN, "X-Tandem-Token": "no"}, {"X-Tandem-Token": TOKEN}, bearer):
        await stranger("GET /session", headers=headers)
    for headers in (
        {"X-Agent-Token": "nö"} | bearer,
        {"X-Tandem-Token": ""} | bearer,
        {"Authorization": TOKEN},
    ):
        await stranger("GET /session", status=401, headers=headers)


async def test_host_and_origin_must_be_loopback(api, server):
    assert server.url.startswith("http://127.0.0.1:")
    for name in (
        "example.test",
        "localhost.example.test",
        "127.0.0.1.example.test:80",
        "localhost@example.test",
    ):
        for headers in ({"Host": name}, {"Origin": f"http://{name}"}, {"Origin": "null"}):
            assert await api.code("GET /global/health", status=403, headers=headers) == "FORBIDDEN"
    for name in ("localhost:3000", "127.0.0.1", "[::1]:8"):
        async with api.http.get("/session", headers={"Host": name, "Origin": f"http://{name}"}) as response:
            assert response.status == 200
            assert not [header for header in response.headers if header.startswith("Access-Control")]


async def test_the_token_is_the_argument_else_the_environment_else_a_new_one(store, runs, monkeypatch):
    assert Server(store, runs).url == "http://127.0.0.1:39731"
    assert len({Server(store, runs).token, Server(store, runs, token="").token} - {""}) == 2
    monkeypatch.setenv("SESSION_BROWSER_TOKEN", "outside")
    assert [Server(store, runs, token=token).token for token in (None, "given")] == ["outside", "given"]


async def test_starting_names_what_stops_it(server, store, runs, tmp_path):
    port = int(server.url.rpartition(":")[2])
    with pytest.raises(SessionBrowserError, match=f"Port {port} is in use"):
        await Server(store, runs, port=port).start()
    with pytest.raises(SessionBrowserError, match="65535"):
        await Server(store, runs, port=70_000).start()
    (tmp_path / "junk.db").write_text("not a database " * 100)
    async with Store(tmp_path / "junk.db") as broken:
        with pytest.raises(ArchiveError):
            await Server(broken, Runs(broken), port=0).start()


async def test_routes_wait_for_the_archive_to_open(store, runs):
    server, opened = Server(store, runs, port=0, token=TOKEN), threading.Event()
    held = [store.engine.read(lambda: opened.wait(10)) for _ in range(2)]
    starting = asyncio.create_task(server.start())
    await eventually(lambda: asyncio.sleep(0, not server.url.endswith(":0")))
    async with aiohttp.ClientSession(server.url, headers={"X-Agent-Token": TOKEN}) as http:
        api = Api(http)
        assert not (await api("GET /global/health"))["ready"]
        assert await api.code("GET /session", status=503) == "ENGINE_STARTING"
        opened.set()
        await asyncio.gather(starting, *held)
        await api("GET /session")
    await server.stop()


async def test_stopping_ends_requests_but_not_the_store_or_its_runs(api, server, runs):
    stream = await api.stream()
    waiting = asyncio.create_task(api("POST /session/chat/prompt_sync", prompt("wait")))
    await until(stream, "session.run.started")
    async with asyncio.timeout(5):
        await server.stop()
        await stream.read()
        with pytest.raises(aiohttp.ClientError):
            await waiting
    assert await runs.active("chat")
    await server.stop()
    await server.start()
    async with aiohttp.ClientSession(server.url, headers={"X-Agent-Token": TOKEN}) as http:
        assert (await Api(http)("GET /session/chat/run"))["active"]


async def test_the_log_has_correlation_ids_and_slow_requests(api, store, caplog):
    caplog.set_level(logging.INFO, "session_browser.server")
    held = [store.engine.read(lambda: threading.Event().wait(0.7)) for _ in range(2)]
    await asyncio.gather(api("GET /session/chat", headers={"X-Tandem-Correlation-Id": "abc"}), *held)
    assert [record.levelname for record in caplog.records if "'abc'" in record.message] == ["INFO", "WARNING"]
