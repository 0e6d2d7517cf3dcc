"""Decides whose each recorded change is: a tool call's, the turn's though unexplained, or nobody's."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from session_browser.diff.net import same
from session_browser.diff.reverse import like, reverse
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Side
from session_browser.domain.messages import Action, Effects
from session_browser.recorder.compare import Comparer, Delta, Version, with_renames
from session_browser.recorder.snapshots import Entry
from session_browser.recorder.spool import EDITS, RUNS
from session_browser.recorder.timeline import CallSpan, Interval, Timeline
from session_browser.shell.effects import claim
from session_browser.store.recorded import Call, EditRow

_CLOCK_SLACK = 3000  # some file systems keep times to two seconds


class Link(NamedTuple):
    edit: int  # an index into the reported edits
    reported: bool  # False for what else happened before that edit, or after the last
    before: Side
    after: Side


def chain(start: Side, end: Side, reported: list[Change]) -> list[Link]:
    """Steps that lead from `start` to `end` without a gap, so that their sum is exact and counted once.

    It works backwards. An edit whose earlier content cannot be worked out takes in all that came before it.
    """
    links, now = [], end
    for index, edit in reversed(list(enumerate(reported))):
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
    since: int  # when the snapshot before it was taken

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        before, after = self.delta.before, self.delta.after
        # A move keeps a file's time.
        is_older = (
            before == ABSENT and isinstance(after, Entry) and after.modified < self.since - _CLOCK_SLACK
        )
        return (Doubt.UNEXPLAINED,) * (not self.owner.explained) + (Doubt.MOVED_IN,) * is_older


class Attribution:
    """Paths are relative to the recorded project. `reported` has the transcript's edits, by call and path."""

    def __init__(
        self,
        session_id: int,
        timeline: Timeline,
        comparer: Comparer,
        calls: dict[str, Call],
        reported: dict[str, dict[str, EditRow]],
        load: Callable[[EditRow], Change],
    ) -> None:
        self.covered: set[EditRow] = set()  # the transcript's edits that recorded ones account for
        self.waiting = False  # for a turn or a call that the archive lacks
        self._session_id, self._timeline, self._events = session_id, timeline, timeline.events
        self._comparer, self._calls, self._reported, self._load = comparer, calls, reported, load
        self._found: list[Attributed] = []
        self._latest: dict[str, Attributed] = {}
        self._keys: set[tuple[str, str]] = set()
        for interval in timeline.intervals:
            if interval.spans or interval.period:
                self._attribute(interval)

    def edits(self) -> Iterator[Attributed]:
        """In the order they were made."""
        real = (each for each in self._found if not _is_nothing(each.delta))
        ordered = sorted(real, key=lambda each: (each.step, each.owner))
        for (step, owner), group in groupby(ordered, key=lambda each: (each.step, each.owner)):
            members = list(group)
            for delta in with_renames([each.delta for each in members]):
                yield Attributed(owner, delta, step, members[0].time, members[0].since)

    def _attribute(self, interval: Interval) -> None:
        before, after = (self._events[index].tree or "" for index in (interval.first, interval.last))
        deltas = {delta.path: delta for delta in self._comparer.deltas(before, after)}
        if interval.spans:
            for delta in deltas.values():
                self._in_spans(interval, delta)
            return
        reported: dict[str, list[tuple[int, EditRow]]] = defaultdict(list)
        for place, call in enumerate(interval.unseen):
            for path, row in self._reported.get(call.key, {}).items():
                reported[path].append((place, row))
        for path in sorted(reported.keys() - deltas.keys()):  # written, and then put back or removed
            if (version := self._comparer.find(after, path)) != UNKNOWN and not paths.is_absolute(path):
                deltas[path] = Delta(path, version, version)
        for path, delta in deltas.items():
            self._without_spans(interval, delta, reported[path])

    def _in_spans(self, interval: Interval, delta: Delta) -> None:
        spans = interval.spans
        reported = [row for span in spans if (row := self._reported.get(span.key, {}).get(delta.path))]
        if reported and UNKNOWN in (delta.before, delta.after):
            return  # the transcript knows at least as much
        chosen = next((span for span in spans if self._names(span, delta.path)), None)
        running = (span for span in spans if self._runs(span))
        chosen = chosen or max(
            running, key=lambda span: self._claim(self._calls.get(span.key), interval, delta), default=None
        )
        owner = self._owner(chosen.key, chosen.first) if chosen else self._unexplained(interval, 0)
        if owner is not None:
            self.covered.update(reported)
            self._add(owner, delta, interval, 0)

    def _names(self, span: CallSpan, path: str) -> bool:
        event = self._events[span.first]
        if event.tool != EDITS:
            return False
        # The transcript also knows the folder that a patch's paths start from.
        spellings = set(self._reported.get(span.key, ()))
        for name in (event.path, *event.paths):
            if name and "\0" not in name:
                named = paths.absolute(name, event.cwd)
                resolved = paths.relative(os.path.realpath(named), os.path.realpath(event.root))
                spellings |= {paths.relative(named, event.root), resolved}
        return path in spellings

    def _claim(self, call: Call | None, interval: Interval, delta: Delta) -> int:
        return claim(call.tool if call else None, self._events[interval.first].root, delta.path)

    def _runs(self, span: CallSpan) -> bool:
        call = self._calls.get(span.key)
        return may_write(call) if call else self._events[span.first].tool == RUNS

    def _without_spans(self, interval: Interval, delta: Delta, reported: list[tuple[int, EditRow]]) -> None:
        """Call number n has slot 2n + 1, and whatever came just before it has slot 2n."""
        if not reported:
            self._add_remainder(interval, delta, range(len(interval.unseen)), set())
            return
        start, end = self._comparer.side(delta.before), self._comparer.side(delta.after)
        if not (start.known and end.known):
            return
        places = [place for place, _ in reported]
        bounds, used = [-1, *places, len(interval.unseen)], set(places)
        self.covered.update(row for _, row in reported)
        for link in chain(start, end, [self._load(row) for _, row in reported]):
            step = Delta(delta.path, link.before, link.after)
            if link.reported:
                place = places[link.edit]
                self._add(_owner_of(interval.unseen[place]), step, interval, 2 * place + 1)
            else:
                self._add_remainder(interval, step, range(bounds[link.edit] + 1, bounds[link.edit + 1]), used)

    def _add_remainder(self, interval: Interval, delta: Delta, between: range, used: set[int]) -> None:
        commands = [place for place, call in enumerate(interval.unseen) if may_write(call)]
        claims = {place: self._claim(interval.unseen[place], interval, delta) for place in commands}
        commands = [place for place in commands if claims[place] or not any(claims.values())]
        fitting = [place for place in commands if place in between]
        slot = 2 * fitting[-1] + 1 if fitting else 2 * between.start
        place = next(
            reversed(fitting or [place for place in commands if place not in used] or commands), None
        )
        owner = self._unexplained(interval, slot) if place is None else _owner_of(interval.unseen[place])
        if owner is not None:
            self._add(owner, delta, interval, slot)

    def _owner(self, key: str, index: int) -> Owner | None:
        if key in self._calls:
            return _owner_of(self._calls[key])
        self.waiting = True
        period = self._timeline.latest_period(index)
        return Owner(self._session_id, period.turn_id, key) if period and period.turn_id else None

    def _unexplained(self, interval: Interval, slot: int) -> Owner | None:
        if interval.period is None:
            return None
        if interval.period.turn_id is None:
            self.waiting = True
            return None
        key = f"unexplained:{self._events[interval.last].time}:{slot}"
        return Owner(self._session_id, interval.period.turn_id, key, explained=False)

    def _add(self, owner: Owner, delta: Delta, interval: Interval, slot: int) -> None:
        step, time = (interval.last, slot), self._time(interval, slot)
        latest = self._latest.get(delta.path)
        # Parallel calls cut a span into several intervals.
        if latest and interval.spans and latest.owner == owner and _same(latest.delta.after, delta.before):
            latest.delta, latest.step, latest.time = delta._replace(before=latest.delta.before), step, time
            return
        if (owner.call, delta.path) in self._keys:
            owner = owner._replace(call=f"{owner.call}:{time}")
        self._keys.add((owner.call, delta.path))
        self._latest[delta.path] = Attributed(owner, delta, step, time, self._events[interval.first].time)
        self._found.append(self._latest[delta.path])

    def _time(self, interval: Interval, slot: int) -> int:
        """Rises with the slot, since only the clock orders a subagent's edits among its parent's."""
        start, end = (self._events[index].time for index in (interval.first, interval.last))
        if not interval.unseen:
            return end
        began = max([start, *(call.time or 0 for call in interval.unseen[: (slot + 1) // 2])])
        return min(began, end - 2 * len(interval.unseen)) + slot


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
