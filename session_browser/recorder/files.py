"""Private files that are written whole or not at all, and locks that die with their holder."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PARTIAL = ".partial"


def make_folder(path: str) -> None:
    """Like `os.makedirs`, which would leave the folders above the last one open to others."""
    if not os.path.isdir(path):
        if (parent := os.path.dirname(path)) not in ("", path):
            make_folder(parent)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, data: bytes, mode: int = 0o600, *, durable: bool = False) -> None:
    make_folder(os.path.dirname(path))
    partial = f"{path}.{os.urandom(4).hex()}{PARTIAL}"
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if mode != 0o600:
            os.chmod(partial, mode)
        os.replace(partial, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(partial)
        raise


@contextmanager
def locked(path: str, deadline: float, *, shared: bool = False) -> Iterator[None]:
    """Raises `TimeoutError` at `deadline`, a reading of `time.monotonic`."""
    make_folder(os.path.dirname(path))
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        while not _try_lock(descriptor, shared):
            if time.monotonic() >= deadline:
                raise TimeoutError(path)
            time.sleep(0.005)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, shared: bool) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)  # Windows offers no shared lock here
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
