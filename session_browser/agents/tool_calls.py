"""A tool call, put together from the partial updates that an agent sends, and tolerant field access."""

import shlex
from typing import Any, NamedTuple

from session_browser.diff import lines
from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line


class _Kind(NamedTuple):
    action: Action
    permission: str  # the name that permission rules use


_KINDS = {
    "read": _Kind(Action.READ, "read"),
    "search": _Kind(Action.SEARCH, "search"),
    "edit": _Kind(Action.EDIT, "edit"),
    "delete": _Kind(Action.EDIT, "edit"),
    "move": _Kind(Action.EDIT, "edit"),
    "execute": _Kind(Action.RUN, "bash"),
    "fetch": _Kind(Action.WEB, "webfetch"),
    "think": _Kind(Action.PLAN, "think"),
    "switch_mode": _Kind(Action.PLAN, "switch_mode"),
}
_UNKNOWN = _Kind(Action.OTHER, "other")
_TODO_LIST = _Kind(Action.PLAN, "todo_write")  # some agents give it no kind, and send no plan
_STATES = {"in_progress": "running", "completed": "completed", "failed": "failed"}
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filepath", "absolute_path")
_SIDES = (("old_string", "oldString"), ("new_string", "newString", "content"))
_MAX_SUMMARY_LENGTH = 200


def field(value: object, name: str) -> Any:
    """Agents differ, so a missing or misshapen field reads as absent."""
    return value.get(name) if isinstance(value, dict) else None


def text_field(value: object, name: str) -> str:
    found = field(value, name)
    return found if isinstance(found, str) else ""


def int_field(value: object, name: str) -> int | None:
    found = field(value, name)
    return found if isinstance(found, int) else None


def list_field(value: object, name: str) -> list[Any]:
    found = field(value, name)
    return found if isinstance(found, list) else []


def block_text(block: object) -> str:
    """The text of a content block. One without text gives its URI or type in brackets."""
    if (kind := text_field(block, "type")) in ("text", ""):
        return text_field(block, "text")
    resource = field(block, "resource") or block
    return text_field(resource, "text") or f"[{text_field(resource, 'uri') or kind}]"


def _unified(path: str, old: str, new: str) -> str:
    hunks = lines.diff(old.encode(errors="replace"), new.encode(errors="replace"))
    rows = [row.decode(errors="replace").rstrip("\r\n") for hunk in hunks for row in (b"@@", *hunk.lines)]
    return "\n".join([f"--- {path}", f"+++ {path}", *rows, ""]) if rows else ""


class ReportedCall:
    def __init__(self, call_id: str, root: str) -> None:
        self.id = call_id
        self._root = root
        self.refusal: str | None = None
        self.granted = False
        self.paths: dict[str, None] = {}  # every file that it has named, in order
        self._fields: dict[str, Any] = {}
        self._tool = ""

    def update(self, fields: dict[str, Any]) -> None:
        self._fields |= {name: value for name, value in fields.items() if value not in (None, {})}
        title = text_field(fields, "title")
        if fields.get("sessionUpdate") == "tool_call" and title.isidentifier():
            self._tool = title  # some agents open each call with its tool's name
        places = [*list_field(fields, "locations"), *list_field(fields, "content")]
        named = [text_field(place, "path") for place in places]
        named += [text_field(self.arguments, name) for name in _PATH_ARGUMENTS]
        self.paths |= dict.fromkeys(paths.relative(path, self._root) for path in named if path)

    @property
    def action(self) -> Action:
        return self._kind().action

    @property
    def permission(self) -> str:
        return self._kind().permission

    @property
    def name(self) -> str:
        return text_field(self._fields, "name") or self._tool or self.permission

    @property
    def arguments(self) -> Any:
        return self._fields.get("rawInput")

    @property
    def proposal(self) -> Any:
        """The arguments, with the change as `diff` where the agent has shown it."""
        given = self.arguments if isinstance(self.arguments, dict) else {}
        shown = [each for each in list_field(self._fields, "content") if field(each, "type") == "diff"]
        pairs = [
            (text_field(each, "path"), text_field(each, "oldText"), text_field(each, "newText"))
            for each in shown
        ]
        if not pairs and self.action is Action.EDIT and len(self.files) == 1 and "diff" not in given:
            old, new = (
                next(filter(None, (text_field(given, name) for name in names)), "") for names in _SIDES
            )
            pairs = [(self.files[0], old, new)]
        diff = "".join(_unified(paths.relative(path, self._root), old, new) for path, old, new in pairs)
        return given | {"diff": diff} if diff else self.arguments

    @property
    def files(self) -> list[str]:
        """The paths, if the call is about files: a command's may be just its folder."""
        return list(self.paths) if self.action in (Action.READ, Action.SEARCH, Action.EDIT) else []

    @property
    def subject(self) -> str:
        """The command or the address, else the agent's title for the call."""
        argument = {Action.RUN: "command", Action.WEB: "url", Action.SEARCH: "pattern"}.get(self.action, "")
        words = shlex.join(map(str, list_field(self.arguments, argument)))
        return text_field(self.arguments, argument) or words or text_field(self._fields, "title") or self.name

    @property
    def state(self) -> str:
        state = _STATES.get(text_field(self._fields, "status"), "pending")
        return "denied" if self.refusal and state != "completed" else state

    @property
    def changed(self) -> list[str]:
        """The files whose changes are this call's. One that only read a file, or was refused, has none."""
        acted = self.granted or self.state == "completed"
        return self.files if acted and self.action is Action.EDIT else []

    def record(self) -> ToolCall:
        state = self.state
        error = None
        if state == "denied":
            error = self.refusal
        elif state == "failed":
            error = json_text(self._output()) or "The call failed."
        may_write_unnamed_files = self.action in (Action.RUN, Action.OTHER) or (
            self.action is Action.EDIT and not self.paths
        )
        return ToolCall(
            self.name,
            self.id,
            self.arguments,
            result=self._output() if state == "completed" else None,
            error=error,
            action=self.action,
            summary=self._summary(),
            effects=Effects.UNRECORDED if may_write_unnamed_files and state != "denied" else Effects.NONE,
        )

    def _summary(self) -> str:
        files = ", ".join(self.files) if self.action in (Action.READ, Action.EDIT) else ""
        return one_line(files or self.subject, _MAX_SUMMARY_LENGTH)

    def _kind(self) -> _Kind:
        known = _KINDS.get(text_field(self._fields, "kind"))
        return known or (_TODO_LIST if self._tool == "todowrite" else _UNKNOWN)

    def _output(self) -> Any:
        texts = (block_text(field(each, "content")) for each in list_field(self._fields, "content"))
        return "\n".join(filter(None, texts)) or self._fields.get("rawOutput", "")
