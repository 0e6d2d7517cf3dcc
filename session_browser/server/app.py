"""The aiohttp application and its connections.

It admits only holders of the token, and no foreign web page.
"""

import asyncio
import hmac
import re
import socket
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server import requests
from session_browser.server.events import Hub
from session_browser.server.requests import BODY_LIMIT, Failure
from session_browser.server.routes import ROUTES
from session_browser.server.routing import HEALTH_PATH, Services

if TYPE_CHECKING:
    pass

_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_ORIGIN = re.compile(f"https?://{_HOST.pattern}", _HOST.flags)
_GRACE_SECONDS = 0.25  # for answers that are under way when the server stops
_BACKLOG = 512


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _presented(request: web.Request) -> str:
    for name in ("X-Agent-Token", "X-Tandem-Token"):
        if name in request.headers:
            return request.headers[name].strip()
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(self, token: str, services: Services) -> None:
        self._token, self._services = _bytes(token), services

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # A page can point its own name at loopback, but the browser still sends that name.
        hosts, origins = request.headers.getall("Host", [""]), request.headers.getall("Origin", [])
        if not (all(map(_HOST.fullmatch, hosts)) and all(map(_ORIGIN.fullmatch, origins))):
            raise Failure(403, "Host and Origin must name this machine’s loopback address.")
        if request.path != HEALTH_PATH:
            if not hmac.compare_digest(_bytes(_presented(request)), self._token):
                raise Failure(401, "Send the server’s token, as in “Authorization: Bearer TOKEN”.")
            if not self._services.ready:
                raise Failure(503, "The archive is still being opened. Try again.", "ENGINE_STARTING")
        return await handler(request)


class _Connection(web.RequestHandler):
    """Gives our shape to the errors that aiohttp answers before any middleware runs."""

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if status >= 500:
            return super().handle_error(request, status, exc, message)
        response = requests.Failure(
            status, "The request is not valid HTTP, or a line is too long."
        ).response()
        response.force_close()
        return response

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        if resp.status >= 400 and resp.content_type != "application/json":
            resp = requests.Failure(resp.status, f"{resp.reason}.").response()
            resp.force_close()
        return await super().finish_response(request, resp, start_time)


class Listener:
    def __init__(self, store: Store, runs: Runs, token: str) -> None:
        self._services = Services(store, runs, Hub(store, runs))
        guard = Guard(token, self._services)
        app = web.Application(middlewares=[requests.json_errors, guard.check], client_max_size=BODY_LIMIT)
        for route in ROUTES:
            for pattern in route.patterns():
                app.router.add_route(route.method, pattern, partial(route.answer, self._services))
        self._runner = web.AppRunner(app, shutdown_timeout=_GRACE_SECONDS)
        self._accepting: asyncio.Server | None = None

    async def open(self, bound: socket.socket) -> None:
        await self._runner.setup()
        assert self._runner.server is not None
        loop = asyncio.get_running_loop()
        connect = partial(_Connection, self._runner.server, loop=loop, auto_decompress=False)
        self._accepting = await loop.create_server(connect, sock=bound, backlog=_BACKLOG)
        await self._services.runs.events.latest()  # opens the archive, which may have to migrate
        self._services.ready = True

    async def close(self) -> None:
        if self._accepting is not None:
            self._accepting.close()
        await self._services.hub.close()
        if (server := self._runner.server) is not None:
            transports = [each.transport for each in server.connections if each.transport is not None]
            await self._runner.cleanup()
            for transport in transports:
                if transport.get_write_buffer_size():  # closing would wait for a reader who may never read
                    transport.abort()
            await asyncio.sleep(0)  # transports let go of their sockets on the loop's next pass
