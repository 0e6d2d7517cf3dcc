"""Declares routes, and gives each the request, the store and the runs that it needs."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec
from aiohttp import web

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server.events import Batch, Hub, Selection, encode_events, event_line
from session_browser.server.requests import Body, Failure, read_body
from session_browser.store import sessions

if TYPE_CHECKING:
    pass

T = TypeVar("T")
_MOST_DIGITS = 15  # within what the store takes as a count
log = logging.getLogger(__name__)
_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
HEALTH_PATH = "/global/health"


@dataclass
class Services:
    store: Store
    runs: Runs
    hub: Hub
    ready: bool = False


class Call:
    def __init__(self, request: web.Request, services: Services) -> None:
        self.request, self.services = request, services
        self.store, self.runs = services.store, services.runs
        self.path, self.query = request.match_info, request.query
        self._body = Body({}, 0)
        try:
            "".join((*self.path.values(), *self.query.values())).encode()
        except UnicodeEncodeError:
            raise Failure(400, "The address is not valid UTF-8.") from None

    @property
    def id(self) -> str:
        """The session that the path names."""
        return self.path["id"]

    @property
    def wants_stream(self) -> bool:
        return "text/event-stream" in self.request.headers.get("Accept", "").lower()

    async def receive(self) -> None:
        """For every route, so that a broken body is refused even where none is needed."""
        self._body = await read_body(self.request)

    async def body(self, kind: type[T]) -> T:
        return await self._body.parsed(kind)

    def required(self, name: str) -> str:
        if name not in self.query:
            raise Failure(400, f"The query needs “{name}”.")
        return self.query[name]

    def number(self, name: str) -> int | None:
        if (text := self.query.get(name)) is None:
            return None
        if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
            raise Failure(400, f"“{name}” must be a whole number of at most {_MOST_DIGITS} digits.")
        return int(text)

    def choice(self, name: str, *allowed: str) -> str | None:
        if (text := self.query.get(name)) is not None and text not in allowed:
            raise Failure(400, f"“{name}” must be {' or '.join(allowed)}.")
        return text

    def flag(self, name: str) -> bool | None:
        text = self.choice(name, "true", "false")
        return None if text is None else text == "true"

    async def read(self, query: Callable[[], T], *, long: bool = False) -> T:
        """One consistent view, on a store thread."""
        return await self.store.engine.read(query, long=long)

    async def write(self, change: Callable[[], T]) -> T:
        """One transaction, on the store's writing thread."""
        return await self.store.engine.write(change)


async def off_loop(issue: Callable[[], Awaitable[T]]) -> T:
    """For a write with a large argument, which the store copies and checks on the calling thread."""
    return await (await asyncio.to_thread(issue))


def found(value: T | None, what: str) -> T:
    if value is None or value is False:
        raise Failure(404, f"There is no such {what}.")
    return value


Action = Callable[[Call], Awaitable[object]]


class Route(NamedTuple):
    method: str
    path: str
    action: Action  # gives a response, or a value to send as JSON
    any_session: bool  # an unknown session is not an error
    slow: float | None  # seconds after which the log gets a warning

    def patterns(self) -> list[str]:
        pattern = re.sub(r"\{(\w+)\}", r"{\1:[^/]+}", self.path)  # aiohttp's default refuses braces in ids
        return [pattern, f"/api{pattern}"] if pattern.startswith("/session") else [pattern]

    async def answer(self, services: Services, request: web.Request) -> web.StreamResponse:
        call, began = Call(request, services), time.monotonic()
        correlation = request.headers.get("X-Tandem-Correlation-Id")
        log.info("%s %r, correlation id %r", self.method, request.path, correlation)
        await call.receive()
        if "id" in call.path and not self.any_session and not await _exists(call):
            raise Failure(404, f"No session has the id “{call.id}”.", "SESSION_NOT_FOUND")
        result = await self.action(call)
        if not isinstance(result, web.StreamResponse):
            data = await asyncio.to_thread(_encode, result)
            result = web.Response(body=data, content_type="application/json", charset="utf-8")
        if self.slow is not None and (took := time.monotonic() - began) > self.slow:
            log.warning("%s %r took %.1f s, correlation id %r", self.method, request.path, took, correlation)
        return result


class Routes(list[Route]):
    def on(
        self, method: str, path: str, *, any_session: bool = False, slow: float | None = None
    ) -> Callable[[Action], Action]:
        def add(action: Action) -> Action:
            self.append(Route(method, path, action, any_session, slow))
            return action

        return add


async def _exists(call: Call) -> bool:
    return await call.read(lambda: sessions.by_uid(call.id) is not None)


def _encode(value: object) -> bytes:
    """A list goes item by item, as the encoder holds the interpreter for the whole of each call."""
    if isinstance(value, list):
        return b"[%b]" % b",".join([msgspec.json.encode(item) for item in value])
    if isinstance(value, dict) and isinstance(value.get("messages"), list):
        value = value | {"messages": msgspec.Raw(_encode(value["messages"]))}
    return msgspec.json.encode(value)


async def write_stream(call: Call, selection: Selection, *opening: object) -> web.StreamResponse:
    if (transport := call.request.transport) is None:
        raise ConnectionResetError
    response = web.StreamResponse(headers=_HEADERS)
    async with call.services.hub.following(selection, transport) as follower:
        past = await _past(call, selection, follower.position)
        with suppress(ConnectionError):
            await response.prepare(call.request)
            await response.write(b"".join([*map(event_line, opening), past.data]))
            while not past.last and (data := await follower.take()):
                await response.write(data)
    return response


async def _past(call: Call, selection: Selection, position: int) -> Batch:
    """Up to where the hub takes over, so that no event is missed or sent twice."""
    if (run_id := selection.run_id) is None:
        return Batch(b"", 0)

    def read() -> Batch:
        events = call.runs.events.of_run.sync(run_id)
        return selection.batch(encode_events([event for event in events if event.position <= position]))

    return await call.read(read, long=True)
