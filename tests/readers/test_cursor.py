"""Cursor's database, command-line stores and transcripts, built from descriptions of each."""

import hashlib
import json
import random
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from session_browser.domain.annotations import Fact
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Effects, Tokens
from session_browser.domain.records import SessionRecord
from session_browser.readers.cursor import CursorReader
from session_browser.store import sources
from session_browser.store.archive import Archive
from tests.ingest.support import contents, session_of, take_in, turns_of, write
from tests.readers.databases import execute, running_writer
from tests.readers.editors import aged, calls_of, changes_of, fact_of, mutated, said, usage_of
from tests.revert.builders import Project, outcomes

READER = CursorReader()
ONE = "11111111-2222-4333-8444-555555555555"
SECRET = "made-up-secret"
START = 1_770_000_000_000


def content_id(text):
    return "composer.content." + hashlib.sha256(text.encode()).hexdigest()


def person(text):
    return {"type": 1, "text": text, "createdAt": "2026-02-02T03:00:00Z"}


def agent(text="", **more):
    return {"type": 2, "text": text} | more


def tool(name, params, result=None, **more):
    data = {"name": name, "status": "completed", "params": json.dumps(params), "result": json.dumps(result)}
    return agent(toolFormerData=data | more)


def edit(path, before, after, **more):
    result = {"beforeContentId": content_id(before), "afterContentId": content_id(after)}
    return tool("edit_file_v2", {"relativeWorkspacePath": str(path)}, result, **more)


def rows_of(session, bubbles, texts=(), **more):
    headers = [{"bubbleId": f"b{number}"} for number in range(len(bubbles) + 1)]  # the last has no row
    data = {"_v": 16, "createdAt": START, "fullConversationHeadersOnly": headers, "blobEncryptionKey": SECRET}
    rows = {f"bubbleId:{session}:b{number}": bubble for number, bubble in enumerate(bubbles)}
    return rows | {content_id(text): text for text in texts} | {f"composerData:{session}": data | more}


def fill(path, rows, items=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for table, values in (
            ("cursorDiskKV", rows),
            ("ItemTable", {"cursorAuth/accessToken": SECRET} | dict(items)),
        ):
            connection.execute(
                f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"
            )
            texts = [
                (key, each if isinstance(each, str) else json.dumps(each)) for key, each in values.items()
            ]
            connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", texts)
    execute(path, "SELECT 1")
    return path


def sized(number, data):
    size = bytes([len(data)]) if len(data) < 128 else bytes([len(data) % 128 + 128, len(data) // 128])
    return bytes([number * 8 + 2]) + size + data


def fill_store(path, messages, workspace, summarised=(), **meta):
    blobs = {}

    def put(data):
        name = hashlib.sha256(data).digest()
        blobs[name.hex()] = data
        return name

    def listed(some):
        return b"".join(sized(1, put(json.dumps(each).encode())) for each in some)

    archive = sized(13, put(listed(summarised))) if summarised else b""
    root = put(listed(messages) + sized(9, f"file://{workspace}".encode()) + b"\x50\x01" + archive)
    header = {"agentId": ONE, "name": "New Agent", "createdAt": START, "latestRootBlobId": root.hex()}
    header |= {"lastUsedModel": "gpt-5", "blobEncryptionKey": SECRET} | meta
    with closing(sqlite3.connect(write(path, b""))) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)")
        connection.execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)")
        connection.executemany("INSERT INTO blobs VALUES (?, ?)", blobs.items())
        connection.execute("INSERT INTO meta VALUES ('0', ?)", (json.dumps(header).encode().hex(),))
    return path


def query(text):
    return {"role": "user", "content": [{"type": "text", "text": f"<user_query>\n{text}\n</user_query>"}]}


def exchange(name, arguments, **output):
    call = {"toolCallId": "call", "toolName": name}
    options = {"cursor": {"highLevelToolCallResult": {"output": output}}}
    return [
        {"role": "assistant", "content": [call | {"type": "tool-call", "args": arguments}]},
        {
            "role": "tool",
            "content": [call | {"type": "tool-result", "result": "said"}],
            "providerOptions": options,
        },
    ]


def asked(text, before=""):
    return {"role": "user", "message": {"content": f"{before}<user_query>\n{text}\n</user_query>"}}


def replied(text, *calls):
    blocks = [{"type": "tool_use", "name": name, "input": given} for name, given in calls]
    return {"role": "assistant", "message": {"content": [{"type": "text", "text": text}, *blocks]}}


def lines(entries):
    return b"".join(json.dumps(entry).encode() + b"\n" for entry in entries)


def editor_rows(root):
    bubbles = [
        person("Count in digits"),
        agent("On it", thinking={"text": "Hm"}, modelInfo={"modelName": "gpt-5"}),
        edit(f"{root}/a.txt", "a\none\nz\n", "a\n1\nz\n"),
        edit(f"{root}/new.txt", "", "new\n"),
        agent("Done", tokenCount={"inputTokens": 900, "outputTokens": 40}),
    ]
    more = {
        "name": "Digits",
        "workspaceIdentifier": {"uri": {"scheme": "file", "path": str(root)}},
        "newlyCreatedFiles": [{"uri": {"scheme": "file", "path": f"{root}/new.txt"}}],
        "todos": [{"id": "1", "content": "Count", "status": "completed"}],
    }
    return rows_of(ONE, bubbles, ["a\none\nz\n", "a\n1\nz\n", "new\n"], **more)


def transcript_lines(root):
    replace = {"path": f"{root}/a.txt", "old_string": "a\none\nz\n", "new_string": "a\n1\nz\n"}
    create = {"path": f"{root}/new.txt", "contents": "new\n"}
    calls = replied("On it\n\n[REDACTED]", ("StrReplace", replace)), replied("[REDACTED]", ("Write", create))
    return [asked("Count in digits"), *calls, replied("Done")]


def store_messages(root):
    changed = {"beforeFullFileContent": "a\none\nz\n", "afterFullFileContent": "a\n1\nz\n"}
    created = {"afterFullFileContent": "new\n", "diffString": "--- /dev/null\n+++ b/new.txt"}
    return [
        {"role": "system", "content": "You are an agent"},
        {"role": "user", "content": "<user_info>\nOS: Linux\n</user_info>"},
        query("Count in digits"),
        *exchange("StrReplace", {"path": f"{root}/a.txt"}, success=changed),
        *exchange("Write", {"path": f"{root}/b.txt", "contents": ""}, rejected={}),
        *exchange("Write", {"path": f"{root}/new.txt", "contents": "new\n"}, success=created),
        {"role": "assistant", "content": [{"type": "text", "text": "Done"}]},
    ]


class Cursor:
    def __init__(self, folder):
        self.home = folder / "home"
        self.project = Project(folder / "my-app", Archive(folder / "archive.db"))
        self.archive, self.root = self.project.archive, self.project.root
        self.user = self.home / ".config/Cursor/User"
        self.database = self.user / "globalStorage/state.vscdb"
        self.store = self.home / ".cursor/chats/0a1b" / ONE / "store.db"
        slug = self.root.as_posix().replace("/", "-").strip("-")
        self.transcript = self.home / ".cursor/projects" / slug / "agent-transcripts" / ONE / f"{ONE}.jsonl"

    def take_in(self):
        return take_in(self.archive, home=self.home)

    def assert_reverts_exactly(self):
        self.project.write("a.txt", b"a\r\n1\r\nz\r\nmine\r\n")
        self.project.write("new.txt", b"new\n")
        plan = self.project.plan(ONE, 1)
        assert not plan.warnings
        self.project.apply(plan)
        assert self.project.tree() == {"a.txt": b"a\r\none\r\nz\r\nmine\r\n"}


@pytest.fixture
def cursor(tmp_path):
    made = Cursor(tmp_path)
    yield made
    made.archive.close()


def test_the_database_gives_a_conversation_that_reverts_exactly_once_it_is_gone(cursor):
    fill(cursor.database, editor_rows(cursor.root) | rows_of("draft", []))
    report = cursor.take_in()
    shutil.rmtree(cursor.home)
    cursor.take_in()
    archive, session = cursor.archive, session_of(cursor.archive, ONE)
    assert (report.added, report.problems) == (1, [])
    assert (session.title, session.model, session.sourceless) == ("Digits", "gpt-5", True)
    assert said(archive, ONE) == [
        ("prompt", "Count in digits"),
        ("thinking", ""),
        ("text", "On it"),
        ("text", "Done"),
    ]
    assert usage_of(archive, ONE) == Tokens(900, 40)
    assert fact_of(archive, ONE, Fact.TODOS) == [{"id": "1", "content": "Count", "status": "completed"}]
    cursor.assert_reverts_exactly()


def test_the_command_line_store_gives_a_conversation_that_reverts_exactly(cursor):
    fill_store(cursor.store, store_messages(cursor.root), cursor.root)
    assert cursor.take_in().problems == []
    assert session_of(cursor.archive, ONE).title == "Count in digits"
    assert said(cursor.archive, ONE) == [("prompt", "Count in digits"), ("text", "Done")]
    assert [call.failed for call in calls_of(cursor.archive, ONE)] == [False, True, False]
    cursor.assert_reverts_exactly()


def test_a_transcript_shows_intended_edits_that_are_refused_or_warned_of(cursor):
    write(cursor.transcript, lines(transcript_lines(cursor.root)))
    cursor.take_in()
    cursor.project.write("a.txt", b"a\n1\nz\n")
    cursor.project.write("new.txt", b"new\n")
    session, plan = session_of(cursor.archive, ONE), cursor.project.plan(ONE, 1)
    assert (session.workspace, session.created_at, session.model) == (str(cursor.root), None, None)
    assert said(cursor.archive, ONE) == [("prompt", "Count in digits"), ("text", "On it"), ("text", "Done")]
    assert outcomes(plan) == {"a.txt": "restored", "new.txt": "unknown"}
    assert any("outcome of 2 edits was never recorded" in warning for warning in plan.warnings)


def test_what_the_database_does_not_prove_is_refused_or_warned_of(cursor):
    root = cursor.root
    bubbles = [person("Go"), edit(root / "lost.txt", "gone", "x\n"), edit(root / "empty.txt", "", "x\n")]
    bubbles += [tool("delete_file", {"relativeWorkspacePath": str(root / "old.txt")}, {})]
    bubbles += [
        edit(root / "no.txt", "", "x\n", **how) for how in ({"userDecision": "rejected"}, {"status": "error"})
    ]
    bubbles += [
        edit(root / "no.txt", "", "x\n", status="loading"),
        tool("run_terminal_cmd", {"command": "make"}, {}),
    ]
    fill(cursor.database, rows_of(ONE, bubbles, ["x\n"]))
    cursor.take_in()
    for name in ("lost.txt", "empty.txt"):
        cursor.project.write(name, b"x\n")
    fill(cursor.database, rows_of(ONE, bubbles, workspaceIdentifier={"uri": root.as_uri()}))
    cursor.take_in()
    plan = cursor.project.plan(ONE, 1)
    assert outcomes(plan) == {"lost.txt": "unknown", "empty.txt": "deleted", "old.txt": "unknown"}
    assert any("records an overwrite the same way" in warning for warning in plan.warnings)
    assert calls_of(cursor.archive, ONE)[-1].effects is Effects.UNRECORDED


def test_an_older_database_has_the_first_text_and_then_hunks(cursor):
    def patch(text, size):
        chunk = {"diffString": text, "oldStart": 1, "newStart": 1, "oldLines": size, "newLines": size}
        return tool("apply_patch", {"relativeWorkspacePath": "a.txt"}, {"diff": {"chunks": [chunk]}})

    bubbles = [
        person("One"),
        patch("- one\n+ 1\n  two\n  ", 3),
        person("Two"),
        patch("  1\n- two\n+ 2\n  ", 3),
    ]
    states = {(cursor.root / "a.txt").as_uri(): {"content": "one\ntwo\n", "firstEditBubbleId": "b1"}}
    fill(cursor.database, rows_of(ONE, bubbles, _v=10, originalFileStates=states))
    storage = cursor.user / "workspaceStorage/0a1b"
    fill(storage / "state.vscdb", {}, {"composer.composerData": {"allComposers": [{"composerId": ONE}]}})
    write(storage / "workspace.json", json.dumps({"folder": cursor.root.as_uri()}).encode())
    cursor.take_in()
    cursor.project.write("a.txt", b"1\n2\n")
    assert [change.fidelity for change in changes_of(cursor.archive, ONE)] == ["exact", "patch"]
    cursor.project.apply(cursor.project.plan(ONE, 1, 2))
    assert cursor.project.read("a.txt") == b"one\ntwo\n"


@pytest.mark.parametrize("fuller", ["database", "store"])
def test_a_conversation_in_two_places_of_a_home_is_the_fuller_one(cursor, tmp_path, fuller):
    if fuller == "database":
        fill(cursor.database, editor_rows(cursor.root))
    else:
        fill_store(cursor.store, store_messages(cursor.root), cursor.root)
    with Archive(tmp_path / "alone.db") as alone:
        take_in(alone, home=cursor.home)
        write(cursor.transcript, lines(transcript_lines(cursor.root)))
        assert cursor.take_in().added == 1
        assert contents(cursor.archive) == contents(alone)


@pytest.mark.parametrize("order", [1, -1])
def test_copies_from_two_places_repeat_and_lose_nothing(cursor, tmp_path, order):
    database = fill(tmp_path / "a/copy.db", editor_rows(cursor.root))
    transcript = write(tmp_path / f"b/{ONE}.jsonl", lines(transcript_lines(cursor.root)))
    assert sum(take_in(cursor.archive, path).added for path in (database, transcript)[::order]) == 1
    session = session_of(cursor.archive, ONE)
    assert (session.turns, session.messages, session.edits) == (1, 6, 2)
    cursor.assert_reverts_exactly()


def test_only_changed_conversations_are_read_again(cursor):
    def read_again():
        nonlocal end
        *records, end = READER.read(cursor.database, end.cursor)
        return {record.session for record in records if isinstance(record, SessionRecord)}

    for number in range(15):
        fill(cursor.database, rows_of(f"s{number}", [person("Hi")]))
    *_, end = READER.read(cursor.database, None)
    fill(cursor.database, {"agentKv:blob:1": "other"})
    assert read_again() == set()
    fill(cursor.database, {"bubbleId:s0:b1": agent("Hello")})
    assert read_again() == {"s0"}
    execute(
        cursor.database,
        "UPDATE cursorDiskKV SET value = ? WHERE key = 'bubbleId:s0:b1'",
        json.dumps(agent("Hello!")),
    )
    assert read_again() == {"s0"}


def test_rows_in_the_log_of_a_running_editor_are_seen(cursor):
    fill(cursor.database, rows_of(ONE, [person("Hi")]))
    with running_writer(cursor.database) as run:
        run("PRAGMA journal_mode = WAL")
        cursor.take_in()
        run(f"INSERT INTO cursorDiskKV VALUES ('bubbleId:{ONE}:b1', '{json.dumps(agent('Hello'))}')")
        log = cursor.database.with_name("state.vscdb-wal")
        assert log in READER.watched(cursor.database)
        assert READER.affected_by(log) == [cursor.database]
        cursor.take_in()
    assert said(cursor.archive, ONE) == [("prompt", "Hi"), ("text", "Hello")]


def test_an_edited_prompt_leaves_its_turn_marked(cursor):
    for last in ("Typo", "Mended"):
        fill(cursor.database, rows_of(ONE, [person("Again"), person("Again"), person(last)]))
        cursor.take_in()
    marks = [(turn.title, turn.abandoned) for turn in turns_of(cursor.archive, ONE)]
    assert marks == [("Again", False), ("Again", False), ("Typo", True), ("Mended", False)]


def test_keys_and_tokens_are_never_read_out(cursor):
    bubbles = [person("Hi"), tool("mcp_x", {"blobEncryptionKey": SECRET}, {"a": [{"accessToken": SECRET}]})]
    bubbles += [f'{{"blobEncryptionKey": "{SECRET}", ']
    bubbles += [tool("edit_file_v2", {"path": "/a"}, {"afterContentId": f"composerData:{ONE}"})]
    fill(cursor.database, rows_of(ONE, bubbles) | {"composerData:cut": f'{{"blobEncryptionKey": "{SECRET}'})
    fill_store(cursor.store, store_messages("/a"), "/a")
    for path in (cursor.database, cursor.store):
        read = repr(list(READER.read(path, None)))
        assert "TurnRecord" in read
        assert SECRET not in read


def test_a_damaged_row_costs_only_itself_until_it_is_mended(cursor):
    fill(cursor.database, rows_of(ONE, [person("half \udcb2"), '{"type": 2, "te', agent("Kept")]))
    assert [problem.line for problem in cursor.take_in().problems] == [2]
    assert [text for _, text in said(cursor.archive, ONE)] == ["half \ufffd", '{"type": 2, "te', "Kept"]
    for text in ("Mended", "Mended again"):
        fill(cursor.database, {f"bubbleId:{ONE}:b1": agent(text)})
        cursor.take_in()
    with cursor.archive.reading():
        assert sources.problems() == []


def test_a_subagents_edits_count_in_the_turn_that_started_it(cursor):
    task = tool("task_v2", {"prompt": "Do it"}, {"agentId": "child"})
    child = rows_of("child", [person("Do it"), edit("/a", "1", "2")], ["1", "2"])
    index = {"allComposers": [{"composerId": "child", "subagentInfo": {"parentComposerId": ONE}}]}
    fill(
        cursor.database,
        rows_of(ONE, [person("One"), task, person("Two")]) | child,
        {"composer.composerHeaders": index},
    )
    write(
        cursor.transcript.parents[1] / "p/p.jsonl",
        lines([asked("One"), replied("", ("Task", {"prompt": "Do it"})), asked("Two")]),
    )
    helper = [asked("Do it"), replied("", ("Write", {"path": "/b", "contents": ""}))]
    write(cursor.transcript.parents[1] / "p/subagents/q.jsonl", lines(helper))
    cursor.take_in()
    sessions = {each["source_id"]: each for each in contents(cursor.archive).values()}
    for name, path in ((ONE, "/a"), ("p", "/b")):
        assert [[c.path for c in turn["edits"]] for turn in sessions[name]["each turn"]] == [[path], []]


def test_a_summary_keeps_the_turns_before_it(cursor):
    summary = {"role": "user", "content": "So far", "providerOptions": {"cursor": {"isSummary": True}}}
    fill_store(cursor.store, [summary, query("Two")], "/a", summarised=[query("One")])
    cursor.take_in()
    assert said(cursor.archive, ONE) == [("prompt", "One"), ("summary", "So far"), ("prompt", "Two")]
    assert fact_of(cursor.archive, ONE, Fact.SUMMARY)["text"] == "So far"


def test_a_store_without_messages_is_an_empty_session_or_says_so(cursor, tmp_path):
    for path, name in ((cursor.store, "Named"), (tmp_path / "copy.db", "New Agent")):
        execute(fill_store(path, [], "/a", name=name), "DELETE FROM blobs")
    assert cursor.take_in().problems == []
    assert (session_of(cursor.archive, ONE).title, turns_of(cursor.archive, ONE)) == ("Named", [])
    assert "holds no session" in take_in(cursor.archive, tmp_path / "copy.db").problems[0].message


def test_only_typed_words_start_a_turn_and_a_bad_line_costs_itself(cursor):
    stamp = "<timestamp>Monday, Feb 2, 2026, 12:10 PM (UTC+9:30)</timestamp>\n"
    reminder = {"role": "user", "message": {"content": "<system_reminder>Go on</system_reminder>"}}
    entries = [
        asked("Hi", stamp),
        reminder,
        {"role": "user", "message": 1},
        {"type": "turn_ended"},
        replied("Bye"),
    ]
    write(cursor.transcript, lines(entries))
    assert [problem.line for problem in cursor.take_in().problems] == [3]
    assert [kind for kind, _ in said(cursor.archive, ONE)] == ["prompt", "notice", "unrecognised", "text"]
    assert [turn.time for turn in turns_of(cursor.archive, ONE)] == [START]


def test_a_plain_text_transcript_is_read(cursor):
    text = (
        "user:\n<user_query>\nHi\n</user_query>\n\nassistant:\n[Thinking] Hm\nLooking\n"
        "[Tool call] Shell\n  command: rm a\n  description: Tidy\n\n[Tool result] Shell\n\nassistant:\nDone\n"
    )
    write(cursor.transcript.parents[1] / f"{ONE}.txt", text.replace("\n", "\r\n").encode("utf-16"))
    cursor.take_in()
    assert said(cursor.archive, ONE) == [
        ("prompt", "Hi"),
        ("thinking", ""),
        ("text", "Looking"),
        ("text", "Done"),
    ]
    assert [(call.summary, call.effects) for call in calls_of(cursor.archive, ONE)] == [
        ("rm a", "unrecorded")
    ]


def test_no_damage_raises_anything_but_a_source_error(cursor, tmp_path):
    chance = random.Random(1)
    for _ in range(120):
        data = lines(mutated(transcript_lines("/a"), chance))
        files = (
            aged(write(tmp_path / "t/a.jsonl", data[: chance.choice([None, chance.randrange(len(data))])])),
            fill(write(cursor.database, b""), mutated(editor_rows("/a"), chance)),
            fill_store(cursor.store, mutated(store_messages("/a"), chance), "/a"),
        )
        for path in files:
            with suppress(SourceError):
                list(READER.read(path, None))
