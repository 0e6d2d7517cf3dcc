"""Pairs tool calls with their results, and finds the edits that they made."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, Effects, MessageKind, Part, Text, ToolCall
from session_browser.domain.records import EditRecord, MessageRecord, Record, Relation, SessionRecord
from session_browser.readers.claude_code import layout, shell_edits, todos, tools, turns, user_text
from session_browser.readers.claude_code.content import result_content
from session_browser.readers.claude_code.copies import Copy
from session_browser.readers.claude_code.edits import Outcome, tool_change
from session_browser.readers.claude_code.entry import Entry
from session_browser.readers.claude_code.state import Call, Prompt, State, Thread
from session_browser.readers.values import Json, as_object, as_text


def call_message(thread: Thread, key: str, call: Call, *attachments: Part) -> MessageRecord:
    parts = [call.tool, *attachments]
    return MessageRecord(
        thread.session, key, call.turn, "assistant", MessageKind.TOOL, parts, call.time, call.child
    )


class Calls:
    def __init__(self, path: Path, state: State) -> None:
        self._path = path
        self._state = state

    def start(self, thread: Thread, block: Json, key: str, time: int | None) -> MessageRecord:
        key = as_text(block.get("id")) or key
        tool = tools.describe(
            as_text(block.get("name")) or "unknown", key, block.get("input"), thread.workspace
        )
        call = thread.calls[key] = Call(tool, thread.turn, time)
        thread.last_spoken = key
        return call_message(thread, key, call)

    def finish(self, thread: Thread, block: Json, details: Json, entry: Entry) -> Iterator[Record]:
        key = as_text(block.get("tool_use_id")) or entry.key
        call = thread.calls.pop(key, None)
        if call is None:
            # The call's line was damaged, or this is a second result, which must not replace the first.
            call = Call(tools.describe(_guess_tool(details), key, None, None), thread.turn, None)
            key = thread.last_spoken = f"result:{key}"
        output, attachments = result_content(block.get("content"))
        tool = call.tool = _finished(call, block, details, output, entry.time)
        changes = self._changes(thread, tool, details, entry)
        if tool.effects is not Effects.NONE or tool.action is Action.AGENT:
            lasting = bool(details.get("isAsync") or details.get("backgroundTaskId"))
            self._state.copies.disturb(lasting=lasting)
        for change in changes:
            self._state.copies.note_result(change.path, change.after, by_tool=tool.action is Action.EDIT)
        if changes and call.turn is None:
            if thread.turn is None:
                yield from turns.open_turn(thread, Prompt(key, None, call.time, []))
                yield from turns.mark_copied(thread) if entry.copied else ()
            call.turn = thread.turn
        if tool.name in tools.LAUNCHERS:
            yield from self._link(thread, call, details, entry)
        yield call_message(thread, key, call, *attachments)
        yield from todos.follow(thread, tool, details)
        if call.turn is not None:
            yield from (EditRecord(thread.session, call.turn, key, change, entry.time) for change in changes)
        if tool.error and (words := user_text.refusal_words(tool.error)):
            yield thread.message(f"{key}:words", "user", MessageKind.PROMPT, [Text(words)], entry.time)

    def _link(self, thread: Thread, call: Call, details: Json, entry: Entry) -> Iterator[Record]:
        state = self._state
        if call.child is not None and call.child in state.sidechains.values():
            state.subagents.pop(call.child, None)
            state.sidechains = {key: agent for key, agent in state.sidechains.items() if agent != call.child}
        call.child = call.child or as_text(details.get("agentId"))
        # A subagent's file in the old layout does not say what it was for.
        if call.child and not entry.copied and layout.has_agent_beside(self._path, call.child):
            title = call.tool.summary or None
            yield SessionRecord(call.child, title=title, parent=thread.session, relation=Relation.SUBAGENT)

    def _changes(self, thread: Thread, tool: ToolCall, details: Json, entry: Entry) -> list[Change]:
        def locate(path: str) -> str:
            return paths.absolute(path, as_text(entry.record.get("cwd")) or thread.workspace)

        if diff := as_object(details.get("bashEditDiff")):
            return list(shell_edits.shell_changes(diff, locate, self._find))
        if tool.name == "Read":
            read = as_object(details.get("file"))
            if (path := as_text(read.get("filePath"))) and (text := as_text(read.get("content"))):
                self._compare(locate(path), text)
        if tool.action is not Action.EDIT or tool.failed or details.get("staged"):
            return []
        version = as_text(entry.record.get("version")) or ""
        outcome = Outcome(tool.name, as_object(tool.arguments), details, tool.result, version, entry.repaired)
        if (path := outcome.path) is None:
            tool.effects = Effects.UNRECORDED
            return []
        path = locate(path)
        return [tool_change(path, outcome, self._find(path))]

    def _find(self, path: str) -> Copy:
        state = self._state
        return state.copies.find(path, self._path, state.session or "", state.workspace)

    def _compare(self, path: str, text: str) -> None:
        """The model has to read a file again after a hook or a person changed it, which gives that away."""
        copy = self._find(path)
        if copy.fresh and text.encode().replace(b"\r", b"") not in copy.side.data.replace(b"\r", b""):
            self._state.copies.forget(path)


def _guess_tool(details: Json) -> str:
    if "structuredPatch" not in details:
        return "unknown"
    return "Write" if "content" in details else "Edit"


def _finished(call: Call, block: Json, details: Json, output: str, time: int | None) -> ToolCall:
    tool = replace(call.tool)
    if call.time is not None and time is not None and time >= call.time:
        tool.duration_ms = time - call.time
    if block.get("is_error") or (tool.action is Action.EDIT and details.get("error")):
        tool.error = user_text.inside("tool_use_error", output) or output or "Failed"
    else:
        tool.result = output
    diff = as_object(details.get("bashEditDiff"))
    if tool.action is Action.EDIT or user_text.is_refusal(tool.error or ""):
        tool.effects = Effects.NONE
    elif diff:
        watched = shell_edits.is_complete(diff) and not details.get("backgroundTaskId")
        tool.effects = Effects.WATCHED if watched else Effects.UNRECORDED
    return tool
