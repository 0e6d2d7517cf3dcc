"""What each of Codex's tools does, in the words that hold for every agent."""

from collections.abc import Iterable

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import count, one_line
from session_browser.readers.apply_patch import patch_in_command, patch_paths
from session_browser.readers.codex.shell import command_text
from session_browser.readers.codex.state import Call
from session_browser.readers.codex.thread import Thread
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import as_list, as_object, as_text

_SHELLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
WITH_HEADING = (*_SHELLS, "apply_patch", "write_stdin", "exec", "wait")
TOOLS = ToolTable(
    {
        Action.READ: "read_file view_image list_dir read_mcp_resource",
        Action.SEARCH: "list_mcp_resources list_mcp_resource_templates grep_files tool_search",
        Action.EDIT: "apply_patch",
        Action.RUN: " ".join((*_SHELLS, "write_stdin")),
        Action.WEB: "web_search",
        Action.PLAN: "update_plan",
        Action.AGENT: "spawn_agent send_input send_message followup_task resume_agent wait_agent list_agents"
        " close_agent",
        Action.OTHER: "wait request_user_input exec",
    },
    may_write="exec",
)
_SUMMARY_ARGUMENTS = (
    "task_name",
    "query",
    "pattern",
    "url",
    "path",
    "file_path",
    "dir_path",
    "message",
    "title",
)


def new_call(thread: Thread, name: str, identifier: str | None, arguments: object) -> Call:
    state = thread.state
    tool = ToolCall(name, identifier, arguments, action=TOOLS.action(name), effects=TOOLS.effects(name))
    call = Call(thread.key, state.turn, thread.time, tool, state.cwd, repaired=thread.line.repaired)
    named = as_object(arguments)
    if name in _SHELLS:
        _describe_command(call, as_text(named.get("workdir")), named.get("cmd", named.get("command")))
    elif name == "apply_patch":
        call.patch = as_text(arguments) or as_text(named.get("input")) or as_text(named.get("patch")) or ""
    elif name == "exec" and isinstance(arguments, str):
        call.script, tool.summary = True, one_line(arguments)
    elif name == "write_stdin":
        typed = as_text(named.get("chars"))
        tool.summary = one_line(typed) if typed else "wait for output"
        if not typed:
            tool.effects = Effects.NONE
    else:
        steps = as_list(named.get("plan"))
        subject = next((text for field in _SUMMARY_ARGUMENTS if (text := as_text(named.get(field)))), "")
        tool.summary = count(len(steps), "step") if steps else one_line(subject)
    if call.patch is not None:
        describe_edit(thread, tool, (paths.absolute(path, call.cwd) for path in patch_paths(call.patch)))
    return call


def describe_edit(thread: Thread, tool: ToolCall, files: Iterable[str]) -> None:
    tool.action = Action.EDIT
    tool.summary = one_line(", ".join(paths.relative(path, thread.state.header.cwd) for path in files))


def _describe_command(call: Call, workdir: str | None, command: object) -> None:
    if workdir:
        call.cwd = paths.absolute(workdir, call.cwd)
    text = command_text(command) or ""
    words = as_list(command)
    if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
        call.patch = str(words[1])
    elif found := patch_in_command(text):
        call.cwd, call.patch = paths.absolute(found[0], call.cwd), found[1]
    else:
        call.command = text
        call.tool.summary, call.tool.effects = one_line(text), TOOLS.effects(call.tool.name, text)
