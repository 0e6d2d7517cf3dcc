"""A `Session` for the OpenAI Agents SDK."""

from contextlib import suppress
from typing import Any

import msgspec
from agents import RunContextWrapper, SessionSettings, TResponseInputItem, Usage
from msgspec import structs

from session_browser.adapters import saving
from session_browser.api import Attachment, Message, Part, Reasoning, Store, Text, Tokens, ToolCall

_Wrapper = RunContextWrapper[Any] | None


class ArchiveSession:
    """The session is made on first use. The SDK does not say which model ran, so name it to see a cost."""

    session_settings: SessionSettings | None = None

    def __init__(self, store: Store, session_id: str, *, model: str | None = None) -> None:
        self.session_id, self._store, self._model = session_id, store, model
        self._usage: Usage | None = None  # of the run under way
        self._counted = 0  # how many of its requests are stored

    async def get_items(
        self, limit: int | None = None, *, wrapper: _Wrapper = None
    ) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if wrapper and wrapper.usage is not self._usage:  # a resumed run brings its earlier requests along
            self._usage, self._counted = wrapper.usage, len(wrapper.usage.request_usage_entries)
        found = await self._store.messages.all(self.session_id, last=limit)
        items = [_item(each) for each in found if each.data or _is_said(each)]
        if limit is None:
            return items
        calls = {item.get("call_id") for item in items if not _is_output(item)}
        return [item for item in items if not _is_output(item) or item.get("call_id") in calls]

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: _Wrapper = None) -> None:
        added = [_message(dict(item)) for item in items]
        if not added:
            return
        if wrapper and (used := self._new_tokens(wrapper.usage)):
            added[-1] = structs.replace(added[-1], usage=used, model=self._model)
        await saving.add(self._store, self.session_id, added, "OpenAI Agents", self._model)

    async def pop_item(self, *, wrapper: _Wrapper = None) -> TResponseInputItem | None:
        last = await self._store.messages.pop(self.session_id)
        return None if last is None else _item(last)

    async def clear_session(self, *, wrapper: _Wrapper = None) -> None:
        await self._store.sessions.clear(self.session_id)

    def _new_tokens(self, usage: Usage) -> Tokens | None:
        new = usage.request_usage_entries[self._counted if usage is self._usage else 0 :]
        self._usage, self._counted = usage, len(usage.request_usage_entries)
        cached = sum(each.input_tokens_details.cached_tokens for each in new)
        sent, output = sum(each.input_tokens for each in new), sum(each.output_tokens for each in new)
        return Tokens(sent, output, cached).without_overlap() if new else None


def _item(message: Message) -> Any:
    return message.data or {"role": message.role, "content": message.text}


def _is_said(message: Message) -> bool:
    """For a message that was stored through the store itself."""
    return bool(message.text) and message.role != "tool"


def _is_output(item: dict[str, Any]) -> bool:
    return str(item.get("type")).endswith("_output")


def _message(item: dict[str, Any]) -> Message:
    kind, call = str(item.get("type") or "message"), item.get("call_id") or item.get("id")
    role, name = "assistant", item.get("name") or kind.partition("_call")[0]
    parts: list[Part] = []
    if kind == "message":
        role = item.get("role") or "user"
        parts = _content(item.get("content")) if role in ("user", "assistant") else []
    elif kind == "reasoning":
        thoughts = (*(item.get("summary") or ()), *(item.get("content") or ()))
        parts = [Reasoning(each["text"]) for each in thoughts if each.get("text")]
    elif _is_output(item):
        role, parts = "tool", [ToolCall(name, call, result=item.get("output") or item.get("tools") or "")]
    elif kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("action") or item.get("operation") or item.get("input")
        with suppress(msgspec.DecodeError, TypeError):
            arguments = msgspec.json.decode(arguments or "")
        # A hosted tool has no output item.
        result = (
            None if item.get("call_id") else item.get("output") or item.get("results") or item.get("status")
        )
        error = item.get("error") or ("It failed." if item.get("status") == "failed" else None)
        parts = [ToolCall(name, call, arguments, None if error else result, error and str(error))]
    return Message(role, parts, data=item)


def _content(content: Any) -> list[Part]:
    blocks = [{"text": content}] if isinstance(content, str) else content or ()
    return [
        Text(text)
        if isinstance(text := each.get("text", each.get("refusal")), str)
        else Attachment(each.get("filename") or each.get("type"))
        for each in blocks
    ]
