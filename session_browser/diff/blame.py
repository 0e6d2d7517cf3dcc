"""Works out which change wrote each line of a file, by undoing its changes newest first."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from session_browser.diff.lines import normalise, spans, split
from session_browser.diff.locate import Finding, locate, margins
from session_browser.diff.net import hunks_of, is_binary
from session_browser.domain.changes import Change, Hunk


class _TraceResult(NamedTuple):
    """Lines that one part of a change wrote, and what stood at `at` before it."""

    written: list[int]
    at: int
    earlier: list[bytes]


def _lines(data: bytes) -> list[bytes]:
    """Line ends and a final newline are no reason to credit a line to someone else."""
    return [line.removesuffix(b"\n") + b"\n" for line in split(normalise(data))]


def _alignment(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """Where each line of `old` that survives is in `new`."""
    aligned: dict[int, int] = {}
    at = shift = 0
    for span in spans(b"".join(old), b"".join(new)):
        aligned.update((index, index + shift) for index in range(at, span.old_start))
        at, shift = span.old_end, span.new_end - span.old_end
    aligned.update((index, index + shift) for index in range(at, len(old)))
    return aligned


class LineTracer:
    """Lines that a change does not account for stay in place, for an older change to claim."""

    def __init__(self, data: bytes) -> None:
        self._lines = _lines(data)
        self._origins: list[int | None] = list(range(len(self._lines)))  # each line's index in the file

    @property
    def done(self) -> bool:
        return all(origin is None for origin in self._origins)

    def holds(self, change: Change) -> bool:
        """Whether every line that a change added is in the file."""
        added = {
            line
            for hunk in hunks_of(change)
            for raw in hunk.lines
            if raw[:1] == b"+"
            for line in _lines(raw[1:])
        }
        removed = {line for hunk in hunks_of(change) for line in _lines(b"".join(hunk.old))}
        distinct = {line for line in added - removed if line.strip()}
        return bool(distinct) and distinct <= set(self._lines)

    def undo(self, change: Change) -> list[int]:
        """Take off the next older change, and give the indexes of the file's lines that it wrote."""
        if is_binary(change) or change.after.absent:
            return []
        whole = change.after.whole and (change.before.known or change.hunks is None)
        peels = list(self._whole(change) if whole else self._hunks(change))
        written = {index for peel in peels for index in peel.written}
        claimed = [origin for index in sorted(written) if (origin := self._origins[index]) is not None]
        inserts = {peel.at: peel.earlier for peel in peels}
        rebuilt: list[tuple[bytes, int | None]] = []
        for index in range(len(self._lines) + 1):
            rebuilt += [(line, None) for line in inserts.get(index, ())]
            if index < len(self._lines) and index not in written:
                rebuilt.append((self._lines[index], self._origins[index]))
        self._lines, self._origins = [line for line, _ in rebuilt], [origin for _, origin in rebuilt]
        return claimed

    def _whole(self, change: Change) -> Iterator[_TraceResult]:
        before, after = _lines(change.before.data), _lines(change.after.data)
        here = _alignment(after, self._lines) | {-1: -1, len(after): len(self._lines)}
        for span in spans(b"".join(before), b"".join(after)):
            written = [here[index] for index in range(span.new_start, span.new_end) if index in here]
            earlier = before[span.old_start : span.old_end]
            whole_run = len(written) == span.new_end - span.new_start
            # A stray blank line that happens to align is no evidence of who wrote it.
            if written and (whole_run or any(self._lines[index].strip() for index in written)):
                yield _TraceResult(written, written[0], earlier)
            elif whole_run and here.get(span.new_start - 1, -2) + 1 == here.get(span.new_start):
                yield _TraceResult([], here[span.new_start], earlier)

    def _hunks(self, change: Change) -> Iterator[_TraceResult]:
        hunks = [
            Hunk(
                h.old_start,
                h.new_start,
                tuple(line[:1] + (_lines(line[1:]) or [b"\n"])[0] for line in h.lines),
                h.vague,
            )
            for h in change.hunks or ()
        ]
        for place in locate(self._lines, hunks):
            if place.finding is Finding.FOUND:
                yield from _exactly(place.hunk, place.start)
            elif place.finding is not Finding.UNDONE:
                lead, trail = margins(place.hunk)
                inside = place.finding is Finding.CHANGED
                yield from self._survivors(
                    place.hunk, range(place.start + lead, place.end - trail) if inside else None
                )

    def _survivors(self, hunk: Hunk, region: range | None) -> Iterator[_TraceResult]:
        """Of a hunk that was changed again: its lines that still stand, where there is no other like them."""
        added = {line[1:] for line in hunk.lines if line[:1] == b"+" and line[1:].strip()} - set(hunk.old)
        region = range(len(self._lines)) if region is None else region
        uses = Counter(self._lines[index] for index in region)
        if written := [i for i in region if self._lines[i] in added and uses[self._lines[i]] == 1]:
            yield _TraceResult(written, written[0], [])


def _exactly(hunk: Hunk, at: int) -> Iterator[_TraceResult]:
    peel = None
    for line in (*hunk.lines, b" "):
        if line[:1] == b" ":
            if peel is not None:
                yield peel
            peel = None
        else:
            peel = peel or _TraceResult([], at, [])
            if line[:1] == b"+":
                peel.written.append(at)
            else:
                peel.earlier.append(line[1:])
        at += line[:1] != b"-"
