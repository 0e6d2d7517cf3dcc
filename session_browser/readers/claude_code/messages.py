"""Turns the records of one conversation into turns, messages and usage."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.messages import Mark, MessageKind, Part, Reasoning, Text, json_text
from session_browser.domain.records import FactRecord, Record, SessionRecord
from session_browser.readers.claude_code.content import (
    UserKind,
    blocks,
    classify_user_text,
    result_content,
    texts_and_attachments,
    tokens,
    usage_records,
)
from session_browser.readers.claude_code.state import Entry, Prompt, State, Thread
from session_browser.readers.claude_code.tools import ToolCalls
from session_browser.readers.values import Json, as_list, as_object, as_text, digest

_IGNORED_SYSTEM_SUBTYPES = ("session_start", "stop_hook_summary", "turn_duration", "microcompact_boundary")
_MOST_STEERED = 20
SYNTHETIC_MODEL = "<synthetic>"  # a reply that the client made up itself


class Conversation:
    """Has one public method for each type of conversation record."""

    def __init__(self, path: Path, state: State) -> None:
        self._state, self._files = state, state.files
        self._calls = ToolCalls(path, state)

    def user(self, thread: Thread, entry: Entry) -> Iterator[Record]:
        content = blocks(entry.record["message"]["content"])
        results = [block for block in content if block.get("type") == "tool_result"]
        if not results:
            yield from self._user_text(thread, entry, content)
            return
        # With several results, nothing says which one the details describe.
        details = as_object(entry.record.get("toolUseResult")) if len(results) == 1 else {}
        for block in results:
            yield from self._calls.finish(thread, block, details, entry)
        if len(results) < len(content):
            rest = [block for block in content if block.get("type") != "tool_result"]
            yield from _mid_turn_message(thread, entry, entry.record, rest)

    def assistant(self, thread: Thread, entry: Entry) -> Iterator[Record]:
        message = entry.record["message"]
        content = blocks(message["content"])
        model = as_text(message.get("model"))
        if model == SYNTHETIC_MODEL:
            text = "\n".join(texts_and_attachments(content)[0])
            yield from thread.flush_command(answered=bool(entry.record.get("isApiErrorMessage")))
            mark = Mark.ERROR if entry.record.get("isApiErrorMessage") else Mark.NONE
            yield from _notice(thread, entry, "" if text == "No response requested." else text, mark)
            return
        if thread.command is not None:
            yield from thread.flush_command(answered=True)
        if thread.subagent and thread.turn is None:
            yield from thread.open_turn(Prompt(entry.key, None, entry.time, []))
        if entry.copied:
            yield from thread.mark_turn_copied()
        if model and model != thread.model:
            thread.model = model
            yield SessionRecord(thread.session, model=model)
        for index, block in enumerate(content):
            yield from self._assistant_block(
                thread, entry, block, f"{entry.key}:{index}" if index else entry.key
            )
        if not entry.copied and (counts := tokens(message.get("usage"))) is not None:
            response = as_text(message.get("id")) or entry.key
            usage = message["usage"]
            if (seen := (response, counts, len(as_list(usage.get("iterations"))))) != thread.usage:
                thread.usage = seen
                yield from usage_records(thread.session, response, thread.turn, usage, model, entry.time)

    def queue(self, thread: Thread | None, record: Json, time: int | None) -> Iterator[Record]:
        """An entry that is dequeued arrives as a prompt. One that is removed went into the running turn."""
        queue, text = self._state.queue, as_text(record.get("content"))
        match record.get("operation"):
            case "enqueue":
                queue.append(text or result_content(record.get("content"))[0])
            case "dequeue":
                del queue[:1]
            case "popAll":
                queue.clear()
            case "remove" if text or queue:
                text = text or queue[0]
                if text in queue:
                    queue.remove(text)
                if thread is not None and not (time and time <= thread.repeated_until):
                    entry = Entry(record, f"queued:{digest((time, text)).hex()}", time, False, False)
                    yield from self._steering(thread, entry, {}, blocks(text), from_queue=True)

    def _steering(
        self, thread: Thread, entry: Entry, source: Json, content: list[Json], *, from_queue: bool
    ) -> Iterator[Record]:
        steered, words = self._state.steered, digest(texts_and_attachments(content)[0]).hex()
        was_queue, key = steered.pop(words, (from_queue, entry.key))
        if was_queue == from_queue:
            steered[words] = (from_queue, entry.key)
            self._state.steered = dict(list(steered.items())[-_MOST_STEERED:])
            yield from _mid_turn_message(thread, entry, source, content)
        elif not from_queue:  # the attachment has the images too
            yield from _mid_turn_message(thread, replace(entry, key=key), source, content)

    def attachment(self, thread: Thread, entry: Entry) -> Iterator[Record]:
        attachment = as_object(entry.record.get("attachment"))
        match attachment:
            case {"type": "edited_text_file", "filename": str(path)}:
                self._files.forget(paths.absolute(path, thread.workspace))
            case {"type": "queued_command", "prompt": prompt}:
                yield from self._steering(thread, entry, attachment, blocks(prompt), from_queue=False)

    def system(self, thread: Thread, entry: Entry) -> Iterator[Record] | None:
        """None for a kind of record that we do not know."""
        record = entry.record
        text = as_text(record.get("content"))
        match record.get("subtype"):
            case subtype if subtype in _IGNORED_SYSTEM_SUBTYPES:
                return iter(())
            case "compact_boundary":
                return _notice(thread, entry, "Conversation compacted")
            case "api_error" | "error":
                error = as_object(record.get("error"))
                reason = text or as_text(error.get("formatted")) or as_text(error.get("message"))
                return _notice(
                    thread,
                    entry,
                    f"API error: {reason}" if reason else "API error",
                    Mark.GOES_ON if record.get("retryInMs") else Mark.ERROR,
                )
            case _:
                text = text or as_text(record.get("apiRefusalExplanation"))
                if text is None:
                    return None
                _, unwrapped = classify_user_text({}, [text])
                return _notice(thread, entry, unwrapped)

    def _user_text(self, thread: Thread, entry: Entry, content: list[Json]) -> Iterator[Record]:
        texts, attachments = texts_and_attachments(content)
        kind, text = classify_user_text(entry.record, texts)
        if kind is UserKind.HIDDEN and (entry.record.get("isMeta") or not attachments):
            return
        yield from thread.flush_command(answered=False)
        if not thread.subagent and kind is not UserKind.SUMMARY:
            self._files.start_prompt(entry.key)
        if kind is UserKind.SHELL:
            self._files.mark_stale()
        parts: list[Part] = [Text(text), *attachments] if text else attachments
        prompt = Prompt(entry.key, as_text(entry.record.get("parentUuid")), entry.time, parts)
        is_brief = kind is UserKind.RELAYED and (thread.subagent or thread.turn is None)
        if kind is UserKind.COMMAND:
            thread.command = prompt
        elif parts and (kind in (UserKind.PROMPT, UserKind.HIDDEN) or is_brief):
            yield from thread.open_turn(prompt)
        elif kind is UserKind.SUMMARY and parts:
            yield thread.message(entry.key, "system", MessageKind.SUMMARY, parts, entry.time)
            summary = {"text": text or None, "time": entry.time, "boundary": thread.last_message}
            yield FactRecord(thread.session, Fact.SUMMARY, summary)
        elif parts:
            role = "user" if kind is UserKind.SHELL else "system"
            yield thread.message(entry.key, role, MessageKind.NOTICE, parts, entry.time)

    def _assistant_block(self, thread: Thread, entry: Entry, block: Json, key: str) -> Iterator[Record]:
        match block.get("type"):
            case "tool_use" | "server_tool_use":
                yield self._calls.start(thread, block, key, entry.time)
            case "text":
                if (text := json_text(block.get("text"))).strip():
                    said = thread.message(key, "assistant", MessageKind.TEXT, [Text(text)], entry.time)
                    said.mark = (
                        Mark.GOES_ON
                        if entry.record["message"].get("stop_reason") == "tool_use"
                        else Mark.NONE
                    )
                    yield said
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


def _notice(thread: Thread, entry: Entry, text: str, mark: Mark = Mark.NONE) -> Iterator[Record]:
    if entry.record.get("subtype") == "local_command":
        yield from thread.flush_command(answered=False)
    if text:
        yield replace(
            thread.message(entry.key, "system", MessageKind.NOTICE, [Text(text)], entry.time), mark=mark
        )


def _mid_turn_message(thread: Thread, entry: Entry, source: Json, content: list[Json]) -> Iterator[Record]:
    """Text that arrived while the model was working. It belongs to the current turn and starts no new one."""
    texts, attachments = texts_and_attachments(content)
    kind, text = classify_user_text(source, texts)
    parts: list[Part] = [Text(text), *attachments] if text else attachments
    if kind is UserKind.HIDDEN or not parts:
        return
    if kind is UserKind.PROMPT and source.get("commandMode", "prompt") == "prompt":
        yield thread.message(entry.key, "user", MessageKind.PROMPT, parts, entry.time)
    else:
        yield thread.message(entry.key, "system", MessageKind.NOTICE, parts, entry.time)
