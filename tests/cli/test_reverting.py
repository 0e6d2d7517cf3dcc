import io
import json
import sys
from types import SimpleNamespace

import pytest

from session_browser.__main__ import main
from tests.revert.builders import blind, numbered
from tests.revert.conftest import project

__all__ = ["project"]


class Terminal(io.StringIO):
    """A person who types an answer, having done something else first."""

    def __init__(self, answer, meanwhile=lambda: None):
        super().__init__(answer)
        self.meanwhile = meanwhile

    def isatty(self):
        return True

    def readline(self):
        self.meanwhile()
        return super().readline()


@pytest.fixture
def run(project, capsys, monkeypatch):
    def command(*arguments, stdin=None):
        monkeypatch.setattr(sys, "stdin", stdin or io.StringIO())
        try:
            code = main([*map(str, arguments), "--db", str(project.archive.path)])
        except SystemExit as stopped:
            code = stopped.code
        out, err = capsys.readouterr()
        return SimpleNamespace(
            code=code, out=out, err=err, json=json.loads(out) if "--json" in arguments else None
        )

    return command


@pytest.fixture
def session(project):
    project.write("src/a", numbered(30))
    made = project.session().turn().write("src/a", numbered(30, l2="x", l28="y")).write("new", b"new\n")
    return made.turn().write("src/a", numbered(30, l2="x", l15="later", l28="y"))


@pytest.fixture
def revert(run, session):
    return lambda *arguments, **options: run("revert", session.id, "--turn", 1, *arguments, **options)


def test_revert_undo_and_history_answer_in_json(project, run, revert, session):
    start, done = project.tree(), revert("--yes", "--json")
    files = [
        {"path": "new", "outcome": "deleted", "reason": None},
        {"path": "src/a", "outcome": "restored", "reason": None},
    ]
    assert (done.code, done.json) == (0, {"operation": 1, "applied": True, "files": files, "warnings": []})
    assert project.tree() == {"src/a": numbered(30, l15="later")}
    assert [turn["reverted"] for turn in run("show", session.id, "--json").json["turns"]] == [True, False]
    undone = run("undo", "--yes", "--json")
    assert (undone.code, undone.json["operation"], undone.json["applied"], project.tree()) == (
        0,
        2,
        True,
        start,
    )
    history = run("history", "--json").json
    assert [(e["operation"], e["kind"], e["state"], e["undoes"], e["files"]) for e in history] == [
        (2, "undo", "done", 1, ["new", "src/a"]),
        (1, "revert", "undone", None, ["new", "src/a"]),
    ]


def test_a_person_is_told_what_happened_and_how_to_take_it_back(run, revert):
    assert (run("history").err, run("history", "--json").json) == ("Nothing has been reverted yet.\n", [])
    said = revert("--yes").out
    assert "Reverted turn 1 in " in said
    assert said.endswith("project. To take this back: session-browser undo 1\n")
    again = revert("--yes")
    assert (again.code, "Already reverted" in again.out) == (0, True)
    assert "Revert turn 1" in run("history").out


@pytest.mark.parametrize(
    ("scope", "changed", "kept_new"),
    [
        (["--from", 1], {}, False),
        (["--turn", 1, "--turn", 2], {}, False),
        (["--from", 2], {"l2": "x", "l28": "y"}, True),
        (["--turn", 1, "--path", "src"], {"l15": "later"}, True),
        (["--turn", 1, "--path", "src/a", "--hunk", 2], {"l2": "x", "l15": "later"}, True),
    ],
)
def test_each_scope_can_be_named(project, run, session, scope, changed, kept_new):
    assert run("revert", session.id, *scope, "--yes").code == 0
    assert (project.read("src/a"), project.read("new") is not None) == (numbered(30, **changed), kept_new)


def test_without_a_terminal_or_yes_nothing_is_changed(project, run, revert):
    start = project.tree()
    assert (revert().code, run("undo").code, project.tree()) == (2, 2, start)


@pytest.mark.parametrize(("answer", "code"), [("\n", 1), ("", 1), ("no\n", 1), ("y\n", 0)])
def test_only_a_yes_writes_and_the_question_names_each_deletion(project, revert, answer, code):
    asked = revert(stdin=Terminal(answer))
    assert (asked.code, project.read("new") is None) == (code, code == 0)
    assert ("delete     new" in asked.err, "Change 2 files? [y/N]" in asked.err) == (True, True)


def test_a_dry_run_shows_the_patch_and_changes_nothing(project, revert):
    start, shown = project.tree(), revert("--dry-run")
    assert (shown.code, "-x\n+line 2\n" in shown.out, project.tree()) == (0, True, start)
    assert revert("--dry-run", "--yes", "--json").json["applied"] is False
    assert project.states() == []


@pytest.mark.parametrize("meddling", ["edit", "folder"])
def test_a_file_changed_while_the_question_waits_is_refused(project, revert, meddling):
    def meanwhile():
        project.remove("new")
        project.write("new" if meddling == "edit" else "new/inside", b"mine\n")

    refused = revert("--json", stdin=Terminal("y\n", meanwhile))
    assert (refused.code, refused.json["applied"], refused.json["files"][0]["outcome"]) == (
        3,
        False,
        "conflict",
    )
    assert project.read("src/a") == numbered(30, l2="x", l15="later", l28="y")


@pytest.mark.parametrize(("prefer", "line"), [("now", "mine"), ("earlier", "line 2")])
def test_a_conflict_exits_3_until_it_is_settled(project, revert, session, prefer, line):
    session.turn().write("src/a", numbered(30, l2="mine", l28="y"))
    start, refused = project.tree(), revert("--yes", "--json")
    assert (refused.code, refused.json["operation"], project.tree()) == (3, None, start)
    assert refused.json["files"][1]["reason"].endswith("see turn 3")
    assert ("--prefer" in refused.err, revert("--dry-run").code) == (True, 3)
    assert (revert("--yes", "--prefer", prefer).code, project.read("src/a")) == (0, numbered(30, l2=line))


def test_unknown_content_and_outside_paths_exit_3(project, run, session):
    session.turn().write("new", b"newer\n", blind).turn().write("../outside", b"x\n")
    for turn, outcome in ((3, "unknown"), (4, "unsafe")):
        refused = run("revert", session.id, "--turn", turn, "--yes", "--json")
        assert (refused.code, refused.json["files"][0]["outcome"]) == (3, outcome)
    assert run("revert", session.id, "--turn", 4, "--yes", "--allow-outside").code == 0
    assert project.read("../outside") is None


@pytest.mark.parametrize("spelling", ["src/a", "./src/a", "src", "a", "{root}/src/a"])
def test_a_skipped_file_is_spared_however_it_is_named(project, revert, monkeypatch, spelling):
    monkeypatch.chdir(project.root / "src")
    kept = project.read("src/a")
    assert revert("--yes", "--skip", spelling.format(root=project.root)).code == 0
    assert project.tree() == {"src/a": kept}


def test_a_file_can_be_skipped_by_the_name_it_has_now(project, revert, session):
    kept = project.read("src/a")
    session.turn().rename("src/a", "b")
    assert (revert("--yes", "--skip", "b").code, project.tree()) == (0, {"b": kept})


@pytest.mark.parametrize(
    "wrong",
    [["--skip", "scr/a"], ["--path", "scr"], ["--turn", 9], ["--hunk", 9], ["--workspace", "nowhere"]],
)
def test_a_name_that_matches_nothing_fails_and_changes_nothing(project, revert, wrong):
    start, failed = project.tree(), revert("--yes", *wrong)
    assert (failed.code, failed.err.startswith("error: "), project.tree()) == (1, True, start)


def test_wrong_usage_exits_2_and_nothing_to_undo_exits_1(run, revert, session):
    assert (run("revert", session.id).code, revert("--from", 1).code, revert("--hunk", 0).code) == (2, 2, 2)
    assert (run("undo", "--yes").code, run("undo", 7, "--yes").code) == (1, 1)


def test_warnings_go_to_standard_error_and_into_the_json(run, session):
    session.turn().run("sed -i s/a/b/ x.txt")
    done = run("revert", session.id, "--turn", 3, "--yes", "--json")
    (warning,) = done.json["warnings"]
    assert (done.code, done.json["applied"], done.err) == (0, False, f"warning: {warning}\n")


def test_a_moved_project_is_asked_for(project, revert, tmp_path):
    project.move_to(tmp_path / "moved")
    failed = revert("--yes")
    assert (failed.code, "--workspace DIR" in failed.err) == (1, True)
    assert (revert("--yes", "--workspace", project.root).code, project.read("new")) == (0, None)
