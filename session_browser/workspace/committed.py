"""Looks up, without writing anything, what a project's git history knows of a file's past."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from session_browser.git.objects import Commit
from session_browser.git.repository import Repository

_MAX_COMMITS = 2000


class Committed(NamedTuple):
    commit: str  # abbreviated
    data: bytes


def version_before(
    file: Path, time: int | None, head: str | None, later: Collection[bytes]
) -> Committed | None:
    """The file as last committed before `time` (or at `head`), if it existed then.

    Where no commit is that old, the oldest version counts, unless it is one of the `later` contents.
    """
    if (repository := Repository.find(next(filter(Path.is_dir, file.parents)), trusted=True)) is None:
        return None

    def version(commit: Commit) -> Committed | None:
        side = repository.checkout(commit.tree, file.relative_to(repository.root).as_posix())
        return Committed(commit.id[:7], side.data) if side.whole else None

    with closing(repository):
        history: list[Commit] = []
        older = list(filter(None, [repository.commit(head)]))
        commit = repository.head()
        while commit and len(history) < _MAX_COMMITS:
            # A rebase keeps the author's time. Git drops fractions, so take the end of that second.
            if time is not None and commit.author_time + 999 <= time:
                older.append(commit)
                break
            history.append(commit)
            commit = repository.commit(commit.parents[0]) if commit.parents else None
        if older:
            return version(max(older, key=lambda commit: commit.author_time))
        oldest = next(filter(None, map(version, reversed(history))), None)
        return oldest if oldest and oldest.data not in later else None
