"""Turns one conversation into messages, tool calls and edits, whichever store it came from."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.changes import Change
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
    SessionRecord,
    TurnRecord,
)
from session_browser.domain.text import one_line
from session_browser.readers.file_tools import FileTools
from session_browser.readers.json_lines import decode_json
from session_browser.readers.open_calls import OpenCalls, outcome_of
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_list, as_object, as_text, as_time

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.S)
TOOLS = ToolTable(
    {
        Action.READ: "read_file",
        Action.SEARCH: "list_dir",
        Action.EDIT: "create_file write_file append_file update_file edit_file move_file delete_file",
        Action.RUN: "shell",
        Action.WEB: "web_search web_fetch",
        Action.AGENT: "agent_tool",
        Action.OTHER: "final_answer think plan remember recall forget human_in_loop",
    },
    may_write="agent_tool",
)
_SUBJECTS = ("command", "path", "old_path", "query", "url")
_SUCCEEDED = re.compile(r"(?<![不未])成功|\bsuccess", re.I)
_FAILED = re.compile(
    "失败|错误|拒绝|超时|不存在|已存在|不是文件|未找到"
    r"|\b(?:error|fail(?:ed|ure)|denied|rejected|timed out|not found|not exist|already exists|not a file)\b",
    re.I,
)
_PATH_WORD = re.compile(r"[!-~]*[/\\][!-~]*")
_IDENTITY = ("role", "content", "tool_calls_json", "tool_result_json")


def parts_of(content: object, attachments: object) -> list[Part]:
    text = json_text(content)
    parts: list[Part] = [Text(text)] if text else []
    envelope = as_object(attachments)
    if "_echo_message_version" not in envelope:
        return parts + [_attachment(item) for item in as_list(attachments) or [attachments] if item]
    reasoning = as_text(envelope.get("reasoning_content"))
    pieces = [_piece(item) for item in as_list(envelope.get("content"))]
    # The text column repeats the text of a message that has several pieces.
    if any(isinstance(piece, Text) for piece in pieces):
        parts = []
    return [*([Reasoning(reasoning)] if reasoning else []), *parts, *pieces]


def _piece(item: object) -> Part:
    text = as_text(as_object(item).get("text"))
    return _attachment(item) if text is None else Text(text)


def _attachment(item: object) -> Attachment:
    fields = as_object(item)
    name = as_text(fields.get("name"))
    if inline := _DATA_URL.fullmatch(as_text(as_object(fields.get("image_url")).get("url")) or ""):
        return Attachment(name, inline[1], inline[2])
    return Attachment(name, data=item)


def tool_call(entry: object) -> ToolCall:
    fields = as_object(entry)
    function = as_object(fields.get("function")) or fields
    name, arguments = as_text(function.get("name")) or "tool", decoded_arguments(function.get("arguments"))
    action, values = TOOLS.action(name), as_object(arguments)
    effects = TOOLS.effects(name, as_text(values.get("command")) or None)
    if action is Action.EDIT:
        effects = Effects.NONE  # its change is stored when its result arrives
    summary = one_line(next(filter(None, (as_text(values.get(each)) for each in _SUBJECTS)), ""))
    call_id = as_text(fields.get("id"))
    return ToolCall(name, call_id, arguments, action=action, summary=summary, effects=effects)


def _report(call: ToolCall, output: str) -> str:
    """The first line of an output without the files it names, which may be called `error.log`."""
    line = _PATH_WORD.sub(" ", output.lstrip().partition("\n")[0][:1000])
    for name in ("path", "old_path", "new_path"):
        if path := as_text(as_object(call.arguments).get(name)):
            line = re.sub(rf"(?<![A-Za-z]){re.escape(path)}(?![A-Za-z])", " ", line)
    return line


def with_result(call: ToolCall, output: str) -> ToolCall:
    """No flag is stored, so a file tool has failed if it says so, in either of the agent's languages."""
    failed = call.action is Action.EDIT and _FAILED.search(_report(call, output))
    return replace(call, error=output) if failed else replace(call, result=output)


def change_of(call: ToolCall, files: FileTools) -> Change | None:
    """What a call that reported no failure did to a file."""
    arguments, output = as_object(call.arguments), as_text(call.result) or ""
    path, origin, target = (
        paths.absolute(given, None) if (given := as_text(arguments.get(name))) else None
        for name in ("path", "old_path", "new_path")
    )
    if call.name == "move_file" and origin and target and origin != target:
        return files.move(origin, target)
    if path is None:
        return None
    match call.name:
        case "create_file":  # it fails on a file that exists, perhaps in words that we do not know
            return files.create(path, "", certain=bool(_SUCCEEDED.search(_report(call, output))))
        case "write_file":
            return files.overwrite(path, arguments.get("content"))
        case "append_file":
            return files.append(path, arguments.get("content"))
        case "update_file":
            return files.replace(path, arguments.get("old_content"), arguments.get("new_content"))
        case "edit_file":  # a later tool: only that it changed the file is known
            return files.overwrite(path, None)
        case "delete_file":
            return files.delete(path)
        case "read_file" if len(arguments) == 1:
            files.show(path, output)
    return None


def digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def with_keys(rows: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """Each message with its key: its content, its turn, and its place among its equals there.

    Every save gives the rows new ids and times, and compression shifts their positions.
    """
    turn, met = "", Counter[str]()
    for row in rows:
        role = row.get("role")
        if role == "system" and not turn:
            name = "system"  # hosts rebuild it for each run
        else:
            name = digest(["" if role == "user" else turn, *map(row.get, _IDENTITY)])
        met[name] += 1
        key = f"{name}-{met[name]}"
        turn = key if role == "user" else turn
        yield key, row


class Conversation:
    def __init__(self, header: Json, path: str) -> None:
        self._header, self._path = header, path
        self._session = str(header["conversation_id"])
        self._calls, self._files = OpenCalls(), FileTools()
        self._turn: str | None = None

    def records(self, rows: Iterable[Json]) -> Iterator[Record]:
        header, boundary = self._header, None
        updated, covered = as_time(header.get("updated_at")), header.get("compressed_before_id")
        yield SessionRecord(
            self._session,
            title=as_text(header.get("title")) or None,
            user=as_text(header.get("user_id")),
            agent_type=as_text(header.get("agent_type")),
            created=as_time(header.get("created_at")),
            updated=updated,
        )
        for number, (key, row) in enumerate(with_keys(rows), start=1):
            yield from self._take(number, key, row)
            if covered is not None and row.get("id") == covered:
                boundary = key
        text = as_text(header.get("summary"))
        summary = {"text": text, "time": updated, "boundary": boundary} if text else None
        yield FactRecord(self._session, Fact.SUMMARY, summary)

    def _take(self, number: int, key: str, row: Json) -> Iterator[Record]:
        role, time = as_text(row.get("role")), as_time(row.get("created_at"))
        calls, answered, attachments, faults = _json_columns(row)
        for fault in faults:
            yield Problem(self._path, number, f"message {number} of {self._session}: {fault}", self._session)
        # Compression can leave calls whose prompt is gone.
        if role == "user" or (calls and self._turn is None):
            self._turn = key
            self._files.next_turn()
            yield TurnRecord(self._session, key, time)

        def message(role: str, kind: MessageKind, parts: list[Part], key: str = key) -> MessageRecord:
            return MessageRecord(self._session, key, self._turn, role, kind, parts, time)

        parts = parts_of(row.get("content"), attachments)
        if role == "tool":
            result = message(role, MessageKind.RESULT, [part for part in parts if not isinstance(part, Text)])
            named = as_object(attachments) | {k: v for k, v in as_object(answered).items() if v}
            yield from self._answer(result, named, json_text(row.get("content")))
        elif role == "user":
            yield message(role, MessageKind.PROMPT, parts)
        elif role in ("assistant", "system"):
            made = [tool_call(call) for call in as_list(calls)]
            kind = MessageKind.TOOL if made else MessageKind.TEXT
            yield self._calls.open(message(role, kind, [*parts, *made]))
        else:
            raw = json_text(row if role else row.get("content") or row)
            yield message("system", MessageKind.UNRECOGNISED, [Text(raw)])
        if faults:
            yield message("system", MessageKind.UNRECOGNISED, [Text(json_text(row))], f"{key}-raw")

    def _answer(self, result: MessageRecord, named: Json, output: str) -> Iterator[Record]:
        call_id, name = as_text(named.get("tool_call_id")), as_text(named.get("name"))
        asked = self._calls.find(call_id, name)
        call = with_result(asked or tool_call({"name": name, "id": call_id}), output)
        if asked:
            yield self._calls.close(call)
        result.parts.insert(0, outcome_of(call))
        yield result
        if not call.failed and self._turn and (change := change_of(call, self._files)):
            yield EditRecord(self._session, self._turn, call.id or result.key, change, result.time)


def _json_columns(row: Json) -> tuple[Any, Any, Any, list[str]]:
    """A row's calls, the call it answers, its attachments, and what could not be read."""
    values, faults = [], []
    for name in ("tool_calls_json", "tool_result_json", "attachments_json"):
        value = row.get(name)
        try:
            value = decode_json(value.encode())[0] if value and isinstance(value, str) else value
        except ValueError as error:
            if name != "attachments_json":  # which is the host's to fill as it likes
                value = None
                faults.append(f"{name} is {error}")
        values.append(value)
    return values[0], values[1], values[2], faults
