"""Runs the synchronous operations on threads, so that no caller's loop ever waits for the disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from session_browser.domain.errors import Closed
from session_browser.store.archive import Archive

T = TypeVar("T")


class Engine:
    """One writer thread, so writes apply in call order; readers never queue behind it or behind long work."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._writer = ThreadPoolExecutor(1, "archive-writer")
        self._readers = ThreadPoolExecutor(2, "archive-reader")
        self._workers = ThreadPoolExecutor(2, "archive-worker")
        self._closed = False

    async def read(self, query: Callable[[], T], *, long: bool = False) -> T:
        def job() -> T:
            with self.archive.reading():
                return query()

        return await self._on(self._workers if long else self._readers, job)

    async def write(self, change: Callable[[], T]) -> T:
        def job(archive: Archive) -> T:
            with archive.writing():
                return change()

        return await self.operate(job)

    async def operate(self, operation: Callable[[Archive], T]) -> T:
        """A writing operation that manages its own transactions. Cancelling the caller does not stop it."""
        return await asyncio.shield(self._on(self._writer, lambda: operation(self.archive)))

    async def work(self, operation: Callable[[Archive], T]) -> T:
        """Long work that only reads the archive."""
        return await self._on(self._workers, lambda: operation(self.archive))

    async def close(self) -> None:
        """Finishes the writes already issued."""
        self._closed = True
        await asyncio.to_thread(self._shut_down)

    def _shut_down(self) -> None:
        for pool in (self._writer, self._readers, self._workers):
            pool.shutdown()
        self.archive.close()

    def _on(self, pool: ThreadPoolExecutor, job: Callable[[], T]) -> asyncio.Future[T]:
        if self._closed:
            raise Closed("The archive has been closed.")
        return asyncio.wrap_future(pool.submit(job))
