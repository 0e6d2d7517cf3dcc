import json
import shutil
import sqlite3
from contextlib import closing

from session_browser.store import sql
from session_browser.store.archive import Archive
from tests.cli.running import CommandLine
from tests.ingest.support import write
from tests.logs import ClaudeLog, CodexLog
from tests.store.test_releases import IMPORTED, RELEASE, assert_reviewed, contains, stored


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def ids(path):
    with Archive(path) as archive, archive.reading():
        return [
            sql.execute(f"SELECT id FROM {table}").fetchall() for table in ("turn", "edit", "revert_mark")
        ]


def test_a_released_archive_is_read_again_and_keeps_ids_marks_comments_and_reverts(tmp_path, capsys):
    cli = CommandLine(shutil.copy(RELEASE / "archive.db", tmp_path), capsys)
    home = shutil.copytree(RELEASE / "elsewhere", tmp_path / "elsewhere")
    (log,) = home.rglob(f"{IMPORTED}.jsonl")
    change(
        cli.archive,
        f"UPDATE source SET path = CAST('{log}' AS BLOB) WHERE id = (SELECT file_id FROM session "
        f"WHERE source_id = '{IMPORTED}')",
    )
    before = ids(cli.archive)

    assert cli.json("import")["problems"] == []

    with Archive(cli.archive) as archive, archive.reading():
        assert sql.scalar("SELECT count(*) FROM fact WHERE name = 'check:version'") == 1  # which is new
        assert archive.copies("schema")
    assert ids(cli.archive) == before
    assert_reviewed(cli.archive)
    assert contains(cli.json("history"), stored("history.json"))


def test_what_an_earlier_reader_got_wrong_goes(tmp_path, home, capsys):
    cli, log = CommandLine(tmp_path / "archive.db", capsys), ClaudeLog(home)
    log.prompt("One"), log.reply()
    cli("import")
    right = cli.json("show", log.id)
    change(
        cli.archive,
        """UPDATE source SET version = 1;
           UPDATE session SET relation = 'fork', parent_source_id = 'other', turns = 2;
           UPDATE turn SET copied = 1;
           INSERT INTO turn (session_id, key, number, file_id, copied, abandoned, vanished)
           VALUES (1, 'no prompt', 2, 1, 0, 0, 0);
           UPDATE message SET turn_id = 2, digest = 0 WHERE kind = 'text';
           INSERT INTO usage (session_id, key, turn_id, input, output, cache_read, cache_write)
           VALUES (1, 7, 1, 900, 900, 0, 0)""",
    )
    cli("import")
    assert cli.json("show", log.id) == right
    assert not json.loads(cli("export", log.id, "--format", "json").out)["sessions"][0]["turns"][0]["copied"]


def test_a_log_that_its_agent_migrates_keeps_its_turns_and_edits(tmp_path, home, capsys):
    cli, log = CommandLine(tmp_path / "archive.db", capsys), CodexLog(home)
    log.turn("One")
    log.event("patch_apply_end", call_id="c", success=True, changes={"a": {"type": "add", "content": "a\n"}})
    log.count(9, 9)
    cli("import")
    before = ids(cli.archive), cli.json("show", log.id)

    migrated = (
        log.path.read_bytes()
        .replace(b'"turn_id": "', b'"turn_id": "new-')
        .replace(b'"cwd"', b'"a": 1, "cwd"')
    )
    write(log.path, migrated)
    cli("import")

    assert (ids(cli.archive), cli.json("show", log.id)) == before
