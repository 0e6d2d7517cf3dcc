from datetime import datetime

import pytest

from session_browser.domain.annotations import Fact, TraceStep
from session_browser.domain.errors import Invalid, Refused, WriteFailed
from session_browser.domain.messages import Reasoning, Text
from session_browser.domain.records import FactRecord, SessionRecord, TraceRecord
from session_browser.export import cognee
from session_browser.export.cognee import export_to_redis
from session_browser.store import facts, messages, sessions
from tests.cli.running import CommandLine
from tests.export.building import one_turn, store
from tests.ingest.support import take_in, write
from tests.redis_servers import BILLING, SAMPLE, TRUTH, closed_port, entry, held, running, step

ENTRIES, STEPS, GRAPH = (
    f"{kind}:{BILLING}" for kind in ("agent_sessions", "agent_traces", "graph_knowledge")
)
FIRST, SECOND = TRUTH[0]["prompts"]
RUST_STEPS = STEPS.replace("agent_traces:", "cognee:trace:")


@pytest.fixture
def server(tmp_path):
    with running(tmp_path) as server:
        yield server


@pytest.fixture
def cached(archive, tmp_path):
    """An archive with the sample, from a source other than the server."""
    take_in(archive, write(tmp_path / "cache.db", (SAMPLE / "cache.db").read_bytes()))
    return archive


def set_own(archive, number, **values):
    with archive.writing():
        session = sessions.resolve(BILLING)
        for name, value in values.items():
            facts.put(session.id, name, value, messages.turn(session, number).id if number else facts.SESSION)


def questions(server):
    return [each["question"] for each in server.items(ENTRIES)]


def test_export_then_import_gives_the_same_sessions(archive, fresh, server):
    take_in(archive, server.load_sample().url)

    for session in TRUTH:
        assert export_to_redis(archive, session["id"], f"{server.url}/1").warnings == []

    assert take_in(fresh, f"{server.url}/1").problems == []
    assert [held(fresh, each["id"]) for each in TRUTH] == [held(archive, each["id"]) for each in TRUTH]


def test_exporting_to_where_a_session_came_from_changes_nothing(archive, server):
    take_in(archive, server.load_sample().url)
    before = server.everything()

    assert [export_to_redis(archive, session["id"], server.url).keys for session in TRUTH] == [[]] * 4
    assert server.everything() == before


def test_exporting_twice_duplicates_nothing_and_touches_no_other_key(cached, server):
    server.client.set("shop:cart:17", "mine")

    first = export_to_redis(cached, BILLING, server.url)
    once = server.everything()
    again = export_to_redis(cached, BILLING, server.url)

    assert (first.keys, first.entries, first.steps, again.keys) == (
        [ENTRIES, STEPS, RUST_STEPS, GRAPH],
        2,
        2,
        [],
    )
    assert (server.everything(), server.items(RUST_STEPS)) == (once, server.items(STEPS))
    assert (once.keys(), server.client.get("shop:cart:17")) == ({*first.keys, "shop:cart:17"}, b"mine")


def test_my_own_feedback_goes_back_and_the_servers_newer_edits_stay(archive, server):
    take_in(archive, server.load_sample().url)
    set_own(archive, 1, score=1, feedback_text=None)
    server.change(ENTRIES, 0, answer="The Ledger team.")
    server.client.set(GRAPH, "newer")

    assert export_to_redis(archive, BILLING, server.url).keys == [ENTRIES]

    first = server.items(ENTRIES)[0]
    assert (first["feedback_score"], first["feedback_text"], first["answer"]) == (1, None, "The Ledger team.")
    assert (first["time"], server.client.get(GRAPH)) == ("2026-12-25T09:57:33.972667+00:00", b"newer")


def test_what_only_the_server_has_is_kept_in_order_of_time(cached, server):
    server.push(ENTRIES, entry("old"), entry("new", time="2027-01-01T00:00:00+00:00"))
    server.push(STEPS, step("trace-001"), b"{broken")

    result = export_to_redis(cached, BILLING, server.url)

    assert questions(server) == ["old?", FIRST, SECOND, "new?"]
    assert (server.client.llen(STEPS), server.client.lindex(STEPS, 1)) == (4, b"{broken")
    assert result.warnings == ["Unreadable items that were on the server, and were left there: 1."]


def test_an_entry_added_during_the_export_is_not_lost(cached, server, monkeypatch):
    merged, late = cognee._merged, [entry("late")]

    def interrupted(*lists):
        if late:
            server.push(ENTRIES, late.pop())
        return merged(*lists)

    monkeypatch.setattr(cognee, "_merged", interrupted)
    export_to_redis(cached, BILLING, server.url)

    assert questions(server) == ["late?", FIRST, SECOND]


def test_expired_entries_are_restored_with_a_warning(archive, server):
    take_in(archive, server.load_sample().url)
    server.client.delete(ENTRIES)
    take_in(archive, server.url)

    (warning,) = export_to_redis(archive, BILLING, server.url).warnings

    assert questions(server) == [FIRST, SECOND]
    assert "expired" in warning


def test_an_expiry_is_kept(cached, server):
    server.push(ENTRIES, entry("old"))
    server.client.set(GRAPH, "old")
    for key in (ENTRIES, GRAPH):
        server.client.expire(key, 1000)

    assert export_to_redis(cached, BILLING, server.url).keys == [ENTRIES, STEPS, RUST_STEPS, GRAPH]
    assert [900 < server.client.ttl(key) <= 1000 for key in (ENTRIES, GRAPH)] == [True, True]
    assert server.client.ttl(STEPS) == -1


def test_a_graph_context_that_i_cleared_is_removed(archive, server):
    take_in(archive, server.load_sample().url)
    set_own(archive, None, graph_context=None)

    assert export_to_redis(archive, BILLING, server.url).keys == [GRAPH]
    assert not server.client.exists(GRAPH)


@pytest.mark.parametrize("key", [ENTRIES, STEPS, RUST_STEPS, GRAPH])
def test_a_key_of_another_type_is_refused_with_nothing_written(cached, server, key):
    server.client.hset(key, "a", "b")
    before = server.everything()

    with pytest.raises(Refused, match="holds a hash"):
        export_to_redis(cached, BILLING, server.url)
    assert server.everything() == before


def test_any_agents_session_is_written_as_cognees_models_require(archive, server):
    one_turn(archive, "Go", [Text("Looking."), Text("Done."), Reasoning("Was it?")])
    store(
        archive,
        SessionRecord("s", user="slack:U1"),
        FactRecord("s", Fact.FLAGS, {"done": True, "ids": ["a"], "weight": 0.5, "detail": {}}, "t"),
        FactRecord("s", Fact.GRAPH_ELEMENTS, {"node_ids": [1]}, "t"),
        FactRecord(
            "s", Fact.EXTRA, {"mood": "calm", "feedback_score": 9, "used_session_context_ids": 1}, "t"
        ),
        TraceRecord("s", "k", TraceStep("t", " ", "success", method_params=[1])),
    )

    result = export_to_redis(archive, "s", server.url)

    (written,) = server.items("agent_sessions:slack%3AU1:s")
    assert datetime.fromisoformat(written.pop("time")).tzinfo
    assert {name: value for name, value in written.items() if value is not None} == {
        "question": "Go",
        "answer": "Done.",
        "qa_id": "t",
        "context": "",
        "memify_metadata": {"done": True, "ids": ["a"]},
        "mood": "calm",
    }
    (traced,) = server.items("agent_traces:slack%3AU1:s")
    assert (traced["origin_function"], traced["method_params"]) == ("unknown", {"value": [1]})
    assert len(result.warnings) == 2
    assert export_to_redis(archive, "s", server.url).keys == []


def test_a_reply_that_came_later_replaces_the_exported_one(archive, server):
    one_turn(archive, "Go", [Text("Looking.")])
    export_to_redis(archive, "s", server.url)
    server.change("agent_sessions:default:s", 0, feedback_score=4)
    one_turn(archive, "Go", [Text("Looking."), Text("Done.")])

    export_to_redis(archive, "s", server.url)

    (written,) = server.items("agent_sessions:default:s")
    assert (written["answer"], written["feedback_score"]) == ("Done.", 4)


def test_a_session_with_nothing_to_write_is_an_error(archive, server):
    one_turn(archive, abandoned=True)

    with pytest.raises(Invalid, match="no questions"):
        export_to_redis(archive, "s", server.url)


def test_failures_name_the_cause_and_no_secret(cached, server):
    server.client.execute_command("ACL", "SETUSER", "reader", "on", ">hunter2", "~*", "+@all", "-set")
    causes = {
        server.url_with("reader:hunter3"): "refused the user name or password",
        server.url_with("reader:hunter2"): "does not let this user",
        f"redis://:hunter2@127.0.0.1:{closed_port()}": "cannot be reached",
    }
    for url, cause in causes.items():
        with pytest.raises(WriteFailed, match=cause) as failure:
            export_to_redis(cached, BILLING, url)
        assert "hunter" not in str(failure.value)
    assert server.everything() == {}


def test_the_command_writes_to_a_url_and_only_in_this_format(cached, server, capsys):
    run = CommandLine(cached.path, capsys)

    done = run("export", BILLING, "--format", "cognee", "-o", server.url)

    assert (done.code, questions(server)) == (0, [FIRST, SECOND])
    assert done.out.startswith(f"Exported 2 turns and 2 trace steps to {server.url}")
    assert run("export", BILLING, "--format", "cognee").code == 2
    assert run("export", BILLING, "--format", "md", "-o", server.url).code == 2
