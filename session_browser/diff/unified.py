"""Reads the hunks of a unified diff."""

import re

from session_browser.diff.lines import split
from session_browser.domain.changes import Hunk

_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")


def parse_hunks(text: bytes) -> tuple[Hunk, ...]:
    """The hunks of one file's diff, keeping CRs. Raises ValueError if one is not the size it claims."""
    hunks = []
    lines = split(text)
    at = 0
    while at < len(lines):
        header = _HEADER.match(lines[at])
        at += 1
        if header:
            old_start, old_size, new_start, new_size = (int(number) for number in header.groups(b"1"))
            body, at = _body(lines, at, old_size, new_size)
            hunks.append(Hunk(old_start - bool(old_size), new_start - bool(new_size), body))
    return tuple(hunks)


def _body(lines: list[bytes], at: int, old: int, new: int) -> tuple[tuple[bytes, ...], int]:
    body: list[bytes] = []
    while old or new:
        line = lines[at] if at < len(lines) else b"?"
        line = b" \n" if line == b"\n" else line  # some tools trim an empty context line
        old -= line[:1] in b" -"
        new -= line[:1] in b" +"
        if line[:1] not in b" -+" or old < 0 or new < 0:
            raise ValueError("a hunk does not have the lines that its header counts")
        at += 1
        if at < len(lines) and lines[at].startswith(b"\\"):
            body.append(line.removesuffix(b"\n"))
            at += 1
        else:
            body.append(line if line.endswith(b"\n") else line + b"\n")
    return tuple(body), at
