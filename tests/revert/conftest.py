import pytest

from session_browser.store.archive import Archive
from tests.revert.builders import Project


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project", Archive(tmp_path / "data" / "archive.db"))
    yield made
    made.archive.close()
