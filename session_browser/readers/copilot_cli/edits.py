"""What each tool does, and what a file tool's own record tells. Backups improve on that later."""

from collections.abc import Iterator

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Content, Doubt, Kind, Side
from session_browser.domain.messages import Action, ToolCall
from session_browser.domain.text import one_line
from session_browser.readers.apply_patch import FilePatch, parse_patch, patch_paths
from session_browser.readers.copilot_cli import display, layout
from session_browser.readers.copilot_cli.state import MAIN, State, Write
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_list, as_object, as_text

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
Edit = tuple[Change, Write]


def operation_of(tool: ToolCall) -> str:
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


def tool_call(name: str, call_id: str | None, arguments: object) -> ToolCall:
    tool = ToolCall(name, call_id, decoded_arguments(arguments))
    tool.action = TOOLS.action(operation_of(tool))
    given = as_object(tool.arguments)
    subject = next((text for key in _SUBJECTS if (text := as_text(given.get(key)))), "")
    if tool.action is not Action.EDIT:  # an edit is stored when its result arrives
        # What is typed into a running program may mean anything.
        command = None if name.startswith("write_") else as_text(given.get("command"))
        tool.effects = TOOLS.effects(operation_of(tool), command)
    if tool.action is Action.RUN:
        subject = command_of(tool) or subject
    elif name == "apply_patch":
        subject = ", ".join(patch_paths(patch_of(tool)))
    tool.summary = one_line(subject)
    return tool


def writes_of(tool: ToolCall, outcome: Json, state: State) -> list[Edit]:
    """One for each file."""
    shown = display.Display(as_text(as_object(outcome.get("result")).get("detailedContent")) or "")
    found: dict[str, Edit] = {}
    for change, write in _requested(tool, state) if tool.action is Action.EDIT else ():
        write.pieces = shown.of(write.path) if write.kind is not Kind.CREATE else None
        change = _as_shown(change, write.pieces) if write.pieces else change
        if write.path in state.misread and Doubt.ENCODING not in change.doubts:
            change = replace(change, doubts=(*change.doubts, Doubt.ENCODING))
        found[write.path] = _after(found[write.path][0], change) if write.path in found else (change, write)
    named = {*found, *(write.source for _, write in found.values())}
    for entry in map(as_object, as_list(outcome.get("fileEdits"))):
        if (name := as_text(entry.get("path"))) and (path := paths.absolute(name, state.folder)) not in named:
            found[path] = _listed(path, entry.get("kind"))
    own = f"/{layout.SESSIONS}/{state.threads[MAIN].session}/"  # where the agent keeps its plan
    return [edit for path, edit in found.items() if own not in path]


def _requested(tool: ToolCall, state: State) -> Iterator[Edit]:
    if tool.name == "apply_patch":
        try:
            files = parse_patch(patch_of(tool))
        except ValueError:
            files = []
            for name in patch_paths(patch_of(tool)):
                yield _listed(paths.absolute(name, state.folder), None)
        yield from (_patched(file, state) for file in files)
        return
    given = as_object(tool.arguments)
    for each in map(as_object, as_list(given.get("replacements")) or [given]):
        if not (target := as_text(each.get("path")) or as_text(each.get("filePath"))):
            continue
        path = paths.absolute(target, state.folder)
        if operation_of(tool) in ("create", "create_file"):
            text = as_text(each.get("file_text", each.get("content")))
            # The command line refuses to overwrite, whereas the editor's log does not show what it found.
            yield FileTools().create(path, text, certain=not state.editor), Write(path, Kind.CREATE, text)
        else:
            old = as_text(each.get("old_str", each.get("oldString")))
            new = as_text(each.get("new_str", each.get("newString", "")))
            yield FileTools().replace(path, old, new, normalised=True), Write(path, Kind.EDIT, new, old)


def _patched(file: FilePatch, state: State) -> Edit:
    file.path = paths.absolute(file.path, state.folder)
    file.move_to = file.move_to and paths.absolute(file.move_to, state.folder)
    change = file.change()
    if change.kind is not Kind.CREATE:
        return change, Write(change.path, change.kind, source=change.original_path)
    text = file.content.decode()
    after = UNKNOWN if "\ufffd" in text else change.after
    change = replace(change, after=after, doubts=change.doubts if state.editor else ())
    return change, Write(change.path, Kind.CREATE, text)


def _as_shown(change: Change, pieces: list[display.Piece]) -> Change:
    lossy = any("\ufffd" in line for piece in pieces for line in piece.lines)
    change = replace(change, doubts=change.doubts + (Doubt.ENCODING,) * lossy)
    if change.kind is not Kind.DELETE:
        return replace(change, hunks=display.hunks(pieces), normalised=True)
    if lossy or len(pieces) > 1:
        return change
    return replace(change, before=Side(Content.TEXT, "".join(f"{line}\n" for line in pieces[0].old).encode()))


def _after(first: Change, second: Change) -> Edit:
    """Two changes that one call made to the same file."""
    if first.kind is second.kind is Kind.EDIT and first.hunks is not None and second.hunks is not None:
        return replace(first, hunks=first.hunks + second.hunks), Write(first.path, Kind.EDIT)
    return _listed(first.path, None)


def _listed(path: str, kind: object) -> Edit:
    if kind == "create":
        return Change(path, Kind.CREATE, ABSENT, UNKNOWN), Write(path, Kind.CREATE)
    if kind == "delete":
        return Change(path, Kind.DELETE, UNKNOWN, ABSENT), Write(path, Kind.DELETE)
    return Change(path, Kind.EDIT), Write(path, Kind.EDIT)
