import logging

import aiohttp
import pytest

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server.hosting import Server
from tests.server.support import TOKEN, Api, Echo


@pytest.fixture(autouse=True)
def _no_outside_token_and_no_logged_error(monkeypatch, caplog):
    monkeypatch.delenv("SESSION_BROWSER_TOKEN", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
async def store(tmp_path, project):
    async with Store(tmp_path / "archive.db") as store:
        await store.sessions.create("chat", workspace=str(project))
        yield store


@pytest.fixture
async def runs(store):
    runs = Runs(store, Echo())
    yield runs
    await runs.close()


@pytest.fixture
async def server(store, runs):
    server = Server(store, runs, port=0, token=TOKEN)
    await server.start()
    yield server
    await server.stop()


@pytest.fixture
async def api(server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with aiohttp.ClientSession(server.url, headers=headers, read_bufsize=2**20) as http:
        yield Api(http)
