"""Cursor's tools. The editor and the model have different names for each, so both get one here."""

import re

from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.commands import command_effects
from session_browser.readers.values import as_object, as_text
from session_browser.readers.vscode import path_of

_TOOLS = {
    ("Read", Action.READ): "ReadFile read_file read_file_v2",
    ("LS", Action.READ): "list_dir list_dir_v2",
    ("ReadLints", Action.READ): "read_lints",
    ("Grep", Action.SEARCH): "grep rg grep_search ripgrep_search ripgrep_raw_search",
    ("Glob", Action.SEARCH): "file_search glob_file_search",
    ("SemanticSearch", Action.SEARCH): "codebase_search semantic_search_full",
    ("Edit", Action.EDIT): "Write StrReplace MultiEdit ApplyPatch write search_replace apply_patch edit_file"
    " edit_file_v2 reapply",
    ("EditNotebook", Action.EDIT): "edit_notebook",
    ("Delete", Action.EDIT): "delete_file",
    ("Shell", Action.RUN): "Bash run_terminal_cmd run_terminal_command_v2",
    ("WebSearch", Action.WEB): "web_search",
    ("WebFetch", Action.WEB): "web_fetch",
    ("Task", Action.AGENT): "Subagent task task_v2",
    ("TodoWrite", Action.PLAN): "todo_write",
}
_KNOWN = {alias: tool for tool, aliases in _TOOLS.items() for alias in (tool[0], *aliases.split())}
_PATHS = ("path", "file_path", "relativeWorkspacePath", "target_file", "targetFile", "target_notebook")
_SUBJECTS = ("pattern", "glob_pattern", "globPattern", "query", "search_term", "url", "description")
_SECRET = re.compile("encryption_?key|(?:access|refresh)_?token", re.I)


def tool_call(
    name: object, arguments: object, result: object = None, error: str | None = None, *, refused: bool = False
) -> ToolCall:
    spelled = as_text(name) or "tool"
    common, action = _KNOWN.get(spelled, (spelled, Action.OTHER))
    given = as_object(arguments)
    command = as_text(given.get("command"))
    subject = next(filter(None, (as_text(given.get(each)) for each in _SUBJECTS)), None)
    if refused:
        effects = Effects.NONE
    elif action is Action.RUN and command:
        effects = command_effects(command)
    else:
        may_write = action in (Action.RUN, Action.AGENT) or "mcp" in common.lower()
        effects = Effects.UNRECORDED if may_write else Effects.NONE
    summary = one_line(command or subject or file_of(arguments) or "")
    return ToolCall(
        common, None, without_keys(arguments), without_keys(result), error, action, summary, effects
    )


def file_of(arguments: object) -> str | None:
    return next(filter(None, (path_of(as_object(arguments).get(name)) for name in _PATHS)), None)


def holds_key(text: str) -> bool:
    return _SECRET.search(text) is not None


def without_keys(value: object) -> object:
    if isinstance(value, dict):
        return {name: without_keys(each) for name, each in value.items() if not holds_key(name)}
    return [without_keys(each) for each in value] if isinstance(value, list) else value
