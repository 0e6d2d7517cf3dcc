"""Opens the file that an export goes to, without risk to what is there."""

import errno
import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from session_browser.domain.errors import Refused, WriteFailed
from session_browser.readers import registry
from session_browser.readers.own_export import OwnExportReader
from session_browser.store import sources

_DESCRIPTORS = re.compile(r"/dev/fd|/proc/.+/fd")
_ARCHIVE_SUFFIXES = ("", "-wal", "-shm", "-journal")


@contextmanager
def opened(path: Path, archive: Path) -> Iterator[BinaryIO]:
    """Call inside a transaction on `archive`, which knows the agents' files."""
    outcome = " Nothing was changed."
    try:
        target = Path(os.path.realpath(path))
        _refuse_precious(path, target, archive)
        if _is_stream(path):
            outcome = ""
            with path.open("ab") as out:
                yield out
        else:
            with _replacing(target) as out:
                yield out
    except OSError as error:
        raise WriteFailed(f"{path} could not be written: {error.strerror or error}.{outcome}") from error


def _refuse_precious(path: Path, target: Path, archive: Path) -> None:
    real = os.path.realpath(archive)
    if any(_same(target, Path(real + suffix)) for suffix in _ARCHIVE_SUFFIXES):
        raise Refused(f"{path} belongs to the archive, so it was not overwritten. Choose another name.")
    if target.is_file() and _is_an_agents(target):
        raise Refused(f"{path} is an agent's session file, so it was not overwritten. Choose another name.")


def _is_an_agents(target: Path) -> bool:
    known = (path for path, source in sources.known().items() if source.agent != OwnExportReader.agent)
    if any(_same(target, path) for path in known):
        return True
    reader = registry.recognise(target)
    return reader is not None and not isinstance(reader, OwnExportReader)


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or an open descriptor, such as /dev/stdout redirected to a file."""
    try:
        mode = path.stat().st_mode  # also rules out a loop of links
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(mode):
        return not stat.S_ISDIR(mode)
    while not _DESCRIPTORS.fullmatch(os.path.realpath(path.parent)):
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    exists = target.exists()
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if exists and not os.access(target, os.W_OK):  # a rename would ignore that
        raise OSError(errno.EACCES, "it is read-only")
    partial = target.with_name(f".export-{secrets.token_hex(6)}.part")
    try:
        with partial.open("xb") as out:
            if exists:
                with suppress(PermissionError):  # some file systems have no modes
                    partial.chmod(stat.S_IMODE(target.stat().st_mode))
            yield out
            out.flush()
            os.fsync(out.fileno())
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()
