"""Carries what a runner says into the store, a few times a second however fast it comes."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from session_browser.api import base, messages
from session_browser.api.engine import Engine
from session_browser.domain import clock
from session_browser.domain.messages import Part, Reasoning, Text, ToolCall
from session_browser.domain.records import MessageRecord
from session_browser.domain.text import valid
from session_browser.runs import events, ledger
from session_browser.runs.patience import write_patiently
from session_browser.runs.records import Run

_FLUSH_SECONDS = 0.03
Told = tuple[str, dict[str, Any]]


class Stream:
    def __init__(self, engine: Engine, run: Run, turn: str, on_write: Callable[[], None]) -> None:
        self._engine, self._run, self._turn, self._on_write = engine, run, turn, on_write
        self._due: dict[str, MessageRecord] = {}
        self._told: list[Told] = []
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
        told = {
            "tool": call.name,
            "args": call.arguments,
            "state": state,
            "result": call.result,
            "error": call.error,
        }
        self._queue(
            record, {"type": "tool"} | {name: value for name, value in told.items() if value is not None}
        )

    def tell(self, kind: str, **properties: object) -> None:
        self._told.append((kind, properties))
        if self._flusher is None or self._flusher.done():
            if self._flusher is not None:
                self._flusher.result()  # a failed write must fail the run, not vanish
            self._flusher = asyncio.get_running_loop().create_task(self._flush())

    async def drain(self) -> None:
        if self._flusher is not None:
            await asyncio.shield(self._flusher)

    def _record(self, part: Part, earlier: MessageRecord | None) -> MessageRecord:
        key, time = (earlier.key, earlier.time) if earlier else (messages.new_id(), clock.now())
        return MessageRecord(
            "", key, self._turn, "assistant", messages.kind_of("assistant", [part]), [part], time
        )

    def _queue(self, record: MessageRecord, part: dict[str, Any], **properties: object) -> None:
        self._due[record.key] = record
        names = {"id": f"{record.key}:0", "sessionID": self._run.session_id, "messageID": record.key}
        self.tell("message.part.updated", part=names | part, **properties)

    async def _flush(self) -> None:
        while self._told:
            due, told, self._due, self._told = list(self._due.values()), self._told, {}, []
            await write_patiently(self._engine, partial(_write, self._run, due, told))
            self._on_write()
            if self._told:
                await asyncio.sleep(_FLUSH_SECONDS)


def _write(run: Run, records: list[MessageRecord], told: list[Told]) -> None:
    if (session := ledger.session_of(run)) is not None:
        messages.store(session, records)
        for kind, properties in told:
            events.emit(kind, run.session_id, run.id, **properties)
        base.commit(session)
