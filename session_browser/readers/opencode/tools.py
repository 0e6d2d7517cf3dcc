"""A tool part, which holds both the call and its outcome."""

import re

from session_browser.domain import messages, paths
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.opencode.content import attachment
from session_browser.readers.opencode.storage import Part, time_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import as_list, as_object, as_text

TOOLS = ToolTable(
    {
        Action.EDIT: "edit multiedit write apply_patch patch",
        Action.READ: "read skill",
        Action.SEARCH: "glob grep list lsp",
        Action.WEB: "webfetch websearch codesearch",
        Action.PLAN: "todowrite todoread plan_enter plan_exit",
        Action.RUN: "bash shell",
        Action.AGENT: "task",
        Action.OTHER: "question invalid batch",  # a batch's calls have parts of their own
    }
)
_SUBJECTS = ("command", "filePath", "pattern", "url", "query", "description", "path", "name")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)", re.MULTILINE)
_REFUSALS = ("The user rejected permission", "The user has specified a rule")


class Call:
    def __init__(self, part: Part, time: int | None) -> None:
        self.key, self._id = part.id, as_text(part.data.get("callID"))
        self.name = as_text(part.data.get("tool")) or "tool"
        self.action = TOOLS.action(self.name)
        self._state = state = as_object(part.data.get("state"))
        self.input, self.metadata = as_object(state.get("input")), as_object(state.get("metadata"))
        self.succeeded, self.failed = state.get("status") == "completed", state.get("status") == "error"
        self.start, self.end = time_of(state, "start") or time, time_of(state, "end")

    @property
    def child(self) -> str | None:
        return as_text(self.metadata.get("sessionId")) if self.action is Action.AGENT else None

    @property
    def may_write(self) -> bool:
        """Whether it may have changed files that it does not name: a command, or a tool we do not know."""
        refused = (as_text(self._state.get("error")) or "").startswith(_REFUSALS)
        if refused or self.action is Action.EDIT or self._state.get("status") == "pending":
            return False
        return TOOLS.effects(self.name, as_text(self.input.get("command"))) is not Effects.NONE

    @property
    def named_files(self) -> list[str]:
        if self.action is not Action.EDIT:
            return []
        path = as_text(self.input.get("filePath"))
        return [path] if path else _PATCHED_FILE.findall(as_text(self.input.get("patchText")) or "")

    @property
    def garbled_file(self) -> str | None:
        """The file that it read, if that had bytes that are not UTF-8."""
        garbled = self.name == "read" and "\ufffd" in (as_text(self._state.get("output")) or "")
        return as_text(self.input.get("filePath")) if garbled else None

    def shown(self, watched: bool, workspace: str | None) -> list[messages.Part]:
        state, began = self._state, time_of(self._state, "start")
        call = ToolCall(
            self.name, self._id, state.get("input"), action=self.action, summary=self._summary(workspace)
        )
        if self.succeeded:
            call.result = "" if state.get("output") is None else state["output"]
        elif self.failed:
            call.error = json_text(state.get("error")) or "Failed"
        if self.may_write:
            call.effects = Effects.WATCHED if watched else Effects.UNRECORDED
        if began and self.end and self.end >= began:
            call.duration_ms = self.end - began
        return [call, *(attachment(Part("", as_object(each))) for each in as_list(state.get("attachments")))]

    def _summary(self, workspace: str | None) -> str:
        subjects = (as_text(self.input.get(name)) for name in _SUBJECTS)
        subject = next(filter(None, subjects), None) or ", ".join(self.named_files)
        if self.action is not Action.RUN and paths.is_absolute(subject):
            subject = paths.relative(subject, workspace)
        return one_line(subject or as_text(self._state.get("title")) or "")
