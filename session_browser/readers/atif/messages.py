"""Turns steps into turns, messages, edits and usage.

The format itself knows nothing of files or of failure.
"""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.changes import Change
from session_browser.domain.messages import (
    SPOKEN,
    Action,
    Attachment,
    Effects,
    MessageKind,
    Part,
    Reasoning,
    Text,
    Tokens,
    ToolCall,
    json_text,
    plain_text,
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    TurnRecord,
    UsageRecord,
)
from session_browser.domain.text import one_line
from session_browser.readers.apply_patch import parse_patch
from session_browser.readers.atif.files import Trajectory
from session_browser.readers.documents import kept_raw
from session_browser.readers.file_tools import FileTools
from session_browser.readers.tools import ToolTable, decoded_arguments
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text, as_time, first_text

TOOLS = ToolTable(
    {
        Action.EDIT: "str_replace_editor str_replace_based_edit_tool file_editor edit multiedit edit_file "
        "replace write write_file apply_patch",
        Action.RUN: "bash bash_command execute_bash exec_command shell shell_command run_shell_command"
        " terminal",
        Action.READ: "read read_file view",
        Action.SEARCH: "grep glob ls list_dir list_directory search_file_content",
        Action.WEB: "webfetch websearch web_fetch web_search",
        Action.AGENT: "task agent spawn_agent",
        Action.PLAN: "todowrite update_plan task_tracker think finish mark_task_complete",
    },
    may_write="task agent spawn_agent",
)
_COMMAND, _PATH = ("command", "cmd", "keystrokes"), ("path", "file_path", "filePath")
_FAILED = re.compile(r"\s*(?:<tool_use_error>|\[?error\b|failed\b)", re.I)
_CREATED = re.compile(r"\s*(?:File created successfully|Successfully created)")
_CHANGED = re.compile(
    r"\s*(?:The file .* has been (?:edited|updated)"
    r"|Successfully (?:modified|overwrote)|Edit applied|Wrote file)"
)
Child = Callable[[Json], str | None]  # gives the session that a subagent reference means
_ROLES = {"user": "user", "agent": "assistant", "system": "system"}


def content_of(results: list[Json]) -> object:
    contents = [result.get("content") for result in results]
    pieces = [piece for each in contents if each is not None for piece in as_list(each) or [each]]
    texts = [as_text(piece if isinstance(piece, str) else as_object(piece).get("text")) for piece in pieces]
    return pieces if None in texts else "\n".join(filter(None, texts))


def tool_call(entry: Json, results: list[Json], call_id: str) -> ToolCall:
    name, arguments = as_text(entry.get("function_name")) or "tool", decoded_arguments(entry.get("arguments"))
    fields = as_object(arguments)
    action = TOOLS.action(name.lower())
    effects = TOOLS.effects(name.lower(), first_text(fields, *_COMMAND) or None)
    if any(result.get("subagent_trajectory_ref") for result in results):
        action, effects = Action.AGENT, Effects.NONE  # the subagent's own session has its edits
    elif action is Action.EDIT:
        effects = Effects.NONE  # until its result turns out to prove nothing
        if fields.get("command") == "view":
            action = Action.READ
    summary = one_line(first_text(fields, *_PATH, *_COMMAND, "pattern", "query", "url", "description") or "")
    call = ToolCall(name, call_id, arguments, action=action, summary=summary, effects=effects)
    if not results:
        return call
    content = content_of(results)
    flagged = any(as_object(each.get("extra")).get("is_error") is True for each in (entry, *results))
    failed = flagged or (action is Action.EDIT and _FAILED.match(json_text(content)))
    return replace(call, error=json_text(content)) if failed else replace(call, result=content)


def with_outcome(call: ToolCall, found: list[Change]) -> ToolCall:
    """An edit that reported neither failure nor a success that we know may still have happened."""
    unclear = call.action is Action.EDIT and call.result is not None and not found
    return replace(call, effects=Effects.UNRECORDED) if unclear else call


def changes_of(call: ToolCall, files: FileTools) -> list[Change]:
    """Only a result that says so proves an edit."""
    given, output = as_object(call.arguments), as_text(call.result)
    if call.action is not Action.EDIT or not output:
        return []
    if call.name == "apply_patch":
        return _patched(first_text(given, "input", "patch") or as_text(call.arguments) or "", output, files)
    if not (path := first_text(given, *_PATH)):
        return []
    path, text = paths.absolute(path, None), first_text(given, "file_text", "content")
    if _CREATED.match(output):  # some versions of these tools say the same after an overwrite
        return [files.create(path, text, certain=False)]
    if not _CHANGED.match(output):
        return []
    old, new = (
        first_text(given, "old_str", "old_string", "oldString"),
        first_text(given, "new_str", "new_string", "newString"),
    )
    several = (
        given.get("replace_all") or given.get("replaceAll") or given.get("expected_replacements", 1) != 1
    )
    if old is None or several:
        return [files.overwrite(path, text)]
    return [files.replace(path, old, new or "", normalised=True)]


def _patched(patch: str, output: str, files: FileTools) -> list[Change]:
    try:
        found = [each.change() for each in parse_patch(patch)] if "Success. Updated" in output else []
    except ValueError:
        return []
    for change in found:
        files.delete(paths.absolute(change.old_path, None))  # what was seen of it no longer holds
    return found


class Steps:
    """Follows one session through all of its files."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._turn: str | None = None
        self._time: int | None = None
        self._last_spoken: str | None = None
        self._said: set[tuple[str, str]] = set()
        self._call_ids: set[str] = set()
        self._files = FileTools()

    def records(self, part: Trajectory, number: int, child: Child) -> Iterator[Record]:
        model = as_text(as_object(part.root.get("agent")).get("model_name"))
        for place, given in enumerate(part.steps, start=1):
            key, step = f"{number}.{place}", as_object(given)
            source, self._time = as_text(step.get("source")), as_time(step.get("timestamp"))
            if source is None:
                yield Problem(str(part.path), None, f"step {place} has no source")
            if source is None or source not in _ROLES:
                yield kept_raw(self._session, key, self._turn, given)
                continue
            parts = _parts(step.get("message"))
            said = (source, json_text([step.get("message"), step.get("tool_calls")]))
            if step.get("is_copied_context") is not True:
                yield from self._speech(key, source, step, parts)
                yield from self._calls(key, source, step, child)
                if tokens := _tokens(as_object(step.get("metrics"))):
                    used = as_text(step.get("model_name")) or model
                    yield UsageRecord(self._session, key, self._turn, tokens, used, self._time)
            elif said not in self._said:
                yield from self._copied(key, source, step, parts, handed_over=number > 0)
            self._said.add(said)

    def _message(self, key: str, role: str, kind: MessageKind, parts: list[Part]) -> MessageRecord:
        if kind in SPOKEN:
            self._last_spoken = key
        return MessageRecord(self._session, key, self._turn, role, kind, parts, self._time)

    def _open_turn(self, key: str) -> TurnRecord:
        self._turn = key
        self._files.next_turn()
        return TurnRecord(self._session, key, self._time)

    def _speech(self, key: str, source: str, step: Json, parts: list[Part]) -> Iterator[Record]:
        if source == "user" and (parts or not step.get("observation")):
            yield self._open_turn(key)
            yield self._message(key, "user", MessageKind.PROMPT, parts)
            return
        if thought := as_text(step.get("reasoning_content")):
            yield self._message(f"{key}:thought", "assistant", MessageKind.THINKING, [Reasoning(thought)])
        if parts:
            kind = MessageKind.TEXT if source == "agent" else MessageKind.NOTICE
            yield self._message(key, _ROLES[source], kind, parts)

    def _copied(
        self, key: str, source: str, step: Json, parts: list[Part], handed_over: bool
    ) -> Iterator[Record]:
        """Context that the model was given again. Its calls ran, and its tokens were spent, elsewhere."""
        parts += [Text(json_text(step[name])) for name in ("tool_calls", "observation") if step.get(name)]
        if not parts:
            return
        kind = MessageKind.SUMMARY if handed_over else MessageKind.NOTICE
        yield self._message(key, _ROLES[source], kind, parts)
        if handed_over and source == "user":
            summary = {"text": plain_text(parts) or None, "time": self._time, "boundary": self._last_spoken}
            yield FactRecord(self._session, Fact.SUMMARY, summary)

    def _calls(self, key: str, source: str, step: Json, child: Child) -> Iterator[Record]:
        for index, (entry, results) in enumerate(_paired(step)):
            name = f"{key}:call-{index}"
            references = [
                each for result in results for each in as_list(result.get("subagent_trajectory_ref"))
            ]
            children = [found for each in references if (found := child(as_object(each)))]
            content = content_of(results)
            if entry is not None:
                call = tool_call(entry, results, self._call_id(entry, name))
            elif children:
                call = ToolCall("subagent", name, result=content, action=Action.AGENT)
            elif source == "agent":  # it acted through its text, in a way that only its harness knows
                call = ToolCall("observation", name, result=content, effects=Effects.UNRECORDED)
            else:
                yield self._message(name, "system", MessageKind.NOTICE, [Text(json_text(content))])
                continue
            changes = changes_of(call, self._files)
            if changes and self._turn is None:
                yield self._open_turn(key)
            message = self._message(name, "assistant", MessageKind.TOOL, [with_outcome(call, changes)])
            message.child = children[0] if children else None
            yield message
            for place, other in enumerate(children[1:]):  # a message leads to one child
                more = ToolCall("subagent", f"{name}.{place}", result="", action=Action.AGENT)
                message = self._message(f"{name}.{place}", "assistant", MessageKind.TOOL, [more])
                message.child = other
                yield message
            for change in changes:
                yield EditRecord(self._session, self._turn or key, name, change, self._time)

    def _call_id(self, entry: Json, fallback: str) -> str:
        given = as_text(entry.get("tool_call_id"))
        name = given if given and given not in self._call_ids else fallback
        self._call_ids.add(name)
        return name


def _paired(step: Json) -> list[tuple[Json | None, list[Json]]]:
    """Each call with its results, then the results that answer none."""
    calls = [as_object(each) for each in as_list(step.get("tool_calls"))]
    results = [as_object(each) for each in as_list(as_object(step.get("observation")).get("results"))]
    pairs: list[tuple[Json | None, list[Json]]] = []
    for call in calls:
        ids = (call.get("tool_call_id"), None) if len(calls) == 1 else (call.get("tool_call_id") or "",)
        pairs.append((call, [each for each in results if each.get("source_call_id") in ids]))
        results = [each for each in results if each.get("source_call_id") not in ids]
    return pairs + [(None, [each]) for each in results]


def _parts(message: object) -> list[Part]:
    if not isinstance(message, list):
        return [Text(text)] if (text := json_text(message)) else []
    parts: list[Part] = []
    for given in message:
        part = as_object(given)
        if source := as_object(part.get("source")):
            parts.append(Attachment(as_text(source.get("path")), as_text(source.get("media_type"))))
        elif text := json_text(part.get("text", given)):
            parts.append(Text(text))
    return parts


def _tokens(metrics: Json) -> Tokens | None:
    if not any(type(metrics.get(name)) in (int, float) for name in ("prompt_tokens", "completion_tokens")):
        return None
    read = as_count(metrics.get("cached_tokens"))
    written = as_count(as_object(metrics.get("extra")).get("cache_creation_input_tokens"))
    rest = max(0, as_count(metrics.get("prompt_tokens")) - read)
    # Producers differ on whether the prompt's count holds cache writes. A smaller one cannot.
    fresh = rest - written if written <= rest else rest
    return Tokens(fresh, as_count(metrics.get("completion_tokens")), read, written)
