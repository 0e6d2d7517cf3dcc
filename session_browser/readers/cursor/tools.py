"""Cursor's tools. The editor and the model have different names for each, so both get one here."""

import re

from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import as_object, as_text
from session_browser.readers.vscode import path_of

TOOLS = ToolTable(
    {
        Action.READ: "Read LS ReadLints",
        Action.SEARCH: "Grep Glob SemanticSearch",
        Action.EDIT: "Edit EditNotebook Delete",
        Action.RUN: "Shell",
        Action.WEB: "WebSearch WebFetch",
        Action.AGENT: "Task",
        Action.PLAN: "TodoWrite",
        Action.OTHER: "AskQuestion ask_question CreatePlan create_plan SwitchMode switch_mode fetch_rules",
    },
    may_write="Task",
)
_ALIASES = {
    "Read": "ReadFile read_file read_file_v2",
    "LS": "list_dir list_dir_v2",
    "ReadLints": "read_lints",
    "Grep": "grep rg grep_search ripgrep_search ripgrep_raw_search",
    "Glob": "file_search glob_file_search",
    "SemanticSearch": "codebase_search semantic_search_full",
    "Edit": "Write StrReplace MultiEdit ApplyPatch write search_replace apply_patch edit_file edit_file_v2"
    " reapply",
    "EditNotebook": "edit_notebook",
    "Delete": "delete_file",
    "Shell": "Bash run_terminal_cmd run_terminal_command_v2",
    "WebSearch": "web_search",
    "WebFetch": "web_fetch",
    "Task": "Subagent task task_v2",
    "TodoWrite": "todo_write",
}
_COMMON_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_PATHS = ("path", "file_path", "relativeWorkspacePath", "target_file", "targetFile", "target_notebook")
_SUBJECTS = ("pattern", "glob_pattern", "globPattern", "query", "search_term", "url", "description")
_SECRET = re.compile("encryption_?key|(?:access|refresh)_?token", re.I)


def tool_call(
    name: object, arguments: object, result: object = None, error: str | None = None, *, refused: bool = False
) -> ToolCall:
    tool = as_text(name) or "tool"
    tool = _COMMON_NAMES.get(tool, tool)
    action, fields = TOOLS.action(tool), as_object(arguments)
    command = as_text(fields.get("command")) or None
    subject = next(filter(None, (as_text(fields.get(each)) for each in _SUBJECTS)), None)
    summary = one_line(command or subject or file_of(arguments) or "")
    # An edit's changes are stored with it, or else it is left unfinished, which a revert warns of.
    effects = Effects.NONE if refused or action is Action.EDIT else TOOLS.effects(tool, command)
    return ToolCall(
        tool, None, without_keys(arguments), without_keys(result), error, action, summary, effects
    )


def file_of(arguments: object) -> str | None:
    return next(filter(None, (path_of(as_object(arguments).get(name)) for name in _PATHS)), None)


def holds_key(text: str) -> bool:
    return _SECRET.search(text) is not None


def without_keys(value: object) -> object:
    if isinstance(value, dict):
        return {name: without_keys(each) for name, each in value.items() if not holds_key(name)}
    return [without_keys(each) for each in value] if isinstance(value, list) else value
