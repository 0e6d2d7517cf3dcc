"""The commits that changed given files."""

import os
from collections.abc import Collection
from typing import NamedTuple

from session_browser.git.repository import Repository

_MOST_NAMED = 200  # more would not fit on a command line everywhere


class FileCommit(NamedTuple):
    id: str
    time: int
    before: str  # the ids of the blobs; zeros stand for no file
    after: str


def file_commits(
    repository: Repository, names: Collection[str], since: int, *, everywhere: bool = False
) -> dict[str, list[FileCommit]]:
    """Oldest first. `everywhere` takes in all branches and tags."""
    output = repository.run(
        *("log", "--reverse", "--format=%H %ct", "--raw", "-z", "--no-abbrev", "--no-renames", "--root"),
        *("--no-follow", f"--max-age={max(0, since) // 1000}", "HEAD"),
        *(("--branches", "--remotes", "--tags") if everywhere else ()),
        *("--", *(names if len(names) <= _MOST_NAMED else ())),
    )
    found: dict[str, list[FileCommit]] = {}
    fields, commit = iter(os.fsdecode(output or b"").split("\0")), ["", "0"]
    for words in (field.split() for field in fields):
        if words and words[0].startswith(":"):
            found.setdefault(next(fields), []).append(
                FileCommit(commit[0], int(commit[1]) * 1000, *words[2:4])
            )
        elif words:
            commit = words
    return found
