"""Turns events into records. A subagent's events lie among those of its parent, and get their own session."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

from msgspec.structs import astuple, replace

from session_browser.domain.annotations import Check, Fact
from session_browser.domain.messages import (
    Attachment,
    Mark,
    MessageKind,
    Part,
    Reasoning,
    Text,
    Tokens,
    json_text,
)
from session_browser.domain.records import (
    FactRecord,
    Record,
    Relation,
    SessionRecord,
    TurnRecord,
    UsageRecord,
)
from session_browser.readers.copilot_cli import calls, layout
from session_browser.readers.copilot_cli.backups import Backups
from session_browser.readers.copilot_cli.replay import Added, edits_from_backups
from session_browser.readers.copilot_cli.state import MAIN, Event, PromptSteps, State, Step, Thread
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORK = ("assistant.message", "assistant.reasoning", "tool.", "session.usage_record")
_NONE = Tokens()
# Unless handled by name, these tell of the client's own workings or repeat what other events say.
_KNOWN = (
    *("session.", "model.", "hook.", "assistant.", "subagent.", "tool.", "permission.", "skill.", "system."),
    *("external_tool.", "user_input.", "elicitation.", "exit_plan_mode.", "pending_messages.", "command."),
)
_NOTICES = ("session.info", "session.warning", "session.error", "system.notification", "subagent.failed")
_ENDINGS = ("abort", "session.error", "session.shutdown", "session.task_complete")


def begin_subagent(state: State, event: Event) -> Iterator[Record]:
    launcher = event.text("toolCallId" if event.type == "subagent.started" else "parentToolCallId")
    key = event.agent or launcher
    if key is None or key in state.threads:
        return
    call = state.calls.get(launcher or "")
    # A fork's copy has the id of the original, and older ids are unique only within their session.
    unique = _UUID.fullmatch(key) and state.copied_until is None
    session = key if unique else f"{key}@{state.threads[MAIN].session}"
    given, parent = as_object(call.tool.arguments if call else None), call.thread if call else MAIN
    state.threads[key] = Thread(session, parent, brief=as_text(given.get("prompt")))
    if launcher:
        state.aliases[launcher] = key
    yield SessionRecord(
        session,
        state.agent,
        title=as_text(given.get("description")) or event.text("agentDisplayName"),
        workspace=state.workspace,
        parent=state.threads[parent].session,
        relation=Relation.SUBAGENT,
        agent_type=event.text("agentName"),
    )
    if call:
        call.child = session
        yield calls.call_message(state, call)


def thread_of(state: State, event: Event) -> Generator[Record, None, str]:
    """The key of the thread that an event belongs to, which is begun if need be."""
    if event.agent is None:
        return MAIN
    key = state.aliases.get(event.agent, event.agent)
    if key not in state.threads:
        yield from begin_subagent(state, event)
    thread = state.threads[key]
    if thread.turn is None and event.type.startswith(_WORK):  # older versions do not repeat the brief
        yield from open_subagent_turn(state, thread, "brief", thread.brief, event.time)
    return key


def open_subagent_turn(
    state: State, thread: Thread, key: str, brief: str | None, time: int | None
) -> Iterator[Record]:
    thread.turn, thread.brief = key, None
    started_by = state.threads[thread.parent or MAIN].turn
    yield TurnRecord(thread.session, key, time, started_by, copied=state.copied_until is not None)
    if brief:
        yield thread.message(key, "user", MessageKind.PROMPT, [Text(brief)], time)


def request_usage(state: State, thread: Thread, event: Event) -> Iterator[UsageRecord]:
    state.itemised = True
    usage = as_object(event.data.get("usage"))
    key = as_text(as_object(usage.get("accounting")).get("usageId")) or event.key
    yield from _usage_record(state, thread, event, key, _tokens(usage), as_text(usage.get("model")))


def reply_usage(state: State, thread: Thread, event: Event) -> Iterator[UsageRecord]:
    """Older versions note only the output as they go, and the rest at exit."""
    if not state.itemised and (output := as_count(event.data.get("outputTokens"))):
        for record in _usage_record(state, thread, event, event.key, Tokens(output=output), thread.model):
            state.unsettled.append(record)
            yield replace(record, incomplete=True)
        if state.copied_until is not None:  # the totals at exit hold it, though it is not this session's
            state.unsettled.append(UsageRecord("", event.key, None, Tokens(output=output), thread.model))


def exit_usage(state: State, thread: Thread, event: Event) -> Iterator[UsageRecord]:
    """The totals run on from one exit to the next, unless they have fallen."""
    rest: dict[str, Tokens] = {}
    for model, figures in ({} if state.itemised else as_object(event.data.get("modelMetrics"))).items():
        total = _tokens(as_object(as_object(figures).get("usage")))
        earlier = state.reported.get(model, _NONE)
        rest[model] = _subtract(total, earlier) if _subtract(earlier, total) == _NONE else total
        state.reported[model] = total
    if rest:
        yield from _settle(state, rest)
    for model, tokens in rest.items():
        yield from _usage_record(state, thread, event, f"{event.key}:{model}", tokens, model)


def _settle(state: State, rest: dict[str, Tokens]) -> Iterator[UsageRecord]:
    """Take the replies' output out of the totals. A thread that named no model had the one that fits best."""
    threads: dict[tuple[str, str | None], list[UsageRecord]] = defaultdict(list)
    for record in state.unsettled:
        threads[record.session, record.model].append(record)
    state.unsettled = []
    sums = {key: sum(each.tokens.output for each in records) for key, records in threads.items()}
    for key in sorted(threads, key=lambda key: (key[1] not in rest, -sums[key])):
        left = sums[key]
        best = sorted(rest, key=lambda name: (name != key[1], abs(rest[name].output - sums[key])))
        for model in best:
            taken = min(left, rest[model].output)
            rest[model], left = _subtract(rest[model], Tokens(output=taken)), left - taken
        yield from (replace(each, model=each.model or best[0]) for each in threads[key] if each.session)


def compaction_usage(state: State, thread: Thread, event: Event) -> Iterator[UsageRecord]:
    """One that was asked for is in no other figure."""
    if event.data.get("trigger") == "manual":
        usage = as_object(event.data.get("compactionTokensUsed"))
        yield from _usage_record(state, thread, event, event.key, _tokens(usage), as_text(usage.get("model")))


def _usage_record(
    state: State, thread: Thread, event: Event, key: str, tokens: Tokens, model: str | None
) -> Iterator[UsageRecord]:
    if tokens != _NONE and state.copied_until is None:
        yield UsageRecord(thread.session, key, thread.turn, tokens, model or thread.model, event.time)


def _tokens(usage: Json) -> Tokens:
    names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    given, output, read, written = (as_count(usage.get(name)) for name in names)
    return Tokens(max(given - read - written, 0), output, read, written)


def _subtract(one: Tokens, other: Tokens) -> Tokens:
    return Tokens(*(max(a - b, 0) for a, b in zip(astuple(one), astuple(other), strict=True)))


class Parser(LogParser[State]):
    state_type = State

    def __init__(self, path: Path, state: State | None) -> None:
        super().__init__(path, state)
        self.backups = Backups()
        self.added: Added = set()
        self.closed: set[str] = set()  # the user messages of turns that are over
        self.details: dict[str, str] = {}
        self._introduced = False

    def place(self) -> tuple[str | None, str | None]:
        main = self.state.threads.get(MAIN)
        return (main.session, main.turn) if main else (None, None)

    def feed(self, record: Json, line: Line) -> Iterator[Record]:
        event, state = Event.of(record), self.state
        if MAIN not in state.threads:
            if not event.type.startswith((*_KNOWN, "user.")):
                raise ValueError("it is no event")
            self._begin(event)
        elif state.copied_until and (event.time is None or event.time >= state.copied_until):
            state.copied_until = None
        yield from self.introduction()
        if not isinstance(record.get("data", {}), dict):
            raise TypeError("its data is no object")
        if event.type == "subagent.started":
            yield from begin_subagent(state, event)
            return
        key = yield from thread_of(state, event)
        yield from self._take(key, state.threads[key], event, line)
        state.resting |= key == MAIN and event.type in _ENDINGS

    def introduction(self) -> Iterator[Record]:
        """Once in each read, since only this tells the importer whose sessions these are."""
        if not self._introduced and (main := self.state.threads.get(MAIN)):
            self._introduced = True
            title = self.details.get("name") or self.details.get("summary") or None
            agent = self.state.agent
            yield SessionRecord(main.session, agent, title, self.state.workspace)
            if agent:
                yield from (SessionRecord(each.session, agent) for each in self.state.threads.values())

    def backup_records(self) -> Iterator[Record]:
        """The present turn's edits as its backups show them."""
        return edits_from_backups(self.state, self.backups, self.added)

    def _begin(self, event: Event) -> None:
        state, opens = self.state, event.type == "session.start"
        state.threads[MAIN] = Thread((opens and event.text("sessionId")) or layout.session_name(self.path))
        state.editor = event.from_editor
        state.copied_until = event.started if opens and not state.editor else None
        recorded = as_text(as_object(event.data.get("context")).get("cwd"))
        state.workspace = state.folder = recorded or self.details.get("cwd") or None

    def _take(self, key: str, thread: Thread, event: Event, line: Line) -> Iterator[Record]:
        match event.type:
            case "user.message":
                yield from self._user(key, thread, event)
            case "assistant.message":
                yield from self._reply(key, thread, event)
            case "assistant.reasoning":
                yield from _thinking(thread, event, event.text("content"))
            case "tool.execution_start" | "tool.user_requested":
                yield from calls.start_call(self.state, key, event)
            case "tool.execution_complete":
                yield from calls.complete_call(self.state, key, event)
            case "abort":
                yield _notice(thread, event, f"Interrupted ({event.text('reason') or 'no reason given'})")
            case kind if kind in _NOTICES:
                if self.state.copied_until is None and (source := layout.fork_source(event)):
                    yield SessionRecord(thread.session, parent=source, relation=Relation.FORK)
                if text := event.text("message") or event.text("content") or event.text("error"):
                    yield _notice(thread, event, text)
            case kind if kind.startswith(_KNOWN):
                yield from self._bookkeeping(thread, event)
            case _:
                yield from self.keep_raw(line)

    def _bookkeeping(self, thread: Thread, event: Event) -> Iterator[Record]:
        match event.type:
            case "session.start" | "session.resume" | "session.context_changed":
                yield from self._context(thread, event)
            case "session.model_change":
                yield from _model(thread, event.text("newModel"))
            case "session.title_changed" if not self.details.get("name"):
                yield SessionRecord(thread.session, title=event.text("title"))
            case "session.usage_record":
                yield from request_usage(self.state, thread, event)
            case "session.shutdown":
                yield from exit_usage(self.state, thread, event)
            case "session.compaction_complete":
                yield from compaction_usage(self.state, thread, event)
                yield from _summary(thread, event)

    def _context(self, thread: Thread, event: Event) -> Iterator[Record]:
        state, context = self.state, as_object(event.data.get("context", event.data))
        state.folder = as_text(context.get("cwd")) or state.folder
        state.workspace = state.workspace or state.folder
        commit = as_text(context.get("headCommit")) if event.type == "session.start" else None
        branch = as_text(context.get("branch")) if state.folder == state.workspace else None
        yield SessionRecord(thread.session, workspace=state.workspace, branch=branch, commit=commit)
        yield from _model(thread, event.text("selectedModel"))
        if not state.editor and (version := event.text("copilotVersion")):
            yield FactRecord(thread.session, Check.VERSION, version)

    def _user(self, key: str, thread: Thread, event: Event) -> Iterator[Record]:
        state, text = self.state, json_text(event.data.get("content"))
        text = text or ("" if event.typed else event.text("transformedContent") or "")
        if key != MAIN:
            yield from open_subagent_turn(state, thread, event.key, text, event.time)
            return
        if event.typed and not (event.steers and thread.turn):
            yield from self.backup_records()
            self.closed.update(prompt_steps.opening.call for prompt_steps in state.prompts)
            state.prompts = []
            state.calls = {name: call for name, call in state.calls.items() if call.thread != MAIN}
            thread.turn = event.key
            yield TurnRecord(thread.session, event.key, event.time, copied=state.copied_until is not None)
        if thread.turn:
            state.prompts.append(PromptSteps(Step(thread.session, thread.turn, event.key, event.time)))
        state.resting = False
        parts: list[Part] = [Text(text), *map(_attachment, as_list(event.data.get("attachments")))]
        role, kind = ("user", MessageKind.PROMPT) if event.typed else ("system", MessageKind.NOTICE)
        yield thread.message(event.key, role, kind, parts, event.time)

    def _reply(self, key: str, thread: Thread, event: Event) -> Iterator[Record]:
        yield from _model(thread, event.text("model"))
        yield from _thinking(thread, event, event.text("reasoningText"))
        if (text := json_text(event.data.get("content"))).strip():
            yield thread.message(f"{event.key}:text", "assistant", MessageKind.TEXT, [Text(text)], event.time)
        requests = as_list(event.data.get("toolRequests"))
        for place, request in enumerate(requests):
            yield calls.request_call(self.state, key, event, as_object(request), place)
        yield from reply_usage(self.state, thread, event)
        if key == MAIN:
            self.state.resting = not requests


def _model(thread: Thread, model: str | None) -> Iterator[Record]:
    if model and model != thread.model:
        thread.model = model
        yield SessionRecord(thread.session, model=model)


def _thinking(thread: Thread, event: Event, text: str | None) -> Iterator[Record]:
    if text:
        key = f"{event.key}:thinking"
        yield thread.message(key, "assistant", MessageKind.THINKING, [Reasoning(text)], event.time)


def _notice(thread: Thread, event: Event, text: str) -> Record:
    notice = thread.message(f"{event.key}:notice", "system", MessageKind.NOTICE, [Text(text)], event.time)
    return replace(notice, mark=Mark.ERROR) if event.type == "session.error" else notice


def _summary(thread: Thread, event: Event) -> Iterator[Record]:
    if event.data.get("success") is not False and (text := event.text("summaryContent")):
        yield thread.message(f"{event.key}:summary", "system", MessageKind.SUMMARY, [Text(text)], event.time)
        summary = {"text": text, "time": event.time, "boundary": thread.last_spoken}
        yield FactRecord(thread.session, Fact.SUMMARY, summary)


def _attachment(value: object) -> Attachment:
    given = as_object(value)
    name = next((text for key in ("displayName", "path", "title") if (text := as_text(given.get(key)))), None)
    return Attachment(name, as_text(given.get("mimeType")), as_text(given.get("data")))
