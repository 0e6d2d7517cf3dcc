"""Events as they go over the wire, and which of them a stream wants."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from session_browser.server.shapes import TOOL_PARTS
from session_browser.store.events import Event, first_of_run

KEEP_ALIVE = b": keep-alive\n\n"
_FINISHED = "session.run.finished"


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
                chosen.append(line(_shape(event, self.run_id, None)) if adopted else data)
                if self.until_finished and event.type == _FINISHED:
                    return Batch(b"".join(chosen), len(chosen), last=True)
        return Batch(b"".join(chosen), len(chosen))


def line(value: object) -> bytes:
    data = msgspec.json.encode(value)
    if not data.isascii():  # some clients split lines at these too
        for separator in "\x85\u2028\u2029":
            data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return b"data: %b\n\n" % data


def shapes(events: Sequence[Event]) -> list[dict[str, Any]]:
    """Reads the archive, to name each run's agent."""
    agents = {run_id: _agent(run_id) for run_id in {event.run_id for event in events} if run_id}
    return [_shape(event, event.run_id, agents.get(event.run_id or "")) for event in events]


def encoded(events: Sequence[Event]) -> list[Frame]:
    return [Frame(event, line(shape)) for event, shape in zip(events, shapes(events), strict=True)]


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
