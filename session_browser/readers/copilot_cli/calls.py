"""Follows a tool call from its request to its outcome, including those that keep the to-do list."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import to_builtins

from session_browser.domain import paths
from session_browser.domain.annotations import Fact, tidy_todos, todo_status
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Effects, MessageKind, ToolCall, json_text
from session_browser.domain.records import EditRecord, FactRecord, MessageRecord, Problem, Record
from session_browser.readers import sqlite
from session_browser.readers.copilot_cli import edits
from session_browser.readers.copilot_cli.state import Call, Event, State, Step
from session_browser.readers.values import Json, as_object, as_text

_CHECKBOX = re.compile(r"^[ \t]*(?:[-*]|\d+\.) \[([ xX])\] (.+)", re.M)
_NEVER_RAN = ("denied", "rejected")


def todos_of_call(session: str, tool: ToolCall) -> Iterator[FactRecord]:
    match tool.name, tool.arguments:
        case "update_todo", {"todos": str(text)}:
            boxes = _CHECKBOX.findall(text)
            yield _fact(session, ((None, title, "done" if mark != " " else None) for mark, title in boxes))
        case "manage_todo_list", {"todoList": list(items)}:
            yield _fact(session, ((None, i.get("title"), i.get("status")) for i in map(as_object, items)))


def todos_of_database(session: str, path: Path) -> Iterator[FactRecord | Problem]:
    try:
        with sqlite.opened(path) as connection:
            if not sqlite.columns(connection).get("todos", set()) >= {"id", "title", "status"}:
                return
            rows = connection.execute("SELECT id, title, status FROM todos ORDER BY rowid").fetchall()
    except (SourceError, OSError) as error:
        yield Problem(str(path), None, f"its to-dos were not read: {error}")
    else:
        yield _fact(session, rows)


def _fact(session: str, rows: Iterable[tuple[object, object, object]]) -> FactRecord:
    items = [{"id": name, "content": title, "status": todo_status(status)} for name, title, status in rows]
    return FactRecord(session, Fact.TODOS, to_builtins(tidy_todos(items, numbered=True)) or None)


def call_message(state: State, call: Call) -> MessageRecord:
    session = state.threads[call.thread].session
    return MessageRecord(
        session, call.key, call.turn, "assistant", MessageKind.TOOL, [call.tool], call.time, call.child
    )


def request_call(state: State, thread: str, event: Event, given: Json, place: int = 0) -> MessageRecord:
    # Some providers number the calls of each response afresh, so a call's id makes no key.
    key, call_id = f"{event.key}:call-{place}", as_text(given.get("toolCallId"))
    name = as_text(given.get("name")) or as_text(given.get("toolName")) or "tool"
    tool = edits.tool_call(name, call_id, given.get("arguments"))
    call = state.calls[call_id or key] = Call(thread, key, state.threads[thread].turn, event.time, tool)
    state.threads[thread].last_spoken = key
    return call_message(state, call)


def start_call(state: State, thread: str, event: Event) -> Iterator[Record]:
    call_id = event.text("toolCallId") or ""
    if (call := state.calls.get(call_id)) is None:
        yield request_call(state, thread, event, event.data)
        call = state.calls.get(call_id)
    elif event.data.get("arguments") is not None:  # a hook may have changed what the model asked for
        call.tool = edits.tool_call(
            event.text("toolName") or call.tool.name, call_id, event.data["arguments"]
        )
        yield call_message(state, call)
    if call:
        call.started = event.time


def complete_call(state: State, thread: str, event: Event) -> Iterator[Record]:
    call_id = event.text("toolCallId") or f"{event.key}:call-0"
    if call_id not in state.calls:
        request_call(state, thread, event, event.data)
    call = state.calls.pop(call_id)
    succeeded = _conclude(call, event)
    yield call_message(state, call)
    session = state.threads[call.thread].session
    if succeeded:
        yield from todos_of_call(session, call.tool)
    if call.turn is None:
        return
    step = Step(session, call.turn, call.key, event.time)
    # A patch that fails half-way lists the files that it did change.
    if succeeded or event.data.get("fileEdits"):
        asked = call.tool if succeeded else edits.tool_call("tool", None, None)
        for change, write in edits.writes_of(asked, event.data, state):
            step.writes.append(write)
            yield EditRecord(session, call.turn, call.key, change, event.time)
    if state.prompts and not state.editor:
        _note_step(state, call, step, succeeded)


def _conclude(call: Call, event: Event) -> bool:
    """Give the call its outcome. True only if the record says that it succeeded."""
    result, error = event.data.get("result"), event.data.get("error")
    details = as_object(result)
    verdict = event.data.get(
        "success", details["result_type"] == "success" if "result_type" in details else None
    )
    text = details.get("content", details.get("text_result_for_llm", result))
    tool = call.tool = edits.tool_call(call.tool.name, call.tool.id, call.tool.arguments)
    if verdict is False or error:
        tool.error = as_text(as_object(error).get("message")) or json_text(error or text) or "Failed"
        if as_object(error).get("code") in _NEVER_RAN:
            tool.effects = Effects.NONE
    else:
        tool.result = "" if text is None else text
    if call.started is not None and event.time is not None and event.time >= call.started:
        tool.duration_ms = event.time - call.started
    return verdict is True and not tool.failed


def _note_step(state: State, call: Call, step: Step, succeeded: bool) -> None:
    """Remember what the turn's backups will be replayed with."""
    tool, steps = call.tool, state.prompts[-1].steps
    given = as_object(tool.arguments)
    if tool.effects is Effects.UNRECORDED and not step.writes:
        step.command, step.folder = edits.command_of(tool), state.folder
    elif succeeded and edits.operation_of(tool) == "view" and not given.get("view_range"):
        path, text = paths.absolute(as_text(given.get("path")) or "", state.folder), as_text(tool.result)
        if text and "\ufffd" in text and path not in state.misread:
            state.misread.append(path)
        if text is not None and any(earlier.names(path) for earlier in steps):
            step.shown = path, text
    if step.writes or step.command is not None or step.shown:
        steps.append(step)
