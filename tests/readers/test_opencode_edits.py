import os
import shutil
import tarfile
from contextlib import closing

import pytest

from session_browser.domain.changes import UNKNOWN, Kind
from session_browser.readers.opencode import OpenCodeReader
from session_browser.store.archive import Archive
from tests.ingest.support import FIXTURES, copy_home, take_in
from tests.readers.opencode_support import OpenCode, bash, edit, replace_line, summary, tool
from tests.revert.builders import Project, outcomes, snapshot, tree


@pytest.fixture
def project(tmp_path):
    with Archive(tmp_path / "archive.db") as archive:
        yield Project(tmp_path / "project", archive)


@pytest.fixture
def agent(project, home):
    made = OpenCode(project, home)
    with closing(made.db):
        yield made


def sides(changes):
    return [(change.path, change.before.data, change.after.data) for change in changes]


def test_a_commands_changes_revert_exactly_after_the_agents_files_are_gone(agent, project):
    project.write("run.sh", b"\xef\xbb\xbfone\r\ncaf\xe9", 0o755)
    project.write("deep/er/logo.png", b"\x89PNG\0\1")
    project.write("old.txt", b"moved\n")
    before = project.snapshot()
    agent.prompt()
    agent.step({"run.sh": None, "deep/er/logo.png": b"\0", "old.txt": None, "new.txt": b"moved\n"}, bash())
    agent.take_in()
    shutil.rmtree(agent.folder / "snapshot")

    plan = agent.revert()
    assert project.snapshot() == before
    assert plan.warnings == []


def test_committed_files_are_borrowed_from_the_project_without_writing_in_either_store(agent, project):
    project.write("a.txt", b"caf\xe9\n")
    project.commit()
    agent.git("init", "--template=")
    (agent.snapshots / "objects/info/alternates").write_text(f"{project.root}/.git/objects\n")
    agent.prompt()
    agent.step({"a.txt": b"new\n"}, bash())

    def state():
        found = [*project.root.rglob("*"), *(agent.folder / "snapshot").rglob("*")]
        return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in found}

    before = state()
    agent.take_in()
    assert state() == before
    assert sides(agent.changes()) == [("a.txt", b"caf\xe9\n", b"new\n")]


def three_commands(agent, project):
    project.write("a.txt", b"0\n")
    project.write("old.txt", b"moved\n")
    diffs = [("a.txt", "0\n", "3\n"), ("old.txt", "moved\n", None), ("new.txt", None, "moved\n")]
    agent.prompt(summary={"diffs": [summary(*each) for each in diffs]})
    agent.step({"a.txt": b"1\n"}, bash())
    agent.step({"a.txt": b"2\n", "old.txt": None, "new.txt": b"moved\n"}, bash())
    agent.step({"a.txt": b"3\n"}, bash())


def test_without_snapshots_the_prompts_summary_serves(agent, project):
    three_commands(agent, project)
    shutil.rmtree(agent.snapshots)
    agent.take_in()
    agent.revert()
    assert project.tree() == {"a.txt": b"0\n", "old.txt": b"moved\n"}


@pytest.mark.parametrize("lost", ["snapshots", "one blob", "snapshots and summary"])
def test_a_later_reading_that_knows_less_loses_nothing(agent, project, monkeypatch, lost):
    three_commands(agent, project)
    agent.take_in()
    known = agent.changes()
    if lost == "one blob":
        (agent.snapshots / "objects/d0/0491fd7e5bb6fa28c517a0bb32b8b506539d4d").unlink()  # "1\n"
    else:
        shutil.rmtree(agent.snapshots)
    if "summary" in lost:
        agent.db.execute("UPDATE message SET data = json_remove(data, '$.summary')")
    monkeypatch.setattr(OpenCodeReader, "version", 99)
    agent.take_in()
    assert len(known) == 5
    assert agent.changes() == known


def test_a_commands_change_of_which_only_the_name_is_left_is_unknown(agent, project):
    project.write("a.txt", b"caf\xe9\n")
    agent.prompt(summary={"diffs": [summary("a.txt", "caf\ufffd\n", "new\n")]})
    agent.step({"a.txt": b"new\n"}, bash())
    shutil.rmtree(agent.snapshots)
    agent.take_in()
    assert outcomes(project.plan("ses_one", 1)) == {"a.txt": "unknown"}


def test_an_ignored_file_goes_back_by_its_patch_with_the_indentation_that_the_patch_lacks(agent, project):
    project.write(".gitignore", b"local.mk\n")
    project.write("local.mk", b"\tone\r\n\ttwo\r\n")
    agent.prompt()
    call = edit("local.mk", "\ttwo", "\tthree", "@@ -1,2 +1,2 @@\n one\n-two\n+three\n")
    agent.step({"local.mk": b"\tone\r\n\tthree\r\n"}, call)
    agent.take_in()
    agent.revert()
    assert project.read("local.mk") == b"\tone\r\n\ttwo\r\n"


def test_a_file_that_is_no_longer_ignored_is_not_taken_for_new(agent, project):
    project.write(".gitignore", b".env\n")
    project.write(".env", b"mine\n")
    agent.prompt()
    agent.step({".gitignore": b""}, bash())
    agent.take_in()
    assert outcomes(project.plan("ses_one", 1)) == {".env": "unknown", ".gitignore": "restored"}


def test_an_overwritten_file_that_the_snapshot_had_left_out_is_not_taken_for_new(agent):
    agent.prompt()
    agent.step({"big.csv": b"x\n"}, tool("write", {"filePath": "big.csv", "content": "x\n"}, exists=True))
    agent.take_in()
    assert [(change.kind, change.before) for change in agent.changes()] == [(Kind.EDIT, UNKNOWN)]


def test_what_changes_while_no_call_could_have_done_it_is_left_alone(agent, project):
    project.write("a.txt", b"old\n")
    agent.prompt()
    calls = replace_line("a.txt", "old", "new"), replace_line("mine.txt", "x", "y", "error"), bash("ls")
    agent.step({"a.txt": b"new\n", "mine.txt": b"mine\n"}, *calls)
    agent.take_in()
    agent.revert()
    assert project.tree() == {"a.txt": b"old\n", "mine.txt": b"mine\n"}


def test_a_link_is_no_edit_and_is_warned_of(agent, project):
    agent.prompt()
    step = agent.begin(bash())
    os.symlink("elsewhere", project.root / "link")
    agent.finish(step)
    agent.take_in()
    plan = project.plan("ses_one", 1)
    assert plan.files == []
    assert "were not recorded" in plan.warnings[0]


def test_a_first_snapshot_with_converted_line_ends_does_not_convert_the_file(agent, project):
    project.write("a.txt", b"old\n")
    agent.prompt()
    agent.step({"a.txt": b"new\r\n"}, replace_line("a.txt", "old", "new"))
    agent.take_in()
    agent.revert()
    assert project.read("a.txt") == b"old\r\n"


def test_a_step_read_while_it_runs_ends_as_one_edit_for_each_file(agent, project):
    project.write("a.txt", b"0\n")
    agent.prompt()
    step = agent.begin()
    first = agent.add(step[0], replace_line("a.txt", "0", "1", "running"))
    agent.add(step[0], replace_line("a.txt", "1", "2"))
    agent.take_in()
    assert agent.changes() == []
    agent.update("part", first, state={"status": "completed"})
    agent.take_in()
    assert [change.hunks[0].lines for change in agent.changes()] == [(b"-0\n", b"+2\n")]
    project.write("a.txt", b"2  # formatted\n")
    agent.finish(step)
    agent.take_in()
    assert sides(agent.changes()) == [("a.txt", b"0\n", b"2  # formatted\n")]


def test_subagents_that_work_side_by_side_each_keep_their_own_edits(agent, project):
    project.write("a.txt", b"a\n")
    agent.prompt()
    parent = agent.begin(bash(), *(tool("task", {}, sessionId=name) for name in ("ses_a", "ses_b")))
    for name in ("ses_a", "ses_b"):
        agent.session(name, parent="ses_one")
        agent.prompt("Brief", session=name)
    steps = (
        agent.begin(replace_line("a.txt", "a", "A"), session="ses_a"),
        agent.begin(bash(), session="ses_b"),
    )
    project.write("a.txt", b"A\n")
    project.write("b.txt", b"B\n")
    for step in steps:
        agent.finish(step)
    project.write("c.txt", b"C\n")
    agent.finish(parent)
    agent.take_in()

    assert sides(agent.changes("ses_a")) == [("a.txt", b"a\n", b"A\n")]
    assert sides(agent.changes("ses_b")) == [("b.txt", b"", b"B\n")]
    assert sorted(change.path for change in agent.changes()) == ["a.txt", "b.txt", "c.txt"]


def test_a_session_in_a_subfolder_finds_its_files_in_the_work_trees_snapshots(agent, project):
    project.write("app/a.txt", b"old\n")
    agent.db.execute("UPDATE session SET directory = directory || '/app'")
    agent.prompt()
    agent.step({"app/a.txt": b"new\n"}, bash())
    agent.take_in()
    assert sides(agent.changes()) == [("a.txt", b"old\n", b"new\n")]


def test_a_recorded_sessions_every_byte_and_mode_goes_back(project, tmp_path):
    recording, home = FIXTURES / "opencode-bytes-patch", copy_home("opencode-bytes-patch", tmp_path)
    with tarfile.open(recording / "snapshots.tar.gz") as packed:
        packed.extractall(home, filter="data")
    session = take_in(project.archive, home=home).sessions[0]
    project.reset_to(recording / "states/4")
    (project.root / "tools/backup.sh").chmod(0o644)
    plan = project.plan(session, 1, 2, 3, 4, workspace=project.root)
    project.apply(plan)
    assert (project.tree(), plan.warnings) == (tree(recording / "states/0"), [])
    assert snapshot(project.root)["scripts/bk.sh"][1] == 0o755


def test_a_command_keeps_its_changes_though_a_subagent_was_reading_meanwhile(agent, project):
    agent.prompt()
    parent = agent.begin(bash(), tool("task", {}, sessionId="ses_a"))
    agent.session("ses_a", parent="ses_one")
    agent.prompt("Brief", session="ses_a")
    agent.step({"built.txt": b"new\n"}, tool("read", {"filePath": "a.txt"}), session="ses_a")
    agent.finish(parent)
    agent.take_in()
    assert (sides(agent.changes()), agent.changes("ses_a")) == ([("built.txt", b"", b"new\n")], [])


def test_a_file_that_became_ignored_is_not_taken_for_deleted(agent, project):
    project.write("build.log", b"log\n")
    agent.prompt()
    message, _ = agent.begin(bash())
    agent.git("rm", "--cached", "build.log")
    agent.add(message, {"type": "step-finish", "snapshot": agent.git("write-tree").strip()})
    agent.take_in()
    assert agent.changes() == []


def test_with_only_a_patch_left_bytes_that_the_tool_replaced_are_warned_of(agent, project):
    project.write("a.txt", "new\n2\n3\n4\n5\ncaf\ufffd\n".encode())
    read = tool("read", {"filePath": "a.txt"})
    read["state"]["output"] = "6: caf\ufffd"
    agent.prompt()
    patch = "@@ -1,5 +1,5 @@\n-old\n+new\n 2\n 3\n 4\n 5\n"
    agent.message("assistant", read, edit("a.txt", "old", "new", patch))
    agent.take_in()
    assert agent.revert().warnings == ["a.txt: bytes that are not UTF-8 may have been lost in the record."]
