"""The result of work that has already been started."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
log = logging.getLogger("session_browser")
_thread = threading.local()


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


class _Mailbox:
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
    mailbox: _Mailbox | None = getattr(_thread, "mailbox", None)
    if mailbox is None or mailbox.loop is not loop:
        mailbox = _thread.mailbox = _Mailbox(loop)
    waiter, post = loop.create_future(), mailbox.post
    future.add_done_callback(lambda _: post(waiter))
    return waiter


def _report(future: Future[Any]) -> None:
    if (error := future.exception()) is not None:
        log.error("A write that nobody awaited has failed: %s", error)
