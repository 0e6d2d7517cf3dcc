"""Reads sources in other processes, a few commits ahead of the one that writes them."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from queue import Queue

from session_browser.domain.errors import SessionBrowserError
from session_browser.ingest.batches import Group, Share, Task, groups
from session_browser.locations import own_command

WORTHWHILE_BYTES = 16 * 2**20  # below this, starting a process costs more than it saves
_SHARE_BYTES = 6 * 2**20
_MOST_READERS = 4  # more would only wait for the one writer
_GROUPS_AHEAD = 1  # besides the one being sent


def read_ahead(tasks: list[Task]) -> Generator[Group, None, None]:
    """In the order of the tasks. Close it when done."""
    cores = os.cpu_count()
    # A file with a cursor has mostly just grown by a line, which must not wait for a process to start.
    if sum(task.size for task in tasks if task.cursor is None) < WORTHWHILE_BYTES or (cores or 1) < 2:
        yield from groups(list(enumerate(tasks)))
        return
    shares = _shares(tasks)
    count = min((cores or 2) - 1, _MOST_READERS, len(shares) - 1)
    with _collecting_rarely(), ExitStack() as stack:
        children = [stack.enter_context(_reader(shares[1 + at :: count])) for at in range(count)]
        yield from groups(shares[0])  # while they start
        for child, _ in zip(cycle(children), shares[1:]):
            assert child.stdout is not None
            try:
                while (group := pickle.load(child.stdout)) is not None:
                    yield group
            except (EOFError, OSError, pickle.UnpicklingError):
                raise SessionBrowserError(
                    f"Reading stopped unexpectedly (exit code {child.wait()}). What had been read is kept."
                ) from None


def _shares(tasks: list[Task]) -> list[Share]:
    """Runs of tasks, of about one commit each. The first holds only small files, and may be empty."""
    shares: list[Share] = [[]]
    held = 0
    for index, task in enumerate(tasks):
        if held + task.size > _SHARE_BYTES and (held or len(shares) == 1):
            shares.append([])
            held = 0
        shares[-1].append((index, task))
        held += task.size
    return shares


@contextmanager
def _reader(shares: list[Share]) -> Iterator[subprocess.Popen[bytes]]:
    pipes = subprocess.PIPE
    with subprocess.Popen(own_command(__name__), stdin=pipes, stdout=pipes, pipesize=2**20) as child:
        assert child.stdin is not None
        try:
            with suppress(OSError), child.stdin:  # its end is noticed when its turn comes
                pickle.dump(shares, child.stdin)
            yield child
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
        shares = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return
    ready: Queue[bytes] = Queue(_GROUPS_AHEAD)
    threading.Thread(target=_send, args=(ready,), daemon=True).start()
    for share in shares:
        for group in groups(share, is_first=False):
            ready.put(pickle.dumps(group))
        ready.put(pickle.dumps(None))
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
