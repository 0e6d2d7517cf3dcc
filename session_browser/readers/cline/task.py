"""Turns a task folder of an editor extension into a session."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from session_browser.domain.annotations import Fact, tidy_todos
from session_browser.domain.errors import SourceError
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
    Relation,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.domain.text import one_line
from session_browser.git.objects import SnapshotStore
from session_browser.readers import documents
from session_browser.readers.cline.common import CLINE, EXTENSIONS, ROO, TOOLS, Keys, optional_json, tokens
from session_browser.readers.cline.task_edits import Result, Results, TaskEdits, timeline_entry
from session_browser.readers.contract import recently_written
from session_browser.readers.documents import kept_raw
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text

SHOWN, SENT, _ITEM = "ui_messages.json", "api_conversation_history.json", "history_item.json"
BESIDE = (SENT, _ITEM)
_FOLDER = re.compile(r"(?m)^# Current (?:Working|Workspace) Directory \((.+)\) Files")
_MODEL = re.compile(r"<model>([^<\n]+)</model>")
KINDS = ("tool", "command", "use_mcp_server", "browser_action_launch", "browser_action", "use_subagents")
_WRITERS = (
    *("write_to_file", "replace_in_file", "new_rule", "apply_patch", "apply_diff", "insert_content"),
    *("search_and_replace", "search_replace", "edit", "edit_file", "fast_edit_file", "delete_file"),
)
# For the name under which a call is shown, the names under which the model may have made it.
_MODEL_NAMES: dict[str, tuple[str, ...]] = {
    "listFilesTopLevel": ("list_files",),
    "listFilesRecursive": ("list_files",),
    "readFile": ("read_file",),
    "listCodeDefinitionNames": ("list_code_definition_names",),
    "searchFiles": ("search_files",),
    "codebaseSearch": ("codebase_search",),
    "webFetch": ("web_fetch",),
    "webSearch": ("web_search",),
    "browser_action_launch": ("browser_action",),
    "browser_action": ("browser_action",),
    "command": ("execute_command",),
    "use_mcp_server": ("use_mcp_tool", "access_mcp_resource"),
    "newTask": ("new_task",),
    "use_subagents": ("use_subagents",),
    "updateTodoList": ("update_todo_list",),
}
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


@dataclass
class TaskFolder:
    path: Path
    header: SessionRecord
    entries: list[Any]  # what the person was shown
    sent: list[Json]  # what the model was sent, which alone says how each tool ended
    checkpoints: SnapshotStore
    problems: list[Problem]


def load_task_folder(path: Path, entries: list[Any]) -> TaskFolder | None:
    """None while a file of it is half written."""
    folder = path.parent
    history = documents.Document([], [])
    try:
        if (folder / SENT).is_file() and (loaded := documents.load(folder / SENT, None)):
            history = loaded
        elif (folder / SENT).is_file() and recently_written(folder / SENT):
            return None
    except SourceError as error:
        history.problems.append(Problem(str(folder / SENT), None, str(error)))
    sent = [as_object(each) for each in as_list(history.value)]
    in_store = folder.parent.name == "tasks"
    shared = sorted(folder.parent.parent.glob("checkpoints/*/.git/objects")) if in_store else []
    checkpoints = SnapshotStore([folder / "checkpoints/.git/objects", *shared])
    header = _header(folder, [as_object(each) for each in entries], sent, in_store)
    return TaskFolder(path, header, entries, sent, checkpoints, history.problems)


def _header(folder: Path, entries: list[Json], sent: list[Json], in_store: bool) -> SessionRecord:
    item = as_object(optional_json(folder / _ITEM))
    began = next((each["ts"] for each in entries if type(each.get("ts")) is int), None)
    name = folder.name if in_store else as_text(item.get("id")) or str(began or folder.name or "task")
    details = _first_details(entries, sent)
    named, said = _FOLDER.search(details), _MODEL.search(details)
    workspace = as_text(item.get("workspace")) or (named[1] if named else None)
    if workspace is None and in_store:
        listed = map(as_object, as_list(optional_json(folder.parent.parent / "state/taskHistory.json")))
        workspace = next(
            (as_text(e.get("cwdOnTaskInitialization")) for e in listed if e.get("id") == name), None
        )
    model = next(filter(None, (as_object(each.get("modelInfo")) for each in reversed(entries))), {})
    parent = as_text(item.get("parentTaskId"))
    is_fork = item or "Workspace Directory" in (named[0] if named else "")
    return SessionRecord(
        name,
        workspace=workspace,
        model=as_text(model.get("modelId")) or (said[1] if said else None),
        provider=as_text(model.get("providerId")),
        parent=parent,
        relation=Relation.SUBAGENT if parent else None,
        agent_type=EXTENSIONS.get(folder.parent.parent.name.lower(), ROO if is_fork else CLINE),
    )


def _first_details(entries: list[Json], sent: list[Json]) -> str:
    """What the extension told the model about its surroundings. It comes after what the person typed."""
    requests = (each.get("text") for each in entries if each.get("say") == "api_req_started")
    texts = [as_object(decoded_arguments(next(requests, None))).get("request")]
    texts += [as_object(block).get("text") for each in sent[:1] for block in as_list(each.get("content"))]
    _, found, details = "\n".join(map(json_text, texts)).rpartition("<environment_details>")
    return details if found else ""


def call_of(entry: Json, kind: str, key: str, index: int, results: Results) -> tuple[ToolCall, Result | None]:
    text = as_text(entry.get("text")) or ""
    if kind == "command":
        given: Json = {"command": text.removesuffix("REQ_APP")}  # a mark for "needs approval"
    else:
        given = dict(as_object(decoded_arguments(text))) or {"text": text}
    name = (kind == "tool" and as_text(given.pop("tool", None))) or kind
    action = TOOLS.action(name)
    tools = _WRITERS if action is Action.EDIT else _MODEL_NAMES.get(name, ())
    effects = Effects.NONE if action is Action.EDIT else TOOLS.effects(name, as_text(given.get("command")))
    subjects = (
        as_text(given.get(each)) for each in ("command", "regex", "path", "toolName", "query", "text")
    )
    summary = one_line(next(filter(None, subjects), ""))
    call = ToolCall(name, key, given, action=action, summary=summary, effects=effects)
    file = (as_text(given.get("path")) or "").replace("\\", "/").rpartition("/")[2]
    result = results.take(index, tools, file if action in (Action.EDIT, Action.READ) else "")
    if result is None:
        return call, None
    if result.failed:
        return replace(call, error=result.text, effects=Effects.NONE if result.denied else effects), result
    return replace(call, result=result.text), result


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
            at: call_of(each, _kind(each), keys[at], at, results)
            for at, each in enumerate(entries)
            if _kind(each) in KINDS and each.get("partial") is not True
        }
        moments = [
            timeline_entry(e, _kind(e), calls[at][0] if at in calls else None) for at, e in enumerate(entries)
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
            elif kind not in KINDS + _BOOKKEEPING and not (answered and kind in _OUTPUTS):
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
