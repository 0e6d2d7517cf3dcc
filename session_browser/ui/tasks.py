"""Owns the window's coroutines, so that none is lost, doubled, or left running at exit."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from session_browser.domain.errors import SessionBrowserError

log = logging.getLogger(__name__)
Work = Coroutine[Any, Any, object]


class Tasks:
    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._running: dict[asyncio.Task[object], str] = {}
        self._closed = False

    def start(self, work: Work, name: str = "") -> None:
        if self._closed:
            work.close()
            return
        task = asyncio.get_running_loop().create_task(work)
        self._running[task] = name
        task.add_done_callback(self._finished)

    def latest(self, name: str, work: Work) -> None:
        """Start `work`, and drop the earlier work of that name, whose result nobody wants any more."""
        self.cancel(name)
        self.start(work, name)

    def once(self, name: str, work: Work) -> None:
        """Start `work` unless work of that name is still running, as after a second click."""
        if self.is_running(name):
            work.close()
        else:
            self.start(work, name)

    def cancel(self, name: str) -> None:
        for task in [task for task, its_name in self._running.items() if its_name == name]:
            task.cancel()

    def is_running(self, name: str) -> bool:
        return any(name == its_name and not task.done() for task, its_name in self._running.items())

    async def wait(self, name: str) -> None:
        while running := [
            task for task, its_name in self._running.items() if its_name == name and not task.done()
        ]:
            await asyncio.wait(running)

    def busy(self, besides: tuple[str, ...] = ()) -> bool:
        return any(
            name not in besides and not name.startswith("background ") for name in self._running.values()
        )

    async def close(self) -> None:
        self._closed = True
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _finished(self, task: asyncio.Task[object]) -> None:
        del self._running[task]
        error = None if task.cancelled() else task.exception()
        if isinstance(error, SessionBrowserError):
            self._report(str(error))
        elif error is not None:
            log.error("Unexpected error", exc_info=error)
            self._report(f"Something went wrong in session-browser itself: {error!r}")
