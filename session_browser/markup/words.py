"""Finds the words that differ between a removed line and the line that replaced it."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

Range = tuple[int, int]  # start, end

_WORD = re.compile(r"\w+|\s+|.")
_MAX_WORDS = 200  # matching is quadratic
_MIN_LIKENESS = 0.45  # below this the line was rewritten, and marks would only be noise


def changed_words(old: str, new: str) -> tuple[list[Range], list[Range]]:
    """Character ranges in each line; none if the lines have too little in common."""
    if max(len(old), len(new)) > 10 * _MAX_WORDS:
        return [], []
    words = _WORD.findall(old), _WORD.findall(new)
    if max(map(len, words)) > _MAX_WORDS:
        return [], []
    old_at, new_at = (list(accumulate(map(len, side), initial=0)) for side in words)
    removed: list[Range] = []
    added: list[Range] = []
    shared = 0
    for tag, a, b, c, d in SequenceMatcher(None, *words, autojunk=False).get_opcodes():
        if tag == "equal":
            shared += len(old[old_at[a] : old_at[b]].strip())
        else:
            _extend(removed, old, old_at[a], old_at[b])
            _extend(added, new, new_at[c], new_at[d])
    if shared < _MIN_LIKENESS * (len(old.strip()) + len(new.strip())) / 2:
        return [], []
    if any(line[start:end].strip() for line, side in ((old, removed), (new, added)) for start, end in side):
        # Beside changed words, changed indentation is noise.
        removed = [(start, end) for start, end in removed if old[:end].strip()]
        added = [(start, end) for start, end in added if new[:end].strip()]
    return removed, added


def _extend(ranges: list[Range], line: str, start: int, end: int) -> None:
    if line[start:end].strip():  # a mark that has words need not cover the indentation before them
        start = max(start, len(line) - len(line.lstrip()))
    if start == end:
        return
    if ranges and len(line[ranges[-1][1] : start].strip()) == 0:
        start = ranges.pop()[0]  # one mark across a space reads better than two
    ranges.append((start, end))
