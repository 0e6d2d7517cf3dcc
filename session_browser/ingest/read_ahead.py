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
from queue import Queue

from session_browser.domain.errors import SessionBrowserError
from session_browser.ingest.batches import Group, Share, Task, groups
from session_browser.locations import own_command

WORTHWHILE_BYTES = 16 * 2**20  # below this, starting a process costs more than it saves
_SHARE_BYTES = 6 * 2**20
_MOST_READERS = 4  # more would only wait for the one writer
_WRITING_COST = 0.3  # as a share of the time that reading takes
_GROUPS_AHEAD = 6


def read_ahead(tasks: list[Task]) -> Generator[Group, None, None]:
    """In the order of the tasks. Close it when done."""
    spare = min((os.cpu_count() or 1) - 1, _MOST_READERS)
    if sum(task.work for task in tasks) < WORTHWHILE_BYTES or not spare:
        yield from groups(list(enumerate(tasks)))
        return
    shares = _shares(tasks)
    owners = _owners(shares, spare)
    with _collecting_rarely(), ExitStack() as stack:
        children = {
            number: stack.enter_context(
                _reader([s for s, owner in zip(shares, owners, strict=True) if owner == number])
            )
            for number in set(owners) - {0}
        }
        for share, owner in zip(shares, owners, strict=True):
            yield from _received(children[owner]) if owner else groups(share, is_first=share is shares[0])


def _received(child: subprocess.Popen[bytes]) -> Iterator[Group]:
    assert child.stdout is not None
    try:
        while (group := pickle.load(child.stdout)) is not None:
            yield group
    except (EOFError, OSError, pickle.UnpicklingError):
        raise SessionBrowserError(
            f"Reading stopped unexpectedly (exit code {child.wait()}). What had been read is kept."
        ) from None


def _owners(shares: list[Share], children: int) -> list[int]:
    """Each share goes to the process that would finish it first. The writer is 0, and takes the first."""
    loads, owners = [0.0] * (children + 1), list[int]()
    for share in shares:
        size = sum(task.work for _, task in share)
        loads[0] += size * _WRITING_COST
        owners.append(loads.index(min(loads)) if owners else 0)
        loads[owners[-1]] += size
    return owners


def _shares(tasks: list[Task]) -> list[Share]:
    """Runs of tasks, of about one commit each. The first holds only small files, and may be empty."""
    shares: list[Share] = [[]]
    held = 0
    for index, task in enumerate(tasks):
        if held + task.work > _SHARE_BYTES and (held or len(shares) == 1):
            shares.append([])
            held = 0
        shares[-1].append((index, task))
        held += task.work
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
