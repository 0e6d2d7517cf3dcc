"""The event streams."""

from session_browser.domain import clock
from session_browser.server.events import Selection, event_shapes
from session_browser.server.routing import Call, Routes, write_stream

routes = Routes()


@routes.on("GET", "/event")
@routes.on("GET", "/global/event")
async def follow(call: Call) -> object:
    ready = {"status": "ready", "transport": "sse", "timestamp_ms": clock.now()}
    return await write_stream(
        call,
        Selection(call.query.get("sessionID") or None, call.query.get("runID") or None),
        {"type": "server.connected", "properties": {}},
        {"type": "engine.lifecycle.ready", "properties": ready},
    )


@routes.on("GET", "/run/{runID}/events")
async def of_run(call: Call) -> object:
    run_id, tail = call.path["runID"], call.number("tail")
    if call.wants_stream:
        opening = {"type": "run.stream.connected", "properties": {"runID": run_id}, "runID": run_id}
        return await write_stream(call, Selection(run_id=run_id), opening)

    def read() -> object:
        events = call.runs.events.of_run.sync(run_id)
        return event_shapes(events if tail is None else events[max(len(events) - tail, 0) :])

    return await call.read(read, long=True)
