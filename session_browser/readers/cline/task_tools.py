"""Makes tool calls of the entries that show one."""

from msgspec.structs import replace

from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.cline.common import TOOLS
from session_browser.readers.cline.task_results import Result, Results
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_object, as_text

KINDS = ("tool", "command", "use_mcp_server", "browser_action_launch", "browser_action", "use_subagents")
_WRITERS = (
    *("write_to_file", "replace_in_file", "new_rule", "apply_patch", "apply_diff", "insert_content"),
    *("search_and_replace", "search_replace", "edit", "edit_file", "fast_edit_file", "delete_file"),
)
# For the name under which a call is shown, the names under which the model may have made it.
_MODEL_NAMES: dict[str, tuple[str, ...]] = {
    "listFilesTopLevel": ("list_files",),
    "listFilesRecursive": ("list_files",),
    "readFile": ("read_file",),
    "listCodeDefinitionNames": ("list_code_definition_names",),
    "searchFiles": ("search_files",),
    "codebaseSearch": ("codebase_search",),
    "webFetch": ("web_fetch",),
    "webSearch": ("web_search",),
    "browser_action_launch": ("browser_action",),
    "browser_action": ("browser_action",),
    "command": ("execute_command",),
    "use_mcp_server": ("use_mcp_tool", "access_mcp_resource"),
    "newTask": ("new_task",),
    "use_subagents": ("use_subagents",),
    "updateTodoList": ("update_todo_list",),
}


def call_of(entry: Json, kind: str, key: str, index: int, results: Results) -> tuple[ToolCall, Result | None]:
    text = as_text(entry.get("text")) or ""
    if kind == "command":
        given: Json = {"command": text.removesuffix("REQ_APP")}  # a mark for "needs approval"
    else:
        given = dict(as_object(decoded_arguments(text))) or {"text": text}
    name = (kind == "tool" and as_text(given.pop("tool", None))) or kind
    action = TOOLS.action(name)
    tools = _WRITERS if action is Action.EDIT else _MODEL_NAMES.get(name, ())
    effects = Effects.NONE if action is Action.EDIT else TOOLS.effects(name, as_text(given.get("command")))
    subjects = (
        as_text(given.get(each)) for each in ("command", "regex", "path", "toolName", "query", "text")
    )
    summary = one_line(next(filter(None, subjects), ""))
    call = ToolCall(name, key, given, action=action, summary=summary, effects=effects)
    file = (as_text(given.get("path")) or "").replace("\\", "/").rpartition("/")[2]
    result = results.take(index, tools, file if action in (Action.EDIT, Action.READ) else "")
    if result is None:
        return call, None
    if result.failed:
        return replace(call, error=result.text, effects=Effects.NONE if result.denied else effects), result
    return replace(call, result=result.text), result
