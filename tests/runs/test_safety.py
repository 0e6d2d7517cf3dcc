import asyncio

import pytest

from session_browser.agents import ConfiguredAgent
from session_browser.api import Action, Invalid, Store, Tokens, ToolCall
from session_browser.runs import Runs


@pytest.fixture
async def store(cli, tmp_path):
    (tmp_path / "project").mkdir()
    async with Store(cli.archive) as opened:
        await opened.sessions.create("chat", workspace=str(tmp_path / "project"))
        yield opened


@pytest.mark.parametrize(
    ("line", "action"),
    [
        ("git status && git diff 2>&1 | git apply", "allow"),
        ("git commit -m 'a; b $(c)'", "allow"),
        *((f"git status{joint}rm notes", "deny") for joint in ("; ", "\n", " & ", " || ", " | ")),
        ("git log $(rm notes)", "deny"),
        ('git log "`curl x`"', "ask"),
        ("git log > notes", "ask"),
        ("PAGER=sh git log", "ask"),
        ("git apply <<END\n`curl x`\nEND", "ask"),
        ("git log; for", "ask"),
        *((line, "ask") for line in ("git log\n\\curl x", "git log\r#; curl x", "git $'\\\\'; curl x #'")),
        *((line, "ask") for line in ("git log; [ -v 'a[$(curl x)]' ]", "git log ${a@P}")),
        *((line, "deny") for line in ("rm", '"rm"  x', "A=1 sudo -u me /bin/rm x")),
    ],
)
async def test_each_command_of_a_line_needs_its_own_permission(store, line, action):
    permissions = Runs(store).permissions
    rules = [("git *", "allow"), ("rm *", "deny")]
    await permissions.add_rules("chat", [{"permission": "bash", "pattern": p, "action": a} for p, a in rules])
    assert await permissions.evaluate("chat", "bash", line) == action
    await permissions.add_rules("chat", [{"permission": "bash", "action": "deny"}])
    assert await permissions.evaluate("chat", "bash", line) == "deny"


async def test_a_line_that_cannot_be_taken_apart_may_hide_what_is_denied(store):
    permissions, line = Runs(store).permissions, "for x in a; do rm $x; done"
    await permissions.add_rules("chat", [{"permission": "bash", "action": "allow"}])
    assert await permissions.evaluate("chat", "bash", line) == "allow"
    await permissions.add_rules("chat", [{"permission": "bash", "pattern": "rm *", "action": "deny"}])
    assert await permissions.evaluate("chat", "bash", line) == "ask"


@pytest.mark.parametrize("options", [{"toolMode": "none"}, {"toolAllowlist": ["read"]}])
async def test_a_limit_on_tools_is_enforced_or_refused(store, options):
    class Asks:
        async def run(self, context):
            context.text(str(await context.permit("edit", "a.txt")))

    with pytest.raises(Invalid, match="cannot be enforced"):
        await Runs(store, ConfiguredAgent()).start("chat", "Go", options=options)
    runs = Runs(store, Asks())
    await runs.permissions.add_rules("chat", [{"permission": "*", "action": "allow"}])
    await (await runs.start("chat", "Go", options=options)).wait()
    assert [each.text for each in await store.messages.all("chat")] == ["Go", "False"]


async def test_edits_and_tokens_are_stored_while_the_run_goes_on(store, cli, tmp_path):
    class Writes:
        async def run(self, context):
            await context.usage(Tokens(7, 3), "gpt-5")
            for name in ("gone.txt", "kept.txt"):
                (tmp_path / "project/gone.txt").unlink(missing_ok=True)
                (tmp_path / "project" / name).write_text(name)
                context.tool(ToolCall("write", result="ok", action=Action.EDIT), paths=[name])
                async with asyncio.timeout(20):
                    while [edit.path for edit in await store.edits.find("chat")] != [name]:
                        await asyncio.sleep(0.01)

    assert await (await Runs(store, Writes()).start("chat", "Go")).wait() == "completed"
    assert cli.json("show", "chat")["usage"]["input_tokens"] == 7
