"""Finds out whether a checkout ever held a turn's work, and if not, where that was done."""

import os
from collections.abc import Iterator, Sequence

from session_browser.diff.lines import split
from session_browser.diff.net import hunks_of, same
from session_browser.domain.paths import is_on_this_machine
from session_browser.git.repository import Repository
from session_browser.history.entries import Entry
from session_browser.history.versions import Versions
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_MAX_FILES, _MAX_COMMITS = 50, 20


def done_elsewhere(
    session: Session, entries: Sequence[Entry], workspace: Workspace, versions: Versions
) -> str | None:
    """Such as "on the branch x". None if this checkout has had the work, or nothing says otherwise."""
    repository = versions.repository()
    files: dict[str, list[Entry]] = {}
    for entry in entries:
        place = versions.locate(entry.change.path)
        if place and place[0] is repository and len(files) < _MAX_FILES:
            files.setdefault(place[1], []).append(entry)
    if repository is None or not files:
        return None
    changed = {path: _changed_lines(each) for path, each in files.items()}
    now = {path: _lines(versions.on_disk(each[0].change.path).side.data) for path, each in files.items()}
    if not any(map(any, changed.values())) or any(_mostly(changed[path][0], now[path]) for path in files):
        return None
    seconds = entries[0].time // 1000
    if (where := _where(session, workspace, repository, files, seconds)) is None:
        return None

    def committed(*limits: str) -> Iterator[tuple[str, set[bytes]]]:
        for tree in (repository.run("log", "--format=%T", *limits) or b"").decode().split():
            yield from ((path, _lines(repository.checkout(tree, path).data)) for path in files)

    # A squash or a cherry-pick leaves no ancestry, only the lines.
    for path, lines in committed(f"--since=@{seconds}", f"-n{_MAX_COMMITS}", "HEAD", "--", *files):
        if _mostly(changed[path][0], lines):
            return None
    for path, lines in committed(f"--until=@{seconds}", "-n1", "HEAD", "--"):
        if not changed[path][0] and _mostly(changed[path][1], lines - now[path]):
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
    if (
        is_on_this_machine(folder)
        and os.path.isdir(folder)
        and os.path.realpath(folder) != str(workspace.root)
    ):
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


def _changed_lines(entries: list[Entry]) -> tuple[set[bytes], set[bytes]]:
    """Those added to a file, and those removed."""
    first, last = entries[0].change.before, entries[-1].change.after
    if first.known and last.known:
        old, new = _lines(first.data), _lines(last.data)
    else:
        hunks = [hunk for entry in entries for hunk in hunks_of(entry.change)]
        old = _lines(b"".join(line for hunk in hunks for line in hunk.old))
        new = _lines(b"".join(line for hunk in hunks for line in hunk.new))
    return new - old, old - new


def _mostly(wanted: set[bytes], present: set[bytes]) -> bool:
    return 2 * len(wanted & present) > len(wanted)
