"""Keeps two operations out of one project. The system drops the lock when its holder dies."""

import errno
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from session_browser import files
from session_browser.domain.errors import Refused

_CANNOT_LOCK = (errno.EBADF, errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


class WorkspaceBusy(Refused):
    pass


@contextmanager
def locked(root: Path, wait_seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + wait_seconds
    with ExitStack() as locks:
        try:
            if sys.platform == "win32" or not _lock_folders(locks, root, deadline):
                locks.enter_context(files.locked(_lock_file(root), deadline))
        except TimeoutError:
            raise WorkspaceBusy(
                f"Another revert is running in {root}. Nothing was changed; try again."
            ) from None
        yield


def _lock_folders(locks: ExitStack, root: Path, deadline: float) -> bool:
    """False if this file system cannot lock a folder.

    Locking the folder itself needs no file in it, and works whichever archive the other process uses.
    Sharing the folders above it keeps out a session that was started in one of those.
    """
    for folder in (*reversed(root.parents), root):  # outermost first, so that two waiters cannot deadlock
        try:
            locks.enter_context(files.locked(folder, deadline, shared=folder != root))
        except TimeoutError:
            raise
        except OSError as error:
            if folder != root:
                continue
            if error.errno in _CANNOT_LOCK:
                return False
            raise
    return True


def _lock_file(root: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(root))).hexdigest()[:24]
    return Path(tempfile.gettempdir(), f"session-browser-{name}.lock")
