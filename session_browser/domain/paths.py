"""Paths as transcripts spell them, which may be another machine's way. Nothing here touches the disk."""

import os
import posixpath
import re

from session_browser.domain.urls import Url

_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def is_windows(path: str) -> bool:
    return _WINDOWS.match(path) is not None


def is_absolute(path: str) -> bool:
    return path.startswith("/") or is_windows(path)


def _clean(path: str, windows: bool) -> str:
    return posixpath.normpath(path.replace("\\", "/") if windows else path)


def absolute(path: str, workspace: str | None) -> str:
    """`path` with `/` separators, under `workspace` if it was relative."""
    if workspace and not is_absolute(path):
        path = f"{workspace.rstrip('/')}/{path}"
    return _clean(path, is_windows(path))


def relative(path: str, workspace: str | None) -> str:
    """`path` relative to `workspace` if it lies inside, else absolute; always with `/` separators."""
    full = absolute(path, workspace)
    if not workspace:
        return full
    windows = is_windows(workspace)
    root = _clean(workspace, windows).rstrip("/") + "/"
    head = full[: len(root)]
    inside = head == root or (windows and head.lower() == root.lower())
    return full[len(root) :] if inside else full


def tree_order(path: str) -> tuple[list[str], str]:
    """A key for sorting: a folder's own files, then its folders."""
    return path.split("/")[:-1], path


def project_name(workspace: str | None) -> str:
    return posixpath.basename(absolute(workspace, None)) or workspace if workspace else ""


def display_path(path: os.PathLike[str] | Url | str) -> str:
    """A file name as valid Unicode."""
    return os.fsencode(str(path)).decode(errors="replace")


def above_worktree(folder: str) -> str | None:
    """The repository, if the folder is where tools usually put its worktrees. It need not exist any more."""
    found = re.match(r"(.+?)/(?:\.worktrees|\.\w+/worktrees)/[^/]+", absolute(folder, None))
    return found[1] if found and not re.fullmatch(r"/root|(?:\w:)?/(?:home|Users)/[^/]+", found[1]) else None


def is_on_this_machine(path: str) -> bool:
    """Whether it is safe to look at.

    A transcript can name any path, and a network share's host is contacted.
    """
    return os.path.isabs(path) and not path.replace("\\", "/").startswith("//") and "\0" not in path
