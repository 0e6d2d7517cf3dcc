"""Pairs tool calls with results that arrive as separate messages."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from session_browser.domain.messages import ToolCall
from session_browser.domain.records import MessageRecord

# Some providers number the calls of each response afresh: `call_0`, `functions.read_file:1`.
_COUNTED = re.compile(r"(?:^|[\W_])\d{1,4}$")


@dataclass
class _Waiting:
    given_id: str | None
    call: ToolCall
    message: str


class OpenCalls:
    """The calls of one session that have no outcome yet."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []  # the latest message's first
        self._messages: dict[str, MessageRecord] = {}
        self._ids: set[str] = set()

    def open(self, message: MessageRecord) -> MessageRecord:
        """The message, with ids for its calls that are unique in the session."""
        parts, opened = list(message.parts), []
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                name = part.id or ""
                if not name or name in self._ids or _COUNTED.search(name):
                    name = f"{name or 'call'}-{message.key}-{index}"
                self._ids.add(name)
                parts[index] = call = replace(part, id=name)
                opened.append(_Waiting(part.id, call, message.key))
        if opened:
            self._waiting[:0] = opened
            self._messages[message.key] = message = replace(message, parts=parts)
        return message

    def find(self, given_id: str | None, name: str | None) -> ToolCall | None:
        """The call that an outcome answers. Without an id, only a sole call of that name will do."""
        if given_id:
            return next((each.call for each in self._waiting if each.given_id == given_id), None)
        latest = [each.call for each in self._waiting if each.message == self._waiting[0].message]
        fitting = [call for call in latest if name in (None, call.name)]
        return fitting[0] if len(fitting) == 1 else None

    def close(self, call: ToolCall) -> MessageRecord:
        """The message that made a call from `find`, now holding the call as given here."""
        waiting = next(each for each in self._waiting if each.call.id == call.id)
        self._waiting.remove(waiting)
        message = self._messages.pop(waiting.message)
        message = replace(message, parts=[call if part is waiting.call else part for part in message.parts])
        if any(each.message == message.key for each in self._waiting):
            self._messages[message.key] = message
        return message


def outcome_of(call: ToolCall) -> ToolCall:
    """What a result's own message holds. Action and effects stay with the call, so that they count once."""
    return ToolCall(call.name, call.id, result=call.result, error=call.error, duration_ms=call.duration_ms)
