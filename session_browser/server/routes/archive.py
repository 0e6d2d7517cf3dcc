"""What concerns the whole archive: health, memory, pruning and backup."""

import asyncio
import tempfile
from pathlib import Path

from aiohttp import web
from msgspec import Struct, structs

from session_browser import __version__
from session_browser.server.routing import HEALTH_PATH, Call, Routes

routes = Routes()
_CHUNK = 2**20


class _Prune(Struct):
    user: str | None = None
    agent_type: str | None = None
    everything: bool = False


@routes.on("GET", HEALTH_PATH)
async def health(call: Call) -> object:
    ready = call.services.ready
    phase = "ready" if ready else "starting"
    return {"healthy": True, "ready": ready, "phase": phase, "apiTokenRequired": True, "version": __version__}


@routes.on("POST", "/session/{id}/memory")
async def remember(call: Call) -> object:
    return {"memory": await call.store.memory.add(call.id)}


@routes.on("GET", "/memory")
async def memories(call: Call) -> object:
    return await call.store.memory.find(call.query.get("q", ""), limit=call.number("limit"))


@routes.on("DELETE", "/memory/{key}")
async def forget(call: Call) -> object:
    return {"deleted": await call.store.memory.delete(call.path["key"])}


@routes.on("POST", "/prune")
async def prune(call: Call) -> object:
    return {"deleted": await call.store.sessions.prune(**structs.asdict(await call.body(_Prune)))}


@routes.on("POST", "/idle")
async def idle(call: Call) -> object:
    await call.store.when_idle()
    return {"ok": True}


@routes.on("GET", "/backup")
async def backup(call: Call) -> object:
    response = web.StreamResponse(headers={"Content-Disposition": 'attachment; filename="archive.db"'})
    response.content_type = "application/vnd.sqlite3"
    folder = tempfile.TemporaryDirectory(prefix="session-browser-backup-", ignore_cleanup_errors=True)
    try:
        await call.store.backup(copy := Path(folder.name, "archive.db"))
        with copy.open("rb") as file:
            response.content_length = copy.stat().st_size
            await response.prepare(call.request)
            while chunk := await asyncio.to_thread(file.read, _CHUNK):
                await response.write(chunk)
    finally:
        await asyncio.to_thread(folder.cleanup)
    return response
