"""What each of Gemini CLI's tools does, and what became of a call."""

import re

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import count, one_line
from session_browser.readers.gemini_cli import content
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_object, as_text

TOOLS = ToolTable(
    {
        Action.READ: "read_file read_many_files read_mcp_resource get_internal_docs read_background_output",
        Action.SEARCH: "glob grep_search search_file_content list_directory list_mcp_resources",
        Action.EDIT: "replace write_file",
        Action.RUN: "run_shell_command",
        Action.WEB: "google_web_search web_fetch",
        Action.AGENT: "invoke_agent delegate_to_agent generalist codebase_investigator cli_help",
        Action.PLAN: "write_todos enter_plan_mode exit_plan_mode update_topic tracker_create_task "
        "tracker_update_task tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize",
        Action.OTHER: "ask_user activate_skill complete_task save_memory list_background_processes",
    },
    may_write="invoke_agent delegate_to_agent generalist",  # until the outcome names the subagent's session
)
_READING_AGENTS = ("codebase_investigator", "cli_help")
PATH_ARGUMENTS = ("file_path", "absolute_path", "dir_path", "path")
_SUMMARY_ARGUMENTS = (
    "command",
    "pattern",
    "query",
    *PATH_ARGUMENTS,
    "prompt",
    "objective",
    "title",
    "name",
    "fact",
)
_EXIT_CODE = re.compile(
    r"^Exit Code: (-?[1-9]\d*)\n(?:(?:Signal|Background PIDs|Process Group PGID): .*\n?)+\Z", re.M
)
_NEVER_RAN = re.compile(r"User (?:denied|did not allow)|denied by policy|Tool execution blocked")


def describe(call: Json, workspace: str | None) -> ToolCall:
    """A call whose outcome is not known yet."""
    name, arguments = as_text(call.get("name")) or "unknown", call.get("args")
    action, given = TOOLS.action(name), as_object(arguments)
    agent = as_text(given.get("agent_name")) if action is Action.AGENT else None
    effects = TOOLS.effects(
        agent if agent in _READING_AGENTS else name, as_text(given.get("command")) or None
    )
    summary, identifier = _summary(given, workspace), as_text(call.get("id"))
    return ToolCall(name, identifier, arguments, action=action, summary=summary, effects=effects)


def with_outcome(tool: ToolCall, call: Json) -> ToolCall:
    status, parts = call.get("status"), content.parts_of(call.get("result"))
    # One call's result can hold the responses of its whole batch.
    responses = content.members(parts, "functionResponse")
    own = next((each for each in responses if each.get("id") == tool.id), responses[0] if responses else None)
    output, error = content.outcome(own) if own else ("\n".join(content.texts(parts)) or None, None)
    shown = as_text(call.get("resultDisplay"))
    if status in ("error", "cancelled") or error:
        error = error or output or shown or ("Cancelled" if status == "cancelled" else "Failed")
        untouched = tool.action is Action.EDIT or _NEVER_RAN.search(error, 0, 200)
        return replace(tool, error=error, effects=Effects.NONE if untouched else tool.effects)
    if status != "success" and (status is not None or output is None):
        return tool
    code = _EXIT_CODE.search(output[-500:]) if output and tool.action is Action.RUN else None
    return replace(tool, result=output or shown or "", error=f"Exit code {code[1]}" if code else None)


def _summary(given: Json, workspace: str | None) -> str:
    for name in _SUMMARY_ARGUMENTS:
        if text := as_text(given.get(name)):
            return one_line(paths.relative(text, workspace) if name in PATH_ARGUMENTS else text)
    return count(len(todos), "to-do") if isinstance(todos := given.get("todos"), list) else ""
