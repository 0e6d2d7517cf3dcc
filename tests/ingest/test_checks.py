import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.cli.running import CommandLine
from tests.ingest.support import FIXTURES, write
from tests.logs import ClaudeLog, CodexLog


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path / "archive.db", capsys)


def notices(cli, log):
    cli("import")
    found = cli.json("show", log.id)["notices"]
    assert [problem["message"] for problem in cli.json("doctor")["problems"]] == found
    return found


def test_no_recording_raises_a_notice(cli):
    for home in FIXTURES.glob("*/home"):
        cli("import", "--home", home)
    assert cli.json("doctor")["problems"] == []


def test_many_unknown_records_are_told_of_and_reported_without_their_content(cli, home):
    log = ClaudeLog(home)
    log.prompt("Go")
    for _ in range(6):
        log.line(type="hologram", beam={"/home/ann/secret.txt": "walrus", "size": 3}, sessionId=log.id)
    assert notices(cli, log) == ["6 of this session’s 7 records are of a kind that is not known."]

    report = cli("doctor", "--report").out
    (record,) = json.loads(report)["records"]
    assert (record["count"], record["shape"]["type"]) == (6, "hologram")
    assert record["shape"]["beam"] == {"(name)": "(str)", "size": "(int)"}
    assert not any(text in report for text in ("walrus", "ann", log.id, str(home)))


def test_an_edit_call_that_gives_no_edit_is_told_of(cli, home):
    log = ClaudeLog(home)
    log.prompt("Go")
    log.result(log.call("Edit", target="a.py"), "Changed")
    assert notices(cli, log) == ["In 1 turn the agent edited files, but no change could be read."]


def test_a_newer_version_is_told_of(cli, home):
    log = CodexLog(home, cli_version="7.0.1")
    log.turn("Go")
    assert notices(cli, log)[0].startswith("Codex 7.0.1 is newer than any version tried")


def test_tokens_that_fall_short_of_the_agents_own_total_are_told_of(cli, home):
    log = ClaudeLog(home)
    log.prompt("Go"), log.reply()
    log.line(type="cost-state", modelUsage={"any": {"outputTokens": 9000}})
    assert notices(cli, log) == ["The agent counts 9,000 output tokens, but only 5 could be read."]
    log.reply(output_tokens=8000)
    assert notices(cli, log) == []


def test_a_table_or_a_file_that_is_not_read_is_told_of(cli, home):
    shutil.copytree(FIXTURES / "opencode-subagent/home", home, dirs_exist_ok=True)
    with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as db:
        db.executescript(
            "CREATE TABLE session_v3 (id); INSERT INTO session_v3 VALUES (1); CREATE TABLE chats (id)"
        )
    write(home / ".codex/sessions/threads.sqlite", b"new")
    assert sorted(problem["message"] for problem in cli.json("import")["problems"]) == [
        "has rows that are not read in the table session_v3",
        "looks like a session of Codex’s, but is a kind of file that is not read",
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.db", b"SQLite format 3\0" + b"x" * 5000, "cannot be read as a database"),
        ("a.json", b'{"agent": "lead", "messages": [{', "not valid JSON"),
        ("a.jsonl.zst", b"\x28\xb5\x2f\xfd" + b"\xff" * 50, "damaged compressed file"),
    ],
)
def test_a_damaged_file_is_not_called_something_else(cli, tmp_path, name, data, cause):
    assert cause in cli("import", write(tmp_path / name, data)).err
