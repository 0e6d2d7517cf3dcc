"""All that the store keeps goes into the exports, and an export never outranks a fresher source."""

import json
import shutil

import pytest

from session_browser.domain.annotations import Fact, TraceStep
from session_browser.domain.messages import Attachment, MessageKind, Reasoning, Text, ToolCall
from session_browser.domain.records import FactRecord, MessageRecord, SessionRecord, TraceRecord, TurnRecord
from session_browser.revert.apply import apply_plan
from session_browser.revert.plan import RevertRequest
from session_browser.revert.request import plan_revert
from session_browser.store import facts
from tests.cli.running import CommandLine
from tests.export.building import FIXTURES, exported, import_bytes, store
from tests.ingest.support import contents, session_of, take_in, turns, turns_of, with_store, write


def document(archive, name="s"):
    """Without what is worked out again on import."""
    return [each | {"id": None} for each in json.loads(exported(archive, "json", name))["sessions"]]


@pytest.fixture
def native(archive, tmp_path):
    file = write(tmp_path / "project" / "a.txt", b"new\n")

    async def make(store):
        await store.sessions.create(
            "s", user="ann", agent_type="helper", title="Work", provider="acme", workspace=str(file.parent)
        )
        await store.qa.add("s", "Why?", "Because.", "the context", entry_id="t")
        await store.edits.put("s", "t", "c", "a.txt", before=b"old\n", after=b"new\n", added=7, removed=8)
        await store.qa.set_feedback("s", "t", "Too <b>terse</b>", 2)
        await store.summaries.put("s", "A question")

    with_store(archive, make)
    return file


def test_a_native_session_arrives_whole_read_only_and_revertible(archive, fresh, native, tmp_path):
    [uid] = import_bytes(fresh, tmp_path / "x", exported(archive, "json")).sessions

    assert document(fresh) == document(archive)
    copy = session_of(fresh, uid)
    assert (copy.native, copy.user, copy.agent_type, copy.provider) == (False, "ann", "helper", "acme")
    assert (copy.added, copy.removed, copy.created_at) == (7, 8, session_of(archive, "s").created_at)
    assert with_store(fresh, lambda store: store.qa.get(uid, "t")).score == 2
    apply_plan(fresh, plan_revert(fresh, RevertRequest(uid, (1,))))
    assert native.read_bytes() == b"old\n"


def test_a_native_session_is_not_doubled_at_home_but_comes_back_once_deleted(archive, native, tmp_path):
    before = contents(archive)
    report = import_bytes(archive, tmp_path / "x", exported(archive, "json"))
    assert (report.added, report.unchanged, contents(archive)) == (0, 1, before)
    with_store(archive, lambda store: store.sessions.delete("s"))
    assert take_in(archive, tmp_path / "x").added == 1


def test_another_native_session_of_the_same_id_is_not_taken_for_it(archive, fresh, native, tmp_path):
    with_store(fresh, lambda store: store.sessions.create("s"))
    assert import_bytes(fresh, tmp_path / "x", exported(archive, "json")).added == 1


@pytest.mark.parametrize("older_file", ["x", "y"])
def test_a_later_export_updates_the_copy_and_an_earlier_one_does_not(
    archive, fresh, native, tmp_path, older_file
):
    older = exported(archive, "json")
    import_bytes(fresh, tmp_path / "x", older)
    with_store(archive, lambda store: store.qa.update("s", "t", answer="Since.", score=5))
    with_store(archive, lambda store: store.qa.add("s", "And?", "No more."))
    take_in(fresh, write(tmp_path / "x", exported(archive, "json")))

    assert take_in(fresh, write(tmp_path / older_file, older)).updated == 0
    assert document(fresh) == document(archive)


def test_both_layers_of_facts_trace_steps_and_vanished_turns_survive(archive, fresh, tmp_path):
    store(
        archive,
        SessionRecord("s"),
        TurnRecord("s", "gone", vanished=True),
        TurnRecord("s", "t"),
        *(FactRecord("s", Fact.SCORE, score, "t", own) for score, own in ((1, False), (4, True))),
        *(FactRecord("s", Fact.SHARE_ID, value, own=own) for value, own in (("x", False), (None, True))),
        TraceRecord("s", "k", TraceStep("id", "search", "ok", method_params={"q": 1})),
    )
    data = exported(archive, "json")
    take_in(fresh, write(tmp_path / "x", data))
    assert take_in(fresh, write(tmp_path / "x", data)).updated == 0

    assert exported(fresh, "json") == data
    assert [turn.vanished for turn in turns_of(fresh, "s")] == [True, False]
    uid = session_of(fresh, "s").id
    with fresh.reading():
        assert [(fact.name, fact.source, fact.own) for fact in facts.layers(uid)] == [
            ("share_id", '"x"', "null"),
            ("score", "1", "4"),
        ]
        assert facts.trace_steps(uid)["k"].method_params == {"q": 1}


@pytest.mark.parametrize(
    "sample", ["aidaemon/sound", "cognee", "echo-agent", "tandem/json", "vscode-agent-host/agentSessionData"]
)
def test_other_stores_sessions_survive_the_trip(archive, fresh, tmp_path, sample):
    folder = shutil.copytree(FIXTURES / sample, tmp_path / sample)
    names = take_in(archive, folder, *folder.glob("*.db")).sessions
    assert names
    for name in names:
        assert import_bytes(fresh, tmp_path / name, exported(archive, "json", name)).problems == []
        assert document(fresh, name) == document(archive, name)


def test_a_fact_of_the_wrong_shape_makes_the_export_damaged(archive, fresh, native, tmp_path):
    data = exported(archive, "json").replace(b'"value": 2', b'"value": "two"')
    report = import_bytes(fresh, tmp_path / "x", data)
    assert (report.sessions, "the fact score" in report.problems[0].message) == ([], True)


@pytest.mark.parametrize("gone", [False, True])
def test_an_old_export_brings_only_its_users_choices(archive, fresh, tmp_path, gone):
    [uid] = take_in(fresh, write(tmp_path / "old.jsonl", turns(1, reply="Draft"))).sessions
    with_store(fresh, lambda store: store.qa.set_feedback(uid, "one-4", score=3))
    take_in(archive, log := write(tmp_path / "new.jsonl", turns(1, 2)))
    if gone:
        log.unlink()
    take_in(archive)
    before, source = contents(archive), session_of(archive).file_id

    import_bytes(archive, tmp_path / "x", exported(fresh, "json", uid))
    assert (contents(archive), session_of(archive).file_id) == (before, source)
    assert with_store(archive, lambda store: store.qa.get(uid, "one-4")).score == 3


def test_the_agents_file_is_the_source_whichever_came_first(archive, fresh, tmp_path):
    take_in(archive, log := write(tmp_path / "one.jsonl", turns(1)))
    import_bytes(fresh, tmp_path / "x", exported(archive, "json", "one"))
    stand_in = session_of(fresh).file_id
    take_in(fresh, log)
    source = session_of(fresh).file_id
    take_in(archive, write(tmp_path / "longer.jsonl", turns(1, 2)))
    take_in(fresh, write(tmp_path / "x", exported(archive, "json", "one")))
    assert (session_of(fresh).turns, session_of(fresh).file_id) == (2, source)
    assert source != stand_in


@pytest.fixture(params=["md", "html", "show"])
def shown(request, archive, capsys):
    if request.param == "show":
        return lambda: CommandLine(archive.path, capsys)("show", "s").out
    return lambda: exported(archive, request.param).decode()


def test_every_part_is_shown_and_no_result_twice(archive, shown):
    words = "Let me look. " * 20 + "Here goes"
    calls = [ToolCall(name, name, result="ok") for name in ("first_tool", "second_tool")]
    results = [[calls[0], Attachment("shot.png")], [calls[1]], [ToolCall("lost_tool", "x", result="ok")]]
    store(
        archive,
        SessionRecord("s"),
        MessageRecord("s", "m", "t", "assistant", MessageKind.TOOL, [Reasoning("Hmm"), Text(words), *calls]),
        *(
            MessageRecord("s", f"r{n}", "t", "tool", MessageKind.RESULT, each)
            for n, each in enumerate(results)
        ),
    )
    text = shown()
    for once in ("Hmm", words, "first_tool", "second_tool", "shot.png", "lost_tool"):
        assert text.count(once) == 1, once
    assert "Notice" not in text


def test_a_turns_score_and_comment_are_shown(native, shown):
    text = shown()
    assert ("Score: 2 of 5" in text, "Comment: Too " in text) == (True, True)


def test_a_native_session_reads_as_its_agent_type(archive, native, capsys):
    with_store(archive, lambda store: store.sessions.create("plain"))
    cli = CommandLine(archive.path, capsys)
    assert [" helper " in cli("list").out, " Native " in cli("list").out] == [True, True]
    assert "\nhelper · " in cli("show", "s").out
    for each in (cli.json("list")[1], cli.json("show", "s")):
        assert [each[name] for name in ("agent", "agent_type", "user", "archived")] == [
            "native",
            "helper",
            "ann",
            False,
        ]
