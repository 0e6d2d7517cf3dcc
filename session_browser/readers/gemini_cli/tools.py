"""What each of Gemini CLI's tools does, and the messages, edits and to-dos that its calls give."""

import re
from collections.abc import Iterable, Iterator

from msgspec import to_builtins
from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact, tidy_todos
from session_browser.domain.messages import Action, Effects, MessageKind, Text, ToolCall, json_text
from session_browser.domain.records import EditRecord, FactRecord, MessageRecord, Record, SessionRecord
from session_browser.domain.text import count, one_line
from session_browser.readers.gemini_cli import content, edits, layout
from session_browser.readers.gemini_cli.state import Entry, Message, PendingCall, State
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_list, as_object, as_text, as_time

TOOLS = ToolTable(
    {
        Action.READ: "read_file read_many_files read_mcp_resource get_internal_docs read_background_output",
        Action.SEARCH: "glob grep_search search_file_content list_directory list_mcp_resources",
        Action.EDIT: "replace write_file",
        Action.RUN: "run_shell_command",
        Action.WEB: "google_web_search web_fetch",
        Action.AGENT: "invoke_agent delegate_to_agent generalist codebase_investigator cli_help",
        Action.PLAN: "write_todos enter_plan_mode exit_plan_mode update_topic tracker_create_task "
        "tracker_update_task tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize",
        Action.OTHER: "ask_user activate_skill complete_task save_memory list_background_processes",
    },
    may_write="invoke_agent delegate_to_agent generalist",  # until the outcome names the subagent's session
)
_READING_AGENTS = ("codebase_investigator", "cli_help")
PATH_ARGUMENTS = ("file_path", "absolute_path", "dir_path", "path")
_SUMMARY_ARGUMENTS = (
    "command",
    "pattern",
    "query",
    *PATH_ARGUMENTS,
    "prompt",
    "objective",
    "title",
    "name",
    "fact",
)
_EXIT_CODE = re.compile(
    r"^Exit Code: (-?[1-9]\d*)\n(?:(?:Signal|Background PIDs|Process Group PGID): .*\n?)+\Z", re.M
)
_NEVER_RAN = re.compile(r"User (?:denied|did not allow)|denied by policy|Tool execution blocked")


def tool_call(call: Json, workspace: str | None) -> ToolCall:
    """A call whose outcome is not known yet."""
    name, arguments = as_text(call.get("name")) or "unknown", call.get("args")
    action, given = TOOLS.action(name), as_object(arguments)
    agent = as_text(given.get("agent_name")) if action is Action.AGENT else None
    effects = TOOLS.effects(
        agent if agent in _READING_AGENTS else name, as_text(given.get("command")) or None
    )
    summary, identifier = _summary(given, workspace), as_text(call.get("id"))
    return ToolCall(name, identifier, arguments, action=action, summary=summary, effects=effects)


def with_outcome(tool: ToolCall, call: Json) -> ToolCall:
    status, parts = call.get("status"), content.parts_of(call.get("result"))
    # One call's result can hold the responses of its whole batch.
    responses = content.parts_named(parts, "functionResponse")
    own = next((each for each in responses if each.get("id") == tool.id), responses[0] if responses else None)
    output, error = (
        content.output_and_error(own) if own else ("\n".join(content.texts_of(parts)) or None, None)
    )
    shown = as_text(call.get("resultDisplay"))
    if status in ("error", "cancelled") or error:
        error = error or output or shown or ("Cancelled" if status == "cancelled" else "Failed")
        untouched = tool.action is Action.EDIT or _NEVER_RAN.search(error, 0, 200)
        return replace(tool, error=error, effects=Effects.NONE if untouched else tool.effects)
    if status != "success" and (status is not None or output is None):
        return tool
    code = _EXIT_CODE.search(output[-500:]) if output and tool.action is Action.RUN else None
    return replace(tool, result=output or shown or "", error=f"Exit code {code[1]}" if code else None)


def _summary(given: Json, workspace: str | None) -> str:
    for name in _SUMMARY_ARGUMENTS:
        if text := as_text(given.get(name)):
            return one_line(paths.relative(text, workspace) if name in PATH_ARGUMENTS else text)
    return count(len(todos), "to-do") if isinstance(todos := given.get("todos"), list) else ""


def find_workspace(state: State, session: str, candidates: Iterable[object]) -> Iterator[Record]:
    if state.workspace is None and state.digest:
        state.workspace = layout.workspace_above(filter(None, map(as_text, candidates)), state.digest)
        if state.workspace and state.announced:
            yield SessionRecord(session, workspace=state.workspace)


def call_records(state: State, message: Message, entry: Entry) -> Iterator[Record]:
    for place, call in enumerate(as_list(message.fields.get("toolCalls"))):
        if not isinstance(call, dict):
            continue
        tool = with_outcome(tool_call(call, state.workspace), call)
        if state.workspace is None:
            yield from find_workspace(state, message.session, _paths(tool, call))
            tool.summary = tool_call(call, state.workspace).summary
        key, child = f"{message.key}:{place}", as_text(call.get("agentId"))
        consequences: list[Record] = []
        if tool.finished and place not in entry.finished_calls:
            entry.finished_calls.append(place)
            consequences += _edits_and_todos(state, message, entry, key, tool, call)
        elif place in entry.finished_calls:
            continue
        if child:  # its edits are in its own session
            tool.action, tool.effects = Action.AGENT, Effects.NONE
        parts = [tool, *content.attachments_of(content.parts_of(call.get("result")))]
        state.spoken, kind = key, MessageKind.TOOL
        yield MessageRecord(message.session, key, entry.turn, "assistant", kind, parts, message.time, child)
        yield from consequences


def _paths(tool: ToolCall, call: Json) -> Iterator[object]:
    yield from map(as_object(tool.arguments).get, PATH_ARGUMENTS)
    yield as_object(call.get("resultDisplay")).get("filePath")
    yield edits.named_in_result(tool)


def _edits_and_todos(
    state: State, message: Message, entry: Entry, key: str, tool: ToolCall, call: Json
) -> Iterator[Record]:
    if tool.failed:
        return
    if tool.action is Action.EDIT and entry.turn is not None:
        if change := edits.change_of(state, tool, as_object(call.get("resultDisplay")), message.repaired):
            tool.effects = Effects.NONE
            time = as_time(call.get("timestamp")) or message.time
            yield EditRecord(message.session, entry.turn, key, change, time)
    elif tool.name == "read_file":
        edits.note_read(state, tool)
    elif tool.name == "complete_task":  # how a subagent gives its answer
        given = as_object(tool.arguments)
        answer = given.get("result", given)
        text = Text(json_text(as_object(answer).get("response", answer)))
        yield MessageRecord(
            message.session, f"{key}:answer", entry.turn, "assistant", MessageKind.TEXT, [text], message.time
        )
    elif tool.name == "write_todos" and isinstance(items := as_object(tool.arguments).get("todos"), list):
        todos = ({"content": i.get("description"), "status": i.get("status")} for i in map(as_object, items))
        yield FactRecord(message.session, Fact.TODOS, to_builtins(tidy_todos(todos, numbered=True)) or None)


def from_history(state: State, message: Message, entry: Entry) -> Iterator[Record]:
    """Calls that a fork knows only as the model saw them. What they did to files stays unrecorded."""
    for place, call in enumerate(content.parts_named(message.parts, "functionCall")):
        tool = tool_call(call, state.workspace)
        waiting = PendingCall(f"{message.key}:{place}", entry.turn, message.time, tool)
        state.waiting[tool.id or tool.name] = waiting
        yield _message(message.session, waiting)


def result_records(state: State, message: Message) -> Iterator[Record]:
    for response in content.parts_named(message.parts, "functionResponse"):
        name = as_text(response.get("id")) or as_text(response.get("name")) or ""
        if waiting := state.waiting.pop(name, None):
            tool = with_outcome(waiting.tool, {"result": {"functionResponse": response}})
            yield _message(message.session, replace(waiting, tool=tool))


def _message(session: str, call: PendingCall) -> MessageRecord:
    return MessageRecord(session, call.key, call.turn, "assistant", MessageKind.TOOL, [call.tool], call.time)
