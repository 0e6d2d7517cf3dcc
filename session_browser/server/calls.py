"""What a route is given: one request, and the store and runs that answer it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import web

from session_browser.api import Store
from session_browser.runs import Runs
from session_browser.server.failures import Failure
from session_browser.server.hub import Hub
from session_browser.server.parsing import Body, read_body

T = TypeVar("T")
_MOST_DIGITS = 15  # within what the store takes as a count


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
