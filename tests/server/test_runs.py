import asyncio
import json

import pytest

from session_browser.runs import Timing
from tests.server.support import SSE, eventually, prompt, texts, types, until

ASYNC, SYNC = "POST /session/chat/prompt_async", "POST /session/chat/prompt_sync"
START = ["session.run.started", "session.status"]


async def streamed(api, text):
    async with api.http.post("/session/chat/prompt_sync", json=prompt(text), headers=SSE) as response:
        return [
            json.loads(line.removeprefix(b"data: ")) for line in (await response.read()).split(b"\n\n")[:-1]
        ]


async def test_a_prompt_returns_at_once_and_names_its_run(api):
    assert await api("GET /session/chat/run") == {"active": None}
    async with api.http.post("/session/chat/prompt_async", json=prompt("wait")) as response:
        assert response.status == 204
    state = await api("GET /session/chat/run")
    assert state == {"active": state["active"]}
    assert state["active"].keys() == {"runID", "startedAtMs", "lastActivityAtMs"}
    assert state["active"]["runID"] == response.headers["X-Tandem-Run-Id"]
    await api("POST /session/chat/abort")
    async with api.http.post("/session/chat/prompt_async?return=run", json=prompt("wait")) as response:
        run = response.headers["X-Tandem-Run-Id"]
        started = {"runID": run, "attachEventStream": f"/event?sessionID=chat&runID={run}"}
        assert (response.status, await response.json()) == (202, started)


async def test_the_runner_gets_the_options_and_nothing_else(api, runs):
    camel = {"toolMode": "none", "toolAllowlist": [], "contextMode": "full"}
    snake = {"tool_mode": "none", "tool_allowlist": [], "context_mode": "full"}
    for options in (camel, snake):
        await api(SYNC, prompt("hi", model={"provider_id": "p", "modelId": "m"}, command=["sh"], **options))
        assert runs.runner.contexts[-1].options == camel | {"model": {"providerID": "p", "modelID": "m"}}


@pytest.mark.parametrize(("headers", "agent"), [({}, "plan"), ({"X-Tandem-Agent-Id": "named"}, "named")])
async def test_a_run_records_its_client_and_agent(api, headers, agent):
    await api(ASYNC, prompt("wait", agent="plan"), 204, headers=headers | {"X-Tandem-Client-Id": "cli"})
    active = (await api("GET /session/chat/run"))["active"]
    assert (active["clientID"], active["agentID"], active["agentProfile"]) == ("cli", agent, "plan")
    events = await api(f"GET /run/{active['runID']}/events")
    assert {event["properties"]["agentID"] for event in events} == {agent}


async def test_of_fifty_simultaneous_prompts_one_runs(api, runs):
    async def ask():
        async with api.http.post("/session/chat/prompt_async", json=prompt("wait")) as response:
            return response.status

    assert sorted(await asyncio.gather(*(ask() for _ in range(50)))) == [204] + [409] * 49
    refused = await api(SYNC, prompt("more"), 409)
    run = refused["activeRun"]["runID"]
    assert (refused["code"], refused["sessionID"], refused["retryAfterMs"]) == (
        "SESSION_RUN_CONFLICT",
        "chat",
        500,
    )
    assert [refused["activeRun"][name] for name in ("clientID", "agentID", "agentProfile")] == [None] * 3
    runs.runner.release.set()
    async with api.http.get(refused["attachEventStream"]) as stream:
        events = await until(stream, "session.run.finished")
    assert [event["runID"] for event in events if event["type"] == "session.run.conflict"] == [run] * 50
    assert texts(await api("GET /session/chat/message")) == ["wait", "echo: wait"]


async def test_waiting_gives_all_messages_even_after_a_failure(api, runs):
    assert texts(await api(SYNC, prompt("hi"))) == ["hi", "echo: hi"]
    assert texts(await api(SYNC, prompt("fail 429")))[2:] == [
        "fail 429",
        "ENGINE_ERROR: RATE_LIMIT_EXCEEDED: 429",
    ]
    runs.runner = None
    stored, error = texts(await api(SYNC, prompt("anyone?")))[-2:]
    assert stored == "anyone?"
    assert error.startswith("ENGINE_ERROR: ENGINE_DISPATCH_FAILED: No agent is set up")


async def test_a_streamed_prompt_sends_the_whole_run_in_order_and_closes(api, runs):
    events = await streamed(api, "hi")
    ending = ["session.updated", "session.status", "session.run.finished"]
    assert [event["type"] for event in events] == [*START, "message.part.updated", *ending]
    assert events[2]["properties"]["delta"] == "echo: hi"
    for text, status in (("fail badly", "error"), ("wait", "timeout")):
        runs.timing = Timing(run=0.01 if status == "timeout" else None)
        events = await streamed(api, text)
        assert types(events) == [*START, "session.error", "session.status", "session.updated", ending[-1]]
        assert events[-1]["properties"]["status"] == status


async def test_hanging_up_leaves_the_run_going(api, runs):
    async with api.http.post("/session/chat/prompt_sync", json=prompt("wait"), headers=SSE) as response:
        [started] = await until(response, "session.run.started")
        response.close()
    async with api.http.get(f"/run/{started['runID']}/events", headers=SSE) as stream:
        events = await until(stream, "run.stream.connected")
        runs.runner.release.set()
        events += await until(stream, "session.run.finished")
    assert (events[0]["type"], events[0]["properties"]) == (
        "run.stream.connected",
        {"runID": started["runID"]},
    )
    assert events[-1]["properties"]["status"] == "completed"


async def test_cancelling_by_id_ends_only_that_run(api):
    run = await api.start("wait")
    assert await api("POST /session/chat/run/other/cancel") == {"ok": True, "cancelled": False}
    assert (await api(f"POST /session/chat/run/{run}/cancel"))["cancelled"]
    assert (await api(f"GET /run/{run}/events?tail=1"))[0]["properties"]["status"] == "cancelled"
    assert await api(f"GET /run/{run}/events?tail=0") == await api("GET /run/other/events") == []


async def test_deleting_a_session_ends_its_streamed_run(api, runs):
    waiting = asyncio.create_task(streamed(api, "wait"))
    await eventually(lambda: asyncio.sleep(0, runs.runner.contexts))
    await api("DELETE /session/chat")
    assert (await asyncio.wait_for(waiting, 10))[-1]["properties"]["status"] == "cancelled"


@pytest.mark.parametrize(
    ("reply", "status", "rules"),
    [("once", "approved", []), ("allow", "approved", ["allow"]), ("deny", "rejected", ["deny"])],
)
async def test_a_permission_request_is_answered_once(api, reply, status, rules):
    async with await api.stream(f"/event?runID={await api.start('ask ls')}") as stream:
        asked = (await until(stream, "permission.asked"))[-1]["properties"]
        request, line = asked["requestID"], f"POST /permission/{asked['requestID']}/reply"
        facts = {"id": request, "sessionID": "chat", "permission": "bash", "pattern": "ls", "tool": "bash"}
        facts["args"] = {"command": "ls"}
        assert (await api("GET /permission"))["requests"] == [facts | {"status": "pending"}]
        assert await api.code(line, {"reply": "maybe"}, 400) == "invalid_permission_reply"
        applied = {"ok": True, "requestID": request, "reply": reply, "status": "applied"}
        assert await api(line, {"reply": reply}) == applied | {"persistedRule": reply == "allow"}
        assert await api.code(line, {"reply": reply}) == "permission_request_not_found"
        events = await until(stream, "session.run.finished")
    assert [(event["type"], event["properties"]["channel"]) for event in events[:4]] == [
        ("permission.replied", "log"),
        ("message.part.updated", "tool"),
        ("todo.updated", "system"),
        ("message.part.updated", "assistant"),
    ]
    known = await api("GET /permission")
    assert (known["requests"][0]["status"], [rule["action"] for rule in known["rules"]]) == (status, rules)
