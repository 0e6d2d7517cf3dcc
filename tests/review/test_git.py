import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from session_browser.store.archive import Archive
from tests.revert.builders import Project, as_hunks, as_text, exact, numbered


@pytest.fixture
def project(tmp_path, home, monkeypatch):
    (home / ".gitconfig").write_text("[user]\nname = Me\nemail = me@example.com\n")
    project = Project(tmp_path / "project", Archive(tmp_path / "archive.db"))
    project.write("a.txt", numbered(30))
    project.write("b.txt", b"b\n")
    project.commit()
    monkeypatch.chdir(project.root)
    yield project
    project.archive.close()


def statuses(cli, session):
    return [turn["status"] for turn in cli.json("show", session.id)["turns"]]


def authors(cli, *options):
    return {
        f["path"]: [[t["turn"] for t in hunk["turns"]] for hunk in f["hunks"]]
        for f in cli.json("changes", *options)
    }


def hook(project, script):
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{script}\n".encode(), 0o755)


def git_state(project):
    return project.git("rev-parse", "HEAD"), project.git("ls-files", "--stage")


def test_each_hunk_names_its_turns_or_nobody(project, cli):
    session = project.session().turn().write("a.txt", numbered(30, l2="two")).write("new.txt", b"new\n")
    session.turn().write("a.txt", numbered(30, l2="two").replace(b"line 28\n", b"")).turn().shell(
        "sed -i s/b/B/ b.txt"
    )
    project.write("a.txt", project.read("a.txt").replace(b"line 15", b"two"))
    assert authors(cli) == {"a.txt": [[1], [], [2]], "b.txt": [[3]], "new.txt": [[1]]}


def test_authors_survive_formatting_and_a_squash(project, cli):
    project.git("checkout", "-qb", "work")
    project.session().turn().write("app.js", b"send('order', total, {retries: 3})\n")
    project.write("app.js", b'send(\n  "order",\n  total,\n  { retries: 3 },\n);\n')
    project.commit()
    project.git("commit", "--amend", "-qm", "Squashed")
    assert (authors(cli), authors(cli, "--base", "HEAD~1")) == ({}, {"app.js": [[1]]})
    assert [each["turn"] for each in cli.json("trace", "HEAD")] == [1]


def test_a_committed_turn_is_not_behind_a_later_change_by_hand(project, cli):
    project.session().turn().write("c.py", b"def f():\n    return None\n")
    project.commit()
    project.write("c.py", b"def f():\n    return None\n\n\ndef g():\n    return None\n")
    assert authors(cli) == {"c.py": [[]]}


@pytest.mark.parametrize("record", [exact, as_text, as_hunks(1)])
def test_a_turn_is_committed_alone_and_staged_work_stays_staged(project, cli, record):
    session = project.session().turn().write("a.txt", numbered(30, l2="two"), record)
    session.turn("rename four. Use token=Zq8vN2xLw5Rk7Tb3").write(
        "a.txt", numbered(30, l2="two", l4="four"), record
    ).delete("b.txt")
    project.write("a.txt", numbered(30, l20="staged"))
    project.git("add", "a.txt")
    project.write("a.txt", disk := numbered(30, l2="two", l4="four", l20="staged"))
    done = cli.json("commit", session.id, "--turn", 2, "--yes")
    assert (
        project.git("log", "-1", "--format=%H %an %s")
        .decode()
        .startswith(f"{done['commit']} Me Rename four. Use token=[masked")
    )
    assert project.git("show", "HEAD:a.txt") == numbered(30, l4="four")
    assert project.git("show", ":a.txt") == numbered(30, l4="four", l20="staged")
    assert (project.read("a.txt"), project.git("status", "--porcelain")) == (disk, b"MM a.txt\n")


def test_a_hunk_is_staged_through_gits_own_conversions(project, cli):
    project.git("config", "core.autocrlf", "input")
    project.write("a.txt", numbered(30).replace(b"\n", b"\r\n"))
    session = (
        project.session().turn().write("a.txt", numbered(30, l2="two", l25="late").replace(b"\n", b"\r\n"))
    )
    cli.json("stage", session.id, "--turn", 1, "--hunk", 2, "--yes")
    assert project.git("show", ":a.txt") == numbered(30, l25="late")


def test_work_that_needs_an_earlier_turn_says_which(project, cli):
    session = project.session().turn().write("b.txt", b"one\n").turn().write("b.txt", b"two\n")
    before = git_state(project)
    code, out, _ = cli("commit", session.id, "--turn", 2, "--yes")
    assert (code, git_state(project)) == (3, before)
    assert "needs turn 1, which is not committed" in out


def test_a_commit_leaves_out_what_is_ignored_reverted_or_wiped(project, cli):
    project.write(".git/info/exclude", b".env\n")
    session = (
        project.session().turn().write(".env", b"X=1\n").write("keep.sh", b"ls\n").write("b.txt", b"wiped\n")
    )
    session.turn().write("reverted.txt", b"r\n").revert(2)
    project.write("keep.sh", b"ls\n", 0o755)
    project.git("checkout", "b.txt")
    cli.json("commit", session.id, "--from", 1, "--yes")
    assert project.git("show", "--summary", "--name-only", "--format=") == b"keep.sh\n"
    assert project.git("status", "--porcelain") == b""


def test_a_failing_hook_shows_its_output_and_leaves_all_as_it_was(project, cli):
    session = project.session().turn().write("b.txt", b"new\n").write("c.txt", b"c\n")
    hook(project, "echo lint says no; exit 1")
    before = git_state(project)
    code, _, err = cli("commit", session.id, "--turn", 1, "--yes")
    assert (code, "lint says no" in err, git_state(project)) == (1, True, before)


def test_what_a_hook_adds_to_the_commit_does_not_look_staged(project, cli):
    session = project.session().turn().write("b.txt", b"new\n")
    hook(project, "echo formatted > b.txt; git add b.txt")
    cli.json("commit", session.id, "--turn", 1, "--yes")
    assert project.git("status", "--porcelain") == b""


def test_nothing_is_staged_during_a_merge(project, cli):
    session = project.session().turn().write("b.txt", b"new\n")
    project.write(".git/MERGE_HEAD", project.git("rev-parse", "HEAD"))
    code, _, err = cli("stage", session.id, "--turn", 1, "--yes")
    assert (code, "A merge is under way" in err) == (3, True)


_KILLED = """
import os, sys
from session_browser.__main__ import main
from session_browser.git import index
real, left = index.change, [int(sys.argv[1])]
def change(*arguments, **options):
    result = real(*arguments, **options)
    left[0] -= arguments[1] in ("update-index", "read-tree", "write-tree", "commit", "hash-object")
    return result if left[0] else os.kill(os.getpid(), 9)
index.change = change
main(sys.argv[2:])
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("step", range(1, 7))
def test_a_commit_that_is_killed_is_at_most_staged_and_can_be_repeated(project, cli, step):
    session = project.session().turn().write("b.txt", b"new\n")
    arguments = ["commit", session.id, "--turn", "1", "--yes", "--db", str(cli.archive)]
    assert (
        subprocess.run([sys.executable, "-c", _KILLED, str(step), *arguments]).returncode == -signal.SIGKILL
    )
    assert project.git("status", "--porcelain") in (b" M b.txt\n", b"M  b.txt\n", b"")
    assert cli(*arguments).code == 0
    assert (project.git("status", "--porcelain"), project.git("rev-list", "--count", "HEAD")) == (b"", b"2\n")


def test_each_turn_says_what_became_of_it(project, cli):
    session = project.session().turn().write("a.txt", numbered(30, l2="two"))
    commit = project.commit()
    session.turn().write("c.txt", b"first\n").turn().write("c.txt", b"second\n").turn().write(
        "b.txt", b"b\nmore\n"
    )
    session.turn().write("d.txt", b"d\n").turn().reply().turn().write("e.txt", b"e\n").write(
        "f.txt", b"f\n"
    ).revert(5)
    project.git("checkout", "b.txt")
    project.remove("f.txt")
    assert statuses(cli, session) == [
        "committed",
        "replaced",
        "uncommitted",
        "lost",
        "reverted",
        None,
        "mixed",
    ]
    assert cli.json("show", session.id)["turns"][0]["commits"] == [commit]


def test_work_on_another_branch_is_committed_and_work_that_was_reset_is_lost(project, cli):
    project.git("checkout", "-qb", "work")
    session = project.session().turn().write("b.txt", b"new\n")
    project.commit()
    project.git("checkout", "-q", "-")
    assert statuses(cli, session) == ["committed"]
    project.git("branch", "-D", "work")
    assert statuses(cli, session) == ["lost"]


def test_lost_or_reverted_work_is_reapplied_under_later_work_and_can_be_undone(project, cli):
    session = project.session().turn().write("a.txt", numbered(30, l2="two")).rename("b.txt", "c.txt")
    session.revert(1)
    project.write("a.txt", numbered(30, l9="mine"))
    cli.json("reapply", session.id, "--turn", 1, "--yes")
    assert (project.read("a.txt"), project.read("c.txt")) == (numbered(30, l2="two", l9="mine"), b"b\n")
    assert (session.marks(), statuses(cli, session)) == (["no"], ["uncommitted"])
    cli.json("undo", "--yes")
    assert (project.read("a.txt"), session.marks()) == (numbered(30, l9="mine"), ["wholly"])


@pytest.mark.parametrize("kind", ["md", "html"])
def test_a_branch_is_exported_from_all_its_sessions_and_no_other_turn(project, cli, kind):
    project.session().turn("Set DB_PASSWORD=Zq8vN2xLw5Rk7Tb3").write("b.txt", b"one\n").turn("Unrelated chat")
    project.session().turn("Log in with Zq8vN2xLw5Rk7Tb3").write("c.txt", b"two\n")
    project.commit()
    out = cli("export", "--base", "HEAD~1", "--format", kind).out
    assert [text in out for text in ("Set DB_PASSWORD", "Log in with", "two", "Unrelated", "Zq8vN2")] == [
        True
    ] * 3 + [False] * 2


def test_a_pull_requests_url_finds_the_turn_that_opened_it(project, cli):
    session = project.session().turn().run("gh pr view 85", output="https://github.com/acme/shop/pull/85")
    session.turn().run("gh pr create", output="https://github.com/acme/shop/pull/85")
    assert [each["turn"] for each in cli.json("trace", "https://github.com/acme/shop/pull/85/files")] == [2]


def test_an_agent_reads_its_review_over_mcp_masked_and_for_its_project_alone(project, cli, tmp_path):
    session = (
        project.session()
        .turn("Use API_TOKEN=Zq8vN2xLw5Rk7Tb3")
        .write("b.txt", b"login('Zq8vN2xLw5Rk7Tb3')\n")
    )
    session.turn().write("c.txt", b"c\n").revert(2)
    other = Project(tmp_path / "other", project.archive).session().turn("Use a narwhal").write("x", b"x\n")
    name = cli.json("comment", "add", session.id, "--turn", 1, "--path", "b.txt", "--line", 1, "No literals")[
        "id"
    ]
    calls = {
        "list_comments": {},
        "list_reverts": {},
        "search_sessions": {"query": "use"},
        "get_diff": {"session": session.id, "turn": 1},
        "blame_file": {"path": "b.txt"},
        "resolve_comment": {"id": name, "reply": "Done"},
    }

    async def ask():
        program, *words = cli.command("mcp")
        async with Client(StdioServerParameters(command=program, args=words, env=dict(os.environ))) as client:
            assert (await client.call_tool("get_diff", {"session": other.id})).is_error
            assert (await client.call_tool("blame_file", {"path": "../other/x"})).is_error
            return [(await client.call_tool(*call)).content[0].text for call in calls.items()]

    answers = asyncio.run(ask())
    expected = ("No literals", "c.txt", "API_TOKEN", "+login", '"lines": [1, 1]', "Resolved")
    assert all(text in answer for text, answer in zip(expected, answers, strict=True)), answers
    assert not any("Zq8vN2" in answer or "narwhal" in answer for answer in answers)
    assert [each["replies"] for each in cli.json("comment", "list", "--all")] == [["Done"]]


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("codex", ".codex/config.toml", '# mine\nmodel = "x"\n'),
        ("claude-code", ".claude.json", '{\n\t"mcpServers": {\n\t\t"own": 1\n\t}\n}\n'),
    ],
)
def test_registering_the_server_keeps_the_agents_other_settings(cli, home, agent, name, text):
    (file := home / name).parent.mkdir(exist_ok=True)
    file.write_text(text)
    cli("mcp", "install", agent)
    assert "session-browser" in file.read_text()
    cli("mcp", "uninstall", agent)
    assert file.read_text().strip() == text.strip()


def test_the_next_prompt_is_told_once_what_was_reverted(project, cli):
    def prompt():
        event = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": "s",
            "cwd": str(project.root),
            "prompt": "Go",
        }
        return cli.process("hook", "event", "claude-code", input=json.dumps(event)).out

    session = project.session().turn().write("c.txt", b"c\n")
    assert prompt() == ""
    session.revert(1)
    assert "c.txt was deleted" in json.loads(prompt())["hookSpecificOutput"]["additionalContext"]
    assert prompt() == ""


def test_reapplying_one_file_of_a_reverted_turn_shows_that_file_again(project, cli):
    session = project.session().turn().write("a.txt", numbered(30, l2="two")).write("b.txt", b"new\n")
    session.revert(1)
    cli.json("reapply", session.id, "--turn", 1, "--path", "b.txt", "--yes")
    patch = cli("diff", session.id).out
    assert (session.marks(), "+new" in patch, "a.txt" in patch) == (["partly"], True, False)
