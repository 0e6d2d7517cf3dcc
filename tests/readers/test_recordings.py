"""Recordings of the clients whose readers are built on `Thread`, against what really happened in them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
NAMES = (
    *("pi-fork", "pi-bytes", "qwen-code-subagent", "kimi-subagent", "mistral-vibe-basic"),
    *("goose-subagent", "goose-bytes", "openhands-subagent"),
)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
def test_prompts_children_and_reverts_are_true(name, cli, tmp_path):
    truth = json.loads((FIXTURES / name / "truth.json").read_text())
    assert cli.json("import", "--home", FIXTURES / name / "home")["problems"] == []
    shown = cli.json("show", truth["session_id"])
    assert [turn["prompt"] for turn in shown["turns"]] == [turn["prompt"] for turn in truth["turns"]]
    assert shown["usage"]["output_tokens"] > 0
    assert sum(s["parent_id"] == shown["id"] for s in cli.json("list", "--all")) == len(
        truth["other_sessions"]
    )
    for number, turn in enumerate(truth["turns"], 1):
        states = FIXTURES / name / "states"
        by_hand = FIXTURES / name / f"states-before/{number}"
        before = files_in(by_hand if by_hand.exists() else states / str(number - 1))
        for path in (each["path"] for each in turn["changed"] if each.get("recoverable")):
            project = shutil.copytree(states / str(number), tmp_path / f"{number}-{path.replace('/', '-')}")
            cli("revert", shown["id"], "--turn", number, "--path", path, "--workspace", project, "--yes")
            assert files_in(project).get(Path(path)) == before.get(Path(path)), (number, path)


def test_goose_pairs_a_result_that_compacting_put_before_its_call(cli, tmp_path):
    home = shutil.copytree(FIXTURES / "goose-subagent/home", tmp_path / "home")

    def edits():
        cli.json("import", "--home", home)
        return sorted(each["edits"] for each in cli.json("list", "--all"))

    before = edits()
    with closing(sqlite3.connect(next(home.rglob("sessions.db")))) as database, database:
        database.execute("UPDATE messages SET id = id * -10")
        database.execute("UPDATE messages SET id = -id - 15 * (content_json LIKE '%toolResponse%')")
    assert edits() == before


@pytest.mark.parametrize("name", ["antigravity-made", "zed-made"])
def test_an_unconfirmed_format_shows_its_edits_and_refuses_a_revert(name, cli, tmp_path):
    cli.json("import", "--home", FIXTURES / name / "home")
    session = next(each for each in cli.json("list") if each["edits"])
    project = tmp_path / "project"
    for edit in (edit for turn in cli.json("show", session["id"])["turns"] for edit in turn["edits"]):
        (project / edit["path"]).parent.mkdir(parents=True, exist_ok=True)
        (project / edit["path"]).write_text("mine\n")
    assert cli("revert", session["id"], "--from", "1", "--workspace", project, "--yes").code == 3
