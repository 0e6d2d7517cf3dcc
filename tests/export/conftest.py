import pytest

from session_browser.store.archive import Archive


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "archive" / "first.db") as opened:
        yield opened


@pytest.fixture
def fresh(tmp_path):
    with Archive(tmp_path / "archive" / "second.db") as opened:
        yield opened
