import pytest

from tests.recorder.acting import Agent
from tests.revert.conftest import project

__all__ = ["agent", "project"]


@pytest.fixture
def agent(project, tmp_path):
    return Agent(project, tmp_path / "transcripts")
