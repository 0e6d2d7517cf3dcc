"""Cursor's tools, and their changes: from the texts that it kept, or else from the model's request.

The editor and the model have different names for each tool, so both get one here.
"""

import re
from contextlib import suppress

from msgspec.structs import replace

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Doubt, Kind, Side
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.apply_patch import parse_patch, patch_paths
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import as_object, as_text
from session_browser.readers.vscode import doubts_about, editor_text, path_of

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


def change_between(path: str, before: str | None, after: str, *, created: bool) -> Change:
    """None is a text that was not kept."""
    if created and not before:
        return Change(path, Kind.CREATE, ABSENT, editor_text(after))
    if before is None:
        return Change(path, Kind.EDIT, UNKNOWN, editor_text(after))
    if not before:  # this is how Cursor records both an empty file and none
        return Change(path, Kind.CREATE, ABSENT, editor_text(after), doubts=(Doubt.OVERWRITE,))
    return Change(path, Kind.EDIT, editor_text(before), editor_text(after), doubts=doubts_about(before))


def deletion_of(path: str, content: str | None) -> Change:
    """An empty text is also what stands for a file too large or too odd to read."""
    lost = Side.of(content.encode()) if content and not doubts_about(content) else UNKNOWN
    return Change(path, Kind.DELETE, lost, ABSENT)


def requested_changes(call: ToolCall) -> list[Change]:
    """None of these has a file's earlier text or a line number, so a revert refuses it or warns."""
    if call.action is not Action.EDIT or call.failed:
        return []
    given, path = as_object(call.arguments), file_of(call.arguments)
    patch = as_text(call.arguments) or as_text(given.get("patch")) or as_text(given.get("input"))
    if patch and (named := patch_paths(patch)):
        with suppress(ValueError):
            return [file.change() for file in parse_patch(patch)]
        return [Change(each, Kind.EDIT) for each in named]
    if path is None:
        return []
    if call.name == "Delete":
        return [deletion_of(path, None)]
    if (text := as_text(given.get("contents"))) is not None:
        return [change_between(path, None, text, created=False)]
    if call.name != "Edit" or given.get("replace_all"):
        return [Change(path, Kind.EDIT)]
    change = FileTools().replace(path, given.get("old_string"), given.get("new_string"), normalised=True)
    return [replace(change, hunks=change.hunks or None)]
