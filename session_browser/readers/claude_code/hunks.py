"""The hunks that the client records for display, in which each leading tab has become two spaces.

The true indentation is restored where other evidence proves it. Other indented lines are marked as vague.
"""

import re
from collections.abc import Sequence

from session_browser.diff.lines import split, untab
from session_browser.domain.changes import Hunk
from session_browser.readers.values import as_object

Hunks = tuple[Hunk, ...]
REPLACEMENT_CHARACTER = "\ufffd".encode()
_LEADING_TABS = re.compile(rb"^\t+", re.MULTILINE)


def displayed(text: bytes) -> bytes:
    """The text as the client's hunks show it."""
    return _LEADING_TABS.sub(lambda tabs: b"  " * len(tabs[0]), text) if b"\t" in text else text


def parse_hunks(patch: object) -> Hunks | None:
    """None unless every hunk has exactly the lines that it counts."""
    if not isinstance(patch, list):
        return None
    hunks = tuple(filter(None, map(_parse_hunk, patch)))
    return hunks if len(hunks) == len(patch) else None


def apply_hunks(hunks: Hunks, text: bytes) -> bytes | None:
    """The patched text, or None unless each hunk fits exactly at its recorded place."""
    lines = split(text)
    patched: list[bytes] = []
    at = 0
    for hunk in hunks:
        start, old = hunk.old_start or 0, hunk.old
        if not at <= start <= len(lines) or lines[start : start + len(old)] != old:
            return None
        patched += lines[at:start]
        patched += hunk.new
        at = start + len(old)
    return b"".join(patched + lines[at:])


def as_displayed(hunks: Hunks) -> Hunks:
    """The same hunks, whether or not the version that wrote them kept the tabs."""
    if not shows_tabs(hunks):
        return hunks
    return tuple(
        Hunk(hunk.old_start, hunk.new_start, tuple(line[:1] + untab(line[1:]) for line in hunk.lines))
        for hunk in hunks
    )


def hunks_with_lf(hunks: Hunks) -> Hunks:
    if not shows_crlf(hunks):
        return hunks
    return tuple(
        Hunk(hunk.old_start, hunk.new_start, tuple(line.replace(b"\r\n", b"\n") for line in hunk.lines))
        for hunk in hunks
    )


def shows_crlf(hunks: Hunks) -> bool:
    return any(b"\r\n" in b"".join(hunk.lines) for hunk in hunks)


def shows_lost_bytes(hunks: Hunks) -> bool:
    return any(REPLACEMENT_CHARACTER in b"".join(hunk.lines) for hunk in hunks)


def shows_tabs(hunks: Hunks) -> bool:
    return any(line[1:2] == b"\t" for hunk in hunks for line in hunk.lines)


def with_vague_indents(hunks: Hunks) -> Hunks:
    """The hunks, with every line marked whose indentation may have been tabs."""
    if shows_tabs(hunks):
        return hunks
    return tuple(_with_true_lines(hunk, [None] * len(hunk.lines)) for hunk in hunks)


def with_tabs_from_content(hunks: Hunks, after: bytes) -> Hunks | None:
    """The hunks with their new side taken from the written text; None if they do not describe it."""
    lines = split(after)
    restored = []
    for hunk in hunks:
        start, new = hunk.new_start or 0, hunk.new
        true = lines[start : start + len(new)]
        if list(map(untab, true)) != list(map(untab, new)):
            return None
        source = iter(true)
        restored.append(
            _with_true_lines(hunk, [None if line[:1] == b"-" else next(source) for line in hunk.lines])
        )
    return hunks if shows_tabs(hunks) else tuple(restored)


def with_tabs_from_strings(hunks: Hunks, pairs: Sequence[tuple[bytes, bytes]]) -> Hunks | None:
    """The hunks with the tabs that the replaced strings prove; None if they hide part of the change."""
    if shows_tabs(hunks):
        return hunks
    if any(_reindents(old, new) for old, new in pairs):
        return None
    if not pairs:
        return with_vague_indents(hunks)
    sources = {b"-": _IndentEvidence(pairs), b"+": _IndentEvidence([(new, old) for old, new in pairs])}

    def true_line(line: bytes) -> bytes | None:
        # Context may lie outside the strings, where a line that looks the same can be indented otherwise.
        return sources[line[:1]].true_line(line[1:]) if line[:3] in (b"-  ", b"+  ") else None

    return tuple(_with_true_lines(hunk, [true_line(line) for line in hunk.lines]) for hunk in hunks)


def _parse_hunk(value: object) -> Hunk | None:
    match value:
        case {"oldStart": int(old_start), "newStart": int(new_start), "lines": list(texts)}:
            sizes = as_object(value).get("oldLines"), as_object(value).get("newLines")
        case _:
            return None
    lines: list[bytes] = []
    for text in texts:
        if not isinstance(text, str) or "\n" in text:
            return None
        if text.startswith("\\") and lines:
            lines[-1] = lines[-1].removesuffix(b"\n")
        else:
            lines.append(text.encode() + b"\n")
    markers = bytes([line[0] for line in lines])
    context = markers.count(b" ")
    if markers.strip(b" +-") or sizes != (context + markers.count(b"-"), context + markers.count(b"+")):
        return None
    if not (0 <= old_start < 2**31 and 0 <= new_start < 2**31):
        return None
    return Hunk(max(0, old_start - 1), max(0, new_start - 1), tuple(lines))


def _reindents(old: bytes, new: bytes) -> bool:
    """Whether a line only swapped tabs and spaces, which the display cannot show."""
    if b"\t" not in old and b"\t" not in new:
        return False
    before, after = set(old.split(b"\n")), set(new.split(b"\n"))
    return any(
        not set(map(untab, one - other)).isdisjoint(map(untab, other))
        for one, other in ((before, after), (after, before))
    )


def _with_true_lines(hunk: Hunk, true_lines: Sequence[bytes | None]) -> Hunk:
    """Replace each line by its true form. An indented line that has none is marked as vague."""
    pairs = list(zip(hunk.lines, true_lines, strict=True))
    lines = tuple(line if true is None else line[:1] + true for line, true in pairs)
    vague = tuple(i for i, (line, true) in enumerate(pairs) if true is None and line[1:3] == b"  ")
    return Hunk(hunk.old_start, hunk.new_start, lines, vague)


class _IndentEvidence:
    """What the first string of each pair says about the lines it covers. It may start and end mid-line."""

    def __init__(self, pairs: Sequence[tuple[bytes, bytes]]) -> None:
        self._whole: dict[bytes, set[int | None]] = {}
        self._heads: list[bytes] = []  # may start anywhere in a line
        self._tails: list[bytes] = []  # start a line, and may end anywhere in it
        for text, counterpart in pairs:
            pieces, others = text.split(b"\n"), counterpart.split(b"\n")
            for piece in pieces[1:-1]:
                self._whole.setdefault(untab(piece), set()).add(_leading_tabs(piece))
            # An end that both strings share lies on a line that did not change.
            multiline = len(pieces) > 1 and len(others) > 1
            if not (multiline and pieces[0] == others[0]):
                self._heads.append(pieces[0])
            if len(pieces) > 1 and not (multiline and pieces[-1] == others[-1]):
                self._tails.append(pieces[-1])

    def true_line(self, line: bytes) -> bytes | None:
        """The true form of a displayed line, if every piece that it could come from agrees."""
        shown = line.removesuffix(b"\n")
        candidates = set(self._whole.get(shown, ()))
        for head in self._heads:
            if head.strip() and shown.startswith(untab(head)):
                candidates.add(_leading_tabs(head))
            elif head.lstrip() in shown:
                candidates.add(None)
        for tail in self._tails:
            if shown.startswith(untab(tail)):
                candidates.add(_leading_tabs(tail) if tail.strip() else None)
        tabs = candidates.pop() if len(candidates) == 1 else None
        return None if tabs is None else b"\t" * tabs + line[2 * tabs :]


def _leading_tabs(line: bytes) -> int:
    return len(line) - len(line.lstrip(b"\t"))
