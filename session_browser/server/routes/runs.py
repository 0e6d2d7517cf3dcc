"""Starting, watching and cancelling runs."""

from aiohttp import web

from session_browser.runs import RunConflict, RunHandle, state
from session_browser.server import shapes
from session_browser.server.events import Selection
from session_browser.server.requests import Failure
from session_browser.server.routes import messages
from session_browser.server.routing import Call, Routes, write_stream
from session_browser.server.shapes import Prompt

routes = Routes()
_RUN_HEADER = "X-Tandem-Run-Id"


async def _start(call: Call) -> RunHandle:
    prompt, headers = await call.body(Prompt), call.request.headers
    try:
        return await call.runs.start(
            call.id,
            prompt.text,
            options=prompt.options,
            client=headers.get("X-Tandem-Client-Id"),
            agent=headers.get("X-Tandem-Agent-Id") or prompt.agent,
            profile=prompt.agent,
        )
    except RunConflict as conflict:
        raise Failure(
            409,
            str(conflict),
            "SESSION_RUN_CONFLICT",
            sessionID=call.id,
            activeRun=shapes.run(conflict.active),
            retryAfterMs=state.RETRY_MILLISECONDS,
            attachEventStream=state.stream_path(conflict.active),
        ) from None


@routes.on("POST", "/session/{id}/prompt_async")
async def prompt_async(call: Call) -> object:
    run = (await _start(call)).run
    if call.query.get("return") != "run":
        return web.Response(status=204, headers={_RUN_HEADER: run.id})
    started = {"runID": run.id, "attachEventStream": state.stream_path(run)}
    return web.json_response(started, status=202, headers={_RUN_HEADER: run.id})


@routes.on("POST", "/session/{id}/prompt_sync")
async def prompt_sync(call: Call) -> object:
    handle = await _start(call)
    if call.wants_stream:
        return await write_stream(call, Selection(run_id=handle.run.id, until_finished=True))
    await handle.wait()
    return await messages.listing(call)


@routes.on("GET", "/session/{id}/run")
async def active(call: Call) -> object:
    for run in await call.runs.active(call.id):
        return {"active": shapes.present(**shapes.run(run))}
    return {"active": None}


@routes.on("POST", "/session/{id}/abort", any_session=True)
@routes.on("POST", "/session/{id}/cancel", any_session=True)
async def cancel(call: Call) -> object:
    return {"ok": True, "cancelled": await call.runs.cancel(call.id)}


@routes.on("POST", "/session/{id}/run/{runID}/cancel", any_session=True)
async def cancel_run(call: Call) -> object:
    if await call.runs.cancel(call.id, call.path["runID"]):
        return {"ok": True, "cancelled": True}
    return {"ok": True, "cancelled": False}
