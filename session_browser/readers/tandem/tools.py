"""What each of Tandem's tools does."""

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall, json_text
from session_browser.domain.text import one_line
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_object, as_text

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


def path_of(arguments: object) -> str | None:
    given = as_object(arguments)
    return next(filter(None, ((as_text(given.get(name)) or "").strip() for name in _PATH_ARGUMENTS)), None)


def describe(part: Json, call_id: str, workspace: str | None) -> ToolCall:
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
