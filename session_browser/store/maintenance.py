"""Checks the archive for damage, and copies it while it is in use."""

import os
from pathlib import Path

from session_browser import files
from session_browser.domain.errors import ArchiveError, Conflict, WriteFailed
from session_browser.store import bodies, damage, sql
from session_browser.store.archive import Archive


def find_damage() -> list[str]:
    found = [row[0] for row in sql.execute("PRAGMA integrity_check(20)") if row[0] != "ok"]
    found += sorted(
        {f"{row[0]} has rows whose {row[2]} is gone" for row in sql.execute("PRAGMA foreign_key_check")}
    )
    if chunks := damage.damaged_chunks():
        bodies.note_damage(chunks)
    return found + [f"stored text of session {each.uid} is damaged" for each in damage.sessions_of(chunks)]


def back_up(archive: Archive, target: Path) -> None:
    """The copy appears whole or not at all, and never replaces a file."""
    target = Path(os.path.expanduser(target)).absolute()
    taken = Conflict(f"{target} already exists. Choose a new name for the backup.")
    if os.path.lexists(target):
        raise taken
    with archive.reading():  # so that a fault of the archive is not blamed on the copy
        pass
    try:
        with files.atomic_write(target, overwrite=False) as file:
            archive.copy_to(Path(file.name))
    except FileExistsError:
        raise taken from None
    except (OSError, ArchiveError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.__cause__
        raise WriteFailed(f"The backup {target} could not be written: {cause}.") from error
