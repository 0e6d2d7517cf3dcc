"""The parts of a message: prompts, attachments and tool calls, and the steps that OpenCode snapshots."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from session_browser.domain import messages, paths
from session_browser.domain.messages import Action, Attachment, Effects, Text, Tokens, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.opencode.database import Message, Part, time_of
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text, first_text

_DATA_URL = re.compile(r"data:[^,]*;base64,")
TOOLS = ToolTable(
    {
        Action.EDIT: "edit multiedit write apply_patch patch",
        Action.READ: "read skill",
        Action.SEARCH: "glob grep list lsp",
        Action.WEB: "webfetch websearch codesearch",
        Action.PLAN: "todowrite todoread plan_enter plan_exit",
        Action.RUN: "bash shell",
        Action.AGENT: "task subagent",
        Action.OTHER: "question invalid batch",  # a batch's calls have parts of their own
    }
)
_SUBJECTS = ("command", "filePath", "pattern", "url", "query", "description", "path", "name")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)", re.MULTILINE)
_REFUSALS = ("The user rejected permission", "The user has specified a rule")


def is_typed(part: Part) -> bool:
    """Whether this part of a user message came from a person rather than from the client."""
    if part.data.get("synthetic") or part.data.get("ignored"):
        return False
    return part.type in ("file", "subtask") or (
        part.type == "text" and isinstance(part.data.get("text"), str)
    )


def typed_parts(message: Message) -> list[messages.Part]:
    return [_typed(part) for part in message.parts if is_typed(part)]


def _typed(part: Part) -> messages.Part:
    if part.type == "file":
        return attachment(part)
    return Text(as_text(part.data.get("prompt" if part.type == "subtask" else "text")) or "")


def attachment(part: Part) -> Attachment:
    url = as_text(part.data.get("url")) or ""
    inline = _DATA_URL.match(url)
    name = as_text(part.data.get("filename")) or (None if url.startswith("data:") else url or None)
    return Attachment(name, as_text(part.data.get("mime")), url[inline.end() :] if inline else None)


def raw_part(value: object) -> Text:
    return Text(json_text(value))


def error_text(value: object) -> str:
    """Only its words: the rest holds the provider's response headers."""
    failure = as_object(value)
    if failure.get("name") == "MessageAbortedError":
        return "Interrupted"
    return as_text(as_object(failure.get("data")).get("message")) or as_text(failure.get("name")) or "Error"


def tokens_of(message: Message) -> Tokens | None:
    """Early versions put several responses in a message, whose own counts are then only the last one's."""
    steps = [as_object(part.data.get("tokens")) for part in message.parts if part.type == "step-finish"]
    counts = [_counts(each) for each in list(filter(None, steps)) or [as_object(message.data.get("tokens"))]]
    totals = [sum(column) for column in zip(*counts, strict=True)]
    return Tokens(*totals) if any(totals) else None


def _counts(given: Json) -> tuple[int, int, int, int]:
    cache = as_object(given.get("cache"))
    fresh, output, reasoning = (as_count(given.get(name)) for name in ("input", "output", "reasoning"))
    read, written = as_count(cache.get("read")), as_count(cache.get("write"))
    # Older versions count reasoning within the output too.
    apart = reasoning > output or as_count(given.get("total")) == fresh + output + reasoning + read + written
    return fresh, output + reasoning * apart, read, written


class Call:
    def __init__(self, part: Part, time: int | None) -> None:
        self.key, self._id = part.id, as_text(part.data.get("callID"))
        self.name = as_text(part.data.get("tool")) or "tool"
        self.action = TOOLS.action(self.name)
        self._state = state = as_object(part.data.get("state"))
        self.input, self.metadata = as_object(state.get("input")), as_object(state.get("metadata"))
        self.path = first_text(self.input, "filePath", "path")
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
        return [self.path] if self.path else _PATCHED_FILE.findall(as_text(self.input.get("patchText")) or "")

    @property
    def garbled_file(self) -> str | None:
        """The file that it read, if that had bytes that are not UTF-8."""
        garbled = self.name == "read" and "\ufffd" in (as_text(self._state.get("output")) or "")
        return self.path if garbled else None

    def shown(self, watched: bool, workspace: str | None) -> list[messages.Part]:
        state, began = self._state, time_of(self._state, "start")
        call = ToolCall(
            self.name, self._id, state.get("input"), action=self.action, summary=self._summary(workspace)
        )
        if self.succeeded:
            call.result = "" if state.get("output") is None else state["output"]
            if self.action is Action.RUN and (code := as_count(self.metadata.get("exit"))):
                call.error = f"Exit code {code}"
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


@dataclass
class Step:
    start: int | None
    end: int | None
    before: str | None = None  # tree ids
    after: str | None = None
    calls: list[Call] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)  # what changed, less the old names of moved files

    @property
    def delegates(self) -> bool:
        return any(call.action is Action.AGENT for call in self.calls)


def steps_of(messages: list[Message]) -> list[Step]:
    steps = []
    for message in messages:
        if message.role != "assistant":
            continue
        times = message.time, time_of(message.data, "completed")
        steps.append(step := Step(*times))
        for part in message.parts:
            if part.type == "step-start":
                if step.before or step.after:
                    steps.append(step := Step(*times))
                step.before = as_text(part.data.get("snapshot"))
            elif part.type == "step-finish":
                step.after = as_text(part.data.get("snapshot"))
            elif part.type == "tool":
                step.calls.append(Call(part, message.time))
            elif part.type == "patch":
                step.before = step.before or as_text(part.data.get("hash"))
                names = filter(None, map(as_text, as_list(part.data.get("files"))))
                step.listed += [paths.absolute(name, None) for name in names]
    for step, following in pairwise(steps):
        if step.before and not step.after:  # it broke off and was tried again
            step.after = following.before
    return steps


def root_of(messages: list[Message]) -> str | None:
    """The top of the git work tree, which may lie above the session's folder."""
    roots = (as_text(as_object(message.data.get("path")).get("root")) for message in messages)
    return next(filter(None, roots), None)
