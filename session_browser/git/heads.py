"""Where a checkout's HEAD was over time."""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from session_browser.git.repository import Repository

_FIRST_READ = 300  # enough for a recent session, and much quicker than all of a long history


class Head(NamedTuple):
    time: int  # git drops fractions, so this is the end of that second
    commit: str
    tree: str
    moved: bool  # by a pull, a checkout or the like, and not by committing the files that were there


class Heads:
    """From the reflog, which knows of amends, rebases and pulls. Before its start, from the first parents."""

    def __init__(self, repository: Repository, since: int, recorded: Head | None = None) -> None:
        """`recorded` is where a session says that HEAD was."""
        self._repository = repository
        found = _back_to(since, self._reflog)
        if not found or found[0].time > since:
            tip, start = (found[0].commit, found[0].time) if found else ("HEAD", float("inf"))
            older = _back_to(since, lambda limit: self._log(tip, limit))
            found += [head for head in (*older, recorded) if head and head.time < start]
        self.all = sorted(found, key=lambda head: head.time)

    def index_at(self, time: int) -> int:
        """-1 before the first."""
        return bisect_right(self.all, time, key=lambda head: head.time) - 1

    def _reflog(self, limit: int) -> list[Head]:
        rows = self._rows("-g", "--date=unix", "--format=%gd %H %T %gs", f"-n{limit}", "HEAD")
        return [
            Head(
                int(when[6:-1]) * 1000 + 999,
                commit,
                tree,
                moved=rest[:1] != ["commit:"] and rest[1:2] not in (["(amend):"], ["(initial):"]),
            )
            for when, commit, tree, *rest in rows
            if when[6:-1].isdecimal()
        ]

    def _log(self, tip: str, limit: int) -> list[Head]:
        rows = self._rows("--first-parent", "--format=%ct %H %T %P", f"-n{limit}", tip)
        return [
            Head(int(time) * 1000 + 999, commit, tree, moved=len(parents) > 1)
            for time, commit, tree, *parents in rows
            if time.isdecimal()
        ]

    def _rows(self, *arguments: str) -> list[list[str]]:
        """Oldest first."""
        output = self._repository.run("log", *arguments, "--") or b""
        return [
            row
            for line in reversed(output.split(b"\n"))
            if len(row := line.decode(errors="replace").split()) > 2
        ]


def _back_to(since: int, read: Callable[[int], list[Head]]) -> list[Head]:
    found = read(_FIRST_READ)
    return read(-1) if len(found) == _FIRST_READ and found[0].time > since else found
