"""Tandem's own client library, unchanged, against our server."""

import asyncio
from contextlib import aclosing

import pytest
from tandem_client import TandemClient

from tests.server.support import TOKEN, eventually


@pytest.fixture
async def client(server):
    async with TandemClient(base_url=server.url, token=TOKEN) as client:
        yield client


async def finished(client, session, run):
    events = []
    async with asyncio.timeout(10), aclosing(client.stream(session, run)) as stream:
        async for event in stream:
            events.append(event)
            if event.type == "session.run.finished":
                break
    return events


async def test_it_manages_sessions(client, project, tmp_path):
    sessions = client.sessions
    assert (await client.health()).ready
    made = await sessions.create(title="First", provider="local", model="small")
    assert (await sessions.get(made)).directory == str(project)
    assert (await sessions.update(made, title="Second")).title == "Second"
    assert (await sessions.archive(made)).archived
    assert [each.id for each in (await sessions.list(q="sec", archived=True)).sessions] == [made]
    assert (await sessions.attach(made, str(tmp_path)))["attachedFromWorkspace"] == str(project)
    fork = await sessions.fork(made)
    assert [child.id for child in await sessions.children(made)] == [fork.id]
    await sessions.delete(made)
    assert {each.id for each in (await sessions.list()).sessions} == {"chat", fork.id}


async def test_it_runs_a_prompt_and_rewinds_it(client, store):
    sessions = client.sessions
    run = (await sessions.prompt_async("chat", "hello")).run_id
    events = [event for event in await finished(client, "chat", run) if event.type != "session.changed"]
    assert [event.type for event in events] == [
        "server.connected",
        "engine.lifecycle.ready",
        "session.run.started",
        "session.status",
        "message.part.updated",
        "session.updated",
        "session.status",
        "session.run.finished",
    ]
    assert {(event.session_id, event.run_id) for event in events[2:]} == {("chat", run)}
    assert [event.type for event in await client.run_events(run, tail=1)] == ["session.run.finished"]
    assert [message.parts[0].text for message in await sessions.messages("chat")] == ["hello", "echo: hello"]
    assert "echo: hello" in (await sessions.summarize("chat"))["summary"]
    await store.edits.put("chat", "turn", "call", "a.txt", before=b"old\n", after=b"new\n")
    diff = await sessions.diff("chat")
    assert diff.files == ["a.txt"]
    assert "-old\n+new\n" in diff.diff
    assert await sessions.revert("chat") == {"ok": True}
    assert await sessions.messages("chat") == []
    assert await sessions.unrevert("chat") == {"ok": True}


@pytest.mark.parametrize("way", ["abort", "cancel", "cancel_run"])
async def test_it_finds_and_stops_the_active_run(client, way):
    sessions = client.sessions
    run = (await sessions.prompt_async_parts("chat", [{"type": "text", "text": "wait"}])).run_id
    assert (await sessions.prompt_async("chat", "another")).run_id == run
    assert (await sessions.active_run("chat")).active.run_id == run
    assert (await getattr(sessions, way)("chat", *[run] * (way == "cancel_run")))["cancelled"]
    assert (await sessions.active_run("chat")).active is None


async def test_it_answers_a_permission_request(client):
    async def requests():
        return (await client.permissions.list()).requests

    run = (await client.sessions.prompt_async("chat", "ask ls")).run_id
    [request] = await eventually(requests)
    assert (await client.permissions.reply(request.id, "always"))["persistedRule"]
    await finished(client, "chat", run)
    assert [each.status for each in await requests()] == ["approved"]
    assert [todo.content for todo in await client.sessions.todos("chat")] == ["Tidy up"]


async def test_it_follows_every_session(client):
    async with asyncio.timeout(10), aclosing(client.global_stream()) as stream:
        assert [(await anext(stream)).type for _ in range(2)] == [
            "server.connected",
            "engine.lifecycle.ready",
        ]
        made = await client.sessions.create()
        event = await anext(stream)
    assert (event.type, event.session_id) == ("session.created", made)
