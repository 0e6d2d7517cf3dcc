import shutil

import pytest

from session_browser.api import Store
from tests.api.support import FIXTURES
from tests.cli.running import CommandLine


@pytest.fixture
def path(tmp_path):
    return tmp_path / "archive.db"


@pytest.fixture
async def store(path):
    async with Store(path) as store:
        yield store


@pytest.fixture
async def s(store):
    """The id of an empty session."""
    return (await store.sessions.create()).id


@pytest.fixture
def cli(path, capsys):
    return CommandLine(path, capsys)


@pytest.fixture
def transcript(tmp_path):
    (source,) = FIXTURES.glob("claude-code-basic/home/.claude/projects/*/*.jsonl")
    return tmp_path / shutil.copy(source, tmp_path)


@pytest.fixture
async def imported(store, cli, transcript):
    """The id of a session that mirrors a transcript."""
    assert cli("import", transcript).code == 0
    (session,) = await store.sessions.find()
    return session.id
