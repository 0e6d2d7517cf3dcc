import json
import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress

import msgspec
import pytest

from session_browser.domain.annotations import Fact
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Attachment, Text, Tokens
from session_browser.domain.records import MessageRecord
from session_browser.ingest.discovery import discover
from session_browser.readers import registry
from session_browser.readers.contract import Home
from session_browser.readers.opencode import OpenCodeReader
from session_browser.store import facts, sessions
from session_browser.store.archive import Archive
from tests.ingest.support import contents, copy_home, session_of, take_in, turns_of, write
from tests.readers.opencode_support import OpenCode, replace_line, tool
from tests.revert.builders import Project

READER = OpenCodeReader()
DATA = ".local/share/opencode"
LEGACY = "ses_d534e5609ffe7NtHA4ZUlQzUen"
PARENT, CHILD = "ses_d535762ccffeczsVu5adPn3Bt9", "ses_d53572782ffehJqmjbwRmR8djB"
FORK = "ses_d5356f515ffez1sRRQD1EJ3vGq"


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "archive.db") as archive:
        yield archive


@pytest.fixture
def agent(archive, tmp_path, home):
    made = OpenCode(Project(tmp_path / "project", archive), home)
    with closing(made.db):
        yield made


@pytest.fixture
def storage(tmp_path, home):
    return shutil.copytree(
        copy_home("opencode-basic-legacy", tmp_path) / DATA / "storage", home / DATA / "storage"
    )


def text(words, **fields):
    return {"type": "text", "text": words} | fields


def test_a_recorded_subagent_compaction_and_fork(archive, tmp_path):
    assert take_in(archive, home=copy_home("opencode-subagent", tmp_path)).problems == []
    parent, child, fork = (session_of(archive, name) for name in (PARENT, CHILD, FORK))
    assert (parent.title, parent.model, parent.turns) == ("Formatter, tests and docs", "qwen3-coder", 3)
    assert (parent.edits, child.edits, child.relation, child.parent_id) == (5, 2, "subagent", parent.id)
    assert (fork.relation, fork.parent_id, fork.edits) == ("fork", parent.id, 5)
    assert [turn.copied for turn in turns_of(archive, FORK)] == [True, True, True, False]
    with archive.reading():
        assert sessions.usage(parent) == Tokens(207465, 342 + 42, 59776, 0)
        assert sessions.usage(fork).input == 209715 - 207465
        assert facts.get(parent.id, Fact.SUMMARY)["text"].startswith("## Goal\nFormat money")


def test_the_older_files_give_turns_edits_and_todos(archive, storage, home):
    assert take_in(archive, home=home).problems == []
    session = session_of(archive, LEGACY)
    assert (session.turns, session.added, session.removed) == (5, 14, 2)
    with archive.reading():
        statuses = [todo["status"] for todo in facts.get(session.id, Fact.TODOS)]
    assert statuses == ["completed", "in_progress", "pending"]


@pytest.mark.parametrize("files_first", [False, True])
def test_a_session_in_both_layouts_is_one_and_the_database_leads(agent, archive, storage, files_first):
    file = next(storage.glob("session/*/*.json"))
    write(file.with_name("ses_old.json"), file.read_bytes().replace(LEGACY.encode(), b"ses_old"))
    write(storage / "message/ses_old/msg_1.json", b'{"role": "user"}')
    write(storage / "part/msg_1/prt_1.json", json.dumps(text("Old")).encode())
    agent.prompt()
    if files_first:
        agent.take_in()
    agent.session(LEGACY, title="Renamed since")
    for path in sorted(storage.glob(f"message/{LEGACY}/*.json")):
        row = (path.stem, LEGACY, json.loads(path.read_bytes())["time"]["created"], 1, path.read_bytes())
        agent.db.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
        rows = [(p.stem, path.stem, LEGACY, 1, p.read_bytes()) for p in storage.glob(f"part/{path.stem}/*")]
        agent.db.executemany("INSERT INTO part VALUES (?, ?, ?, ?, ?)", rows)
    assert len(agent.take_in().sessions) == 3
    session = session_of(archive, LEGACY)
    assert (session.title, session.turns, session.added) == ("Renamed since", 5, 14)
    assert not any(turn.vanished for turn in turns_of(archive, LEGACY))


def test_rows_updated_in_the_log_are_seen_and_only_their_turn_is_read_again(agent, archive, tmp_path):
    agent.session("ses_other")
    agent.prompt(session="ses_other")
    agent.prompt("First")
    agent.message("assistant", text("Done"))
    prompt = agent.message("user")
    agent.take_in()
    agent.add(prompt, text("Second"))
    part = agent.add(agent.message("assistant"), text("Wor"))
    agent.take_in()
    cursor = list(READER.read(agent.path, None))[-1].cursor
    agent.update("part", part, text="Working")

    again = [record.parts for record in READER.read(agent.path, cursor) if isinstance(record, MessageRecord)]
    assert again == [[Text("Second")], [Text("Working")]]
    assert agent.take_in().updated == 1
    with Archive(tmp_path / "fresh.db") as fresh:
        take_in(fresh, home=agent.home)
        assert contents(fresh) == contents(archive)


def test_undone_turns_are_marked_and_stay_once_the_next_prompt_deletes_them(agent):
    def marks(revert):
        agent.db.execute("UPDATE session SET revert = ?", [revert])
        agent.take_in()
        return [(turn.abandoned, turn.vanished) for turn in agent.turns()]

    agent.prompt("Kept")
    undone = agent.prompt("Undone")
    revert = json.dumps({"messageID": undone})
    assert marks(revert) == [(False, False), (True, False)]
    assert marks(None) == [(False, False), (False, False)]
    marks(revert)
    agent.db.execute("DELETE FROM message WHERE id = ?", [undone])
    agent.prompt("Instead")
    assert marks(None) == [(False, False), (True, True), (False, False)]


def test_a_session_that_the_agent_deletes_stays(agent):
    agent.prompt()
    agent.take_in()
    agent.db.executescript("DELETE FROM session; DELETE FROM message; DELETE FROM part")
    agent.take_in()
    assert [(turn.title, turn.vanished) for turn in agent.turns()] == [("Do it", True)]


def test_only_what_a_person_typed_starts_a_turn(agent):
    image = {"type": "file", "mime": "image/png", "filename": "a.png", "url": "data:image/png;base64,AAAA"}
    agent.message("user", text("Called the Read tool", synthetic=True), text("Look"), image)
    agent.message("user", text("The following tool was executed by the user", synthetic=True))
    agent.message("assistant", error={"name": "MessageAbortedError"})
    agent.message("user", {"type": "subtask", "prompt": "Review the changes"})
    agent.take_in()
    shown = agent.shown()
    assert [each.kind for each in shown] == ["prompt", "notice", "notice", "notice", "prompt"]
    assert shown[0].parts == [Text("Look"), Attachment("a.png", "image/png", "AAAA")]
    assert [turn.title for turn in agent.turns()] == ["Look", "Review the changes"]


def test_a_damaged_row_costs_only_itself(agent):
    agent.prompt("half \ud83d, \0 and \u2028")
    agent.message("assistant", '{"type": "te', {"type": "hologram"}, text("Still here"))
    [problem] = agent.take_in().problems
    assert (problem.path, problem.line) == (str(agent.path), 2)
    assert [each.kind for each in agent.shown()] == ["prompt", "unrecognised", "unrecognised", "text"]
    assert agent.shown()[0].parts == [Text("half \ufffd, \0 and \u2028")]


def test_a_half_written_part_waits_and_is_reported_if_it_stays_so(archive, storage, home):
    part = next(path for path in sorted(storage.glob("part/*/*")) if b'"filediff"' in path.read_bytes())
    assert READER.affected_by(part) == list(storage.glob("session/*/*.json"))
    whole = part.read_bytes()
    write(part, whole[:40])
    assert take_in(archive, home=home).problems == []
    os.utime(part, (1, 1))
    assert [problem.path for problem in take_in(archive, home=home).problems] == [str(part)]
    write(part, whole)
    assert take_in(archive, home=home).problems == []
    assert session_of(archive, LEGACY).added == 14


def test_missing_facts_stay_missing_and_secrets_stay_behind(agent, archive):
    agent.db.execute("UPDATE session SET title = 'New session - 2026-01-01T00:00:00.000Z', time_archived = 5")
    agent.prompt("My words")
    refusal = {"name": "APIError", "data": {"message": "Refused", "responseHeaders": {"key": "sk-made-up"}}}
    agent.message("assistant", error=refusal, tokens={"input": 0, "output": 0})
    agent.db.execute("UPDATE message SET time_created = NULL")
    agent.take_in()
    session = session_of(archive, "ses_one")
    assert (session.title, session.model, session.created_at, session.archived) == (
        "My words",
        None,
        None,
        True,
    )
    with archive.reading():
        assert sessions.usage(session) is None
    assert b"sk-made-up" not in msgspec.msgpack.encode(list(READER.read(agent.path, None)))


def test_windows_paths_come_out_relative_to_the_project(agent):
    agent.db.execute(r"UPDATE session SET directory = 'C:\work\shop'")
    agent.prompt()
    created = tool("write", {"filePath": "src\\b.txt", "content": "b\n"}, exists=False)
    call = replace_line(r"C:\work\shop\src\a.txt", "a", "b")
    agent.message("assistant", call, created, path={"root": r"C:\work\shop"})
    agent.take_in()
    assert [change.path for change in agent.changes()] == ["src/a.txt", "src/b.txt"]


def test_the_overrides_and_a_preview_builds_database_are_found(agent, tmp_path, monkeypatch):
    preview = write(tmp_path / "data/opencode/opencode-beta.db", b"")
    write(tmp_path / "data/opencode/worktree/app/opencode.db", b"")
    named = write(tmp_path / "elsewhere/mine.sqlite", b"")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("OPENCODE_DB", str(named))
    assert [found.path for found in discover(home=Home.current()).found] == [preview, named]


def test_a_database_of_another_layout_is_reported(archive, home):
    (home / DATA).mkdir(parents=True)
    with closing(sqlite3.connect(home / DATA / "opencode.db")) as db:
        db.execute("CREATE TABLE sessions (id)")
    [problem] = take_in(archive, home=home).problems
    assert "not in a layout" in problem.message


@pytest.mark.parametrize(
    ("place", "owner"),
    [("tandem/data", "tandem"), ("tandem/backup/opencode", "opencode"), ("copy", "opencode")],
)
def test_the_same_files_belong_to_tandem_only_in_its_folder(storage, tmp_path, place, owner):
    file = next(storage.glob("session/*/*.json"))
    moved = write(tmp_path / place / file.relative_to(storage.parent), file.read_bytes())
    assert [reader.agent for reader in registry.readers() if reader.recognises(moved)] == [owner]


def mutated(value, chance):
    if chance.random() < 0.04:
        return chance.choice([None, 1, -1, 2.5, 2**70, True, "", "x\0", "@@ -1 +1 @@\n", [], [[]], {}, [{}]])
    if isinstance(value, dict):
        return {key: mutated(each, chance) for key, each in value.items() if chance.random() > 0.02}
    if isinstance(value, list):
        return [mutated(each, chance) for each in value]
    return value[: len(value) // 2] if isinstance(value, str) and chance.random() < 0.03 else value


@pytest.mark.parametrize("name", ["opencode-subagent", "opencode-bytes-patch"])
def test_no_damage_to_a_database_raises(name, tmp_path):
    path, chance = copy_home(name, tmp_path) / DATA / "opencode.db", random.Random(1)
    with closing(sqlite3.connect(path)) as db:
        rows = {
            table: db.execute(f"SELECT id, data FROM {table}").fetchall() for table in ("message", "part")
        }
        for _ in range(12):
            for table, originals in rows.items():
                for key, data in originals:
                    damaged = json.dumps(mutated(json.loads(data), chance))[
                        : chance.choice([None] * 50 + [9])
                    ]
                    db.execute(f"UPDATE {table} SET data = ? WHERE id = ?", (damaged, key))
            db.commit()
            assert list(READER.read(path, chance.choice([None, b"junk"])))


def test_no_damage_to_the_files_raises(storage):
    session, chance = next(storage.glob("session/*/*.json")), random.Random(1)
    originals = {path: json.loads(path.read_bytes()) for path in sorted(storage.rglob("*.json"))}
    for _ in range(6):
        for path, value in originals.items():
            path.write_text(json.dumps(mutated(value, chance)))
        with suppress(SourceError):
            assert READER.fingerprint(session)
            assert list(READER.read(session, None))


def test_a_session_kept_only_in_the_newer_table_is_reported(agent):
    agent.db.execute("CREATE TABLE session_message AS SELECT 'ses_one' session_id, 'user' type")
    assert [each.message for each in agent.take_in().problems] == [
        "keeps ses_one in a newer layout than we know"
    ]
