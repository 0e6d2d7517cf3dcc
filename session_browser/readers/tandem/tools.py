"""What each of Tandem's tools does, and the changes that `write` and `edit` make.

An `edit` replaces every occurrence of a substring, and reports success even for none. Its arguments alone
cannot tell the lines it wrote from lines that were always so. It gets hunks only where the session has shown
the whole file; otherwise its content is unknown, and a revert refuses it.
"""

from typing import NamedTuple

from session_browser.diff import lines
from session_browser.domain import paths
from session_browser.domain.changes import Change, Kind, Side
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_object, as_text, as_true_text

TOOLS = ToolTable(
    {
        Action.READ: "read",
        Action.SEARCH: "glob grep list codesearch lsp memory_search",
        Action.EDIT: "write edit apply_patch",
        Action.RUN: "bash",
        Action.WEB: "webfetch webfetch_document webfetch_html websearch",
        Action.AGENT: "task spawn_agent",
        Action.PLAN: "todo_write todowrite todoread update_todo_list",
        Action.OTHER: "question skill",
    },
    may_write="task spawn_agent",
)
_PATH_ARGUMENTS = ("path", "filePath")  # the second is OpenCode's, in the earliest sessions
_SUMMARY_ARGUMENTS = ("command", "pattern", "query", "url", "description", "name")
WRITERS = ("write", "edit")
SUCCESS = "ok"
_CUT = "...<truncated>"
# For these, `read` gives extracted text rather than the file.
_DOCUMENTS = (".pdf", ".docx", ".pptx", ".xlsx", ".xls", ".ods", ".xlsb", ".rtf")


def path_of(arguments: object) -> str | None:
    given = as_object(arguments)
    return next(filter(None, ((as_text(given.get(name)) or "").strip() for name in _PATH_ARGUMENTS)), None)


def tool_call(part: Json, call_id: str, workspace: str | None) -> ToolCall:
    name, arguments = as_text(part.get("tool")) or "tool", part.get("args")
    call = ToolCall(name, call_id, arguments, part.get("result"), action=TOOLS.action(name))
    if part.get("error") is not None:
        call.error = json_text(part["error"])
    elif _was_refused(call):
        call.result, call.error = None, call.result
    call.summary, call.effects = _summary(arguments, workspace), _effects(call)
    return call


def _was_refused(call: ToolCall) -> bool:
    """Tandem's own writers give some refusals as results."""
    own = call.name in WRITERS and "filePath" not in as_object(call.arguments)
    return own and isinstance(call.result, str) and call.result.strip() != SUCCESS


def _effects(call: ToolCall) -> Effects:
    if call.name in WRITERS and (call.failed or (call.finished and path_of(call.arguments))):
        return Effects.NONE  # it changed nothing, or its change is stored
    return TOOLS.effects(call.name, as_text(as_object(call.arguments).get("command")))


def _summary(arguments: object, workspace: str | None) -> str:
    texts = (as_text(as_object(arguments).get(name)) for name in _SUMMARY_ARGUMENTS)
    path = path_of(arguments)
    return one_line(next(filter(None, texts), paths.relative(path, workspace) if path else ""))


class _ShownContent(NamedTuple):
    text: str
    this_turn: bool = True  # otherwise the person may have edited it since


class KnownFiles:
    """Follows one session's calls in order. Forgetting is always safe: it only leaves more unknown."""

    def __init__(self) -> None:
        self._files: dict[str, _ShownContent] = {}

    def next_turn(self) -> None:
        self._files = {
            path: _ShownContent(shown.text, this_turn=False) for path, shown in self._files.items()
        }

    def forget(self) -> None:
        self._files.clear()

    def follow(self, call: ToolCall, folder: str | None) -> Change | None:
        """The change that a call made, if any. Relative paths start from `folder`."""
        if call.effects is Effects.UNRECORDED:
            self.forget()
        name = path_of(call.arguments)
        if name is None or call.failed or not call.finished:
            return None
        path = paths.absolute(name, as_text(as_object(call.arguments).get("__effective_cwd")) or folder)
        if call.name == "read":
            self._read(path, call)
        if call.name not in WRITERS:
            return None
        shown = self._files.pop(path, None)
        if (as_text(call.result) or "").strip() != SUCCESS:
            return Change(path, Kind.EDIT)
        return self._write(path, call) if call.name == "write" else self._replace(path, call, shown)

    def _read(self, path: str, call: ToolCall) -> None:
        text = as_true_text(call.result)
        plain = {name for name in call.arguments if not name.startswith("__")} == {"path"}
        # Failures come as results too, but of a single line.
        if plain and text and "\n" in text and not text.endswith(_CUT):
            if not path.lower().endswith(_DOCUMENTS):
                self._files[path] = _ShownContent(text)
        elif path in self._files and self._files[path].text != text:
            del self._files[path]

    def _write(self, path: str, call: ToolCall) -> Change:
        if (content := as_true_text(call.arguments.get("content"))) is None:
            return Change(path, Kind.EDIT)
        self._files[path] = _ShownContent(content)
        return Change(path, Kind.EDIT, after=Side.of(content.encode()))

    def _replace(self, path: str, call: ToolCall, shown: _ShownContent | None) -> Change | None:
        old, new = as_true_text(call.arguments.get("old")), as_true_text(call.arguments.get("new"))
        if shown is None or not old or new is None or not (shown.this_turn or old in shown.text):
            return Change(path, Kind.EDIT)
        after = shown.text.replace(old, new)
        self._files[path] = shown._replace(text=after)
        # Hunks rather than whole sides, so that a revert checks them against the file as it really is.
        hunks = tuple(lines.diff(shown.text.encode(), after.encode()))
        return Change(path, Kind.EDIT, hunks=hunks) if hunks else None
