"""What each of Codex's tools does, in the words that hold for every agent."""

from collections.abc import Iterable

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import count, one_line
from session_browser.readers.apply_patch import patch_in_command, patch_paths
from session_browser.readers.codex.shell import command_text
from session_browser.readers.codex.state import Call
from session_browser.readers.codex.thread import Thread
from session_browser.readers.commands import command_effects
from session_browser.readers.values import as_list, as_object, as_text

_SHELLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
WITH_HEADING = (*_SHELLS, "apply_patch", "write_stdin", "exec", "wait")
# Tools that change no file themselves. A subagent's edits are in its own session.
_HARMLESS = {
    "read_file": Action.READ,
    "view_image": Action.READ,
    "list_dir": Action.READ,
    "read_mcp_resource": Action.READ,
    "list_mcp_resources": Action.SEARCH,
    "list_mcp_resource_templates": Action.SEARCH,
    "grep_files": Action.SEARCH,
    "tool_search": Action.SEARCH,
    "web_search": Action.WEB,
    "update_plan": Action.PLAN,
    "spawn_agent": Action.AGENT,
    "send_input": Action.AGENT,
    "send_message": Action.AGENT,
    "followup_task": Action.AGENT,
    "resume_agent": Action.AGENT,
    "wait_agent": Action.AGENT,
    "list_agents": Action.AGENT,
    "close_agent": Action.AGENT,
    "wait": Action.OTHER,
    "request_user_input": Action.OTHER,
}
_TELLING = ("task_name", "query", "pattern", "url", "path", "file_path", "dir_path", "message", "title")


def new_call(thread: Thread, name: str, identifier: str | None, arguments: object) -> Call:
    state = thread.state
    tool = ToolCall(name, identifier, arguments, effects=Effects.UNRECORDED)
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
        tool.action, tool.summary = Action.RUN, one_line(typed) if typed else "wait for output"
        tool.effects = Effects.UNRECORDED if typed else Effects.NONE
    else:
        if name in _HARMLESS:
            tool.action, tool.effects = _HARMLESS[name], Effects.NONE
        steps = as_list(named.get("plan"))
        telling = next((text for field in _TELLING if (text := as_text(named.get(field)))), "")
        tool.summary = count(len(steps), "step") if steps else one_line(telling)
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
        call.tool.action, call.tool.summary = Action.RUN, one_line(text)
        call.tool.effects = command_effects(text)
