"""Saves and loads Pydantic AI's message history."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import structs
from pydantic_ai import messages as ai
from pydantic_core import to_jsonable_python

from session_browser.api import Attachment, Conflict, Message, Part, Reasoning, Store, Text, Tokens, ToolCall


async def save(store: Store, session_id: str, messages: Sequence[ai.ModelMessage]) -> None:
    """Appends them, all or none, so give it a result's `new_messages()`. The session is made on first use."""
    added: list[Message] = []
    for message, data in zip(
        messages, ai.ModelMessagesTypeAdapter.dump_python(list(messages), mode="json"), strict=True
    ):
        is_response = isinstance(message, ai.ModelResponse)
        shown = [_response(message)] if isinstance(message, ai.ModelResponse) else list(_requests(message))
        first, *rest = shown or [Message("assistant" if is_response else "system", [])]
        added += [structs.replace(first, data=data), *rest]
    if await store.sessions.get(session_id) is None:
        with suppress(Conflict):  # another task has just made it
            model = next((each.model for each in added if each.model), None)
            await store.sessions.create(session_id, agent_type="Pydantic AI", model=model)
    await store.messages.extend(session_id, added)


async def load(store: Store, session_id: str) -> list[ai.ModelMessage]:
    """What `save` stored, for `message_history`."""
    stored = [each.data for each in await store.messages.all(session_id) if each.data]
    return ai.ModelMessagesTypeAdapter.validate_python(stored)


def _requests(request: ai.ModelRequest) -> Iterator[Message]:
    for part in request.parts:
        if isinstance(part, ai.UserPromptPart):
            content = [part.content] if isinstance(part.content, str) else part.content
            yield Message(
                "user", [Text(each) if isinstance(each, str) else Attachment(each.kind) for each in content]
            )
        elif isinstance(part, ai.ToolReturnPart):
            result = to_jsonable_python(part.content, bytes_mode="base64", serialize_unknown=True)
            yield Message(
                "tool", [ToolCall(part.tool_name, part.tool_call_id, result="" if result is None else result)]
            )
        elif isinstance(part, ai.RetryPromptPart) and part.tool_name:
            yield Message("tool", [ToolCall(part.tool_name, part.tool_call_id, error=part.model_response())])


def _response(response: ai.ModelResponse) -> Message:
    results = {
        p.tool_call_id: p.model_response_str() for p in response.parts if isinstance(p, ai.BaseToolReturnPart)
    }
    parts: list[Part] = []
    for part in response.parts:
        if isinstance(part, ai.TextPart | ai.ThinkingPart) and part.content:
            parts.append(Text(part.content) if isinstance(part, ai.TextPart) else Reasoning(part.content))
        elif isinstance(part, ai.BaseToolCallPart):
            parts.append(
                ToolCall(
                    part.tool_name, part.tool_call_id, part.args_as_dict(), results.get(part.tool_call_id)
                )
            )
    used = response.usage
    cached = used.cache_read_tokens, used.cache_write_tokens
    tokens = Tokens(max(0, used.input_tokens - sum(cached)), used.output_tokens, *cached)
    return Message(
        "assistant", parts, usage=tokens if tokens != Tokens() else None, model=response.model_name
    )
