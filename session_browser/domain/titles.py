"""Gives an untitled session a title from its first request."""

import re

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


_ASSENT = re.compile(
    r"(?i)(yes|yep|yeah|ok(ay)?|sure|go ahead|do it|proceed|continue|sounds|let'?s|option|both|please "
    r"do|\w$)\b"
)


def is_assent(prompt: str) -> bool:
    """Whether it only answers a question, and says nothing by itself."""
    return len(prompt) < 40 and _ASSENT.match(prompt) is not None
