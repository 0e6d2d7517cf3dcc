from contextlib import ExitStack
from itertools import count

import pytest

from session_browser.store.archive import Archive


@pytest.fixture
def new_archive(tmp_path):
    numbers = count()
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Archive(tmp_path / "archives" / f"{next(numbers)}.db"))


@pytest.fixture
def archive(new_archive):
    return new_archive()
