"""Finds the repository that a worktree belongs to, without running git."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from session_browser.domain import paths

_LINK = re.compile(r"gitdir: (.+?)(?:/\.git|(?<=\.git))/worktrees/[^/]+\s*")


@lru_cache(maxsize=1024)
def main_folder(folder: str) -> str | None:
    """None unless the folder is a linked worktree."""
    if paths.is_on_this_machine(folder):
        with suppress(OSError, ValueError):
            link = Path(folder, ".git")
            if (
                link.is_file()
                and link.stat().st_size < 4096
                and (found := _LINK.fullmatch(link.read_text("utf-8")))
            ):
                return paths.absolute(found[1], folder)
    return paths.above_worktree(folder)
