"""Reads sources in a second process, a few commits ahead of the one that writes them."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from queue import Queue

from session_browser.domain.errors import SessionBrowserError
from session_browser.ingest.batches import Group, Task, groups
from session_browser.locations import own_command

WORTHWHILE_BYTES = 16 * 2**20  # below this, starting a process costs more than it saves
_GROUPS_AHEAD = 1  # besides the one being sent


def read_ahead(tasks: list[Task]) -> Generator[Group, None, None]:
    """Close it when done."""
    if sum(task.size for task in tasks) < WORTHWHILE_BYTES or (os.cpu_count() or 1) < 2:
        yield from groups(tasks)
        return
    with (
        _collecting_rarely(),
        subprocess.Popen(
            own_command(__name__), stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=2**20
        ) as child,
    ):
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            with child.stdin:
                pickle.dump(tasks, child.stdin)
            while (group := pickle.load(child.stdout)) is not None:
                yield group
        except (EOFError, OSError, pickle.UnpicklingError):
            raise SessionBrowserError(
                f"Reading stopped unexpectedly (exit code {child.wait()}). What had been read is kept."
            ) from None
        finally:
            child.kill()


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Records hold no cycles, so looking for them is wasted time."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_collecting_rarely()
def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        tasks = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return
    ready: Queue[bytes] = Queue(_GROUPS_AHEAD)
    threading.Thread(target=_send, args=(ready,), daemon=True).start()
    for group in chain(groups(tasks), [None]):
        ready.put(pickle.dumps(group))
    ready.join()


def _send(ready: Queue[bytes]) -> None:
    try:
        while True:
            sys.stdout.buffer.write(ready.get())
            sys.stdout.buffer.flush()
            ready.task_done()
    except OSError:  # the writer has gone
        os._exit(0)


if __name__ == "__main__":
    main()
