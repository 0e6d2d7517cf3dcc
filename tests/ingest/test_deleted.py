"""A deleted import stays deleted until it is asked for again."""

import json
import os
import shutil

import pytest

from session_browser.readers.claude_code import ClaudeCodeReader
from session_browser.store import sessions, sources
from tests.cli.running import CommandLine
from tests.ingest.support import FIXTURES, contents, copy_home, session_of, take_in, turns, with_store, write


def delete(archive, name="one"):
    uid = session_of(archive, name).uid
    assert with_store(archive, lambda store: store.sessions.delete(uid))


def rollout(path, thread, parent=None, age=0):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
    lines = [
        ("session_meta", {"id": thread, "cwd": "/work", "source": source}),
        ("event_msg", {"type": "user_message", "message": "Go"}),
    ]
    records = ({"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": each} for kind, each in lines)
    write(path, "".join(json.dumps(record) + "\n" for record in records).encode())
    os.utime(path, (1_700_000_000 - age,) * 2)
    return path


@pytest.fixture
def log(archive, tmp_path):
    path = write(tmp_path / "logs" / "one.jsonl", turns(1, 2))
    take_in(archive, path)
    delete(archive)
    return path


@pytest.mark.parametrize("change", ["none", "grown", "copied", "new reader"])
def test_a_deleted_session_stays_deleted_and_no_cursor_quotes_it(archive, log, tmp_path, monkeypatch, change):
    if change == "grown":
        write(log, turns(1, 2, 3))
    elif change == "copied":
        log = write(tmp_path / "copy" / "one.jsonl", log.read_bytes())
    elif change == "new reader":
        monkeypatch.setattr(ClaudeCodeReader, "version", 99)
    for _ in range(2):
        report = take_in(archive, log)
        assert (report.added, report.deleted, report.sessions, report.problems) == (0, 1, [], [])
    with archive.reading():
        assert {sources.cursor(source.id) for source in sources.known().values()} == {None}
    assert contents(archive) == {}


def test_new_subagents_of_a_deleted_session_stay_out_at_any_depth(archive, tmp_path):
    folder = tmp_path / "logs"
    take_in(archive, rollout(folder / "rollout-a.jsonl", "top"))
    delete(archive, "top")
    rollout(folder / "rollout-b.jsonl", "child", "top", age=10)
    rollout(folder / "rollout-c.jsonl", "grandchild", "child")

    report = take_in(archive, folder)
    assert (report.added, report.deleted, contents(archive)) == (0, 3, {})
    assert take_in(archive, folder, restore_deleted=True).added == 3


def test_the_other_sessions_of_the_same_file_still_import(archive, tmp_path):
    database = shutil.copy(FIXTURES / "echo-agent" / "conversations.db", tmp_path / "conversations.db")
    first, *others = take_in(archive, database).sessions
    delete(archive, first)
    os.utime(database, (1, 1))
    report = take_in(archive, shutil.copy(database, tmp_path / "copy.db"), database)
    assert (set(report.sessions), report.updated, report.deleted) == (set(others), 0, 1)


def test_restoring_brings_back_a_whole_family(archive, tmp_path):
    home = copy_home("claude-code-subagent", tmp_path)
    take_in(archive, home=home)
    before = contents(archive)
    with archive.reading():
        parent = next(s.parent_source_id for s in sessions.listing(everything=True) if s.is_subagent)
    delete(archive, parent)
    assert take_in(archive, home=home).deleted > 1
    assert take_in(archive, home=home, restore_deleted=True).deleted == 0
    assert contents(archive) == before


def test_the_command_says_what_stays_deleted_and_restores_it_from_a_copy(archive, log, tmp_path, capsys):
    cli, copy = CommandLine(archive.path, capsys), write(tmp_path / "copy" / "one.jsonl", log.read_bytes())
    result = cli("import", copy)
    assert (result.code, "1 deleted session, which --restore-deleted" in result.out) == (0, True)
    restored = cli.json("import", "--restore-deleted", copy)
    assert (restored["added"], restored["deleted"]) == (1, 0)
    assert cli.json("import", log)["unchanged"] == 1
