"""Hands each event to every open stream, without ever waiting for one."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from session_browser.api import Store
from session_browser.domain.errors import Closed, SessionBrowserError
from session_browser.runs import Runs
from session_browser.server.frames import KEEP_ALIVE, Batch, Frame, Selection
from session_browser.server.tail import Tail

log = logging.getLogger(__name__)
MOST_BEHIND = 2048
KEEP_ALIVE_SECONDS = 10.0
_POLL_SECONDS = 0.025
_STREAMS_PER_PASS = 10  # of the loop, which may also have a window to paint


class Follower:
    """One stream's backlog."""

    def __init__(self, selection: Selection, transport: asyncio.Transport, position: int) -> None:
        self.selection, self._transport = selection, transport
        self.position = position  # of the last event that it is too late for
        self._backlog: list[bytes] = []
        self._behind, self._ended = 0, False
        self._offered_at = time.monotonic()
        self._due = asyncio.Event()

    async def take(self) -> bytes:
        """All that is waiting, or nothing once the stream has ended."""
        while not (self._backlog or self._ended):
            self._due.clear()
            await self._due.wait()
        data, self._backlog, self._behind = b"".join(self._backlog), [], 0
        return data

    def offer(self, batch: Batch) -> None:
        if self._ended:
            return
        if self._transport.is_closing() or self._behind >= MOST_BEHIND:
            self._backlog.clear()
            self._transport.abort()
            self.end()
        elif batch.data or time.monotonic() - self._offered_at >= KEEP_ALIVE_SECONDS:
            self._backlog.append(batch.data or KEEP_ALIVE)
            self._behind += batch.events
            self._offered_at, self._ended = time.monotonic(), batch.last
            self._due.set()

    def end(self) -> None:
        self._ended = True
        self._due.set()


class Hub:
    """Reads the archive only while there are streams."""

    def __init__(self, store: Store, runs: Runs) -> None:
        self._engine, self._runs = store.engine, runs
        self._followers: set[Follower] = set()
        self._task: asyncio.Task[None] | None = None
        self._joining = asyncio.Lock()
        self._position = 0  # of the last event handed out
        self._closed = False

    @asynccontextmanager
    async def following(self, selection: Selection, transport: asyncio.Transport) -> AsyncIterator[Follower]:
        async with self._joining:
            if self._closed:
                raise Closed("The server is stopping.")
            if self._task is None or self._task.done():
                tail = await self._engine.read(partial(Tail, self._runs))
                self._position, self._task = tail.position, asyncio.create_task(self._follow(tail))
            self._followers.add(follower := Follower(selection, transport, self._position))
        try:
            yield follower
        finally:
            self._followers.discard(follower)

    async def close(self) -> None:
        """Streams still get what has been written by now, such as the end of their run."""
        async with self._joining:
            self._closed = True
            if self._task is not None:
                await self._task

    async def _follow(self, tail: Tail) -> None:
        last = False
        try:
            while self._followers and not last:
                await asyncio.sleep(0 if tail.behind else _POLL_SECONDS)
                last = self._closed
                frames = await self._engine.read(tail.advance)
                self._position = tail.position
                await self._hand_out(frames)
        except Exception as error:
            log.warning("Streams were closed: %s", error, exc_info=not isinstance(error, SessionBrowserError))
        finally:
            for follower in self._followers:
                follower.end()

    async def _hand_out(self, frames: list[Frame]) -> None:
        batches: dict[Selection, Batch] = {}
        for count, follower in enumerate(list(self._followers), start=1):
            if follower.selection not in batches:
                batches[follower.selection] = follower.selection.batch(frames)
            follower.offer(batches[follower.selection])
            if frames and count % _STREAMS_PER_PASS == 0:
                await asyncio.sleep(0)
