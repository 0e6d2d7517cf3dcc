"""What each of Claude Code's tools does."""

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.domain.text import count, one_line
from session_browser.readers.commands import command_effects
from session_browser.readers.values import as_object, as_text

_NAMES = {
    Action.READ: "Read NotebookRead ListMcpResourcesTool ReadMcpResourceTool",
    Action.SEARCH: "Glob Grep LS LSP ToolSearch",
    Action.EDIT: "Edit MultiEdit NotebookEdit Write",
    Action.RUN: "Bash PowerShell BashOutput KillBash KillShell",
    Action.WEB: "WebFetch WebSearch web_fetch web_search",
    Action.AGENT: "Agent Task SendMessage AgentOutputTool TaskOutput TaskStop",
    Action.PLAN: "EnterPlanMode ExitPlanMode TaskCreate TaskGet TaskList TaskUpdate TodoRead TodoWrite",
    Action.OTHER: "AskUserQuestion Skill SlashCommand",
}
_ACTIONS = {name: action for action, names in _NAMES.items() for name in names.split()}
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
_SUMMARY_ARGUMENTS = (
    *("command", "pattern", "query", "url", "subject", "description", "skill"),
    *_PATH_ARGUMENTS,
    *("status", "plan", "prompt", "bash_id", "shell_id", "task_id"),
)
LAUNCHERS = ("Agent", "Task")


def describe(name: str, call_id: str, arguments: object, workspace: str | None) -> ToolCall:
    """A call whose outcome is not known yet."""
    action = _ACTIONS.get(name, Action.OTHER)
    summary = _summary(arguments, workspace)
    return ToolCall(
        name, call_id, arguments, action=action, summary=summary, effects=_effects(name, arguments)
    )


def _effects(name: str, arguments: object) -> Effects:
    if name == "Bash" and (command := as_text(as_object(arguments).get("command"))) is not None:
        return command_effects(command)
    # An edit counts as unrecorded until its result says what became of it.
    if name in ("Bash", "PowerShell") or _ACTIONS.get(name) in (None, Action.EDIT):
        return Effects.UNRECORDED
    return Effects.NONE


def _summary(arguments: object, workspace: str | None) -> str:
    given = as_object(arguments)
    for name in _SUMMARY_ARGUMENTS:
        if text := as_text(given.get(name)):
            return one_line(paths.relative(text, workspace) if name in _PATH_ARGUMENTS else text)
    match given:
        case {"todos": list(todos)}:
            return count(len(todos), "to-do")
        case {"questions": [{"question": str(question)}, *_]}:
            return one_line(question)
        case _:
            return ""
