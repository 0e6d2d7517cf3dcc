"""Three-way merge of lines, with the same results and the same conflicts as `git merge-file`."""

from collections.abc import Iterator
from typing import NamedTuple

from session_browser.diff.lines import Span, spans, split


class Splice(NamedTuple):
    """Put `lines` in place of our lines `[start, end)`."""

    start: int
    end: int
    lines: list[bytes]
    conflict: bool = False  # we changed those lines too, so `lines` is only their side's offer
    base: bytes | None = None  # of a conflict


def merge(base: bytes, ours: bytes, theirs: bytes) -> list[Splice]:
    """What to change in `ours` so that it also has the changes from `base` to `theirs`."""
    our_lines, their_lines, base_lines = split(ours), split(theirs), split(base)
    splices = []
    our_shift = their_shift = 0
    for start, end, mine, other in _regions(spans(base, ours), spans(base, theirs)):
        our_start, their_start = start + our_shift, start + their_shift
        our_shift = mine[-1].new_end - mine[-1].old_end if mine else our_shift
        their_shift = other[-1].new_end - other[-1].old_end if other else their_shift
        offered = their_lines[their_start : end + their_shift]
        if other and offered != our_lines[our_start : end + our_shift]:
            was = b"".join(base_lines[start:end]) if mine else None
            splices.append(Splice(our_start, end + our_shift, offered, bool(mine), was))
    return splices


def _regions(ours: list[Span], theirs: list[Span]) -> Iterator[tuple[int, int, list[Span], list[Span]]]:
    """Ranges of the base in which changes overlap or touch, with each side's spans."""
    tagged = sorted([(span, 0) for span in ours] + [(span, 1) for span in theirs])
    at = 0
    while at < len(tagged):
        start, end = tagged[at][0][:2]
        sides: tuple[list[Span], list[Span]] = ([], [])
        while at < len(tagged) and tagged[at][0].old_start <= end:
            span, side = tagged[at]
            sides[side].append(span)
            end = max(end, span.old_end)
            at += 1
        yield start, end, *sides


def spliced(lines: list[bytes], splices: list[Splice]) -> bytes:
    pieces: list[bytes] = []
    at = 0
    for splice in splices:
        pieces += lines[at : splice.start] + splice.lines
        at = splice.end
    return b"".join(pieces + lines[at:])


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """The merged file, or None on a conflict."""
    splices = merge(base, ours, theirs)
    return None if any(splice.conflict for splice in splices) else spliced(split(ours), splices)
