"""Small helpers for showing untrusted text."""

import json
import re
from datetime import UTC, datetime, timedelta

# Gives an untitled session a title from its first request.

DEFAULT_TITLE = "New session"
_LENGTH = 60
_PLACEHOLDERS = ("", "new session", "[user request]", "user request:")
_WRAPPERS = (
    "<memory_context>",
    "<current_session>",
    "<relevant_history>",
    "<project_facts>",
    "[mode instructions]",
)
_REQUEST_MARKERS = (re.compile(r"\[user request\]", re.I), re.compile("user request:", re.I))
_MEMORY_OPENS, _MEMORY_CLOSES = re.compile("<memory_context>", re.I), re.compile("</memory_context>", re.I)
_MODE = re.compile(r"\s*\[mode instructions\]", re.I)
_BLANK_LINE, _LINE_END = re.compile(r"\n[ \t\r]*\n"), re.compile(r"\n|\Z")


def is_placeholder(title: str | None) -> bool:
    title = (title or "").strip().lower()
    return title in _PLACEHOLDERS or title.startswith(_WRAPPERS)


def derive_title(text: str) -> str | None:
    """The first line of what was asked, without the wrappers that hosts put around it."""
    kept, at = [], 0
    while (opens := _MEMORY_OPENS.search(text, at)) and (closes := _MEMORY_CLOSES.search(text, opens.end())):
        kept.append(text[at : opens.start()])
        at = closes.end()
    text = "".join(kept) + text[at:]
    if marker := next(filter(None, (pattern.search(text) for pattern in _REQUEST_MARKERS)), None):
        text = text[marker.end() :]
    at = 0
    while mode := _MODE.match(text, at):
        end = _BLANK_LINE.search(text, mode.end()) or _LINE_END.search(text, mode.end())
        at = end.end() if end else len(text)
    return text[at:].strip().split("\n", 1)[0][:_LENGTH].strip() or None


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
    return visible(_ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n"))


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
