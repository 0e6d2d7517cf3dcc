"""Whole versions of a project's files: its commits, as a checkout would write them, and the disk."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from session_browser.domain import clock, paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Side
from session_browser.git.heads import Head, Heads
from session_browser.git.objects import MAX_OBJECT_BYTES, Entry
from session_browser.git.repository import Repository
from session_browser.history.entries import Source, Version
from session_browser.workspace.files import UnsafePath, Workspace

# How far past the turns to look for each file's next commits.
_LATER_HEADS, _LATER_VERSIONS = 100, 2


class Versions:
    """Names are relative to the workspace. Without that or a repository, there are fewer versions."""

    def __init__(
        self, workspace: Workspace | None, since: int, head: tuple[int, str | None], trusted: bool
    ) -> None:
        """`head` is when the session began, and the commit that it recorded then."""
        self._workspace, self._since, self._head, self._trusted = workspace, since, head, trusted
        self._repositories: dict[str, Repository | None] = {}
        self._heads: dict[Repository, Heads] = {}

    def close(self) -> None:
        for repository in filter(None, self._repositories.values()):
            repository.close()

    def repository(self, folder: str = "") -> Repository | None:
        """The nearest one, which for a submodule or a nested worktree is its own."""
        if self._workspace is None or paths.is_absolute(folder) or "\0" in folder:
            return None
        if folder not in self._repositories:
            if folder and not os.path.lexists(self._workspace.root / folder / ".git"):
                self._repositories[folder] = self.repository(posixpath.dirname(folder))
            else:
                self._repositories[folder] = Repository.find(
                    self._workspace.root / folder, trusted=self._trusted
                )
        return self._repositories[folder]

    def locate(self, name: str) -> tuple[Repository, str] | None:
        """A file's repository, and its path there."""
        repository = None if "\0" in name else self.repository(posixpath.dirname(name))
        if repository is None or self._workspace is None:
            return None
        path = paths.relative((self._workspace.root / name).as_posix(), repository.root.as_posix())
        return None if paths.is_absolute(path) else (repository, path)

    def heads(self, repository: Repository) -> Heads:
        if repository not in self._heads:
            commit = repository.commit(self._head[1])
            recorded = Head(self._head[0] - 1, commit.id, commit.tree, moved=True) if commit else None
            self._heads[repository] = Heads(repository, self._since, recorded)
        return self._heads[repository]

    def prepare(self, names: Iterable[str]) -> None:
        """Ask git about all these files at once."""
        by_repository = defaultdict(list)
        for repository, path in filter(None, map(self.locate, names)):
            by_repository[repository].append(path)
        for repository, members in by_repository.items():
            repository.load_attributes(members)

    def committed(self, name: str, since: int, until: int) -> list[Version]:
        """The file at `since`, then each change of it up to `until` and a little beyond."""
        if (place := self.locate(name)) is None:
            return []
        repository, path = place
        heads = self.heads(repository)
        first, last = heads.index_at(since), heads.index_at(until)
        found: list[Version] = []
        previous, later = None, 0
        for index in range(max(0, first), min(len(heads.all), last + 1 + _LATER_HEADS)):
            head = heads.all[index]
            entry = repository.entry(head.tree, path)
            if found and entry == previous:
                continue
            side, previous = repository.checkout(head.tree, path), entry
            if not found:
                found.append(
                    Version(
                        name,
                        side,
                        min(since, head.time),
                        Source.BASE if first >= 0 else Source.LATER_BASE,
                        head.commit,
                    )
                )
            if index > first:
                found.append(
                    Version(
                        name, side, head.time, Source.CHECKOUT if head.moved else Source.COMMIT, head.commit
                    )
                )
            if (later := later + (index > last)) >= _LATER_VERSIONS:
                break
        return found

    def committed_at(self, name: str, time: int) -> Side:
        place = self.locate(name)
        if place is None or (index := self.heads(place[0]).index_at(time)) < 0:
            return UNKNOWN
        return place[0].checkout(self.heads(place[0]).all[index].tree, place[1])

    def is_committed(self, name: str, time: int) -> bool:
        """Even if its content cannot be had, as in a partial clone."""
        found = self._entry_at(name, time)
        return found is not None and found[1].is_file

    def _entry_at(self, name: str, time: int) -> tuple[Repository, Entry] | None:
        place = self.locate(name)
        if place is None or (index := self.heads(place[0]).index_at(time)) < 0:
            return None
        entry = place[0].entry(self.heads(place[0]).all[index].tree, place[1])
        return (place[0], entry) if entry else None

    def files_under(self, folder: str, time: int) -> list[str]:
        """The committed files of a folder, relative to it."""
        found = self._entry_at(folder, time)
        return list(found[0].difference(None, found[1].id).files) if found and found[1].is_folder else []

    def on_disk(self, name: str) -> Version:
        side, modified = UNKNOWN, None
        if self._workspace is not None:
            with suppress(OSError, UnsafePath):
                real = self._workspace.resolve(name)
                if not os.path.lexists(self._workspace.root / real):
                    side = ABSENT
                elif (status := os.stat(self._workspace.root / real)).st_size <= MAX_OBJECT_BYTES:
                    state, modified = self._workspace.read(real), status.st_mtime_ns // 10**6
                    side = Side.of(state.data) if state else ABSENT
        return Version(name, side, max(clock.now(), modified or 0), Source.DISK, modified=modified)

    def modified(self, name: str) -> int | None:
        with suppress(OSError, ValueError):
            return os.lstat(self._workspace.root / name).st_mtime_ns // 10**6 if self._workspace else None
        return None

    def created(self, name: str) -> int | None:
        return self._workspace.created(name) if self._workspace else None

    def commits(self, since: int, until: int, limit: int) -> list[tuple[Head, set[str]]]:
        """Those made in this time, each with the files that it changed."""
        if (repository := self.repository()) is None:
            return []
        heads = self.heads(repository)
        first = max(1, heads.index_at(since - 1000) + 1)
        return [
            (
                head,
                self._in_workspace(
                    repository, repository.difference(heads.all[index - 1].tree, head.tree).files
                ),
            )
            for index, head in enumerate(heads.all[first : first + limit], start=first)
            if head.time <= until and not head.moved
        ]

    def uncommitted(self) -> set[str]:
        repository = self.repository()
        return self._in_workspace(repository, repository.changed_files()) if repository else set()

    def is_ignored(self, name: str) -> bool:
        place = self.locate(name)
        return place is not None and place[0].is_ignored(place[1])

    def _in_workspace(self, repository: Repository, names: Collection[str]) -> set[str]:
        root = self._workspace.root.as_posix() if self._workspace else None
        found = (paths.relative(f"{repository.root.as_posix()}/{name}", root) for name in names)
        return {name for name in found if not paths.is_absolute(name)}
