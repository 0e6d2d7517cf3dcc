"""Recognises a hunk's work in another version of its file, wherever it stands and however it is laid out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from session_browser.diff.lines import normalise, split
from session_browser.diff.net import inverted
from session_browser.domain.changes import Change, Hunk, Side

# A line, or two neighbouring lines.
Marker = bytes | tuple[bytes, bytes]

START, END = b"\0start", b"\0end"
# Formatters add and drop these signs, and change quotes.
_TOKEN = re.compile(rb"""[\w\x80-\xff]+|[^\s,;()"'`]""")
_DISTINCT_GAPS = 4  # a line of five tokens is recognised even if it was wrapped or joined


def key_of(line: bytes, exact: bool = False) -> bytes:
    """Empty for a line that says nothing."""
    return line.rstrip(b"\r\n") + b"\n" if exact else b" ".join(_TOKEN.findall(line))


def is_distinct(key: bytes) -> bool:
    return key.count(b" ") >= _DISTINCT_GAPS


class Lines:
    """A version of a file, or a piece of one, to look for markers in."""

    def __init__(
        self, lines: Iterable[bytes], exact: bool = False, ends: tuple[bool, bool] = (True, True)
    ) -> None:
        """`ends` says whether the lines start and end the file."""
        self._exact = exact
        self.keys = [key for line in lines if (key := key_of(line, exact))]
        self._ends = ends

    @cached_property
    def counts(self) -> Counter[bytes]:
        return Counter(self.keys)

    @cached_property
    def pairs(self) -> set[tuple[bytes, bytes]]:
        return set(pairwise([START] * self._ends[0] + self.keys + [END] * self._ends[1]))

    @cached_property
    def _joined(self) -> bytes:
        return b" ".join([b"", *self.keys, b""])

    def __contains__(self, marker: Marker) -> bool:
        if isinstance(marker, tuple):
            return marker in self.pairs
        return marker in self.counts or (
            not self._exact and is_distinct(marker) and b" %b " % marker in self._joined
        )


class Text:
    """A file's lines, by their meaning and as they are."""

    def __init__(self, side: Side) -> None:
        self.side, self._views = side, dict[bool, Lines]()

    def view(self, exact: bool) -> Lines:
        if exact not in self._views:
            self._views[exact] = Lines(split(normalise(self.side.data)), exact)
        return self._views[exact]


def new_side(hunk: Hunk, exact: bool, is_whole: bool) -> Lines:
    """In a diff of whole files, a hunk that lacks some context reaches that end of the file."""
    tail = next((at for at, line in enumerate(reversed(hunk.lines)) if line[:1] != b" "), 0)
    return Lines(hunk.new, exact, (is_whole and hunk.new_start == 0, is_whole and tail < 3))


def added_keys(hunks: Iterable[Hunk], exact: bool = False) -> list[bytes]:
    lines = (line for hunk in hunks for line in hunk.lines if line[:1] == b"+")
    return [key for line in lines if (key := key_of(normalise(line[1:]), exact))]


class Trace:
    """What a hunk leaves in a file, and what shows that it is gone again."""

    def __init__(self, hunk: Hunk, change: Change, before: Text, after: Text) -> None:
        for exact in (False, True):
            self._exact = exact
            self.made = self._markers(hunk, before, change.whole)
            self._undone = self._markers(inverted(hunk), after, change.whole)
            if self.made:
                break

    def _markers(self, hunk: Hunk, other: Text, is_whole: bool) -> Sequence[Marker]:
        exact = self._exact
        known = other.view(exact) if is_whole else Lines(hunk.old, exact, (False, False))
        lines = [key for key in added_keys([hunk], exact) if key not in known]
        return lines or [pair for pair in new_side(hunk, exact, is_whole).pairs if pair not in known]

    def stands_in(self, text: Text, markers: Sequence[Marker] | None = None) -> bool:
        markers = self.made if markers is None else markers
        return bool(markers) and 2 * sum(each in text.view(self._exact) for each in markers) >= len(markers)

    def is_undone_in(self, text: Text) -> bool:
        return self.stands_in(text, self._undone)

    def taken_by(self, hunks: Sequence[Hunk]) -> set[Marker]:
        """The markers that a later change removed."""
        old = [Lines(hunk.old, self._exact, (False, False)) for hunk in hunks]
        new = [Lines(hunk.new, self._exact, (False, False)) for hunk in hunks]
        had, kept = ({each for lines in side for each in (*lines.keys, *lines.pairs)} for side in (old, new))
        return {each for each in self.made if each in had and each not in kept}
