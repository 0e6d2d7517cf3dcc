"""Leaves out the outcomes that a source records twice: in the call, and in a message of their own."""

from collections.abc import Iterable

from session_browser.domain.messages import Attachment, MessageKind, Part, ToolCall
from session_browser.store.models import Message


class Repeats:
    """Give it one session's messages in order, since an outcome can trail the next prompt."""

    def __init__(self) -> None:
        self._shown: set[tuple[str, str | None]] = set()

    def dropped_from(self, messages: Iterable[Message]) -> list[Message]:
        kept = []
        for message in messages:
            if message.kind == MessageKind.RESULT:
                message.parts = [part for part in message.parts if self._is_news(part)]
            else:
                calls = (part for part in message.parts if isinstance(part, ToolCall))
                self._shown |= {(call.name, call.id) for call in calls if call.finished}
            if message.parts or message.kind != MessageKind.RESULT:
                kept.append(message)
        return kept

    def _is_news(self, part: Part) -> bool:
        """A result can bring an image, or have lost its call."""
        if isinstance(part, ToolCall):
            return (part.name, part.id) not in self._shown
        return isinstance(part, Attachment)
