"""What Aider's commits changed. It commits a person's work first, so a parent is the earlier state."""

from collections.abc import Iterator

from msgspec.structs import replace

from session_browser.domain.changes import Change, Kind, Side
from session_browser.git.repository import Repository
from session_browser.readers.aider.state import Commit


def _kind(before: Side, after: Side) -> Kind:
    return Kind.CREATE if before.absent else Kind.DELETE if after.absent else Kind.EDIT


def changes(git: Repository | None, name: str, subject: str | None = None) -> list[Change]:
    """None of them if the commit is gone, or if its short hash now means another."""
    commit = git.commit(name) if git else None
    if git is None or commit is None or (subject is not None and commit.subject != subject.strip()):
        return []
    parent = git.commit(commit.parents[0]) if len(commit.parents) == 1 else None
    if parent is None:  # a first commit looks like the oldest one of a shallow clone
        return []
    sides = (
        (path, git.file(parent.tree, path).without_mode(), git.file(commit.tree, path).without_mode())
        for path in git.difference(parent.tree, commit.tree).files
    )
    found = (Change(path, _kind(before, after), before, after) for path, before, after in sides)
    return [change for change in found if change.whole and change.before != change.after]


def undone(git: Repository | None, commit: Commit, call: str) -> Iterator[tuple[str, Change]]:
    """The changes that cancel a commit's, each with the key of the call to store it under."""
    found = {change.path: change for change in changes(git, commit.name)} if commit.proved else {}
    for path in commit.proved:
        yield call, _reversed(found.get(path, Change(path, Kind.EDIT)))
    for original, change in commit.unproved:
        # Hunks with no place and their opposites do not cancel safely, so the edit itself is emptied.
        yield (original, replace(change, hunks=())) if change.hunks else (call, _reversed(change))


def _reversed(change: Change) -> Change:
    return Change(change.path, _kind(change.after, change.before), change.after, change.before)
