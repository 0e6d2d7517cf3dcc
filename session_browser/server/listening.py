"""One spell of serving: the aiohttp application and its connections."""

import asyncio
import socket
from functools import partial

from aiohttp import web

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server import failures
from session_browser.server.calls import Services
from session_browser.server.guard import Guard
from session_browser.server.hub import Hub
from session_browser.server.parsing import BODY_LIMIT
from session_browser.server.routes import ROUTES

_GRACE_SECONDS = 0.25  # for answers that are under way when the server stops
_BACKLOG = 512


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
        response = failures.Failure(
            status, "The request is not valid HTTP, or a line is too long."
        ).response()
        response.force_close()
        return response

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        if resp.status >= 400 and resp.content_type != "application/json":
            resp = failures.Failure(resp.status, f"{resp.reason}.").response()
            resp.force_close()
        return await super().finish_response(request, resp, start_time)


class Listener:
    def __init__(self, store: Store, runs: Runs, token: str) -> None:
        self._services = Services(store, runs, Hub(store, runs))
        guard = Guard(token, self._services)
        app = web.Application(middlewares=[failures.as_json, guard.check], client_max_size=BODY_LIMIT)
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
