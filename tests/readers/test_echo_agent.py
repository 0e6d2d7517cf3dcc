import json
from itertools import count

import pytest

from session_browser.domain.messages import Attachment, Reasoning, Text
from session_browser.readers.echo_agent import EchoAgentReader
from session_browser.store import sessions
from session_browser.store.archive import Archive
from tests.ingest.support import FIXTURES, contents, session_of, take_in, turns_of, write
from tests.readers.databases import assert_as_true, described, execute, folder_state, timeline, truth_of
from tests.revert.builders import Project, outcomes

TRUTH = truth_of(FIXTURES / "echo-agent")
GREETING, HIKE, EMPTY = (session["id"] for session in TRUTH["sessions"])
COLUMNS = ("role", "content", "attachments_json", "tool_calls_json", "tool_result_json", "created_at")
reader = EchoAgentReader()


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "data" / "archive.db") as archive:
        yield archive


@pytest.fixture
def project(tmp_path, archive):
    return Project(tmp_path / "project", archive)


@pytest.fixture
def database(home):
    sample = FIXTURES / "echo-agent/conversations.db"
    return write(home / ".echo-agent/conversations.db", sample.read_bytes())


def rows_of(database, name, table="message"):
    names = [row[1] for row in execute(database, f"PRAGMA table_info({table})")]
    rows = execute(database, f"SELECT * FROM {table} WHERE conversation_id = ? ORDER BY id", name)
    return [dict(zip(names, row, strict=True)) for row in rows]


def save(database, name, rows):
    """As the agent does: every row anew."""
    execute(database, "DELETE FROM message WHERE conversation_id = ?", name)
    insert = f"INSERT INTO message (conversation_id, {', '.join(COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
    for row in rows:
        execute(database, insert, name, *map((row | {"created_at": "2026-06-01T00:00:00Z"}).get, COLUMNS))


def to_file_store(database, name, tail=b""):
    rows, folder = rows_of(database, name), database.with_name("conversations")
    log = b"".join(json.dumps(row).encode() + b"\n" for row in rows)
    manifest = {
        "conversation": rows_of(database, name, "conversation")[0],
        "message_log": {"generation": 3, "committed_bytes": len(log), "message_count": len(rows)},
    }
    write(folder / f"k{name}.messages.3.jsonl", log + tail)
    return write(folder / f"k{name}.json", json.dumps(manifest).encode())


class Agent:
    """Fills the sample's empty conversation."""

    def __init__(self, database, project):
        self.database, self.project, self.rows, self.numbers = database, project, [], count()

    def prompt(self):
        self.rows.append({"role": "user", "content": "Go on"})

    def call(self, name, result="ok", **arguments):
        call = {
            "id": f"call_{next(self.numbers)}",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        self.rows.append({"role": "assistant", "tool_calls_json": json.dumps([call])})
        answered = json.dumps({"tool_call_id": None, "name": name})
        self.rows.append({"role": "tool", "content": result, "tool_result_json": answered})

    def plan(self, *turns):
        save(self.database, EMPTY, self.rows)
        assert self.project.load(self.database).problems == []
        return self.project.plan(EMPTY, *turns, workspace=self.project.root)


@pytest.fixture
def agent(database, project):
    return Agent(database, project)


def test_the_sample_is_found_and_imports_as_its_truth_says_and_only_once(archive, home, database):
    before = folder_state(database.parent)
    report, stored = take_in(archive, home=home), contents(archive)
    take_in(archive, database)

    assert (report.added, report.problems) == (3, [])
    assert_as_true(archive, TRUTH)
    assert contents(archive) == stored
    assert folder_state(database.parent) == before
    assert described(archive, GREETING)["summary"] == "greet.py was written with a hello function."
    assert session_of(archive, HIKE).agent_type == "planner"
    assert session_of(archive, EMPTY).created_at == 1777708800000
    assert timeline(archive, HIKE)[1].parts[0] == Reasoning("A short lakeside route suits one day.")


def test_a_save_that_reinserts_every_row_adds_only_what_is_new(archive, database):
    take_in(archive, database)
    before, rows = described(archive, GREETING), rows_of(database, GREETING)
    rows[0]["content"] = "Another system prompt."
    save(database, GREETING, [*rows, rows[1]])
    report = take_in(archive, database)

    assert (report.updated, report.unchanged) == (1, 2)
    prompts = [*before["prompts"], before["prompts"][0]]
    assert described(archive, GREETING) == before | {"prompts": prompts, "turns": 3, "messages": 12}


def test_only_the_conversation_that_was_saved_is_read_again(database):
    *_, checkpoint = reader.read(database, None)
    save(database, HIKE, rows_of(database, HIKE))
    *records, _ = reader.read(database, checkpoint.cursor)
    assert {record.session for record in records} == {HIKE}


def test_turns_that_compression_dropped_stay_and_are_marked(archive, database):
    take_in(archive, database)
    rows = rows_of(database, GREETING)
    save(database, GREETING, [rows[0], *rows[5:]])
    take_in(archive, database)
    assert described(archive, GREETING)["messages"] == 11
    assert [turn.vanished for turn in turns_of(archive, GREETING)] == [True, False]


def test_a_patch_outlives_the_write_that_gave_it_its_lines(archive, database):
    take_in(archive, database)
    save(database, GREETING, rows_of(database, GREETING)[5:])
    take_in(archive, database)
    assert_as_true(archive, TRUTH)


def test_a_broken_column_is_reported_and_an_unknown_role_kept_raw(archive, database):
    execute(database, "UPDATE message SET tool_calls_json = '[{\"id' WHERE id = 8")
    execute(database, "UPDATE message SET role = 'critic' WHERE id = 16")
    [problem] = take_in(archive, database).problems
    assert f"message 3 of {GREETING}: tool_calls_json is not valid JSON" in problem.message
    assert [message.kind for message in timeline(archive, GREETING)].count("unrecognised") == 2
    assert described(archive, GREETING)["messages"] == 10


def test_an_image_comes_along_and_its_text_is_not_repeated(archive, database):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    envelope = {"_echo_message_version": 1, "content": [{"type": "text", "text": "Look"}, image]}
    save(database, EMPTY, [{"role": "user", "content": "Look", "attachments_json": json.dumps(envelope)}])
    take_in(archive, database)
    assert timeline(archive, EMPTY)[0].parts == [Text("Look"), Attachment(None, "image/png", "AAAA")]


def test_the_file_store_gives_the_same_sessions_without_what_is_uncommitted(archive, home, database):
    for name in (GREETING, HIKE, EMPTY):
        manifest = to_file_store(database, name, tail=b'{"role": "user", "content": "Unsaved"}\n{"ro')
    write(manifest.with_name("_meta.json"), b'{"next_id": 21}')
    moved = database.rename(home / "old.db")
    assert take_in(archive, home=home).problems == []
    assert_as_true(archive, TRUTH)

    report = take_in(archive, moved, manifest.parent)
    assert (report.added, report.updated, report.problems) == (0, 0, [])


def test_a_damaged_or_missing_log_is_reported(archive, database):
    manifest = to_file_store(database, HIKE)
    log = manifest.with_suffix(".messages.3.jsonl")
    write(log, log.read_bytes().replace(b'{"id": 20', b'?"id": 20'))
    assert [(p.path, p.line) for p in take_in(archive, manifest).problems] == [(str(log), 4)]
    assert described(archive, HIKE)["messages"] == 3

    log.unlink()
    write(manifest, manifest.read_bytes())
    assert "is missing" in take_in(archive, manifest).problems[0].message


def test_an_update_and_a_move_are_reverted_but_a_blind_write_is_refused(agent, project):
    agent.prompt()
    agent.call("write_file", path="a.py", content='print("Hello, you")\nprint("Hello, all")\n')
    agent.prompt()
    agent.call("update_file", path="a.py", old_content="Hello,", new_content="Hi,")
    agent.call("move_file", old_path="a.py", new_path="b.py")
    project.write("b.py", b'print("Hi, you")\nprint("Hello, all")\n')
    project.apply(agent.plan(2))
    assert project.tree() == {"a.py": b'print("Hello, you")\nprint("Hello, all")\n'}
    assert outcomes(agent.plan(1)) == {"a.py": "unknown"}


@pytest.mark.parametrize(("was_read", "outcome"), [(True, "restored"), (False, "unknown")])
def test_a_piece_of_a_line_is_reverted_only_if_the_line_was_seen(agent, project, was_read, outcome):
    agent.prompt()
    if was_read:
        agent.call("read_file", "max = 1\nx = 2\n", path="a.py")
    agent.call("update_file", path="a.py", old_content="x = 1", new_content="x = 2")
    project.write("a.py", b"max = 2\nx = 2\n")
    plan = agent.plan(1)
    assert outcomes(plan) == {"a.py": outcome}
    assert plan.blocked or plan.files[0].then.data == b"max = 1\nx = 2\n"


def test_a_created_and_appended_file_is_removed(agent, project):
    agent.prompt()
    agent.call("create_file", "创建文件:/srv/error.log 成功。", path="error.log")
    agent.call("append_file", "Appended 4 bytes to error.log", path="error.log", content="one\n")
    project.write("error.log", b"one\n")
    plan = agent.plan(1)
    project.apply(plan)
    assert (project.tree(), plan.warnings) == ({}, [])


@pytest.mark.parametrize("said", ["文件已存在: /srv/a.py", "[Error] File already exists: a.py"])
def test_a_creation_that_failed_deletes_nothing(agent, project, said):
    agent.prompt()
    agent.call("create_file", said, path="a.py")
    project.write("a.py", b"")
    assert agent.plan(1).files == []


def test_a_creation_reported_in_unknown_words_is_doubted(agent, project):
    agent.prompt()
    agent.call("create_file", "Erledigt", path="a.py")
    project.write("a.py", b"")
    assert "recorded as new" in agent.plan(1).warnings[0]


def test_a_deletion_and_an_append_to_an_unseen_file_are_refused(agent, project):
    agent.prompt()
    agent.call("delete_file", path="a.py")
    agent.call("append_file", path="b.py", content="one\n")
    project.write("b.py", b"one\n")
    assert outcomes(agent.plan(1)) == {"a.py": "unknown", "b.py": "unknown"}


def test_a_broken_row_casts_doubt_on_its_own_session_only(archive, database):
    execute(database, "UPDATE message SET tool_calls_json = '[{\"id' WHERE id = 8")
    take_in(archive, database)
    with archive.reading():
        assert [each.source_id for each in sessions.listing() if sessions.unreadable_lines(each)] == [
            GREETING
        ]
