"""Follows the archive's events, whichever process wrote them, and hands each to the streams that want it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import msgspec

from session_browser.api import Store
from session_browser.domain.errors import Closed, SessionBrowserError
from session_browser.runs import Runs
from session_browser.server.shapes import TOOL_PARTS
from session_browser.store import feed, sessions
from session_browser.store.events import Event, first_of_run
from session_browser.store.runs import active

KEEP_ALIVE = b": keep-alive\n\n"
_FINISHED = "session.run.finished"
_HOLD_SECONDS = 1  # a run writes many times a second, and its own events say what
log = logging.getLogger(__name__)
MOST_BEHIND = 2048
KEEP_ALIVE_SECONDS = 10.0
_POLL_SECONDS = 0.025
_STREAMS_PER_PASS = 10  # of the loop, which may also have a window to paint


class Frame(NamedTuple):
    event: Event
    data: bytes


class Batch(NamedTuple):
    data: bytes
    events: int
    last: bool = False  # the stream ends after it


class Selection(NamedTuple):
    session_id: str | None = None
    run_id: str | None = None
    until_finished: bool = False

    def wants(self, event: Event) -> bool:
        if self.session_id is None:
            return self.run_id in (None, event.run_id)
        return event.session_id == self.session_id and (
            None in (self.run_id, event.run_id) or event.run_id == self.run_id
        )

    def batch(self, frames: Iterable[Frame]) -> Batch:
        chosen: list[bytes] = []
        for event, data in frames:
            if self.wants(event):
                adopted = self.run_id is not None and event.run_id is None
                chosen.append(event_line(_shape(event, self.run_id, None)) if adopted else data)
                if self.until_finished and event.type == _FINISHED:
                    return Batch(b"".join(chosen), len(chosen), last=True)
        return Batch(b"".join(chosen), len(chosen))


def event_line(value: object) -> bytes:
    data = msgspec.json.encode(value)
    if not data.isascii():  # some clients split lines at these too
        for separator in "\x85\u2028\u2029":
            data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return b"data: %b\n\n" % data


def event_shapes(events: Sequence[Event]) -> list[dict[str, Any]]:
    """Reads the archive, to name each run's agent."""
    agents = {run_id: _agent(run_id) for run_id in {event.run_id for event in events} if run_id}
    return [_shape(event, event.run_id, agents.get(event.run_id or "")) for event in events]


def encode_events(events: Sequence[Event]) -> list[Frame]:
    return [
        Frame(event, event_line(shape)) for event, shape in zip(events, event_shapes(events), strict=True)
    ]


def _agent(run_id: str) -> str | None:
    started = first_of_run(run_id, "session.run.started")
    return started.properties.get("agentID") if started else None


def _shape(event: Event, run_id: str | None, agent: str | None) -> dict[str, Any]:
    names = {"sessionID": event.session_id} | ({} if run_id is None else {"runID": run_id})
    gained = {} if run_id is None else {"channel": _channel(event)}
    if agent := event.properties.get("agent") or agent:
        gained["agentID"] = agent
    return {"type": event.type, "properties": names | gained | event.properties} | names


def _channel(event: Event) -> str:
    if event.type == "message.part.updated":
        return "tool" if event.properties.get("part", {}).get("type") in TOOL_PARTS else "assistant"
    return "system" if event.type.startswith(("session.", "todo.", "question.")) else "log"


class Tail:
    """Everything here reads the archive, so it belongs in a transaction on a store thread."""

    def __init__(self, runs: Runs) -> None:
        self._events = runs.events
        self.position, self._feed_position = runs.events.latest.sync(), feed.latest()
        self._held: dict[str, float] = {}  # changed sessions not yet announced, and since when
        self.behind = False

    def advance(self) -> list[Frame]:
        events = self._events.after.sync(self.position)
        self.position = events[-1].position if events else self.position
        self.behind = bool(events) and self.position < self._events.latest.sync()
        # A change is announced only after the events that were written with it.
        return encode_events(events if self.behind else events + self._changes())

    def _changes(self) -> list[Event]:
        self._feed_position, changed = feed.since(self._feed_position)
        now = time.monotonic()
        self._held = dict.fromkeys(sorted(changed), now) | self._held
        if not self._held:
            return []
        running = {run.session_id for run in active()}
        due = [uid for uid, since in self._held.items() if uid not in running or now - since >= _HOLD_SECONDS]
        for uid in due:
            del self._held[uid]
        existing = {session.uid for session in sessions.by_uids(due)}
        return [
            Event(self.position, "session.changed" if uid in existing else "session.deleted", uid, None, {})
            for uid in due
        ]


class Subscriber:
    """One stream's backlog."""

    def __init__(self, selection: Selection, transport: asyncio.Transport, position: int) -> None:
        self.selection, self._transport = selection, transport
        self.position = position  # of the last event that it is too late for
        self._backlog: list[bytes] = []
        self._behind, self._ended = 0, False
        self._offered_at = time.monotonic()
        self._due = asyncio.Event()

    async def take(self) -> bytes:
        """All that is waiting, or nothing once the stream has ended."""
        while not (self._backlog or self._ended):
            self._due.clear()
            await self._due.wait()
        data, self._backlog, self._behind = b"".join(self._backlog), [], 0
        return data

    def offer(self, batch: Batch) -> None:
        if self._ended:
            return
        if self._transport.is_closing() or self._behind >= MOST_BEHIND:
            self._backlog.clear()
            self._transport.abort()
            self.end()
        elif batch.data or time.monotonic() - self._offered_at >= KEEP_ALIVE_SECONDS:
            self._backlog.append(batch.data or KEEP_ALIVE)
            self._behind += batch.events
            self._offered_at, self._ended = time.monotonic(), batch.last
            self._due.set()

    def end(self) -> None:
        self._ended = True
        self._due.set()


class Hub:
    """Reads the archive only while there are streams."""

    def __init__(self, store: Store, runs: Runs) -> None:
        self._engine, self._runs = store.engine, runs
        self._followers: set[Subscriber] = set()
        self._task: asyncio.Task[None] | None = None
        self._joining = asyncio.Lock()
        self._position = 0  # of the last event handed out
        self._closed = False

    @asynccontextmanager
    async def following(
        self, selection: Selection, transport: asyncio.Transport
    ) -> AsyncIterator[Subscriber]:
        async with self._joining:
            if self._closed:
                raise Closed("The server is stopping.")
            if self._task is None or self._task.done():
                tail = await self._engine.read(partial(Tail, self._runs))
                self._position, self._task = tail.position, asyncio.create_task(self._follow(tail))
            self._followers.add(follower := Subscriber(selection, transport, self._position))
        try:
            yield follower
        finally:
            self._followers.discard(follower)

    async def close(self) -> None:
        """Streams still get what has been written by now, such as the end of their run."""
        async with self._joining:
            self._closed = True
            if self._task is not None:
                await self._task

    async def _follow(self, tail: Tail) -> None:
        last = False
        try:
            while self._followers and not last:
                await asyncio.sleep(0 if tail.behind else _POLL_SECONDS)
                last = self._closed
                frames = await self._engine.read(tail.advance)
                self._position = tail.position
                await self._hand_out(frames)
        except Exception as error:
            log.warning("Streams were closed: %s", error, exc_info=not isinstance(error, SessionBrowserError))
        finally:
            for follower in self._followers:
                follower.end()

    async def _hand_out(self, frames: list[Frame]) -> None:
        batches: dict[Selection, Batch] = {}
        for count, follower in enumerate(list(self._followers), start=1):
            if follower.selection not in batches:
                batches[follower.selection] = follower.selection.batch(frames)
            follower.offer(batches[follower.selection])
            if frames and count % _STREAMS_PER_PASS == 0:
                await asyncio.sleep(0)
