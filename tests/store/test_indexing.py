"""The word index is built after the messages are stored, while others may go on writing."""

from session_browser.domain.messages import Text
from session_browser.store import text_index
from tests.store.test_mirror import hits, put, said


def test_a_step_whose_message_has_changed_meanwhile_indexes_nothing_stale(archive):
    with text_index.postponed():
        put(archive, said("red apple"), said("żółta 梨", "other"))
    with archive.reading():
        step = text_index.Step()
    step.prepare()
    put(archive, said("green apple"))
    with archive.writing():
        step.write()
        assert not text_index.is_complete()
        text_index.Step().write()
        assert text_index.is_complete()
    assert [hits(archive, word) for word in ("red", "green", "apple", "zolta", "梨")] == [0, 1, 1, 1, 1]


def test_what_a_step_has_indexed_can_be_removed_again(archive):
    with text_index.postponed():
        put(archive, said("parseHttpHeader naïve\nplain line"))
    with archive.writing():
        text_index.Step().write()
    assert hits(archive, "plain line") == 1
    put(archive, said(Text("other")))
    assert [hits(archive, word) for word in ("parseHttpHeader", "naive", "plain", "other")] == [0, 0, 0, 1]
