"""What the tools of well-known agents do. The format itself knows nothing of files or of failure."""

import re

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.apply_patch import parse_patch
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_list, as_object, as_text, first_text

TOOLS = ToolTable(
    {
        Action.EDIT: "str_replace_editor str_replace_based_edit_tool file_editor edit multiedit edit_file "
        "replace write write_file apply_patch",
        Action.RUN: "bash bash_command execute_bash exec_command shell shell_command run_shell_command"
        " terminal",
        Action.READ: "read read_file view",
        Action.SEARCH: "grep glob ls list_dir list_directory search_file_content",
        Action.WEB: "webfetch websearch web_fetch web_search",
        Action.AGENT: "task agent spawn_agent",
        Action.PLAN: "todowrite update_plan task_tracker think finish mark_task_complete",
    },
    may_write="task agent spawn_agent",
)

_COMMAND, _PATH = ("command", "cmd", "keystrokes"), ("path", "file_path", "filePath")
_FAILED = re.compile(r"\s*(?:<tool_use_error>|\[?error\b|failed\b)", re.I)
_CREATED = re.compile(r"\s*(?:File created successfully|Successfully created)")
_CHANGED = re.compile(
    r"\s*(?:The file .* has been (?:edited|updated)"
    r"|Successfully (?:modified|overwrote)|Edit applied|Wrote file)"
)


def content_of(results: list[Json]) -> object:
    contents = [result.get("content") for result in results]
    pieces = [piece for each in contents if each is not None for piece in as_list(each) or [each]]
    texts = [as_text(piece if isinstance(piece, str) else as_object(piece).get("text")) for piece in pieces]
    return pieces if None in texts else "\n".join(filter(None, texts))


def describe(entry: Json, results: list[Json], call_id: str) -> ToolCall:
    name, arguments = as_text(entry.get("function_name")) or "tool", decoded_arguments(entry.get("arguments"))
    fields = as_object(arguments)
    action = TOOLS.action(name.lower())
    effects = TOOLS.effects(name.lower(), first_text(fields, *_COMMAND) or None)
    if any(result.get("subagent_trajectory_ref") for result in results):
        action, effects = Action.AGENT, Effects.NONE  # the subagent's own session has its edits
    elif action is Action.EDIT:
        effects = Effects.NONE  # until its result turns out to prove nothing
        if fields.get("command") == "view":
            action = Action.READ
    summary = one_line(first_text(fields, *_PATH, *_COMMAND, "pattern", "query", "url", "description") or "")
    call = ToolCall(name, call_id, arguments, action=action, summary=summary, effects=effects)
    if not results:
        return call
    content = content_of(results)
    flagged = any(as_object(each.get("extra")).get("is_error") is True for each in (entry, *results))
    failed = flagged or (action is Action.EDIT and _FAILED.match(json_text(content)))
    return replace(call, error=json_text(content)) if failed else replace(call, result=content)


def judged(call: ToolCall, found: list[Change]) -> ToolCall:
    """An edit that reported neither failure nor a success that we know may still have happened."""
    unclear = call.action is Action.EDIT and call.result is not None and not found
    return replace(call, effects=Effects.UNRECORDED) if unclear else call


def changes(call: ToolCall, files: FileTools) -> list[Change]:
    """Only a result that says so proves an edit."""
    given, output = as_object(call.arguments), as_text(call.result)
    if call.action is not Action.EDIT or not output:
        return []
    if call.name == "apply_patch":
        return _patched(first_text(given, "input", "patch") or as_text(call.arguments) or "", output, files)
    if not (path := first_text(given, *_PATH)):
        return []
    path, text = paths.absolute(path, None), first_text(given, "file_text", "content")
    if _CREATED.match(output):  # some versions of these tools say the same after an overwrite
        return [files.create(path, text, certain=False)]
    if not _CHANGED.match(output):
        return []
    old, new = (
        first_text(given, "old_str", "old_string", "oldString"),
        first_text(given, "new_str", "new_string", "newString"),
    )
    several = (
        given.get("replace_all") or given.get("replaceAll") or given.get("expected_replacements", 1) != 1
    )
    if old is None or several:
        return [files.overwrite(path, text)]
    return [files.replace(path, old, new or "", normalised=True)]


def _patched(patch: str, output: str, files: FileTools) -> list[Change]:
    try:
        found = [each.change() for each in parse_patch(patch)] if "Success. Updated" in output else []
    except ValueError:
        return []
    for change in found:
        files.delete(paths.absolute(change.old_path, None))  # what was seen of it no longer holds
    return found
