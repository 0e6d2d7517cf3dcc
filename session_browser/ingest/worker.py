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
from session_browser.ingest.discovery import discover, discover_own
from session_browser.ingest.importer import Progress, Report, run_import
from session_browser.store.archive import Archive


class Job(Struct):
    """Paths are bytes, since a file name need not be valid Unicode."""

    archive: bytes
    paths: list[bytes]  # with none and no URLs, the user's own places
    urls: tuple[bytes, ...] = ()
    key: str | None = None
    restore_deleted: bool = False
    watch: bool = False  # go on importing what changes, with a report each time, until cancelled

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
    line = sys.stdin.buffer.readline()
    if not line:  # cancelled before it began
        return
    job = msgspec.json.decode(line, type=Job)
    if hasattr(os, "nice") and not job.watch:
        os.nice(10)  # the window comes first
    hung_up = threading.Event()
    # On Windows, a read that waits on standard input can hang the loading of a library.
    parent = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def listen() -> None:
        os.read(parent, 1)
        hung_up.set()

    threading.Thread(target=listen, daemon=True).start()
    try:
        with Archive(Path(os.fsdecode(job.archive))) as archive:
            if job.watch:
                from session_browser.ingest.watcher import Watcher

                Watcher(archive, _send, hung_up).run()
                return
            paths = [Path(os.fsdecode(path)) for path in job.paths]
            named: list[Path | str] = [*paths, *map(os.fsdecode, job.urls)]
            discovery = discover(named, key=job.key) if named else discover_own(archive.path, job.key)
            report = run_import(
                archive, discovery, _send, hung_up.is_set, restore_deleted=job.restore_deleted
            )
        _send(report)
    except SessionBrowserError as error:
        _send(Failure(str(error)))
    finally:
        hung_up.set()  # ends the threads that follow hosts


if __name__ == "__main__":
    main()
