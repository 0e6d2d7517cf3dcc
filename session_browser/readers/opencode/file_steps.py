"""One file in one step, and how its two sides are pieced together where the snapshots do not give them.

Related sessions share a folder, so a session's snapshots also show what they changed meanwhile.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from session_browser.diff import lines
from session_browser.diff.net import net_changes
from session_browser.domain import paths
from session_browser.domain.changes import (
    ABSENT,
    UNKNOWN,
    Change,
    Content,
    Doubt,
    Hunk,
    Kind,
    Side,
    kind_between,
)
from session_browser.readers.opencode.database import Entry, Header, Storage
from session_browser.readers.opencode.tool_edits import summary_items
from session_browser.readers.opencode.tools import Call, Step, steps_of


@dataclass
class FileStep:
    path: str
    call: Call | None = None  # None for someone else's change
    said: list[Change] = field(default_factory=list)  # by the step's edit tools
    before: Side = UNKNOWN
    after: Side = UNKNOWN
    tracked: bool = False  # the snapshots cover it, so nothing happened to it between two touches
    shared: bool = False  # a relative changed it in the same step, so only `said` is ours
    with_command: bool = False  # so `said` may not be all
    garbled: bool = False  # it had bytes that are not UTF-8

    def recorded_change(self) -> Change:
        """What the tools' own records add up to."""
        said = [self._own_half(change) for change in self.said]
        if len(said) <= 1:
            return said[0] if said else Change(self.path, Kind.EDIT)
        match net_changes(said):
            case []:
                return Change(self.path, Kind.EDIT, hunks=())
            case [net]:
                return net.change
            case nets:
                return Change(self.path, Kind.EDIT, nets[0].change.before, nets[-1].change.after)

    def _own_half(self, change: Change) -> Change:
        if change.kind is not Kind.RENAME:
            return change
        if change.path == self.path:
            return Change(self.path, Kind.CREATE, ABSENT, change.after)
        return Change(self.path, Kind.DELETE, change.before, ABSENT)


def fill_in_sides(chain: list[FileStep], first: Side, last: Side) -> None:
    """Fill in one file's unknown sides, given what it was before and after all of its touches."""
    chain[0].before, chain[-1].after = _either(chain[0].before, first), _either(chain[-1].after, last)
    for one, other in pairwise(chain):
        one.after, other.before = _either(one.after, other.before), _either(other.before, one.after)
        if not one.after.known and _is_fully_recorded(one):
            one.after = other.before = _forwards(one.before, one.recorded_change())
    for one, other in reversed(list(pairwise(chain))):
        if not other.before.known and _is_fully_recorded(other):
            one.after = other.before = _backwards(other.recorded_change(), other.after)
    run: list[FileStep] = []
    for touch in chain:
        ours = touch.call is not None and not touch.shared
        run = [*run, touch] if ours and (run or touch.before.known) else []
        if run and touch.after.known:
            if len(run) > 1:
                _give_to_first(run)
            run = []


def _give_to_first(run: list[FileStep]) -> None:
    """What lay between these is lost, so the first takes the change of all.

    Without modes, since those would let it pass for a step's own snapshots and replace them in the archive.
    """
    before, after = (structs.replace(side, mode=None) for side in (run[0].before, run[-1].after))
    for touch in run:
        touch.before, touch.after = before if touch is run[0] else after, after


def _either(side: Side, otherwise: Side) -> Side:
    return side if side.known else otherwise


def _is_fully_recorded(touch: FileStep) -> bool:
    return bool(touch.said) and not touch.with_command and not touch.shared


def _forwards(before: Side, recorded: Change) -> Side:
    if recorded.after.known or not before.whole:
        return recorded.after
    nets = net_changes([Change(recorded.path, Kind.CREATE, ABSENT, before), recorded])
    return structs.replace(nets[0].change.after, mode=None) if len(nets) == 1 else UNKNOWN


def _backwards(recorded: Change, after: Side) -> Side:
    if recorded.before.known or not after.whole:
        return UNKNOWN if recorded.before.absent and recorded.doubts else recorded.before
    nets = net_changes([recorded, Change(recorded.path, Kind.DELETE, after, ABSENT)])
    return structs.replace(nets[0].change.before, mode=None) if len(nets) == 1 else UNKNOWN


def change_of(touch: FileStep) -> Change:
    recorded = touch.recorded_change()
    before, after = (UNKNOWN, UNKNOWN) if touch.shared else (touch.before, touch.after)
    if before.absent and not recorded.before.absent and _is_fully_recorded(touch):
        before = UNKNOWN  # the tool found it there, so it was only too large for the snapshot
    doubts = [] if before.known else [*recorded.doubts, *[Doubt.ENCODING] * touch.garbled]
    before, after = _in_one_form(_either(before, recorded.before), _either(after, recorded.after), touch)
    if after.absent and before.whole and before.mode is None and not doubts:
        doubts.append(Doubt.ENCODING)  # a BOM would be gone, with no file left to show it
    kind = kind_between(before, after)
    hunks: tuple[Hunk, ...] | None = None if before.known and after.known else recorded.hunks
    if touch.with_command and touch.tracked and before.known:
        hunks = None  # they may be only part of the change, and the earlier file can be offered whole
    normalised = recorded.normalised and hunks is not None
    return Change(touch.path, kind, before, after, hunks, normalised, doubts=tuple(dict.fromkeys(doubts)))


def _in_one_form(before: Side, after: Side, touch: FileStep) -> tuple[Side, Side]:
    """Keep a difference between two records from passing for a difference between two files."""
    if not (before.content is after.content is Content.BYTES):
        return before, after
    if before.mode is None and after.data.startswith(lines.BOM):
        before = Side.of(lines.BOM + before.data.removeprefix(lines.BOM))
    elif after.mode is None and before.data.startswith(lines.BOM):
        after = Side.of(lines.BOM + after.data.removeprefix(lines.BOM))
    # `edit` keeps line ends. But a first snapshot is the project's own blob, which git may have converted.
    by_edit = touch.call is not None and touch.call.name == "edit" and not touch.with_command
    if by_edit and b"\r" not in before.data and 0 < after.data.count(b"\r\n") == after.data.count(b"\n"):
        before = Side(Content.TEXT, lines.normalise(before.data), before.mode)
    return before, after


class RelatedWork(NamedTuple):
    named: set[str]  # by their edit tools
    seen: set[str]  # changed while their commands ran


class RelatedSessions:
    def __init__(self, storage: Storage, header: Header) -> None:
        self._storage, self._header = storage, header

    def during(self, step: Step, root: str | None) -> RelatedWork:
        claims = RelatedWork(set(), set())
        if step.start is None or not (self._header.parent or step.delegates):
            return claims
        start, end, directory = step.start, step.end or float("inf"), self._header.directory
        for session, entries in self._family.items():
            messages = [
                self._storage.load(session, entry)
                for entry, following in zip(entries, [*entries[1:], None], strict=False)
                if entry.time and entry.time <= end and not (following and (following.time or 0) < start)
            ]
            steps = [theirs for theirs in steps_of(messages) if (theirs.end or start) >= start]
            for call in (call for theirs in steps for call in theirs.calls):
                if not call.failed and (call.start or 0) <= end and (call.end or start) >= start:
                    claims.named.update(paths.absolute(name, directory) for name in call.named_files)
            if busy := [each for each in steps if each.delegates or any(c.may_write for c in each.calls)]:
                claims.seen.update(path for theirs in busy for path in theirs.listed)
                # Only a summary has the old name of a moved file.
                items = (item for message in messages for item in summary_items(message, root).items())
                claims.seen.update(path for path, item in items if item.get("status") == "deleted")
        return claims

    @cached_property
    def _family(self) -> dict[str, list[Entry]]:
        return {name: self._storage.entries(name) for name in self._storage.family(self._header)}
