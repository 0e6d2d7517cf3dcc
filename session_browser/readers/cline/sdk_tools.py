"""The SDK's built-in tools, and how they report."""

from msgspec.structs import replace

from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.cline.common import TOOLS
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_object, as_text

_SUBJECTS = ("path", "commands", "command", "files", "file_paths", "queries", "requests", "url", "task")


def _subjects(arguments: object) -> list[str]:
    """Most tools take a list of things to do, but also accept a single one."""
    if isinstance(arguments, dict):
        arguments = next((arguments[name] for name in _SUBJECTS if name in arguments), [])
    items = arguments if isinstance(arguments, list) else [arguments]
    return [json_text(as_object(item).get("path") or as_object(item).get("url") or item) for item in items]


def describe(block: Json, call_id: str) -> ToolCall:
    name, arguments = as_text(block.get("name")) or "tool", block.get("input")
    action, subjects = TOOLS.action(name), _subjects(arguments)
    # An edit is stored when its result arrives.
    effects = Effects.NONE if action is Action.EDIT else TOOLS.effects(name, " ; ".join(subjects))
    return ToolCall(
        name, call_id, arguments, action=action, summary=one_line("; ".join(subjects)), effects=effects
    )


def reports(content: object) -> list[Json]:
    """One `{query, result, success}` for each thing that a call did."""
    value = decoded_arguments(content)
    return [each for each in map(as_object, as_list(value) or [value]) if "success" in each]


def finished(call: ToolCall, block: Json) -> ToolCall:
    content = block.get("content")
    found = reports(content)
    if block.get("is_error") is True or (found and not any(each["success"] is True for each in found)):
        errors = [json_text(each.get("error") or each.get("result")) for each in found]
        return replace(call, error="\n".join(errors) or json_text(content))
    if len(found) == 1 and isinstance(found[0].get("result"), str):
        return replace(call, result=found[0]["result"])
    return replace(call, result=found or ("" if content is None else content))
