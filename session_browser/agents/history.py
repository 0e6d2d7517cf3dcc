"""The earlier conversation as the start of a prompt. Each run starts a new agent, which remembers nothing."""

from collections.abc import Sequence

from session_browser.api import Message
from session_browser.domain.messages import Part, Reasoning, ToolCall, part_text

MAX_HISTORY_LENGTH = 100_000  # characters, or some 25,000 tokens
_MAX_MESSAGE_LENGTH = 20_000
_MAX_CALL_LENGTH = 2_000
_SEPARATOR = "\n\n"
_OPENING = (
    "This session began before you joined it. Its conversation so far follows, as background: do not "
    "repeat its work. Files may have changed since, so read them before you rely on them."
)
_CLOSING = "The user’s new message follows."


def history_prompt(history: Sequence[Message]) -> str | None:
    """The newest messages that fit, after the summary that may open the history."""
    entries = [entry for message in history if (entry := _entry(message))]
    if not entries:
        return None
    opening = [entries.pop(0)] if history[0].role == "system" else []
    room = MAX_HISTORY_LENGTH - sum(map(len, opening))
    omitted = len(entries)
    for entry in reversed(entries):
        room -= len(entry) + len(_SEPARATOR)
        if room < 0:
            break
        omitted -= 1
    if omitted:
        opening.append(f"[Earlier messages left out for length: {omitted}]")
    body = _SEPARATOR.join([*opening, *entries[omitted:]])
    return f"{_OPENING}\n\n<earlier-conversation>\n{body}\n</earlier-conversation>\n\n{_CLOSING}\n\n"


def _entry(message: Message) -> str:
    text = "\n".join(filter(None, map(_text, message.parts))).strip()
    return text and f"[{message.role}]\n{_shorten(text, _MAX_MESSAGE_LENGTH)}"


def _text(part: Part) -> str:
    if isinstance(part, ToolCall):
        label = "Tool call (failed)" if part.failed else "Tool call"
        return f"{label}: {_shorten(part_text(part), _MAX_CALL_LENGTH)}"
    return "" if isinstance(part, Reasoning) else part_text(part)


def _shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[Characters left out: {len(text) - length}]\n{text[-length // 2 :]}"
