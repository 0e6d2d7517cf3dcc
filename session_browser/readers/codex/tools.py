"""What each of Codex's tools does. A call, the events about it and its output become one message."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from msgspec import to_builtins
from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.annotations import Fact, tidy_todos
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, Attachment, Effects, MessageKind, Part, ToolCall
from session_browser.domain.records import EditRecord, FactRecord, MessageRecord, Problem, Record
from session_browser.domain.text import count, one_line
from session_browser.readers.apply_patch import patch_in_command, patch_paths
from session_browser.readers.codex.content import Output, event_output, json_object, model_output
from session_browser.readers.codex.edits import entry_fields, recorded_changes, requested_changes
from session_browser.readers.codex.known_files import plain_read, removed_paths
from session_browser.readers.codex.state import Call, Thread
from session_browser.readers.tools import ToolTable
from session_browser.readers.values import Json, as_list, as_object, as_text
from session_browser.shell.quick import command_text

_SHELLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
WITH_HEADING = (*_SHELLS, "apply_patch", "write_stdin", "exec", "wait")
TOOLS = ToolTable(
    {
        Action.READ: "read_file view_image list_dir read_mcp_resource",
        Action.SEARCH: "list_mcp_resources list_mcp_resource_templates grep_files tool_search",
        Action.EDIT: "apply_patch",
        Action.RUN: " ".join((*_SHELLS, "write_stdin")),
        Action.WEB: "web_search",
        Action.PLAN: "update_plan",
        Action.AGENT: "spawn_agent send_input send_message followup_task resume_agent wait_agent list_agents"
        " close_agent",
        Action.OTHER: "wait request_user_input exec",
    },
    may_write="exec",
)
_SUMMARY_ARGUMENTS = (
    "task_name",
    "query",
    "pattern",
    "url",
    "path",
    "file_path",
    "dir_path",
    "message",
    "title",
)
_MOST_WAITING = 200
_MOST_ANSWERED = 16  # an event can follow the output that it belongs to
_FILE_URL = re.compile(r"file://(?:/(?=[A-Za-z]:))?")
_LEFT_RUNNING = re.compile(r'"session_id":\s*\d')
_NOTHING_WRITTEN = re.compile(r"apply_patch verification failed|(?:patch )?rejected")
_APPLIED = "Success. Updated the following files:"
_SILENT_CUT_LINES, _SILENT_CUT_BYTES = 256, 10_000


def new_call(thread: Thread, name: str, identifier: str | None, arguments: object) -> Call:
    state = thread.state
    tool = ToolCall(name, identifier, arguments, action=TOOLS.action(name), effects=TOOLS.effects(name))
    call = Call(thread.key, state.turn, thread.time, tool, state.cwd, repaired=thread.line.repaired)
    named = as_object(arguments)
    if name in _SHELLS:
        _describe_command(call, as_text(named.get("workdir")), named.get("cmd", named.get("command")))
    elif name == "apply_patch":
        call.patch = as_text(arguments) or as_text(named.get("input")) or as_text(named.get("patch")) or ""
    elif name == "exec" and isinstance(arguments, str):
        call.script, tool.summary = True, one_line(arguments)
    elif name == "write_stdin":
        typed = as_text(named.get("chars"))
        tool.summary = one_line(typed) if typed else "wait for output"
        if not typed:
            tool.effects = Effects.NONE
    else:
        steps = as_list(named.get("plan"))
        subject = next((text for field in _SUMMARY_ARGUMENTS if (text := as_text(named.get(field)))), "")
        tool.summary = count(len(steps), "step") if steps else one_line(subject)
    if call.patch is not None:
        describe_edit(thread, tool, (paths.absolute(path, call.cwd) for path in patch_paths(call.patch)))
    return call


def describe_edit(thread: Thread, tool: ToolCall, files: Iterable[str]) -> None:
    tool.action = Action.EDIT
    tool.summary = one_line(", ".join(paths.relative(path, thread.state.header.cwd) for path in files))


def _describe_command(call: Call, workdir: str | None, command: object) -> None:
    if workdir:
        call.cwd = paths.absolute(workdir, call.cwd)
    text = command_text(command) or ""
    words = as_list(command)
    if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
        call.patch = str(words[1])
    elif found := patch_in_command(text):
        call.cwd, call.patch = paths.absolute(found[0], call.cwd), found[1]
    else:
        call.command = text
        call.tool.summary, call.tool.effects = one_line(text), TOOLS.effects(call.tool.name, text)


def _message(thread: Thread, call: Call, output: Output | None = None) -> MessageRecord:
    tool = replace(call.tool)
    parts: list[Part] = [tool]
    if output:
        tool.result, tool.duration_ms = output.text, output.duration_ms
        parts += output.images
        if output.exit_code:
            tool.error = f"Exit code {output.exit_code}"
        elif output.failed:
            tool.result, tool.error = None, output.text.removeprefix("Script error:\n") or "Failed"
    kind = MessageKind.TOOL
    return MessageRecord(thread.session, call.key, call.turn, "assistant", kind, parts, call.time, call.child)


def _identifier(item: Json) -> str | None:
    return as_text(item.get("call_id")) or as_text(item.get("id"))


def _remember(thread: Thread, call: Call) -> None:
    calls = thread.state.calls
    name = call.tool.id or call.key
    calls.pop(name, None)
    calls[name] = call
    finished = [name for name, kept in calls.items() if kept.answered and not kept.running]
    for name in finished[:-_MOST_ANSWERED]:
        del calls[name]
    for name in list(calls)[:-_MOST_WAITING]:
        del calls[name]


def _note_effects(thread: Thread, call: Call) -> None:
    tool = call.tool
    writes = tool.effects is Effects.UNRECORDED and call.patch is None and not call.script
    if writes or tool.action is Action.AGENT or tool.name == "write_stdin":
        thread.state.files.doubt_contents()


def model_call(thread: Thread, item: Json) -> Iterator[Record]:
    thread.note_response()
    name = as_text(item.get("name")) or str(item.get("type")).removesuffix("_call")
    if (namespace := as_text(item.get("namespace"))) and namespace.startswith("mcp"):
        name = f"{namespace.rstrip('_')}__{name}"
    arguments = item.get("arguments", item.get("input", item.get("action")))
    if isinstance(arguments, str) and name != "exec":
        arguments = json_object(arguments) or arguments
    call = new_call(thread, name, _identifier(item), arguments)
    _remember(thread, call)
    _note_effects(thread, call)
    yield _message(thread, call)
    if name == "update_plan" and isinstance(plan := as_object(arguments).get("plan"), list):
        steps = ({"content": step.get("step"), "status": step.get("status")} for step in map(as_object, plan))
        yield FactRecord(thread.session, Fact.TODOS, to_builtins(tidy_todos(steps, numbered=True)) or None)


def hosted_call(thread: Thread, item: Json) -> Iterator[Record]:
    """A tool that ran at the provider, and so has a single record."""
    thread.note_response()
    name = str(item.get("type")).removesuffix("_call")
    call = new_call(thread, name, _identifier(item), item.get("action") or item.get("revised_prompt"))
    call.tool.effects = Effects.NONE
    output = Output(failed=item.get("status") == "failed")
    if picture := as_text(item.get("result")):
        output.images = [Attachment(media_type="image/png", data=picture)]
    yield _message(thread, call, output)


def call_output(thread: Thread, item: Json) -> Iterator[Record]:
    identifier = _identifier(item)
    call = thread.state.calls.get(identifier or "") or new_call(thread, "unknown", identifier, None)
    output = model_output(item.get("output", item.get("tools")), call.tool.name in WITH_HEADING)
    call.answered, call.running = True, output.running and not call.reported
    if call.script:
        yield from _script_output(thread, call, output)
    elif not call.reported:
        if call.patch is not None:
            yield from _patch_output(thread, call, output)
        else:
            _note_file_content(thread, call, output)
            if call.tool.name == "spawn_agent":
                call.child = call.child or as_text(json_object(output.text).get("agent_id"))
            yield _message(thread, call, output)
        call.reported = not call.running


def _script_output(thread: Thread, call: Call, output: Output) -> Iterator[Record]:
    """A script's row stays only if it shows something that the rows of its commands and patches do not."""
    unfinished = output.running or _LEFT_RUNNING.search(output.text) is not None
    # One that was cut off, unlike one that threw, may have been in the middle of a command.
    cut_off = output.failed and "Script error:" not in output.text
    call.running = False
    call.tool.effects = Effects.UNRECORDED if unfinished or cut_off else Effects.NONE
    if not call.reported:
        yield _message(thread, call, output)
    elif output.failed or unfinished or output.images:
        yield _message(thread, replace(call, key=thread.key, time=thread.time), output)


def _patch_output(thread: Thread, call: Call, output: Output) -> Iterator[Record]:
    if _APPLIED in output.text and not output.failed:
        yield from _applied(thread, call, output, requested_changes(thread, call))
    else:
        output.failed |= output.exit_code is None and not output.running
        yield _not_applied(thread, call, output, untouched=_NOTHING_WRITTEN.match(output.text) is not None)


def _not_applied(thread: Thread, call: Call, output: Output, untouched: bool) -> MessageRecord:
    """A patch that failed while writing may have changed some of its files."""
    call.tool.effects = Effects.NONE if untouched else Effects.UNRECORDED
    if not untouched:
        thread.state.files.doubt_contents()
    return _message(thread, call, output)


def _applied(
    thread: Thread, call: Call, output: Output, changes: Iterator[Change | Problem]
) -> Iterator[Record]:
    found = list(changes)
    if thread.state.turn is None:
        yield from thread.open_turn()
    call.turn = turn = call.turn or thread.state.turn or thread.key
    call.tool.effects = Effects.NONE if found else Effects.UNRECORDED
    yield _message(thread, call, output)
    for item in found:
        yield (
            item
            if isinstance(item, Problem)
            else EditRecord(thread.session, turn, call.key, item, thread.time)
        )


def _note_file_content(thread: Thread, call: Call, output: Output) -> None:
    """Note what a finished command shows of the files."""
    _note_effects(thread, call)
    files = thread.state.files
    if output.exit_code == 0:
        for name in removed_paths(call.command or ""):
            files.note(paths.absolute(name, call.cwd), None)
    read = plain_read(call.command or "")
    if read is None:
        return
    path = paths.absolute(read.path, call.cwd)
    quiet = not any(
        other.tool.effects is Effects.UNRECORDED and (other.running or not other.answered)
        for other in thread.state.calls.values()
        if other.turn == call.turn and not other.script
    )
    if output.exit_code == 0:
        files.note_read(path, read, output.text, faithful=quiet and _is_complete_output(call, output))
    elif quiet and output.text.rstrip().endswith(f"{read.path}: No such file or directory"):
        files.note(path, False)


def _is_complete_output(call: Call, output: Output) -> bool:
    if call.tool.name == "exec_command":  # it may run in a terminal, which turns LF into CRLF
        return not output.truncated and "\r" not in output.text
    if call.tool.name == "shell_command":
        return not output.truncated
    # The first clients cut long output without a mark.
    return output.text.count("\n") < _SILENT_CUT_LINES and len(output.text.encode()) < _SILENT_CUT_BYTES


def _event_call(thread: Thread, event: Json, name: str, arguments: object) -> Call:
    """The call that an event reports on. One made by a script has no other record."""
    calls, identifier = thread.state.calls, _identifier(event)
    known = calls.get(identifier or "")
    if known and not known.script:
        return known
    call = new_call(thread, name, identifier, arguments)
    call.answered = True
    for script in calls.values():
        if script.script and not script.answered and not script.reported and script.turn == call.turn:
            call.key, call.time, script.reported = script.key, script.time, True
            break
    return call


def _event_outcome(call: Call, event: Json) -> Output:
    call.reported, call.running = True, False
    return event_output(event)


def command_event(thread: Thread, event: Json) -> Iterator[Record]:
    cwd = as_text(event.get("cwd")) or ""
    if scheme := _FILE_URL.match(cwd):
        cwd = unquote(cwd[scheme.end() :])
    call = _event_call(thread, event, "exec_command", {"command": event.get("command"), "workdir": cwd})
    if call.reported and (call.answered or call.patch is not None):
        return
    if call.patch is not None:
        yield from _patch_output(thread, call, _event_outcome(call, event))
        return
    output = _event_outcome(call, event)
    if output.text or call.answered:
        _note_file_content(thread, call, output)
    else:
        call.reported = False  # some clients log the event without its output
    yield _message(thread, call, output)


def patch_event(thread: Thread, event: Json) -> Iterator[Record]:
    entries = {name: entry_fields(entry) for name, entry in as_object(event.get("changes")).items()}
    texts = {name: fields.get("unified_diff", fields.get("content")) for name, fields in entries.items()}
    call = _event_call(thread, event, "apply_patch", texts)
    if call.reported and call.answered:
        return
    describe_edit(thread, call.tool, entries)
    call.command, call.patch = None, call.patch or ""
    output = _event_outcome(call, event)
    if not output.failed and (event.get("status") == "completed" or event.get("success") is True):
        yield from _applied(thread, call, output, recorded_changes(thread, call, event))
    else:
        yield _not_applied(thread, call, output, untouched=event.get("status") == "declined")


def tool_event(thread: Thread, event: Json) -> Iterator[Record]:
    """An MCP tool, or one that the client or an extension provides."""
    about = as_object(event.get("invocation")) or event
    name = as_text(about.get("tool")) or as_text(about.get("kind")) or "unknown"
    arguments = about.get("arguments", about.get("action"))
    if server := as_text(about.get("server")):
        name = f"mcp__{server}__{name}"
    elif "query" in about:
        name, arguments = "web_search", {**as_object(arguments), "query": about["query"]}
    call = _event_call(thread, event, name, arguments)
    _note_effects(thread, call)
    yield _message(thread, call, _event_outcome(call, event))


def agent_event(thread: Thread, event: Json) -> Iterator[Record]:
    """Links the call that started a subagent to it."""
    spawned = event.get("tool") == "spawn_agent" or "new_thread_id" in event
    if not spawned and event.get("kind") != "started":
        return
    named = [event.get("agent_thread_id"), event.get("new_thread_id")]
    child = next(filter(None, map(as_text, named + as_list(event.get("receiver_thread_ids")))), None)
    about = {"id": _identifier(event) or event.get("event_id")}
    task = {"message": event.get("prompt") or event.get("agent_path")}
    call = _event_call(thread, about, "spawn_agent", task)
    if child and not call.child:
        call.child = child
        yield _message(thread, call, Output(child) if call.answered else None)
