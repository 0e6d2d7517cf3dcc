"""Makes tool calls of the entries that show one."""

from msgspec.structs import replace

from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.cline.task_results import Result, Results
from session_browser.readers.commands import command_effects
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_object, as_text

KINDS = ("tool", "command", "use_mcp_server", "browser_action_launch", "browser_action", "use_subagents")
_WRITERS = (
    *("write_to_file", "replace_in_file", "new_rule", "apply_patch", "apply_diff", "insert_content"),
    *("search_and_replace", "search_replace", "edit", "edit_file", "fast_edit_file", "delete_file"),
)
# The name under which a call is shown, and the names under which the model may have made it.
_TOOLS: dict[str, tuple[Action, tuple[str, ...]]] = {
    **dict.fromkeys(("editedExistingFile", "newFileCreated", "fileDeleted"), (Action.EDIT, _WRITERS)),
    **dict.fromkeys(
        ("appliedDiff", "searchAndReplace", "insertContent", "deleteFile"), (Action.EDIT, _WRITERS)
    ),
    **dict.fromkeys(("listFilesTopLevel", "listFilesRecursive"), (Action.SEARCH, ("list_files",))),
    "readFile": (Action.READ, ("read_file",)),
    "listCodeDefinitionNames": (Action.SEARCH, ("list_code_definition_names",)),
    "searchFiles": (Action.SEARCH, ("search_files",)),
    "codebaseSearch": (Action.SEARCH, ("codebase_search",)),
    "webFetch": (Action.WEB, ("web_fetch",)),
    "webSearch": (Action.WEB, ("web_search",)),
    "browser_action_launch": (Action.WEB, ("browser_action",)),
    "browser_action": (Action.WEB, ("browser_action",)),
    "command": (Action.RUN, ("execute_command",)),
    "use_mcp_server": (Action.OTHER, ("use_mcp_tool", "access_mcp_resource")),
    "newTask": (Action.AGENT, ("new_task",)),
    "use_subagents": (Action.AGENT, ("use_subagents",)),
    "updateTodoList": (Action.PLAN, ("update_todo_list",)),
}


def call_of(entry: Json, kind: str, key: str, index: int, results: Results) -> tuple[ToolCall, Result | None]:
    text = as_text(entry.get("text")) or ""
    if kind == "command":
        given: Json = {"command": text.removesuffix("REQ_APP")}  # a mark for "needs approval"
    else:
        given = dict(as_object(decoded_arguments(text))) or {"text": text}
    name = (kind == "tool" and as_text(given.pop("tool", None))) or kind
    action, tools = _TOOLS.get(name, (Action.OTHER, ()))
    effects = Effects.UNRECORDED if kind == "use_mcp_server" else Effects.NONE
    if action is Action.RUN:
        effects = command_effects(as_text(given.get("command")) or "")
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
