"""The result of work that has already been started."""

import asyncio
import logging
from collections.abc import Coroutine, Generator
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
log = logging.getLogger("session_browser")


class Pending(Coroutine[Any, Any, T]):
    """Works wherever a coroutine does, but need not be awaited: a write that fails unseen is logged."""

    def __init__(self, future: Future[T], *, is_write: bool = False) -> None:
        self._future, self._is_write = future, is_write
        self._waiter: Generator[Any, None, T] | None = None

    @classmethod
    def failed(cls, error: Exception, *, is_write: bool = False) -> "Pending[T]":
        future: Future[T] = Future()
        future.set_exception(error)
        return cls(future, is_write=is_write)

    def __await__(self) -> Generator[Any, None, T]:
        if self._waiter is None:
            self._waiter = self._wait()
        return self._waiter

    def _wait(self) -> Generator[Any, None, T]:
        result = yield from asyncio.wrap_future(self._future)
        return result

    def send(self, value: Any) -> Any:
        return self.__await__().send(value)

    def throw(self, *error: Any) -> Any:
        return self.__await__().throw(*error)

    def close(self) -> None:
        if self._waiter is not None:
            self._waiter.close()

    def __del__(self) -> None:
        if self._is_write and self._waiter is None:
            self._future.add_done_callback(_report)


def _report(future: Future[Any]) -> None:
    if (error := future.exception()) is not None:
        log.error("A write that nobody awaited has failed: %s", error)
