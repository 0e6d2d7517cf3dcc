"""Works out what the edit tool wrote, which the transcript does not hold."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from session_browser.diff.lines import split
from session_browser.readers.claude_code import patches

_QUOTES = [(chr(code).encode(), b"'" if code < 0x201C else b'"') for code in (0x2018, 0x2019, 0x201C, 0x201D)]


class Replacement(NamedTuple):
    old: bytes
    new: bytes
    everywhere: bool


def with_lf(data: bytes) -> bytes:
    """The text as the tools see it. Unlike line ends, a BOM survives."""
    return data.replace(b"\r\n", b"\n")


def replay(before: bytes, replacements: Sequence[Replacement], shown: bytes | None) -> bytes | None:
    """The edited text, provided that it is displayed as `shown`, where that is known."""
    for whole_lines in (True, False):
        after = _replace(before, replacements, whole_lines)
        if after is None:
            continue
        if shown is None:
            curly = any(_straight(step.old) != step.old for step in replacements)
            return None if curly else after
        display = patches.displayed(after)
        if display == shown:
            return after
        if _straight(display) == _straight(shown):
            # The tool curls the new text's quotes to match the old, and only the patch shows how.
            return b"".join(map(_retab, split(after), split(shown)))
    return None


def _replace(text: bytes, replacements: Sequence[Replacement], whole_lines: bool) -> bytes | None:
    for old, new, everywhere in replacements:
        if old not in text or (not old and text.strip()):
            return None
        # Replacing with nothing takes the following line end along.
        if whole_lines and not new and not old.endswith(b"\n") and old + b"\n" in text:
            old += b"\n"
        text = text.replace(old, new, -1 if everywhere else 1) if old else new
    return text if replacements else None


def _straight(text: bytes) -> bytes:
    for curly, straight in _QUOTES:
        text = text.replace(curly, straight)
    return text


def _retab(true: bytes, shown: bytes) -> bytes:
    tabs = len(true) - len(true.lstrip(b"\t"))
    return true[:tabs] + shown[2 * tabs :]


def with_line_ends(after: bytes, before: bytes, *, keeps_mixed: bool) -> bytes | None:
    """`after` with the line ends that an edit of `before` leaves, or None where they are not certain."""
    if b"\r\n" in after:
        return None
    crlf = before.count(b"\r\n")
    if not crlf:
        return after
    if crlf == before.count(b"\n"):
        return after.replace(b"\n", b"\r\n")
    old, new = split(before), split(after)
    if not keeps_mixed or len(old) != len(new) or before.endswith(b"\n") != after.endswith(b"\n"):
        return None
    # In a mixed file, only lines that were changed in place have an ending to inherit.
    changed = [i for i, line in enumerate(old) if with_lf(line) != new[i]]
    ends = [line.endswith(b"\r\n") for line in old]
    if any(below == above + 1 and ends[above] != ends[below] for above, below in pairwise(changed)):
        return None
    return b"".join(line[:-1] + b"\r\n" if end else line for line, end in zip(new, ends, strict=True))
