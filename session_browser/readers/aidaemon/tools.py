"""What aidaemon's tools do, and the changes that its file tools make."""

import re

from session_browser.domain import paths
from session_browser.domain.changes import Change, Kind
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.commands import command_effects
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_object, as_text, first_text

_ACTIONS = {
    "read_file": Action.READ,
    "search_files": Action.SEARCH,
    "write_file": Action.EDIT,
    "edit_file": Action.EDIT,
    "terminal": Action.RUN,
    "run_command": Action.RUN,
    "web_search": Action.WEB,
    "web_fetch": Action.WEB,
    "http_request": Action.WEB,
    "browser": Action.WEB,
    "spawn_agent": Action.AGENT,
    "cli_agent": Action.AGENT,
}
_PATH = ("path", "file_path", "file", "filename")
_ENVELOPE = re.compile(r"\A\s*\[UNTRUSTED EXTERNAL DATA[^\n]*\n")
_REPLACED = re.compile(r"replaced (\d{1,9}) occurrence")
_NUMBERED = re.compile(r"^ *(\d{1,9}) \| (.*)$", re.M)


def describe(name: str, call_id: str | None, given: object) -> ToolCall:
    arguments = decoded_arguments(given)
    action, fields = _ACTIONS.get(name, Action.OTHER), as_object(arguments)
    effects = Effects.UNRECORDED if action in (Action.RUN, Action.AGENT) else Effects.NONE
    if action is Action.RUN and (command := first_text(fields, "command")):
        effects = command_effects(command)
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
