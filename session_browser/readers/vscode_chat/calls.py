"""The parts of a response, with the calls that the view showed joined to those that the model made.

The first have the order and the person's consent; the second have the arguments and results, and arrive only
when the request ends.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_list, as_object, as_text
from session_browser.readers.vscode import path_of

INVOCATIONS = ("toolInvocationSerialized", "toolInvocation")
EDITS = ("textEditGroup", "notebookEditGroup", "workspaceEdit")
# These only steer the view, or are shown through a call.
SILENT = (
    *INVOCATIONS,
    *EDITS,
    *("undoStop", "codeblockUri", "prepareToolInvocation", "clearToPreviousToolInvocation", "command"),
    *("progressMessage", "progressTask", "progressTaskSerialized", "mcpServersStarting", "multiDiffData"),
)
# The view's names for tools, where the model's are not just the same words with underscores.
_NAMES = {
    "edit_notebook": "edit_notebook_file",
    "fetch_web_page": "fetch_webpage",
    "find_files": "file_search",
    "find_text_in_files": "grep_search",
    "insert_edit": "insert_edit_into_file",
    "list_directory": "list_dir",
    "multi_replace_string": "multi_replace_string_in_file",
    "replace_string": "replace_string_in_file",
    "search_codebase": "semantic_search",
}
TOOLS = ToolTable(
    {
        Action.READ: "read_file list_dir get_errors get_changed_files get_terminal_output view_image",
        Action.SEARCH: "file_search grep_search semantic_search list_code_usages search_workspace_symbols",
        Action.EDIT: "edit create_file apply_patch insert_edit_into_file edit_notebook_file edit_files"
        " replace_string_in_file multi_replace_string_in_file",
        Action.RUN: "run_in_terminal send_to_terminal run_task create_and_run_task runTests"
        " run_notebook_cell run_vscode_command",
        Action.WEB: "fetch_webpage github_repo open_simple_browser",
        Action.AGENT: "runSubagent search_subagent",
        Action.PLAN: "manage_todo_list",
        Action.OTHER: "think ask_questions vscode_askQuestions create_directory get_task_output"
        " get_vscode_api get_search_view_results terminal_last_command terminal_selection test_failure",
    }
)
_REFUSALS = (0, 5)  # denied, skipped
_LINK = re.compile(r"\[[^\[\]]*\]\(([^()\s#]*)[^()\s]*\)")
_SUBJECTS = ("filePath", "path", "dirPath", "query", "description")


def response_parts(request: Json) -> list[Json]:
    response = request.get("response") or []
    listed = response if isinstance(response, list) else [response]
    return [part if isinstance(part, dict) else {"value": part} for part in listed]


def part_place(part: Json, index: int) -> str:
    """Names a call within its request, whether or not the request is finished."""
    return f"call:{as_text(part.get('toolCallId')) or index}"


def part_markdown(value: object) -> str:
    return as_text(value) or as_text(as_object(value).get("value")) or ""


def is_beside_edit(response: list[Json], index: int) -> bool:
    beside = response[max(index - 1, 0) : index + 2]
    return any(
        part.get("isEdit") or part.get("kind") in (*EDITS, *INVOCATIONS, "undoStop") for part in beside
    )


@dataclass
class Call:
    name: str
    shown: Json = field(default_factory=dict)
    arguments: object = None
    result: str | None = None
    certain: bool = False  # the arguments are known to be this call's, and not a neighbour's
    edited: bool | None = None  # None if no edit followed it, False if one never ended

    @property
    def given(self) -> Json:
        return as_object(self.arguments)

    @property
    def action(self) -> Action:
        return TOOLS.action(self.name)

    @property
    def refused(self) -> bool:
        consent = self.shown.get("isConfirmed")
        return consent is False or as_object(consent).get("type") in _REFUSALS

    def tool(self, key: str) -> ToolCall:
        data = as_object(self.shown.get("toolSpecificData"))
        command = _command(data) or as_text(self.given.get("command"))
        result, error = self._outcome(data)
        subject = next(filter(None, (as_text(self.given.get(name)) for name in _SUBJECTS)), None)
        summary = one_line(command or subject or self._said("invocationMessage"))
        arguments = self.arguments or data.get("rawInput") or ({"command": command} if command else None)
        return ToolCall(
            self.name, key, arguments, result, error, self.action, summary, self._effects(command)
        )

    def _said(self, name: str) -> str:
        return _LINK.sub(lambda link: path_of(link[1]) or link[1], part_markdown(self.shown.get(name)))

    def _outcome(self, data: Json) -> tuple[str | None, str | None]:
        if self.refused:
            return None, self.result or "Refused"
        if self.action is Action.EDIT and self.edited is not None:
            return (self.result or "") if self.edited else None, None
        result = self.result
        if result is None:
            result = as_text(as_object(data.get("terminalCommandOutput")).get("text"))
        failed = as_object(self.shown.get("resultDetails")).get("isError") or (result or "").startswith(
            "ERROR"
        )
        if failed or (self.action is Action.EDIT and result and "successfully" not in result):
            return None, result or "Failed"
        if result is None and self.action is not Action.EDIT:
            result = self._said("pastTenseMessage") or None
        return result, None

    def _effects(self, command: str | None) -> Effects:
        if self.refused:
            return Effects.NONE
        if self.action is Action.EDIT:
            succeeded_without_edits = not self.edited and "successfully" in (self.result or "")
            return Effects.UNRECORDED if succeeded_without_edits else Effects.NONE
        # The `command` of other tools is no shell line.
        return TOOLS.effects(self.name, command if command and self.name == "run_in_terminal" else None)


def joined_calls(response: list[Json], metadata: Json) -> dict[str, Call]:
    """A request's calls, by their places."""
    calls = {
        part_place(part, index): Call(_name(tool), part)
        for index, part in enumerate(response)
        if part.get("kind") in INVOCATIONS
        and not (tool := as_text(part.get("toolId")) or "tool").endswith("_internal")
    }
    # Older versions gave the two lists different ids, which leaves only the order among calls of one tool.
    waiting: dict[str, list[tuple[str, Call]]] = defaultdict(list)
    for place, made in _made(metadata):
        if shown := calls.get(place) or calls.get(place.partition("__vscode")[0]):
            shown.name, shown.arguments, shown.result, shown.certain = (
                made.name,
                made.arguments,
                made.result,
                True,
            )
        else:
            waiting[made.name].append((place, made))
    for name, unjoined in waiting.items():
        open_ = [c for c in calls.values() if c.name == name and not c.certain and not _is_delegated(c)]
        fitting = unjoined
        if len(fitting) > len(open_):  # a call with bad arguments is never shown
            fitting = [each for each in unjoined if not (each[1].result or "").startswith("ERROR")]
        for shown, (_, made) in zip(open_, fitting, strict=False):
            shown.arguments, shown.result, shown.certain = (
                made.arguments,
                made.result,
                len(open_) == len(fitting),
            )
        taken = {place for place, _ in fitting[: len(open_)]}
        calls |= {place: made for place, made in unjoined if place not in taken}
    return calls


def _is_delegated(call: Call) -> bool:
    return bool(call.shown.get("subAgentInvocationId") or call.shown.get("fromSubAgent"))


def _name(tool: str) -> str:
    if not tool.startswith("copilot_"):
        return tool
    name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", tool.removeprefix("copilot_"))
    return _NAMES.get(name, name)


def _made(metadata: Json) -> Iterator[tuple[str, Call]]:
    results = as_object(metadata.get("toolCallResults"))
    for number, each in enumerate(as_list(metadata.get("toolCallRounds"))):
        for index, call in enumerate(map(as_object, as_list(as_object(each).get("toolCalls")))):
            name = as_text(call.get("id")) or f"{number}.{index}"
            result = _result(results[name]) if name in results else None
            arguments = decoded_arguments(call.get("arguments"))
            yield f"call:{name}", Call(as_text(call.get("name")) or "tool", {}, arguments, result)


def _result(result: object) -> str:
    """A result is text, or the tree from which the prompt's text was rendered."""
    pieces: list[str] = []
    pending = [as_object(each).get("value") for each in reversed(as_list(as_object(result).get("content")))]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            node = {"text": node, "lineBreakBefore": True}
        node = as_object(node)
        if text := as_text(node.get("text")):
            needs_break = node.get("lineBreakBefore") and pieces and not pieces[-1].endswith("\n")
            pieces.append(f"\n{text}" if needs_break else text)
        pending += reversed([node["node"]] if "node" in node else as_list(node.get("children")))
    return "".join(pieces)


def _command(data: Json) -> str | None:
    """The command that ran, which the person may have changed first."""
    line = as_object(data.get("commandLine"))
    forms = (line.get("userEdited"), line.get("toolEdited"), line.get("original"), data.get("command"))
    return next(filter(None, map(json_text, forms)), None)
