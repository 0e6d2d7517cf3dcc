"""Turns the tool calls of a response into messages, edits and to-dos."""

from collections.abc import Iterable, Iterator

from msgspec import to_builtins
from msgspec.structs import replace

from session_browser.domain.annotations import Fact, tidy_todos
from session_browser.domain.messages import Action, Effects, MessageKind, Text, ToolCall, json_text
from session_browser.domain.records import EditRecord, FactRecord, MessageRecord, Record, SessionRecord
from session_browser.readers.gemini_cli import content, edits, layout, tools
from session_browser.readers.gemini_cli.message import Message
from session_browser.readers.gemini_cli.state import Entry, State, Waiting
from session_browser.readers.values import Json, as_list, as_object, as_text, as_time


def find_workspace(state: State, session: str, candidates: Iterable[object]) -> Iterator[Record]:
    if state.workspace is None and state.digest:
        state.workspace = layout.workspace_above(filter(None, map(as_text, candidates)), state.digest)
        if state.workspace and state.announced:
            yield SessionRecord(session, workspace=state.workspace)


def recorded(state: State, message: Message, entry: Entry) -> Iterator[Record]:
    for place, call in enumerate(as_list(message.fields.get("toolCalls"))):
        if not isinstance(call, dict):
            continue
        tool = tools.with_outcome(tools.describe(call, state.workspace), call)
        if state.workspace is None:
            yield from find_workspace(state, message.session, _paths(tool, call))
            tool.summary = tools.describe(call, state.workspace).summary
        key, child = f"{message.key}:{place}", as_text(call.get("agentId"))
        consequences: list[Record] = []
        if tool.finished and place not in entry.settled:
            entry.settled.append(place)
            consequences += _consequences(state, message, entry, key, tool, call)
        elif place in entry.settled:
            continue
        if child:  # its edits are in its own session
            tool.action, tool.effects = Action.AGENT, Effects.NONE
        parts = [tool, *content.attachments(content.parts_of(call.get("result")))]
        state.spoken, kind = key, MessageKind.TOOL
        yield MessageRecord(message.session, key, entry.turn, "assistant", kind, parts, message.time, child)
        yield from consequences


def _paths(tool: ToolCall, call: Json) -> Iterator[object]:
    yield from map(as_object(tool.arguments).get, tools.PATH_ARGUMENTS)
    yield as_object(call.get("resultDisplay")).get("filePath")
    yield edits.named_in_result(tool)


def _consequences(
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
    for place, call in enumerate(content.members(message.parts, "functionCall")):
        tool = tools.describe(call, state.workspace)
        waiting = Waiting(f"{message.key}:{place}", entry.turn, message.time, tool)
        state.waiting[tool.id or tool.name] = waiting
        yield _message(message.session, waiting)


def answered(state: State, message: Message) -> Iterator[Record]:
    for response in content.members(message.parts, "functionResponse"):
        name = as_text(response.get("id")) or as_text(response.get("name")) or ""
        if waiting := state.waiting.pop(name, None):
            tool = tools.with_outcome(waiting.tool, {"result": {"functionResponse": response}})
            yield _message(message.session, replace(waiting, tool=tool))


def _message(session: str, call: Waiting) -> MessageRecord:
    return MessageRecord(session, call.key, call.turn, "assistant", MessageKind.TOOL, [call.tool], call.time)
