"""Reads a whole file of text or JSON, including one that its agent rewrites on every save."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from session_browser.domain.errors import SourceError
from session_browser.domain.messages import MessageKind, Text, json_text
from session_browser.domain.records import MessageRecord, Problem
from session_browser.domain.text import decode
from session_browser.readers.contract import recently_written
from session_browser.readers.json_lines import decode_json, is_utf16
from session_browser.readers.values import Json, as_object

MAX_DOCUMENT_BYTES = 2**30
# The cursor of a document. Without one, a read that is put off would look like a file that lost its turns.
READ = b"read"
_HEAD_BYTES = 2**16
_LIST_OF_MESSAGES = re.compile(rb'"(?:messages|requests|chatMessages|steps)"\s*:\s*\[')
_SEPARATOR = re.compile(r"\s*,?\s*")


class Document(NamedTuple):
    value: Any
    problems: list[Problem]


def as_utf8(data: bytes) -> bytes:
    """The text as UTF-8 without a BOM. Invalid bytes of a UTF-8 file stay, for `decode_json` to report."""
    return decode(data).encode() if is_utf16(data) else data.removeprefix(codecs.BOM_UTF8)


def head(path: Path, size: int = _HEAD_BYTES) -> bytes:
    """A file's start as UTF-8, which spares parsing every large file in a folder to recognise a few."""
    with path.open("rb") as file:
        return as_utf8(file.read(size))


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise SourceError(f"is one document of more than {MAX_DOCUMENT_BYTES // 2**30} GB")
    return as_utf8(path.read_bytes())


def read_json(path: Path) -> tuple[Any, bool]:
    """The value, and whether invalid Unicode had to be replaced. Raises `SourceError`."""
    try:
        return decode_json(read_bytes(path))
    except ValueError as error:
        raise SourceError(f"is {error}") from None


def likely_session(path: Path) -> Json:
    """The document, if it is an object whose start has a list of the kind that sessions have."""
    start = head(path)
    if not (start.lstrip().startswith(b"{") and _LIST_OF_MESSAGES.search(start)):
        return {}
    try:
        return as_object(read_json(path)[0])
    except SourceError:  # discovery names the cause
        return {}


def load(path: Path, list_name: str | None) -> Document | None:
    """None while it is half written. A damaged one gives the items before the damage.

    `list_name` is the list's key, or None if the document is the list. Raises `SourceError`.
    """
    data = read_bytes(path)
    try:
        return Document(decode_json(data)[0], [])
    except ValueError as error:
        if recently_written(path) or not data.strip():
            return None
        salvaged = _salvage(data.decode(errors="replace"), list_name)
        if salvaged is None:
            raise SourceError(f"is {error}") from None
        value, line = salvaged
        return Document(value, [Problem(str(path), line, f"is {error}; the rest could not be read")])


def fingerprint(*files: Path) -> str:
    """A fingerprint of a document and, after it, of files that may be missing.

    It changes once more when writing has stopped, so that a half-written document is reported in the end.
    """
    marks = []
    for index, file in enumerate(files):
        try:
            status = file.stat()
            suffix = "+" if recently_written(file) else ""
            marks.append(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}{suffix}")
        except OSError:
            if index == 0:
                raise
            marks.append("")
    return " ".join(marks)


def kept_raw(session: str, key: str, turn: str | None, item: object) -> MessageRecord:
    """A message that keeps, as JSON, an item that the reader does not understand."""
    return MessageRecord(session, key, turn, "system", MessageKind.UNRECOGNISED, [Text(json_text(item))])


def _salvage(text: str, list_name: str | None) -> tuple[Any, int] | None:
    """The document closed after its last intact item, and the line where the damage starts."""
    opening = re.search(rf'"{list_name}"\s*:\s*\[' if list_name else r"\A\s*\[", text)
    if opening is None:
        return None
    decoder, end = json.JSONDecoder(strict=False), opening.end()
    while True:
        gap = _SEPARATOR.match(text, end)
        start = gap.end() if gap else end
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            break
    try:
        value = decode_json((text[:end] + ("]}" if list_name else "]")).encode())[0]
    except ValueError:
        return None
    return value, text.count("\n", 0, start) + 1


def peek(path: Path) -> Json:
    """A file that only adds to a session: nothing, if it cannot be read."""
    with suppress(OSError, SourceError):
        return as_object(read_json(path)[0])
    return {}
