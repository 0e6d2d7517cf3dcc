import pytest

from session_browser.api import Store
from tests.agents.rig import Rig, use_scripted_agent


@pytest.fixture
async def rig(tmp_path):
    use_scripted_agent()
    async with Store(tmp_path / "archive.db") as store:
        rig = await Rig.open(store, tmp_path / "project")
        yield rig
        await rig.runs.close()
