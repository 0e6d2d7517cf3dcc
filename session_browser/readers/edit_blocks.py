"""Edits requested as lines to find and lines to put there: SEARCH/REPLACE blocks and loose diffs."""

import re
from typing import NamedTuple

from session_browser.diff import lines
from session_browser.domain.changes import Hunk

_OPEN = re.compile(r"(?:<{3,9}|-{3,9}) SEARCH>?\s*")
_DIVIDER = re.compile(r"={3,9}\s*")
_CLOSE = re.compile(r"(?:>{3,9}|\+{3,9}) REPLACE>?\s*")
_LINE_HINT = re.compile(r"\A(?::(?:start|end)_line:.*\n)+(?:-------\s*?\n)?")


class Block(NamedTuple):
    old: bytes
    new: bytes
    line: int = 0  # the index of the line that opens it


def search_blocks(text: str) -> list[Block]:
    """The complete SEARCH/REPLACE blocks in a text."""
    blocks: list[Block] = []
    sides: list[list[str]] = []  # the lines to find and, after the divider, the lines to put there
    start = 0
    for index, line in enumerate(text.replace("\r\n", "\n").split("\n")):
        if not sides:
            if _OPEN.fullmatch(line):
                sides, start = [[]], index
        elif len(sides) == 1 and _DIVIDER.fullmatch(line):
            sides.append([])
        elif len(sides) == 2 and _CLOSE.fullmatch(line):
            old, new = map("".join, sides)
            blocks.append(Block(_LINE_HINT.sub("", old).encode(), new.encode(), start))
            sides = []
        else:
            sides[-1].append(line + "\n")
    return blocks


def diff_blocks(text: str) -> list[Block]:
    """The hunks of one file's unified diff, whose line numbers a model may have left out."""
    hunks = []
    for body in re.split(r"(?m)^@@.*\n", text.replace("\r\n", "\n"))[1:]:
        marked = [(line or " ").encode() + b"\n" for line in body.rstrip("\n").split("\n")]
        hunks.append(Hunk(None, None, tuple(line for line in marked if line[:1] in b" +-")))
    return [Block(b"".join(hunk.old), b"".join(hunk.new)) for hunk in hunks]


def apply_blocks(blocks: list[Block], text: bytes) -> bytes | None:
    """Normalised `text` after the blocks. None unless each fits exactly, and in one place only."""
    if not blocks:
        return None
    # With a line end on both sides, every block is matched as whole lines.
    result = b"\n" + lines.normalise(text)
    lacks_last_end = not result.endswith(b"\n")
    if lacks_last_end:
        result += b"\n"
    for old, new, _ in blocks:
        at = result.find(b"\n" + old)
        if not old or at < 0 or result.find(b"\n" + old, at + 1) >= 0:
            return None
        result = result[: at + 1] + new + result[at + 1 + len(old) :]
    return result[1:].removesuffix(b"\n") if lacks_last_end else result[1:]


def requested_hunks(blocks: list[Block]) -> tuple[Hunk, ...] | None:
    """What the blocks ask for, as hunks without line numbers."""
    if not blocks or any("\ufffd".encode() in block.old for block in blocks):
        return None
    found = (lines.diff(old, new, context=old.count(b"\n") + 1) for old, new, _ in blocks)
    return tuple(Hunk(None, None, hunk.lines) for hunks in found for hunk in hunks)
