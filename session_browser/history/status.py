"""What became of a turn's work: whether it is committed, still on disk, reverted, replaced or lost."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from session_browser.diff.net import hunks_of, net_changes, same
from session_browser.diff.traces import Marker, Text, Trace
from session_browser.domain import paths
from session_browser.domain.changes import Change, Hunk, Kind
from session_browser.domain.errors import WorkspaceMissing
from session_browser.git.log import FileCommit, file_commits
from session_browser.history.build import history_of
from session_browser.history.entries import Entry
from session_browser.history.versions import Versions
from session_browser.store import edits, file_edits, journal
from session_browser.store.bodies import BodyReader
from session_browser.store.file_edits import FileEdit
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_CLOCK_SLACK = 2000  # git keeps whole seconds
_MOST_COMMITS = 50  # of one file, after the turn


class Status(StrEnum):
    UNCOMMITTED = "uncommitted"
    COMMITTED = "committed"
    REVERTED = "reverted"
    REPLACED = "replaced"
    LOST = "lost"
    MIXED = "mixed"


@dataclass(frozen=True)
class Fate:
    status: Status | None = None
    commits: tuple[str, ...] = ()
    replaced_by: FileEdit | None = None  # None also if it was replaced by hand
    parts: frozenset[Status] = frozenset()  # of a mixed one

    @classmethod
    def of(cls, fates: Iterable["Fate"]) -> "Fate":
        known = [fate for fate in fates if fate.status]
        parts = frozenset(part for fate in known if fate.status for part in fate.parts or [fate.status])
        return cls(
            Status.MIXED if len(parts) > 1 else next(iter(parts), None),
            tuple(dict.fromkeys(name for fate in known for name in fate.commits)),
            next((fate.replaced_by for fate in known if fate.replaced_by), None),
            parts,
        )


class Fates:
    """For one session, within one read transaction."""

    def __init__(
        self, session: Session, workspace: Workspace | None = None, names: Iterable[str] = ()
    ) -> None:
        """Git is asked about all of `names` at once."""
        if workspace is None:
            with suppress(WorkspaceMissing):
                workspace = Workspace(session.folder)
        self._session, self._workspace, self._reader = session, workspace, BodyReader()
        self._versions = Versions(workspace, 0, (0, None), trusted=False)
        self._commits: dict[tuple[str, bool], list[FileCommit]] = {}
        self._names = set(names)
        self._disk = cache(lambda name: Text(self._versions.on_disk(name).side))
        self._touches = cache(self._find_touches)
        self._hunks = cache(lambda info: hunks_of(edits.changes([info], self._reader)[0]))
        self._blob = cache(lambda repository, name: Text(repository.blob_side(name)))

    def close(self) -> None:
        self._versions.close()
        # These refer to this object, and the cycle would keep all their text.
        del self._disk, self._touches, self._hunks

    def of_turns(self, turn_ids: Collection[int]) -> dict[int, Fate]:
        if self._workspace is None:
            return {}
        by_turn: dict[int, list[Entry]] = {}
        for entry in history_of(self._session, turn_ids, self._workspace).own:
            by_turn.setdefault(entry.turn_id or 0, []).append(entry)
            self._names.add(entry.change.path)
        return {
            turn_id: Fate.of(fate for _, fates in self.of_entries(entries) for fate in fates)
            for turn_id, entries in by_turn.items()
        }

    def of_entries(self, entries: Sequence[Entry]) -> list[tuple[Change, list[Fate]]]:
        """Each net change, with the fate of each of its hunks; one without hunks has one fate."""
        self._names |= {entry.change.path for entry in entries}
        return [
            (net.change, self.of_change(net.change, [entries[index] for index in net.members]))
            for net in net_changes([entry.shown for entry in entries])
        ]

    def of_change(self, change: Change, entries: Sequence[Entry]) -> list[Fate]:
        hunks = hunks_of(change)
        if self._workspace is None:
            return [Fate()] * max(1, len(hunks))
        later, name = self._later(change.path, entries)
        if paths.is_absolute(name) or not (disk := self._disk(name)).side.known:
            return [Fate()] * max(1, len(hunks))
        since = min(entry.time for entry in entries) - _CLOCK_SLACK
        is_reverted = bool(
            journal.marks([each for entry in entries for each in entry.edit_ids])
            or journal.reverted_turns({entry.turn_id or 0 for entry in entries})
        )
        before, after = Text(change.before), Text(change.after)
        fates = []
        parts: Sequence[Hunk | None] = hunks or [None]
        for hunk in parts:
            work = _Work(
                change, (hunk and not change.after.absent and Trace(hunk, change, before, after)) or None
            )
            for touch in later:
                work.see(touch, self._hunks(touch.info))
            if is_reverted and not work.remains_in(disk) and work.is_undone_in(disk):
                fates.append(Fate(Status.REVERTED))
            elif commit := self._commit_of(work, dict.fromkeys((change.path, name)), since):
                fates.append(Fate(Status.COMMITTED, (commit,)))
            else:
                fates.append(_on_disk(work, disk, is_reverted))
        return fates

    def _find_touches(self, name: str) -> list[FileEdit]:
        if self._workspace is None or "\0" in name:
            return []
        return file_edits.of_file(self._workspace.root / name, paths.absolute(name, self._session.workspace))

    def _later(self, name: str, entries: Sequence[Entry]) -> tuple[list[FileEdit], str]:
        """The file's edits by later turns, and its name after them."""
        own, end = {entry.turn_id for entry in entries}, max(entry.time for entry in entries)
        last = max((each for entry in entries for each in entry.edit_ids), default=None)
        touches = self._touches(name)
        at = next((index for index, touch in enumerate(touches) if touch.info.id == last), None)
        after = touches[at + 1 :] if at is not None else [t for t in touches if (t.info.time or 0) > end]
        gone = journal.wholly_reverted([t.info.id for t in after])
        later = [touch for touch in after if touch.turn.id not in own and touch.info.id not in gone]
        moves = [t.info.path for t in later if t.info.original_path == name and self._disk(name).side.absent]
        return later, moves[-1] if moves else name

    def _commit_of(self, work: "_Work", names: Iterable[str], since: int) -> str | None:
        """The present branch comes first, since a rebase or a squash leaves copies on others."""
        for everywhere, name in ((each, name) for each in (False, True) for name in names):
            if (place := self._versions.locate(name)) is None:
                continue
            if (name, everywhere) not in self._commits:
                self._load_commits(name, everywhere)
            later = [each for each in self._commits[name, everywhere] if each.time >= since]
            for commit in later[:_MOST_COMMITS]:
                old, new = (self._blob(place[0], each) for each in (commit.before, commit.after))
                if work.was_in(new) and not work.was_in(old):
                    return commit.id
        return None

    def _load_commits(self, name: str, everywhere: bool) -> None:
        places = {each: place for each in self._names | {name} if (place := self._versions.locate(each))}
        repository = places[name][0]
        due = {path: each for each, (own, path) in places.items() if own is repository}
        found = file_commits(
            repository, due, (self._session.created_at or 0) - _CLOCK_SLACK, everywhere=everywhere
        )
        self._commits |= {(each, everywhere): found.get(path, []) for path, each in due.items()}


class _Work:
    """A hunk, or without a trace the whole of a change."""

    def __init__(self, change: Change, trace: Trace | None) -> None:
        self._change, self._trace = change, trace if trace and trace.made else None
        self._own: list[Marker] = list(trace.made) if trace else []  # what later turns have left of it
        self.replaced_by: FileEdit | None = None

    @property
    def is_known(self) -> bool:
        return self._trace is not None or self._change.after.known

    def see(self, touch: FileEdit, hunks: Sequence[Hunk]) -> None:
        is_whole = self._trace is None or touch.info.kind == Kind.DELETE
        taken = set(self._own) if is_whole or not self._trace else self._trace.taken_by(hunks)
        if is_whole or taken.intersection(self._own):
            self._own = [each for each in self._own if each not in taken]
            self.replaced_by = self.replaced_by or touch

    def remains_in(self, text: Text) -> bool:
        if self._trace is None:
            return same(text.side, self._change.after)
        return (
            not text.side.absent
            and self._trace.stands_in(text, self._own or None)
            and (bool(self._own) or self._is_exactly_in(text))
        )

    def _is_exactly_in(self, text: Text) -> bool:
        """As when a later turn has put it back."""
        assert self._trace is not None
        return all(each in text.view(False).counts for each in self._trace.made)

    def was_in(self, text: Text) -> bool:
        if self._trace is not None and self._own and not text.side.absent and self._trace.stands_in(text):
            return True
        return self.remains_in(text)

    def is_undone_in(self, text: Text) -> bool:
        if self._trace is None or self._change.before.absent or text.side.absent:
            return same(text.side, self._change.before) or text.side.absent
        return self._trace.is_undone_in(text)

    @property
    def is_replaced(self) -> bool:
        return self.replaced_by is not None and not self._own


def _on_disk(work: _Work, disk: Text, is_reverted: bool) -> Fate:
    if not work.is_known:
        return Fate()
    if work.remains_in(disk):
        return Fate(Status.UNCOMMITTED)
    if work.is_replaced:
        return Fate(Status.REPLACED, replaced_by=work.replaced_by)
    if is_reverted:
        return Fate(Status.REVERTED)
    return Fate(Status.LOST if work.is_undone_in(disk) else Status.REPLACED)


def fates_of(session: Session, turn_ids: Collection[int]) -> dict[int, Fate]:
    """A turn has none if it changed nothing, or if the project cannot be seen."""
    with closing(Fates(session)) as fates:
        return fates.of_turns(turn_ids)
