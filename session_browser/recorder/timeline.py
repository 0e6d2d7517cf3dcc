"""Lays a transcript's tool calls along a session's snapshots."""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise

from session_browser.recorder.spool import AFTER, BEFORE, PROMPT, STOP, Event
from session_browser.recorder.turn_matching import SAME_WORDS, WorkPeriod
from session_browser.store.recorded import Call, Prompt


@dataclass
class CallSpan:
    """A call with a snapshot on either side. Bounds are indexes of events."""

    key: str
    first: int
    last: int


@dataclass
class Interval:
    """From one snapshot to the next."""

    first: int
    last: int
    period: WorkPeriod | None  # None between turns, and after the last that was seen of one
    spans: list[CallSpan] = field(default_factory=list)  # the first to close comes first
    unseen: list[Call] = field(default_factory=list)  # calls that ran here without a span


class Timeline:
    def __init__(self, events: list[Event], periods: list[WorkPeriod]) -> None:
        self.events, self.periods = events, periods
        self._firsts = [period.first for period in periods]
        self._starts, self._ends = (
            {e.call: index for index, e in enumerate(events) if e.call and e.tree and e.kind == kind}
            for kind in (BEFORE, AFTER)
        )
        self.spans = {
            key: CallSpan(key, self._starts[key], last)
            for key, last in self._ends.items()
            if self._starts.get(key, last) < last
        }
        # A snapshot at a call that has no id tells nothing apart, unless it is the last of its period.
        lasts = {period.last for period in periods}
        marks = [
            index
            for index, event in enumerate(events)
            if event.tree and (event.call or event.kind not in (BEFORE, AFTER) or index in lasts)
        ]
        self.intervals = [Interval(first, last, self._around(first, last)) for first, last in pairwise(marks)]
        self._place = {index: place for place, index in enumerate(marks)}
        for span in sorted(self.spans.values(), key=lambda span: span.last):
            for interval in self.intervals[self._place[span.first] : self._place[span.last]]:
                interval.spans.append(span)

    def is_open(self, key: str) -> bool:
        """Whether a call was seen to start, but not to end."""
        return key in self._starts and key not in self._ends

    def latest_period(self, index: int) -> WorkPeriod | None:
        at = bisect_right(self._firsts, index)
        return self.periods[at - 1] if at else None

    def _around(self, first: int, last: int) -> WorkPeriod | None:
        period = self.latest_period(first)
        return period if period and last <= period.last else None

    def place_unseen(self, turn_id: int, calls: list[Call], prompts: list[Prompt]) -> None:
        """Find the interval of each of a turn's calls that has no span, from its neighbours that do."""
        own = [period for period in self.periods if period.turn_id == turn_id]
        if not own:
            return
        free = [i for i in self.intervals if i.period and i.period.turn_id == turn_id and not i.spans]
        opening = own[0].opening
        timed = any(p.turn_id == turn_id and abs((p.time or 0) - opening.time) <= SAME_WORDS for p in prompts)
        # Where the start was not seen, a call may have run before the first snapshot.
        lower = own[0].first if opening.kind == PROMPT and opening.tree else len(self.events)
        uppers, upper = [], len(self.events)
        for call in reversed(calls):
            uppers.append(upper := self._starts.get(call.key, upper))
        for call, upper in zip(calls, reversed(uppers), strict=True):
            if call.key in self.spans:
                lower = self.spans[call.key].last
            elif fit := next((i for i in free if self._fits(call, i, lower, upper, timed)), None):
                fit.unseen.append(call)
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
