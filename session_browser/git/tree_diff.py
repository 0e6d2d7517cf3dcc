"""The work tree against a commit, as git sees it."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec import structs

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Kind, Side, change_between
from session_browser.domain.errors import NotFound
from session_browser.git.objects import MAX_OBJECT_BYTES, Commit
from session_browser.git.repository import Repository


class TreeDiff(NamedTuple):
    base: Commit | None  # None before the first commit
    changes: list[Change]


def commit_named(repository: Repository, name: str) -> Commit:
    found = repository.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if (commit := repository.commit((found or b"").decode().strip())) is None:
        raise NotFound(f"There is no branch or commit “{name}” in {repository.root}.")
    return commit


def branches(repository: Repository) -> list[str]:
    """The likeliest base first."""
    listed = repository.run(
        "for-each-ref", "--sort=-committerdate", "--format=%(refname:short)", "refs/heads", "refs/remotes"
    )
    names = [name for name in os.fsdecode(listed or b"").split() if not name.endswith("/HEAD")]
    return sorted(
        names, key=lambda name: name.rpartition("/")[2] not in ("main", "master", "trunk", "develop")
    )


def tree_diff(repository: Repository, base: str | None = None) -> TreeDiff:
    """Against HEAD, or the merge base with `base`. Untracked files count."""
    commit = repository.head()
    if base is not None:
        shared = repository.run("merge-base", commit_named(repository, base).id, "HEAD")
        if (commit := repository.commit((shared or b"").decode().strip())) is None:
            raise NotFound(f"This branch has no commit in common with {base}.")
    tree = (
        commit.tree
        if commit
        else (repository.run("hash-object", "-t", "tree", "--stdin") or b"").decode().strip()
    )
    with ThreadPoolExecutor(1) as pool:  # each walks the whole project
        others = pool.submit(repository.run, "ls-files", "-z", "--others", "--exclude-standard")
        listed = repository.run_unfiltered(
            "diff-index", "-z", "-M", "--name-status", "--ignore-submodules=all", tree
        )
        untracked = others.result()
    if listed is None or untracked is None:
        raise NotFound(f"Git could not list the changes in {repository.root}.")
    former = {name: name for name in os.fsdecode(untracked).split("\0") if name and not name.endswith("/")}
    fields = iter(os.fsdecode(listed).split("\0")[:-1])
    for letter in fields:
        old = next(fields)
        former[next(fields) if letter.startswith("R") else old] = old
    repository.load_attributes(former.values())
    changes = []
    for name, old in sorted(former.items()):
        before = repository.file(commit.tree, old) if commit else ABSENT
        change = change_between(name, before, _on_disk(repository, name, before))
        changes.append(
            change if old == name else structs.replace(change, kind=Kind.RENAME, original_path=old)
        )
    return TreeDiff(commit, changes)


def _on_disk(repository: Repository, name: str, before: Side) -> Side:
    file = repository.root / name
    try:
        status = file.lstat()
        if stat.S_ISDIR(status.st_mode):
            return ABSENT
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_OBJECT_BYTES:
            return UNKNOWN
        mode = before.mode if os.name == "nt" else 0o755 if status.st_mode & stat.S_IXUSR else 0o644
        return Side.of(file.read_bytes(), mode)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return UNKNOWN
