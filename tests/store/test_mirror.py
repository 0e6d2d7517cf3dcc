from pathlib import Path

import pytest
from msgspec import structs

from session_browser.domain.changes import UNKNOWN, Change, Content, Hunk, Kind, Side
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.messages import MessageKind, Text, ToolCall
from session_browser.domain.records import Batch, EditRecord, MessageRecord, Relation, SessionRecord
from session_browser.store import (
    edits,
    feed,
    maintenance,
    messages,
    mirror,
    sessions,
    sources,
    sql,
    text_index,
)
from session_browser.store.models import Session
from session_browser.store.packing import pack_batch

EXACT = Change("a.txt", Kind.EDIT, Side.of(b"a\r\n", 0o755), Side.of(b"b\r\n", 0o755))


def put(archive, *records):
    batch = Batch()
    for record in records:
        batch.add(record)
    with archive.writing():
        file_id = sources.save(Path("log"), "codex", 1, None, None)
        return mirror.write("codex", records[0].session, pack_batch(batch), file_id)[0]


def said(text, key="m", session="s", kind=MessageKind.PROMPT):
    return MessageRecord(session, key, "t", "user", kind, [Text(text) if isinstance(text, str) else text])


def hits(archive, phrase):
    with archive.writing():
        sql.execute("INSERT INTO message_text (message_text) VALUES ('integrity-check')")
        return sql.scalar(
            "SELECT count(*) FROM message_text(?)", '"' + text_index.spaced(phrase).replace('"', '""') + '"'
        )


def test_the_word_index_and_titles_follow_a_changed_message(archive):
    put(archive, said("red apple"), said("red pear", "other"))
    session = put(archive, said("green apple"))

    assert [hits(archive, phrase) for phrase in ("red", "red apple", "green", "apple")] == [1, 0, 1, 1]
    with archive.reading():
        assert session.title == messages.turn(session, 1).title == "green apple"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [("重试支付请求", "支付"), ("\x1b[31mFAILED\x1b[0m", "failed"), ("a\0after", "after"), ("Café", "cafe")],
)
def test_awkward_text_is_found(archive, text, phrase):
    put(archive, said(ToolCall("Bash", result={"out": [text]}), kind=MessageKind.TOOL))
    assert hits(archive, phrase) == 1


def test_the_feed_names_each_session_that_changed_and_no_other(archive):
    first, second = put(archive, said("a")), put(archive, said("b", session="other"))
    with archive.reading():
        position, changed = feed.since(0)
    assert changed == {first.uid, second.uid}

    put(archive, said("a"))
    put(archive, said("c", session="other"))

    with archive.reading():
        assert feed.since(position) == (feed.latest(), {second.uid})
        assert feed.since(feed.latest()) == (feed.latest(), set())


def test_numbers_too_big_for_the_compact_form_survive(archive):
    call = ToolCall("Count", arguments={"n": 2**80})
    change = Change("a", Kind.EDIT, hunks=(Hunk(2**80, 2**80, (b"+a\n",)),))
    session = put(archive, said(call, kind=MessageKind.TOOL), EditRecord("s", "t", "m", change))
    with archive.reading():
        assert messages.of_turn(session, messages.turn(session, 1).id)[0].parts == [call]
        assert edits.changes(edits.of_turns(session)) == [change]


@pytest.mark.parametrize(
    ("difference", "replaces"),
    [
        ({"before": UNKNOWN}, False),
        ({"before": Side(Content.TEXT, b"a\n"), "after": Side(Content.TEXT, b"b\n")}, False),
        ({"before": Side.of(b"a\r\n")}, False),
        ({"before": Side.of(b"a\n", 0o755)}, True),
        ({"before": UNKNOWN, "after": Side(Content.TEXT, b"c\n")}, False),
        ({"after": Side.of(b"c\r\n", 0o755)}, True),
    ],
)
def test_an_edit_gives_way_to_a_correction_but_not_to_a_vaguer_account(archive, difference, replaces):
    later = structs.replace(EXACT, **difference)
    put(archive, EditRecord("s", "t", "c", EXACT))
    session = put(archive, EditRecord("s", "t", "c", later))
    with archive.reading():
        assert edits.changes(edits.of_turns(session)) == [later if replaces else EXACT]


def test_sessions_that_name_each_other_as_parent_do_not_loop(archive):
    for name, parent in ("ab", "ba", "cc"):
        put(archive, SessionRecord(name, parent=parent, relation=Relation.SUBAGENT), said("x", session=name))
    with archive.reading():
        assert sum(session.parent_id is not None for session in sessions.listing(everything=True)) == 1


def test_a_whole_id_wins_over_a_prefix_and_an_ambiguous_one_is_refused(archive):
    short, long = put(archive, said("x", session="run")), put(archive, said("x", session="run-2"))
    with archive.reading():
        assert [sessions.resolve(name) for name in ("run", "run-", long.uid[:8])] == [short, long, long]
        with pytest.raises(Invalid, match="several"):
            sessions.resolve("ru")
        for name in ("", "%", "r_n", "\udcff"):
            with pytest.raises(NotFound):
                sessions.resolve(name)


def test_the_health_check_names_a_session_whose_text_is_damaged(archive):
    session = put(archive, said("words"))
    with archive.writing():
        sql.execute("UPDATE chunk SET data = substr(data, 1, length(data) - 1)")
        assert maintenance.find_damage() == [f"stored text of session {session.uid} is damaged"]


@pytest.mark.parametrize(
    ("old", "new", "given", "stored"),
    [
        ("/p", "/q", "/p/a.txt", "/p/a.txt"),
        ("/p/sub", "/p", "/p/sub/a.txt", "sub/a.txt"),
        (None, "/p", "/p/a.txt", "a.txt"),
        ("/p", "/q", "a.txt", "a.txt"),
    ],
)
@pytest.mark.parametrize("again", [EXACT, Change("a.txt", Kind.EDIT)], ids=["same", "knowing less"])
def test_edits_follow_a_changed_workspace_and_do_not_double(archive, old, new, given, stored, again):
    for workspace, change in ((old, EXACT), (new, again)):
        edit = EditRecord("s", "t", "c", structs.replace(change, path=given))
        session = put(archive, SessionRecord("s", workspace=workspace), edit)
    with archive.reading():
        assert edits.changes(edits.of_turns(session)) == [structs.replace(EXACT, path=stored)]
        assert maintenance.find_damage() == []


def test_a_sources_archived_flag_is_followed_until_the_user_overrules_it(archive):
    def follow(*flags):
        return [put(archive, SessionRecord("s", archived=flag)).archived for flag in flags]

    assert follow(False, True, None, False, True) == [False, True, True, False, True]
    with archive.writing():
        Session.update(archived=False).execute()
    assert follow(True, False, True) == [False] * 3
