"""What echo-agent's built-in tools do, and the changes that its file tools make."""

import re

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import as_object, as_text

TOOLS = ToolTable(
    {
        Action.READ: "read_file",
        Action.SEARCH: "list_dir",
        Action.EDIT: "create_file write_file append_file update_file edit_file move_file delete_file",
        Action.RUN: "shell",
        Action.WEB: "web_search web_fetch",
        Action.AGENT: "agent_tool",
        Action.OTHER: "final_answer think plan remember recall forget human_in_loop",
    },
    may_write="agent_tool",
)
_SUBJECTS = ("command", "path", "old_path", "query", "url")
_SUCCEEDED = re.compile(r"(?<![不未])成功|\bsuccess", re.I)
_FAILED = re.compile(
    "失败|错误|拒绝|超时|不存在|已存在|不是文件|未找到"
    r"|\b(?:error|fail(?:ed|ure)|denied|rejected|timed out|not found|not exist|already exists|not a file)\b",
    re.I,
)
_PATH_WORD = re.compile(r"[!-~]*[/\\][!-~]*")


def describe(entry: object) -> ToolCall:
    fields = as_object(entry)
    function = as_object(fields.get("function")) or fields
    name, arguments = as_text(function.get("name")) or "tool", decoded_arguments(function.get("arguments"))
    action, values = TOOLS.action(name), as_object(arguments)
    effects = TOOLS.effects(name, as_text(values.get("command")) or None)
    if action is Action.EDIT:
        effects = Effects.NONE  # its change is stored when its result arrives
    summary = one_line(next(filter(None, (as_text(values.get(each)) for each in _SUBJECTS)), ""))
    call_id = as_text(fields.get("id"))
    return ToolCall(name, call_id, arguments, action=action, summary=summary, effects=effects)


def _report(call: ToolCall, output: str) -> str:
    """The first line of an output without the files it names, which may be called `error.log`."""
    line = _PATH_WORD.sub(" ", output.lstrip().partition("\n")[0][:1000])
    for name in ("path", "old_path", "new_path"):
        if path := as_text(as_object(call.arguments).get(name)):
            line = re.sub(rf"(?<![A-Za-z]){re.escape(path)}(?![A-Za-z])", " ", line)
    return line


def finished(call: ToolCall, output: str) -> ToolCall:
    """No flag is stored, so a file tool has failed if it says so, in either of the agent's languages."""
    failed = call.action is Action.EDIT and _FAILED.search(_report(call, output))
    return replace(call, error=output) if failed else replace(call, result=output)


def change_of(call: ToolCall, files: FileTools) -> Change | None:
    """What a call that reported no failure did to a file."""
    arguments, output = as_object(call.arguments), as_text(call.result) or ""
    path, origin, target = (
        paths.absolute(given, None) if (given := as_text(arguments.get(name))) else None
        for name in ("path", "old_path", "new_path")
    )
    if call.name == "move_file" and origin and target and origin != target:
        return files.move(origin, target)
    if path is None:
        return None
    match call.name:
        case "create_file":  # it fails on a file that exists, perhaps in words that we do not know
            return files.create(path, "", certain=bool(_SUCCEEDED.search(_report(call, output))))
        case "write_file":
            return files.overwrite(path, arguments.get("content"))
        case "append_file":
            return files.append(path, arguments.get("content"))
        case "update_file":
            return files.replace(path, arguments.get("old_content"), arguments.get("new_content"))
        case "edit_file":  # a later tool: only that it changed the file is known
            return files.overwrite(path, None)
        case "delete_file":
            return files.delete(path)
        case "read_file" if len(arguments) == 1:
            files.show(path, output)
    return None
