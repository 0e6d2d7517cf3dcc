"""What a runner is given: the prompt, the conversation so far, and the ways to answer."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from msgspec import structs, to_builtins

from session_browser.api import Message, Session, Store, base, message_writing
from session_browser.api.engine import Engine
from session_browser.api.operations import as_json
from session_browser.domain import clock
from session_browser.domain.messages import Action, Effects, Part, Reasoning, Text, Tokens, ToolCall
from session_browser.domain.records import MessageRecord, UsageRecord
from session_browser.domain.text import valid
from session_browser.runs import permissions, state
from session_browser.runs.records import RunError, Timing
from session_browser.runs.snapshots import FileActivity
from session_browser.store import events, links, runs
from session_browser.store.packing import pack_usage
from session_browser.store.runs import Run
from session_browser.store.writer import SessionWriter

_FLUSH_SECONDS = 0.03
PendingEvent = tuple[str, dict[str, Any]]
_ANSWER_POLL_SECONDS = 0.05


class Stream:
    def __init__(self, engine: Engine, run: Run, turn: str, on_write: Callable[[], None]) -> None:
        self._engine, self._run, self._turn, self._on_write = engine, run, turn, on_write
        self._due: dict[str, MessageRecord] = {}
        self._events: list[PendingEvent] = []
        self._open: MessageRecord | None = None  # the message that text is being added to
        self._half = ""
        self.calls: dict[str, MessageRecord] = {}
        self._flusher: asyncio.Task[None] | None = None

    def words(self, kind: type[Text] | type[Reasoning], delta: str) -> None:
        # An agent written in JavaScript can cut a chunk in the middle of an emoji.
        delta = (self._half + delta).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        delta, self._half = (delta[:-1], delta[-1]) if "\ud800" <= delta[-1:] <= "\udbff" else (delta, "")
        if not (delta := valid(delta)):
            return
        part = self._open.parts[0] if self._open else None
        if self._open is not None and isinstance(part, kind):
            self._open = self._record(kind(part.text + delta), self._open)
        else:
            self._open = self._record(kind(delta), None)
        self._queue(self._open, {"type": "text" if kind is Text else "reasoning", "text": delta}, delta=delta)

    def call(self, call: ToolCall, state: str) -> None:
        assert call.id is not None
        if call.id not in self.calls:
            self._open = None
        self.calls[call.id] = record = self._record(call, self.calls.get(call.id))
        pending_events = {
            "tool": call.name,
            "args": call.arguments,
            "state": state,
            "result": call.result,
            "error": call.error,
        }
        self._queue(
            record,
            {"type": "tool"} | {name: value for name, value in pending_events.items() if value is not None},
        )

    def emit(self, kind: str, **properties: object) -> None:
        self._events.append((kind, properties))
        if self._flusher is None or self._flusher.done():
            if self._flusher is not None:
                self._flusher.result()  # a failed write must fail the run, not vanish
            self._flusher = asyncio.get_running_loop().create_task(self._flush())

    async def drain(self) -> None:
        if self._flusher is not None:
            await asyncio.shield(self._flusher)

    def _record(self, part: Part, earlier: MessageRecord | None) -> MessageRecord:
        key, time = (earlier.key, earlier.time) if earlier else (message_writing.new_id(), clock.now())
        return MessageRecord(
            "", key, self._turn, "assistant", message_writing.kind_of("assistant", [part]), [part], time
        )

    def _queue(self, record: MessageRecord, part: dict[str, Any], **properties: object) -> None:
        self._due[record.key] = record
        names = {"id": f"{record.key}:0", "sessionID": self._run.session_id, "messageID": record.key}
        self.emit("message.part.updated", part=names | part, **properties)

    async def _flush(self) -> None:
        while self._events:
            due, pending_events, self._due, self._events = list(self._due.values()), self._events, {}, []
            await self._engine.write_with_retry(partial(_write, self._run, due, pending_events))
            self._on_write()
            if self._events:
                await asyncio.sleep(_FLUSH_SECONDS)


def _write(run: Run, records: list[MessageRecord], pending_events: list[PendingEvent]) -> None:
    if (session := state.session_of(run)) is not None:
        message_writing.put_messages(session, records)
        for kind, properties in pending_events:
            events.emit(kind, run.session_id, run.id, **properties)
        base.save(session)


class RunContext:
    def __init__(
        self,
        store: Store,
        run: Run,
        session: Session,
        prompt: str,
        options: Mapping[str, Any],
        turn: str,
        stream: Stream,
        timing: Timing,
    ) -> None:
        self.run, self.session, self.prompt, self.options = run, session, prompt, options
        self._store, self._engine = store, store.engine
        self._turn, self._stream, self._timing = turn, stream, timing
        self.activity = FileActivity()

    async def history(self) -> list[Message]:
        """The conversation before this prompt. A summary stands in for the messages that it covers."""
        found = await self._store.summaries.compacted_history(self.session.id)
        summary = found.summary.text if found.summary and found.summary.boundary else None
        earlier = [message for message in found.messages if message.turn_id != self._turn]
        return [Message("system", [Text(summary)]), *earlier] if summary else earlier

    def text(self, delta: str) -> None:
        self._stream.words(Text, delta)

    def thinking(self, delta: str) -> None:
        self._stream.words(Reasoning, delta)

    def tool(self, call: ToolCall, state: str | None = None, *, paths: Iterable[str] = ()) -> str:
        """Report a call as it now stands; the same id again replaces it. Gives its id.

        `state` is pending, running, completed, failed or denied. Changes to `paths` count as this call's.
        """
        call_id = call.id or message_writing.new_id()
        call = as_json(structs.replace(call, id=call_id), ToolCall)
        call = call if state == "denied" else message_writing.with_effects(call)
        self._stream.call(
            call, state or ("failed" if call.failed else "completed" if call.finished else "running")
        )
        self.activity.makers |= dict.fromkeys(paths, call_id)
        if call.finished and (call.action is Action.EDIT or call.effects is not Effects.NONE):
            self.activity.stirred.set()
        return call_id

    async def usage(self, tokens: Tokens, model: str | None = None) -> None:
        """Add the tokens of one or more requests."""
        record = UsageRecord("", message_writing.new_id(), self._turn, tokens, model, clock.now())

        def write() -> None:
            if (session := state.session_of(self.run)) is not None:
                SessionWriter(session).put_usage([pack_usage(record)])

        await self._engine.write_with_retry(write)

    async def plan(self, items: Iterable[object]) -> None:
        """Replace the session's todos."""
        if await self._engine.read(partial(runs.exists, self.run)):
            todos = await self._store.todos.replace(self.session.id, list(items))
            self._stream.emit("todo.updated", todos=to_builtins(todos))

    async def permit(
        self, permission: str, pattern: str, *, tool: str | None = None, arguments: object = None
    ) -> bool:
        """Go by the session's rules, and where they say to ask, wait. No answer in time is a no."""
        if self._rules_out(permission, tool):
            return False
        action = await self._engine.read(partial(permissions.verdict, self.session.id, permission, pattern))
        if action != "ask":
            return action == "allow"
        await self._stream.drain()
        question = (self.run, permission, pattern, tool or permission, as_json(arguments))
        request = await self._engine.write(
            lambda: permissions.ask(*question) if runs.should_continue(self.run) else ""
        )
        limit = self._timing.permission
        deadline = None if limit is None else time.monotonic() + limit
        while (status := await self._engine.read(partial(permissions.status, request))) == "pending":
            if deadline is not None and time.monotonic() >= deadline:
                await self._engine.write(partial(permissions.answer, request, "no"))
            else:
                await asyncio.sleep(_ANSWER_POLL_SECONDS)
        return status == "approved"

    async def denies(self, permission: str, pattern: str) -> bool:
        """Whether a rule forbids it. Nobody is asked."""
        verdict = partial(permissions.verdict, self.session.id, permission, pattern)
        return self._rules_out(permission, None) or await self._engine.read(verdict) == "deny"

    async def limits(self, permission: str) -> bool:
        """Whether any rule denies something under this permission."""
        return await self._engine.read(partial(permissions.has_denial, self.session.id, permission))

    def _rules_out(self, permission: str, tool: str | None) -> bool:
        allowed = self.options.get("toolAllowlist")
        is_unlisted = allowed is not None and permission not in allowed and tool not in allowed
        return is_unlisted or self.options.get("toolMode") == "none"

    async def reachable(self, path: str) -> Path:
        """The real file behind a path. Raises `RunError` outside the workspace, barring an override."""
        workspace = self.session.workspace
        if workspace is None or "\0" in path:
            raise RunError(f"{path!r} cannot be reached: it is no path, or the session has no folder.")
        real, root = await asyncio.to_thread(
            lambda: [Path(os.path.realpath(os.path.join(workspace, p))) for p in (path, "")]
        )
        override = await self._engine.read(partial(runs.override_expiry, self.session.id))
        if real.is_relative_to(root) or override is not None:
            return real
        raise RunError(f"{path} lies outside the session’s workspace.")

    async def link(self, agent_session_id: str) -> None:
        """Name the agent's own transcript of this run, so that an import does not list it twice."""

        def write() -> None:
            if (session := state.session_of(self.run)) is not None:
                links.claim_transcript(agent_session_id, session.id)

        await self._engine.write(write)


@runtime_checkable
class ChecksOptions(Protocol):
    def check(self, options: Mapping[str, Any]) -> None:
        """Raises `Invalid` for an option that the runner cannot honour, before anything is stored."""


class Runner(Protocol):
    async def run(self, context: RunContext) -> None:
        """Answer `context.prompt`. Returning completes the run and raising fails it.

        When the run is cancelled or times out this coroutine is cancelled, and must leave nothing running.
        """
