"""Finds out whether a checkout ever held a turn's work, and if not, where that was done."""

import os
from collections.abc import Iterator, Sequence

from session_browser.diff.lines import split
from session_browser.diff.net import hunks_of, same
from session_browser.git.repository import Repository
from session_browser.history.entries import Entry
from session_browser.history.versions import Versions
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_MAX_FILES, _MAX_COMMITS = 50, 20


def done_elsewhere(
    session: Session, entries: Sequence[Entry], workspace: Workspace, versions: Versions
) -> str | None:
    """Such as "on the branch x". None if this checkout has the work or has had it, or if nothing says otherwise."""
    repository = versions.repository()
    files: dict[str, list[Entry]] = {}
    for entry in entries:
        place = versions.locate(entry.change.path)
        if place and place[0] is repository and len(files) < _MAX_FILES:
            files.setdefault(place[1], []).append(entry)
    if repository is None or not files:
        return None
    added, removed = _changed_lines(files)
    on_disk = {
        (path, line)
        for path, each in files.items()
        for line in _lines(versions.on_disk(each[0].change.path).side.data)
    }
    if not (added or removed) or _mostly(added, on_disk):
        return None
    seconds = entries[0].time // 1000
    where = _where(session, workspace, repository, files, seconds)
    if where is None:
        return None

    def committed(*limits: str) -> Iterator[set[tuple[str, bytes]]]:
        for tree in (repository.run("log", "--format=%T", *limits) or b"").decode().split():
            yield {(path, line) for path in files for line in _lines(repository.checkout(tree, path).data)}

    # A squash or a cherry-pick leaves no ancestry, only the lines.
    if any(
        _mostly(added, lines)
        for lines in committed(f"--since=@{seconds}", f"-n{_MAX_COMMITS}", "HEAD", "--", *files)
    ):
        return None
    if not added and any(
        _mostly(removed, lines) for lines in committed(f"--until=@{seconds}", "-n1", "HEAD", "--")
    ):
        return None
    return where


def _where(
    session: Session,
    workspace: Workspace,
    repository: Repository,
    files: dict[str, list[Entry]],
    seconds: int,
) -> str | None:
    if session.branch not in (None, "HEAD", repository.branch()):
        return (
            None
            if _is_merged(repository, f"refs/heads/{session.branch}")
            else f"on the branch {session.branch}"
        )
    folder = session.workspace or ""
    if "\0" not in folder and os.path.isdir(folder) and os.path.realpath(folder) != str(workspace.root):
        return f"in {folder}"
    limits = (f"--since=@{seconds}", f"-n{_MAX_COMMITS}", "--branches", "--remotes", "--not", "HEAD")
    for row in os.fsdecode(
        repository.run("log", "--source", "--format=%T %S", *limits, "--", *files) or b""
    ).splitlines():
        tree, _, branch = row.partition(" ")
        if any(same(repository.checkout(tree, path), each[-1].change.after) for path, each in files.items()):
            return (
                None
                if _is_merged(repository, branch)
                else f"on the branch {branch.removeprefix('refs/heads/')}"
            )
    return None


def _is_merged(repository: Repository, branch: str) -> bool:
    """Or squashed: HEAD has a file as the branch changed it."""
    tip = repository.commit(
        (repository.run("rev-parse", "-q", "--verify", "--end-of-options", branch) or b"").decode().strip()
    )
    head = repository.head()
    if tip is None or head is None:
        return False
    base = repository.commit((repository.run("merge-base", tip.id, head.id) or b"").decode().strip())
    if base is None or base.id == tip.id:
        return base is not None
    changed = repository.difference(base.tree, tip.tree).files
    return bool(changed) and all(
        repository.entry(tip.tree, path) == repository.entry(head.tree, path) for path in changed
    )


def _lines(data: bytes) -> set[bytes]:
    """Without their spacing, and without those too short to tell anything."""
    return {line for line in (b"".join(each.split()) for each in split(data)) if len(line) > 3}


def _changed_lines(files: dict[str, list[Entry]]) -> tuple[set[tuple[str, bytes]], set[tuple[str, bytes]]]:
    added: set[tuple[str, bytes]] = set()
    removed: set[tuple[str, bytes]] = set()
    for path, entries in files.items():
        first, last = entries[0].change.before, entries[-1].change.after
        if first.known and last.known:
            old, new = _lines(first.data), _lines(last.data)
        else:
            hunks = [hunk for entry in entries for hunk in hunks_of(entry.change)]
            old, new = (
                _lines(b"".join(line for hunk in hunks for line in side(hunk)))
                for side in (lambda h: h.old, lambda h: h.new)
            )
        added |= {(path, line) for line in new - old}
        removed |= {(path, line) for line in old - new}
    return added, removed


def _mostly(wanted: set[tuple[str, bytes]], present: set[tuple[str, bytes]]) -> bool:
    return 2 * len(wanted & present) > len(wanted)
