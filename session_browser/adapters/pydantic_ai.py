"""Saves and loads Pydantic AI's message history."""

from collections.abc import Iterator, Sequence

from msgspec import structs
from pydantic_ai import messages as ai

from session_browser.adapters import saving
from session_browser.api import Attachment, Message, Part, Reasoning, Store, Text, Tokens, ToolCall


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
    await saving.add(
        store, session_id, added, "Pydantic AI", next((each.model for each in added if each.model), None)
    )


async def load(store: Store, session_id: str) -> list[ai.ModelMessage]:
    """What `save` stored, for `message_history`."""
    stored = [each.data for each in await store.messages.all(session_id) if each.data]
    return ai.ModelMessagesTypeAdapter.validate_python(stored)


def _requests(request: ai.ModelRequest) -> Iterator[Message]:
    follows_tool = False
    for part in request.parts:
        if isinstance(part, ai.UserPromptPart):
            content = [part.content] if isinstance(part.content, str) else part.content
            parts = [_content(each) for each in content if not isinstance(each, ai.CachePoint)]
            # What a tool adds for the model comes as a prompt, but opens no turn.
            yield Message("tool" if follows_tool and not isinstance(part.content, str) else "user", parts)
        elif isinstance(part, ai.ToolReturnPart):
            follows_tool, text = True, part.model_response_str()
            outcome = (text, None) if part.outcome == "success" else (None, text or part.outcome)
            yield Message("tool", [ToolCall(part.tool_name, part.tool_call_id, None, *outcome)])
        elif isinstance(part, ai.RetryPromptPart) and part.tool_name:
            yield Message("tool", [ToolCall(part.tool_name, part.tool_call_id, error=part.model_response())])


def _content(item: ai.UserContent) -> Part:
    if isinstance(item, str | ai.TextContent):
        return Text(item if isinstance(item, str) else item.content)
    return Attachment(media_type=getattr(item, "media_type", None) if item.kind == "binary" else item.kind)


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
    tokens = Tokens(
        used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
    ).without_overlap()
    return Message(
        "assistant", parts, usage=tokens if tokens != Tokens() else None, model=response.model_name
    )
