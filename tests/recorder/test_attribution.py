import os
from datetime import UTC, datetime, timedelta

import pytest

from session_browser.domain.changes import Content, Fidelity, Kind
from session_browser.recorder.snapshots import Limits, Snapshots
from tests.ingest.support import take_in
from tests.recorder.acting import Agent, stored
from tests.revert.builders import numbered

UNRECORDED, UNEXPLAINED, NO_END = "were not recorded", "no tool call explains", "The end of 1 turn"
NOTIFICATION = "<task-notification><summary>Done</summary></task-notification>"


@pytest.fixture(params=["around calls", "prompt and stop", "no ids"])
def any_agent(request, agent):
    agent.calls_reported, agent.with_ids = request.param != "prompt and stop", request.param != "no ids"
    return agent


def test_commands_and_tool_edits_of_one_file_are_exact_and_counted_once(any_agent, project):
    agent, crlf = any_agent, lambda data: data.replace(b"\n", b"\r\n")
    project.write("a", crlf(numbered()))
    start = project.snapshot()
    agent.prompt()
    agent.run("sed", "a", crlf(numbered(l1="one")))
    agent.edit("edit", "a", "line 5", "five")
    agent.run("awk", "a", crlf(numbered(l1="one", l5="five", l9="nine")))
    agent.stop()
    assert agent.edits() == [(1, "sed", "a"), (1, "edit", "a"), (1, "awk", "a")]
    assert {side.content for c in agent.changes() for side in (c.before, c.after)} == {Content.BYTES}
    assert agent.warnings(1) == ""
    agent.revert(1)
    assert project.snapshot() == start


def test_hand_edits_between_turns_belong_to_no_turn(any_agent, project):
    agent = any_agent
    project.write("a", numbered())
    for key, data in (("first", numbered(l1="one")), ("second", numbered(l1="one", l5="mine", l9="nine"))):
        agent.prompt("The same words")
        agent.run(key, "a", data)
        agent.stop()
        project.write("a", data.replace(b"line 5", b"mine"))
        project.write("notes", key.encode())
    assert agent.edits() == [(1, "first", "a"), (2, "second", "a")]
    agent.revert(1, 2)
    assert project.tree() == {"a": numbered(l5="mine"), "notes": b"second"}


def test_a_change_that_no_call_explains_is_labelled_and_stays(any_agent, project):
    agent = any_agent
    project.write("a", numbered())
    agent.prompt()
    agent.edit("edit", "a", "line 1", "one")
    project.write("a", numbered(l1="one", l9="editor"))
    agent.stop()
    assert agent.edits() == [(1, "edit", "a"), (1, "?", "a")]
    agent.revert(1)
    assert project.read("a") == numbered(l9="editor")


def test_a_file_that_was_written_and_then_removed_adds_up_to_nothing(any_agent):
    agent = any_agent
    agent.prompt()
    agent.create("write", "scratch", "x\n")
    agent.run("rm", "scratch", None)
    agent.stop()
    assert [change.kind for change in agent.changes()] == [Kind.CREATE, Kind.DELETE]


def test_an_edit_whose_record_lacks_the_earlier_text_becomes_exact(any_agent, project):
    agent = any_agent
    project.write("a", b"old\n")
    agent.prompt()
    full = str(project.root / "a")
    with agent.call(
        "write", "Write", {"type": "update", "filePath": full, "content": "new\n"}, file_path=full
    ):
        project.write("a", b"new\n")
    agent.stop()
    assert [(c.before.data, c.fidelity) for c in agent.changes()] == [(b"old\n", Fidelity.EXACT)]


def test_the_transcript_still_speaks_for_ignored_and_oversized_files(any_agent, project):
    agent = any_agent
    agent.limits = Limits(file_bytes=20)
    project.write(".gitignore", b".env\n")
    project.write("big", numbered())
    agent.prompt()
    agent.create("env", ".env", "x\n")
    agent.edit("edit", "big", "line 1", "one")
    agent.run("sed", "a", b"1")
    agent.stop()
    assert agent.edits() == [(1, "env", ".env"), (1, "edit", "big"), (1, "sed", "a")]
    assert all(change.whole for change in agent.changes())


def test_a_skipped_file_that_a_command_changed_is_never_deleted_by_a_revert(agent, project):
    agent.limits = Limits(file_bytes=5)
    project.write("big", b"0123456789")
    agent.prompt()
    agent.run("sed", "big", b"small")
    agent.stop()
    assert [change.fidelity for change in agent.changes()] == [Fidelity.UNKNOWN]
    assert project.plan(agent.id, 1).blocked


def test_only_commands_explain_changes_to_files_that_are_not_named(agent, project):
    project.write("a", b"a\n")
    agent.prompt()
    agent.run("read", "1", b"1", tool="Read", file_path=str(project.root / "1"))
    agent.run("ls", "2", b"2", command="ls")
    editing = agent.begin_edit("edit", "a", "a", "b")
    project.write("3", b"3")
    agent.end(*editing)
    agent.run("failed", "4", b"4", error="Exit code 1")
    project.write("5", b"5")
    agent.stop()
    owners = {path: call for _, call, path in agent.edits()}
    assert owners == {"1": "?", "2": "?", "3": "?", "a": "edit", "4": "failed", "5": "?"}


def test_parallel_calls_keep_their_own_changes_in_true_order(agent, project):
    project.write("a", numbered())
    agent.prompt()
    command = agent.begin("command")
    project.write("b", b"half")
    editing = agent.begin_edit("edit", "a", "line 1", "one")
    project.write("b", b"whole")
    agent.end(*editing)
    project.write("a", numbered(l1="one", l2="two"))
    agent.end(command)
    agent.stop()
    expected = [(1, "command", "b"), (1, "edit", "a"), (1, "command", "a")]
    assert agent.edits() == expected
    agent.reread()
    assert agent.edits() == expected
    agent.revert(1)
    assert project.tree() == {"a": numbered()}


def test_a_command_whose_end_is_not_reported_keeps_its_changes_unless_it_was_refused(agent, project):
    agent.prompt()
    for key, error in (("refused", "The user doesn't want to proceed"), ("failed", "Exit code 1")):
        payload = agent.begin(key)
        project.write(key, b"1")
        agent.end(payload, error=error, reported=False)
    agent.stop()
    assert agent.edits() == [(1, "?", "refused"), (1, "failed", "failed")]


def test_a_missing_stop_leaves_the_end_unknown(agent, project):
    agent.prompt("One")
    agent.run("seen", "a", b"1")
    payload = agent.begin("interrupted")
    project.write("b", b"the agent's or mine")
    agent.end(payload, error="Interrupted", reported=False)
    agent.prompt("Two")
    agent.stop()
    assert agent.edits() == [(1, "seen", "a")]
    assert NO_END in agent.warnings(1)
    assert UNRECORDED in agent.warnings(1)
    assert NO_END not in agent.warnings(2)
    agent.revert(1, 2)
    assert list(project.tree()) == ["b"]


@pytest.mark.parametrize("lost", ["stop", "prompt"])
def test_a_snapshot_that_fails_does_not_give_hand_edits_to_a_turn(any_agent, project, monkeypatch, lost):
    def without_snapshot(step):
        with monkeypatch.context() as patch:
            patch.setattr(Snapshots, "take", lambda *_: os.stat(project.root / "missing"))
            with pytest.raises(FileNotFoundError):
                step()

    agent = any_agent
    agent.prompt("One")
    without_snapshot(agent.stop) if lost == "stop" else agent.stop()
    project.write("mine", b"1")
    if lost == "prompt":
        without_snapshot(lambda: agent.prompt("Two"))
        agent.log("user", "Two")
    else:
        agent.prompt("Two")
    agent.run("command", "a", b"1")
    agent.stop()
    assert "mine" not in [path for _, _, path in agent.edits()]
    assert (2, "command", "a") in agent.edits() or UNRECORDED in agent.warnings(2)


def test_words_typed_while_the_agent_works_do_not_end_the_turn(agent, project):
    agent.prompt("One")
    agent.run("first", "a", b"1")
    agent.report("UserPromptSubmit", prompt="And also")
    agent.run("second", "b", b"2")
    agent.stop()
    assert agent.edits() == [(1, "first", "a"), (1, "second", "b")]
    assert NO_END not in agent.warnings(1)


def test_a_notification_starts_no_turn(any_agent, project):
    agent = any_agent
    agent.prompt()
    agent.run("first", "a", b"1")
    agent.stop()
    project.write("mine", b"mine")
    agent.prompt(NOTIFICATION)
    agent.run("second", "b", b"2")
    agent.stop()
    assert agent.edits() == [(1, "first", "a"), (1, "second", "b")]


def test_a_background_subagent_works_for_the_turn_that_started_it(agent, project):
    project.write("a", numbered())
    agent.prompt("One")
    helper = agent.subagent()
    agent.stop()
    project.write("mine", b"1")
    helper.edit("edit", "a", "line 1", "one")
    project.write("mine", b"22")
    agent.prompt("Two")
    helper.run("command", "b", b"2")
    agent.stop()
    assert agent.edits() == [(1, "edit", "a"), (1, "command", "b")]
    assert helper.edits() == agent.edits()
    assert NO_END not in agent.warnings(1)


def test_a_command_in_the_background_stays_unrecorded(any_agent):
    any_agent.prompt()
    any_agent.run("server", "a", b"1", command="serve", run_in_background=True)
    any_agent.stop()
    assert UNRECORDED in any_agent.warnings(1)


def test_a_command_in_a_project_that_was_not_listed_whole_stays_unrecorded(agent, project):
    agent.limits = Limits(files=1)
    project.write("a", b"1")
    agent.prompt()
    agent.run("command", "b/c", b"1")
    agent.stop()
    assert UNRECORDED in agent.warnings(1)


def test_a_second_agent_in_the_project_is_unexplained(agent, project):
    other = Agent(project, agent.folder)
    agent.prompt()
    other.prompt()
    other.run("theirs", "a", b"1")
    other.stop()
    agent.stop()
    assert (agent.edits(), other.edits()) == ([(1, "?", "a")], [(1, "theirs", "a")])


def test_the_project_stays_where_the_session_began(agent, project):
    agent.prompt()
    agent.run("cd", "sub/a", b"1")
    agent.cwd = project.root / "sub"
    agent.run("up", "b", b"2")
    agent.stop()
    assert agent.edits() == [(1, "cd", "sub/a"), (1, "up", "b")]


@pytest.mark.skipif(os.name == "nt", reason="needs modes")
def test_a_change_of_mode_alone_reverts(agent, project):
    project.write("a", b"1\n", 0o644)
    agent.prompt()
    with agent.call("chmod"):
        (project.root / "a").chmod(0o755)
    agent.stop()
    agent.revert(1)
    assert project.mode("a") == 0o644


def test_a_long_live_log_counts_as_read_when_prompts_are_matched_by_their_words(agent, project, monkeypatch):
    monkeypatch.setattr("session_browser.ingest.importer._LONG_LOG_BYTES", 0)
    project.write("a", b"1\n")
    agent.calls_reported = False
    agent.prompt("First")
    agent.stop()
    agent.load()
    agent.prompt("Second", timestamp=(datetime.now(UTC) + timedelta(hours=1)).isoformat())
    agent.run("sed", "a", b"2\n")
    agent.stop()
    take_in(project.archive, agent.transcript, partial=True)
    assert [(turn, call, change.path) for turn, call, change in stored(project, agent.id)] == [
        (2, "sed", "a")
    ]
