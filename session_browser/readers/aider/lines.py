"""Tells apart the three voices in a history: the person's, Aider's and the model's.

Aider ends its own lines with two spaces, and puts a blank line around a reply. Nothing is escaped.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import BinaryIO

from session_browser.readers.json_lines import MAX_LINE_BYTES

_RUN_HEADER = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*")
_ANSWER = re.compile(r"\(Y\)es/\(N\)o.* \[\w+\]: \w*\Z")
_REPORT = re.compile(r"> # \d+ SEARCH/REPLACE blocks? failed")


class Speaker(Enum):
    HEADER = auto()
    INPUT = auto()
    OUTPUT = auto()
    REPLY = auto()


@dataclass
class Piece:
    voice: Speaker
    start: int
    stripped: bool  # an editor had taken the trailing spaces from this run
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip("\n")


@dataclass
class Exchange:
    """A run's header or something that was typed, and all that followed it."""

    start: int
    stripped: bool
    pieces: list[Piece] = field(default_factory=list)
    end: int = 0
    last: bool = False


class _Scanner:
    def __init__(self, stripped: bool) -> None:
        self.piece: Piece | None = None
        self._stripped = stripped
        self._blanks = 0
        self._unclosed = False  # a message of Aider's has several lines, and only the first has its mark

    def feed(self, line: str, start: int) -> Piece | None:
        """Gives the piece that this line shows to be complete."""
        earlier = self.piece
        if line.isspace() and earlier and earlier.voice is Speaker.OUTPUT and not self._blanks:
            earlier.lines.append("")  # Aider pads the lines that it asks about, empty ones too
            return None
        if not line.strip():
            self._blanks += 1
            if earlier and (earlier.voice is Speaker.REPLY or self._unclosed):
                earlier.lines.append(line)
            return None
        voice, text, joins = self._classify(line)
        self._blanks = 0
        if earlier and joins:
            earlier.lines.append(text)
            return None
        self.piece = Piece(voice, start, self._stripped, [text])
        return earlier

    def _classify(self, line: str) -> tuple[Speaker, str, bool]:
        previous, closed = self.piece and self.piece.voice, line.endswith("  ")
        if header := _RUN_HEADER.fullmatch(line):
            self._unclosed = False
            return Speaker.HEADER, header[1], False
        is_input, is_output = (line.startswith(f"{mark} ") or line == mark for mark in ("####", ">"))
        if previous is Speaker.HEADER and (is_input or is_output):
            self._stripped = not closed
        own, text = closed or self._stripped, line.removesuffix("  ")
        if self._unclosed and not (own and (is_output or is_input)):
            self._unclosed = not closed
            return Speaker.OUTPUT, text, True
        self._unclosed, in_reply = False, previous is Speaker.REPLY
        if is_input and own and not self._may_be_heading():
            return Speaker.INPUT, text[5:], previous is Speaker.INPUT and not self._blanks
        follows_directly = previous in (Speaker.INPUT, Speaker.OUTPUT) and not self._blanks
        is_apart = not in_reply or self._blanks or _ANSWER.search(text)
        if is_output and (follows_directly or (own and is_apart)):
            self._unclosed = bool(_REPORT.match(line)) if self._stripped else not closed
            return Speaker.OUTPUT, text[2:], False
        if previous is Speaker.OUTPUT and follows_directly:
            return Speaker.OUTPUT, text, True
        return Speaker.REPLY, line, in_reply

    def _may_be_heading(self) -> bool:
        """An input has two blank lines between it and a reply, and seldom follows an unanswered prompt."""
        if self.piece is None or self.piece.voice is Speaker.REPLY:
            return self.piece is not None and self._blanks < 2
        is_prompt = self.piece.voice is Speaker.INPUT and not self.piece.lines[0].startswith(
            ("/", "!", "<blank>")
        )
        return self._stripped and is_prompt and self._blanks > 0


def _pieces(file: BinaryIO, offset: int, stripped: bool, finished: bool) -> Iterator[Piece]:
    scanner = _Scanner(stripped)
    file.seek(offset)
    while raw := file.readline(MAX_LINE_BYTES):
        if not (raw.endswith((b"\n", b"  ")) or finished or len(raw) == MAX_LINE_BYTES):
            break
        line = raw.decode("utf-8" if offset else "utf-8-sig", "replace").removesuffix("\n").removesuffix("\r")
        if piece := scanner.feed(line, offset):
            yield piece
        offset += len(raw)
    if scanner.piece:
        yield scanner.piece


def _is_echo(piece: Piece, earlier: list[Piece]) -> bool:
    """Aider logs as input its remembered answers, and whatever it passes from one of its modes to another."""
    text = piece.text.strip()
    if text in ("", "<blank>") or (len(piece.lines) == 1 and _ANSWER.search(text)):
        return True
    said = next((each for each in reversed(earlier) if each.voice is not Speaker.OUTPUT), None)
    if said and said.voice is Speaker.REPLY and len(piece.lines) > 1 and text.split() == said.text.split():
        return True  # an architect's plan, on its way to the editor
    command = earlier[0].text.split(maxsplit=1) if earlier and earlier[0].voice is Speaker.INPUT else []
    if command[:1] == ["/lint"]:
        return text.startswith("# Fix any errors below")
    unanswered = said is not None and said is earlier[0]
    return unanswered and command[1:] == [text] and command[0] in ("/ask", "/code", "/architect", "/context")


def exchanges(file: BinaryIO, offset: int, stripped: bool, *, finished: bool) -> Iterator[Exchange]:
    """`finished` says that a last line without an end will not grow."""
    current = Exchange(offset, stripped)
    for piece in _pieces(file, offset, stripped, finished):
        if piece.voice is Speaker.INPUT and _is_echo(piece, current.pieces):
            continue
        if piece.voice in (Speaker.HEADER, Speaker.INPUT) and current.pieces:
            yield current
            current = Exchange(piece.start, piece.stripped)
        current.pieces.append(piece)
    if current.pieces:
        current.end, current.last = file.tell(), True
        yield current
