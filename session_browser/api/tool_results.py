"""Results that are messages of their own, of role `tool`: shown with their calls, and never given without."""

from msgspec import structs

from session_browser.domain.messages import MessageKind, Part, ToolCall
from session_browser.domain.records import MessageRecord
from session_browser.store.messages import SpokenMessage


def answers(result: ToolCall, call: Part) -> bool:
    return isinstance(call, ToolCall) and (
        call.id == result.id if call.id and result.id else call.name == result.name
    )


def as_given(parts: list[Part]) -> list[Part]:
    return [
        structs.replace(part, result=None, error=None, is_answered_apart=False)
        if isinstance(part, ToolCall) and part.is_answered_apart
        else part
        for part in parts
    ]


def pair(records: list[MessageRecord]) -> None:
    """Copies each result into its call, and marks its message as one that need not be shown."""
    waiting: list[tuple[MessageRecord, int]] = []
    for record in records:
        if record.role != "tool":
            record.parts = as_given(record.parts)
            waiting = [each for each in waiting if _is_open(*each) or each[0].turn == record.turn]
            waiting += [(record, at) for at, part in enumerate(record.parts) if isinstance(part, ToolCall)]
        elif record.parts:
            paired = [
                _complete(waiting, part, record.turn or waiting[-1][0].turn if waiting else None)
                for part in record.parts
            ]
            record.kind = MessageKind.RESULT if all(paired) else MessageKind.TOOL


def _is_open(record: MessageRecord, at: int) -> bool:
    return isinstance(call := record.parts[at], ToolCall) and bool(call.id) and not call.finished


def _complete(waiting: list[tuple[MessageRecord, int]], result: Part, turn: str | None) -> bool:
    """A call of the same turn comes before an earlier one."""
    if not (isinstance(result, ToolCall) and result.finished):
        return False
    for index, (record, at) in sorted(enumerate(waiting), key=lambda each: each[1][0].turn != turn):
        if isinstance(call := record.parts[at], ToolCall) and answers(result, call):
            if not call.finished:
                record.parts[at] = structs.replace(
                    call, result=result.result, error=result.error, is_answered_apart=True
                )
            elif not call.id:
                continue
            del waiting[index]
            return True
    return False


def valid_conversation(rows: list[SpokenMessage]) -> list[SpokenMessage]:
    """Without results whose call is not there, and calls that were still unanswered at a later prompt."""
    last_prompt = max((at for at, row in enumerate(rows) if row.role == "user"), default=0)
    # By turn, since ids may repeat. None stands for a result that names no call.
    results = ((row.turn_key, part) for row in rows[:last_prompt] if row.role == "tool" for part in row.parts)
    answered = {(turn, part.id if isinstance(part, ToolCall) else None) for turn, part in results}
    kept: list[SpokenMessage] = []
    calls: list[ToolCall] = []
    for at, row in enumerate(rows):
        if row.role != "tool":
            is_over = at < last_prompt and row.role == "assistant" and (row.turn_key, None) not in answered
            parts = [
                part
                for part in row.parts
                if not (
                    is_over
                    and isinstance(part, ToolCall)
                    and not part.finished
                    and (row.turn_key, part.id) not in answered
                )
            ]
            calls = [] if row.role == "user" else calls  # a result cannot answer across a prompt
            calls += [part for part in parts if isinstance(part, ToolCall)]
        elif not kept or kept[-1].role == "user":
            continue
        else:
            parts = [
                p
                for p in row.parts
                if not isinstance(p, ToolCall) or any(answers(p, c) for c in reversed(calls))
            ]
        if parts or not row.parts:
            kept.append(row if len(parts) == len(row.parts) else structs.replace(row, parts=parts))
    return kept
