"""Tells a pending operation of this archive from one that a restored backup merely remembers.

While an operation is pending, an empty file stands beside the archive, and the journal holds that file's
inode and change time. No copy of the archive, or of its whole folder, can have both.

A second empty file says that every write was made and read back. The project cannot show that: by the time
of recovery, someone may have edited any file in it.
"""

from contextlib import suppress
from pathlib import Path

from session_browser.store.archive import Archive
from session_browser.workspace.swap import sync_folder

_WRITTEN = ".written"


def _prefix(archive: Archive) -> str:
    return f"{archive.path.resolve().name}-operation-"


def path(archive: Archive, token: str) -> Path:
    return archive.path.resolve().with_name(_prefix(archive) + token)


def create(archive: Archive, token: str) -> None:
    path(archive, token).touch(exist_ok=False)
    sync_folder(path(archive, token).parent)


def set_written(archive: Archive, token: str) -> None:
    """Once this returns, the operation is finished rather than rolled back; if it raises, the reverse."""
    path(archive, token + _WRITTEN).touch()
    with suppress(OSError):
        sync_folder(path(archive, token).parent)


def is_written(archive: Archive, token: str) -> bool:
    return path(archive, token + _WRITTEN).exists()


def remove(archive: Archive, token: str) -> None:
    path(archive, token).unlink(missing_ok=True)
    path(archive, token + _WRITTEN).unlink(missing_ok=True)


def stamp(archive: Archive, token: str) -> str:
    """Empty if there is no marker."""
    try:
        status = path(archive, token).stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_ino}:{status.st_ctime_ns}"


def tokens(archive: Archive) -> set[str]:
    prefix = _prefix(archive)
    names = (file.name for file in archive.path.resolve().parent.iterdir())
    return {name.removeprefix(prefix).removesuffix(_WRITTEN) for name in names if name.startswith(prefix)}
