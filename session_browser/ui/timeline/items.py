"""The painted parts that a timeline row is stacked from."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any, Literal, NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QAccessible,
    QAccessibleAnnouncementEvent,
    QColor,
    QPainter,
    QPalette,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)
from PySide6.QtWidgets import QWidget

from session_browser.domain.annotations import Fact
from session_browser.domain.changes import Hunk
from session_browser.domain.messages import (
    Attachment,
    MessageKind,
    Part,
    Reasoning,
    Text,
    ToolCall,
    arguments_text,
    part_text,
)
from session_browser.domain.text import count, one_line, printable
from session_browser.markup.code import changed_words
from session_browser.search.query import Matcher
from session_browser.store.edits import EditInfo
from session_browser.store.models import Message
from session_browser.ui.backend.browser import Browser
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import theme, width_of
from session_browser.ui.timeline import calls
from session_browser.ui.timeline.documents import plain_document
from session_browser.ui.timeline.outline import Run, Steps
from session_browser.ui.widgets import Strip, rounded, units

LINE_HEIGHT = 26
_LONGEST = 2000
_SPEAKERS = {MessageKind.PROMPT.value: "Prompt: ", MessageKind.TEXT.value: "Reply: "}
_GAP = "⋯"
_SIGN = 2  # characters before a line's own text
_COMPARED_PAIRS = 100
_KEPT = 300
_QT_BREAKS = re.compile("[\u2028\u2029\ufdd0\ufdd1]")  # each would start a line that has no sign
_FOLDED = {
    MessageKind.THINKING: ("thinking", "Thinking"),
    MessageKind.TOOL: ("other", "Tool result"),
    MessageKind.NOTICE: ("info", ""),
    MessageKind.SUMMARY: ("summary", "Context compacted"),
    MessageKind.UNRECOGNISED: ("other", "Unrecognised record"),
}


@dataclass(frozen=True)
class Fold:
    """Opens or closes one part of a message."""

    message_id: int
    part: int


@dataclass(frozen=True)
class Arguments(Fold):
    """Opens or closes the raw arguments of a call that is shown as a patch."""


@dataclass(frozen=True)
class FileEdits:
    """Opens or closes the list of a turn's edits to one file."""

    turn_id: int
    path: str


@dataclass(frozen=True)
class More:
    """Shows more of a message that was cut short."""

    message_id: int


@dataclass(frozen=True)
class FromStart:
    """Shows the start of a message that was opened at a match further down."""

    message_id: int


@dataclass(frozen=True)
class Open:
    session_uid: str


@dataclass(frozen=True)
class Inspect:
    """Opens the inspector on the row's turn."""


@dataclass(frozen=True)
class Show:
    """Opens something outside the timeline."""

    kind: Literal["link", "commit", "file", "call", "image"]
    what: Any


Target = Fold | FileEdits | Steps | Run | More | FromStart | Open | Inspect | Show | EditInfo


@dataclass
class LinePiece:
    """One line that can be clicked. `side` is what the arrow at its right end does, if that differs."""

    rect: QRect
    text: str  # what copying it gives
    draw: Callable[[Strip], None]
    target: Target | None = None
    side: Target | None = None
    spoken: str = ""  # what a screen reader says, where the line shows more than `text`

    def target_at(self, point: QPoint) -> Target | None:
        return self.side if self.side and point.x() > self.rect.right() - 24 else self.target

    def paint(self, painter: QPainter, fill: QColor | None) -> None:
        if fill is not None:
            rounded(painter, self.rect.adjusted(-6, 0, 6, 0), fill)
        self.draw(Strip(painter, self.rect))


class TextPiece:
    """Selectable text, on a card if it has a fill."""

    def __init__(
        self, document: QTextDocument, at: QPoint, width: int, fill: QColor | None, colour: QColor
    ) -> None:
        self.document, self._fill, self._colour = document, fill, colour
        self._matched: tuple[Matcher | None, list[tuple[int, int]]] = None, []
        inset = QPoint(12, 10) if fill else QPoint(0, 0)
        document.setTextWidth(width - 2 * inset.x())
        self._origin = at + inset
        # Line spacing falls below each line, so the last one brings some of the card's padding with it.
        slack = 0 if fill is None else 1 if document.defaultFont().family() != "Inter" else 4
        self.rect = QRect(at.x(), at.y(), width, int(document.size().height()) + 2 * inset.y() - slack)

    @property
    def length(self) -> int:
        return self.document.characterCount() - 1

    def position_at(self, point: QPoint) -> int:
        local = QPointF(point - self._origin)
        return max(0, self.document.documentLayout().hitTest(local, Qt.HitTestAccuracy.FuzzyHit))

    def link_at(self, point: QPoint) -> str:
        return self.document.documentLayout().anchorAt(QPointF(point - self._origin))

    def cursor(self, start: int, end: int) -> QTextCursor:
        cursor = QTextCursor(self.document)
        cursor.setPosition(min(start, self.length))
        cursor.setPosition(min(end, self.length), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def matches(self, matcher: Matcher | None) -> list[tuple[int, int]]:
        if matcher is not self._matched[0]:
            text = self.document.toPlainText()
            spans = matcher.spans(text) if matcher else []
            self._matched = matcher, [(units(text, start), units(text, end)) for start, end in spans]
        return self._matched[1]

    def top_of(self, position: int) -> int:
        """Of the line that holds this position, within the row."""
        block = self.document.findBlock(position)
        line = block.layout().lineForTextPosition(position - block.position())
        top = self.document.documentLayout().blockBoundingRect(block).top()
        return self._origin.y() + int(top + (line.y() if line.isValid() else 0))

    def paint(
        self, painter: QPainter, visible: QRect, selected: tuple[int, int] | None, matcher: Matcher | None
    ) -> None:
        if self._fill is not None:
            rounded(painter, self.rect, self._fill, 8)
        context = QAbstractTextDocumentLayout.PaintContext()
        context.palette.setColor(QPalette.ColorRole.Text, self._colour)
        context.clip = QRectF(visible.translated(-self._origin))
        marks = [self._mark(span, theme.colours.match) for span in self.matches(matcher)]
        if selected is not None:
            marks.append(self._mark(selected, theme.colours.selection))
        context.selections = marks
        painter.save()
        painter.translate(self._origin)
        self.document.documentLayout().draw(painter, context)
        painter.restore()

    def _mark(self, span: tuple[int, int], fill: QColor) -> QAbstractTextDocumentLayout.Selection:
        mark = QAbstractTextDocumentLayout.Selection()
        mark.cursor = self.cursor(*span)
        mark.format.setBackground(fill)
        return mark


Piece = LinePiece | TextPiece


@dataclass
class Block:
    pieces: list[Piece]
    height: int
    source: object  # what it was built from, to tell when it is stale

    def piece_near(self, point: QPoint) -> int:
        under = [at for at, piece in enumerate(self.pieces) if piece.rect.contains(point)]
        below = (at for at, piece in enumerate(self.pieces) if point.y() <= piece.rect.bottom())
        return under[0] if under else next(below, len(self.pieces) - 1)


def spoken(block: Block) -> str:
    """All that the row shows, badges and folds included."""
    texts = (
        piece.spoken or piece.text or "Image"
        if isinstance(piece, LinePiece)
        else piece.document.toPlainText()
        for piece in block.pieces
    )
    speaker = _SPEAKERS.get(block.source.kind, "") if isinstance(block.source, Message) else ""
    return one_line(speaker + ". ".join(text.rstrip(". \n") for text in texts), _LONGEST)


def announce(widget: QWidget, text: str) -> None:
    """The description is read again when the focus comes back."""
    widget.setAccessibleDescription(text)
    if text and widget.hasFocus():
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, text))


def phrase(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def lines_changed(added: int | None, removed: int | None) -> str:
    return phrase(f"{added:,} added" if added else "", f"{removed:,} removed" if removed else "")


def fold_state(is_open: bool) -> str:
    return "expanded" if is_open else "collapsed"


class Patch(NamedTuple):
    text: str  # printable, with a sign before each line; empty if the lines are unknown
    words: list[tuple[int, int]]  # what differs within a replaced line


def patch_of(hunks: Iterable[Hunk]) -> Patch:
    """Made from the stored edit rather than the call's arguments, so it is the same for every agent."""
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


@dataclass
class Disclosure:
    """What the reader has opened."""

    unfolded: set[Fold | FileEdits] = field(default_factory=set)
    scale: dict[int, int] = field(default_factory=dict)  # by message id: how many times the usual amount
    opened_at: dict[int, Matcher] = field(default_factory=dict)  # by message id: a long text starts there


def shown_text(message: Message, disclosure: Disclosure) -> str:
    """What copying a whole row gives: folded parts count as their one line."""
    return "\n".join(
        part_text(part)
        if Fold(message.id, index) in disclosure.unfolded or not folds(message, part)
        else " ".join(caption(message, part)[1:]).strip()
        for index, part in enumerate(message.parts)
    )


def folds(message: Message, part: Part) -> bool:
    return not isinstance(part, Text) or message.kind in _FOLDED or message.role == "system"


def caption(message: Message, part: Part) -> tuple[str, str, str]:
    """Icon, name and summary."""
    if isinstance(part, ToolCall):
        return (
            part.action.value,
            one_line(calls.plain_name(part), 40),
            one_line(part.summary or arguments_text(part.arguments), 200),
        )
    if isinstance(part, Attachment):
        return "attachment", "Attachment", one_line(" · ".join(filter(None, (part.name, part.media_type))))
    kind = MessageKind.THINKING if isinstance(part, Reasoning) else MessageKind(message.kind)
    return *_FOLDED.get(kind, ("info", "System")), one_line(part_text(part)[:400].replace("**", ""), 200)


def usage_summary(known: Mapping[str, Any]) -> str:
    elements = known.get(Fact.GRAPH_ELEMENTS) or {}
    used = ["context"] * bool(known.get(Fact.CONTEXT))
    used += [
        count(len(ids), f"graph {noun}") for noun in ("node", "edge") if (ids := elements.get(f"{noun}_ids"))
    ]
    return f"The answer used {', '.join(used)}" if used else ""
