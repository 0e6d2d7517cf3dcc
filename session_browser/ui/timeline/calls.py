"""Tool calls in plain words: their names, how they ended, and their plans, to-dos and questions."""

import re
from typing import NamedTuple

from session_browser.domain.annotations import tidy_todos
from session_browser.domain.messages import Action, ToolCall, asks_person, json_text, was_declined
from session_browser.readers.values import as_list, as_object, as_text, first_text

_NAMES = {
    Action.READ: "Read",
    Action.SEARCH: "Search",
    Action.EDIT: "Edit",
    Action.RUN: "Run",
    Action.WEB: "Web",
    Action.AGENT: "Agent",
}
_MISSING = re.compile(r"(?i)does not exist|no such file|not found|ENOENT")
_BOXES = {"completed": "check", "in_progress": "right"}


class Outcome(NamedTuple):
    text: str
    tone: str  # alarm, attention or quiet


def plain_name(call: ToolCall) -> str:
    if plan_of(call):
        return "Plan"
    if asks_person(call):
        return "Question"
    if call.action is Action.PLAN:
        return "To-dos"
    if call.action is Action.EDIT and re.search("(?i)write|create", call.name):
        return "Write"
    return _NAMES.get(call.action) or call.name.removeprefix("mcp__").replace("__", " · ")


def outcome(call: ToolCall, *, is_live: bool) -> Outcome | None:
    """None for a call that simply succeeded."""
    if not call.finished:
        if is_live:
            return Outcome("Waiting for you" if asks_person(call) else "Running", "attention")
        return Outcome("Not answered" if asks_person(call) else "No result", "quiet")
    if not call.failed:
        return None
    if was_declined(call) or asks_person(call):
        return Outcome("Not approved" if plan_of(call) else "Declined", "quiet")
    if call.action in (Action.READ, Action.SEARCH) and _MISSING.search((call.error or "")[:300]):
        return Outcome("Not found", "quiet")
    return Outcome("Failed", "alarm")


def plan_of(call: ToolCall) -> str:
    return as_text(as_object(call.arguments).get("plan")) or ""


def todos_of(call: ToolCall) -> list[tuple[str, str]]:
    """Each one's icon and text."""
    given = as_object(call.arguments) if call.action is Action.PLAN else {}
    items = map(as_object, as_list(given.get("todos") or given.get("plan") or given.get("todoList")))
    named = ({"content": first_text(each, "step", "description", "title")} | each for each in items)
    return [(_BOXES.get(todo.status, "box"), todo.content) for todo in tidy_todos(named, numbered=True)]


def questions_of(call: ToolCall) -> str:
    """With their options, and the answer."""
    given, lines = as_object(call.arguments) if asks_person(call) else {}, []
    for asked in map(as_object, as_list(given.get("questions")) or [given]):
        options = (as_text(as_object(each).get("label", each)) for each in as_list(asked.get("options")))
        if question := as_text(asked.get("question")):
            lines.append("\n".join([question, *(f"  ○ {option}" for option in options if option)]))
    if lines and call.result:
        answer = json_text(call.result)
        lines.append("Answer: " + ("; ".join(re.findall(r'"="([^"]*)"', answer)) or answer))
    return "\n\n".join(lines)
