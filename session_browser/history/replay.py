"""Completes edits from the whole versions around them, and finds what lies between."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from session_browser.diff.apply import applied
from session_browser.diff.lines import is_binary, normalise
from session_browser.diff.net import same
from session_browser.diff.reverse import reverse
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Side
from session_browser.history.entries import Entry, Gap, Source, Version

Event = Entry | Version


@dataclass
class _State:
    side: Side
    start: Event
    since: int
    replayed: list[Entry] = field(default_factory=list)
    incomplete: bool = False


class Replay:
    """Takes the events of one file, under all its names, in time order."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        self._stored = {event: event.change for event in events if isinstance(event, Entry)}
        self._on_older_text: set[Entry] = set()
        self._seen_next: dict[Entry, Event] = {}  # for an edit that was completed backwards, from what

    def run(self) -> list[Gap]:
        self._forwards()
        self._backwards()
        return self._gaps()

    def _forwards(self) -> None:
        latest: dict[str, Side] = {}
        edited: dict[str, Side] = {}
        committed: dict[str, Version] = {}
        for event in self._events:
            if isinstance(event, Version):
                latest[event.path], committed[event.path] = event.side, event
                continue
            name = event.change.old_path
            event.committed = committed.get(name)
            state = latest.get(name, UNKNOWN)
            if event.change.whole or event.change.hunks is None:
                event.change = _with_true_bytes(event.change, state)
            else:
                older = [edited.get(name, UNKNOWN), event.committed.side if event.committed else UNKNOWN]
                self._apply(event, state, older)
            latest[name] = ABSENT
            latest[event.change.path] = edited[event.change.path] = event.change.after

    def _apply(self, entry: Entry, state: Side, older: list[Side]) -> None:
        change = entry.change
        candidates = [change.before] if change.before.known else dict.fromkeys([state, *older])
        for anywhere in (False, True):
            for side in candidates:
                fit = applied(side.without_mode(), change, anywhere=anywhere)
                if fit and (not change.after.known or same(fit[1], change.after)):
                    entry.change = _completed(change, fit[0], change.after if change.after.known else fit[1])
                    if side is not state and not change.before.known:
                        self._on_older_text.add(entry)
                    return

    def _backwards(self) -> None:
        following: dict[str, tuple[Side, Event]] = {}
        for event in reversed(self._events):
            if isinstance(event, Version):
                if event.source in (Source.COMMIT, Source.DISK):
                    following[event.path] = event.side, event
                continue
            change = event.change
            side, source = following.pop(change.path, (UNKNOWN, event))
            if change.after.known:
                side, source = change.after, event
            if not change.whole and change.hunks is not None and side.whole and not is_binary(side.data):
                reversal = reverse(change, side.data)
                if reversal.clean and not reversal.undone:
                    is_placed = Doubt.FRAGMENT in change.doubts or all(
                        h.new_start is not None for h in change.hunks
                    )
                    doubts = [*change.doubts, *reversal.doubts, *[Doubt.POSITION] * (not is_placed)]
                    sides = Side(side.content, reversal.result()), side.without_mode()
                    whole = _completed(change, *sides)
                    event.change = structs.replace(
                        whole, doubts=tuple(each for each in doubts if each is not Doubt.FRAGMENT)
                    )
                    self._seen_next[event] = source
                    if reversal.doubts or (isinstance(source, Version) and source.source is Source.DISK):
                        event.recorded = change
            seen_here = self._stored[event].before.known or event not in self._seen_next
            following[change.old_path] = event.change.before, event if seen_here else source

    def _gaps(self) -> list[Gap]:
        found = []
        states: dict[str, _State] = {}
        for event in self._events:
            name, side = (
                (event.path, event.side)
                if isinstance(event, Version)
                else (event.change.old_path, event.change.before)
            )
            state = states.get(name)
            is_replayed = (
                isinstance(event, Entry)
                and not self._stored[event].before.known
                and event not in self._seen_next
            )
            if state and not is_replayed and state.side.known and side.known and not same(state.side, side):
                end = self._seen_next.get(event, event) if isinstance(event, Entry) else event
                found.append(
                    Gap(
                        name,
                        state.side,
                        side,
                        state.since,
                        end.time,
                        state.start,
                        end,
                        event,
                        state.replayed,
                        state.incomplete,
                    )
                )
            if isinstance(event, Version):
                states[name] = _State(side, event, event.time, incomplete=event.source is Source.LATER_BASE)
                continue
            after = event.change.after
            states[name] = _State(ABSENT, event, event.time)
            if state and is_replayed and not self._stored[event].after.known:
                state.replayed.append(event)
                incomplete = state.incomplete or event in self._on_older_text
                states[event.change.path] = replace(state, side=after, incomplete=incomplete)
            else:
                states[event.change.path] = _State(after, event, event.time)
        return found


def _completed(change: Change, before: Side, after: Side) -> Change:
    # A tool that may have rewritten the line ends leaves only the text known.
    if Doubt.LINE_ENDS in change.doubts and after.whole:
        after = Side(Content.TEXT, normalise(after.data))
    settled = (Doubt.INDENT, Doubt.FRAGMENT, *[Doubt.LINE_ENDS] * (before.content is Content.BYTES))
    doubts = tuple(doubt for doubt in change.doubts if doubt not in settled)
    return structs.replace(change, before=before, after=after, hunks=None, normalised=False, doubts=doubts)


def _with_true_bytes(change: Change, earlier: Side) -> Change:
    """Take line ends from the earlier version where the disk can no longer show them."""
    if not (
        change.before.content is Content.TEXT
        and earlier.content is Content.BYTES
        and same(change.before, earlier)
    ):
        return change
    is_mixed = 0 < earlier.data.count(b"\r\n") < earlier.data.count(b"\n")
    if not (is_mixed or change.after.absent or {Doubt.LINE_ENDS, Doubt.MIXED_ENDS} & {*change.doubts}):
        return change
    doubts = tuple(doubt for doubt in change.doubts if doubt not in (Doubt.LINE_ENDS, Doubt.MIXED_ENDS))
    return structs.replace(
        change, before=earlier if change.after.absent else earlier.without_mode(), doubts=doubts
    )
