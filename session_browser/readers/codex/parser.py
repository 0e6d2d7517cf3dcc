"""Sends each line of a rollout to the code that understands it, and counts tokens once per response."""

import hashlib
from collections.abc import Callable, Iterator

from session_browser.domain.annotations import Check
from session_browser.domain.messages import SPOKEN, Tokens
from session_browser.domain.records import (
    FactRecord,
    MessageRecord,
    Record,
    Relation,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.codex import messages, tools
from session_browser.readers.codex.state import Header, State, Thread, ids_in_name, read_header
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_count, as_object, as_text, as_time

_FIELDS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
Handler = Callable[[Thread, Json], Iterator[Record]]


def _token_counts(usage: object) -> list[int]:
    return [int(as_count(as_object(usage).get(name))) for name in _FIELDS]


def _usage_record(thread: Thread, counts: list[int], model: str | None = None) -> Iterator[Record]:
    state = thread.state
    if any(counts) and not state.copy.active:
        sent, output, read, written = counts
        tokens = Tokens(max(0, sent - read - written), output, read, written)
        yield UsageRecord(thread.session, thread.key, state.turn, tokens, model or state.model, thread.time)


def response_usage(thread: Thread, record: Json) -> Iterator[Record]:
    thread.state.usage_records = True
    if (total := record.get("thread_token_usage")) and not thread.state.inherits:
        yield FactRecord(thread.session, Check.TOKENS, _token_counts(total)[1])
    yield from _usage_record(thread, _token_counts(record.get("usage")), as_text(record.get("model")))


def running_total(thread: Thread, event: Json) -> Iterator[Record]:
    """The event repeats, so only growth of the total counts."""
    state = thread.state
    info = as_object(event.get("info"))
    if info.get("total_token_usage") and not state.inherits:
        yield FactRecord(thread.session, Check.TOKENS, _token_counts(info["total_token_usage"])[1])
    if state.usage_records or not info.get("total_token_usage"):
        return
    earlier, total = state.totals, _token_counts(info["total_token_usage"])
    last = _token_counts(info.get("last_token_usage"))
    state.totals = total
    if state.outer_totals in (total, [now - step for now, step in zip(total, last, strict=True)]):
        earlier, state.outer_totals = state.outer_totals, None
    if earlier is None and state.inherits:
        if state.responded or total == last:  # otherwise it only repeats the parent's
            yield from _usage_record(thread, last)
    elif total != earlier:
        growth = [now - then for now, then in zip(total, earlier or _token_counts(None), strict=True)]
        restarted = total == last or min(growth) < 0
        if restarted and earlier:
            state.outer_totals = state.outer_totals or earlier
        yield from _usage_record(thread, last if restarted else growth)


def _turn_context(thread: Thread, context: Json) -> Iterator[Record]:
    state = thread.state
    state.cwd = as_text(context.get("cwd")) or state.cwd
    if state.cwd and not state.header.cwd:
        state.header.cwd = state.cwd
        yield SessionRecord(thread.session, workspace=state.cwd)
    if (model := as_text(context.get("model"))) and model != state.model:
        state.model = model
        yield SessionRecord(thread.session, model=model)


def _table(handlers: dict[Handler, str], bookkeeping: str) -> dict[str, Handler | None]:
    table: dict[str, Handler | None] = dict.fromkeys(bookkeeping.split())
    return table | {name: handler for handler, names in handlers.items() for name in names.split()}


_RECORDS = _table(
    {
        _turn_context: "turn_context",
        messages.compacted: "compacted",
        response_usage: "token_usage_record",
    },
    bookkeeping="world_state inter_agent_communication_metadata",
)
_MODEL_ITEMS = _table(
    {
        messages.model_message: "message",
        messages.reasoning: "reasoning",
        messages.agent_message: "agent_message",
        tools.model_call: "function_call custom_tool_call local_shell_call tool_search_call",
        tools.call_output: "function_call_output custom_tool_call_output tool_search_output",
        tools.hosted_call: "web_search_call image_generation_call",
    },
    bookkeeping="additional_tools ghost_snapshot compaction compaction_summary",
)
_EVENTS = _table(
    {
        messages.task_started: "task_started turn_started",
        messages.task_complete: "task_complete turn_complete",
        messages.prompt_event: "user_message UserMessage",
        messages.reply_event: "agent_message AgentMessage Plan",
        messages.reasoning: "agent_reasoning agent_reasoning_raw_content Reasoning",
        messages.turn_aborted: "turn_aborted",
        messages.error: "error stream_error warning",
        messages.rolled_back: "thread_rolled_back",
        messages.undone: "undo_completed",
        messages.review_started: "entered_review_mode EnteredReviewMode",
        messages.review_ended: "exited_review_mode ExitedReviewMode",
        messages.renamed: "thread_name_updated",
        running_total: "token_count",
        tools.command_event: "exec_command_end CommandExecution",
        tools.patch_event: "patch_apply_end FileChange",
        tools.tool_event: """
            mcp_tool_call_end McpToolCall dynamic_tool_call_response DynamicToolCall Extension
        """,
        tools.agent_event: "collab_agent_spawn_end sub_agent_activity SubAgentActivity CollabAgentToolCall",
    },
    bookkeeping="""
        thread_settings_applied thread_goal_updated context_compacted ContextCompaction item_started
        exec_command_begin patch_apply_begin mcp_tool_call_begin dynamic_tool_call_request undo_started
        web_search_begin web_search_end WebSearch image_generation_end ImageGeneration guardian_assessment
        view_image_tool_call ImageView turn_diff plan_update
        collab_waiting_end collab_close_end collab_resume_end collab_agent_interaction_end
    """,
)


def _route(record: Json) -> tuple[dict[str, Handler | None], str, Json]:
    """The table that applies to a record, its type there, and its fields."""
    if "payload" not in record:
        return _MODEL_ITEMS, str(record.get("type")), record
    wrapper, payload = str(record.get("type")), record["payload"]
    if not isinstance(payload, dict):
        raise TypeError("the payload is not an object")
    if wrapper == "response_item":
        return _MODEL_ITEMS, str(payload.get("type")), payload
    if wrapper != "event_msg":
        return _RECORDS, wrapper, payload
    if payload.get("type") == "item_completed":
        payload = payload | as_object(payload.get("item"))
    return _EVENTS, str(payload.get("type")), payload


class CodexParser(LogParser[State]):
    state_type = State

    def place(self) -> tuple[str | None, str | None]:
        return self.state.header.thread or None, self.state.turn

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        state = self.state
        header, time = read_header(record), as_time(record.get("timestamp"))
        state.clock, state.tick = (time, 0) if time and time > state.clock else (state.clock, state.tick + 1)
        if not state.header.thread:
            yield self._begin(header, record, line)
            yield FactRecord(state.header.thread, Check.VERSION, state.header.version)
        if "ordinal" in record and as_count(record["ordinal"]) < state.header.first_own_ordinal:
            return
        if state.copy.see_time(time) and state.prompt and state.turn and not state.header.subagent:
            # A prompt given with the command to fork is written in the same burst as the copy.
            yield TurnRecord(state.header.thread, state.turn, copied=False)
        if header:
            yield from self._copied_header(header)
        elif "record_type" not in record:
            yield from self._dispatch(record, line, time)

    def _dispatch(self, record: Json, line: Line, time: int | None) -> Iterator[Record]:
        state = self.state
        table, kind, fields = _route(record)
        handler = table.get(kind)
        if handler is messages.task_started:
            state.copy.see_turn(as_text(fields.get("turn_id")), state.header)
        if state.copy.active and state.header.subagent and handler is not running_total:
            return
        if handler:
            thread = Thread(state, str(self.path), line, time)
            for made in handler(thread, fields):
                if type(made) is MessageRecord and made.key == thread.key and made.kind in SPOKEN:
                    state.spoken = [*state.spoken[-1:], made.key]
                yield made
        elif kind not in table:
            yield from self.keep_raw(line)

    def _begin(self, header: Header | None, record: Json, line: Line) -> SessionRecord:
        state = self.state
        named, further_file = ids_in_name(self.path.name)
        state.origin = hashlib.sha256(line.raw.strip() + (further_file or "").encode()).hexdigest()[:8]
        state.header = header = header or Header(named or state.origin)
        state.cwd, state.bare = header.cwd, "payload" not in record
        state.inherits = bool(header.parent or header.base or further_file)
        state.copy.over = header.first_own_ordinal > 0
        state.files.exact_edits = "ordinal" in record
        continued = bool(further_file) or header.base == header.thread
        if header.parent == header.thread:
            header.parent = None
        return SessionRecord(
            header.thread,
            workspace=header.cwd,
            branch=header.branch,
            commit=None if continued else header.commit,
            parent=header.parent,
            relation=self._relation(),
            created=as_time(record.get("timestamp")) if state.bare else None,  # its only time
        )

    def _copied_header(self, header: Header) -> Iterator[Record]:
        """Another thread's header at the top of the file opens a copy of that thread's lines."""
        state, own = self.state, self.state.header
        if header.thread != own.thread and state.turn is None and not state.copy.over:
            state.copy.active, own.parent = True, own.parent or header.thread
            yield SessionRecord(own.thread, parent=own.parent, relation=self._relation())

    def _relation(self) -> Relation | None:
        header = self.state.header
        return Relation.SUBAGENT if header.subagent else Relation.FORK if header.parent else None
