"""A text selection that can run across messages."""

from dataclasses import dataclass
from typing import NamedTuple

from session_browser.ui.timeline.pieces import Block, LinePiece

END = 2**30


class Spot(NamedTuple):
    row: int
    piece: int
    position: int  # in UTF-16 units, as Qt counts


@dataclass
class Selection:
    anchor: Spot
    focus: Spot

    @property
    def rows(self) -> tuple[int, int]:
        return min(self.anchor.row, self.focus.row), max(self.anchor.row, self.focus.row)

    def __bool__(self) -> bool:
        return self.anchor != self.focus

    def within(self, row: int, piece: int) -> tuple[int, int] | None:
        """The selected range of one piece."""
        first, last = sorted((self.anchor, self.focus))
        if not self or not first[:2] <= (row, piece) <= last[:2]:
            return None
        return first.position if first[:2] == (row, piece) else 0, last.position if last[:2] == (
            row,
            piece,
        ) else END

    def text_of(self, row: int, block: Block) -> str:
        texts = (
            piece.text if isinstance(piece, LinePiece) else piece.cursor(*span).selection().toPlainText()
            for index, piece in enumerate(block.pieces)
            if (span := self.within(row, index))
        )
        return "\n".join(filter(None, texts))
