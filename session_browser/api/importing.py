"""Starts an import in a child process and follows it."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from session_browser.domain.errors import SessionBrowserError
from session_browser.ingest import worker
from session_browser.ingest.importer import Progress, Report

_decode = msgspec.json.Decoder(worker.Update).decode


class ImportProcess:
    """A string among `paths` is a URL. URLs and the key reach the child on its standard input alone."""

    def __init__(
        self,
        archive: Path,
        paths: Sequence[Path | str],
        own_home: bool,
        key: str | None = None,
        restore: bool = False,
    ) -> None:
        files = [os.fsencode(path) for path in paths if not isinstance(path, str)]
        urls = tuple(os.fsencode(path) for path in paths if isinstance(path, str))
        self._job = worker.Job(os.fsencode(archive), files, own_home, urls, key, restore)
        self._child: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    async def run(self, progress: Callable[[Progress], None]) -> Report:
        loop = asyncio.get_running_loop()

        def relay(update: Progress) -> None:
            loop.call_soon_threadsafe(progress, update)

        following = asyncio.ensure_future(asyncio.to_thread(self._follow, relay))
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            self._cancelled = True
            if self._child is not None:
                self._child.kill()  # safe at any point: each commit carries its own cursor
            await asyncio.gather(following, return_exceptions=True)
            raise

    def cancel(self) -> None:
        """Stop at the next commit; `run` then gives a report of what was done."""
        self._cancelled = True
        if self._child is not None and self._child.stdin is not None:
            with suppress(OSError):
                self._child.stdin.close()

    def _follow(self, progress: Callable[[Progress], None]) -> Report:
        # -P keeps the current folder, which may be anybody's project, off the child's import path.
        command = [sys.executable, "-P", "-m", worker.__name__]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            assert child.stdin is not None
            assert child.stdout is not None
            child.stdin.write(msgspec.json.encode(self._job) + b"\n")
            child.stdin.flush()
            self._child = child
            if self._cancelled:
                self.cancel()
            for line in child.stdout:
                match _decode(line):
                    case Progress() as update:
                        progress(update)
                    case Report() as report:
                        return report
                    case worker.Failure(message):
                        raise SessionBrowserError(message)
        raise SessionBrowserError(
            f"The import stopped unexpectedly (exit code {child.returncode}). What it had read is kept."
        )
