"""Follows the to-do list through the calls that write it."""

import re
from collections.abc import Iterator

from msgspec import to_builtins

from session_browser.domain.annotations import Fact, Todo, tidy_todos
from session_browser.domain.messages import ToolCall
from session_browser.domain.records import FactRecord
from session_browser.readers.claude_code.state import Thread
from session_browser.readers.values import Json, as_object, as_text

_CREATED = re.compile(r"Task #(\S+) created")


def follow(thread: Thread, tool: ToolCall, details: Json) -> Iterator[FactRecord]:
    """Takes a finished call."""
    if tool.failed or details.get("success") is False:
        return
    given = as_object(tool.arguments)
    items: list[object]
    match tool.name, given:
        case "TodoWrite", {"todos": list(written)}:
            items = written
        case "TaskCreate", _:
            name = _new_id(tool, details)
            kept = (todo for todo in thread.todos if todo.id != name)
            items = [*kept, {"id": name, "content": given.get("subject")}]
        case "TaskUpdate", {"taskId": str() | int() as task}:
            items = [_updated(todo, given) if todo.id == str(task) else todo for todo in thread.todos]
        case _:
            return
    if (todos := tidy_todos(items, numbered=True)) != thread.todos:
        thread.todos = todos
        yield FactRecord(thread.session, Fact.TODOS, to_builtins(todos) or None)


def _new_id(tool: ToolCall, details: Json) -> str | None:
    """A subagent's transcript has only the words of a result."""
    said = _CREATED.match(as_text(tool.result) or "")
    return as_text(as_object(details.get("task")).get("id")) or (said[1] if said else None)


def _updated(todo: Todo, given: Json) -> Todo | None:
    status = as_text(given.get("status")) or todo.status
    content = as_text(given.get("subject")) or todo.content
    return None if status == "deleted" else Todo(todo.id, content, status)
