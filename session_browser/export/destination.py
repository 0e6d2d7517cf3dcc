"""Opens the file that an export goes to, without risk to what is there."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from session_browser import files
from session_browser.domain.errors import Refused, WriteFailed
from session_browser.readers import registry
from session_browser.readers.own_export import OwnExportReader
from session_browser.store import sources

_DESCRIPTORS = re.compile(r"/dev/fd|/proc/.+/fd")
_ARCHIVE_SUFFIXES = ("", "-wal", "-shm", "-journal")
TRAJECTORY_NOTE = "Exported from session-browser."


class AgentFiles:
    """Looks at the known files once, however many exports ask."""

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        found = set()
        for path, source in sources.known().items():
            if source.agent != OwnExportReader.agent:
                with suppress(OSError):
                    found.add(_identity(path))
        return found

    def __contains__(self, target: Path) -> bool:
        if _is_our_trajectory(target):
            return False
        if _identity(target) in self._identities:
            return True
        reader = registry.recognise(target)
        return reader is not None and not isinstance(reader, OwnExportReader)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def open_destination(
    path: Path, archive: Path, agents: AgentFiles | None = None, *, private: bool = False
) -> Iterator[BinaryIO]:
    """Call inside a transaction on `archive`, which knows the agents' files."""
    outcome = " Nothing was changed."
    try:
        target = Path(os.path.realpath(path))
        _refuse_protected(path, target, archive, agents or AgentFiles())
        if _is_stream(path):
            outcome = ""
            with path.open("ab") as out:
                yield out
        else:
            with _replacing(target, private) as out:
                yield out
    except OSError as error:
        raise WriteFailed(f"{path} could not be written: {error.strerror or error}.{outcome}") from error


def _refuse_protected(path: Path, target: Path, archive: Path, agents: AgentFiles) -> None:
    real = os.path.realpath(archive)
    if any(_same(target, Path(real + suffix)) for suffix in _ARCHIVE_SUFFIXES):
        raise Refused(f"{path} belongs to the archive, so it was not overwritten. Choose another name.")
    if target.is_file() and target in agents:
        raise Refused(f"{path} is an agent's session file, so it was not overwritten. Choose another name.")


def _is_our_trajectory(target: Path) -> bool:
    """A reader takes it for an agent's, but it is only an earlier export."""
    with target.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        return f'\n  "notes": "{TRAJECTORY_NOTE}'.encode() in file.read()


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


def _replacing(target: Path, private: bool) -> AbstractContextManager[BinaryIO]:
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if target.exists() and not os.access(target, os.W_OK):  # a rename would ignore that
        raise OSError(errno.EACCES, "it is read-only")
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    return files.atomic_write(target, mode=files.PRIVATE if private else mode)
