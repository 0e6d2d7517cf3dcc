"""Starts and stops the server on the caller's loop."""

import asyncio
import errno
import importlib
import os
import secrets
import socket
from typing import TYPE_CHECKING

from session_browser.api import Store
from session_browser.domain.errors import Invalid, SessionBrowserError
from session_browser.runs import Runs

if TYPE_CHECKING:
    from session_browser.server.app import Listener

DEFAULT_PORT = 39731
TOKEN_VARIABLE = "SESSION_BROWSER_TOKEN"
_LOOPBACK = "127.0.0.1"


class Server:
    """The token is `token`, else the environment's, else a new one. Port 0 picks a free port."""

    def __init__(
        self, store: Store, runs: Runs, *, port: int = DEFAULT_PORT, token: str | None = None
    ) -> None:
        self._store, self._runs, self._wanted_port, self._port = store, runs, port, port
        given = (token or "").strip() or os.environ.get(TOKEN_VARIABLE, "").strip()
        self.token = given or secrets.token_urlsafe(32)
        self._listener: Listener | None = None
        self._switching = asyncio.Lock()

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self._port}"

    async def start(self) -> None:
        """Returns once requests are answered. Does nothing if they are already."""
        async with self._switching:
            if self._listener is not None:
                return
            # Loading aiohttp takes long enough to freeze a window.
            module = await asyncio.to_thread(importlib.import_module, f"{__package__}.app")
            listener: Listener = module.Listener(self._store, self._runs, self.token)
            bound = _bind(self._wanted_port)
            self._port = bound.getsockname()[1]
            try:
                await listener.open(bound)
            except BaseException:
                await listener.close()
                bound.close()
                raise
            self._listener = listener

    async def stop(self) -> None:
        """Closes every connection. The store stays open, and runs go on."""
        async with self._switching:
            listener, self._listener = self._listener, None
            if listener is not None:
                await listener.close()


def _bind(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise Invalid(f"A port is a number from 0 to 65535, not {port}.")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SessionBrowserError(
                f"Port {port} is in use. Stop what uses it, or choose another."
            ) from None
        cause = os.strerror(error.errno) if error.errno else error
        raise SessionBrowserError(f"Cannot listen on port {port}: {cause}.") from None
