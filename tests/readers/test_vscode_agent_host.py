import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from session_browser.readers.vscode_agent_host import folder
from session_browser.store import edits, facts, messages, sessions
from session_browser.store.archive import Archive
from tests.cli.running import CommandLine
from tests.ingest.support import FIXTURES, write

SAMPLE = FIXTURES / "vscode-agent-host"
TRUTH = json.loads((SAMPLE / "truth.json").read_bytes())["sessions"]
TODO, BLOG = (session["id"] for session in TRUTH)
REFUSED = 3


@pytest.fixture
def cli(tmp_path, capsys):
    return CommandLine(tmp_path / "data" / "archive.db", capsys)


@pytest.fixture
def root(home):
    return Path(shutil.copytree(SAMPLE / "agentSessionData", home / ".config/Code/agentSessionData"))


def alter(root, session, script):
    path = root / session / "session.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    write(path, path.read_bytes())


def files_in(top):
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in top.rglob("*") if path.is_file()}


def counts(report):
    return report["added"], report["updated"], report["unchanged"], len(report["problems"])


def sha256(side):
    return hashlib.sha256(side.data).hexdigest() if side.whole else None


def states_of_the_todo_app(root):
    """The project before the first turn and after each, straight from the rows."""
    query = (
        "SELECT turns.rowid, substr(file_path, ?1), substr(coalesce(original_path, file_path), ?1),"
        " before_content, after_content FROM file_edits JOIN turns ON id = turn_id ORDER BY file_edits.rowid"
    )
    with closing(sqlite3.connect(root / TODO / "session.db")) as connection:
        rows = connection.execute(query, [len("/home/dev/todo-app/") + 1]).fetchall()
    state = {}
    for _, path, origin, before, _ in reversed(rows):
        state |= {path: None} | {origin: before}
    states = [state]
    for number in range(1, 5):
        for _, path, origin, _, after in (row for row in rows if row[0] == number):
            state = state | {origin: None} | {path: after}
        states.append(state)
    return [{path: data for path, data in state.items() if data is not None} for state in states]


@pytest.mark.parametrize("by_path", [False, True], ids=["in a home", "by path"])
def test_the_sample_imports_as_its_truth_says_twice_and_untouched(cli, home, root, by_path):
    before, where = files_in(home), [root] if by_path else ["--home", home]
    assert counts(cli.json("import", *where)) == (2, 0, 0, 0)
    assert counts(cli.json("import", *where)) == (0, 0, 2, 0)
    assert files_in(home) == before

    with Archive(cli.archive) as archive, archive.reading():
        for truth in TRUTH:
            session = sessions.resolve(truth["id"])
            assert (session.source_title, session.archived) == (truth["title"], truth.get("archived", False))
            assert all(getattr(session, name) == truth[name] for name in ("workspace", "turns", "messages"))
            numbers = {turn.id: turn.number for turn in messages.turns(session)}
            for edit, expected in zip(edits.load(edits.of_turns(session)), truth["edits"], strict=True):
                found = edit.info._asdict() | {
                    "turn": numbers[edit.info.turn_id],
                    "tool_call_id": edit.info.call,
                    "before_sha256": sha256(edit.change.before),
                    "after_sha256": sha256(edit.change.after),
                }
                assert {name: found[name] for name in expected} == expected


def test_metadata_event_ids_and_the_files_time_come_along(cli, root):
    cli.json("import")
    with Archive(cli.archive) as archive, archive.reading():
        session = sessions.resolve(TODO)
        assert session.model == "claude-sonnet-4.5"
        assert session.updated_at == (root / TODO / "session.db").stat().st_mtime_ns // 10**6
        assert facts.get(session.id, "metadata:isRead") == "true"
        events = [facts.get(session.id, "event_id", turn.id) for turn in messages.turns(session)]
        assert [event and event[:4] for event in events] == ["f3ae", "64e5", None, "1c24"]


def test_every_turn_reverts_to_the_exact_bytes(cli, root, tmp_path):
    cli.json("import")
    states, project = states_of_the_todo_app(root), tmp_path / "project"
    for path, data in states[-1].items():
        write(project / path, data)
    for number in (4, 3, 2, 1):
        assert cli("revert", TODO, "--turn", number, "--workspace", project, "--yes").code == 0
        assert files_in(project) == states[number - 1]


def test_an_empty_earlier_blob_never_blanks_a_file_of_a_windows_session(cli, root, tmp_path):
    cli.json("import")
    project = tmp_path / "project"
    with closing(sqlite3.connect(root / BLOG / "session.db")) as connection:
        rows = connection.execute(
            "SELECT file_path, before_content, after_content FROM file_edits"
        ).fetchall()
    before, after = ({row[0].rpartition("\\")[2]: row[side] for row in rows} for side in (1, 2))
    for name, data in after.items():
        write(project / name, data)
    revert = ("revert", BLOG, "--from", 1, "--workspace", project, "--yes")
    assert cli(*revert).code == REFUSED
    assert files_in(project) == after
    assert cli(*revert, "--skip", "site.css").code == 0
    assert files_in(project) == before | {"site.css": after["site.css"]}


def test_an_empty_later_blob_on_an_edit_is_unknown(cli, root):
    alter(root, BLOG, "UPDATE file_edits SET after_content = x'' WHERE tool_call_id = 'call_3'")
    cli.json("import")
    assert cli.json("show", BLOG)["turns"][1]["edits"][0]["fidelity"] == "unknown"


@pytest.mark.parametrize(
    "script",
    [
        "DROP TABLE session_metadata; PRAGMA user_version = 1",
        "ALTER TABLE turns ADD checkpoint_ref; CREATE TABLE chat_drafts(x); PRAGMA user_version = 99",
        "UPDATE file_edits SET added_lines = 99, after_content = CAST(after_content AS TEXT)",
    ],
    ids=["oldest", "future", "text and wrong counts"],
)
def test_any_schema_is_read_by_its_columns_with_our_own_counts(cli, root, script):
    alter(root, BLOG, script)
    assert counts(cli.json("import")) == (2, 0, 0, 0)
    edit = cli.json("show", BLOG)["turns"][0]["edits"][0]
    assert (edit["fidelity"], edit["added"], edit["removed"]) == ("exact", 2, 1)


def test_broken_rows_and_files_are_reported_and_the_rest_imports(cli, root):
    script = """UPDATE file_edits SET edit_type = 'chmod' WHERE tool_call_id = 'toolu_01';
        UPDATE file_edits SET file_path = '' WHERE tool_call_id = 'toolu_02'"""
    alter(root, TODO, script)
    write(root / BLOG / "session.db", b"no database at all")
    assert counts(cli.json("import")) == (1, 0, 0, 3)
    turns = cli.json("show", TODO)["turns"]
    assert [[edit["fidelity"] for edit in turn["edits"]] for turn in turns[:2]] == [
        ["unknown"],
        ["exact"] * 3,
    ]


def test_truncated_turns_are_kept_and_marked(cli, root):
    cli.json("import")
    alter(root, TODO, "PRAGMA foreign_keys = ON; DELETE FROM turns WHERE rowid > 2")
    cli.json("import")
    turns = cli.json("show", TODO)["turns"]
    assert ([turn["vanished"] for turn in turns], len(turns[3]["edits"])) == ([False, False, True, True], 3)


def test_copilots_prompts_and_replies_are_joined_from_the_same_home_only(cli, home, root, tmp_path, capsys):
    cli.json("import")
    said = [
        ("user", "f3aed0b6-c7ac-4491-9ef8-8334e647cb8f", "Add a config", None),
        ("user", "brief", "Look around", "helper"),
        ("assistant", "reply", "Added.", None),
        ("user", "other", "Of no turn that the host knows", None),
        ("assistant", "other reply", "Nor is this.", None),
    ]
    events = (
        {"type": f"{role}.message", "id": key, "agentId": agent, "data": {"content": text}}
        for role, key, text, agent in said
    )
    write(
        home / ".copilot/session-state" / TODO / "events.jsonl", "\n".join(map(json.dumps, events)).encode()
    )
    assert counts(cli.json("import", root)) == (0, 1, 1, 0)
    texts = [[message["text"] for message in turn["messages"]] for turn in cli.json("show", TODO)["turns"]]
    assert texts == [["Add a config", "Added."], [], [], []]

    other = CommandLine(tmp_path / "other.db", capsys)
    other.json("import", shutil.copytree(root, tmp_path / "copied"))
    assert [row["messages"] for row in other.json("list")] == [0]


@pytest.mark.parametrize("place", ["AppData/Roaming/Code", "Library/Application Support/Code - Insiders"])
def test_another_systems_home_is_searched_too(cli, tmp_path, place):
    shutil.copytree(SAMPLE / "agentSessionData", tmp_path / "theirs" / place / "agentSessionData")
    assert counts(cli.json("import", "--home", tmp_path / "theirs")) == (2, 0, 0, 0)


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///home/caf%C3%A9/a%23b", "/home/café/a#b"),
        ("file:///D:/work", "D:\\work"),
        ("file:///c%3A", "c:\\"),
        ("file://server/share/app", "\\\\server\\share\\app"),
        ("vscode-remote://wsl%2Bdebian/srv/app", "/srv/app"),
        ("/plain/100%25", "/plain/100%25"),
        ("nonsense", None),
    ],
)
def test_a_working_directory_is_spelled_as_its_machine_would(uri, path):
    assert folder(uri) == path
