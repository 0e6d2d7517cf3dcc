"""An edit as tinted text inside the timeline.

It is made from the stored edit rather than from the call's arguments, so it is the same for every agent.
"""

import asyncio
import re
from collections.abc import Callable, Iterable
from itertools import accumulate, groupby
from typing import NamedTuple

from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor, QTextDocument

from session_browser.api.browser import Browser
from session_browser.domain.changes import Hunk
from session_browser.domain.text import printable
from session_browser.markup.code import changed_words
from session_browser.store.edits import EditInfo
from session_browser.ui.painting import units
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme, width_of
from session_browser.ui.timeline.documents import plain_document

_GAP = "⋯"
_SIGN = 2  # characters before a line's own text
_COMPARED_PAIRS = 100
_KEPT = 300
_QT_BREAKS = re.compile("[\u2028\u2029\ufdd0\ufdd1]")  # each would start a line that has no sign


class Patch(NamedTuple):
    text: str  # printable, with a sign before each line; empty if the lines are unknown
    words: list[tuple[int, int]]  # what differs within a replaced line


def patch_of(hunks: Iterable[Hunk]) -> Patch:
    lines: list[str] = []
    for hunk in hunks:
        lines += [_GAP] * bool(lines) + [_line(raw) for raw in hunk.lines]
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    words = []
    for pair in _replacements(lines)[:_COMPARED_PAIRS]:
        old, new = (lines[at][_SIGN:] for at in pair)
        for at, ranges in zip(pair, changed_words(old, new), strict=True):
            words += [(starts[at] + _SIGN + start, starts[at] + _SIGN + end) for start, end in ranges]
    return Patch("\n".join(lines), words)


def _line(raw: bytes) -> str:
    text = raw[1:].decode(errors="replace").removesuffix("\n").removesuffix("\r")
    return f"{chr(raw[0])} {_QT_BREAKS.sub(chr(0xFFFD), printable(text))}"


def _replacements(lines: list[str]) -> list[tuple[int, int]]:
    """Each removed line with the added line that stands in its place."""
    pairs: list[tuple[int, int]] = []
    removed: list[int] = []
    for sign, run in groupby(range(len(lines)), lambda at: lines[at][0]):
        rows = list(run)
        if sign == "+":
            pairs += zip(removed, rows, strict=False)
        removed = rows if sign == "-" else []
    return pairs


def patch_document(patch: Patch, start: int, end: int) -> QTextDocument:
    """Of a part of the text, which may begin within a line."""
    c, text = theme.colours, patch.text[start:end]
    tints = {"-": (c.removed_line, c.removed_word), "+": (c.added_line, c.added_word)}
    document = plain_document(text, mono=True)
    cursor, hang = QTextCursor(document), width_of(" " * _SIGN, document.defaultFont())

    def sign_at(position: int) -> str:
        first = patch.text.rfind("\n", 0, position) + 1
        return patch.text[first : first + 1]

    cursor.beginEditBlock()
    position = start
    for line in text.split("\n"):
        block = QTextBlockFormat()
        # Spacing between lines would show as stripes in the tint.
        block.setLineHeight(100, QTextBlockFormat.LineHeightTypes.ProportionalHeight.value)
        block.setLeftMargin(hang)
        block.setTextIndent(-hang)
        if tint := tints.get(sign_at(position)):
            block.setBackground(tint[0])
        cursor.mergeBlockFormat(block)
        cursor.movePosition(QTextCursor.MoveOperation.NextBlock)
        position += len(line) + 1
    for first, last in patch.words:
        if start <= first and last <= end:
            word = QTextCharFormat()
            word.setBackground(tints[sign_at(first)][1])
            cursor.setPosition(units(text, first - start))
            cursor.setPosition(units(text, last - start), QTextCursor.MoveMode.KeepAnchor)
            cursor.mergeCharFormat(word)
    cursor.endEditBlock()
    return document


class Patches:
    """Loads the patches of the calls that get unfolded."""

    def __init__(self, browser: Browser, tasks: Tasks, arrived: Callable[[], object]) -> None:
        self._browser, self._tasks, self._arrived = browser, tasks, arrived
        self._loaded: dict[EditInfo, Patch] = {}
        self._asked: set[EditInfo] = set()

    def of(self, edits: list[EditInfo]) -> list[Patch] | None:
        """None while they are on their way."""
        missing = [edit for edit in edits if edit not in self._loaded]
        if not self._asked.issuperset(missing):
            self._asked.update(missing)
            self._tasks.start(self.load(edits))
        return None if missing else [self._loaded[edit] for edit in edits]

    async def load(self, edits: list[EditInfo]) -> None:
        for edit in edits:
            if (patch := self._loaded.pop(edit, None)) is None:
                files = (await self._browser.edit_diff(edit)).files
                patch = await asyncio.to_thread(patch_of, [hunk for file in files for hunk in file.hunks])
            self._loaded[edit] = patch
        self._asked.difference_update(edits)
        for old in list(self._loaded)[:-_KEPT]:
            del self._loaded[old]
        if edits:
            self._arrived()
