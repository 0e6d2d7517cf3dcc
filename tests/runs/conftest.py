import pytest

from session_browser.api import Store
from session_browser.runs import Runs, Timing


class Scripted:
    """A runner that is one coroutine function."""

    def __init__(self, script):
        self.run = script


@pytest.fixture
async def store(tmp_path):
    (tmp_path / "project").mkdir()
    async with Store(tmp_path / "archive.db") as store:
        await store.sessions.create("chat", workspace=str(tmp_path / "project"))
        yield store


@pytest.fixture
async def runs_of(store):
    made = []

    def make(script=None, **timing):
        made.append(Runs(store, script and Scripted(script), timing=Timing(**timing)))
        return made[-1]

    yield make
    for runs in made:
        await runs.close()
