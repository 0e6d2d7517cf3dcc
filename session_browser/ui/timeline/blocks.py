"""Lays out one row: prompts and replies stand out, and everything else folds to a line."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PySide6.QtCore import QPoint, QRect
from PySide6.QtGui import QColor, QTextDocument

from session_browser.api.views import SessionView
from session_browser.domain.messages import (
    Action,
    Attachment,
    MessageKind,
    Part,
    Reasoning,
    ToolCall,
    arguments_text,
    json_text,
    part_text,
)
from session_browser.domain.text import count, one_line, printable
from session_browser.store.edits import EditInfo
from session_browser.store.messages import Entry
from session_browser.store.models import Message, Turn
from session_browser.store.summaries import Reverted
from session_browser.ui import dates
from session_browser.ui.painting import Strip
from session_browser.ui.theme import font, theme
from session_browser.ui.timeline.documents import markdown_documents, plain_document
from session_browser.ui.timeline.pieces import (
    LINE_HEIGHT,
    Block,
    Fold,
    LinePiece,
    More,
    Open,
    Piece,
    Target,
    TextPiece,
)

MARGIN, MAX_WIDTH = 22, 880
TURN_HEIGHT = 50
_INDENT = 22
# Laying out more than this at once would be felt, so the rest waits for a click.
_CHARACTERS, _LINES = 8000, 120
_FOLDED = {
    MessageKind.THINKING: ("thinking", "Thinking"),
    MessageKind.NOTICE: ("info", ""),
    MessageKind.SUMMARY: ("summary", "Context compacted"),
    MessageKind.UNRECOGNISED: ("other", "Unrecognised record"),
}
_PROSE_KINDS = (MessageKind.PROMPT.value, MessageKind.TEXT.value)


@dataclass
class Disclosure:
    """What the reader has opened."""

    unfolded: set[Fold] = field(default_factory=set)
    scale: dict[int, int] = field(default_factory=dict)  # by message id: how many times the usual amount


def estimate(item: Turn | Entry) -> int:
    if not isinstance(item, Entry):
        return TURN_HEIGHT
    return 36 + min(item.size, _CHARACTERS) // 60 * 21 if item.kind in _PROSE_KINDS else LINE_HEIGHT


def shown_text(message: Message, disclosure: Disclosure) -> str:
    """What copying a whole row gives: folded parts count as their one line."""
    return "\n".join(
        part_text(part)
        if Fold(message.id, index) in disclosure.unfolded or not _folds(message, part)
        else " ".join(_caption(message, part)[1:]).strip()
        for index, part in enumerate(message.parts)
    )


def _folds(message: Message, part: Part) -> bool:
    return isinstance(part, ToolCall | Reasoning) or message.kind in _FOLDED


def _caption(message: Message, part: Part) -> tuple[str, str, str]:
    """Icon, name and summary."""
    if isinstance(part, ToolCall):
        return (
            part.action.value,
            one_line(part.name, 40),
            one_line(part.summary or arguments_text(part.arguments), 200),
        )
    kind = MessageKind.THINKING if isinstance(part, Reasoning) else MessageKind(message.kind)
    return *_FOLDED[kind], one_line(part_text(part)[:400].replace("**", ""), 200)


class BlockBuilder:
    def __init__(self, view: SessionView, disclosure: Disclosure, viewport_width: int) -> None:
        self._view, self._disclosure = view, disclosure
        self._width = max(120, min(MAX_WIDTH, viewport_width - MARGIN - 12))
        self._left = max(MARGIN, (viewport_width - self._width) // 2)
        self._pieces: list[Piece] = []
        self._y = 0

    def build(self, source: Turn | Message) -> Block:
        return self._turn(source) if isinstance(source, Turn) else self._message(source)

    def _turn(self, turn: Turn) -> Block:
        summary, c = self._view.summaries[turn.id], theme.colours
        flags = {"Abandoned": turn.abandoned, "Gone from source": turn.vanished, "Copied": turn.copied}

        def draw(strip: Strip) -> None:
            strip.text(f"Turn {turn.number}", c.accent, font(bold=True))
            strip.counts(summary.added, summary.removed)
            strip.text(count(summary.files, "file") if summary.edits else "", c.muted, font(12), right=True)
            if summary.reverted is not Reverted.NO:
                text = "Reverted" if summary.reverted is Reverted.WHOLLY else "Partly reverted"
                strip.badge(text, c.warning, c.warning_soft, right=True)
            for name in (name for name, raised in flags.items() if raised):
                strip.badge(name, c.muted, c.hover, right=True)
            strip.text(dates.clock(turn.time), c.muted, font(12))

        self._y = TURN_HEIGHT - LINE_HEIGHT - 2
        self._line(f"Turn {turn.number}", draw)
        return Block(self._pieces, TURN_HEIGHT, turn)

    def _message(self, message: Message) -> Block:
        for index, part in enumerate(message.parts):
            if isinstance(part, Attachment):
                self._plain_line("attachment", part_text(part)[1:-1])
            elif _folds(message, part):
                self._folded(message, part, Fold(message.id, index))
            else:
                self._prose(message, part_text(part))
        return Block(self._pieces, max(1, self._y), message)

    def _prose(self, message: Message, text: str) -> None:
        c = theme.colours
        text, hidden = self._cut(message, text.strip("\n"))
        if message.kind == MessageKind.PROMPT:
            self._text(plain_document(text), c.prompt, above=2, below=8)
        else:
            for document, is_code in markdown_documents(text):
                self._text(
                    document,
                    c.raised if is_code else None,
                    above=4 if is_code else 7,
                    below=4 if is_code else 1,
                )
        self._more(message, hidden)

    def _folded(self, message: Message, part: Part, fold: Fold) -> None:
        c, is_open = theme.colours, fold in self._disclosure.unfolded
        icon, name, summary = _caption(message, part)
        call = part if isinstance(part, ToolCall) else None
        by_call = self._view.edits_by_call
        edits = (by_call.get(call.id or "") or by_call.get(message.key, [])) if call else []
        inline = edits[0] if call and call.action is Action.EDIT and len(edits) == 1 else None

        def draw(strip: Strip) -> None:
            strip.icon("down" if is_open else "right", c.faint, size=12, right=True)
            if call is not None:
                _draw_outcome(strip, call, inline)
            strip.icon(icon, c.removed if call and call.failed else c.accent if edits else c.muted)
            strip.text(name, c.text if call else c.muted, font(12, bold=True))
            strip.text(summary, c.muted, font(12, mono=bool(call) and icon not in ("agent", "plan")))

        self._line(f"{name} {summary}".strip(), draw, inline or fold, fold)
        if is_open:
            self._details(message, part)
        for edit in () if inline else edits:
            self._edit_line(edit)
        if call and (child := self._view.children.get(message.child or "")):
            self._plain_line("right", "Open the subagent’s session", Open(child.uid), _INDENT)
            for edit in self._view.edits_by_maker.get((message.turn_id or 0, child.id), ()):
                self._edit_line(edit)

    def _details(self, message: Message, part: Part) -> None:
        c = theme.colours
        if isinstance(part, ToolCall):
            output = json_text(part.result)
            error = "" if part.error is None or part.error in output else part.error
            fill = c.removed_line if part.failed else c.raised
            sections = [(arguments_text(part.arguments), c.raised), (output, fill), (error, fill)]
        else:
            sections = [(part_text(part), c.raised)]
        mono = isinstance(part, ToolCall) or message.kind == MessageKind.UNRECOGNISED
        for whole, fill in sections:
            if whole.strip():
                text, hidden = self._cut(message, whole.strip("\n"))
                self._text(plain_document(text, mono=mono), fill, above=2, below=4, indent=_INDENT)
                self._more(message, hidden)

    def _edit_line(self, edit: EditInfo) -> None:
        def draw(strip: Strip) -> None:
            strip.take(12, 8, right=True)
            strip.counts(edit.added or 0, edit.removed or 0)
            strip.icon("edit", theme.colours.accent)
            strip.text(one_line(edit.path, 200), theme.colours.muted, font(12, mono=True))

        self._line(edit.path, draw, edit, indent=_INDENT)

    def _plain_line(self, icon: str, text: str, target: Target | None = None, indent: int = 0) -> None:
        colour = theme.colours.accent if target else theme.colours.muted

        def draw(strip: Strip) -> None:
            strip.icon(icon, colour)
            strip.text(one_line(text), colour, font(12))

        self._line(text, draw, target, indent=indent)

    def _cut(self, message: Message, text: str) -> tuple[str, int]:
        scale = self._disclosure.scale.get(message.id, 1)
        shown = "\n".join(text[: _CHARACTERS * scale].split("\n")[: _LINES * scale])
        return printable(shown), len(text) - len(shown)

    def _more(self, message: Message, hidden: int) -> None:
        if hidden:
            self._plain_line(
                "down", f"Show more ({count(hidden, 'character')} left)", More(message.id), _INDENT
            )

    def _line(
        self,
        text: str,
        draw: Callable[[Strip], None],
        target: Target | None = None,
        side: Target | None = None,
        indent: int = 0,
    ) -> None:
        rect = QRect(self._left + indent, self._y, self._width - indent, LINE_HEIGHT)
        self._pieces.append(LinePiece(rect, text, draw, target, side))
        self._y += LINE_HEIGHT

    def _text(
        self, document: QTextDocument, fill: QColor | None, above: int, below: int, indent: int = 0
    ) -> None:
        at = QPoint(self._left + indent, self._y + above)
        self._pieces.append(piece := TextPiece(document, at, self._width - indent, fill, theme.colours.text))
        self._y = piece.rect.bottom() + 1 + below


def _draw_outcome(strip: Strip, call: ToolCall, edit: EditInfo | None) -> None:
    c = theme.colours
    if call.failed:
        strip.badge("Failed", c.removed, c.removed_line, right=True)
    elif not call.finished:
        strip.badge("No result", c.muted, c.hover, right=True)
    elif edit is not None:
        strip.counts(edit.added or 0, edit.removed or 0)
    elif (call.duration_ms or 0) >= 500 and call.action is not Action.AGENT:
        strip.text(dates.duration(call.duration_ms or 0), c.muted, font(12), right=True)
