"""Turns the records of one conversation into turns, messages and usage."""

from collections.abc import Iterator
from pathlib import Path

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.messages import MessageKind, Part, Reasoning, Text, json_text
from session_browser.domain.records import FactRecord, Record, SessionRecord, UsageRecord
from session_browser.readers.claude_code import turns
from session_browser.readers.claude_code.calls import Calls
from session_browser.readers.claude_code.content import blocks, texts_and_attachments, tokens
from session_browser.readers.claude_code.entry import Entry
from session_browser.readers.claude_code.state import Prompt, State, Thread
from session_browser.readers.claude_code.user_text import Voice, interpret
from session_browser.readers.values import Json, as_object, as_text

_QUIET_SYSTEM = ("session_start", "stop_hook_summary", "turn_duration", "microcompact_boundary")
_CLIENT_MODEL = "<synthetic>"  # a reply that the client made up itself


class Conversation:
    def __init__(self, path: Path, state: State) -> None:
        self._copies = state.copies
        self._calls = Calls(path, state)

    def user(self, thread: Thread, entry: Entry) -> Iterator[Record]:
        content = blocks(entry.record["message"]["content"])
        results = [block for block in content if block.get("type") == "tool_result"]
        if not results:
            yield from self._speech(thread, entry, content)
            return
        # The details do not say which result they describe.
        details = as_object(entry.record.get("toolUseResult")) if len(results) == 1 else {}
        for block in results:
            yield from self._calls.finish(thread, block, details, entry)
        if len(results) < len(content):
            rest = [block for block in content if block.get("type") != "tool_result"]
            yield from _aside(thread, entry, entry.record, rest)

    def _speech(self, thread: Thread, entry: Entry, content: list[Json]) -> Iterator[Record]:
        texts, attachments = texts_and_attachments(content)
        voice, text = interpret(entry.record, texts)
        if voice is Voice.HIDDEN and (entry.record.get("isMeta") or not attachments):
            return
        yield from turns.settle_command(thread, answered=False)
        if not thread.subagent and voice is not Voice.SUMMARY:
            self._copies.begin(entry.key)
        if voice is Voice.SHELL:
            self._copies.disturb()
        parts: list[Part] = [Text(text), *attachments] if text else attachments
        prompt = Prompt(entry.key, as_text(entry.record.get("parentUuid")), entry.time, parts)
        if voice is Voice.COMMAND:
            thread.command = prompt
        elif voice in (Voice.PROMPT, Voice.HIDDEN) and parts:
            yield from turns.open_turn(thread, prompt)
        elif parts:
            kind = MessageKind.SUMMARY if voice is Voice.SUMMARY else MessageKind.NOTICE
            role = "user" if voice is Voice.SHELL else "system"
            yield thread.message(entry.key, role, kind, parts, entry.time)
            if voice is Voice.SUMMARY:
                summary = {"text": text or None, "time": entry.time, "boundary": thread.last_spoken}
                yield FactRecord(thread.session, Fact.SUMMARY, summary)

    def assistant(self, thread: Thread, entry: Entry) -> Iterator[Record]:
        message = entry.record["message"]
        content = blocks(message["content"])
        model = as_text(message.get("model"))
        if model == _CLIENT_MODEL:
            text = "\n".join(texts_and_attachments(content)[0])
            yield from turns.settle_command(thread, answered=bool(entry.record.get("isApiErrorMessage")))
            yield from _notice(thread, entry, "" if text == "No response requested." else text)
            return
        if thread.command is not None:
            yield from turns.settle_command(thread, answered=True)
        if thread.subagent and thread.turn is None:
            yield from turns.open_turn(thread, Prompt(entry.key, None, entry.time, []))
        if entry.copied:
            yield from turns.mark_copied(thread)
        if model and model != thread.model:
            thread.model = model
            yield SessionRecord(thread.session, model=model)
        for index, block in enumerate(content):
            yield from self._block(thread, entry, block, f"{entry.key}:{index}" if index else entry.key)
        if not entry.copied and (spent := tokens(message.get("usage"))) is not None:
            usage = (as_text(message.get("id")) or entry.key, spent)
            if usage != thread.usage:
                thread.usage = usage
                yield UsageRecord(thread.session, usage[0], thread.turn, spent, model, entry.time)

    def _block(self, thread: Thread, entry: Entry, block: Json, key: str) -> Iterator[Record]:
        match block.get("type"):
            case "tool_use" | "server_tool_use":
                yield self._calls.start(thread, block, key, entry.time)
            case "text":
                if (text := json_text(block.get("text"))).strip():
                    yield thread.message(key, "assistant", MessageKind.TEXT, [Text(text)], entry.time)
            case "thinking" | "redacted_thinking":
                if (text := json_text(block.get("thinking"))).strip():
                    yield thread.message(
                        key, "assistant", MessageKind.THINKING, [Reasoning(text)], entry.time
                    )
            case "image" | "document":
                parts = texts_and_attachments([block])[1]
                yield thread.message(key, "assistant", MessageKind.TEXT, parts, entry.time)
            case _ if block.get("tool_use_id") in thread.calls:
                yield from self._calls.finish(thread, block, {}, entry)
            case _:
                raw = json_text({name: value for name, value in block.items() if name != "signature"})
                yield thread.message(key, "assistant", MessageKind.UNRECOGNISED, [Text(raw)], entry.time)

    def attachment(self, thread: Thread, entry: Entry) -> Iterator[Record]:
        attachment = as_object(entry.record.get("attachment"))
        match attachment:
            case {"type": "edited_text_file", "filename": str(path)}:
                self._copies.forget(paths.absolute(path, thread.workspace))
            case {"type": "queued_command", "prompt": prompt}:
                yield from _aside(thread, entry, attachment, blocks(prompt))

    def system(self, thread: Thread, entry: Entry) -> Iterator[Record] | None:
        """None for a kind of record that we do not know."""
        record = entry.record
        text = as_text(record.get("content"))
        match record.get("subtype"):
            case subtype if subtype in _QUIET_SYSTEM:
                return iter(())
            case "compact_boundary":
                return _notice(thread, entry, "Conversation compacted")
            case "api_error" | "error":
                error = as_object(record.get("error"))
                reason = text or as_text(error.get("formatted")) or as_text(error.get("message"))
                return _notice(thread, entry, f"API error: {reason}" if reason else "API error")
            case _:
                text = text or as_text(record.get("apiRefusalExplanation"))
                return None if text is None else _notice(thread, entry, interpret({}, [text])[1])


def _notice(thread: Thread, entry: Entry, text: str) -> Iterator[Record]:
    if entry.record.get("subtype") == "local_command":
        yield from turns.settle_command(thread, answered=False)
    if text:
        yield thread.message(entry.key, "system", MessageKind.NOTICE, [Text(text)], entry.time)


def _aside(thread: Thread, entry: Entry, source: Json, content: list[Json]) -> Iterator[Record]:
    """Words that arrived while the model was working: they steer the turn, and start none."""
    texts, attachments = texts_and_attachments(content)
    voice, text = interpret(source, texts)
    parts: list[Part] = [Text(text), *attachments] if text else attachments
    if voice is Voice.HIDDEN or not parts:
        return
    if voice is Voice.PROMPT and source.get("commandMode", "prompt") == "prompt":
        yield thread.message(entry.key, "user", MessageKind.PROMPT, parts, entry.time)
    else:
        yield thread.message(entry.key, "system", MessageKind.NOTICE, parts, entry.time)
