"""Lays out and paints one line of code, wrapped to its column."""

import time
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QObject, QPoint, QPointF, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QTextCharFormat, QTextLayout, QTextOption

from session_browser.diff.lines import split
from session_browser.markup.code import Run, changed_words, coloured_lines, lexer_for_path
from session_browser.ui.backend.views import FileDiff
from session_browser.ui.diff.rows import MAX_COLUMNS, NO_HUNK, Line, line_text
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.widgets import units

# Colours the code in sight a few milliseconds at a time, so that no file is too long to show at once.

_SLICE_SECONDS = 0.006
# Reading from the top gets strings and comments that span lines right. Further down, it would take too long.
_FROM_THE_TOP = 1500
_BLOCK = 200


class _Stretch:
    def __init__(self, lines: Iterator[list[Run]]) -> None:
        self.lines = lines
        self.done: list[list[Run]] = []


class Colouring(QObject):
    advanced = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._files: Sequence[FileDiff] = ()
        self._stretches: dict[tuple[int, bool, int, int], _Stretch] = {}
        self._wanted: dict[_Stretch, int] = {}
        self._timer = QTimer(self, interval=0, singleShot=True)
        self._timer.timeout.connect(self._advance)

    @property
    def busy(self) -> bool:
        return bool(self._wanted)

    def reset(self, files: Sequence[FileDiff]) -> None:
        self._files, self._stretches, self._wanted = files, {}, {}

    def runs(self, file: int, hunk: int, line: Line) -> list[Run] | None:
        """The line's colours, or None until they are ready."""
        diff, is_new = self._files[file], line.new is not None
        index = (line.new if is_new else line.old) or 0
        side = diff.change.after if is_new else diff.change.before
        if (lexer := lexer_for_path(diff.change.path)) is None:
            return []
        if from_top := diff.change.whole and index < _FROM_THE_TOP:
            key = (file, is_new, -1, 0)
        elif hunk == NO_HUNK:
            block, index = divmod(index, _BLOCK)
            key = (file, is_new, -2, block)
        else:
            start = diff.hunks[hunk].new_start if is_new else diff.hunks[hunk].old_start
            block, index = divmod(index - (start or 0), _BLOCK)
            key = (file, is_new, hunk, block)
        if key not in self._stretches:
            if from_top:
                source = split(side.data)[:_FROM_THE_TOP]
            elif hunk == NO_HUNK:
                source = split(side.data)[key[3] * _BLOCK :][:_BLOCK]
            else:
                source = (diff.hunks[hunk].new if is_new else diff.hunks[hunk].old)[key[3] * _BLOCK :][
                    :_BLOCK
                ]
            self._stretches[key] = _Stretch(coloured_lines(list(map(line_text, source)), lexer))
        stretch = self._stretches[key]
        if index < len(stretch.done):
            return stretch.done[index]
        self._wanted[stretch] = max(index, self._wanted.get(stretch, 0))
        self._timer.start()
        return None

    def _advance(self) -> None:
        deadline = time.perf_counter() + _SLICE_SECONDS
        while self._wanted and time.perf_counter() < deadline:
            stretch, index = next(reversed(self._wanted.items()))  # the newest wish is the one in sight
            stretch.done.append(next(stretch.lines, []))
            if len(stretch.done) > index:
                del self._wanted[stretch]
        if self._wanted:
            self._timer.start()
        else:
            self.advanced.emit()


LINE_HEIGHT = 19
SIGN_WIDTH = 16
_HANG = 14  # how far a wrapped line's continuation is set in
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def _ending(raw: bytes) -> str:
    return "CRLF" if raw.endswith(b"\r\n") else "LF" if raw.endswith(b"\n") else "no newline"


def _remark(line: Line, cut: int) -> str:
    """What cannot be seen in the text itself."""
    if cut > 0:
        return f"… {cut:,} more characters"
    ending = _ending(line.raw)
    differs = line.partner is not None and _ending(line.partner.raw) not in (ending, "no newline")
    return f"[{ending}]" if differs or ending == "no newline" else ""


class CodeCell:
    def __init__(
        self, line: Line, numbers: tuple[int | None, ...], number_width: int, left: int, width: int
    ) -> None:
        self.line, self._numbers, self._number_width = line, numbers, number_width
        self.left, self.width = left, width
        self._font, self._line_height = font(theme.zoomed(12), mono=True), theme.zoomed(LINE_HEIGHT)
        self._text_left = left + len(numbers) * number_width + SIGN_WIDTH
        whole = line_text(line.raw[1:])
        self.text = whole[:MAX_COLUMNS]
        self._remark = _remark(line, len(whole) - MAX_COLUMNS)
        self._layout = QTextLayout(f"{self.text} {self._remark}".replace("\u2028", "\ufffd"), self._font)
        self.coloured = False
        self._formats = self._fixed_formats()
        self.height = self._wrap()

    def _wrap(self) -> int:
        width = max(40, self.left + self.width - self._text_left - 4)
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTabStopDistance(width_of("    ", self._font))
        layout = self._layout
        layout.setTextOption(option)
        layout.setFormats(self._formats)
        indent = self.text[: len(self.text) - len(self.text.lstrip())].expandtabs(4)
        hang = min(width // 2, width_of(indent, self._font) + _HANG)
        layout.beginLayout()
        y = 0
        while (part := layout.createLine()).isValid():
            part.setLineWidth(width - (hang if y else 0))
            part.setPosition(QPointF(hang if y else 0, y + (self._line_height - part.height()) / 2))
            y += self._line_height
        layout.endLayout()
        return y

    def _fixed_formats(self) -> list[QTextLayout.FormatRange]:
        line, c = self.line, theme.colours
        formats = [self._range(len(self.text), len(self.text) + len(self._remark) + 1, ink=c.muted)]
        if line.partner is not None:
            other = line_text(line.partner.raw[1:])
            if line.marker == "+":
                words, tint = changed_words(other, self.text)[1], c.added_word
            else:
                words, tint = changed_words(self.text, other)[0], c.removed_word
            formats += [self._range(start, end, fill=tint) for start, end in words]
        return formats

    def colour(self, runs: list[Run]) -> None:
        syntax = theme.colours.syntax
        self._formats += [self._range(at, at + length, ink=syntax[name]) for at, length, name in runs]
        self.coloured = True
        self._wrap()

    def _range(
        self, start: int, end: int, ink: QColor | None = None, fill: QColor | None = None
    ) -> QTextLayout.FormatRange:
        result, style = QTextLayout.FormatRange(), QTextCharFormat()
        if ink is not None:
            style.setForeground(ink)
        if fill is not None:
            style.setBackground(fill)
        result.start = units(self.text, start)
        result.length, result.format = units(self.text, end) - result.start, style
        return result

    def position_at(self, point: QPoint) -> int:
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
        fill, ink = {"+": (c.added_line, c.added), "-": (c.removed_line, c.removed)}.get(
            marker, (None, c.muted)
        )
        if fill is not None:
            painter.fillRect(self.left, top, self.width, height, fill)
        painter.setFont(font(11, mono=True))
        painter.setPen(ink)
        for index, number in enumerate(self._numbers):
            if number is not None:
                box = QRect(
                    self.left + index * self._number_width, top, self._number_width - 2, self._line_height
                )
                painter.drawText(box, _RIGHT, str(number + 1))
        sign = QRect(self._text_left - SIGN_WIDTH, top, SIGN_WIDTH, self._line_height)
        painter.drawText(sign, Qt.AlignmentFlag.AlignCenter, marker.replace("-", "−"))
        painter.setPen(c.text)
        marks = [self._range(*span, ink=c.text, fill=c.match) for span in matches]
        if selected:
            marks.append(self._range(selected[0], min(selected[1], len(self.text) + 1), fill=c.selection))
        self._layout.draw(painter, QPointF(self._text_left, top), marks)
