"""Decodes text, and formats untrusted text, counts and times for display."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def visible(text: str) -> str:
    """Text with each control or direction-changing character replaced by one visible character."""
    return _CONTROL.sub(_picture, text)


def printable(text: str) -> str:
    """Text that is safe in a terminal or a widget: colour codes dropped, other controls made visible."""
    return visible(without_escapes(text).replace("\r\n", "\n"))


def encoding_of(head: bytes) -> str:
    """The Unicode encoding that a file with this start was saved in. Its codec drops a leading BOM."""
    return json.detect_encoding(head)


def decode(data: bytes, errors: str = "replace") -> str:
    """A whole file as text, without its BOM."""
    return data.decode(encoding_of(data), errors)


def valid(text: str) -> str:
    """Text that can be stored and sent: each lone surrogate becomes a question mark."""
    return text.encode(errors="replace").decode()


def one_line(text: str, limit: int = 120) -> str:
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def iso_time(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    return moment(milliseconds).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def listing(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and 3 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def file_size(size: int) -> str:
    return (
        count(size, "byte")
        if size < 1000
        else f"{size / 1e3:.0f} KB"
        if size < 999_500
        else f"{size / 1e6:,.1f} MB"
    )


def without_escapes(text: str) -> str:
    """Without a terminal's colours and other sequences."""
    return _ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text else text
