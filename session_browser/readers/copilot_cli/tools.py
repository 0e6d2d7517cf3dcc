"""What each tool does, under the command line's names and under VS Code's."""

from session_browser.domain.messages import Action, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.apply_patch import patch_paths
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import as_object, as_text

TOOLS = ToolTable(
    {
        Action.READ: "view read_file list_dir read_bash read_powershell get_terminal_output get_errors",
        Action.SEARCH: "grep rg glob file_search grep_search semantic_search list_code_usages",
        Action.EDIT: "create edit str_replace insert apply_patch create_file replace_string_in_file"
        " multi_replace_string_in_file insert_edit_into_file edit_notebook_file",
        Action.RUN: "bash powershell shell local_shell write_bash write_powershell run_in_terminal run_task"
        " create_and_run_task run_notebook_cell runTests",
        Action.WEB: "web_fetch web_search fetch_webpage",
        Action.AGENT: "task read_agent write_agent runSubagent",
        Action.PLAN: "sql update_todo report_intent exit_plan_mode manage_todo_list",
        Action.OTHER: "ask_user think task_complete skill list_bash stop_bash list_powershell stop_powershell"
        " list_agents store_memory fetch_copilot_cli_documentation create_directory",
    }
)
_SUBJECTS = ("pattern", "path", "filePath", "url", "description", "intent", "query", "explanation")


def operation(tool: ToolCall) -> str:
    """Early versions had one tool for files, with the operation among its arguments."""
    if tool.name == "str_replace_editor":
        return as_text(as_object(tool.arguments).get("command")) or tool.name
    return tool.name


def command_of(tool: ToolCall) -> str:
    given = as_object(tool.arguments)
    return as_text(given.get("command")) or as_text(given.get("input")) or ""


def patch_of(tool: ToolCall) -> str:
    given = as_object(tool.arguments)
    return as_text(tool.arguments) or as_text(given.get("input")) or as_text(given.get("patch")) or ""


def described(name: str, call_id: str | None, arguments: object) -> ToolCall:
    tool = ToolCall(name, call_id, decoded_arguments(arguments))
    tool.action = TOOLS.action(operation(tool))
    given = as_object(tool.arguments)
    subject = next((text for key in _SUBJECTS if (text := as_text(given.get(key)))), "")
    if tool.action is not Action.EDIT:  # an edit is stored when its result arrives
        # What is typed into a running program may mean anything.
        command = None if name.startswith("write_") else as_text(given.get("command"))
        tool.effects = TOOLS.effects(operation(tool), command)
    if tool.action is Action.RUN:
        subject = command_of(tool) or subject
    elif name == "apply_patch":
        subject = ", ".join(patch_paths(patch_of(tool)))
    tool.summary = one_line(subject)
    return tool
