"""Turns the events of one chat into messages, tool calls and edits."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import METADATA
from session_browser.domain.changes import Change, Kind
from session_browser.domain.messages import (
    Action,
    Attachment,
    Effects,
    MessageKind,
    Part,
    Text,
    Tokens,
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
    UsageRecord,
)
from session_browser.domain.text import one_line
from session_browser.readers.aidaemon.events import Event
from session_browser.readers.file_tools import FileTools
from session_browser.readers.open_calls import OpenCalls, outcome_of
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text, first_text

TOOLS = ToolTable(
    {
        Action.READ: "read_file",
        Action.SEARCH: "search_files",
        Action.EDIT: "write_file edit_file",
        Action.RUN: "terminal run_command",
        Action.WEB: "web_search web_fetch http_request browser",
        Action.AGENT: "spawn_agent cli_agent",
        Action.OTHER: "system_info remember_fact manage_memories project_inspect git_info",
    },
    may_write="spawn_agent cli_agent",
)
_PATH = ("path", "file_path", "file", "filename")
_ENVELOPE = re.compile(r"\A\s*\[UNTRUSTED EXTERNAL DATA[^\n]*\n")
_REPLACED = re.compile(r"replaced (\d{1,9}) occurrence")
_NUMBERED = re.compile(r"^ *(\d{1,9}) \| (.*)$", re.M)
_BOOKKEEPING = frozenset(
    {"session_start", "session_end", "task_start", "thinking_start", "policy_decision", "decision_point"}
)
_ENDINGS = {"failed": "The task failed.", "cancelled": "The task was cancelled."}


def tool_call(name: str, call_id: str | None, raw_arguments: object) -> ToolCall:
    arguments = decoded_arguments(raw_arguments)
    action, fields = TOOLS.action(name), as_object(arguments)
    effects = TOOLS.effects(name, first_text(fields, "command") or None)
    if action is Action.EDIT:
        effects = Effects.NONE  # its change is stored when its result arrives
    summary = one_line(first_text(fields, "command", *_PATH, "query", "url") or "")
    return ToolCall(name, call_id, arguments, action=action, summary=summary, effects=effects)


def result_headline(result: object) -> str:
    """A tool's own first line, without the warning that the daemon wraps it in for the model."""
    return _ENVELOPE.sub("", as_text(result) or "").lstrip().partition("\n")[0]


def change_of(call: ToolCall, files: FileTools) -> Change | None:
    """What a call that succeeded did to a file."""
    arguments, said = as_object(call.arguments), result_headline(call.result)
    if not (path := first_text(arguments, *_PATH)):
        return None
    # The daemon's home is not recorded. Left relative, the path would name a file in the project.
    path = paths.absolute(f"/{path}" if path.startswith("~/") else path, None)
    content = first_text(arguments, "content", "data", "text")
    match call.name:
        case "write_file" if said.startswith("Created"):
            return files.create(path, content)
        case "write_file" if arguments.get("mode") == "append" or said.startswith("Appended"):
            return files.append(path, content)
        case "write_file":
            return files.overwrite(path, content)
        case "edit_file":
            return _replacement(path, arguments, said, files)
        case "read_file":
            files.show(path, _lines_read(as_text(call.result) or ""))
    return None


def _replacement(path: str, arguments: Json, said: str, files: FileTools) -> Change:
    counted = _REPLACED.search(said)
    if arguments.get("replace_all") and not counted:
        files.overwrite(path, None)
        return Change(path, Kind.EDIT)
    return files.replace(
        path,
        first_text(arguments, "old_text", "old_string", "search", "find"),
        first_text(arguments, "new_text", "new_string", "replace", "replacement"),
        matches=int(counted[1]) if counted else 1,  # the tool refuses a text that is there twice
        normalised="newline-normalized" in said,
    )


def _lines_read(output: str) -> str:
    """The numbered lines of an output, unless the daemon left some out or masked them."""
    found = _NUMBERED.findall(output)
    unbroken = all(int(number) == int(found[0][0]) + index for index, (number, _) in enumerate(found))
    return "".join(f"{line}\n" for _, line in found) if unbroken and "[REDACTED" not in output else ""


def _call(fields: Json, id_field: str) -> ToolCall:
    name = as_text(fields.get("name")) or "tool"
    return tool_call(name, as_text(fields.get(id_field)), fields.get("arguments"))


def _text(event: Event) -> list[Part]:
    return [Text(text)] if (text := json_text(event.data.get("content"))) else []


class Chat:
    def __init__(self, session: str, path: str) -> None:
        self._session, self._path = session, path
        self._calls, self._files = OpenCalls(), FileTools()
        self._unshown: set[str] = set()  # keys of events that stand in for the reply that made a call
        self._turn: str | None = None
        self._turns: dict[str, str] = {}  # by task
        self._prompted: set[str] = set()
        self._taskless = False  # no task has claimed the present turn

    def take(self, event: Event) -> Iterator[Record]:
        if event.fault:
            # The row serves as the line, which makes a revert warn that it may have held an edit.
            line, noun = (event.row, "event") if isinstance(event.row, int) else (None, "message")
            yield Problem(
                self._path, line, f"{noun} {event.row} of {self._session} is {event.fault}", self._session
            )
            yield self._raw(event)
            return
        match event.type:
            case "user_message":
                yield from self._prompt(event)
            case "assistant_response":
                yield from self._reply(event)
            case "tool_call":
                self._note_call(event)
            case "tool_result":
                yield from self._result(event)
            case "error":
                yield from self._notice(event, json_text(event.data.get("message")) or event.raw)
            case "task_end":
                yield from self._notice(event, _ENDINGS.get(str(event.data.get("status"))))
            case other if other not in _BOOKKEEPING:
                yield self._raw(event)

    def _prompt(self, event: Event) -> Iterator[Record]:
        data, task = event.data, event.task
        if not self._prompted:
            yield SessionRecord(self._session, user=as_text(data.get("sender_id")))
            for name in ("platform", "channel_id"):
                if value := as_text(data.get(name)):
                    yield FactRecord(self._session, METADATA + name, value)
        # Named after its task, a turn is still found once the daemon has deleted the prompt.
        self._turn = task if task and task not in self._prompted else event.key
        self._prompted.add(self._turn)
        self._taskless = not task
        if task:
            self._turns[task] = self._turn
        self._files.next_turn()
        yield TurnRecord(self._session, self._turn, event.time)
        attached = [Attachment()] if data.get("has_attachments") is True else []
        yield self._message(event, "user", MessageKind.PROMPT, [*_text(event), *attached])

    def _enter_turn(self, event: Event) -> Iterator[Record]:
        """A scheduled task has no prompt, and an old one may have lost it."""
        task = event.task
        if self._turn and (task is None or task in self._turns):
            return
        if self._turn is None or not self._taskless:
            self._turn = task or event.key
            yield TurnRecord(self._session, self._turn)
        self._taskless = not task
        if task:
            self._turns[task] = self._turn

    def _reply(self, event: Event) -> Iterator[Record]:
        yield from self._enter_turn(event)
        data, model = event.data, as_text(event.data.get("model"))
        calls = [_call(as_object(call), "id") for call in as_list(data.get("tool_calls"))]
        kind = MessageKind.TOOL if calls else MessageKind.TEXT
        message = self._calls.open(self._message(event, "assistant", kind, [*_text(event), *calls]))
        yield message
        if model:
            yield SessionRecord(self._session, model=model)
        counts = [data.get("input_tokens"), data.get("output_tokens")]
        if counts != [None, None]:
            tokens = Tokens(*map(as_count, counts))
            yield UsageRecord(self._session, event.key, message.turn, tokens, model, event.time)

    def _note_call(self, event: Event) -> None:
        """It repeats a reply's call, and matters only where that reply is gone or damaged."""
        call = _call(event.data, "tool_call_id")
        if self._calls.find(call.id, call.name) is None:
            self._calls.open(self._message(event, "assistant", MessageKind.TOOL, [call]))
            self._unshown.add(event.key)

    def _result(self, event: Event) -> Iterator[Record]:
        yield from self._enter_turn(event)
        data, named = event.data, _call(event.data, "tool_call_id")
        asked = self._calls.find(named.id, as_text(data.get("name")))
        call = _finished(asked or named, data)
        shown = call
        if asked and (message := self._calls.close(call)).key not in self._unshown:
            shown = outcome_of(call)
            yield message
        result = self._message(event, "tool", MessageKind.RESULT, [shown])
        yield result
        if not call.failed and result.turn and (change := change_of(call, self._files)):
            yield EditRecord(self._session, result.turn, call.id or event.key, change, event.time)

    def _notice(self, event: Event, text: str | None) -> Iterator[Record]:
        if text:
            yield from self._enter_turn(event) if event.task else ()
            yield self._message(event, "system", MessageKind.NOTICE, [Text(text)])

    def _raw(self, event: Event) -> MessageRecord:
        return self._message(event, "system", MessageKind.UNRECOGNISED, [Text(f"{event.type}: {event.raw}")])

    def _message(self, event: Event, role: str, kind: MessageKind, parts: list[Part]) -> MessageRecord:
        turn = self._turns.get(event.task or "", self._turn)
        return MessageRecord(self._session, event.key, turn, role, kind, parts, event.time)


def _finished(call: ToolCall, data: Json) -> ToolCall:
    result, success = data.get("result"), data.get("success")
    call = replace(call, duration_ms=as_count(data.get("duration_ms")) or None)
    # The older table has no flag, so one that an upgrade set says nothing against a file tool's own words.
    by_words = success is None or call.name in ("write_file", "edit_file")
    if success is False or (by_words and result_headline(result).startswith("Error")):
        return replace(call, error=json_text(result) or json_text(data.get("error")) or "The call failed.")
    return replace(call, result="" if result is None else result)
