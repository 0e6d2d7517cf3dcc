"""Runs the synchronous operations on threads, so that no caller's loop ever waits for the disk."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from session_browser.domain.errors import Busy, Closed, SessionBrowserError
from session_browser.store import feed, rewriting
from session_browser.store.archive import Archive

T = TypeVar("T")
_SHARED_SECONDS = 0.05  # after this, other processes get their turn at the lock
_PAUSE_SECONDS = 0.005  # they poll for it, so it has to stay free for a moment
_RETRY_SECONDS = 300
log = logging.getLogger("session_browser")
_thread = threading.local()
POLL_SECONDS = 0.25


@dataclass
class Job(Generic[T]):
    run: Callable[[], T]
    shares: bool  # runs inside our transaction, rather than opening its own
    erases: bool = False  # deletes text that must not linger in the file
    future: Future[T] = field(default_factory=Future)


class Writer:
    """The one thread that writes. Writes that are waiting share a commit, and so the cost of flushing it."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._jobs: deque[Job[Any]] = deque()
        self._thread = ThreadPoolExecutor(1, "archive-writer")
        self._draining = False

    def add(self, job: Job[Any]) -> None:
        job.future.set_running_or_notify_cancel()  # a write owns its outcome: cancelling cannot drop it
        self._jobs.append(job)
        if not self._draining:
            self._draining = True
            self._thread.submit(self._drain)

    def finish(self) -> None:
        self._thread.shutdown()

    def _drain(self) -> None:
        self._draining = False  # before looking, so that a job added from now on is never missed
        while self._jobs:
            if (job := self._jobs.popleft()).shares:
                self._commit([job], self._jobs)
                continue
            try:
                job.future.set_result(job.run())
            except Exception as error:
                job.future.set_exception(error)

    def _commit(self, batch: list[Job[Any]], waiting: deque[Job[Any]]) -> None:
        results: list[object] = []
        queued = len(waiting)
        try:
            with self._archive.writing(durable=True):
                deadline = time.monotonic() + _SHARED_SECONDS
                results.append(batch[0].run())
                while waiting and waiting[0].shares and time.monotonic() < deadline:
                    batch.append(waiting.popleft())
                    results.append(batch[-1].run())
        except Busy as error:
            # Those behind it have waited just as long, and must not each wait again.
            while queued > len(batch) - 1 and waiting[0].shares:
                batch.append(waiting.popleft())
            for job in batch:
                job.future.set_exception(Busy(*error.args))
            return
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
            else:  # all was rolled back, and only the one at fault may fail
                for job in batch:
                    self._commit([job], deque())
            return
        crowded = bool(waiting) and time.monotonic() >= deadline
        if any(job.erases and result for job, result in zip(batch, results, strict=True)):
            self._erase()
        for job, result in zip(batch, results, strict=True):
            job.future.set_result(result)
        if crowded:
            time.sleep(_PAUSE_SECONDS)

    def _erase(self) -> None:
        try:
            from session_browser.hosts import mirror
            from session_browser.recorder.forgetting import forget_deleted

            rewriting.purge(self._archive)
            forget_deleted(self._archive)
            mirror.scrub(self._archive, just_read=[])
        except Exception as error:  # the deletion stands, and the next erasure finishes this one
            expected = isinstance(error, SessionBrowserError)
            log.warning("Deleted text may still be in the file: %s", error, exc_info=not expected)


class Pending(Coroutine[Any, Any, T]):
    """Works wherever a coroutine does, but need not be awaited: a write that fails unseen is logged."""

    def __init__(self, future: Future[T], *, is_write: bool = False) -> None:
        self._future = future
        self._unseen = is_write  # a write whose outcome has reached nobody
        self._driven: Generator[Any, None, T] | None = None

    @classmethod
    def failed(cls, error: Exception, *, is_write: bool = False) -> "Pending[T]":
        future: Future[T] = Future()
        future.set_exception(error)
        return cls(future, is_write=is_write)

    def __await__(self) -> Generator[Any, None, T]:
        try:
            yield from _when_done(self._future)
        except asyncio.CancelledError:
            self._future.cancel()  # drops a read that has not begun, and never a write
            raise
        self._unseen = False
        return self._future.result()

    def _driver(self) -> Generator[Any, None, T]:
        """For a task, which steps a coroutine instead of awaiting it."""
        if self._driven is None:
            self._driven = self.__await__()
        return self._driven

    def send(self, value: Any) -> Any:
        return self._driver().send(value)

    def throw(self, *error: Any) -> Any:
        return self._driver().throw(*error)

    def close(self) -> None:
        if self._driven is not None:
            self._driven.close()

    def __del__(self) -> None:
        if self._unseen:
            self._future.add_done_callback(_report)


class _LoopWaker:
    """Wakes a loop once for all the results of a commit, since each waking is a system call."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._ready: deque[asyncio.Future[None]] = deque()
        self._woken = False

    def post(self, waiter: asyncio.Future[None]) -> None:
        """From any thread."""
        self._ready.append(waiter)
        if not self._woken and not self.loop.is_closed():
            self._woken = True
            with suppress(RuntimeError):  # the loop has just closed, so nobody is waiting
                self.loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._woken = False  # before looking, so that a result posted from now on is never missed
        while self._ready:
            if not (waiter := self._ready.popleft()).done():
                waiter.set_result(None)


def _when_done(future: Future[Any]) -> asyncio.Future[None]:
    loop = asyncio.get_running_loop()
    waker: _LoopWaker | None = getattr(_thread, "waker", None)
    if waker is None or waker.loop is not loop:
        waker = _thread.waker = _LoopWaker(loop)
    waiter, post = loop.create_future(), waker.post
    future.add_done_callback(lambda _: post(waiter))
    return waiter


def _report(future: Future[Any]) -> None:
    if (error := future.exception()) is not None:
        log.error("A write that nobody awaited has failed: %s", error)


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

    async def write_with_retry(self, change: Callable[[], T]) -> T:
        """Waits out a locked archive, because what a run did cannot be asked for again."""
        deadline = time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                return await self.write(change)
            except Busy:  # raised only after SQLite's own wait, so this loop does not spin
                if time.monotonic() >= deadline:
                    raise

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
                return _closed_error(is_write=True)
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
                _closed_error()
                if self._closed
                else Pending((self._workers if long or waits else self._readers).submit(job))
            )


def _closed_error(is_write: bool = False) -> Pending[Any]:
    return Pending.failed(Closed("The store has been closed."), is_write=is_write)


class Feed:
    """Follows the change feed, so that one view sees what any process wrote."""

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
