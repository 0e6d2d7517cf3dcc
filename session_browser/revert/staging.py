"""Git's index or HEAD as the files that a plan changes, and the carrying out of such a plan."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.lines import normalise
from session_browser.diff.merge import merge, spliced
from session_browser.domain import paths
from session_browser.domain.changes import Change, Content, FileState, Replacement, Side
from session_browser.domain.errors import Refused, WriteFailed
from session_browser.git import index
from session_browser.git.objects import NO_ENTRY, Conversion, Entry
from session_browser.git.repository import Repository
from session_browser.revert.apply import LOCK_SECONDS
from session_browser.revert.plan import FilePlan, Outcome, Plan, Verb
from session_browser.workspace.files import Workspace
from session_browser.workspace.lock import locked
from session_browser.workspace.swap import Stale


class GitFiles(Workspace):
    """Files read as a checkout would write them: from the index for staging, from HEAD for a commit."""

    def __init__(self, folder: Path | str, verb: Verb) -> None:
        super().__init__(folder)
        if (repository := Repository.find(self.root, trusted=True)) is None:
            raise Refused(f"{self.root} is not in a git repository, or git is not installed.")
        index.require_calm(repository)
        commit = repository.head()
        self.repository, self.staged = repository, index.staged(repository)
        self.head, self._tree, self._verb = commit and commit.id, commit and commit.tree, verb

    def path(self, name: str) -> str:
        """In the repository."""
        return paths.relative((self.root / name).as_posix(), self.repository.root.as_posix())

    def entry(self, name: str) -> Entry:
        if self._verb is Verb.STAGE:
            return self.staged.get(self.path(name), NO_ENTRY)
        return index.entries_in(self.repository, self._tree, [self.path(name)])[self.path(name)]

    def read(self, name: str) -> FileState | None:
        return self.state(name, self.entry(name))

    def state(self, name: str, entry: Entry) -> FileState | None:
        if entry == NO_ENTRY or entry.is_folder:
            return None
        if not entry.is_file:
            raise OSError("git does not hold it as a regular file")
        return FileState(index.content(self.repository, self.path(name), entry), entry.mode & 0o777)

    def left_out(self, changes: Iterable[Change]) -> list[FilePlan]:
        found = []
        for name in dict.fromkeys(change.path for change in changes):
            above = (self.root / name).parents
            if (
                paths.is_absolute(name)
                or next((each for each in above if (each / ".git").exists()), None) != self.repository.root
            ):
                found.append(FilePlan(name, Outcome.SKIPPED, "is not in this repository", recorded_as={name}))
            elif self.path(name) not in self.staged and self.repository.is_ignored(self.path(name)):
                found.append(FilePlan(name, Outcome.SKIPPED, "is ignored by git", recorded_as={name}))
        return found

    def comparable(self, change: Change) -> Change:
        """Where git converts line ends, those on disk need not be a checkout's."""
        path = self.path(change.path)
        if (
            paths.is_absolute(path)
            or self.repository.conversion(self._tree or "", path) is not Conversion.LINE_ENDS
        ):
            return change
        before, after = (
            Side(Content.TEXT, normalise(side.data), side.mode)
            if side.whole and not lines.is_binary(side.data)
            else side
            for side in (change.before, change.after)
        )
        return structs.replace(change, before=before, after=after)

    def finish(self, file: FilePlan) -> None:
        """A record may lack a new file's mode, BOM and line ends, and the disk has them."""
        if file.then is None or file.now is not None:
            return
        with suppress(OSError):
            if (disk := super().read(file.path)) is not None:
                is_same = normalise(disk.data) == normalise(file.then.data)
                file.then = FileState(disk.data if is_same else file.then.data, disk.mode)

    def entry_for(self, name: str, state: FileState | None) -> Entry:
        if state is None:
            return NO_ENTRY
        mode = stat.S_IFREG | (0o755 if (state.mode or 0) & stat.S_IXUSR else 0o644)
        return Entry(mode, index.stored(self.repository, self.path(name), state.data, self.entry(name)))


def apply_to_git(plan: Plan, message: str = "") -> str | None:
    """Gives the new commit's id, if it makes one. Git replaces its index and its branch each in one step.

    A commit's work is staged first, so that a kill at any point leaves nothing worse than that.
    """
    plan.refuse_if_blocked()
    with locked(Path(plan.workspace), LOCK_SECONDS):
        git = GitFiles(plan.workspace, plan.verb)
        for file in plan.writes:
            if git.head != plan.head or git.read(file.path) != file.before:
                raise Stale(file.path)
        entries = {git.path(file.path): git.entry_for(file.path, file.after) for file in plan.writes}
        if plan.verb is Verb.STAGE:
            index.stage(git.repository, entries)
            return None
        to_stage = {
            git.path(file.path): _onto_staged(git, file, entries[git.path(file.path)]) for file in plan.writes
        }
        index.stage(git.repository, to_stage)
        try:
            planned = index.commit(git.repository, entries, message)
        except (WriteFailed, KeyboardInterrupt):
            if (
                (now := git.repository.run("rev-parse", "-q", "--verify", "HEAD")) and now.decode().strip()
            ) == git.head:
                index.stage(git.repository, {path: git.staged.get(path, NO_ENTRY) for path in to_stage})
            raise
        return _follow_hooks(git.repository, planned)


def _onto_staged(git: GitFiles, file: Replacement, committed: Entry) -> Entry:
    """What the index should hold after the commit. Where the person has staged other text, that stays."""
    staged = git.staged.get(git.path(file.path), NO_ENTRY)
    if staged == git.entry(file.path):
        return committed
    own = git.state(file.path, staged) if staged.is_file else None
    if own is None or file.before is None or file.after is None or lines.is_binary(own.data):
        return staged
    clean = [each for each in merge(file.before.data, own.data, file.after.data) if not each.conflict]
    return git.entry_for(file.path, FileState(spliced(lines.split(own.data), clean), own.mode))


def _follow_hooks(repository: Repository, planned: str) -> str:
    """What a hook changed in the commit must not look staged the other way round."""
    repository.close()
    commit = repository.head()
    assert commit is not None
    if changed := repository.difference(planned, commit.tree).files:
        staged, was = index.staged(repository), index.entries_in(repository, planned, changed)
        untouched = [path for path in changed if staged.get(path, NO_ENTRY) == was[path]]
        index.stage(repository, index.entries_in(repository, commit.tree, untouched))
    return commit.id
