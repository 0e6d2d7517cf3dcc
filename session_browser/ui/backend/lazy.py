"""Figures that cost too much to work out for every row, and are fetched when a row is painted."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from session_browser.domain.errors import SessionBrowserError
from session_browser.ui.tasks import Tasks

T = TypeVar("T")
_PAUSE_SECONDS = 0.1  # the timeline and the diff come first, and a row merely scrolled past costs nothing
_MOST_WANTED, _KEPT = 40, 5000


class Lazy(Generic[T]):
    def __init__(self, tasks: Tasks, name: str, arrived: Callable[[], object]) -> None:
        self._tasks, self._name, self._arrived = tasks, name, arrived
        self._known: dict[int, tuple[Hashable, T | None]] = {}
        self._wanted: dict[int, tuple[Hashable, Callable[[], Awaitable[T]]]] = {}

    def get(self, key: int, version: Hashable, fetch: Callable[[], Awaitable[T]]) -> T | None:
        """The last value, even of an earlier version, so that a growing session's figures do not blink."""
        known = self._known.get(key)
        if known is None or known[0] != version:
            self._wanted.pop(key, None)
            self._wanted[key] = version, fetch
            self._wanted = dict(list(self._wanted.items())[-_MOST_WANTED:])
            self._tasks.once(self._name, self._load())
        return known[1] if known else None

    async def _load(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        while self._wanted:
            await self._tasks.wait("diff")
            key = next(iter(self._wanted))
            (version, fetch), value = self._wanted[key], None
            with suppress(SessionBrowserError):  # as when the session has been deleted meanwhile
                value = await fetch()
            self._known.pop(key, None)
            self._known[key] = version, value
            if len(self._known) > _KEPT:
                del self._known[next(iter(self._known))]
            if self._wanted.get(key, (None,))[0] == version:
                del self._wanted[key]
            self._arrived()
