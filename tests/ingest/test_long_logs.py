"""A long log's new line shows at once, and the look for a rewrite follows."""

import pytest

from session_browser.ingest import importer
from session_browser.store import messages, sessions
from tests.ingest.support import take_in, turns, write

LATER = turns(*range(2, 12))


@pytest.fixture(autouse=True)
def _every_log_is_long(monkeypatch):
    monkeypatch.setattr(importer, "_LONG_LOG_BYTES", 0)


def titles(archive):
    with archive.reading():
        return [turn.title for turn in messages.turns(sessions.listing()[0])]


def test_a_rewrite_far_above_the_end_is_seen_by_the_next_full_import(archive, tmp_path):
    take_in(archive, log := write(tmp_path / "one.jsonl", turns(1, prompt="Before") + LATER))
    for last in (13, 14):
        write(log, turns(1, prompt="Behind") + LATER + turns(*range(12, last)))
        assert take_in(archive, log, partial=True).updated == 1
        assert (titles(archive)[0], len(titles(archive))) == ("Before", last - 1)
    assert take_in(archive, log).updated == 1
    assert titles(archive)[0] == "Behind"
    assert take_in(archive, log).unchanged == 1


@pytest.mark.parametrize("rest", [LATER + turns(12), b""])
def test_a_rewrite_that_moves_the_end_is_seen_at_once(archive, tmp_path, rest):
    take_in(archive, log := write(tmp_path / "one.jsonl", turns(1, prompt="Before") + LATER))
    write(log, turns(1, prompt="Longer than before") + rest)
    assert take_in(archive, log, partial=True).problems == []
    assert titles(archive)[0] == "Longer than before"
