"""A file known only through hunks, so that several of them can be folded into one diff."""

from collections.abc import Iterator, Sequence

from session_browser.diff.lines import CONTEXT, Span, group, spans
from session_browser.domain.changes import Hunk

_MAX_LINES = 2_000_000  # positions come from untrusted text


class SparseFile:
    def __init__(self) -> None:
        self._original: dict[int, bytes] = {}  # the lines that hunks have shown
        self._lines: list[int | bytes] = []  # now: an original line's index, or a new line
        self._reach = 0  # how many original lines `_lines` accounts for

    def apply(self, hunks: Sequence[Hunk]) -> bool:
        """Apply one edit's hunks. False, with nothing changed, if they contradict what is known."""
        learnt: dict[int, bytes] = {}
        placed: list[tuple[int, Hunk]] = []
        end = 0
        for hunk in hunks:
            if hunk.old_start is None or not end <= hunk.old_start <= _MAX_LINES:
                return False
            old = hunk.old
            end = hunk.old_start + len(old)
            self._extend(end)
            for entry, line in zip(self._lines[hunk.old_start : end], old, strict=True):
                if isinstance(entry, int):
                    learnt[entry] = line
                if (self._text(entry) or line) != line:
                    return False
            placed.append((hunk.old_start, hunk))
        self._original |= learnt
        for start, hunk in reversed(placed):
            self._replace(start, hunk)
        return True

    def hunks(self) -> list[Hunk]:
        """The difference between the original and now, with as much context as is known."""
        found = []
        for old_start, old, new_start, new in self._known_stretches():
            # An edge line is kept out of the comparison so that every hunk keeps context for `git apply`.
            head = int(old[:1] == new[:1] != [])
            tail = int(min(len(old), len(new)) > head and old[-1] == new[-1])
            inner = spans(b"".join(old[head : len(old) - tail]), b"".join(new[head : len(new) - tail]))
            changed = [Span(*(number + head for number in span)) for span in inner]
            for hunk in group(old, new, changed, CONTEXT):
                found.append(
                    Hunk(old_start + (hunk.old_start or 0), new_start + (hunk.new_start or 0), hunk.lines)
                )
        return found

    def _text(self, entry: int | bytes) -> bytes | None:
        return self._original.get(entry) if isinstance(entry, int) else entry

    def _extend(self, length: int) -> None:
        if (missing := length - len(self._lines)) > 0:
            self._lines += range(self._reach, self._reach + missing)
            self._reach += missing

    def _replace(self, start: int, hunk: Hunk) -> None:
        at = start
        entries: list[int | bytes] = []
        for line in hunk.lines:
            if line[:1] != b"-":
                entries.append(line[1:] if line[:1] == b"+" else self._lines[at])
            at += line[:1] != b"+"
        self._lines[start:at] = entries

    def _known_stretches(self) -> Iterator[tuple[int, list[bytes], int, list[bytes]]]:
        """The old and new lines between each pair of lines that no hunk has shown."""
        old_start = new_start = 0
        new: list[bytes] = []
        for index, entry in enumerate([*self._lines, self._reach]):
            if (text := self._text(entry)) is not None:
                new.append(text)
            elif isinstance(entry, int):
                if new or entry > old_start:
                    yield old_start, [self._original[n] for n in range(old_start, entry)], new_start, new
                old_start, new_start, new = entry + 1, index + 1, []
