import asyncio
import socket
from contextlib import suppress

import pytest
from yarl import URL

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server import events
from session_browser.server.events import Tail
from tests.server.support import TOKEN, Echo, eventually, prompt, types, until

FINISHED = "session.run.finished"


async def test_a_stream_opens_with_two_events_and_is_kept_alive(api, monkeypatch):
    monkeypatch.setattr(events, "KEEP_ALIVE_SECONDS", 0.05)
    async with api.http.get("/global/event") as stream:
        assert stream.content_type == "text/event-stream"
        connected, ready = await until(stream, "engine.lifecycle.ready")
        assert await stream.content.readuntil(b"alive\n\n") == b"\n: keep-alive\n\n"
    assert connected == {"type": "server.connected", "properties": {}}
    assert ready["properties"].pop("timestamp_ms")
    assert ready["properties"] == {"status": "ready", "transport": "sse"}


async def test_sessions_announce_what_happens_to_them(api, project):
    async def told(kind):
        event = (await until(stream, kind))[-1]
        assert event["sessionID"] == event["properties"].pop("sessionID") == "new"
        return event["properties"]

    async with await api.stream("/event?sessionID=new") as stream:
        await api("POST /session", {"id": "other"})
        made = await api("POST /session", {"id": "new", "directory": "."})
        assert await told("session.created") == {"projectID": made["projectID"]}
        await api("POST /session/new/attach", {"target_workspace": ".."})
        assert await told("session.attached") == {
            "workspaceRoot": str(project.parent),
            "attachedFromWorkspace": str(project),
            "attachedToWorkspace": str(project.parent),
            "attachReason": "manual_attach",
        }
        for body, seconds in (({}, 900), ({"ttl_seconds": 1}, 30)):
            granted = await api("POST /session/new/workspace/override", body)
            assert granted["ttlSeconds"] == seconds
            assert await told("session.workspace_override.granted") | {"ok": True} == granted


async def test_writes_and_runs_through_another_store_arrive_too(api, tmp_path):
    async with await api.stream() as stream, Store(tmp_path / "archive.db") as other:
        await other.sessions.update("chat", title="Renamed")
        assert (await until(stream, "session.changed"))[-1]["sessionID"] == "chat"
        await (await Runs(other, Echo()).start("chat", "hi")).wait()
        assert types(await until(stream, FINISHED))[0] == "session.run.started"
        await other.sessions.delete("chat")
        assert (await until(stream, "session.deleted"))[-1]["sessionID"] == "chat"


async def test_a_change_during_a_run_does_not_wait_for_its_end(api):
    await api.start("wait")
    async with await api.stream() as stream:
        await api("PATCH /session/chat", {"title": "Renamed"})
        await until(stream, "session.changed")


async def test_a_runs_stream_replays_it_stays_open_and_leaves_out_other_runs(api):
    run = await api.start("first")
    async with await api.stream(f"/event?runID={run}") as strict:
        whole = await until(strict, FINISHED)
        async with await api.stream(f"/event?sessionID=chat&runID={run}") as late:
            assert (await until(late, FINISHED)) == whole == await api(f"GET /run/{run}/events")
            await api("POST /session/chat/prompt_sync", prompt("second"))
            await api("PUT /session/chat/todo", [])
            events = await until(late, "todo.updated")
        assert types(events) == ["todo.updated"]
        assert events[-1]["properties"] == {
            "sessionID": "chat",
            "runID": run,
            "channel": "system",
            "todos": [],
        }
        assert strict.content.read_nowait() == b"\n"


async def test_a_large_event_arrives_whole_on_one_line(api):
    text = "é\u2028\n" * 20_000
    async with await api.stream(f"/event?runID={await api.start(text)}") as stream:
        data = (await stream.content.readuntil(FINISHED.encode())).decode()
    [line] = [line for line in data.splitlines() if "delta" in line]
    assert line.count("é") == 40_000


async def test_joining_mid_run_misses_and_repeats_nothing(api):
    async def follow(delay):
        await asyncio.sleep(delay)
        async with await api.stream(f"/event?runID={run}") as stream:
            return await until(stream, FINISHED)

    run = await api.start("flood 1500 1")
    seen = await asyncio.gather(*(follow(number * 0.03) for number in range(10)))
    assert seen == [await api(f"GET /run/{run}/events")] * 10


@pytest.fixture
async def stalled(server):
    """A stream that nobody reads. Awaiting what this gives reads it to its end."""
    loop = asyncio.get_running_loop()

    async def rest():
        received = bytearray()
        async with asyncio.timeout(10):
            with suppress(ConnectionResetError):
                while data := await loop.sock_recv(client, 2**20):
                    received += data
        return received

    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.setblocking(False)
        await loop.sock_connect(client, ("127.0.0.1", URL(server.url).port))
        request = f"GET /event HTTP/1.1\r\nHost: localhost\r\nX-Agent-Token: {TOKEN}\r\n\r\n"
        await loop.sock_sendall(client, request.encode())
        await loop.sock_recv(client, 100)
        yield rest


async def test_a_stalled_stream_is_closed_and_holds_nobody_up(api, stalled):
    async with await api.stream() as healthy:
        await api.start("flood 6000 4000")
        parts = [event["properties"].get("part", {}) for event in await until(healthy, FINISHED)]
    assert [int(part["result"].split()[0]) for part in parts if "result" in part] == list(range(6000))
    assert FINISHED.encode() not in await stalled()


async def test_a_stalled_stream_does_not_keep_the_server_from_stopping(api, server, stalled):
    await api("POST /session/chat/prompt_sync", prompt("flood 200 50000"))
    await asyncio.wait_for(server.stop(), 5)
    assert FINISHED.encode() not in await stalled()


async def test_the_archive_is_followed_only_while_there_are_streams(api, monkeypatch):
    looks, advance = [], Tail.advance
    monkeypatch.setattr(Tail, "advance", lambda tail: looks.append(1) or advance(tail))

    async def quiet():
        looks.clear()
        await asyncio.sleep(0.1)
        return not looks

    assert await quiet()
    stream = await api.stream()
    await eventually(lambda: asyncio.sleep(0, looks))
    stream.close()
    await eventually(quiet)
