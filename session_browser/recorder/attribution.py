"""Decides whose each recorded change is: a tool call's, the turn's though unexplained, or nobody's."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from session_browser.diff.net import same
from session_browser.diff.reverse import like, reverse
from session_browser.domain import paths
from session_browser.domain.changes import UNKNOWN, Change, Content, Side
from session_browser.domain.messages import Action, Effects
from session_browser.recorder.compare import Comparer, Delta, Version, with_renames
from session_browser.recorder.snapshots import Entry
from session_browser.recorder.spool import AFTER, BEFORE, EDITS, PROMPT, RUNS, STOP, Event
from session_browser.recorder.turn_matching import SAME_WORDS, Stretch
from session_browser.store.recorded import Call, EditRow, Prompt

# Fits a transcript's own edits of a file between two snapshots, with no snapshot around each call.


class Link(NamedTuple):
    edit: int  # an index into the told edits
    told: bool  # False for what else happened before that edit, or after the last
    before: Side
    after: Side


def chain(start: Side, end: Side, told: list[Change]) -> list[Link]:
    """Steps that lead from `start` to `end` without a gap, so that their sum is exact and counted once.

    It works backwards. An edit whose earlier content cannot be worked out takes in all that came before it.
    """
    links, now = [], end
    for index, edit in reversed(list(enumerate(told))):
        after = _in_bytes(edit.after, now, start) or now
        if after != now:
            links.append(Link(index + 1, False, after, now))
        before = _before(edit, after, start)
        if before is None or (index == 0 and same(start, before)):
            return [Link(index, True, start, after), *reversed(links)]
        links.append(Link(index, True, before, after))
        now = before
    return [Link(0, False, start, now), *reversed(links)]


def _in_bytes(side: Side, near: Side, far: Side) -> Side | None:
    """A side with the line ends and mode that the versions around it show."""
    if not side.whole:
        return side if side.absent else None
    if same(side, near):
        return near
    model = near if near.whole else far
    return Side.of(like(side.data, model.data) if side.content is Content.TEXT else side.data, model.mode)


def _before(edit: Change, after: Side, start: Side) -> Side | None:
    if edit.before.known:
        return _in_bytes(edit.before, after, start)
    if edit.hunks and after.whole and (reversal := reverse(edit, after.data)).clean:
        return Side.of(reversal.result(), after.mode)
    return None


# Lays a transcript's tool calls along a session's snapshots.


@dataclass
class Window:
    """A call with a snapshot on either side. Bounds are indexes of events."""

    key: str
    first: int
    last: int


@dataclass
class Interval:
    """From one snapshot to the next."""

    first: int
    last: int
    stretch: Stretch | None  # None between turns, and after the last that was seen of one
    windows: list[Window] = field(default_factory=list)  # the first to close comes first
    loose: list[Call] = field(default_factory=list)  # calls that ran here without a window


class Timeline:
    def __init__(self, events: list[Event], stretches: list[Stretch]) -> None:
        self.events, self.stretches = events, stretches
        self._firsts = [stretch.first for stretch in stretches]
        self._starts, self._ends = (
            {e.call: index for index, e in enumerate(events) if e.call and e.tree and e.kind == kind}
            for kind in (BEFORE, AFTER)
        )
        self.windows = {
            key: Window(key, self._starts[key], last)
            for key, last in self._ends.items()
            if self._starts.get(key, last) < last
        }
        # A snapshot at a call that has no id tells nothing apart, unless it is the last of its stretch.
        lasts = {stretch.last for stretch in stretches}
        marks = [
            index
            for index, event in enumerate(events)
            if event.tree and (event.call or event.kind not in (BEFORE, AFTER) or index in lasts)
        ]
        self.intervals = [Interval(first, last, self._around(first, last)) for first, last in pairwise(marks)]
        self._place = {index: place for place, index in enumerate(marks)}
        for window in sorted(self.windows.values(), key=lambda window: window.last):
            for interval in self.intervals[self._place[window.first] : self._place[window.last]]:
                interval.windows.append(window)

    def is_open(self, key: str) -> bool:
        """Whether a call was seen to start, but not to end."""
        return key in self._starts and key not in self._ends

    def latest_stretch(self, index: int) -> Stretch | None:
        at = bisect_right(self._firsts, index)
        return self.stretches[at - 1] if at else None

    def _around(self, first: int, last: int) -> Stretch | None:
        stretch = self.latest_stretch(first)
        return stretch if stretch and last <= stretch.last else None

    def place_loose(self, turn_id: int, calls: list[Call], prompts: list[Prompt]) -> None:
        """Find the interval of each of a turn's calls that has no window, from its neighbours that do."""
        own = [stretch for stretch in self.stretches if stretch.turn_id == turn_id]
        if not own:
            return
        free = [i for i in self.intervals if i.stretch and i.stretch.turn_id == turn_id and not i.windows]
        opening = own[0].opening
        timed = any(p.turn_id == turn_id and abs((p.time or 0) - opening.time) <= SAME_WORDS for p in prompts)
        # Where the start was not seen, a call may have run before the first snapshot.
        lower = own[0].first if opening.kind == PROMPT and opening.tree else len(self.events)
        uppers, upper = [], len(self.events)
        for call in reversed(calls):
            uppers.append(upper := self._starts.get(call.key, upper))
        for call, upper in zip(calls, reversed(uppers), strict=True):
            if call.key in self.windows:
                lower = self.windows[call.key].last
            elif fit := next((i for i in free if self._fits(call, i, lower, upper, timed)), None):
                fit.loose.append(call)
                lower = fit.first

    def _fits(self, call: Call, interval: Interval, lower: int, upper: int, timed: bool) -> bool:
        if call.key in self._starts or call.key in self._ends:
            return interval.first == self._starts.get(call.key) or interval.last == self._ends.get(call.key)
        if interval.first < lower or interval.last > upper:
            return False
        end = self.events[interval.last]
        if timed:
            return (call.time or 0) + (call.tool.duration_ms or 0) <= end.time
        return end.kind == STOP or interval.last == upper


class Owner(NamedTuple):
    session_id: int
    turn_id: int
    call: str
    explained: bool = True


@dataclass(eq=False)
class Attributed:
    owner: Owner
    delta: Delta
    step: tuple[int, int]  # the event that ends its interval, and its place within that
    time: int


class Attribution:
    """Paths are relative to the recorded project. `told` has the transcript's edits, by call and path."""

    def __init__(
        self,
        session_id: int,
        timeline: Timeline,
        comparer: Comparer,
        calls: dict[str, Call],
        told: dict[str, dict[str, EditRow]],
        load: Callable[[EditRow], Change],
    ) -> None:
        self.covered: set[EditRow] = set()  # the transcript's edits that recorded ones account for
        self.waiting = False  # for a turn or a call that the archive lacks
        self._session_id, self._timeline, self._events = session_id, timeline, timeline.events
        self._comparer, self._calls, self._told, self._load = comparer, calls, told, load
        self._found: list[Attributed] = []
        self._latest: dict[str, Attributed] = {}
        self._keys: set[tuple[str, str]] = set()
        for interval in timeline.intervals:
            if interval.windows or interval.stretch:
                self._attribute(interval)

    def edits(self) -> Iterator[Attributed]:
        """In the order they were made."""
        real = (each for each in self._found if not _is_nothing(each.delta))
        ordered = sorted(real, key=lambda each: (each.step, each.owner))
        for (step, owner), group in groupby(ordered, key=lambda each: (each.step, each.owner)):
            members = list(group)
            for delta in with_renames([each.delta for each in members]):
                yield Attributed(owner, delta, step, members[0].time)

    def _attribute(self, interval: Interval) -> None:
        before, after = (self._events[index].tree or "" for index in (interval.first, interval.last))
        deltas = {delta.path: delta for delta in self._comparer.deltas(before, after)}
        if interval.windows:
            for delta in deltas.values():
                self._in_windows(interval, delta)
            return
        told: dict[str, list[tuple[int, EditRow]]] = defaultdict(list)
        for place, call in enumerate(interval.loose):
            for path, row in self._told.get(call.key, {}).items():
                told[path].append((place, row))
        for path in sorted(told.keys() - deltas.keys()):  # written, and then put back or removed
            if (version := self._comparer.find(after, path)) != UNKNOWN and not paths.is_absolute(path):
                deltas[path] = Delta(path, version, version)
        for path, delta in deltas.items():
            self._without_windows(interval, delta, told[path])

    def _in_windows(self, interval: Interval, delta: Delta) -> None:
        windows = interval.windows
        told = [row for window in windows if (row := self._told.get(window.key, {}).get(delta.path))]
        if told and UNKNOWN in (delta.before, delta.after):
            return  # the transcript knows at least as much
        chosen = next((window for window in windows if self._names(window, delta.path)), None)
        chosen = chosen or next((window for window in windows if self._runs(window)), None)
        owner = self._owner(chosen.key, chosen.first) if chosen else self._nobody(interval, 0)
        if owner is not None:
            self.covered.update(told)
            self._add(owner, delta, interval, 0)

    def _names(self, window: Window, path: str) -> bool:
        event = self._events[window.first]
        if event.tool != EDITS:
            return False
        # The transcript also knows the folder that a patch's paths start from.
        spellings = set(self._told.get(window.key, ()))
        for name in (event.path, *event.paths):
            if name and "\0" not in name:
                named = paths.absolute(name, event.cwd)
                resolved = paths.relative(os.path.realpath(named), os.path.realpath(event.root))
                spellings |= {paths.relative(named, event.root), resolved}
        return path in spellings

    def _runs(self, window: Window) -> bool:
        call = self._calls.get(window.key)
        return may_write(call) if call else self._events[window.first].tool == RUNS

    def _without_windows(self, interval: Interval, delta: Delta, told: list[tuple[int, EditRow]]) -> None:
        """Call number n has slot 2n + 1, and whatever came just before it has slot 2n."""
        if not told:
            self._add_remainder(interval, delta, range(len(interval.loose)), set())
            return
        start, end = self._comparer.side(delta.before), self._comparer.side(delta.after)
        if not (start.known and end.known):
            return
        places = [place for place, _ in told]
        bounds, used = [-1, *places, len(interval.loose)], set(places)
        self.covered.update(row for _, row in told)
        for link in chain(start, end, [self._load(row) for _, row in told]):
            step = Delta(delta.path, link.before, link.after)
            if link.told:
                place = places[link.edit]
                self._add(_owner_of(interval.loose[place]), step, interval, 2 * place + 1)
            else:
                self._add_remainder(interval, step, range(bounds[link.edit] + 1, bounds[link.edit + 1]), used)

    def _add_remainder(self, interval: Interval, delta: Delta, between: range, used: set[int]) -> None:
        commands = [place for place, call in enumerate(interval.loose) if may_write(call)]
        fitting = [place for place in commands if place in between]
        slot = 2 * fitting[-1] + 1 if fitting else 2 * between.start
        place = next(
            reversed(fitting or [place for place in commands if place not in used] or commands), None
        )
        owner = self._nobody(interval, slot) if place is None else _owner_of(interval.loose[place])
        if owner is not None:
            self._add(owner, delta, interval, slot)

    def _owner(self, key: str, index: int) -> Owner | None:
        if key in self._calls:
            return _owner_of(self._calls[key])
        self.waiting = True
        stretch = self._timeline.latest_stretch(index)
        return Owner(self._session_id, stretch.turn_id, key) if stretch and stretch.turn_id else None

    def _nobody(self, interval: Interval, slot: int) -> Owner | None:
        if interval.stretch is None:
            return None
        if interval.stretch.turn_id is None:
            self.waiting = True
            return None
        key = f"unexplained:{self._events[interval.last].time}:{slot}"
        return Owner(self._session_id, interval.stretch.turn_id, key, explained=False)

    def _add(self, owner: Owner, delta: Delta, interval: Interval, slot: int) -> None:
        step, time = (interval.last, slot), self._time(interval, slot)
        latest = self._latest.get(delta.path)
        # Parallel calls cut a window into several intervals.
        if latest and interval.windows and latest.owner == owner and _same(latest.delta.after, delta.before):
            latest.delta, latest.step, latest.time = delta._replace(before=latest.delta.before), step, time
            return
        if (owner.call, delta.path) in self._keys:
            owner = owner._replace(call=f"{owner.call}:{time}")
        self._keys.add((owner.call, delta.path))
        self._latest[delta.path] = Attributed(owner, delta, step, time)
        self._found.append(self._latest[delta.path])

    def _time(self, interval: Interval, slot: int) -> int:
        """Rises with the slot, since only the clock orders a subagent's edits among its parent's."""
        start, end = (self._events[index].time for index in (interval.first, interval.last))
        if not interval.loose:
            return end
        began = max([start, *(call.time or 0 for call in interval.loose[: (slot + 1) // 2])])
        return min(began, end - 2 * len(interval.loose)) + slot


def may_write(call: Call) -> bool:
    """Whether it is a command, and neither one that was refused nor one that can only read."""
    return call.tool.action is not Action.EDIT and call.tool.effects is not Effects.NONE


def _owner_of(call: Call) -> Owner:
    return Owner(call.session_id, call.turn_id, call.key)


def _same(one: Version, other: Version) -> bool:
    if isinstance(one, Entry) and isinstance(other, Entry):
        return (one.content, one.mode) == (other.content, other.mode)
    return one == other


def _is_nothing(delta: Delta) -> bool:
    return delta.before != UNKNOWN and _same(delta.before, delta.after)
