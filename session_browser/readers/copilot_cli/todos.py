"""The plan: a table beside the log, or in older versions and in VS Code the arguments of a tool."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import to_builtins

from session_browser.domain.annotations import Fact, tidy_todos
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import ToolCall
from session_browser.domain.records import FactRecord, Problem
from session_browser.readers import sqlite
from session_browser.readers.values import as_object, as_text

_CHECKBOX = re.compile(r"^[ \t]*(?:[-*]|\d+\.) \[([ xX])\] (.+)", re.M)
_STATUSES = {"done": "completed", "not-started": "pending", "in-progress": "in_progress"}


def of_call(session: str, tool: ToolCall) -> Iterator[FactRecord]:
    match tool.name, tool.arguments:
        case "update_todo", {"todos": str(text)}:
            boxes = _CHECKBOX.findall(text)
            yield _fact(session, ((None, title, "done" if mark != " " else None) for mark, title in boxes))
        case "manage_todo_list", {"todoList": list(items)}:
            yield _fact(session, ((None, i.get("title"), i.get("status")) for i in map(as_object, items)))


def of_database(session: str, path: Path) -> Iterator[FactRecord | Problem]:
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
    items = [
        {"id": name, "content": title, "status": _STATUSES.get(as_text(status) or "", status)}
        for name, title, status in rows
    ]
    return FactRecord(session, Fact.TODOS, to_builtins(tidy_todos(items, numbered=True)) or None)
