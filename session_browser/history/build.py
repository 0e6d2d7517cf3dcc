"""Puts together the history of the files that some turns may have changed. It is never stored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from msgspec import structs

from session_browser.domain import paths
from session_browser.domain.changes import Change, Fidelity, Kind
from session_browser.domain.errors import WorkspaceMissing
from session_browser.domain.messages import Effects
from session_browser.history import moves
from session_browser.history.branch import done_elsewhere
from session_browser.history.commands import SLACK, Command, Commands
from session_browser.history.entries import Entry, Source
from session_browser.history.gaps import FORMATTERS, GapAuthors
from session_browser.history.observed import ObservedAuthors
from session_browser.history.overwrites import Overwrite
from session_browser.history.replay import Event, Replay
from session_browser.history.versions import Versions
from session_browser.readers import agent_files
from session_browser.shell.effects import Write
from session_browser.shell.programs import Does
from session_browser.store import edits, file_edits, journal
from session_browser.store.bodies import BodyReader
from session_browser.store.edits import EditInfo
from session_browser.store.file_edits import FileEdit
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_DAY = 86_400_000
# Bounds on the search for files that commands changed without naming them.
_MAX_COMMITS, _MAX_FILES = 30, 2000


@dataclass
class History:
    entries: list[Entry] = field(default_factory=list)  # of the turns that were asked about, in order
    unrecorded: list[Command] = field(
        default_factory=list
    )  # may have changed files in ways that no entry has
    moved_to: dict[str, str] = field(default_factory=dict)  # by later commands
    elsewhere: str | None = None  # where the work was done, if this checkout never held it

    @property
    def own(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.not_its_own is None]

    @property
    def others(self) -> list[Entry]:
        """Changes that fell in the turns' time, but are not known to be the agent's."""
        return [entry for entry in self.entries if entry.not_its_own is not None]


def history_of(
    session: Session,
    turn_ids: Collection[int],
    workspace: Workspace | None = None,
    *,
    trusted: bool = False,
    only: str | None = None,
    among: Collection[str] | None = None,
) -> History:
    """Call it within a read transaction. `only` limits it to one file, and `among` to those of some that
    changed.

    `trusted` lets git run the repository's filters, and is for when the person plans a change there.
    """
    if workspace is None:
        with suppress(WorkspaceMissing):
            workspace = Workspace(session.folder)
    began = session.created_at or 0
    with closing(Versions(workspace, began - _DAY, (began, session.head), trusted)) as versions:
        history = (
            _Builder(session, turn_ids, workspace, versions, only).build(among) if turn_ids else History()
        )
        if trusted and workspace:
            history.elsewhere = done_elsewhere(session, history.own, workspace, versions)
        return history


class _Builder:
    def __init__(
        self,
        session: Session,
        turn_ids: Collection[int],
        workspace: Workspace | None,
        versions: Versions,
        only: str | None,
    ) -> None:
        self._session, self._turn_ids, self._workspace = session, set(turn_ids), workspace
        self._root = workspace.root.as_posix() if workspace else None
        self._versions, self._only, self._commands, self._reader = (
            versions,
            only,
            Commands(session),
            BodyReader(),
        )
        self._calls = [each for turn_id in turn_ids for each in self._commands.of_turn(turn_id)]
        self._ran = [each for each in self._calls if not each.is_edit]
        self._ran.sort(key=lambda command: command.start)
        self._start = min(map(self._commands.start_of, turn_ids))
        self._end = max(map(self._commands.end_of, turn_ids))
        self._stored = edits.of_turns(session)
        self._by_name: dict[str, list[EditInfo]] = defaultdict(list)
        for info in self._stored:
            for name in filter(None, (info.path, info.original_path)):
                self._by_name[name].append(info)
        self._rank = {info.id: rank for rank, info in enumerate(self._stored)}
        has_hook = cache(lambda: workspace is not None and agent_files.has_formatting_hook(workspace.root))
        self._own_commits = own_commits = set[str]()
        self._gaps = GapAuthors(self._commands, has_hook, lambda version: version.commit in own_commits)
        self._observed = ObservedAuthors(self._commands, versions, has_hook)
        self._known: set[str] = set()  # files whose state is known from before the turns until after them

    def build(self, among: Collection[str] | None) -> History:
        names = {info.path for info in self._stored if info.turn_id in self._turn_ids}
        renames = [entry for command in self._ran for entry in self._renames(command)]
        names |= self._touched_by_commands() | {entry.change.path for entry in renames}
        names = names & {self._only} if self._only else names
        names = names if among is None else names.intersection(among)
        later = self._later_renames(names)
        self._versions.prepare(names)
        chains = [
            self._entries_of(family, renames + later) for family in self._families(names, renames + later)
        ]
        entries = [entry for chain in chains for entry in _with_rising_times(chain)]
        chosen = [entry for entry in entries if entry.turn_id in self._turn_ids]
        chosen.sort(key=lambda entry: entry.time)
        for entry in chosen:
            if agent_files.is_agents_own(entry.change.path, self._session.workspace or self._root):
                entry.not_its_own = "is the agent's own file, outside the project"
        accounted = {
            (entry.call, name) for entry in chosen for name in (entry.change.path, entry.change.old_path)
        }
        unrecorded = [
            each for each in self._ran if any(self._is_open(each, w, accounted) for w in each.effects.writes)
        ]
        with_edits = {call for call, _ in accounted}
        unrecorded += [
            each
            for each in self._calls
            if each.is_edit
            and each.tool.finished
            and each.tool.effects is not Effects.NONE
            and not {each.key, each.tool.id} & with_edits
        ]
        return History(chosen, unrecorded, {entry.change.old_path: entry.change.path for entry in later})

    def _renames(self, command: Command) -> Iterator[Entry]:
        for entry in moves.renames(
            command, self._versions, lambda name: [i.time or 0 for i in self._by_name.get(name, ())]
        ):
            names = (entry.change.path, entry.change.old_path)
            if not any(info.call == command.key for name in names for info in self._by_name.get(name, ())):
                yield entry

    def _later_renames(self, names: set[str]) -> list[Entry]:
        if self._workspace is None or all(self._versions.modified(name) for name in names):
            return []
        later = self._commands.between(self._start, 2**62)
        return [
            entry for each in later if each.turn_id not in self._turn_ids for entry in self._renames(each)
        ]

    def _touched_by_commands(self) -> set[str]:
        """The files that the turns' commands name, and the changed ones that they may have written."""
        writers = [each for each in self._ran if each.effects.writes and not each.is_recorded]
        if not writers or self._workspace is None or not self._start:
            return set()
        targets = [
            (write, paths.relative(write.target, each.workspace))
            for each in writers
            for write in each.effects.writes
        ]
        found = {name for write, name in targets if not write.is_pattern and not paths.is_absolute(name)}
        first = writers[0].start
        commits = self._versions.commits(first, (self._session.updated_at or self._end) + _DAY, _MAX_COMMITS)
        for head, changed in commits:
            made = any(
                each.made(head.commit, head.time)
                for each in self._commands.between(head.time - _DAY, head.time + SLACK)
            )
            if made or not changed.isdisjoint(self._by_name):
                self._own_commits.add(head.commit)
        if self._only:
            return {self._only}
        reach = [
            (write, name)
            for write, name in targets
            if not paths.is_absolute(name) or write.covers(f"{writers[0].workspace}/x")
        ]
        if not any(write.is_pattern or not self._versions.on_disk(name).side.whole for write, name in reach):
            return found
        changed = {name for _, names in commits for name in names}
        changed |= {
            name
            for name in self._versions.uncommitted()
            if (self._versions.modified(name) or first) >= first - SLACK
        }
        writes = list({(w.target, w.named, w.does): w for w, _ in reach}.values())
        covered = (
            name
            for name in sorted(changed)
            if any(w.covers(paths.absolute(name, writers[0].workspace)) for w in writes)
        )
        return found | set(list(covered)[:_MAX_FILES])

    def _first_touched(self, name: str) -> tuple[int, str]:
        ranks = (
            self._rank[info.id] for info in self._by_name.get(name, ()) if info.turn_id in self._turn_ids
        )
        return next(ranks, len(self._rank)), name

    def _families(self, names: set[str], renames: list[Entry]) -> Iterator[set[str]]:
        """Each file with every name that it has had."""
        linked: dict[str, set[str]] = defaultdict(set)
        pairs = [(info.path, info.original_path) for info in self._stored if info.original_path]
        for new, old in pairs + [(entry.change.path, entry.change.old_path) for entry in renames]:
            linked[new].add(old)
            linked[old].add(new)
        done: set[str] = set()
        for name in sorted(names, key=self._first_touched):
            family, pending = set[str](), [name]
            while pending and name not in done:
                family.add(each := pending.pop())
                pending += linked[each] - family
            if family:
                done |= family
                yield family

    def _entries_of(self, family: set[str], renames: list[Entry]) -> list[Entry]:
        infos = sorted(
            {info for name in family for info in self._by_name.get(name, ())},
            key=lambda info: self._rank[info.id],
        )
        infos = self._needed(infos) if len(family) == 1 else infos
        own = _with_rising_times(
            [self._entry(edit.info, edit.change) for edit in edits.load(infos, self._reader)]
        )
        since = min([self._start, *(entry.time for entry in own[:1])])
        others = [pair for name in sorted(family) for pair in self._of_other_sessions(name, since - _DAY)]
        entries: list[Entry] = []
        edited: set[int | None] = set()
        for entry in own:
            is_chosen = entry.turn_id in self._turn_ids
            entries += (
                self._observed.explain(entry, others, entry.turn_id in edited) if is_chosen else [entry]
            )
            edited.add(entry.turn_id if entries[-1].not_its_own is None else None)
        entries += [entry for entry in renames if entry.change.path in family]
        entries += [
            Entry(change, touch.info.time or 0)
            for touch, change in others
            if not self._is_seen_by(touch, entries)
        ]
        entries += self._reverts(family, since)
        since = min([since, *(entry.time for entry in entries)])
        versions = [
            each for name in sorted(family) for each in self._versions.committed(name, since, self._end)
        ]
        events: list[Event] = sorted(
            [*entries, *versions], key=lambda event: (event.time, isinstance(event, Entry))
        )
        events += map(self._versions.on_disk, sorted(family))
        self._known |= {
            each.path
            for each in versions
            if each.source is Source.BASE and each.side.known and not each.side.absent
        }
        self._known |= {entry.change.path for entry in own if entry.change.whole}
        return self._with_gaps(events)

    def _needed(self, infos: list[EditInfo]) -> list[EditInfo]:
        """From the last edit before the turns that has the whole file, to the first such one after them."""
        whole = [
            (at, info.time or 0)
            for at, info in enumerate(infos)
            if info.fidelity == Fidelity.EXACT and info.turn_id not in self._turn_ids
        ]
        chosen = [at for at, info in enumerate(infos) if info.turn_id in self._turn_ids]
        first = max(
            (at for at, time in whole if time < self._start and at < min(chosen, default=at + 1)), default=0
        )
        last = min(
            (at for at, time in whole if time > self._end and at > max(chosen, default=at - 1)),
            default=len(infos),
        )
        return infos[first : last + 1]

    def _entry(self, info: EditInfo, change: Change) -> Entry:
        time = info.time or self._commands.start_of(info.turn_id)
        # An edit is dated by its result, which can come after the next call of the same response.
        call = self._commands.by_key(info.turn_id, info.call) if info.turn_id in self._turn_ids else None
        return Entry(
            change,
            min(time, call.start) if call and call.is_edit and call.start else time,
            info.turn_id,
            info.call,
            info,
        )

    def _of_other_sessions(self, name: str, since: int) -> list[tuple[FileEdit, Change]]:
        if self._workspace is None or "\0" in name:
            return []
        recorded = paths.absolute(name, self._session.workspace)
        calls = {info.call for info in self._by_name.get(name, ())}  # a fork repeats its original's
        touches = [
            touch
            for touch in file_edits.of_file(self._workspace.root / name, recorded, besides=self._session.id)
            if (touch.info.time or 0) >= since
            and touch.info.kind != Kind.RENAME
            and not (
                touch.info.call in calls
                and (touch.turn.copied or touch.session.id == self._session.parent_id)
            )
        ]
        changes = edits.changes((touch.info for touch in touches), self._reader)
        return [
            (touch, structs.replace(change, path=name))
            for touch, change in zip(touches, changes, strict=True)
        ]

    @staticmethod
    def _is_seen_by(touch: FileEdit, entries: list[Entry]) -> bool:
        """Whether one of our snapshots has this edit too."""
        return any(
            entry.not_its_own and abs(entry.time - (touch.info.time or 0)) <= SLACK for entry in entries
        )

    def _reverts(self, family: set[str], since: int) -> list[Entry]:
        found = journal.writes_to(str(self._workspace.root), family, since) if self._workspace else []
        return [Entry(file.as_change(), time) for time, file in found]

    def _with_gaps(self, events: list[Event]) -> list[Entry]:
        inserted: dict[int, list[Entry]] = defaultdict(list)
        for gap in Replay(events).run():
            if self._start and gap.since <= self._end and gap.until >= self._start:
                for entry, place in self._gaps.explain(gap):
                    inserted[id(place)].append(entry)
        found = [
            each for event in events for each in (*inserted[id(event)], event) if isinstance(each, Entry)
        ]
        for previous, entry in zip([None, *found], found, strict=False):
            if entry.turn_id in self._turn_ids and entry.not_its_own is None:
                Overwrite(entry, previous, self._commands, self._versions).complete(found)
        return found

    def _is_open(self, command: Command, write: Write, accounted: set[tuple[str, str]]) -> bool:
        """Whether a command may have changed something that the history does not show."""
        name = paths.relative(write.target, command.workspace)
        if paths.is_absolute(name) and not write.covers(f"{command.workspace}/x"):
            return not agent_files.is_agents_own(name + "/", command.workspace)
        if command.is_recorded or name.startswith(".git/"):
            return False
        has_git = self._versions.repository() is not None and self._start > 0
        if write.does is Does.UNKNOWN:
            return not self._is_between_commits(command)
        if (command.key, name) in accounted or (write.does in FORMATTERS and name in self._known):
            return False
        if write.does is Does.REMOVE and not write.is_pattern and name not in self._known:
            return not self._versions.is_ignored(name + "/") and not any(
                call == command.key for call, _ in accounted
            )
        if write.is_pattern or write.does in FORMATTERS:
            return not has_git or not (
                write.does in FORMATTERS or any(call == command.key for call, _ in accounted)
            )
        return not any(call == command.key and each.startswith(name + "/") for call, each in accounted)

    def _is_between_commits(self, command: Command) -> bool:
        """Whether its turn showed a clean tree before it, and committed everything that has changed since."""
        turn = self._commands.of_turn(command.turn_id)
        began_clean = any(each.start < command.start and each.shows_clean_tree for each in turn)
        return (
            began_clean
            and any(each.start > command.start and each.shows_clean_tree for each in turn)
            and self._versions.repository() is not None
        )


def _with_rising_times(entries: Iterable[Entry]) -> list[Entry]:
    """Their order is certain, and their times are not."""
    found = list(entries)
    for earlier, later in pairwise(found):
        later.time = max(earlier.time, later.time)
    return found
