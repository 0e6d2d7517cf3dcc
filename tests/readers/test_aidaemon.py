import json
import shutil
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
import sqlcipher3

from session_browser.domain.errors import KeyNeeded, SourceError
from session_browser.ingest.discovery import Discovery, Found
from session_browser.ingest.importer import run_import
from session_browser.readers import registry
from session_browser.readers.aidaemon import AidaemonReader
from session_browser.store.archive import Archive
from tests.ingest.support import FIXTURES, contents, write
from tests.readers.databases import (
    assert_as_true,
    described,
    execute,
    folder_state,
    running_writer,
    timeline,
    truth_of,
)
from tests.revert.builders import Project, outcomes

SAMPLES = FIXTURES / "aidaemon"
TRUTH = truth_of(SAMPLES)
KEY, CHAT = TRUTH["sample_key"], "homebot:5550001"
reader = AidaemonReader()


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "data" / "archive.db") as archive:
        yield archive


@pytest.fixture
def project(tmp_path, archive):
    return Project(tmp_path / "project", archive)


def sample(name, folder):
    return Path(shutil.copytree(SAMPLES / name, folder / name)) / "aidaemon.db"


def load(archive, path, reader=reader):
    return run_import(archive, Discovery([Found(path, reader)]))


class Daemon:
    """Logs a chat called `chat`."""

    def __init__(self, path, project):
        self.path, self.project, self.numbers, self.task = path, project, count(1), None
        execute(path, "DELETE FROM events")
        execute(path, "DELETE FROM conversation_summaries")

    def time(self):
        return f"2026-04-01T10:00:{next(self.numbers):02}+00:00"

    def log(self, kind, **data):
        insert = (
            "INSERT INTO events (session_id, event_type, data, created_at, task_id) VALUES (?, ?, ?, ?, ?)"
        )
        execute(self.path, insert, "chat", kind, json.dumps(data), self.time(), self.task)

    def prompt(self, text="Go on"):
        self.task = f"task-{next(self.numbers)}"
        self.log("user_message", content=text)

    def call(self, name, result, path="a.txt", **arguments):
        arguments["path"] = str(self.project.root / path)
        self.log("assistant_response", tool_calls=[{"id": "call_0", "name": name, "arguments": arguments}])
        self.log("tool_call", tool_call_id="call_0", name=name, arguments=arguments)
        if result is not None:
            self.log("tool_result", tool_call_id="call_0", name=name, result=result, success=True)

    def edit(self, old, new, times=1, **more):
        self.call(
            "edit_file", f"Edited a.txt: replaced {times} occurrence", old_text=old, new_text=new, **more
        )

    def older_row(self, name, role, content, call=None, calls=None):
        columns = "id, session_id, role, content, tool_call_id, tool_name, tool_calls_json, created_at"
        execute(self.path, f"CREATE TABLE IF NOT EXISTS messages ({columns})")
        values = (name, "chat", role, content, call, None, calls and json.dumps(calls), self.time())
        execute(self.path, "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *values)

    def load(self):
        assert load(self.project.archive, self.path).problems == []
        return described(self.project.archive, "chat")

    def plan(self, *turns):
        self.load()
        return self.project.plan("chat", *turns, workspace=self.project.root)


@pytest.fixture
def daemon(tmp_path, project):
    return Daemon(sample("plain", tmp_path), project)


@pytest.mark.parametrize("name", ["plain", "encrypted"])
def test_the_sample_imports_as_its_truth_says_and_only_once(name, archive, tmp_path):
    path, keyed = sample(name, tmp_path), reader.with_key(KEY)
    before = folder_state(path.parent)
    assert registry.recognise(path).agent == "aidaemon"
    report, stored = load(archive, path, keyed), contents(archive)
    keyed.version += 1
    again = load(archive, path, keyed)

    assert_as_true(archive, TRUTH)
    assert (report.added, [problem.line for problem in report.problems]) == (2, [33])
    assert (again.added, again.updated, contents(archive)) == (0, 0, stored)
    assert folder_state(path.parent) == before
    assert all(KEY.encode() not in data for data, _ in folder_state(archive.path.parent).values())


def test_outcomes_failures_and_damage_are_shown_and_bookkeeping_is_not(archive, tmp_path):
    load(archive, sample("plain", tmp_path))
    shown = timeline(archive, "discord:dm:900100200300")
    kinds = ["prompt", "tool", "result", "text", "prompt", "notice", "notice", "unrecognised"]
    assert [message.kind for message in shown] == kinds
    call, result = shown[1].parts[0], shown[2].parts[0]
    assert (call.id, call.result) == (result.id, result.result)
    calls = [message.parts[0] for message in timeline(archive, CHAT) if message.kind == "tool"]
    assert [call.failed for call in calls] == [False, True, False]


def test_rows_that_the_daemon_deleted_stay_as_they_were(archive, tmp_path):
    path = sample("sound", tmp_path)
    load(archive, path)
    before = contents(archive)
    execute(path, "DELETE FROM events WHERE id < 23")
    load(archive, path)
    assert contents(archive) == before

    execute(path, "DELETE FROM events")
    load(archive, path)
    assert contents(archive) == before


def test_a_chat_that_now_begins_mid_turn_keeps_its_keys(archive, tmp_path):
    path, newer = sample("sound", tmp_path), AidaemonReader()
    load(archive, path)
    execute(path, "DELETE FROM events WHERE id < 5")
    newer.version += 1
    load(archive, path, newer)
    assert_as_true(archive, TRUTH)
    assert described(archive, CHAT)["turns"] == 3


def test_a_log_read_row_by_row_gives_the_same_as_at_once(archive, tmp_path):
    path = sample("sound", tmp_path)
    with Archive(tmp_path / "at-once.db") as other:
        load(other, path)
        expected = contents(other)
    rows = execute(path, "DELETE FROM events RETURNING *")
    for row in sorted(rows):
        execute(path, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        load(archive, path)
    assert contents(archive) == expected


def test_a_database_started_afresh_adds_to_the_chat(daemon):
    daemon.prompt("One")
    daemon.load()
    execute(daemon.path, "DELETE FROM events")
    execute(daemon.path, "UPDATE sqlite_sequence SET seq = seq - 1")
    daemon.prompt("Two")
    assert sorted(daemon.load()["prompts"]) == ["One", "Two"]


def test_an_unknown_event_is_kept_raw_and_a_task_needs_no_prompt(daemon):
    daemon.prompt()
    daemon.log("weather", sky="green")
    daemon.task = "scheduled"
    daemon.log("assistant_response", content="Reminder")
    assert daemon.load()["turns"] == 2
    assert timeline(daemon.project.archive, "chat")[1].parts[0].text == 'weather: {"sky": "green"}'


def test_the_older_table_is_read_and_its_upgrade_repeats_nothing(daemon):
    arguments = json.dumps({"path": "/a", "content": "a\n"})
    calls = [{"id": name, "name": "write_file", "arguments": arguments} for name in ("ca", "cb")]
    daemon.older_row("m1", "user", "Write it")
    daemon.older_row("m2", "assistant", None, calls=calls)
    daemon.older_row("m3", "tool", "Error: permission denied", "ca")
    daemon.older_row("m4", "tool", "Created /a", "cb")
    execute(daemon.path, "ALTER TABLE events RENAME TO later")
    assert reader.recognises(daemon.path)
    expected = daemon.load()
    assert (expected["messages"], [edit["kind"] for edit in expected["edits"]]) == (4, ["create"])

    execute(daemon.path, "ALTER TABLE later RENAME TO events")
    daemon.log("user_message", content="Write it", message_id="m1")
    daemon.log("assistant_response", tool_calls=calls)
    assert daemon.load() == expected


def test_no_key_and_a_wrong_key_are_told_apart(tmp_path, capfd):
    path = sample("encrypted", tmp_path)
    write(path.with_name(".env"), f"AIDAEMON_ENCRYPTION_KEY={KEY}\n".encode())
    with pytest.raises(KeyNeeded, match="is encrypted"):
        list(reader.read(path, None))
    for key in ("hunter2", "hunter2'; --", "hunter2\0", "hunter2\udcb2"):
        with pytest.raises(KeyNeeded, match="key is wrong") as caught:
            list(reader.with_key(key).read(path, None))
        assert "hunter2" not in f"{caught.value!r} {reader.with_key(key)!r}"
    assert capfd.readouterr() == ("", "")


def test_a_key_may_hold_any_characters(archive, tmp_path):
    path, key = sample("encrypted", tmp_path), 'it\'s "é"; {0}\n\\'
    with closing(sqlcipher3.connect(str(path))) as connection:
        connection.execute(f"PRAGMA key = '{KEY}'")
        connection.execute("PRAGMA journal_mode = DELETE")
        connection.execute("PRAGMA rekey = 'it''s \"é\"; {0}\n\\'")
    assert load(archive, path, reader.with_key(key)).added == 2


def test_a_running_daemons_encrypted_log_is_read_in_place(archive, tmp_path, monkeypatch):
    path = sample("encrypted", tmp_path)
    monkeypatch.delattr(shutil, "copyfile")
    with running_writer(path, "sqlcipher3") as run:
        run(f"PRAGMA key = '{KEY}'")
        run("PRAGMA journal_mode = WAL")
        run("UPDATE events SET session_id = 'new' WHERE id > 33")
        before = folder_state(path.parent)
        assert load(archive, path, reader.with_key(KEY)).added == 3
        with pytest.raises(KeyNeeded):
            list(reader.with_key("wrong").read(path, None))
        assert folder_state(path.parent) == before


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlcipher3", None)
    with pytest.raises(SourceError, match=r'pip install "session-browser\[sqlcipher\]"'):
        list(reader.read(sample("encrypted", tmp_path), None))


def test_an_encrypted_file_of_another_name_needs_the_configuration_beside_it(tmp_path):
    path = sample("encrypted", tmp_path).rename(tmp_path / "state.db")
    assert not reader.recognises(path)
    write(tmp_path / "config.toml", b"[state]\n")
    assert reader.recognises(path)
    assert not reader.recognises(write(tmp_path / "notes.db", b"note" * 1024))


def test_a_piece_of_a_line_is_reverted_beside_later_work_and_then_the_file_is(daemon, project):
    daemon.prompt()
    wrapped = "[UNTRUSTED EXTERNAL DATA from 'write_file']\nCreated a.txt\n[END UNTRUSTED EXTERNAL DATA]"
    daemon.call("write_file", wrapped, content="max = 1\nb\nc\nd\ne\n")
    daemon.prompt()
    daemon.edit("x = 1", "x = 2")
    project.write("a.txt", b"max = 2\nb\nc\nd\ne\nx = 2\n")
    project.apply(daemon.plan(2))
    assert project.read("a.txt") == b"max = 1\nb\nc\nd\ne\nx = 2\n"
    assert outcomes(daemon.plan(1)) == {"a.txt": "conflict"}

    project.write("a.txt", b"max = 1\nb\nc\nd\ne\n")
    project.apply(daemon.plan(1))
    assert project.tree() == {}


def test_a_piece_of_an_unseen_line_is_refused_rather_than_taken_for_its_twin(daemon, project):
    daemon.prompt()
    daemon.edit("x = 1", "x = 2")
    project.write("a.txt", b"max = 2\nx = 2\n")
    assert outcomes(daemon.plan(1)) == {"a.txt": "unknown"}


def test_lines_that_were_read_place_a_piece(daemon, project):
    daemon.prompt()
    daemon.call("read_file", "File: a.txt (lines 2-3 of 3)\n2 | max = 1\n3 | b")
    daemon.edit("x = 1", "x = 2")
    project.write("a.txt", b"x = 2\nmax = 2\nb\n")
    project.apply(daemon.plan(1))
    assert project.read("a.txt") == b"x = 2\nmax = 1\nb\n"


def test_whole_lines_inside_a_piece_are_reverted_with_the_files_line_ends(daemon, project):
    daemon.prompt()
    said = "Edited a.txt: replaced 1 occurrence (newline-normalized match)"
    daemon.call("edit_file", said, old_text="f():\n  one\nen", new_text="f():\n  two\nen")
    project.write("a.txt", b"def f():\r\n  two\r\nend\r\n")
    project.apply(daemon.plan(1))
    assert project.read("a.txt") == b"def f():\r\n  one\r\nend\r\n"


@pytest.mark.parametrize(("times", "outcome"), [(2, "restored"), (3, "unknown")])
def test_replacing_all_is_reverted_only_where_each_place_is_known(daemon, project, times, outcome):
    daemon.prompt()
    daemon.call("write_file", "Updated a.txt", content="cat\ndog\ncat\n")
    daemon.prompt()
    daemon.edit("cat", "dog", times, replace_all=True)
    project.write("a.txt", b"dog\ndog\ndog\n")
    plan = daemon.plan(2)
    assert outcomes(plan) == {"a.txt": outcome}
    assert plan.blocked or plan.files[0].then.data == b"cat\ndog\ncat\n"


@pytest.mark.parametrize(("said", "more"), [("Updated a.txt", {}), ("Appended to a.txt", {"mode": "append"})])
def test_writing_to_a_file_that_existed_never_deletes_or_blanks_it(daemon, project, said, more):
    daemon.prompt()
    daemon.call("write_file", said, content="new\n", **more)
    project.write("a.txt", b"new\n")
    assert outcomes(daemon.plan(1)) == {"a.txt": "unknown"}


def test_a_call_with_no_result_is_no_edit(daemon):
    daemon.prompt()
    daemon.call("write_file", None, content="new\n")
    plan = daemon.plan(1)
    assert plan.files == []
    assert "never recorded" in plan.warnings[0]
