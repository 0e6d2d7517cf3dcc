"""Lays out one row: prompts and replies stand out, and everything else folds to a line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QImage

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import (
    MessageKind,
    part_text,
)
from session_browser.domain.text import count, one_line
from session_browser.store.edits import EditInfo, Reverted
from session_browser.store.messages import Entry
from session_browser.store.models import Message, Turn
from session_browser.ui import dates
from session_browser.ui.painting import Strip
from session_browser.ui.theme import font, theme
from session_browser.ui.timeline.calls import LISTED_EDITS, CallStack
from session_browser.ui.timeline.documents import markdown_documents, plain_document
from session_browser.ui.timeline.folding import folds, what_was_used
from session_browser.ui.timeline.images import LARGEST
from session_browser.ui.timeline.outline import Outline, Steps
from session_browser.ui.timeline.pieces import (
    LINE_HEIGHT,
    Block,
    FileEdits,
    Fold,
    Inspect,
    LinePiece,
)
from session_browser.ui.timeline.speech import fold_state, lines_changed, phrase
from session_browser.ui.timeline.stack import CHARACTERS
from session_browser.usage.wording import brief

TURN_HEIGHT = 50
_SUMMARY = 0  # stands for the summary where a message's id goes
_PROSE_KINDS = (MessageKind.PROMPT.value, MessageKind.TEXT.value)
_REVERTED = {Reverted.WHOLLY: "Reverted", Reverted.PARTLY: "Partly reverted"}
_ORIGINAL_REVERTED = {Reverted.WHOLLY: "Original reverted", Reverted.PARTLY: "Original partly reverted"}


def estimates(items: Iterable[Turn | Entry]) -> list[int]:
    return [
        TURN_HEIGHT
        if type(item) is not Entry
        else LINE_HEIGHT
        if item.kind not in _PROSE_KINDS
        else 36 + (item.size if item.size < CHARACTERS else CHARACTERS) // 60 * 21
        for item in items
    ]


class BlockBuilder(CallStack):
    def build(
        self, source: Turn | Message, images: Mapping[int, QImage], row: int, outline: Outline
    ) -> Block:
        view = self._view
        if row == 0 and view.summary_after is None:
            self._summary()
        if isinstance(source, Turn):
            self._turn(source)
            if source.title is None and not outline.brief:  # no call is there to show its edits
                for edit in view.summaries[source.id].edits[:LISTED_EDITS]:
                    self._edit_line(edit, indent=0)
            self._y += 2
        else:
            self._message(source, images)
            if source.id == view.summary_after:
                self._summary()
        if row in outline.steps:
            self._steps(outline.steps[row])
        if row in outline.files:
            self._files(outline.files[row])
        return Block(self._pieces, max(1, self._y), source)

    def _summary(self) -> None:
        if (summary := self._view.summary) is None:
            return
        self._y += 8
        covers = f"Summary of the {count(summary.covered, 'message')} above" if summary.covered else "Summary"
        self._plain_line("summary", covers)
        text, hidden = self._cut(_SUMMARY, summary.text or "")
        self._text(plain_document(text), theme.colours.raised, above=0, below=4)
        self._more(_SUMMARY, hidden)

    def _turn(self, turn: Turn) -> None:
        summary, c = self._view.summaries[turn.id], theme.colours
        known = self._view.turn_facts.get(turn.id, {})
        flags = {"Abandoned": turn.abandoned, "Gone from source": turn.vanished, "Copied": turn.copied}
        raised = [name for name, holds in flags.items() if holds]
        reverted = _REVERTED.get(summary.reverted) or _ORIGINAL_REVERTED.get(summary.original_reverted)
        score = known.get(Fact.SCORE)
        scored = None if score is None else f"Scored {score} of 5"
        files = count(summary.files, "file") if summary.edits else ""

        reviewed = "Reviewed" * (turn.id in self._view.review.turns)

        def draw(strip: Strip) -> None:
            strip.text(f"Turn {turn.number}", c.accent, font(bold=True))
            strip.counts(summary.added, summary.removed)
            strip.text(files, c.muted, font(12), right=True)
            if reverted:
                strip.badge(reverted, c.warning, c.warning_soft, right=True)
            if reviewed:
                strip.badge(reviewed, c.added, c.added_line, right=True)
            if scored:
                strip.badge(scored, c.accent, c.accent_soft, right=True)
            for name in raised:
                strip.badge(name, c.muted, c.hover, right=True)
            strip.text(dates.clock(turn.time), c.muted, font(12))
            if usage := self._view.usage:
                strip.text(brief(usage.turns.get(turn.id)), c.muted, font(12))

        self._y += TURN_HEIGHT - LINE_HEIGHT - 2
        said = phrase(
            f"Turn {turn.number} of {len(self._view.turns)}",
            *(dates.clock(turn.time), *raised, scored, reviewed, reverted),
            *(files, lines_changed(summary.added, summary.removed)),
        )
        self._line(f"Turn {turn.number}", draw, spoken=said)
        if comment := known.get(Fact.FEEDBACK_TEXT):
            self._plain_line("comment", str(comment), Inspect())
        if used := what_was_used(known):
            self._plain_line("other", used, Inspect())

    def _steps(self, steps: Steps) -> None:
        self._fold_line("summary", count(steps.number, "step"), steps, steps.shown)

    def _files(self, turn_id: int) -> None:
        """What a turn changed, since the calls that would show it are hidden."""
        by_path: dict[str, list[EditInfo]] = defaultdict(list)
        for edit in self._view.summaries[turn_id].edits:
            by_path[edit.path].append(edit)
        for edits in list(by_path.values())[:LISTED_EDITS]:
            if len(edits) == 1:
                self._edit_line(edits[0], indent=0)
            else:
                self._file_line(FileEdits(turn_id, edits[0].path), edits)
        if len(by_path) > LISTED_EDITS:
            self._plain_line("edit", f"and {count(len(by_path) - LISTED_EDITS, 'more file')}, in the diff")

    def _file_line(self, fold: FileEdits, edits: list[EditInfo]) -> None:
        c, is_open = theme.colours, fold in self._disclosure.unfolded
        added, removed = sum(edit.added or 0 for edit in edits), sum(edit.removed or 0 for edit in edits)

        def draw(strip: Strip) -> None:
            strip.icon("down" if is_open else "right", c.faint, size=12, right=True)
            strip.counts(added, removed)
            strip.text(count(len(edits), "edit"), c.muted, font(12), right=True)
            strip.icon("edit", c.accent)
            strip.text(one_line(fold.path, 200), c.muted, font(12, mono=True))

        said = phrase(
            fold.path, count(len(edits), "edit"), lines_changed(added, removed), fold_state(is_open)
        )
        self._line(fold.path, draw, fold, spoken=said)
        for edit in edits[:LISTED_EDITS] if is_open else ():
            self._edit_line(edit)

    def _image(self, image: QImage) -> None:
        room = QSize(min(self._width, LARGEST.width() // 2), LARGEST.height() // 2)
        size = image.size().scaled(room.boundedTo(image.size()), Qt.AspectRatioMode.KeepAspectRatio)
        self._pieces.append(
            LinePiece(QRect(QPoint(self._left, self._y), size), "", lambda strip: strip.image(image))
        )
        self._y += size.height() + 8

    def _message(self, message: Message, images: Mapping[int, QImage]) -> None:
        for index, part in enumerate(message.parts):
            if index in images:
                self._image(images[index])
            elif folds(message, part):
                self._folded(message, part, Fold(message.id, index))
            else:
                self._prose(message, part_text(part))

    def _prose(self, message: Message, text: str) -> None:
        c = theme.colours
        text, hidden = self._cut(message.id, text.strip("\n"))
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
        self._more(message.id, hidden)
