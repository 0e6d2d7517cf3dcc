"""Follows the change feed, so that a view sees what any process wrote."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial

from session_browser.api.engine import Engine
from session_browser.store import feed

POLL_SECONDS = 0.25


class Feed:
    """For one follower."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._due = asyncio.Event()
        self._waiting: list[asyncio.Event] = []

    def wake(self) -> None:
        """Look now rather than at the next poll."""
        self._due.set()

    async def caught_up(self) -> None:
        """Returns once the follower has dealt with everything written before this call."""
        self._waiting.append(done := asyncio.Event())
        self.wake()
        await done.wait()

    async def changes(self) -> AsyncGenerator[set[str] | None, None]:
        """None at first, when everything is news; then the ids of the sessions that changed."""
        position = await self._engine.read(feed.latest)
        yield None
        while True:
            timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self.wake)
            try:
                await self._due.wait()
            finally:
                timer.cancel()
            self._due.clear()
            waiting, self._waiting = self._waiting, []
            position, changed = await self._engine.read(partial(feed.since, position))
            if changed:
                yield changed
            for done in waiting:
                done.set()
