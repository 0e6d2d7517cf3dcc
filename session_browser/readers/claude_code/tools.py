"""Claude Code's tools: what each does, and the messages, edits and to-dos that a call gives."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact, Todo, tidy_todos
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, Effects, MessageKind, Part, Text, ToolCall
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Record,
    Relation,
    SessionRecord,
)
from session_browser.domain.text import count, one_line
from session_browser.readers.claude_code import layout
from session_browser.readers.claude_code.content import is_refusal, refusal_reason, result_content, tag_text
from session_browser.readers.claude_code.edits import (
    EditResult,
    is_complete_shell_diff,
    shell_changes,
    tool_change,
)
from session_browser.readers.claude_code.known_files import FileCopy
from session_browser.readers.claude_code.state import Entry, OpenCall, Prompt, State, Thread
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_object, as_text

TOOLS = ToolTable(
    {
        Action.READ: "Read NotebookRead ListMcpResourcesTool ReadMcpResourceTool",
        Action.SEARCH: "Glob Grep LS LSP ToolSearch",
        Action.EDIT: "Edit MultiEdit NotebookEdit Write",
        Action.RUN: "Bash PowerShell BashOutput KillBash KillShell",
        Action.WEB: "WebFetch WebSearch web_fetch web_search",
        Action.AGENT: "Agent Task SendMessage AgentOutputTool TaskOutput TaskStop",
        Action.PLAN: "EnterPlanMode ExitPlanMode TaskCreate TaskGet TaskList TaskUpdate TodoRead TodoWrite",
        Action.OTHER: "AskUserQuestion Skill SlashCommand",
    },
    harmless="BashOutput KillBash KillShell",
)
SUBAGENT_TOOLS = ("Agent", "Task")
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
_SUMMARY_ARGUMENTS = (
    *("command", "pattern", "query", "url", "subject", "description", "skill"),
    *_PATH_ARGUMENTS,
    *("status", "plan", "prompt", "bash_id", "shell_id", "task_id"),
)
_SAVED_OUTPUT = re.compile(r"(?:Exit code \d+\s*)?<persisted-output>\s*[^\n]*?saved to:? ([^\n]+)")
_TASK_CREATED = re.compile(r"Task #(\S+) created")


def call_message(thread: Thread, key: str, call: OpenCall, *attachments: Part) -> MessageRecord:
    parts = [call.tool, *attachments]
    return MessageRecord(
        thread.session, key, call.turn, "assistant", MessageKind.TOOL, parts, call.time, call.child
    )


class ToolCalls:
    """Pairs tool calls with their results, and finds the edits that they made."""

    def __init__(self, path: Path, state: State) -> None:
        self._path = path
        self._state = state

    def start(self, thread: Thread, block: Json, key: str, time: int | None) -> MessageRecord:
        key = as_text(block.get("id")) or key
        tool = _new_call(as_text(block.get("name")) or "unknown", key, block.get("input"), thread.workspace)
        call = OpenCall(tool, thread.turn, time)
        thread.calls[key] = call
        thread.last_message = key
        return call_message(thread, key, call)

    def finish(self, thread: Thread, block: Json, details: Json, entry: Entry) -> Iterator[Record]:
        key = as_text(block.get("tool_use_id")) or entry.key
        call = thread.calls.pop(key, None)
        if call is None:
            # The call's line was damaged, or this is a second result, which must not replace the first.
            call = OpenCall(_new_call(_guess_tool(details), key, None, None), thread.turn, None)
            key = f"result:{key}"
            thread.last_message = key
        output, attachments = result_content(block.get("content"))
        whole = None
        if saved := _SAVED_OUTPUT.match(output):
            whole = layout.read_saved_output(self._path, self._state.session or "", saved[1].strip())
        tool = _with_result(call, block, details, whole or output, entry.time)
        tool.is_preview = bool(saved) and not whole
        call.tool = tool
        changes = self._changes(thread, tool, details, entry)
        if tool.effects is not Effects.NONE or tool.action is Action.AGENT:
            background = bool(details.get("isAsync") or details.get("backgroundTaskId"))
            self._state.files.mark_stale(background=background)
        for change in changes:
            self._state.files.note_result(change.path, change.after, by_tool=tool.action is Action.EDIT)
        if changes and call.turn is None:  # an edit needs a turn, even if no prompt was recorded
            if thread.turn is None:
                yield from thread.open_turn(Prompt(key, None, call.time, []))
                if entry.copied:
                    yield from thread.mark_turn_copied()
            call.turn = thread.turn
        if tool.name in SUBAGENT_TOOLS:
            yield from self._link_subagent(thread, call, details, entry)
        yield call_message(thread, key, call, *attachments)
        yield from _todo_changes(thread, tool, details)
        if call.turn is not None:
            yield from (EditRecord(thread.session, call.turn, key, change, entry.time) for change in changes)
        if tool.error and (reason := refusal_reason(tool.error)):
            yield thread.message(f"{key}:words", "user", MessageKind.PROMPT, [Text(reason)], entry.time)

    def _link_subagent(self, thread: Thread, call: OpenCall, details: Json, entry: Entry) -> Iterator[Record]:
        state = self._state
        if call.child is not None and call.child in state.sidechains.values():
            state.subagents.pop(call.child, None)
            state.sidechains = {key: agent for key, agent in state.sidechains.items() if agent != call.child}
        call.child = call.child or as_text(details.get("agentId"))
        # A subagent's file in the old layout does not say what it was for.
        if call.child and not entry.copied and layout.has_subagent_file_beside(self._path, call.child):
            title = call.tool.summary or None
            yield SessionRecord(call.child, title=title, parent=thread.session, relation=Relation.SUBAGENT)

    def _changes(self, thread: Thread, tool: ToolCall, details: Json, entry: Entry) -> list[Change]:
        def locate(path: str) -> str:
            return paths.absolute(path, as_text(entry.record.get("cwd")) or thread.workspace)

        if diff := as_object(details.get("bashEditDiff")):
            return list(shell_changes(diff, locate, self._find_copy))
        if tool.name == "Read":
            read = as_object(details.get("file"))
            if (path := as_text(read.get("filePath"))) and (text := as_text(read.get("content"))):
                self._check_read(locate(path), text)
        if tool.action is not Action.EDIT or tool.failed or details.get("staged"):
            return []
        version = as_text(entry.record.get("version")) or ""
        result = EditResult(
            tool.name, as_object(tool.arguments), details, tool.result, version, entry.repaired
        )
        if (path := result.path) is None:
            tool.effects = Effects.UNRECORDED
            return []
        path = locate(path)
        return [tool_change(path, result, self._find_copy(path))]

    def _find_copy(self, path: str) -> FileCopy:
        state = self._state
        return state.files.find(path, self._path, state.session or "", state.workspace)

    def _check_read(self, path: str, text: str) -> None:
        """Forget a copy that differs from what the model read: a hook or a person changed the file."""
        copy = self._find_copy(path)
        if copy.fresh and text.encode().replace(b"\r", b"") not in copy.side.data.replace(b"\r", b""):
            self._state.files.forget(path)


def _guess_tool(details: Json) -> str:
    """The name of the tool that a result without a call came from."""
    if "structuredPatch" not in details:
        return "unknown"
    return "Write" if "content" in details else "Edit"


def _with_result(call: OpenCall, block: Json, details: Json, output: str, time: int | None) -> ToolCall:
    tool = replace(call.tool)
    if call.time is not None and time is not None and time >= call.time:
        tool.duration_ms = time - call.time
    if block.get("is_error") or (tool.action is Action.EDIT and details.get("error")):
        tool.error = tag_text("tool_use_error", output) or output or "Failed"
    else:
        tool.result = output
    diff = as_object(details.get("bashEditDiff"))
    if tool.action is Action.EDIT or is_refusal(tool.error or ""):
        tool.effects = Effects.NONE
    elif diff:
        watched = is_complete_shell_diff(diff) and not details.get("backgroundTaskId")
        tool.effects = Effects.WATCHED if watched else Effects.UNRECORDED
    return tool


def _new_call(name: str, call_id: str, arguments: object, workspace: str | None) -> ToolCall:
    """A call whose result is not known yet."""
    # PowerShell has a `command` too, but only a POSIX one can be checked.
    command = as_text(as_object(arguments).get("command")) if name == "Bash" else None
    return ToolCall(
        name,
        call_id,
        arguments,
        action=TOOLS.action(name),
        summary=_summary(arguments, workspace),
        effects=TOOLS.effects(name, command),
    )


def _summary(arguments: object, workspace: str | None) -> str:
    given = as_object(arguments)
    for name in _SUMMARY_ARGUMENTS:
        if text := as_text(given.get(name)):
            return one_line(paths.relative(text, workspace) if name in _PATH_ARGUMENTS else text)
    match given:
        case {"todos": list(todos)}:
            return count(len(todos), "to-do")
        case {"questions": [{"question": str(question)}, *_]}:
            return one_line(question)
        case _:
            return ""


def _todo_changes(thread: Thread, tool: ToolCall, details: Json) -> Iterator[FactRecord]:
    """The to-do list after a finished call, if the call changed it."""
    if tool.failed or details.get("success") is False:
        return
    given = as_object(tool.arguments)
    items: list[object]
    match tool.name, given:
        case "TodoWrite", {"todos": list(written)}:
            items = written
        case "TaskCreate", _:
            task_id = _new_task_id(tool, details)
            kept = (todo for todo in thread.todos if todo.id != task_id)
            items = [*kept, {"id": task_id, "content": given.get("subject")}]
        case "TaskUpdate", {"taskId": str() | int() as task}:
            items = [_updated_todo(todo, given) if todo.id == str(task) else todo for todo in thread.todos]
        case _:
            return
    if (todos := tidy_todos(items, numbered=True)) != thread.todos:
        thread.todos = todos
        yield FactRecord(thread.session, Fact.TODOS, to_builtins(todos) or None)


def _new_task_id(tool: ToolCall, details: Json) -> str | None:
    """A subagent's transcript has only the text of a result, not its details."""
    created = _TASK_CREATED.match(as_text(tool.result) or "")
    return as_text(as_object(details.get("task")).get("id")) or (created[1] if created else None)


def _updated_todo(todo: Todo, given: Json) -> Todo | None:
    status = as_text(given.get("status")) or todo.status
    content = as_text(given.get("subject")) or todo.content
    return None if status == "deleted" else Todo(todo.id, content, status)
