import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing

import pytest

from session_browser.store import messages, sessions, sources
from session_browser.store.archive import Archive
from session_browser.ui.backend.workers import ImportProcess
from tests.cli.running import CommandLine
from tests.ingest.support import session_of, take_in, write
from tests.redis_servers import BILLING, SAMPLE, TRUTH, answering, closed_port, entry, held, running, step

ENTRIES, STEPS = "agent_sessions:u:s", "agent_traces:u:s"


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "archive" / "archive.db") as archive:
        yield archive


@pytest.fixture
def server(tmp_path):
    with running(tmp_path) as server:
        yield server


def assert_true_to(archive, truth):
    for expected in truth:
        found, session = held(archive, expected["id"]), session_of(archive, expected["id"])
        assert (session.agent, found.user, session.source_title) == ("cognee", expected["user"], None)
        assert [turn.texts[0] for turn in found.turns] == expected["prompts"]
        assert [turn.facts.get("score") for turn in found.turns] == expected["scores"]
        assert (session.messages, len(found.steps)) == (expected["messages"], expected["trace_steps"])
        assert ("graph_context" in found.facts) == expected["graph_context"]


def counts(report):
    return report.added, report.updated, report.unchanged


def only_problem(archive, source):
    report = take_in(archive, source)
    assert report.sessions == report.locked == []
    (problem,) = report.problems
    return str(problem)


def test_the_sample_imports_from_redis_twice_without_changing_it(archive, server):
    before = server.load_sample().everything()
    server.client.config_resetstat()

    first, again = take_in(archive, server.url), take_in(archive, server.url)

    used = {name.removeprefix("cmdstat_") for name in server.client.info("commandstats")}
    assert {name for name in used if not name.startswith("config")} <= {"scan", "type", "lrange", "get"}
    assert (counts(first), counts(again)) == ((4, 0, 0), (0, 0, 4))
    assert_true_to(archive, TRUTH)
    (problem,) = first.problems
    assert str(problem).startswith(f"{server.url}: entry 2 of session default:rust-demo was skipped")
    assert server.everything() == before


def test_the_sample_imports_from_sqlite_twice_without_changing_it(archive, home):
    folder = home / ".local/lib/python3.12/site-packages/cognee/.cognee_system/databases"
    cache = write(folder / "cache.db", data := (SAMPLE / "cache.db").read_bytes())

    first = take_in(archive, home=home)
    assert (list(folder.iterdir()), cache.read_bytes()) == ([cache], data)
    again = take_in(archive, write(cache, data))

    assert (counts(first), counts(again), first.problems) == ((3, 0, 0), (0, 0, 3), [])
    assert_true_to(archive, [session for session in TRUTH if not session.get("redis_only")])


def test_both_back_ends_give_one_session(archive, server, tmp_path):
    take_in(archive, write(tmp_path / "cache", (SAMPLE / "cache.db").read_bytes()), server.load_sample().url)

    assert_true_to(archive, TRUTH)
    assert held(archive, BILLING).turns[0].facts == {
        "context": "Billing is maintained by the Payments team.",
        "feedback_text": "Right, thanks",
        "score": 5,
        "graph_elements": {"node_ids": ["n-billing", "n-payments"], "edge_ids": ["e-maintains"]},
        "flags": {"feedback_weights_applied": False},
    }


def test_what_expires_stays_in_the_archive(archive, server):
    take_in(archive, server.load_sample().url)
    for key in server.everything():
        server.client.pexpire(key, 0)

    take_in(archive, server.url)

    assert_true_to(archive, TRUTH)
    assert all(turn.vanished for turn in held(archive, BILLING).turns)


def test_an_entry_follows_edits_and_loses_what_its_source_cleared(archive, server):
    server.push(ENTRIES, entry("a", context="Known", feedback_score=3, mood="calm"))
    take_in(archive, server.url)
    assert held(archive, "u:s").turns[0].facts == {"context": "Known", "score": 3, "extra": {"mood": "calm"}}

    server.change(ENTRIES, 0, answer="Better.", context="", feedback_score=None, mood=None)

    assert counts(take_in(archive, server.url)) == (0, 1, 0)
    assert held(archive, "u:s").turns[0][2:4] == (["a?", "Better."], {})


def test_entries_without_an_id_keep_their_identity_when_another_is_deleted(archive, server):
    server.push(
        ENTRIES, *(entry(name, minute, qa_id=None) for name, minute in (("a", 1), ("b", 2), ("c", 2)))
    )
    take_in(archive, server.url)
    server.client.lpop(ENTRIES)

    take_in(archive, server.url)

    found = [(turn.texts[0], turn.vanished) for turn in held(archive, "u:s").turns]
    assert found == [("a?", True), ("b?", False), ("c?", False)]


def test_odd_entries_are_kept_with_what_cannot_be_used_set_aside(archive, server):
    server.push(ENTRIES, entry("a", time="soon", feedback_score=9), entry("a"), b"[]", {"time": 1})

    report = take_in(archive, server.url)

    odd, repeated = held(archive, "u:s").turns
    assert (odd.time, odd.facts, repeated.key) == (None, {"extra": {"feedback_score": 9}}, "a#2")
    assert len(report.problems) == 2


def test_repeated_trace_ids_are_all_kept_even_across_an_expiry(archive, server):
    server.push(STEPS, step("t"), step("t"))
    take_in(archive, server.url)
    server.client.delete(STEPS)
    server.push(STEPS, step("t", status="error"))

    take_in(archive, server.url)

    assert [each.status for each in held(archive, "u:s").steps] == ["success", "success", "error"]


def test_a_session_may_have_any_one_key_and_a_key_of_another_type_is_reported(archive, server):
    server.client.set("graph_knowledge:u:graph", "a --> b")
    server.push("session_context:u:notes", {"id": "n1", "content": "Be brief"})
    server.client.hset("agent_sessions:u:hash", "a", "b")

    report = take_in(archive, server.url)

    assert report.added == 2
    assert [p.message for p in report.problems] == [
        "the key agent_sessions:u:hash was skipped: it is not a list"
    ]
    with archive.reading():
        (note,) = messages.of_turn(sessions.resolve("u:notes"), None)
    assert (note.kind, json.loads(note.parts[0].text)["content"]) == ("unrecognised", "Be brief")


def test_many_sessions_import_in_several_commits(archive, server):
    for number in range(120):
        server.push(f"agent_sessions:u:s{number}", *(entry(f"e{each}") for each in range(20)))

    assert counts(take_in(archive, server.url)) == (120, 0, 0)
    assert counts(take_in(archive, server.url)) == (0, 0, 120)


def test_a_plain_import_neither_contacts_a_server_nor_calls_it_missing(archive, server, home):
    take_in(archive, server.load_sample().url)
    connections = server.client.info()["total_connections_received"]

    take_in(archive, home=home)

    assert server.client.info()["total_connections_received"] == connections
    assert not session_of(archive, BILLING).sourceless


async def test_a_password_reaches_the_worker_and_is_kept_nowhere(archive, server, capfd):
    server.load_sample().client.config_set("requirepass", "hunter/2")
    process = ImportProcess(archive.path, [server.url_with("default:hunter%2F2") + "?db=0"])

    report = await process.run(lambda _: None)

    assert report.added == 4
    assert "hunter" not in f"{report} {vars(process)} {capfd.readouterr()}"
    assert not any(b"hunter" in file.read_bytes() for file in archive.path.parent.iterdir() if file.is_file())
    with archive.reading():
        assert list(sources.by_name()) == [f"{server.url}/0"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://:hunter2@{}", "refused the user name or password"),
        ("redis://hunter:hunter2@{}", "refused the user name or password"),
        ("redis://{}?password=hunter2", "refused the user name or password"),
        ("redis://{}", "needs a password"),
        ("redis://:right@{}/99", "no database of that number"),
        ("redis://:right@{}/first", "names no database"),
        ("redis://:hunter2@{}?db=first", "option whose value cannot be used"),
        ("redis://:hunter2@{}?ssl_what=1", "option that cannot be used"),
        ("redis://:hunter/2@{}", "not a usable URL"),
        ("redis://:hunter#2@{}", "not a usable URL"),
        ("http://:hunter2@{}", "not a URL of a kind we can read (redis://"),
        ("rediss://:hunter2@{}?socket_timeout=0.3", "TLS"),
    ],
)
def test_a_url_that_fails_names_the_cause_and_no_secret(archive, server, url, cause):
    server.client.config_set("requirepass", "right")

    message = only_problem(archive, url.format(f"127.0.0.1:{server.port}"))

    assert cause in message
    assert "hunter" not in message


def test_a_password_that_the_server_does_not_want_is_named(archive, server):
    assert "has no password" in only_problem(archive, server.url_with(":hunter2"))


def test_an_unreachable_server_fails_the_command(archive, capsys):
    port = closed_port()

    result = CommandLine(archive.path, capsys)("import", f"redis://:hunter2@127.0.0.1:{port}")

    assert result.code == 1
    assert f"redis://127.0.0.1:{port}: cannot be reached" in result.err
    assert "hunter" not in result.out + result.err


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"", b"+OK\r\n", b":x\r\n", b"$x\r\n"]
)
def test_a_server_that_is_not_redis_is_named(archive, reply):
    with answering(reply) as port:
        message = only_problem(archive, f"redis://127.0.0.1:{port}")

    assert "does not answer as a Redis server does" in message


def test_a_server_that_quotes_the_password_is_not_quoted(archive):
    with answering(b"-ERR unknown command 'AUTH', with args beginning with: 'hunter2'\r\n") as port:
        assert "hunter" not in only_problem(archive, f"redis://:hunter2@127.0.0.1:{port}")


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
def test_a_unix_socket_serves_too(archive):
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as folder, running(folder, "--unixsocket", f"{folder}/s") as server:
        server.load_sample()
        assert take_in(archive, f"unix://{folder}/s").added == 4


def test_a_dump_says_how_to_load_it_and_that_works(archive, tmp_path):
    shutil.copy(SAMPLE / "dump.rdb", tmp_path)

    assert "redis-server" in only_problem(archive, tmp_path / "dump.rdb")
    with running(tmp_path) as server:
        take_in(archive, server.url)
    assert_true_to(archive, TRUTH)


def test_one_of_rusts_files_brings_the_others_of_its_session(archive, tmp_path):
    files = {"s.json": [entry("a")], "s.traces.json": [step("t")], "_graph_context_s.json": "a --> b"}
    for name, value in files.items():
        write(tmp_path / "u" / name, json.dumps(value, indent=2).encode())

    report = take_in(archive, tmp_path / "u" / "s.json")

    found = held(archive, "u:s")
    assert (report.added, report.problems, found.user) == (1, [], "u")
    assert (found.turns[0].texts, len(found.steps), found.facts) == (
        ["a?", "a."],
        1,
        {"graph_context": "a --> b"},
    )


def test_rusts_tables_are_read(archive, tmp_path):
    with closing(sqlite3.connect(tmp_path / "host.db")) as database:
        database.executescript("""
            CREATE TABLE session_qa_entries
                (id, session_id, user_id, question, answer, context, created_at, memify_metadata);
            INSERT INTO session_qa_entries VALUES
                ('b', 's', NULL, 'b?', 'b.', NULL, '2026-01-02T00:00:00+00:00', '{"done": true}'),
                ('a', 's', NULL, 'a?', 'a.', 'Known', '2026-01-01T00:00:00+00:00', NULL);
            CREATE TABLE session_trace_steps (trace_id, user_id, session_id, seq, status, method_params);
            INSERT INTO session_trace_steps VALUES ('t', 'default', 's', 1, 'success', '{"k": 1}');
            CREATE TABLE session_graph_context (id, session_id, user_id, context, updated_at);
            INSERT INTO session_graph_context VALUES ('g', 's', NULL, 'a --> b', '');
        """)

    take_in(archive, tmp_path / "host.db")

    found = held(archive, "default:s")
    assert [(t.key, t.facts) for t in found.turns] == [
        ("a", {"context": "Known"}),
        ("b", {"flags": {"done": True}}),
    ]
    assert (found.steps[0].method_params, found.facts) == ({"k": 1}, {"graph_context": "a --> b"})
