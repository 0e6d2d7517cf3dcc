import json
import os
import shutil
from itertools import permutations

import pytest

from session_browser.export.formats import export_to_file
from session_browser.ingest import read_ahead
from session_browser.readers import contract, registry
from session_browser.revert.apply import apply_plan
from session_browser.revert.plan import RevertRequest
from session_browser.revert.request import plan_revert
from session_browser.store import edits, messages, sessions, sources, turn_summaries
from session_browser.store.models import Session
from tests.ingest.support import (
    contents,
    copy_home,
    long_log,
    session_of,
    take_in,
    turn,
    turns,
    turns_of,
    write,
)


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "logs" / "one.jsonl", turns(1, 2, 3))


@pytest.fixture
def upgrade_readers(monkeypatch):
    def upgrade():
        for reader in registry.readers():
            monkeypatch.setattr(reader, "version", reader.version + 1)

    return upgrade


def vanished(archive):
    return [turn.number for turn in turns_of(archive) if turn.vanished]


def stored_problems(archive):
    with archive.reading():
        return sources.problems()


@pytest.mark.parametrize("name", ["claude-code-subagent", "codex-subagent"])
def test_subagents_and_forks_find_their_parent_in_any_order(name, tmp_path, archive, new_archive):
    home = copy_home(name, tmp_path)
    take_in(archive, home=home)
    with archive.reading():
        family = {session.relation: session for session in sessions.listing(everything=True)}
        parent, subagent = family[None], family["subagent"]
        assert subagent.parent_id == family["fork"].parent_id == parent.id
        theirs = [edit for edit in edits.of_turns(parent) if edit.session_id == subagent.id]
        assert len(theirs) == subagent.edits > 0
        assert {edit.turn_id for edit in theirs} == {messages.turns(subagent)[0].parent_turn_id}
        assert parent.edits == len(edits.of_turns(parent))
    expected = contents(archive)

    files = [file for file in home.rglob("*.jsonl") if file.name != "history.jsonl"]
    for order in permutations(files):
        for age, file in enumerate(order):
            os.utime(file, (1000 - age,) * 2)  # the newest is read first
        take_in(other := new_archive(), home=home)
        assert contents(other) == expected


def test_an_append_updates_its_session_alone(archive, log):
    write(log.with_name("two.jsonl"), turns(1, session="two"))
    take_in(archive, log.parent)
    write(log, turns(1, 2, 3, 4))
    progress = []

    report = take_in(archive, log.parent, progress=progress.append)

    assert (report.added, report.updated, report.unchanged) == (0, 1, 1)
    assert [step.total for step in progress] == [1]
    assert session_of(archive).turns == 4


@pytest.mark.parametrize(("kept", "lost"), [((1,), [2, 3]), ((1, 3), [2]), ((2, 3, 4), [1]), ((), [1, 2, 3])])
def test_turns_that_leave_their_source_stay_in_place_marked(archive, tmp_path, kept, lost):
    log = write(tmp_path / ".claude/projects/shop/one.jsonl", turns(1, 2, 3))
    take_in(archive, home=tmp_path)
    write(log, turns(*kept))

    assert take_in(archive, home=tmp_path).updated == 1

    assert vanished(archive) == lost
    assert [turn.title for turn in turns_of(archive)] == [f"Prompt {n}" for n in sorted({1, 2, 3, *kept})]
    assert session_of(archive).edits == len({1, 2, 3, *kept})


def test_a_source_caught_while_being_rewritten_loses_nothing(archive, log):
    take_in(archive, log)
    before = contents(archive)
    write(log, turns(1) + b"".join(turn(2)[:2]))
    take_in(archive, log)
    assert vanished(archive) == [3]

    write(log, turns(1, 2, 3))
    take_in(archive, log)

    assert contents(archive) == before


def test_what_turns_up_in_the_middle_takes_its_place_there(archive, log):
    take_in(archive, write(log, turns(1, 3)))
    take_in(archive, write(log, turns(1, 2, 3)))
    with archive.reading():
        paths = [edit.path for edit in edits.of_turns(sessions.resolve("one"))]
    assert paths == ["file1.txt", "file2.txt", "file3.txt"]
    assert [turn.title for turn in turns_of(archive)] == ["Prompt 1", "Prompt 2", "Prompt 3"]


def test_a_session_outlives_its_files_and_says_so(archive, tmp_path):
    home = copy_home("claude-code-bytes", tmp_path)
    (uid,) = take_in(archive, home=home).sessions
    before = contents(archive)

    (home / ".claude").rename(tmp_path / "away")
    take_in(archive, home=home)
    assert contents(archive) == {uid: before[uid] | {"sourceless": True}}

    (tmp_path / "away").rename(home / ".claude")
    take_in(archive, home=home)
    assert contents(archive) == before


def test_a_session_follows_its_file_when_that_moves(archive, log):
    take_in(archive, log)
    moved = log.rename(log.with_name("moved.jsonl"))
    take_in(archive, moved)
    assert not session_of(archive).sourceless

    take_in(archive, write(moved, turns(1, 2)))
    assert vanished(archive) == [3]


def test_exact_edits_outlive_the_backups_they_came_from(archive, tmp_path, upgrade_readers):
    home = copy_home("claude-code-bytes", tmp_path)
    take_in(archive, home=home)
    before = contents(archive)

    shutil.rmtree(home / ".claude/file-history")
    upgrade_readers()
    take_in(archive, home=home)

    assert contents(archive) == before


def test_an_older_copy_takes_nothing_away(archive, log):
    take_in(archive, log)
    before = contents(archive)
    take_in(archive, write(log.with_name("copy.jsonl"), turns(1) + b"".join(turn(2)[:2])))
    assert contents(archive) == before


def test_a_copy_or_an_export_names_its_session_every_time(archive, log, tmp_path):
    (uid,) = take_in(archive, log).sessions
    export_to_file(archive, uid, "json", exported := tmp_path / "export.json")
    for path in [write(tmp_path / "copy.jsonl", log.read_bytes()), exported] * 2:
        report = take_in(archive, path)
        assert (report.sessions, report.unchanged) == ([uid], 1)


def test_what_the_user_added_survives_a_reader_upgrade(archive, log, tmp_path, upgrade_readers):
    project = write(tmp_path / "project" / "file2.txt", b"2\n").parent
    (uid,) = take_in(archive, log).sessions
    with archive.writing():
        Session.update(custom_title="Mine", archived=True).execute()
        sessions.relocate(sessions.resolve(uid), str(project))
    apply_plan(archive, plan_revert(archive, RevertRequest(uid, (2,))))
    ids = [turn.id for turn in turns_of(archive)]

    upgrade_readers()
    take_in(archive, write(log, turns(1, 2, 3, reply="Read better.").replace(b"2026-", b"2027-")))

    session = session_of(archive)
    assert (session.title, session.archived, session.folder) == ("Mine", True, str(project))
    assert [turn.id for turn in turns_of(archive)] == ids
    with archive.reading():
        assert [turn_summaries.by_turn(session)[turn_id].reverted for turn_id in ids] == [
            "no",
            "wholly",
            "no",
        ]


@pytest.mark.parametrize("rereading", [False, True])
def test_a_cancelled_import_goes_on_to_the_same_archive(archive, new_archive, tmp_path, rereading):
    log = tmp_path / "one.jsonl"
    if rereading:
        take_in(archive, write(log, turns(1, reply="Rewritten later.")))
    take_in(whole := new_archive(), long_log(log, 220))

    assert take_in(archive, log, cancelled=iter([False, True]).__next__).cancelled
    assert 1 < session_of(archive).turns < 220
    assert not take_in(archive, log).cancelled

    assert contents(archive) == contents(whole)


def test_a_bad_line_is_remembered_until_it_is_mended(archive, log):
    report = take_in(archive, write(log, turns(1) + b"{oops\n" + turns(2)))
    assert [(problem.path, problem.line) for problem in report.problems] == [(str(log), 5)]
    take_in(archive, write(log, log.read_bytes() + turns(3)))
    assert stored_problems(archive) == report.problems

    take_in(archive, write(log, turns(1, 2, 3)))
    assert stored_problems(archive) == []


def test_a_half_line_is_a_problem_only_while_nobody_finishes_it(archive, log, monkeypatch):
    assert take_in(archive, write(log, turns(1, 2)[:-20])).problems == []

    monkeypatch.setattr(contract, "_STILL_WRITING_SECONDS", -1)
    assert [problem.line for problem in take_in(archive, log).problems] == [8]

    take_in(archive, write(log, turns(1, 2)))
    assert stored_problems(archive) == []


@pytest.mark.parametrize("name", ["claude-code-legacy-subagent", "claude-code-subagent"])
def test_warm_ups_and_side_requests_are_neither_sessions_nor_problems(archive, tmp_path, name):
    assert take_in(archive, home=copy_home(name, tmp_path)).problems == []
    assert all(session["turns"] for session in contents(archive).values())


def test_a_file_of_nothing_we_know_is_reported_and_an_empty_one_is_not(archive, tmp_path):
    strange = write(tmp_path / ".claude/projects/shop/strange.jsonl", b'{"type": "hologram"}\n')
    write(strange.with_name("empty.jsonl"), b"")
    assert [problem.path for problem in take_in(archive, home=tmp_path).problems] == [str(strange)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_pipes_and_dead_links_spare_the_rest(archive, tmp_path):
    folder = write(tmp_path / ".claude/projects/shop/one.jsonl", turns(1)).parent
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "loop").symlink_to(folder)
    (dead := folder / "dead.jsonl").symlink_to("nowhere")

    report = take_in(archive, home=tmp_path)

    assert (report.added, [problem.path for problem in report.problems]) == (1, [str(dead)])


def _shared_history(session, own_turn):
    """Two turns with the same record ids and tokens, whichever session holds them, and one of its own."""
    lines = []
    for line in (turns(1, 2, session="x" * 36) + turns(own_turn, session=session * 36)).splitlines():
        record = json.loads(line) | {"sessionId": session}
        if record["type"] == "assistant":
            record["message"] |= {"id": record["uuid"], "usage": {"output_tokens": 10}}
        lines.append(json.dumps(record).encode() + b"\n")
    return b"".join(lines)


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_copy_that_does_not_name_its_original_is_linked_and_counts_shared_turns_once(
    archive, tmp_path, order
):
    for name in order:
        take_in(archive, write(tmp_path / f"{name}.jsonl", _shared_history(name, {"a": 3, "b": 4}[name])))

    original, copy = session_of(archive, "a"), session_of(archive, "b")
    assert (original.parent_id, copy.parent_id, copy.relation) == (None, original.id, "fork")
    assert [turn.copied for turn in turns_of(archive, "b")] == [True, True, False]
    with archive.reading():
        assert [sessions.usage(each).output for each in (original, copy)] == [60, 20]


@pytest.mark.parametrize(
    ("reshape", "cause"),
    [
        (lambda lines: b"[" + b",".join(lines) + b"]", "JSON array"),
        (
            lambda lines: "\n".join(json.dumps(json.loads(x), indent=2) for x in lines).encode(),
            "several lines",
        ),
    ],
)
def test_a_log_that_a_tool_reshaped_is_refused_with_the_way_back(archive, tmp_path, reshape, cause):
    (problem,) = take_in(archive, write(tmp_path / "one.jsonl", reshape(turns(1).splitlines()))).problems
    assert cause in problem.message


def test_records_separated_by_cr_alone_are_read(archive, tmp_path):
    report = take_in(archive, write(tmp_path / "one.jsonl", b"\r".join(turns(1, 2).splitlines())))
    with archive.reading():
        assert (report.problems, sessions.resolve(report.sessions[0]).turns) == ([], 2)


@pytest.mark.parametrize("cores", [2, 8])
def test_any_number_of_readers_stores_the_same(new_archive, tmp_path, monkeypatch, cores):
    for number in range(12):
        write(tmp_path / "logs" / f"{number}.jsonl", turns(*range(1, number + 2), session=f"s{number}"))
    take_in(alone := new_archive(), tmp_path / "logs")
    monkeypatch.setattr(read_ahead, "WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(read_ahead, "_SHARE_BYTES", 5000)
    monkeypatch.setattr(read_ahead.os, "cpu_count", lambda: cores)
    assert take_in(shared := new_archive(), tmp_path / "logs").added == 12
    assert contents(shared) == contents(alone)
