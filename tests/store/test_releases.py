"""What a release stored opens whole. A `release-*` fixture was written by that release; never edit it."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from session_browser.api import Store
from session_browser.domain.messages import MessageKind
from session_browser.domain.records import EditRecord, MessageRecord
from session_browser.store import edits, labels, maintenance, messages, review, sessions, turn_summaries
from session_browser.store.archive import Archive
from session_browser.store.writer import SessionWriter
from tests.cli.running import CommandLine
from tests.revert.builders import FIXTURES, tree

RELEASE = FIXTURES / "release-schema-10"
IMPORTED = "1a358ca0-0d75-485d-99c9-4309570dc195"


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(shutil.copy(RELEASE / "archive.db", tmp_path), capsys)


def stored(name):
    return json.loads((RELEASE / name).read_bytes())


def contains(new, old):
    """Later versions may add fields, but not lose or change one."""
    if isinstance(old, dict):
        return all(name in new and contains(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def schema(path):
    with closing(sqlite3.connect(path)) as connection:
        query = connection.execute
        found = dict(query("SELECT name, type FROM sqlite_master WHERE sql NOTNULL"))
        tables = query("SELECT name, wr FROM pragma_table_list WHERE schema = 'main'").fetchall()
        for table, without_rowid in tables:
            (text,) = query("SELECT sql FROM sqlite_master WHERE name = ?", [table]).fetchone() or [""]
            columns = query("""SELECT name, type, "notnull" OR pk, pk FROM pragma_table_info(?)""", [table])
            links = query("""SELECT "from", "table", on_delete FROM pragma_foreign_key_list(?)""", [table])
            indexes = query(
                """SELECT "unique", partial, (SELECT group_concat(name) FROM pragma_index_info(list.name))
                   FROM pragma_index_list(?) AS list""",
                [table],
            )
            found[table] = (without_rowid, "AUTOINCREMENT" in text, *map(sorted, (columns, links, indexes)))
        return found | dict(query("SELECT * FROM message_text_config"))


def test_an_upgraded_archive_has_the_schema_that_the_models_give_a_new_one(cli, tmp_path):
    for path in (cli.archive, tmp_path / "new.db"):
        with Archive(path) as archive, archive.reading():
            assert maintenance.find_damage() == []
    assert schema(cli.archive) == schema(tmp_path / "new.db")


def test_sessions_and_history_read_as_they_did(cli):
    assert contains(cli.json("list"), stored("list.json"))
    assert contains(cli.json("history"), stored("history.json"))
    assert cli.json("search", "retry")


@pytest.mark.parametrize(("session", "name"), [(IMPORTED, "imported.json"), ("made-here", "native.json")])
def test_a_session_exports_as_it_did(cli, session, name):
    exported = json.loads(cli("export", session, "--format", "json", "--no-redact").out)
    assert contains(exported["sessions"][0], stored(name)["sessions"][0])


def assert_reviewed(path):
    with Archive(path) as archive, archive.reading():
        (session,) = labels.attach([sessions.resolve(IMPORTED)])
        state = review.of(session.id, turn_summaries.by_turn(session))
        assert state.turns == {messages.turn(session, 2).id}
        assert [comment.text for _, comment in state.comments] == ["Why this default?"]
        assert session.labels == (True, ("pricing",), "Check before Friday")


def test_marks_comments_and_labels_are_kept(cli):
    assert_reviewed(cli.archive)


def test_a_revert_can_still_be_undone(cli, tmp_path):
    project = shutil.copytree(RELEASE / "project", tmp_path / "project")
    assert cli("undo", "--yes", "--workspace", project).code == 0
    assert (project / "shop_api/retry.py").exists()
    assert cli("revert", IMPORTED, "--turn", 3, "--yes", "--workspace", project).code == 0
    assert tree(project) == tree(RELEASE / "project")


async def test_a_native_session_goes_on(cli):
    async with Store(cli.archive) as store:
        assert (await store.edits.content("made-here", "call-1", "note.txt")).after == b"hello\r\n"
        assert (await store.qa.get("made-here", "t1")).score == 5
        assert [memory.assistant_text for memory in await store.memory.find()] == ["Done"]
        await store.messages.append("made-here", "user", "One more")
        assert await store.restore_points.rewind("made-here")
        assert [message.id for message in await store.messages.all("made-here")] == ["m1", "m2"]


@pytest.mark.parametrize("name", ["imported.json", "native.json"])
def test_a_json_export_imports_whole(tmp_path, capsys, name):
    cli, original = CommandLine(tmp_path / "empty.db", capsys), stored(name)["sessions"][0]
    assert cli.json("import", RELEASE / name)["problems"] == []
    exported = json.loads(cli("export", original["source_id"], "--format", "json", "--no-redact").out)
    assert contains(exported["sessions"][0] | {"id": original["id"]}, original)
    if name == "imported.json":
        assert_reviewed(cli.archive)


def test_an_upgraded_row_is_not_written_again_by_the_same_record(cli):
    with Archive(cli.archive) as archive, archive.writing():
        session = sessions.resolve(IMPORTED)
        keys = {turn.id: turn.key for turn in messages.turns(session)}
        stored = [
            MessageRecord(
                "", m.key, keys.get(m.turn_id), m.role, MessageKind(m.kind), m.parts, m.time, m.child
            )
            for m in messages.with_parts(messages.of_session(session))
        ]
        changes = [
            EditRecord("", keys[e.info.turn_id], e.info.call, e.change, e.info.time)
            for e in edits.load(edits.of_turns(session))
            if e.info.session_id == session.id
        ]
        (writer := SessionWriter(session)).put_content(stored, changes)
        assert stored
        assert changes
        assert not writer.changed
