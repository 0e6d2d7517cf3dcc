"""Turns events into records. A subagent's events lie among those of its parent."""

from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import Attachment, MessageKind, Part, Reasoning, Text, json_text
from session_browser.domain.records import FactRecord, Record, Relation, SessionRecord, TurnRecord
from session_browser.readers.copilot_cli import calls, forks, layout, subagents, usage
from session_browser.readers.copilot_cli.backups import Backups
from session_browser.readers.copilot_cli.events import Event
from session_browser.readers.copilot_cli.settle import Added, settle
from session_browser.readers.copilot_cli.state import MAIN, State, Step, Stretch, Thread
from session_browser.readers.json_lines import Line
from session_browser.readers.log import LogParser
from session_browser.readers.values import Json, as_list, as_object, as_text

# Unless handled by name, these tell of the client's own workings or repeat what other events say.
_KNOWN = (
    *("session.", "model.", "hook.", "assistant.", "subagent.", "tool.", "permission.", "skill.", "system."),
    *("external_tool.", "user_input.", "elicitation.", "exit_plan_mode.", "pending_messages.", "command."),
)
_NOTICES = ("session.info", "session.warning", "session.error", "system.notification", "subagent.failed")
_ENDINGS = ("abort", "session.error", "session.shutdown", "session.task_complete")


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
            yield from subagents.begin(state, event)
            return
        key = yield from subagents.thread_of(state, event)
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

    def settled(self) -> Iterator[Record]:
        """The present turn's edits as its backups show them."""
        return settle(self.state, self.backups, self.added)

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
                yield from calls.start(self.state, key, event)
            case "tool.execution_complete":
                yield from calls.complete(self.state, key, event)
            case "abort":
                yield _notice(thread, event, f"Interrupted ({event.text('reason') or 'no reason given'})")
            case kind if kind in _NOTICES:
                if self.state.copied_until is None and (source := forks.source_of(event)):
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
                yield from usage.of_request(self.state, thread, event)
            case "session.shutdown":
                yield from usage.at_exit(self.state, thread, event)
            case "session.compaction_complete":
                yield from usage.of_compaction(self.state, thread, event)
                yield from _summary(thread, event)

    def _context(self, thread: Thread, event: Event) -> Iterator[Record]:
        state, context = self.state, as_object(event.data.get("context", event.data))
        state.folder = as_text(context.get("cwd")) or state.folder
        state.workspace = state.workspace or state.folder
        commit = as_text(context.get("headCommit")) if event.type == "session.start" else None
        branch = as_text(context.get("branch")) if state.folder == state.workspace else None
        yield SessionRecord(thread.session, workspace=state.workspace, branch=branch, commit=commit)
        yield from _model(thread, event.text("selectedModel"))

    def _user(self, key: str, thread: Thread, event: Event) -> Iterator[Record]:
        state, text = self.state, json_text(event.data.get("content"))
        if key != MAIN:
            yield from subagents.open_turn(state, thread, event.key, text, event.time)
            return
        if event.typed and not (event.steers and thread.turn):
            yield from self.settled()
            self.closed.update(stretch.opening.call for stretch in state.stretches)
            state.stretches = []
            state.calls = {name: call for name, call in state.calls.items() if call.thread != MAIN}
            thread.turn = event.key
            yield TurnRecord(thread.session, event.key, event.time, copied=state.copied_until is not None)
        if thread.turn:
            state.stretches.append(Stretch(Step(thread.session, thread.turn, event.key, event.time)))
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
            yield calls.request(self.state, key, event, as_object(request), place)
        yield from usage.of_reply(self.state, thread, event)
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
    return thread.message(f"{event.key}:notice", "system", MessageKind.NOTICE, [Text(text)], event.time)


def _summary(thread: Thread, event: Event) -> Iterator[Record]:
    if event.data.get("success") is not False and (text := event.text("summaryContent")):
        yield thread.message(f"{event.key}:summary", "system", MessageKind.SUMMARY, [Text(text)], event.time)
        summary = {"text": text, "time": event.time, "boundary": thread.last_spoken}
        yield FactRecord(thread.session, Fact.SUMMARY, summary)


def _attachment(value: object) -> Attachment:
    given = as_object(value)
    name = next((text for key in ("displayName", "path", "title") if (text := as_text(given.get(key)))), None)
    return Attachment(name, as_text(given.get("mimeType")), as_text(given.get("data")))
