"""Finds where an edit's hunks are in a file that may have changed since. An uncertain match is rejected."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from session_browser.diff.lines import CONTEXT, untab
from session_browser.domain.changes import Hunk

# A twin this far from a hunk that sits at its recorded line could only be the original if exactly that
# many lines had come or gone above it.
_FAR = 40
_NEARBY = 20


class Finding(Enum):
    FOUND = auto()
    CHANGED = auto()  # its surroundings are there, with other lines between them
    UNDONE = auto()  # the earlier lines are there instead
    AMBIGUOUS = auto()
    MISSING = auto()


class Place(NamedTuple):
    finding: Finding
    hunk: Hunk
    start: int = 0  # of the lines that stand where the hunk's new side was, context included
    end: int = 0


def margins(hunk: Hunk) -> tuple[int, int]:
    """How many context lines lead and trail."""
    changed = [index for index, line in enumerate(hunk.lines) if line[:1] != b" "]
    return (changed[0], len(hunk.lines) - 1 - changed[-1]) if changed else (0, 0)


def locate(lines: list[bytes], hunks: Sequence[Hunk]) -> list[Place]:
    """A place for each hunk; one whose context has changed is placed piece by piece."""
    file = _File(lines)
    unmoved = all(hunk.new_start in file.matches(hunk) for hunk in hunks)
    claimed = {hunk.new_start for hunk in hunks} if unmoved else set()
    places: list[Place] = []
    for hunk in hunks:
        matches = file.matches(hunk)
        twins = [at for at in matches if at not in claimed]
        if unmoved and hunk.new_start is not None and all(abs(at - hunk.new_start) >= _FAR for at in twins):
            places.append(Place(Finding.FOUND, hunk, hunk.new_start, hunk.new_start + len(hunk.new)))
        elif matches or hunk.new_start is None:
            places.append(file.place(hunk, trimmed=False))
        else:
            places += file.pieces(hunk)
    return _without_overlaps(places)


def _without_overlaps(places: list[Place]) -> list[Place]:
    checked, end = [], 0
    for place in places:
        if place.finding in (Finding.FOUND, Finding.CHANGED):
            lead, trail = margins(place.hunk)
            if place.start + lead < end:
                place = Place(Finding.AMBIGUOUS, place.hunk)
            end = max(end, place.end - trail)
        checked.append(place)
    return checked


def _pieces(hunk: Hunk) -> Iterator[Hunk]:
    """One hunk for each run of changed lines, with a single line of context, as git's merge would need."""
    lines, at = hunk.lines, 0
    while at < len(lines):
        if lines[at][:1] == b" ":
            at += 1
            continue
        first = max(0, at - 1)
        while at < len(lines) and lines[at][:1] != b" ":
            at += 1
        above = Hunk(None, None, lines[:first])
        yield Hunk(
            (hunk.old_start or 0) + len(above.old),
            (hunk.new_start or 0) + len(above.new),
            lines[first : at + 1],
            tuple(index - first for index in hunk.vague if first <= index <= at),
        )


class _File:
    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines
        self._where: dict[bytes, list[int]] = defaultdict(list)
        for index, line in enumerate(lines):
            self._where[untab(line)].append(index)

    def matches(self, hunk: Hunk, without: bytes = b"-") -> list[int]:
        """Every start at which one side of the hunk stands whole."""
        side = [(line[1:], at in hunk.vague) for at, line in enumerate(hunk.lines) if line[:1] != without]
        if not side:
            return [] if self._lines else [0]
        lead, trail = margins(hunk)
        # A real diff lacks context only at an end of the file.
        at_top = hunk.new_start == 0 and not lead
        at_bottom = hunk.new_start is not None and not trail and (lead > 0 or at_top)
        last = len(self._lines) - len(side)
        return [
            start
            for start in self._where.get(untab(side[0][0]), ())
            if start <= last
            and not (at_top and start > 0)
            and not (at_bottom and start < last)
            and all(
                found == wanted or (vague and untab(found) == wanted)
                for found, (wanted, vague) in zip(self._lines[start : start + len(side)], side, strict=True)
            )
        ]

    def place(self, hunk: Hunk, trimmed: bool) -> Place:
        matches = self.matches(hunk)
        if len(matches) == 1 and self._is_certain(hunk, matches[0], trimmed):
            return Place(Finding.FOUND, hunk, matches[0], matches[0] + len(hunk.new))
        if matches:
            return Place(Finding.AMBIGUOUS, hunk)
        return Place(Finding.UNDONE, hunk) if self._is_undone(hunk) else self._between_context(hunk)

    def _is_undone(self, hunk: Hunk) -> bool:
        """Whether the earlier lines are back. A wrong yes would report a revert that did nothing."""
        enclosed = hunk.new_start is not None or all(margins(hunk)) or hunk.old == self._lines
        matches = self.matches(hunk, without=b"+")
        if not enclosed or not hunk.old or len(matches) != 1:
            return False
        start, end = matches[0], matches[0] + len(hunk.old)
        recorded = start if hunk.new_start is None else hunk.new_start
        top, bottom = min(start, recorded), max(end, recorded + len(hunk.new))
        around = self._lines[max(0, top - _NEARBY) : start] + self._lines[end : bottom + _NEARBY]
        added = {untab(line[1:]) for line in hunk.lines if line[:1] == b"+"}
        if not added.isdisjoint(map(untab, around)):
            return False
        return start == hunk.old_start or self._is_unique(hunk.old, start, hunk.new_start)

    def _is_certain(self, hunk: Hunk, start: int, trimmed: bool) -> bool:
        """Whether the only match is the hunk itself, and not a twin of lines that have changed since."""
        if start == hunk.new_start and not trimmed:
            return True
        return self._is_unique(hunk.new, start, hunk.new_start) and not self._can_slide(hunk, start)

    def _can_slide(self, hunk: Hunk, start: int) -> bool:
        """Whether the line above the change may be a later copy, with the true one further up."""
        lead = margins(hunk)[0]
        shift = 0 if hunk.new_start is None else start - hunk.new_start
        top = max(0, start - CONTEXT - min(max(shift, 0), _NEARBY))
        above = map(untab, self._lines[top : start + lead - 1])  # an iterator, so `in` keeps their order
        return lead > 0 and all(untab(line) in above for line in hunk.new[:lead])

    def pieces(self, hunk: Hunk) -> list[Place]:
        """Place each run of changed lines alone, unless the rest of the hunk shows that it was moved."""
        landmarks = [
            ((hunk.new_start or 0) + offset, found[0])
            for offset, line in enumerate(hunk.new)
            if line.strip() and len(found := self._where[untab(line)]) == 1
        ]
        places = [self.place(piece, trimmed=True) for piece in _pieces(hunk)]
        return [
            Place(Finding.AMBIGUOUS, place.hunk)
            if place.finding is Finding.FOUND
            and any((was < (place.hunk.new_start or 0)) != (now < place.start) for was, now in landmarks)
            else place
            for place in places
        ]

    def _is_unique(self, side: list[bytes], start: int, recorded: int | None) -> bool:
        """Whether a line is the file's only one of its kind, and nothing near the recorded place is alike."""
        distinct = [(offset, untab(line)) for offset, line in enumerate(side) if line.strip()]
        if not any(len(self._where[line]) == 1 for _, line in distinct):
            return False
        if recorded is None:
            return True
        reach = 2 * abs(start - recorded) + _NEARBY
        similarity = Counter(at - offset for offset, line in distinct for at in self._where[line])
        return not any(
            other != start and abs(other - recorded) <= reach and 2 * shared > len(distinct)
            for other, shared in similarity.items()
        )

    def _between_context(self, hunk: Hunk) -> Place:
        """Where the hunk was, so that a person can choose between what is there and the earlier lines."""
        lead, trail = margins(hunk)
        if hunk.new_start is None and not (lead and trail):
            return Place(Finding.MISSING, hunk)
        starts = self._context(hunk, range(lead)) if lead else [0]
        below = range(len(hunk.lines) - trail, len(hunk.lines))
        ends = [at + trail for at in self._context(hunk, below)] if trail else [len(self._lines)]
        longest = len(hunk.new) + _NEARBY
        pairs = [(a, b) for a in starts[:_FAR] for b in ends[:_FAR] if lead + trail <= b - a <= longest]
        if len(pairs) != 1 or max(len(starts), len(ends)) > _FAR:
            return Place(Finding.MISSING, hunk)
        return Place(Finding.CHANGED, hunk, *pairs[0])

    def _context(self, hunk: Hunk, indexes: range) -> list[int]:
        vague = tuple(index - indexes.start for index in hunk.vague if index in indexes)
        return self.matches(Hunk(None, None, hunk.lines[indexes.start : indexes.stop], vague))
