"""Keeps two operations out of one project. The system drops the lock when its holder dies."""

import errno
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from session_browser.domain.errors import Refused

Release = Callable[[], None]
_CANNOT_LOCK = (errno.EBADF, errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


class WorkspaceBusy(Refused):
    pass


@contextmanager
def locked(root: Path, wait_seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + wait_seconds
    while (release := _try_lock(root)) is None:
        if time.monotonic() >= deadline:
            raise WorkspaceBusy(f"Another revert is at work in {root}. Nothing was changed; try again.")
        time.sleep(0.02)
    try:
        yield
    finally:
        release()


def _try_lock(root: Path) -> Release | None:
    if sys.platform != "win32":
        import fcntl

        with ExitStack() as held:
            # Locking the folder itself needs no file in it, and holds whichever archive the other side uses.
            # Sharing the folders above it keeps out a session that was started in one of those.
            for folder in (root, *root.parents):
                try:
                    held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                    fcntl.flock(
                        descriptor, (fcntl.LOCK_EX if folder == root else fcntl.LOCK_SH) | fcntl.LOCK_NB
                    )
                except BlockingIOError:
                    return None
                except OSError as error:
                    if folder != root:
                        continue
                    if error.errno in _CANNOT_LOCK:
                        return _try_lock_file(root)
                    raise
            return held.pop_all().close
    return _try_lock_file(root)


def _try_lock_file(root: Path) -> Release | None:
    """For Windows, and file systems that cannot lock a folder."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(os.fsencode(os.path.normcase(root))).hexdigest()[:24]
    lock = FileLock(Path(tempfile.gettempdir(), f"session-browser-{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock.release
