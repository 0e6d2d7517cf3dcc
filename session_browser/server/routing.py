"""Declares routes, and does for each request what all of them need."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec
from aiohttp import web

from session_browser.server.calls import Call, Services
from session_browser.server.failures import Failure
from session_browser.store import sessions

log = logging.getLogger(__name__)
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
