"""Runs the synchronous operations on threads, so that no caller's loop ever waits for the disk."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from session_browser.api.pending import Pending
from session_browser.api.writer import Job, Writer
from session_browser.domain.errors import Closed
from session_browser.store.archive import Archive

T = TypeVar("T")


class Engine:
    """Work starts when it is asked for, not when it is awaited, so writes apply in the order of the calls.

    Reads have threads of their own, and queue neither behind the writer nor behind long work.
    """

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._writer = Writer(archive)
        self._readers = ThreadPoolExecutor(2, "archive-reader")
        self._workers = ThreadPoolExecutor(2, "archive-worker")
        self._latest: dict[str, Future[Any]] = {}  # the last write on each topic; "" is any
        self._lock = threading.Lock()
        self._closed = False

    def read(self, query: Callable[[], T], *, long: bool = False, after: str | None = None) -> Pending[T]:
        """With `after`, it first waits for the writes already issued on that topic."""

        def job(archive: Archive) -> T:
            with archive.reading():
                return query()

        return self._start(job, after, long)

    def work(self, operation: Callable[[Archive], T], *, after: str | None = None) -> Pending[T]:
        """Long work that only reads the archive."""
        return self._start(operation, after, long=True)

    def write(self, change: Callable[[], T], *, topic: str = "", erases: bool = False) -> Pending[T]:
        """One transaction. `change` may be run again if a write that shares its commit fails."""
        return self._queue(Job(change, shares=True, erases=erases), topic)

    def operate(self, operation: Callable[[Archive], T]) -> Pending[T]:
        """A writing operation that manages its own transactions."""
        return self._queue(Job(lambda: operation(self.archive), shares=False), "")

    async def when_idle(self) -> None:
        while (last := self._latest.get("")) is not None and not last.done():
            await asyncio.gather(asyncio.wrap_future(last), return_exceptions=True)

    async def close(self) -> None:
        with self._lock:
            self._closed = True
        await asyncio.to_thread(self._shut_down)

    def _shut_down(self) -> None:
        self._writer.finish()
        self._readers.shutdown()
        self._workers.shutdown()
        self.archive.close()

    def _queue(self, job: Job[T], topic: str) -> Pending[T]:
        with self._lock:
            if self._closed:
                return _refused(is_write=True)
            self._latest[""] = self._latest[topic] = job.future
            self._writer.add(job)
        return Pending(job.future, is_write=True)

    def _start(self, operation: Callable[[Archive], T], after: str | None, long: bool) -> Pending[T]:
        earlier = None if after is None else self._latest.get(after)
        waits = [earlier] if earlier is not None and not earlier.done() else []

        def job() -> T:
            wait(waits)
            return operation(self.archive)

        with self._lock:
            return (
                _refused()
                if self._closed
                else Pending((self._workers if long or waits else self._readers).submit(job))
            )


def _refused(is_write: bool = False) -> Pending[Any]:
    return Pending.failed(Closed("The store has been closed."), is_write=is_write)
