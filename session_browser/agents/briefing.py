"""Tells a new agent what was said before: each run starts one, which remembers nothing."""

from collections.abc import Sequence

from session_browser.api import Message
from session_browser.domain.messages import Part, Reasoning, ToolCall, part_text

LONGEST = 100_000  # characters, or some 25,000 tokens
_LONGEST_MESSAGE, _LONGEST_CALL = 20_000, 2_000
_OPENING = (
    "This session began before you joined it. Its conversation so far follows, as background: do not "
    "repeat its work. Files may have changed since, so read them before you rely on them."
)
_CLOSING = "The user’s new message follows."


def briefing(history: Sequence[Message]) -> str | None:
    """The newest messages that fit, after the summary that may open the history."""
    entries = [entry for message in history if (entry := _entry(message))]
    if not entries:
        return None
    kept = [entries.pop(0)] if history[0].role == "system" else []
    room, first = LONGEST - sum(map(len, kept)), len(entries)
    while first and (room := room - len(entries[first - 1]) - 2) >= 0:
        first -= 1
    if first:
        kept.append(f"[Earlier messages left out for length: {first}]")
    said = "\n\n".join([*kept, *entries[first:]])
    return f"{_OPENING}\n\n<earlier-conversation>\n{said}\n</earlier-conversation>\n\n{_CLOSING}\n\n"


def _entry(message: Message) -> str:
    text = "\n".join(filter(None, map(_text, message.parts))).strip()
    return text and f"[{message.role}]\n{_cut(text, _LONGEST_MESSAGE)}"


def _text(part: Part) -> str:
    if isinstance(part, ToolCall):
        return f"Tool call{' (failed)' * part.failed}: {_cut(part_text(part), _LONGEST_CALL)}"
    return "" if isinstance(part, Reasoning) else part_text(part)


def _cut(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[Characters left out: {len(text) - length}]\n{text[-length // 2 :]}"
