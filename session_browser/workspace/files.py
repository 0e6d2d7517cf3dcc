"""Decides which file a recorded path means, and reads it."""

import os
import stat
import subprocess
import sys
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.changes import FileState
from session_browser.domain.errors import Refused, WorkspaceMissing
from session_browser.locations import find_program

OUTSIDE = "lies outside the project"


class UnsafePath(Refused):
    """A path that we do not write. The text completes a sentence about it."""


class Workspace:
    def __init__(self, folder: str | Path | None) -> None:
        if folder is None:
            raise WorkspaceMissing("This session does not record its project's folder.")
        here = _on_this_system(str(folder))
        if not (os.path.isabs(here) and os.path.isdir(here)):
            raise WorkspaceMissing(f"The project is not at {folder}.")
        self.root = Path(os.path.realpath(here))

    def resolve(self, path: str, *, allow_outside: bool = False) -> str:
        """The name of the real file behind any links: relative if it is inside the project."""
        if "\0" in path or (paths.is_absolute(path) and not os.path.isabs(path)):
            raise UnsafePath("is not a path on this system")
        real = Path(os.path.realpath(self.root / path))
        inside = real.is_relative_to(self.root)
        name = real.relative_to(self.root) if inside else real
        if any(map(_is_git_folder, (*real.parts, *Path(path).parts))):
            raise UnsafePath("belongs to git, whose files are never written")
        if not inside and not allow_outside:
            raise UnsafePath(OUTSIDE if os.path.isabs(path) else f"leads to {real}, which {OUTSIDE}")
        return name.as_posix()

    def is_link(self, path: str) -> bool:
        return os.path.islink(self.root / path)

    def has_other_names(self, name: str) -> bool:
        try:
            return (self.root / name).stat().st_nlink > 1
        except OSError:
            return False

    def created(self, name: str) -> int | None:
        """When the file or folder came into being, in milliseconds, where the system keeps that."""
        try:
            if sys.platform != "linux":
                return int(getattr(os.stat(self.root / name), "st_birthtime", 0) * 1000) or None
            # Python does not offer statx.
            answer = subprocess.run(
                ["stat", "-c", "%W", "--", self.root / name], capture_output=True, timeout=5
            )
            return int(answer.stdout) * 1000 + 999 if int(answer.stdout) else None
        except (OSError, ValueError, subprocess.SubprocessError):
            return None

    def read(self, name: str) -> FileState | None:
        """The file behind a resolved name, or None if there is none. Raises OSError if we cannot tell."""
        target = self.root / name
        if Path(os.path.realpath(target)) != target:
            raise OSError("a link has taken its place")
        try:
            status = target.lstat()
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a regular file")
        return FileState(target.read_bytes(), stat.S_IMODE(status.st_mode))


def _on_this_system(folder: str) -> str:
    """Under WSL, a Windows folder has a name here too, which only the system knows."""
    if os.name == "nt" or not paths.is_windows(folder) or not (program := find_program("wslpath")):
        return folder
    try:
        answer = subprocess.run([program, "-u", folder], capture_output=True, timeout=5, check=True)
    except (OSError, ValueError, subprocess.SubprocessError):
        return folder
    return os.fsdecode(answer.stdout.rstrip(b"\n"))


def _is_git_folder(name: str) -> bool:
    # Windows and macOS take all of these spellings for the same folder.
    return name.lower().rstrip(". ") in (".git", "git~1")


def cause(error: OSError) -> str:
    return error.strerror or str(error)
