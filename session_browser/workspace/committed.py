"""Looks up, without writing anything, what a project's git history knows of a file's past."""

import stat
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pygit2 import Commit, Repository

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
    import pygit2

    try:
        repository = pygit2.Repository(str(next(filter(Path.is_dir, file.parents))))
        if repository.workdir is None or repository.head_is_unborn:
            return None
        name = file.relative_to(Path(repository.workdir).resolve()).as_posix()
        history = _history(repository, time)
        older = [commit for commit in history[-1:] if time is not None and _time(commit) <= time]
        if head and isinstance(recorded := repository.get(head), pygit2.Commit):
            older.append(recorded)
        if older:
            return _version(max(older, key=_time), name)
        oldest = next(filter(None, (_version(commit, name) for commit in reversed(history))), None)
        return oldest if oldest and oldest.data not in later else None
    except (pygit2.GitError, KeyError, ValueError, OSError):
        return None


def _history(repository: "Repository", time: int | None) -> list["Commit"]:
    """HEAD and its first parents, back to the first that is older than `time`."""
    walker = repository.walk(repository.head.target)
    walker.simplify_first_parent()
    commits = []
    for commit in islice(walker, _MAX_COMMITS):
        commits.append(commit)
        if time is not None and _time(commit) <= time:
            break
    return commits


def _time(commit: "Commit") -> int:
    # A rebase keeps the author's time. Git drops fractions, so take the end of that second.
    return commit.author.time * 1000 + 999


def _version(commit: "Commit", name: str) -> Committed | None:
    from pygit2 import Blob

    entry = commit.tree[name] if name in commit.tree else None  # noqa: SIM401 (a tree has no `get`)
    if not isinstance(entry, Blob) or not stat.S_ISREG(entry.filemode):  # a link's blob is only its target
        return None
    return Committed(str(commit.id)[:7], entry.data)
