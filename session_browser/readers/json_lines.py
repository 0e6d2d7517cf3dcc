"""Reads a file of JSON lines, which may be UTF-8 or UTF-16, damaged, or half written."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from session_browser.domain.text import encoding_of
from session_browser.readers.values import Json

MAX_LINE_BYTES = 256 * 2**20
MAX_DEPTH = 200
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_SPACE = re.compile(r"\S")
_decode = msgspec.json.Decoder().decode

Opener = Callable[[Path], BinaryIO]


def open_plain(path: Path) -> BinaryIO:
    return path.open("rb", buffering=2**16)


class Line(Struct, gc=False):
    number: int
    end: int  # the offset just past it
    raw: bytes  # as UTF-8
    value: Json | None = None  # None if it could not be read, and then `fault` says why
    fault: str = ""
    repaired: bool = False  # invalid Unicode became U+FFFD, so its strings are not a file's true bytes
    complete: bool = True  # it has its line end


def json_lines(file: BinaryIO, offset: int = 0, number: int = 0) -> Iterator[Line]:
    """The non-blank lines after `offset`, which has `number` lines above it."""
    file.seek(0)
    head = file.read(4)
    file.seek(offset)
    pieces = _utf16_pieces(file, head) if is_utf16(head) else _utf8_pieces(file)
    for raw, size in pieces:
        offset += size
        number += 1
        complete = raw.endswith(b"\n")
        if not complete and len(raw) >= MAX_LINE_BYTES:
            skipped, complete = _skip_line(pieces)
            offset += skipped
            fault = f"the line is longer than {MAX_LINE_BYTES // 2**20} MB"
            yield Line(number, offset, b"", fault=fault, complete=complete)
            continue
        content = raw.removeprefix(codecs.BOM_UTF8)
        if content and not content.isspace():
            line = parse_line(Line(number, offset, content, complete=complete))
            yield from [line] if line.value is not None else _joined_records(line, offset - size) or [line]


def _joined_records(line: Line, start: int) -> list[Line]:
    """Some agents at times write a record straight after another. A read can resume only after the last."""
    if not line.fault.startswith("not valid JSON (Extra data"):
        return []
    text, at, lines = line.raw.decode(errors="replace"), 0, []
    try:
        while start_of_next := _NOT_SPACE.search(text, at):
            at = start_of_next.start()
            end = json.JSONDecoder(strict=False).raw_decode(text, at)[1]
            lines.append(
                part := parse_line(Line(line.number, start, text[at:end].encode(), complete=line.complete))
            )
            part.repaired, at = part.repaired or "\ufffd" in text, end
    except (ValueError, RecursionError):
        return []
    lines[-1].end = line.end
    return lines if all(each.value is not None for each in lines) else []


def first_objects(path: Path, limit: int = 50, opener: Opener = open_plain) -> Iterator[Json]:
    """The readable records among a file's first lines, for recognising it."""
    with opener(path) as file:
        for line in islice(json_lines(file), limit):
            if line.value is not None:
                yield line.value


def parse_line(line: Line) -> Line:
    """Fill in the line's `value`, or else its `fault`."""
    try:
        value, line.repaired = decode_json(line.raw)
    except ValueError as error:
        line.fault = str(error)
        return line
    if isinstance(value, dict):
        line.value = value
    else:
        line.fault = "not a JSON object"
    return line


def decode_json(raw: bytes) -> tuple[Any, bool]:
    """The value, and whether invalid Unicode had to be replaced. Raises ValueError."""
    try:
        try:
            value, repaired = _decode(raw), False
        except (msgspec.DecodeError, UnicodeDecodeError):
            # The fast decoder rejects half an emoji and stray bytes, which real transcripts hold.
            lenient = json.loads(raw.decode(errors="replace"), strict=False, parse_constant=lambda _: None)
            text = _SURROGATE.sub("\ufffd", json.dumps(lenient, ensure_ascii=False))
            value, repaired = json.loads(text), "\ufffd" in text
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg.removesuffix(' at')}, column {error.colno})") from None
    if len(raw) > 2 * MAX_DEPTH and raw.count(b"[") + raw.count(b"{") > MAX_DEPTH and _too_deep(value):
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
    return value, repaired


def is_utf16(head: bytes) -> bool:
    """All else is read as UTF-8: what looks like UTF-32 is a log whose start a crash filled with zeros."""
    return encoding_of(head).startswith("utf-16")


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        groups = [x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)]
        if not groups:
            return False
        level = [item for group in groups for item in group]
    return True


def _utf8_pieces(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each line with its size in the file. A line over the limit comes in several pieces."""
    while piece := file.readline(MAX_LINE_BYTES):
        yield piece, len(piece)


def _utf16_pieces(file: BinaryIO, head: bytes) -> Iterator[tuple[bytes, int]]:
    """As `_utf8_pieces`, with each piece converted to UTF-8."""
    encoding = encoding_of(head)
    if encoding == "utf-16":  # a resumed read starts past the BOM, so the codec needs the byte order
        encoding = "utf-16-be" if head.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    # Lone surrogates pass through, so that `decode_json` reports the line as repaired.
    text = io.TextIOWrapper(file, encoding, "surrogatepass", newline="\n")
    try:
        while piece := text.readline(MAX_LINE_BYTES):
            yield piece.encode("utf-8", "surrogatepass"), len(piece.encode(encoding, "surrogatepass"))
    except UnicodeDecodeError:  # the file ends inside a character, so its last line is unfinished
        yield "\ufffd".encode(), 0
    finally:
        if not file.closed:
            text.detach()  # the file is the caller's to close


def _skip_line(pieces: Iterator[tuple[bytes, int]]) -> tuple[int, bool]:
    """Drop the rest of a line. Returns the size dropped, and whether the line had an end."""
    skipped = 0
    for piece, size in pieces:
        skipped += size
        if piece.endswith(b"\n"):
            return skipped, True
    return skipped, False
