"""Replaces several files so that the whole can be taken back at any point, even by a later process."""

import errno
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from session_browser.domain.changes import FileState, Replacement
from session_browser.domain.errors import Refused
from session_browser.files import PRIVATE, create, discard, flush, inherit, refuse_read_only, remove, replace
from session_browser.workspace.files import Workspace, cause

TEMPORARY_PREFIX = ".session-browser-"


class Stale(Refused):
    """A file is no longer as it was when the plan was made."""

    def __init__(self, path: str, what: str = "changed after the preview was made") -> None:
        super().__init__(f"{path} {what}. Nothing was changed; plan again.")
        self.path = path


def missing_folders(workspace: Workspace, files: Sequence[Replacement]) -> list[str]:
    """The folders that these writes need made, outermost first."""
    needed = {folder for file in files if file.after for folder in Path(file.path).parents}
    return sorted(folder.as_posix() for folder in needed if not os.path.lexists(workspace.root / folder))


def recheck(workspace: Workspace, file: Replacement) -> None:
    try:
        current = workspace.read(file.path)
    except OSError as error:
        raise Stale(file.path, f"can no longer be read ({cause(error)})") from error
    if current != file.before:
        raise Stale(file.path)


def remove_empty(workspace: Workspace, folders: Sequence[str]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(workspace.root / folder)


def sync_folder(folder: Path) -> None:
    if sys.platform == "win32":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


class Swap:
    """Every temporary name follows from `token`, so the journal is all that recovery needs."""

    def __init__(self, workspace: Workspace, token: str, files: Sequence[Replacement], folders: list[str]):
        self._workspace, self._token, self._files, self._folders = workspace, token, files, folders

    def prepare(self) -> None:
        """Do all that needs space or permission, while no file of the user's has changed yet."""
        for folder in self._folders:
            os.mkdir(self._workspace.root / folder)
        for index, file in enumerate(self._files):
            refuse_read_only(self._target(file))
            if file.after is not None:
                _write(self._temporary(index, "new"), file.after, self._target(file))
            if file.before is not None:
                # A second name for the old file lets it come back on a full disk, with its times.
                with suppress(OSError):
                    os.link(self._target(file), self._temporary(index, "old"))

    def commit(self) -> None:
        for index, file in enumerate(self._files):
            recheck(self._workspace, file)
            if file.after is None:
                remove(self._target(file))
            else:
                replace(self._temporary(index, "new"), self._target(file))
        self._sync()
        for index, file in enumerate(self._files):
            old = self._temporary(index, "old")
            # A write that slipped in between the check and the rename went to the old file.
            if file.before is not None and old.exists() and old.read_bytes() != file.before.data:
                raise Stale(file.path)
            if not self._holds(file, file.after):
                raise OSError(f"{file.path} did not read back as it was written")

    def roll_back(self) -> list[str]:
        """Put back what was replaced. Gives the files left alone because someone has edited them."""
        edited = []
        for index, file in enumerate(self._files):
            if self._holds(file, file.before):
                continue
            # While its replacement still waits, whatever the file holds is someone else's doing.
            if self._holds(file, file.after) and not self._temporary(index, "new").exists():
                self._put_back(index, file)
            else:
                edited.append(file.path)
        self._sync()
        self.clean()
        remove_empty(self._workspace, self._folders)
        return edited

    def clean(self) -> None:
        for index in range(len(self._files)):
            for stage in ("new", "old", "back"):
                if os.path.lexists(temporary := self._temporary(index, stage)):
                    discard(temporary)

    def _put_back(self, index: int, file: Replacement) -> None:
        target, source = self._target(file), self._temporary(index, "old")
        if file.before is None:
            remove(target)
            return
        if not source.exists():
            source = self._temporary(index, "back")
            source.unlink(missing_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            _write(source, file.before, target)
        replace(source, target)

    def _holds(self, file: Replacement, state: FileState | None) -> bool:
        try:
            current = self._workspace.read(file.path)
        except OSError as error:
            if error.errno in (None, errno.ENOTDIR):  # something else stands there
                return False
            raise
        if current is None or state is None:
            return current is state
        only_mode_differs = file.before and file.after and file.before.data == file.after.data
        return current == state if only_mode_differs else current.data == state.data

    def _sync(self) -> None:
        folders = {self._target(file).parent for file in self._files}
        for folder in sorted(folders | {(self._workspace.root / name).parent for name in self._folders}):
            if folder.is_dir():
                sync_folder(folder)

    def _target(self, file: Replacement) -> Path:
        return self._workspace.root / file.path

    def _temporary(self, index: int, stage: str) -> Path:
        return self._target(self._files[index]).with_name(f"{TEMPORARY_PREFIX}{self._token}-{index}.{stage}")


def _write(path: Path, state: FileState, replaces: Path) -> None:
    # Private until it has its owner and mode, in case it holds secrets.
    with create(path, None if state.mode is None else PRIVATE) as file:
        file.write(state.data)
        inherit(file, replaces, state.mode)
        flush(file)
