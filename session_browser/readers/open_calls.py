"""Pairs tool calls with results that arrive as separate messages."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from session_browser.domain.messages import ToolCall
from session_browser.domain.records import MessageRecord

# Some providers restart the numbering of calls in each response: `call_0`, `functions.read_file:1`.
_NUMBERED_ID = re.compile(r"(?:^|[\W_])\d{1,4}$")


@dataclass
class _OpenCall:
    given_id: str | None
    call: ToolCall
    message: str  # the key of the message that made the call


class OpenCalls:
    """The calls of one session that have no outcome yet."""

    def __init__(self) -> None:
        self._open: list[_OpenCall] = []  # the latest message's first
        self._messages: dict[str, MessageRecord] = {}
        self._ids: set[str] = set()

    def open(self, message: MessageRecord) -> MessageRecord:
        """The message, with ids for its calls that are unique in the session."""
        parts = list(message.parts)
        opened = []
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                call_id = part.id or ""
                if not call_id or call_id in self._ids or _NUMBERED_ID.search(call_id):
                    call_id = f"{call_id or 'call'}-{message.key}-{index}"
                self._ids.add(call_id)
                call = replace(part, id=call_id)
                parts[index] = call
                opened.append(_OpenCall(part.id, call, message.key))
        if opened:
            self._open[:0] = opened
            message = replace(message, parts=parts)
            self._messages[message.key] = message
        return message

    def find(self, given_id: str | None, name: str | None) -> ToolCall | None:
        """The call that an outcome answers. Without an id, it must be the only open call of that name."""
        if given_id:
            return next((each.call for each in self._open if each.given_id == given_id), None)
        latest = [each.call for each in self._open if each.message == self._open[0].message]
        matching = [call for call in latest if name in (None, call.name)]
        return matching[0] if len(matching) == 1 else None

    def close(self, call: ToolCall) -> MessageRecord:
        """The message that made a call from `find`, now holding the call as given here."""
        entry = next(each for each in self._open if each.call.id == call.id)
        self._open.remove(entry)
        message = self._messages.pop(entry.message)
        message = replace(message, parts=[call if part is entry.call else part for part in message.parts])
        if any(each.message == message.key for each in self._open):
            self._messages[message.key] = message
        return message


def outcome_of(call: ToolCall) -> ToolCall:
    """What a result's own message holds. Action and effects stay with the call, so that they count once."""
    return ToolCall(call.name, call.id, result=call.result, error=call.error, duration_ms=call.duration_ms)
