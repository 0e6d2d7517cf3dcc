"""Searching by words, by substring and by regular expression."""

import os
import signal
import subprocess
import sys

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from session_browser.domain.changes import Change, Kind, Side
from session_browser.domain.messages import Action, MessageKind, Reasoning, Text, ToolCall
from session_browser.domain.records import Batch, EditRecord, MessageRecord, SessionRecord, TurnRecord
from session_browser.search.hits import search_words
from session_browser.search.query import Mode, Query
from session_browser.search.scan import Job, scan
from session_browser.store import deletion, mirror, sessions, sources, sql
from session_browser.store.archive import Archive
from session_browser.store.filters import SessionFilter
from session_browser.store.packing import pack_batch
from tests.ingest.support import ROOT

DAY = 86_400_000
START = 20_000 * DAY  # 4 October 2024


def put(archive, name, agent, day, records, **details):
    batch = Batch()
    batch.add(SessionRecord(name, workspace=f"/work/{name}", **details))
    for index, (turn, kind, part, *changes) in enumerate(records):
        time = START + day * DAY + index
        batch.add(TurnRecord(name, turn))
        batch.add(MessageRecord(name, f"m{index}", turn, "assistant", MessageKind(kind), [part], time))
        for change in changes:
            batch.add(EditRecord(name, turn, f"m{index}", change, time))
    with archive.writing():
        mirror.write(
            agent, name, pack_batch(batch), sources.save(archive.path.with_name(name), agent, 1, "", None)
        )


def changed(path, before, after):
    return Change(path, Kind.EDIT, Side.of(before), Side.of(after))


@pytest.fixture
def archive(tmp_path):
    edit = {"path": "app/main.py", "old": "old_price", "new": "getUserName()"}
    with Archive(tmp_path / "archive.db") as archive:
        shop = [
            ("1", "prompt", Text("Round the totals, café. 会话浏览器很快")),
            ("1", "thinking", Reasoning("The totals drift because of floats")),
            (
                "1",
                "tool",
                ToolCall("Bash", "a", {"command": "pytest -q"}, "\x1b[31mAssertion\x1b[0mError x => y"),
            ),
            (
                "2",
                "tool",
                ToolCall("Edit", "b", edit, "ok", action=Action.EDIT),
                changed("app/main.py", b"old_price\n", b"getUserName()\n"),
            ),
            (
                "3",
                "tool",
                ToolCall("Bash", "c", {"command": "./gen"}, ""),
                changed("out/rates.txt", b"kept\nstale\n", b"kept\nfresh\n"),
            ),
        ]
        put(archive, "blog", "other", 5, [("1", "text", Text("The round trip of totals"))])
        put(archive, "shop", "first", 0, shop)
        yield archive


def found(archive, text, agent=None, workspace=None, **details):
    query = Query(text, sessions=SessionFilter(agent=agent, workspace=workspace), **details)
    with archive.reading():
        names = {each.uid: each.source_id for each in sessions.listing(everything=True)}
        hits = [] if query.scans else search_words(query)
    hits = list(scan(archive, query)) if query.scans else hits
    return [(names[h.session], h.turn, h.kind, *(h.snippet[slice(*mark)] for mark in h.marks)) for h in hits]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("drift", [("shop", 1, "thinking", "drift")]),
        ('"round the totals"', [("shop", 1, "prompt", "Round the totals")]),
        ("totals round", [("blog", 1, "text", "round", "totals"), ("shop", 1, "prompt", "Round", "totals")]),
        ("floa", [("shop", 1, "thinking", "floa")]),
        ("floa ", []),
        ("dri* floats", [("shop", 1, "thinking", "dri", "floats")]),
        ("pytest -q", [("shop", 1, "tool", "pytest", "q")]),
        ("AssertionError", [("shop", 1, "tool", "AssertionError")]),
        ("old_price", [("shop", 2, "edit", "old_price")]),
        ("getUser", [("shop", 2, "edit", "getUser")]),
        ("app/main.py", [("shop", 2, "edit", "app/main.py")]),
        ("浏览", [("shop", 1, "prompt", "浏览")]),
        ("cafe", [("shop", 1, "prompt", "café")]),
        ("=>", [("shop", 1, "tool", "=>")]),
        ("stale", [("shop", 3, "edit", "stale")]),
        ("rates.txt", [("shop", 3, "edit", "rates.txt")]),
        ("kept", []),
    ],
)
def test_words_are_found_wherever_they_stand(archive, text, expected):
    assert found(archive, text) == expected


@pytest.mark.parametrize(
    ("mode", "text", "expected"),
    [
        (Mode.EXACT, "UserName", [("shop", 2, "edit", "UserName")]),
        (Mode.EXACT, "username(", [("shop", 2, "edit", "UserName(")]),
        (Mode.EXACT, "Username", []),
        (Mode.EXACT, "ionErr", [("shop", 1, "tool", "ionErr")]),
        (Mode.EXACT, "resh", [("shop", 3, "edit", "resh")]),
        (
            Mode.REGEX,
            r"^the \w+ (drift|trip)",
            [("blog", 1, "text", "The round trip"), ("shop", 1, "thinking", "The totals drift")],
        ),
        (Mode.REGEX, "Name(", [("shop", 2, "edit", "Name(")]),
        (Mode.REGEX, "z*", []),
    ],
)
def test_a_scan_finds_substrings_and_patterns(archive, mode, text, expected):
    assert found(archive, text, mode=mode) == expected


@pytest.mark.parametrize("mode", list(Mode))
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["text", "thinking", "prompt"]),
        ({"limit": 1}, ["text"]),
        ({"agent": "first"}, ["thinking", "prompt"]),
        ({"workspace": "/work/blog"}, ["text"]),
        ({"since": START + 1}, ["text", "thinking"]),
        ({"until": START + 1}, ["prompt"]),
        ({"kind": "thinking"}, ["thinking"]),
        ({"file": "main.py"}, []),
    ],
)
def test_filters_narrow_the_hits_which_come_newest_first(archive, mode, filters, expected):
    assert [hit[2] for hit in found(archive, "totals", mode=mode, **filters)] == expected


def test_a_file_alone_lists_its_edits_and_with_text_keeps_to_its_turns(archive):
    assert found(archive, "", file="MAIN.py") == [("shop", 2, "edit", "main.py")]
    assert [hit[:2] for hit in found(archive, "bash", file="out\\rates")] == [("shop", 3)]


def test_a_transcript_of_our_own_run_is_not_found_twice(archive):
    put(archive, "echo", "first", 0, [("1", "text", Text("drift"))], parent="shop", relation="transcript")
    assert [hit[0] for hit in found(archive, "drift")] == ["shop"]


def test_a_deleted_session_is_not_found(archive):
    with archive.writing():
        deletion.delete_session(sessions.resolve("shop"))
        assert sql.scalar("SELECT count(*) FROM edit_text") == 0
    assert found(archive, "drift") == []


@pytest.mark.skipif(os.name == "nt", reason="it needs signals")
def test_a_runaway_expression_ends_when_the_window_has_crashed(archive):
    put(archive, "trap", "first", 9, [("1", "text", Text("a" * 60))])
    put(archive, "first hit", "first", 10, [("1", "text", Text("a!"))])
    job = msgspec.json.encode(Job(os.fsencode(archive.path), Query("(a+)+!", Mode.REGEX)))
    start = "import subprocess as s, sys; c = s.Popen(sys.argv[1:]); print(c.pid, flush=True); c.wait()"
    command = [sys.executable, "-c", start, sys.executable, "-m", "session_browser.search.scan"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as window:
        scanner = int(window.stdout.readline())
        window.stdin.write(job + b"\n")
        window.stdin.flush()
        assert b"a!" in window.stdout.readline()
        window.kill()
        try:
            window.communicate(timeout=15)  # the pipe closes only when the scanner has gone too
        except subprocess.TimeoutExpired:
            os.kill(scanner, signal.SIGKILL)
            raise


def test_a_snippet_is_one_harmless_line_around_the_match(archive):
    put(
        archive,
        "log",
        "first",
        9,
        [("1", "text", Text("filler " * 900 + "😀\x07 a\n\tneedle " + "tail " * 900))],
    )
    with archive.reading():
        (hit,) = search_words(Query("needle"))
    assert hit.snippet.startswith("…needle tail") or hit.snippet.startswith("… needle tail")
    assert (hit.snippet[slice(*hit.marks[0])], hit.snippet[-1]) == ("needle", "…")
    assert len(hit.snippet) < 250


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([*"\"'*:^-+(){}[]\\\0 _.\udcff²é浏", "AND", "NEAR", "text", "totals"])).map(
        "".join
    )
    | st.text()
)
def test_any_text_is_a_valid_query(archive, text):
    for mode in Mode:
        assert len(found(archive, text, mode=mode, file=None)) <= 6


def test_what_a_patch_overwrote_is_found_though_the_patch_does_not_say_it(archive):
    call = ToolCall("apply_patch", "a", "*** Add File: hosts\n+bravo\n", "ok", action=Action.EDIT)
    put(archive, "net", "first", 9, [("1", "tool", call, changed("hosts", b"alpha\n", b"bravo\n"))])
    assert [found(archive, word) for word in ("alpha", "bravo")] == [
        [("net", 1, "edit", "alpha")],
        [("net", 1, "edit", "bravo")],
    ]
