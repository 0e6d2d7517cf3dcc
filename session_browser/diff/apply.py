"""Applies recorded hunks to a whole earlier version of their file."""

from collections.abc import Sequence

from session_browser.diff.lines import normalise, split, untab
from session_browser.diff.merge import Splice, spliced
from session_browser.domain.changes import Change, Content, Doubt, Hunk, Side


def applied(side: Side, change: Change, *, anywhere: bool = False) -> tuple[Side, Side] | None:
    """The file before and after a change that is known by its hunks. None unless they all fit.

    A hunk fits at its recorded line. Without one, or with `anywhere`, it fits at its only match.
    """
    if change.hunks is None or not side.whole:
        return None
    for before in _forms(side, change):
        if Doubt.FRAGMENT in change.doubts:
            old, new = pieces(change)
            if old and before.data.count(old) == 1:
                return before, Side(before.content, before.data.replace(old, new), before.mode)
            continue
        if (data := _patched(split(before.data), change.hunks, anywhere)) is not None:
            return before, Side(before.content, data, before.mode)
    return None


def pieces(change: Change) -> tuple[bytes, bytes]:
    """What a fragment's edit replaced, and with what."""
    (hunk,) = change.hunks or ()
    return b"".join(hunk.old)[:-1], b"".join(hunk.new)[:-1]


def _forms(side: Side, change: Change) -> list[Side]:
    """The file in each form that the hunks may show it in."""
    plain = normalise(side.data)
    if change.normalised:
        return [side if plain == side.data else Side(Content.TEXT, plain, side.mode)]
    if side.content is Content.BYTES or not change.hunks:
        return [side]
    # True bytes show which line ends a text had.
    return [Side.of(data, side.mode) for data in (side.data, side.data.replace(b"\n", b"\r\n"))]


def _patched(text: list[bytes], hunks: Sequence[Hunk], anywhere: bool) -> bytes | None:
    splices: list[Splice] = []
    for hunk in hunks:
        old = [(line[1:], at in hunk.vague) for at, line in enumerate(hunk.lines) if line[:1] != b"+"]
        starts = range(len(text) + 1) if anywhere or hunk.old_start is None else [hunk.old_start]
        found = [start for start in starts if _fits(old, text, start)]
        if len(found) != 1 or (splices and found[0] < splices[-1].end):
            return None
        splices.append(Splice(found[0], found[0] + len(old), _new_lines(hunk, text, found[0])))
    return spliced(text, splices)


def _fits(old: list[tuple[bytes, bool]], text: list[bytes], start: int) -> bool:
    return start + len(old) <= len(text) and all(
        text[at] == line or (vague and untab(text[at]) == line) for at, (line, vague) in enumerate(old, start)
    )


def _new_lines(hunk: Hunk, text: list[bytes], start: int) -> list[bytes]:
    """Context comes from the file. A line whose tabs were recorded as spaces follows its neighbours."""
    around = text[start : start + len(hunk.old)] if hunk.vague else []
    indented = [line for line in around if line.startswith((b"\t", b"  "))] or (text if hunk.vague else [])
    uses_tabs = sum(line.startswith(b"\t") - line.startswith(b"  ") for line in indented) > 0
    found, at = [], start
    for index, line in enumerate(hunk.lines):
        if line[:1] == b" ":
            found.append(text[at])
        elif line[:1] == b"+":
            body = line[1:].lstrip(b" ")
            indent = line[1 : len(line) - len(body)]
            found.append(
                (indent.replace(b"  ", b"\t") if uses_tabs and index in hunk.vague else indent) + body
            )
        at += line[:1] != b"+"
    return found
