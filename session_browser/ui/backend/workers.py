"""Runs an import or a scan in a child process, and follows the lines that it writes."""

import asyncio
import os
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from session_browser.domain.errors import SessionBrowserError
from session_browser.ingest import worker
from session_browser.ingest.importer import Progress, Report
from session_browser.locations import NO_WINDOW, own_command
from session_browser.search import scan
from session_browser.search.hits import Hit
from session_browser.search.query import Query

_decode = msgspec.json.Decoder(worker.Update).decode


class ChildProcess:
    """It gets its job on standard input, where no other user can read it, and stops when that closes."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None
        self._hung_up = self._killed = False

    async def run(self, job: bytes, take: Callable[[bytes], None]) -> int:
        """`take` gets each line, on a thread. Gives the exit code. Cancelling this kills the child."""
        following = asyncio.ensure_future(asyncio.to_thread(self._follow, job, take))
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            self._killed = True
            if self._process is not None:
                self._process.kill()
            await asyncio.gather(following, return_exceptions=True)
            raise

    def close_input(self) -> None:
        self._hung_up = True
        if self._process is not None and self._process.stdin is not None:
            with suppress(OSError):
                self._process.stdin.close()

    def _follow(self, job: bytes, take: Callable[[bytes], None]) -> int:
        with subprocess.Popen(
            own_command(self._module), stdin=subprocess.PIPE, stdout=subprocess.PIPE, creationflags=NO_WINDOW
        ) as child:
            assert child.stdin is not None
            assert child.stdout is not None
            child.stdin.write(job + b"\n")
            child.stdin.flush()
            self._process = child
            if self._killed:
                child.kill()
            elif self._hung_up:
                self.close_input()
            for line in child.stdout:
                if line.endswith(b"\n"):
                    take(line)
            return child.wait()


async def scan_archive(archive: Path, query: Query, found: Callable[[Hit], None]) -> None:
    loop = asyncio.get_running_loop()

    def take(line: bytes) -> None:
        loop.call_soon_threadsafe(found, scan.hit_from(line))

    job = msgspec.json.encode(scan.Job(os.fsencode(archive), query))
    if code := await ChildProcess(scan.__name__).run(job, take):
        raise SessionBrowserError(f"The search stopped unexpectedly (exit code {code}).")


class ImportProcess:
    """A string among `paths` is a URL. Killing it is safe at any point: each commit carries its cursor."""

    def __init__(
        self, archive: Path, paths: Sequence[Path | str], key: str | None = None, restore: bool = False
    ) -> None:
        files = [os.fsencode(path) for path in paths if not isinstance(path, str)]
        urls = tuple(os.fsencode(path) for path in paths if isinstance(path, str))
        self._job = worker.Job(os.fsencode(archive), files, urls, key, restore)
        self._child = ChildProcess(worker.__name__)

    async def run(self, progress: Callable[[Progress], None]) -> Report:
        return await self._follow(progress, lambda _: None)

    async def watch(self, changed: Callable[[Report], None]) -> None:
        """Import whatever changes in the user's places, until this coroutine is cancelled."""
        self._job.watch = True
        await self._follow(lambda _: None, changed)

    def cancel(self) -> None:
        """Stop at the next commit; `run` then gives a report of what was done."""
        self._child.close_input()

    async def _follow(
        self, progress: Callable[[Progress], None], on_report: Callable[[Report], None]
    ) -> Report:
        loop = asyncio.get_running_loop()
        last: worker.Update | None = None

        def take(line: bytes) -> None:
            nonlocal last
            if isinstance(last := _decode(line), Progress):
                loop.call_soon_threadsafe(progress, last)
            elif isinstance(last, Report):
                loop.call_soon_threadsafe(on_report, last)

        code = await self._child.run(msgspec.json.encode(self._job), take)
        if isinstance(last, worker.Failure):
            raise SessionBrowserError(last.message)
        if isinstance(last, Report) and not self._job.watch:
            return last
        raise SessionBrowserError(
            f"The import stopped unexpectedly (exit code {code}). What it had read is kept."
        )
