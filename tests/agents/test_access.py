import asyncio
import sys

import pytest

from session_browser.__main__ import main
from tests.agents.rig import use_scripted_agent
from tests.agents.scripted_agent import OPTIONS

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and links")


def asking(name, kind, *paths, options=OPTIONS, **fields):
    call = {"toolCallId": name, "kind": kind, "locations": [{"path": str(p)} for p in paths], **fields}
    return {"method": "session/request_permission", "toolCall": call, "options": options}


def reading(path, **span):
    return {"method": "fs/read_text_file", "path": str(path), **span}


def writing(path, content="new"):
    return {"method": "fs/write_text_file", "path": str(path), "content": content}


def chosen(answers):
    return [answer["outcome"].get("optionId") for answer in answers]


async def test_an_edit_that_was_allowed_is_made_and_reverts_exactly(rig, tmp_path):
    (file := rig.project / "a.txt").write_bytes(b"caf\xe9\r\n")
    handle = await rig.runs.start("chat", "write a.txt new")
    question = await rig.question()
    assert (question.permission, question.pattern) == ("edit", "a.txt")
    await rig.runs.permissions.reply(question.id, "always")
    assert (await handle.wait(), await rig.said(), file.read_text()) == ("completed", ["Written."], "new")
    [call], [edit] = await rig.calls(), await rig.store.edits.find("chat")
    assert (edit.tool_call_id, edit.path) == (call.id, "a.txt")
    assert main(["revert", "chat", "--turn", "1", "--yes", "--db", str(tmp_path / "archive.db")]) == 0
    assert file.read_bytes() == b"caf\xe9\r\n"


async def test_a_revert_warns_of_an_edit_that_could_not_be_recorded(rig, tmp_path, capsys):
    await rig.rule("edit", "*", "allow")
    await rig.runs.permissions.grant_override("chat")
    outside = tmp_path / "outside"
    done = [{"sessionUpdate": "tool_call_update", "toolCallId": name, "status": "completed"} for name in "ab"]
    outside.write_text("The agent writes this itself.")
    await rig.steps(asking("a", "edit", outside), asking("b", "edit", "b"), writing("b"), *done)
    assert main(["revert", "chat", "--turn", "1", "--yes", "--db", str(tmp_path / "archive.db")]) == 0
    assert "were not recorded" in "".join(capsys.readouterr())
    assert (outside.exists(), list(rig.project.iterdir())) == (True, [])


async def test_an_override_does_not_let_a_revert_write_outside(rig, tmp_path):
    await rig.runs.permissions.grant_override("chat")
    (outside := tmp_path / "outside").write_text("old")
    await rig.steps(writing(outside))
    revert = ["revert", "chat", "--turn", "1", "--yes", "--db", str(tmp_path / "archive.db")]
    assert (main(revert), outside.read_text()) == (3, "new")
    assert (main([*revert, "--allow-outside"]), outside.read_text()) == (0, "old")


async def test_a_no_holds_even_if_the_agent_writes_anyway(rig):
    await rig.rule("edit", "*", "ask")
    steps = asking("a", "edit", "a.txt"), writing("a.txt")
    running = asyncio.create_task(rig.steps(*steps))
    await rig.runs.permissions.reply((await rig.question()).id, "no")
    answer, written = await running
    assert (chosen([answer]), written["message"]) == (["reject_once"], "Permission was refused.")
    assert list(rig.project.iterdir()) == []
    assert [call.error for call in await rig.calls()] == ["Permission was refused."]


async def test_rules_decide_by_kind_and_every_path_must_pass(rig, tmp_path):
    for rule in (("edit", "*", "allow"), ("edit", "keys/*", "deny"), ("bash", "git st*", "allow")):
        await rig.rule(*rule)
    answers = await rig.steps(
        asking("a", "execute", rig.project, rawInput={"command": ["git", "status"]}),
        asking("b", "move", rig.project / "a", rig.project / "b"),
        asking("c", "move", rig.project / "a", rig.project / "src/../keys/b"),
        asking("d", "edit", tmp_path / "outside"),
        asking("e", "edit", rig.project / ".git/config"),
        asking("f", "edit", "a", options=[each for each in OPTIONS if "always" in each["kind"]]),
    )
    assert chosen(answers) == ["allow_once"] * 2 + ["reject_once"] * 3 + [None]
    assert await rig.runs.permissions.requests("chat") == []


async def test_stopping_during_a_question_writes_nothing(rig):
    handle = await rig.runs.start("chat", "write a.txt new")
    await rig.question()
    await rig.runs.cancel("chat")
    assert (await handle.wait(), list(rig.project.iterdir())) == ("cancelled", [])


@posix
async def test_served_files_keep_their_bytes_and_modes(rig):
    text = "\ufeffone\r\ntwo\x0c\r\nthree"
    (file := rig.project / "run.sh").write_bytes(text.encode())
    file.chmod(0o750)
    (rig.project / "latin").write_bytes(b"\xe9")
    whole, part, latin, absent, *written = await rig.steps(
        *(reading(file), reading(file, line=2, limit=1), reading("latin"), reading("absent")),
        *(writing(file, text + "\r\n"), writing("new/deep.txt")),
    )
    assert (whole, part, written) == ({"content": text}, {"content": "two\x0c\r\n"}, [{}, {}])
    assert ("not UTF-8" in latin["message"], absent["code"]) == (True, -32002)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (text.encode() + b"\r\n", 0o750)
    assert (rig.project / "new/deep.txt").read_text() == "new"


@posix
async def test_served_files_stay_in_bounds(rig, tmp_path):
    (outside := tmp_path / "outside").write_text("old")
    (rig.project / ".env").write_text("old")
    (rig.project / "exit").symlink_to(outside)
    (rig.project / "alias").symlink_to(".env")
    await rig.rule("*", ".env", "deny")
    barred = [act(path) for path in (outside, "exit", ".env", "alias") for act in (reading, writing)]
    answers = await rig.steps(*barred, writing(".git/hooks/pre-commit"), reading("."), writing("."))
    assert [answer.get("code") for answer in answers] == [-32602] * 11
    assert (outside.read_text(), (rig.project / ".env").read_text()) == ("old", "old")

    await rig.runs.permissions.grant_override("chat")
    allowed, git = await rig.steps(writing(outside), writing(".git/config"))
    assert (allowed, outside.read_text(), "belongs to git" in git["message"]) == ({}, "new", True)
    assert not (rig.project / ".git").exists()


async def test_an_ignored_file_that_we_write_for_the_agent_reverts_exactly(rig, tmp_path):
    (rig.project / ".gitignore").write_text("*.env\n")
    (rig.project / "old.env").write_bytes(b"KEY=\xe9\r\n")
    writes = [("old.env", "one"), ("old.env", "two"), ("new.env", "three")]
    await rig.steps(
        *({"method": "fs/write_text_file", "path": str(rig.project / n), "content": c} for n, c in writes)
    )
    assert (rig.project / "old.env").read_text() == "two"
    assert main(["revert", "chat", "--turn", "1", "--yes", "--db", str(tmp_path / "archive.db")]) == 0
    assert {path.name: path.read_bytes() for path in rig.project.glob("*.env")} == {
        "old.env": b"KEY=\xe9\r\n"
    }


async def test_a_question_about_an_edit_has_its_diff_and_the_run_keeps_its_tokens(rig, cli):
    use_scripted_agent("usage")
    change = {"type": "diff", "path": str(rig.project / "a.txt"), "oldText": "a\nb\n", "newText": "a\nc\n"}
    running = asyncio.ensure_future(rig.steps(asking("a", "edit", rig.project / "a.txt", content=[change])))
    question = await rig.question()
    assert question.arguments["diff"].endswith("@@\n a\n-b\n+c\n")
    await rig.runs.permissions.reply(question.id, "no")
    await running
    assert list(cli.json("show", "chat")["usage"].values()) == [7, 4, 5, 0]
