"""Writes one event stream: its opening, a run's past, and then whatever the hub hands it."""

from contextlib import suppress

from aiohttp import web

from session_browser.server import frames
from session_browser.server.calls import Call

_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}


async def stream(call: Call, selection: frames.Selection, *opening: object) -> web.StreamResponse:
    if (transport := call.request.transport) is None:
        raise ConnectionResetError
    response = web.StreamResponse(headers=_HEADERS)
    async with call.services.hub.following(selection, transport) as follower:
        past = await _past(call, selection, follower.position)
        with suppress(ConnectionError):
            await response.prepare(call.request)
            await response.write(b"".join([*map(frames.line, opening), past.data]))
            while not past.last and (data := await follower.take()):
                await response.write(data)
    return response


async def _past(call: Call, selection: frames.Selection, position: int) -> frames.Batch:
    """Up to where the hub takes over, so that no event is missed or sent twice."""
    if (run_id := selection.run_id) is None:
        return frames.Batch(b"", 0)

    def read() -> frames.Batch:
        events = call.runs.events.of_run.sync(run_id)
        return selection.batch(frames.encoded([event for event in events if event.position <= position]))

    return await call.read(read, long=True)
