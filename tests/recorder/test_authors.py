"""The recorder sees all that changes during a turn. Only the turn's own work may be taken back."""

import json
import os
from pathlib import Path

import pytest

from session_browser.__main__ import main
from tests.recorder.acting import Agent
from tests.repositories import commit, create, git
from tests.revert.builders import numbered, outcomes


@pytest.fixture
def agent(agent, project):
    commit(create(project.root), {"a": numbered(), "b": numbered(), ".gitignore": ".env\nbuild/\n*.lock\n"})
    agent.prompt()
    agent.edit("edit", "a", "line 1", "one")
    return agent


def reverted(agent):
    agent.stop()
    agent.load()
    agent.project.apply(plan := agent.project.plan(agent.id, 1))
    return plan


@pytest.mark.parametrize("command", ["pytest -q", "sed -i s/x/y/ c", "prettier --write ."])
def test_what_the_person_saves_during_a_command_stays_until_it_is_included(agent, project, command):
    with agent.call("run", command=command):
        project.write("a", numbered(l1="one", l9="mine"))
        project.write("notes", b"mine")
    plan = reverted(agent)
    assert (outcomes(plan), plan.warnings) == ({"a": "restored", "notes": "skipped"}, [])
    assert (project.read("a"), project.read("notes")) == (numbered(l9="mine"), b"mine")
    include = ["--include", "a", "--include", "notes", "--db", str(project.archive.path)]
    assert main(["revert", agent.id, "--turn", "1", "--yes", *include]) == 0
    assert (project.read("a"), project.read("notes")) == (numbered(), None)


def test_with_snapshots_only_around_the_turn_a_change_goes_to_the_command_that_can_make_it(agent, project):
    agent.calls_reported = False
    agent.run("sed", "b", b"new", command="sed -i s/x/y/ b")
    with agent.call("test", command="pytest"):
        pass
    assert outcomes(reverted(agent)) == {"a": "restored", "b": "restored"}


def test_another_sessions_edits_stay(agent, project):
    other = Agent(project, agent.folder)
    with agent.call("script"):
        project.write("b", numbered(l1="ours"))
        other.prompt()
        other.edit("theirs", "b", "line 9", "theirs")
        other.create("made", "c", "theirs")
        other.stop()
    plan = reverted(agent)
    assert (project.read("b"), project.read("c")) == (numbered(l9="theirs"), b"theirs")
    assert "another session" in plan.files[-1].reason


@pytest.mark.parametrize("command", ["git pull", "./update.sh"])
def test_pulled_commits_stay(agent, project, tmp_path, command):
    git(tmp_path, "clone", "-q", project.root, "team")
    commit(tmp_path / "team", {"b": "fixed", "c": "new"})
    with agent.call("pull", command=command):
        git(project.root, "pull", "-q", tmp_path / "team", "main")
    assert outcomes(reverted(agent)) == {"a": "restored", "b": "skipped", "c": "skipped"}


def test_work_that_git_threw_away_comes_back(agent, project):
    agent.stop()
    project.write("b", b"mine")
    agent.prompt()
    with agent.call("reset", command="git reset --hard"):
        git(project.root, "reset", "-q", "--hard")
    agent.stop()
    agent.revert(2)
    assert project.read("b") == b"mine"


def test_a_new_worktree_is_left_whole(agent, project):
    with agent.call("script"):
        git(project.root, "worktree", "add", "-q", "trees/login")
    assert outcomes(reverted(agent)) == {"a": "restored"}


@pytest.mark.parametrize(("command", "name"), [("mv .env .env.local", ".env"), ("./script.sh", ".env.local")])
def test_the_only_copy_of_a_moved_file_is_never_deleted(agent, project, command, name):
    project.write(".env", b"secret")
    os.utime(project.root / ".env", (1.7e9, 1.7e9))
    with agent.call("move", command=command):
        (project.root / ".env").rename(project.root / ".env.local")
    reverted(agent)
    assert project.read(name) == b"secret"


def test_a_new_link_is_not_taken_for_its_target(agent, project):
    with agent.call("link", command="ln -s a link"):
        (project.root / "link").symlink_to("a")
    assert outcomes(reverted(agent)) == {"a": "restored", "link": "skipped"}
    assert project.read("a") == numbered()


def test_tracked_files_are_recorded_whatever_is_ignored_and_global_rules_count(agent, project):
    (Path.home() / ".config/git").mkdir(parents=True)
    (Path.home() / ".config/git/ignore").write_text("*.swp\n")
    for name in ("deps.lock", "build/kept"):
        project.write(name, b"1")
        git(project.root, "add", "-f", name)
    with agent.call("script"):
        for name in ("deps.lock", "other.lock", "build/kept", "build/output", "a.swp"):
            project.write(name, b"2")
    assert [path for _, call, path in agent.edits() if call == "script"] == ["build/kept", "deps.lock"]


def test_the_status_says_when_an_installed_hook_has_never_fired(project, tmp_path, capsys):
    def status(*options):
        main(["hook", "status", "claude-code", "--db", str(project.archive.path), *options])
        return capsys.readouterr().out

    main(["hook", "install", "claude-code", "--db", str(project.archive.path)])
    assert "has never called it" in status()
    Agent(project, tmp_path / "transcripts").prompt()
    assert ("never" in status(), json.loads(status("--json"))["has_fired"]) == (False, True)
