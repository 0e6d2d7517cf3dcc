import asyncio
import json
import re
import sqlite3
from contextlib import closing

import aiohttp
import pytest
from yarl import URL

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server.hosting import Server
from session_browser.server.requests import BODY_LIMIT, DEPTH_LIMIT
from session_browser.server.routes import ROUTES
from tests.server.support import TOKEN, Api, prompt

JSON = {"Content-Type": "application/json"}
STREAMS = ("/event", "/global/event")
DEEP = json.loads("[" * (DEPTH_LIMIT - 5) + "]" * (DEPTH_LIMIT - 5))
ODD = (None, "", "a\0b", "~\0", -(10**30), 2**63, 1.5, {"": [10**30]}, DEEP, "x" * 5000)
TOOL = {"type": "tool", "tool": "t", "id": "c", "args": {}, "result": 1, "error": None, "duration_ms": 1}
INFO = {"role": "user", "id": "m", "time": {"created": 1}, "createdAtMs": 1, "turnID": "t"}
RULES = [{"permission": "bash", "pattern": "*", "action": "ask"}]
BODIES = {
    "POST /session": {
        "title": "t",
        "directory": ".",
        "workspace_root": None,
        "id": None,
        "permission": RULES,
    },
    "POST /session/ensure": {"user": "u", "name": "n"},
    "PATCH /session/chat": {"title": "t", "archived": False, "permission": RULES},
    "POST /session/chat/attach": {"target_workspace": ".", "reason_tag": "r"},
    "POST /session/chat/workspace/override": {"ttl_seconds": 1},
    "POST /session/chat/message": prompt("p", role="user", turn_id="t", model={"modelID": "m"}),
    "PUT /session/chat/message": [{"info": INFO, "parts": [TOOL]}],
    "POST /session/chat/message/m/part": TOOL,
    "POST /session/chat/prompt_async": prompt("p", agent="a", toolAllowlist=["a"]),
    "POST /session/chat/fork": {"through_turn": "t", "turn_ids": {"t": "u"}},
    "PUT /session/chat/summary": {"text": "s", "boundary": None},
    "PUT /session/chat/todo": [{"content": "c", "id": "i", "status": "s"}],
    "PATCH /session/chat/metadata": {"k": "v"},
    "PUT /session/chat/graph-context": {"text": "g"},
    "POST /session/chat/trace": {"trace_id": "i", "origin_function": "f", "status": "s", "method_params": {}},
    "POST /session/chat/turn": {"id": "t", "event_id": "e"},
    "POST /session/chat/remap": {"turn_ids": {"t": "t"}},
    "POST /session/chat/qa": {"question": "q", "answer": "a", "context": "c", "id": None},
    "PATCH /session/chat/qa/t": {"answer": "a", "score": 1, "graph_elements": {"node_ids": []}, "flags": {}},
    "PUT /session/chat/turn/t/feedback": {"text": "t", "score": 1},
    "PUT /session/chat/edit": {"turn_id": "t", "tool_call_id": "c", "path": "p", "after": "", "added": 1},
}


def spoiled(value):
    """Copies of a JSON value, each with one place replaced by something odd."""
    yield from ODD
    if isinstance(value, dict):
        yield from (value | {key: odd} for key in value for odd in spoiled(value[key]))
    elif isinstance(value, list) and value:
        yield from ([odd] for odd in spoiled(value[0]))


async def survives(api, method, path, **options):
    async with api.http.request(method, URL(path, encoded=True), **options) as response:
        assert response.status < 500, (method, path, options)
        if response.status >= 400:
            assert {"error", "code"} <= (await response.json()).keys()
        await response.read()


async def raw(server, head, body=b""):
    """For requests that a client library refuses to send."""
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(server.url).port)
    common = (
        f"Host: localhost\r\nConnection: close\r\nX-Agent-Token: {TOKEN}\r\nContent-Type: application/json"
    )
    writer.write(b"%b\r\n%b\r\n\r\n%b" % (head, common.encode(), body))
    async with asyncio.timeout(5):
        headers = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", headers)[1]))
    writer.transport.abort()
    return int(headers.split()[1]), json.loads(answer)


async def test_odd_values_anywhere_in_a_body_break_neither_that_request_nor_later_ones(api, store):
    await store.messages.append("chat", "user", "hello", message_id="m", turn_id="t")
    reads = [
        r.path.format(id="chat")
        for r in ROUTES
        if r.method == "GET" and r.path.count("{") == ("{id}" in r.path)
    ]
    for line, body in BODIES.items():
        await asyncio.gather(*(survives(api, *line.split(), json=odd) for odd in spoiled(body)))
        await asyncio.gather(*(survives(api, "GET", path) for path in reads if path.startswith("/session")))


async def test_odd_addresses_are_never_the_servers_fault(api):
    names = ("q", "workspace", "limit", "tail", "turn", "tool_call_id", "path", "key", "user")
    for odd in ("%00", "%ED%A0%80", "%FF", "%7B%2F", "9" * 30):
        query = "&".join(f"{name}={odd}" for name in names)
        paths = {
            (route.method, re.sub(r"\{\w+\}", odd, route.path.replace("{id}", session)))
            for route in ROUTES
            for session in ("chat", odd)
            if route.path not in STREAMS
            and (route.method, route.path, session) != ("DELETE", "/session/{id}", "chat")
        }
        await asyncio.gather(*(survives(api, method, f"{path}?{query}") for method, path in sorted(paths)))


async def test_broken_json_is_a_bad_request(api):
    broken = (
        b"{",
        b"\xff",
        b'{"title": "\xff"}',
        b'{"title": "\\ud800"}',
        b"[" * 100_000,
        b"9" * 9000,
        b"NaN",
    )
    for data in (*broken, b'{"x":' * (DEPTH_LIMIT + 1) + b"1" + b"}" * (DEPTH_LIMIT + 1)):
        for line in ("POST /session", "POST /session/chat/abort"):
            assert await api.code(line, status=400, data=data, headers=JSON) == "BAD_REQUEST"


async def test_a_body_must_be_json_with_the_right_fields(api):
    await api("POST /session", status=415, data="{}")
    await api("POST /session", status=415, data="{}", headers=JSON | {"Content-Encoding": "gzip"})
    for body in ({"title": 3}, [], {"model": {}}, {"id": "status"}, {"directory": "a\0b"}):
        assert await api.code("POST /session", body, 422) == "INVALID"
    for body in ({}, prompt(" "), prompt("hi", toolMode="all"), {"parts": [{"type": "image"}]}):
        await api("POST /session/chat/prompt_async", body, 422)
    await api("POST /session", {"unheard_of": True})
    for body in (None, {}):
        await api("POST /session/chat/summarize", body)


async def test_bad_query_values_are_bad_requests(api):
    for query in (
        "page=-1",
        "page=x",
        "page=²",
        f"page_size={10**30}",
        "archived=1",
        "scope=x",
        "workspace=%00",
    ):
        await api(f"GET /session?{query}", status=400)
    await api("GET /session/chat/edit/content", status=400)
    assert await api(f"GET /session?page={10**14}&page_size={10**14}") == []


async def test_an_oversize_body_is_refused_whether_or_not_it_says_its_size(api, server):
    async def endless():
        for _ in range(BODY_LIMIT // 2**20 + 1):
            yield b" " * 2**20

    status, answer = await raw(server, b"POST /session HTTP/1.1\r\nContent-Length: %d" % (BODY_LIMIT + 1))
    assert (status, answer["code"]) == (413, "BODY_TOO_LARGE")
    assert "16 MiB" in (await api("POST /session", status=413, data=endless(), headers=JSON))["error"]


@pytest.mark.parametrize(
    ("head", "body", "expected"),
    [
        (b"NONSENSE", b"", 400),
        (b"GET /%b HTTP/1.1" % (b"x" * 20_000), b"", 400),
        (b"GET /session/\xff/run HTTP/1.1", b"", 400),
        (b"POST /session HTTP/1.1\r\nExpect: much", b"", 417),
        (b"POST /session HTTP/1.1\r\nTransfer-Encoding: chunked", b"zz\r\n", 400),
    ],
    ids=["no request line", "long line", "not UTF-8", "unknown expectation", "bad chunk"],
)
async def test_malformed_http_gets_the_same_kind_of_error(server, head, body, expected):
    status, answer = await raw(server, head, body)
    assert (status, answer.keys()) == (expected, {"error", "code"})


async def test_unknown_paths_methods_and_sessions_are_named(api):
    assert await api.code("GET /nothing") == "NOT_FOUND"
    assert await api.code("PUT /session", status=405) == "METHOD_NOT_ALLOWED"
    tolerated = {}
    for route in (route for route in ROUTES if "{id}" in route.path):
        line = f"{route.method} {route.path}"
        if route.any_session:
            tolerated[route.path.removeprefix("/session/{id}")] = await api(line)
        else:
            assert await api.code(line) == "SESSION_NOT_FOUND"
    idle = {"ok": True, "cancelled": False}
    assert tolerated == {
        "": {"deleted": False},
        "/init": {"ok": True},
        "/children": [],
        "/revert": {"ok": False},
        "/unrevert": {"ok": False},
        "/diff": {},
        "/abort": idle,
        "/cancel": idle,
        "/run/{runID}/cancel": idle,
    }


async def test_an_imported_conversation_is_read_only(api, tmp_path):
    with closing(sqlite3.connect(tmp_path / "archive.db")) as db, db:
        db.execute("UPDATE session SET native = 0")
    for line in ("POST /session/chat/message", "POST /session/chat/prompt_async"):
        assert await api.code(line, prompt("hi"), 409) == "READ_ONLY"


async def test_a_locked_or_closed_archive_is_unavailable(tmp_path):
    async with Store(tmp_path / "archive.db", lock_seconds=0) as store:
        server = Server(store, Runs(store), port=0, token=TOKEN)
        await server.start()
        async with aiohttp.ClientSession(server.url, headers={"X-Agent-Token": TOKEN}) as http:
            with closing(sqlite3.connect(tmp_path / "archive.db")) as db:
                db.execute("BEGIN IMMEDIATE")
                assert await Api(http).code("POST /session", status=503) == "BUSY"
            await store.close()
            assert await Api(http).code("GET /session", status=503) == "UNAVAILABLE"
        await server.stop()
