"""What aidaemon's tools do, and the changes that its file tools make."""

import re

from session_browser.domain import paths
from session_browser.domain.changes import Change, Kind
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_object, as_text, first_text

TOOLS = ToolTable(
    {
        Action.READ: "read_file",
        Action.SEARCH: "search_files",
        Action.EDIT: "write_file edit_file",
        Action.RUN: "terminal run_command",
        Action.WEB: "web_search web_fetch http_request browser",
        Action.AGENT: "spawn_agent cli_agent",
        Action.OTHER: "system_info remember_fact manage_memories project_inspect git_info",
    },
    may_write="spawn_agent cli_agent",
)
_PATH = ("path", "file_path", "file", "filename")
_ENVELOPE = re.compile(r"\A\s*\[UNTRUSTED EXTERNAL DATA[^\n]*\n")
_REPLACED = re.compile(r"replaced (\d{1,9}) occurrence")
_NUMBERED = re.compile(r"^ *(\d{1,9}) \| (.*)$", re.M)


def describe(name: str, call_id: str | None, raw_arguments: object) -> ToolCall:
    arguments = decoded_arguments(raw_arguments)
    action, fields = TOOLS.action(name), as_object(arguments)
    effects = TOOLS.effects(name, first_text(fields, "command") or None)
    if action is Action.EDIT:
        effects = Effects.NONE  # its change is stored when its result arrives
    summary = one_line(first_text(fields, "command", *_PATH, "query", "url") or "")
    return ToolCall(name, call_id, arguments, action=action, summary=summary, effects=effects)


def report(result: object) -> str:
    """A tool's own first line, without the warning that the daemon wraps it in for the model."""
    return _ENVELOPE.sub("", as_text(result) or "").lstrip().partition("\n")[0]


def change_of(call: ToolCall, files: FileTools) -> Change | None:
    """What a call that succeeded did to a file."""
    arguments, said = as_object(call.arguments), report(call.result)
    if not (path := first_text(arguments, *_PATH)):
        return None
    # The daemon's home is not recorded. Left relative, the path would name a file in the project.
    path = paths.absolute(f"/{path}" if path.startswith("~/") else path, None)
    content = first_text(arguments, "content", "data", "text")
    match call.name:
        case "write_file" if said.startswith("Created"):
            return files.create(path, content)
        case "write_file" if arguments.get("mode") == "append" or said.startswith("Appended"):
            return files.append(path, content)
        case "write_file":
            return files.overwrite(path, content)
        case "edit_file":
            return _replacement(path, arguments, said, files)
        case "read_file":
            files.show(path, _lines_read(as_text(call.result) or ""))
    return None


def _replacement(path: str, arguments: Json, said: str, files: FileTools) -> Change:
    counted = _REPLACED.search(said)
    if arguments.get("replace_all") and not counted:
        files.overwrite(path, None)
        return Change(path, Kind.EDIT)
    return files.replace(
        path,
        first_text(arguments, "old_text", "old_string", "search", "find"),
        first_text(arguments, "new_text", "new_string", "replace", "replacement"),
        matches=int(counted[1]) if counted else 1,  # the tool refuses a text that is there twice
        normalised="newline-normalized" in said,
    )


def _lines_read(output: str) -> str:
    """The numbered lines of an output, unless the daemon left some out or masked them."""
    found = _NUMBERED.findall(output)
    unbroken = all(int(number) == int(found[0][0]) + index for index, (number, _) in enumerate(found))
    return "".join(f"{line}\n" for _, line in found) if unbroken and "[REDACTED" not in output else ""
