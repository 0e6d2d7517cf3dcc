"""Reads an SDK session: `<id>.messages.json`, with the manifest beside it."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.messages import (
    Action,
    Attachment,
    Effects,
    MessageKind,
    Part,
    Reasoning,
    Text,
    ToolCall,
    json_text,
    plain_text,
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    Relation,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.domain.text import one_line
from session_browser.readers.cline.common import CLINE, TOOLS, Keys, optional_json, tokens
from session_browser.readers.cline.sdk_edits import SdkFiles
from session_browser.readers.documents import kept_raw
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text, as_time

_SUBJECTS = ("path", "commands", "command", "files", "file_paths", "queries", "requests", "url", "task")
SUFFIX = ".messages.json"
_TOKENS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_WRAPPER = re.compile(r"</?user_(?:input|command)\b[^<>]*>|<mode_notice>[^<]*</mode_notice>")
_REMINDER = re.compile(r"\[SYSTEM\]|\[TASK RESUMPTION\]")


def _subjects(arguments: object) -> list[str]:
    """Most tools take a list of things to do, but also accept a single one."""
    if isinstance(arguments, dict):
        arguments = next((arguments[name] for name in _SUBJECTS if name in arguments), [])
    items = arguments if isinstance(arguments, list) else [arguments]
    return [json_text(as_object(item).get("path") or as_object(item).get("url") or item) for item in items]


def tool_call(block: Json, call_id: str) -> ToolCall:
    name, arguments = as_text(block.get("name")) or "tool", block.get("input")
    action, subjects = TOOLS.action(name), _subjects(arguments)
    # An edit is stored when its result arrives.
    effects = Effects.NONE if action is Action.EDIT else TOOLS.effects(name, " ; ".join(subjects))
    return ToolCall(
        name, call_id, arguments, action=action, summary=one_line("; ".join(subjects)), effects=effects
    )


def result_reports(content: object) -> list[Json]:
    """One `{query, result, success}` for each thing that a call did."""
    value = decoded_arguments(content)
    return [each for each in map(as_object, as_list(value) or [value]) if "success" in each]


def with_result(call: ToolCall, block: Json) -> ToolCall:
    content = block.get("content")
    found = result_reports(content)
    if block.get("is_error") is True or (found and not any(each["success"] is True for each in found)):
        errors = [json_text(each.get("error") or each.get("result")) for each in found]
        return replace(call, error="\n".join(errors) or json_text(content))
    if len(found) == 1 and isinstance(found[0].get("result"), str):
        return replace(call, result=found[0]["result"])
    return replace(call, result=found or ("" if content is None else content))


class SdkSession:
    def __init__(self, path: Path, root: Json, has_task: bool = False) -> None:
        """`has_task` says that the task that it was migrated from is read too, with all that was copied."""
        self._has_task = has_task
        self._path, self._messages = path, as_list(root["messages"])
        self._session = self._lead = str(root["sessionId"])
        if root.get("agent") in ("subagent", "teammate"):
            # Its file is named after it, whereas the id inside may be the lead's.
            self._lead, _, own = self._lead.partition("__")
            self._session = f"{self._lead}__{own or path.name.removesuffix(SUFFIX)}"
        name = re.sub(r"[^\w.-]+", "_", self._lead, flags=re.ASCII)
        self._manifest = as_object(optional_json(path.parent / f"{name}.json"))
        self._metadata = as_object(self._manifest.get("metadata")) if self._session == self._lead else {}
        self._cwd = as_text(self._manifest.get("cwd"))
        self._files = SdkFiles(self._cwd)
        self._fork = as_object(self._metadata.get("fork"))
        self._keys = Keys()
        self._open: dict[str, tuple[MessageRecord, ToolCall]] = {}
        self._turn: str | None = None
        self._time: int | None = None
        self._spoken: str | None = None
        self._copied = False

    def records(self) -> Iterator[Record]:
        if self._messages:
            yield self._header()
        for index, given in islice(
            enumerate(self._messages), self._first_own() if self._has_task else 0, None
        ):
            message = as_object(given)
            key = self._keys.of(as_text(message.get("id")) or f"message-{index}")
            content = message.get("content")
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else as_list(content)
            earlier, self._time = self._time, as_milliseconds(message.get("ts"))
            if message.get("role") == "assistant":
                yield from self._reply(key, message, blocks)
            elif message.get("role") in ("user", "tool"):
                yield from self._input(key, message, blocks, index, earlier)
            else:
                if not as_text(message.get("role")):
                    yield Problem(str(self._path), None, f"message {index + 1} has no role")
                yield kept_raw(self._session, key, self._turn, given)

    def _first_own(self) -> int:
        """The first prompt since the migration. Messages that were copied have no time, or an earlier one."""
        began = as_time(self._manifest.get("started_at")) or 0
        messages = [as_object(each) for each in self._messages]
        new = next(
            (at for at, each in enumerate(messages) if (as_milliseconds(each.get("ts")) or 0) > began), None
        )
        if new is None:
            return len(messages)
        return new - (
            new > 0 and messages[new].get("role") == "assistant"
        )  # only replies are sure to have a time

    def _header(self) -> SessionRecord:
        models = (as_object(as_object(each).get("modelInfo")) for each in reversed(self._messages))
        model = next(filter(None, models), {})
        is_child, origin = self._session != self._lead, as_text(self._fork.get("forkedFromSessionId"))
        return SessionRecord(
            self._session,
            title=as_text(self._metadata.get("title")),
            workspace=as_text(self._manifest.get("workspace_root")) or self._cwd,
            model=as_text(model.get("id")) or as_text(self._manifest.get("model")),
            provider=as_text(model.get("provider")) or as_text(self._manifest.get("provider")),
            parent=self._lead if is_child else origin,
            relation=Relation.SUBAGENT if is_child else Relation.FORK if origin else None,
            agent_type=CLINE,
        )

    def _message(self, key: str, role: str, kind: MessageKind, parts: list[Part]) -> MessageRecord:
        if role != "system":
            self._spoken = key
        return MessageRecord(self._session, key, self._turn, role, kind, parts, self._time)

    def _reply(self, key: str, message: Json, blocks: list[object]) -> Iterator[Record]:
        for place, given in enumerate(blocks):
            name = f"{key}:{place}"
            match given:
                case {"type": "text", "text": str(text)}:
                    if text.strip():
                        yield self._message(name, "assistant", MessageKind.TEXT, [Text(text)])
                case {"type": "thinking", "thinking": str(text)}:
                    if text.strip():
                        yield self._message(name, "assistant", MessageKind.THINKING, [Reasoning(text)])
                case {"type": "redacted_thinking"}:
                    pass
                case {"type": "tool_use"}:
                    block = as_object(given)
                    given_id = as_text(block.get("id")) or name
                    name = self._keys.of(given_id)
                    call = tool_call(block, name)
                    record = self._message(name, "assistant", MessageKind.TOOL, [call])
                    self._open[given_id] = record, call
                    yield record
                case _:
                    yield kept_raw(self._session, name, self._turn, given)
        used = tokens(as_object(message.get("metrics")), _TOKENS, holds_cache=True)
        if used and not self._copied:
            model = as_text(as_object(message.get("modelInfo")).get("id"))
            yield UsageRecord(self._session, key, self._turn, used, model, self._time)

    def _input(
        self, key: str, message: Json, blocks: list[object], index: int, earlier: int | None
    ) -> Iterator[Record]:
        results = [block for block in map(as_object, blocks) if block.get("type") == "tool_result"]
        for result in results:
            yield from self._result(result)
        parts = [part for block in blocks if block not in results and (part := _part(block))]
        if not parts:
            return
        metadata = as_object(message.get("metadata"))
        if metadata.get("kind") == "compaction_summary":
            text = as_text(metadata.get("summary")) or plain_text(parts)
            summary = {"text": text, "time": self._time, "boundary": self._spoken}
            yield self._message(key, "system", MessageKind.SUMMARY, parts)
            yield FactRecord(self._session, Fact.SUMMARY, summary)
        elif results or _is_from_client(metadata, plain_text(parts)):
            yield self._message(key, "system", MessageKind.NOTICE, parts)
        else:
            yield self._open_turn(key, index, earlier)
            yield self._message(key, "user", MessageKind.PROMPT, parts)
            for part in parts:
                if isinstance(part, Attachment) and part.name and isinstance(part.data, str):
                    self._files.show(paths.absolute(part.name, self._cwd), part.data)

    def _open_turn(self, key: str, index: int, earlier: int | None) -> TurnRecord:
        following = as_object(self._messages[index + 1]) if index + 1 < len(self._messages) else {}
        answered = as_milliseconds(following.get("ts"))
        # Cline's own count of runs differs between versions, so a checkpoint is found by its time.
        history = map(as_object, as_list(as_object(self._metadata.get("checkpoint")).get("history")))
        taken = [
            each
            for each in history
            if (earlier or 0) < (as_milliseconds(each.get("createdAt")) or 0) <= (answered or 0)
        ]
        self._files.next_turn(taken[-1] if taken else {})
        time, forked = self._time or answered, as_time(self._fork.get("forkedAt"))
        self._turn, self._copied = key, bool(time and forked and time < forked)
        return TurnRecord(self._session, key, time, copied=self._copied)

    def _result(self, block: Json) -> Iterator[Record]:
        given_id = as_text(block.get("tool_use_id")) or ""
        if given_id not in self._open:
            yield kept_raw(self._session, self._keys.of(f"{given_id}:result"), self._turn, block)
            return
        record, call = self._open.pop(given_id)
        call, changes = self._files.follow(with_result(call, block))
        if changes and record.turn is None:
            self._turn = record.turn = self._turn or record.key
            yield TurnRecord(self._session, record.turn)
        yield MessageRecord(
            self._session, record.key, record.turn, record.role, record.kind, [call], record.time
        )
        for change in changes:
            yield EditRecord(self._session, record.turn or "", record.key, change, self._time)


def _is_from_client(metadata: Json, text: str) -> bool:
    shown_as = metadata.get("displayRole") in ("system", "status", "error")
    return bool(shown_as or metadata.get("kind") == "recovery_notice" or _REMINDER.match(text))


def _part(block: object) -> Part | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return Text(text) if (text := _WRAPPER.sub("", text).strip()) else None
        case {"type": "file" | "image"}:
            fields = as_object(block)
            media_type = as_text(fields.get("mediaType"))
            return Attachment(
                as_text(fields.get("path")), media_type, fields.get("content", fields.get("data"))
            )
    return Text(json_text(block))
