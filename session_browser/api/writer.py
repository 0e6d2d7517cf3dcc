"""The one thread that writes. Writes that are waiting share a commit, and so the cost of flushing it."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from session_browser.domain.errors import Busy, SessionBrowserError
from session_browser.store import text_index
from session_browser.store.archive import Archive

T = TypeVar("T")
_SHARED_SECONDS = 0.05  # after this, other processes get their turn at the lock
_PAUSE_SECONDS = 0.005  # they poll for it, so it has to stay free for a moment
log = logging.getLogger("session_browser")


@dataclass
class Job(Generic[T]):
    run: Callable[[], T]
    shares: bool  # runs inside our transaction, rather than opening its own
    erases: bool = False  # deletes text that must not linger in the file
    future: Future[T] = field(default_factory=Future)


class Writer:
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
            unfinished = True
            while unfinished:
                with self._archive.writing():
                    unfinished = text_index.purge_step()
            self._archive.empty_log()
        except Exception as error:  # the deletion stands, and the next erasure finishes this one
            expected = isinstance(error, SessionBrowserError)
            log.warning("Deleted text may still be in the file: %s", error, exc_info=not expected)
