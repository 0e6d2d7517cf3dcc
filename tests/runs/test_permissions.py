import asyncio

import pytest

from session_browser.api import Store
from session_browser.runs import RunError, Runs


def rule(permission, action, pattern=None):
    return {"permission": permission, "pattern": pattern, "action": action}


async def asking(runs_of, pattern="rm *.log", **timing):
    async def script(context):
        context.text(str(await context.permit("bash", pattern, arguments={"command": pattern})))

    runs = runs_of(script, **timing)
    return runs, await runs.start("chat", "go")


async def verdict(store):
    return (await store.messages.all("chat"))[-1].text


async def test_rules_are_tidied_and_malformed_ones_skipped(runs_of):
    permissions = runs_of().permissions
    given = [rule(" read ", " ALWAYS ", " "), 7, rule("x", "maybe"), rule("", "allow"), rule("x", "deny", 3)]
    assert await permissions.add_rules("chat", [*given, rule("a", "once"), rule("b", "Reject", "*")]) == 3
    kept = [(each.permission, each.pattern, each.action) for each in await permissions.rules("chat")]
    assert kept == [("read", "*", "allow"), ("a", "*", "ask"), ("b", "*", "deny")]


async def test_rules_belong_to_their_session_and_survive_a_restart(store, runs_of, tmp_path):
    await store.sessions.create("other")
    await runs_of().permissions.add_rules("chat", [rule("bash", "allow", "*")])
    async with Store(tmp_path / "archive.db") as reopened:
        evaluate = Runs(reopened).permissions.evaluate
        assert [await evaluate(name, "bash", "ls") for name in ("chat", "other")] == ["allow", "ask"]


@pytest.mark.parametrize(
    ("permission", "pattern", "action"),
    [
        ("EDIT", "src/a.py", "allow"),
        ("edit", "secret/a.py", "deny"),
        ("edit", "a.pyc", "ask"),
        ("Update-Todos", "todowrite", "allow"),
        ("web-fetch", "x", "deny"),
    ],
)
async def test_the_newest_matching_rule_decides(runs_of, permission, pattern, action):
    permissions = runs_of().permissions
    rules = [rule("edit", "allow", "*.py"), rule("edit", "deny", "secret/*"), rule("todo_write", "allow")]
    await permissions.add_rules("chat", [*rules, rule("web_*", "deny", "*")])
    assert await permissions.evaluate("chat", permission, pattern) == action


@pytest.mark.parametrize(
    ("reply", "granted", "later"),
    [
        ("once", True, "ask"),
        ("always", True, "allow"),
        ("allow", True, "allow"),
        ("reject", False, "deny"),
        ("deny", False, "deny"),
        ("no", False, "ask"),
    ],
)
async def test_a_reply_answers_and_may_add_a_rule_for_that_very_thing(store, runs_of, reply, granted, later):
    runs, handle = await asking(runs_of, permission=None)
    async with asyncio.timeout(20):
        while not (requests := await runs.permissions.requests("chat")):
            await asyncio.sleep(0.005)
    assert [await runs.permissions.reply(requests[0].id, reply) for _ in range(2)] == [True, False]
    await handle.wait()
    assert await verdict(store) == str(granted)
    assert await runs.permissions.evaluate("chat", "bash", "rm *.log") == later
    assert await runs.permissions.evaluate("chat", "bash", "rm -r src x.log") == "ask"


async def test_an_unanswered_question_is_refused_without_a_rule(store, runs_of):
    runs, handle = await asking(runs_of, permission=0.01)
    await handle.wait()
    assert await verdict(store) == "False"
    assert [request.status for request in await runs.permissions.requests()] == ["rejected"]
    assert await runs.permissions.rules() == []


@pytest.mark.parametrize(("asked", "granted"), [(None, 900), (1, 30), (10**9, 86_400)])
async def test_an_override_is_clamped(runs_of, asked, granted):
    permissions = runs_of().permissions
    seconds, expires = await permissions.grant_override("chat", asked)
    assert (seconds, await permissions.override_expiry("chat")) == (granted, expires)


async def test_file_access_leaves_the_workspace_only_while_an_override_is_live(
    store, runs_of, tmp_path, monkeypatch
):
    (tmp_path / "project/link").symlink_to(tmp_path)

    async def script(context):
        for path in ("a.txt", "../a.txt", "link/a.txt"):
            try:
                context.text(f"{(await context.reachable(path)).parent.name == 'project'} ")
            except RunError:
                context.text("refused ")

    async def outcome():
        await (await runs.start("chat", "go")).wait()
        return await verdict(store)

    runs = runs_of(script)
    assert await outcome() == "True refused refused"
    _, expires = await runs.permissions.grant_override("chat")
    assert await outcome() == "True False False"
    monkeypatch.setattr("time.time_ns", lambda: (expires + 1) * 10**6)
    assert await outcome() == "True refused refused"
