"""An import in a process of its own, so that parsing never competes with the window for the interpreter.

It reads one `Job` from standard input and writes JSON lines. Closing its input cancels it, which also
happens by itself when the parent dies.
"""

import os
import signal
import sys
import threading
from pathlib import Path

import msgspec
from msgspec import Struct

from session_browser.domain.errors import SessionBrowserError
from session_browser.ingest.discovery import discover
from session_browser.ingest.importer import Progress, Report, run_import
from session_browser.readers.contract import Home
from session_browser.store.archive import Archive


class Job(Struct):
    """Paths are bytes, since a file name need not be valid Unicode."""

    archive: bytes
    paths: list[bytes]
    own_home: bool
    urls: tuple[bytes, ...] = ()
    key: str | None = None
    restore_deleted: bool = False

    def __repr__(self) -> str:
        return f"Job({self.archive!r})"  # the key and the URLs are secret


class Failure(Struct, tag=True):
    message: str


Update = Progress | Report | Failure


def _send(update: Update) -> None:
    try:
        sys.stdout.buffer.write(msgspec.json.encode(update) + b"\n")
        sys.stdout.buffer.flush()
    except OSError:  # nobody is listening any more, and the flush on exit must not fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    line = sys.stdin.buffer.readline()
    if not line:  # cancelled before it began
        return
    job = msgspec.json.decode(line, type=Job)
    hung_up = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    hung_up.start()
    try:
        with Archive(Path(os.fsdecode(job.archive))) as archive:
            paths = [Path(os.fsdecode(path)) for path in job.paths]
            home = Home.current() if job.own_home else None
            discovery = discover([*paths, *map(os.fsdecode, job.urls)], home, job.key)
            report = run_import(
                archive, discovery, _send, lambda: not hung_up.is_alive(), restore_deleted=job.restore_deleted
            )
        _send(report)
    except SessionBrowserError as error:
        _send(Failure(str(error)))


if __name__ == "__main__":
    main()
