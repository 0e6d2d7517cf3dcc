"""The event streams."""

from session_browser.domain import clock
from session_browser.server import frames
from session_browser.server.calls import Call
from session_browser.server.routing import Routes
from session_browser.server.streaming import stream

routes = Routes()


@routes.on("GET", "/event")
@routes.on("GET", "/global/event")
async def follow(call: Call) -> object:
    ready = {"status": "ready", "transport": "sse", "timestamp_ms": clock.now()}
    return await stream(
        call,
        frames.Selection(call.query.get("sessionID") or None, call.query.get("runID") or None),
        {"type": "server.connected", "properties": {}},
        {"type": "engine.lifecycle.ready", "properties": ready},
    )


@routes.on("GET", "/run/{runID}/events")
async def of_run(call: Call) -> object:
    run_id, tail = call.path["runID"], call.number("tail")
    if call.wants_stream:
        opening = {"type": "run.stream.connected", "properties": {"runID": run_id}, "runID": run_id}
        return await stream(call, frames.Selection(run_id=run_id), opening)

    def read() -> object:
        events = call.runs.events.of_run.sync(run_id)
        return frames.shapes(events if tail is None else events[max(len(events) - tail, 0) :])

    return await call.read(read, long=True)
