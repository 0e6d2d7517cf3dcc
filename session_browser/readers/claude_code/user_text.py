"""Tells what a person typed from what the client wrote in the user's name."""

import re
from enum import Enum, auto

from session_browser.domain.text import printable
from session_browser.readers.values import Json, as_object

_CONTEXT_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "local-command-caveat")
_OUTPUT_TAGS = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")
_OPENING_TAG = re.compile(r"\s*<([\w-]+)>")
_SUMMARY_REMINDER = re.compile(
    r"<system-reminder>\s*<tools-used-before-summary>[^<]*<[^<]*</system-reminder>\s*"
)
_REFUSAL = "The user doesn't want to"
_REFUSAL_WORDS = re.compile(r"(?:the user said|reason for the rejection):\s*(.+)", re.DOTALL)


class Voice(Enum):
    PROMPT = auto()
    COMMAND = auto()  # a slash command; only what follows shows whether the model answers it
    SHELL = auto()  # a command that the person ran with `!`
    OUTPUT = auto()
    NOTICE = auto()
    SUMMARY = auto()
    HIDDEN = auto()


def interpret(record: Json, texts: list[str]) -> tuple[Voice, str]:
    """Who is speaking in a user record, and the text without the client's wrappers."""
    if record.get("isCompactSummary"):
        return Voice.SUMMARY, _SUMMARY_REMINDER.sub("", "\n".join(texts))
    if record.get("isMeta"):
        return Voice.HIDDEN, ""
    text = "\n".join(filter(None, map(_without_context, texts)))
    if any(texts) and not text.strip():
        return Voice.HIDDEN, ""
    if wrapped := _unwrap(text):
        return wrapped
    if text.startswith("[Request interrupted by user"):
        return Voice.NOTICE, "Interrupted"
    origin = as_object(record.get("origin")).get("kind", "human")
    # All that a subagent is told comes from another agent, and is its prompt.
    if not record.get("isSidechain") and (origin != "human" or record.get("promptSource") == "system"):
        return Voice.NOTICE, text
    return Voice.PROMPT, text


def is_refusal(error: str) -> bool:
    return error.startswith(_REFUSAL)


def refusal_words(error: str) -> str | None:
    """What the person typed while refusing a tool call."""
    found = _REFUSAL_WORDS.search(error) if is_refusal(error) else None
    return found[1].strip() if found else None


def inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _without_context(text: str) -> str:
    while (opening := _OPENING_TAG.match(text)) and opening[1] in _CONTEXT_TAGS:
        _, closed, rest = text.partition(f"</{opening[1]}>")
        if not closed:
            break
        text = rest.lstrip()
    return text


def _unwrap(text: str) -> tuple[Voice, str] | None:
    opening = _OPENING_TAG.match(text)
    if opening is None or f"</{opening[1]}>" not in text:
        return None
    match opening[1]:
        case "command-name" | "command-message":
            name = inside("command-name", text) or inside("command-message", text)
            return Voice.COMMAND, f"/{name.removeprefix('/')} {inside('command-args', text)}".strip()
        case "bash-input":
            return Voice.SHELL, f"! {inside('bash-input', text)}"
        case "user-memory-input":
            return Voice.NOTICE, f"# {inside('user-memory-input', text)}"
        case "task-notification" | "bash-notification":
            pieces = (inside("summary", text) or "A background task finished", inside("result", text))
            return Voice.NOTICE, "\n\n".join(filter(None, pieces))
        case tag if tag in _OUTPUT_TAGS:
            return Voice.OUTPUT, printable("\n".join(filter(None, (inside(t, text) for t in _OUTPUT_TAGS))))
        case _:
            return None
