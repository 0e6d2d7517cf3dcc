"""One line of code in a diff: its wrapping, its painting and its syntax colours."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from PySide6.QtCore import QObject, QPoint, QPointF, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QTextCharFormat, QTextLayout, QTextOption

from session_browser.diff.lines import split
from session_browser.markup.code import Run, changed_words, coloured_lines, lexer_for_path
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff.rows import MAX_COLUMNS, NO_HUNK, Line, line_text, line_texts
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.widgets import units

LINE_HEIGHT = 19
SIGN_WIDTH = 16
_WRAP_INDENT = 14  # of a wrapped line's continuation
_NO_NEWLINE = "no newline"

_SLICE_SECONDS = 0.004
# Lexing from the top gets strings and comments that span lines right. Further down, it would take too long.
_LINES_FROM_TOP = 1500
_CHUNK_LINES = 200


class CodeCell:
    """A line with its numbers and sign, wrapped to one column of the diff."""

    def __init__(
        self, line: Line, numbers: tuple[int | None, ...], number_width: int, left: int, width: int
    ) -> None:
        self.line, self._numbers, self._number_width = line, numbers, number_width
        self.left, self.width = left, width
        self._font, self._line_height = font(theme.zoomed(12), mono=True), theme.zoomed(LINE_HEIGHT)
        self._text_left = left + len(numbers) * number_width + SIGN_WIDTH
        whole = line_text(line.raw[1:])
        self.text = whole[:MAX_COLUMNS]
        self._suffix = _suffix(line, len(whole) - MAX_COLUMNS)
        self._layout = QTextLayout(f"{self.text} {self._suffix}".replace("\u2028", "\ufffd"), self._font)
        self.coloured = False
        self._formats = self._base_formats()
        self.height = self._wrap()

    def colour(self, runs: list[Run]) -> None:
        syntax = theme.colours.syntax
        self._formats += [_format(self.text, at, at + length, ink=syntax[name]) for at, length, name in runs]
        self.coloured = True
        self._wrap()

    def position_at(self, point: QPoint) -> int:
        """The index in `text` under a point. Qt counts in UTF-16 units, and Python in characters."""
        part = self._layout.lineAt(max(0, min(point.y() // self._line_height, self._layout.lineCount() - 1)))
        at = part.xToCursor(point.x() - self._text_left)
        return len(self.text.encode("utf-16-le")[: 2 * at].decode("utf-16-le", "ignore"))

    def paint(
        self,
        painter: QPainter,
        top: int,
        height: int,
        selected: tuple[int, int] | None,
        matches: list[tuple[int, int]],
    ) -> None:
        c, marker = theme.colours, self.line.marker
        ink = c.muted
        if marker == "+":
            ink = c.added
            painter.fillRect(self.left, top, self.width, height, c.added_line)
        elif marker == "-":
            ink = c.removed
            painter.fillRect(self.left, top, self.width, height, c.removed_line)
        painter.setFont(face := font(11, mono=True))
        painter.setPen(ink)
        baseline = top + self._line_height // 2 + 4  # drawing at a point is much quicker than in a box
        for index, number in enumerate(self._numbers, start=1):
            if number is not None:
                right = self.left + index * self._number_width - 2
                painter.drawText(right - width_of("0" * len(text := str(number + 1)), face), baseline, text)
        if marker != " ":
            painter.drawText(self._text_left - SIGN_WIDTH + 5, baseline, marker.replace("-", "−"))
        painter.setPen(c.text)
        marks = [_format(self.text, *span, ink=c.text, fill=c.match) for span in matches]
        if selected:
            start, end = selected
            marks.append(_format(self.text, start, min(end, len(self.text) + 1), fill=c.selection))
        self._layout.draw(painter, QPointF(self._text_left, top), marks)

    def _wrap(self) -> int:
        width = max(40, self.left + self.width - self._text_left - 4)
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTabStopDistance(width_of("    ", self._font))
        layout = self._layout
        layout.setTextOption(option)
        layout.setFormats(self._formats)
        indent = self.text[: len(self.text) - len(self.text.lstrip())].expandtabs(4)
        hang = min(width // 2, width_of(indent, self._font) + _WRAP_INDENT)
        layout.beginLayout()
        y = 0
        while (part := layout.createLine()).isValid():
            x = hang if y else 0
            part.setLineWidth(width - x)
            part.setPosition(QPointF(x, y + (self._line_height - part.height()) / 2))
            y += self._line_height
        layout.endLayout()
        return y

    def _base_formats(self) -> list[QTextLayout.FormatRange]:
        line, c = self.line, theme.colours
        formats = [_format(self.text, len(self.text), len(self.text) + len(self._suffix) + 1, ink=c.muted)]
        if line.partner is not None:
            other = line_text(line.partner.raw[1:])
            if line.marker == "+":
                _, words = changed_words(other, self.text)
                tint = c.added_word
            else:
                words, _ = changed_words(self.text, other)
                tint = c.removed_word
            formats += [_format(self.text, start, end, fill=tint) for start, end in words]
        return formats


class _ChunkKey(NamedTuple):
    file: int
    is_new: bool
    hunk: int  # NO_HUNK if the lines come from the whole file
    start: int
    size: int


@dataclass(eq=False)
class _Chunk:
    """Consecutive lines that are lexed together."""

    remaining: Iterator[list[Run]]
    done: list[list[Run]] = field(default_factory=list)


class Highlighter(QObject):
    """Lexes the visible code a few milliseconds at a time, so that a long file shows at once."""

    advanced = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._files: Sequence[FileDiff] = ()
        self._chunks: dict[_ChunkKey, _Chunk] = {}
        self._wanted: dict[_Chunk, int] = {}  # the last line asked for
        self._timer = QTimer(self, interval=0, singleShot=True)
        self._timer.timeout.connect(self._advance)

    @property
    def busy(self) -> bool:
        return bool(self._wanted)

    def reset(self, files: Sequence[FileDiff]) -> None:
        self._files, self._chunks, self._wanted = files, {}, {}

    def runs(self, file: int, hunk: int, line: Line) -> list[Run] | None:
        """The line's colours, or None until they are ready."""
        if (lexer := lexer_for_path(self._files[file].change.path)) is None:
            return []
        key, index = self._locate(file, hunk, line)
        if key not in self._chunks:
            self._chunks[key] = _Chunk(coloured_lines(self._source(key), lexer))
        chunk = self._chunks[key]
        if index < len(chunk.done):
            return chunk.done[index]
        self._wanted[chunk] = max(index, self._wanted.get(chunk, 0))
        self._timer.start()
        return None

    def _locate(self, file: int, hunk: int, line: Line) -> tuple[_ChunkKey, int]:
        """The line's chunk, and its index there."""
        diff, is_new = self._files[file], line.new is not None
        index = (line.new if is_new else line.old) or 0
        if diff.change.whole and index < _LINES_FROM_TOP:
            return _ChunkKey(file, is_new, NO_HUNK, 0, _LINES_FROM_TOP), index
        if hunk != NO_HUNK:
            start = diff.hunks[hunk].new_start if is_new else diff.hunks[hunk].old_start
            index -= start or 0
        offset = index % _CHUNK_LINES
        return _ChunkKey(file, is_new, hunk, index - offset, _CHUNK_LINES), offset

    def _source(self, key: _ChunkKey) -> list[str]:
        diff = self._files[key.file]
        if key.hunk == NO_HUNK:
            side = diff.change.after if key.is_new else diff.change.before
            lines = split(side.data)
        else:
            hunk = diff.hunks[key.hunk]
            lines = hunk.new if key.is_new else hunk.old
        return line_texts(lines[key.start : key.start + key.size])

    def _advance(self) -> None:
        deadline = time.perf_counter() + _SLICE_SECONDS
        while self._wanted and time.perf_counter() < deadline:
            chunk, index = next(reversed(self._wanted.items()))  # the latest request is the visible one
            chunk.done.append(next(chunk.remaining, []))
            if len(chunk.done) > index:
                del self._wanted[chunk]
        if self._wanted:
            self._timer.start()
        else:
            self.advanced.emit()


def _format(
    text: str, start: int, end: int, ink: QColor | None = None, fill: QColor | None = None
) -> QTextLayout.FormatRange:
    result, style = QTextLayout.FormatRange(), QTextCharFormat()
    if ink is not None:
        style.setForeground(ink)
    if fill is not None:
        style.setBackground(fill)
    result.start = units(text, start)
    result.length = units(text, end) - result.start
    result.format = style
    return result


def _line_end(raw: bytes) -> str:
    if raw.endswith(b"\r\n"):
        return "CRLF"
    return "LF" if raw.endswith(b"\n") else _NO_NEWLINE


def _suffix(line: Line, cut_off: int) -> str:
    """A note on what the text does not show: that it was cut, or that its line end is missing or changed."""
    if cut_off > 0:
        return f"… {cut_off:,} more characters"
    end = _line_end(line.raw)
    changed = line.partner is not None and _line_end(line.partner.raw) not in (end, _NO_NEWLINE)
    return f"[{end}]" if changed or end == _NO_NEWLINE else ""
