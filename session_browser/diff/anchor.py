"""Finds a line again after its file has changed, by its text and its neighbours'."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from session_browser.diff.lines import BOM
from session_browser.domain.annotations import Anchor

REACH = 5
_LONGEST = 300
_DISTINCT_LENGTH = 4  # a shorter line, such as a brace, needs a neighbour to identify it


class Found(NamedTuple):
    at: int
    exact: bool  # otherwise only its neighbours are left
    support: float


def _key(line: bytes) -> str:
    return line.removeprefix(BOM).strip()[:_LONGEST].decode(errors="replace")


def anchor_at(lines: Sequence[bytes], at: int, start: int | None = 0) -> Anchor:
    """`start` counts the file's lines above `lines`."""
    return Anchor(
        None if start is None else start + at + 1,
        _key(lines[at]),
        tuple(map(_key, lines[max(0, at - REACH) : at])),
        tuple(map(_key, lines[at + 1 : at + 1 + REACH])),
    )


def find(anchor: Anchor, lines: Sequence[bytes], start: int = 0) -> Found | None:
    """Each neighbour votes for where the line would be; a near or rare one counts for more."""
    window = (*anchor.above, anchor.text, *anchor.below)
    places: dict[str, list[int]] = {text: [] for text in window}
    for at, key in enumerate(map(_key, lines)):
        if key in places:
            places[key].append(at)
    votes: dict[int, float] = defaultdict(float)
    for distance, text in enumerate(window, start=-len(anchor.above)):
        for at in places[text] if distance and text else ():
            votes[at - distance] += 1 / (abs(distance) * len(places[text]))
    own, was = places[anchor.text], (anchor.line or 1) - 1 - start
    unique = len(own) == 1 and len(anchor.text) >= _DISTINCT_LENGTH
    exact = [at for at in own if unique or at in votes or (at == was and not votes)]
    if not (exact or votes):
        return None
    best = max(exact or votes, key=lambda at: (round(votes.get(at, 0), 6), -abs(at - was)))
    return Found(max(0, min(best, len(lines) - 1)), bool(exact), votes.get(best, 0))
