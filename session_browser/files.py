"""Atomic writes and file locks. The hook loads this on every event, so it imports nothing slow."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedWriter

StrPath = str | os.PathLike[str]
PRIVATE = 0o600
TEMPORARY_SUFFIX = ".partial"

# Windows refuses to replace an open file, and virus scanners open each one for a moment after a write.
_RETRY_PAUSES = (0.01, 0.05, 0.1, 0.3, 0.5) if sys.platform == "win32" else ()
_LOCK_POLL_SECONDS = 0.005


def make_private_folder(path: StrPath) -> None:
    """Like `os.makedirs`, which would leave the folders above the last one open to others."""
    if not os.path.isdir(path):
        if (parent := os.path.dirname(path)) not in ("", os.fspath(path)):
            make_private_folder(parent)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def list_folder(folder: StrPath) -> list[str]:
    """Sorted names. A missing folder is empty."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def read(path: StrPath) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def create(path: StrPath, mode: int | None) -> BufferedWriter:
    """Open a file that must not exist yet. It has exactly `mode`, or with None what the umask gives."""
    initial = 0o666 if mode is None else PRIVATE
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, initial))  # noqa: SIM115
    if mode not in (None, PRIVATE):
        with suppress(PermissionError):  # some file systems have no modes
            os.chmod(path, mode or 0)
    return file


def inherit(file: BufferedWriter, replaces: StrPath, mode: int | None) -> None:
    """Give a finished file its mode, and as far as we may the owner and attributes of the one it replaces."""
    file.flush()  # a later write would clear the set-user-id bit
    if sys.platform != "win32":
        with suppress(OSError):
            status = os.stat(replaces if os.path.exists(replaces) else os.path.dirname(replaces))
            os.chown(file.name, status.st_uid, status.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(replaces):
                os.setxattr(file.name, name, os.getxattr(replaces, name))
    if mode is not None:
        os.chmod(file.name, mode)


def flush(file: BufferedWriter) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextmanager
def atomic_write(
    target: StrPath, *, mode: int | None = PRIVATE, durable: bool = True, overwrite: bool = True
) -> Iterator[BufferedWriter]:
    """A new file that takes the place of `target` when the block ends, or vanishes if the block fails.

    Another writer, such as SQLite, can fill it through its `name`. Without `overwrite`, an existing
    target raises `FileExistsError`.
    """
    temporary = os.path.join(os.path.dirname(target), f".{os.urandom(6).hex()}{TEMPORARY_SUFFIX}")
    try:
        with create(temporary, mode) as file:
            yield file
            if durable:
                flush(file)
        if overwrite:
            replace(temporary, target)
        else:
            _publish_new(temporary, target)
    finally:
        with suppress(OSError):
            discard(temporary)


def write_private(target: StrPath, data: bytes) -> None:
    """Write a whole file that only we need, with its folders. It may be lost in a power cut."""
    make_private_folder(os.path.dirname(target))
    with atomic_write(target, durable=False) as file:
        file.write(data)


def _publish_new(temporary: StrPath, target: StrPath) -> None:
    """A rename alone would replace a file that appeared meanwhile."""
    try:
        os.link(temporary, target)
    except OSError:  # the name is taken, or this file system has no links
        create(target, PRIVATE).close()
        replace(temporary, target)


def replace(source: StrPath, target: StrPath) -> None:
    _retry_while_open(lambda: os.replace(source, target))


def remove(path: StrPath) -> None:
    _retry_while_open(lambda: os.unlink(path))


def discard(temporary: StrPath) -> None:
    """Remove a file of our own, whatever mode we gave it."""
    if sys.platform == "win32":
        os.chmod(temporary, stat.S_IWRITE)
    remove(temporary)


def refuse_read_only(target: StrPath) -> None:
    """Windows would neither replace a read-only file nor remove a second name for it."""
    if sys.platform == "win32" and os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, f"{os.path.basename(target)} is read-only")


def _retry_while_open(change: Callable[[], None]) -> None:
    for pause in _RETRY_PAUSES:
        with suppress(PermissionError):
            return change()
        time.sleep(pause)
    return change()


@contextmanager
def locked(path: StrPath, deadline: float, *, shared: bool = False) -> Iterator[None]:
    """Lock a file, creating it if need be, or (except on Windows) a folder.

    The system drops the lock when its holder dies. Raises `TimeoutError` at `deadline`, a reading of
    `time.monotonic`. The filelock package has no shared locks, and would slow the hook by loading asyncio.
    """
    descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR | os.O_CREAT, PRIVATE)
    try:
        while not _try_lock(descriptor, shared):
            if time.monotonic() >= deadline:
                raise TimeoutError(os.fspath(path))
            time.sleep(_LOCK_POLL_SECONDS)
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
