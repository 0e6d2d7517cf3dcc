"""Tells a pending operation of this archive from one that a restored backup merely remembers.

While an operation is pending, an empty file stands beside the archive, and the journal holds that file's
inode and change time. No copy of the archive, or of its whole folder, can have both.
"""

from pathlib import Path

from session_browser.store.archive import Archive
from session_browser.workspace.swap import sync_folder


def _prefix(archive: Archive) -> str:
    return f"{archive.path.resolve().name}-operation-"


def path(archive: Archive, token: str) -> Path:
    return archive.path.resolve().with_name(_prefix(archive) + token)


def create(archive: Archive, token: str) -> None:
    path(archive, token).touch(exist_ok=False)
    sync_folder(path(archive, token).parent)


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
    return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}
