"""Copies the archive while it is in use."""

import os
import secrets
from pathlib import Path

from session_browser.domain.errors import ArchiveError, Conflict, WriteFailed
from session_browser.store.archive import Archive


def _publish(partial: Path, target: Path) -> None:
    """A rename alone would replace a file that appeared meanwhile."""
    try:
        os.link(partial, target)
    except OSError:  # the name is taken, or this file system has no links
        target.touch(mode=0o600, exist_ok=False)
        partial.replace(target)


def back_up(archive: Archive, target: Path) -> None:
    """The copy appears whole or not at all, and never replaces a file."""
    target = Path(os.path.expanduser(target)).absolute()
    taken = Conflict(f"{target} already exists. Choose a new name for the backup.")
    if os.path.lexists(target):
        raise taken
    with archive.reading():  # so that a fault of the archive is not blamed on the copy
        pass
    partial = target.with_name(f".backup-{secrets.token_hex(6)}")
    try:
        partial.touch(mode=0o600, exist_ok=False)
        try:
            archive.copy_to(partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            _publish(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except FileExistsError:
        raise taken from None
    except (OSError, ArchiveError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.__cause__
        raise WriteFailed(f"The backup {target} could not be written: {cause}.") from error
