"""Turns the messages that a task showed into a session."""

import re
from collections.abc import Iterator

from msgspec import to_builtins
from msgspec.structs import replace

from session_browser.domain.annotations import Fact, tidy_todos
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
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.cline import task_tools
from session_browser.readers.cline.common import Keys, tokens
from session_browser.readers.cline.places import CLINE
from session_browser.readers.cline.task_edits import TaskEdits, moment_of
from session_browser.readers.cline.task_folder import TaskFolder
from session_browser.readers.cline.task_results import Result, Results
from session_browser.readers.documents import kept_raw
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text

_TOKENS = ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")
_REPLIES = (
    "text",
    "completion_result",
    "followup",
    "plan_mode_respond",
    "plan_mode_response",
    "act_mode_respond",
)
_BOOKKEEPING = ("checkpoint_created", "checkpoint_saved", "api_req_finished")
_OUTPUTS = ("command_output", "mcp_server_response", "browser_action_result")
_CHECKLIST = re.compile(r"(?m)^\s*[-*] \[([ xX])\] (.+)")
_DATA_URL = re.compile(r"data:([^;,]+);base64,")


def _kind(entry: Json) -> str:
    return as_text(entry.get("say")) or as_text(entry.get("ask")) or ""


class Task:
    def __init__(self, folder: TaskFolder) -> None:
        self._folder, self._session = folder, folder.header.session
        self._entries = [as_object(each) for each in folder.entries]
        self._turn: str | None = None
        self._time: int | None = None
        self._spoken: str | None = None

    def records(self) -> Iterator[Record]:
        if not self._entries:
            return
        folder, entries, unique = self._folder, self._entries, Keys()
        yield folder.header
        yield from folder.problems
        keys = [unique.of(str(as_milliseconds(each.get("ts")) or "entry")) for each in entries]
        results = Results(entries, folder.sent)
        calls = {
            at: task_tools.call_of(each, _kind(each), keys[at], at, results)
            for at, each in enumerate(entries)
            if _kind(each) in task_tools.KINDS and each.get("partial") is not True
        }
        moments = [
            moment_of(e, _kind(e), calls[at][0] if at in calls else None) for at, e in enumerate(entries)
        ]
        edits = TaskEdits(moments, folder.checkpoints, folder.header.workspace)
        answered = False  # the latest call has its result, which repeats any output that was shown
        for at, (key, entry) in enumerate(zip(keys, entries, strict=True)):
            kind, self._time = _kind(entry), as_milliseconds(entry.get("ts"))
            if at in calls:
                answered = calls[at][0].finished
                yield from self._call(at, key, *calls[at], edits)
            elif not kind:
                yield Problem(str(folder.path), None, f"message {at + 1} has no kind")
                yield kept_raw(self._session, key, self._turn, folder.entries[at])
            elif kind in ("task", "user_feedback") or (at, kind) == (0, "text"):
                self._turn = key
                yield TurnRecord(self._session, key, self._time)
                yield self._message(key, "user", MessageKind.PROMPT, _typed(entry))
            elif kind not in task_tools.KINDS + _BOOKKEEPING and not (answered and kind in _OUTPUTS):
                yield from self._other(key, kind, entry)

    def _message(self, key: str, role: str, kind: MessageKind, parts: list[Part]) -> MessageRecord:
        if role != "system":
            self._spoken = key
        return MessageRecord(self._session, key, self._turn, role, kind, parts, self._time)

    def _call(
        self, at: int, key: str, call: ToolCall, result: Result | None, edits: TaskEdits
    ) -> Iterator[Record]:
        given, change = as_object(call.arguments), None
        if call.name == "summarizeTask":
            yield from self._summary(key, json_text(given.get("content")))
            return
        if call.action is Action.EDIT and result and not call.failed:
            change = edits.change(at, call, result) if self._turn else None
            call = call if change else replace(call, effects=Effects.UNRECORDED)
        yield self._message(key, "assistant", MessageKind.TOOL, [call])
        if change and self._turn:
            yield EditRecord(self._session, self._turn, key, change, self._time)
        if call.name == "updateTodoList" and not call.failed:
            yield self._todos(as_list(given.get("todos")))

    def _other(self, key: str, kind: str, entry: Json) -> Iterator[Record]:
        text = json_text(entry.get("text"))
        fields = as_object(decoded_arguments(text)) if kind != "text" else {}
        if kind == "api_req_started":
            header = self._folder.header
            if used := tokens(fields, _TOKENS, holds_cache=header.agent_type != CLINE):
                model = as_text(as_object(entry.get("modelInfo")).get("modelId")) or header.model
                yield UsageRecord(self._session, key, self._turn, used, model, self._time)
        elif summary := as_text(as_object(entry.get("contextCondense")).get("summary")):
            yield from self._summary(key, summary)
        elif kind == "task_progress":
            ticked = _CHECKLIST.findall(text)
            yield self._todos(
                [{"content": t, "status": "pending" if x == " " else "completed"} for x, t in ticked]
            )
        elif not text.strip():
            return
        elif kind == "reasoning":
            yield self._message(key, "assistant", MessageKind.THINKING, [Reasoning(text)])
        elif kind in _REPLIES:
            said = as_text(fields.get("question")) or as_text(fields.get("response")) or text
            yield self._message(key, "assistant", MessageKind.TEXT, [Text(said.removesuffix("HAS_CHANGES"))])
        else:
            yield self._message(key, "system", MessageKind.NOTICE, [Text(text)])

    def _summary(self, key: str, text: str) -> Iterator[Record]:
        yield self._message(key, "system", MessageKind.SUMMARY, [Text(text)])
        yield FactRecord(
            self._session, Fact.SUMMARY, {"text": text, "time": self._time, "boundary": self._spoken}
        )

    def _todos(self, items: list[object]) -> FactRecord:
        return FactRecord(self._session, Fact.TODOS, to_builtins(tidy_todos(items, numbered=True)) or None)


def _typed(entry: Json) -> list[Part]:
    parts: list[Part] = [Text(text)] if (text := json_text(entry.get("text"))) else []
    for image in map(json_text, as_list(entry.get("images"))):
        if found := _DATA_URL.match(image):
            parts.append(Attachment(None, found[1], image[found.end() :]))
    return parts + [Attachment(json_text(name)) for name in as_list(entry.get("files"))]
