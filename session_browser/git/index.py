"""Reads the index, and stages or commits chosen contents without touching the work tree."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from session_browser.domain.errors import Refused
from session_browser.git.command import change
from session_browser.git.objects import NO_ENTRY, Entry
from session_browser.git.repository import Repository

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "git revert",
}


def _git_folder(repository: Repository) -> Path:
    return Path(os.fsdecode(change(repository.root, "rev-parse", "--absolute-git-dir")).removesuffix("\n"))


def require_calm(repository: Repository) -> None:
    folder = _git_folder(repository)
    for name, what in _UNDER_WAY.items():
        if (folder / name).exists():
            raise Refused(f"A {what} is under way in {repository.root}. Finish or abort it first.")
    if repository.run("ls-files", "--unmerged"):
        raise Refused(f"Files in {repository.root} have unresolved conflicts. Resolve them first.")


def staged(repository: Repository) -> dict[str, Entry]:
    """A file that `git add -N` has only announced is not there."""
    rows = (row.partition("\t") for row in _fields(change(repository.root, "ls-files", "--stage", "-z")))
    announced = set(
        _fields(repository.run_unfiltered("diff-files", "--name-only", "--diff-filter=A", "-z") or b"")
    )
    return {path: Entry(int(about[:6], 8), about[7:-2]) for about, _, path in rows if path not in announced}


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def content(repository: Repository, path: str, entry: Entry) -> bytes:
    """As a checkout would write it."""
    if (data := repository.run("cat-file", "--filters", f"--path={path}", entry.id)) is None:
        raise OSError("git cannot give its content")
    return data


def stored(repository: Repository, path: str, data: bytes, former: Entry) -> str:
    """Writes the blob that `git add` would."""
    # Git leaves the line ends of a file alone once it has been committed with CRLF.
    was_raw = (
        former.is_file
        and b"\r\n" in (old := repository.blob(former.id) or b"")
        and old == content(repository, path, former)
    )
    how = "--no-filters" if was_raw else f"--path={path}"
    return change(repository.root, "hash-object", "-w", "--stdin", how, stdin=data).decode().strip()


def stage(repository: Repository, entries: Mapping[str, Entry], index: Path | None = None) -> None:
    """All at once. `NO_ENTRY` removes a file."""
    if gone := [path for path, entry in entries.items() if entry == NO_ENTRY]:
        zeros = "0" * len(change(repository.root, "hash-object", "--stdin").strip())
        entries = {**entries, **dict.fromkeys(gone, Entry(0, zeros))}
    rows = "".join(
        f"{entry.mode:o} {entry.id}\t{path}\0"
        for path, entry in sorted(entries.items(), key=lambda row: row[1].mode)
    )
    if rows:
        change(repository.root, "update-index", "-z", "--index-info", stdin=os.fsencode(rows), index=index)


def commit(repository: Repository, entries: Mapping[str, Entry], message: str) -> str:
    """Commits HEAD with these entries, from an index of its own. Gives the tree as it was before any hook."""
    with tempfile.TemporaryDirectory(prefix="session-browser-commit-") as folder:
        index, real = Path(folder, "index"), _git_folder(repository) / "index"
        if real.exists():
            shutil.copy2(real, index)  # or git would read every file of the project again
        source = ("-i", "--reset", "HEAD") if repository.head() else ("--empty",)
        change(repository.root, "read-tree", *source, index=index)
        stage(repository, entries, index)
        tree = change(repository.root, "write-tree", index=index).decode().strip()
        change(
            repository.root,
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--file=-",
            stdin=message.encode(),
            index=index,
        )
        return tree


def entries_in(repository: Repository, tree: str | None, names: Collection[str]) -> dict[str, Entry]:
    return {name: (repository.entry(tree, name) if tree else None) or NO_ENTRY for name in names}
