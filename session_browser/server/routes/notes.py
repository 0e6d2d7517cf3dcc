"""What a session carries beside its conversation: summary, todos, metadata, graph context and traces."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from session_browser.api import TraceStep
from session_browser.server.routing import Call, Routes, off_loop

routes = Routes()


class _Summary(Struct):
    text: str | UnsetType | None = UNSET
    boundary: str | UnsetType | None = UNSET


class _GraphContext(Struct):
    text: str | None


@routes.on("GET", "/session/{id}/summary")
async def summary(call: Call) -> object:
    return {"summary": await call.store.summaries.get(call.id)}


@routes.on("PUT", "/session/{id}/summary")
async def put_summary(call: Call) -> object:
    wanted = await call.body(_Summary)
    return {"summary": await call.store.summaries.put(call.id, wanted.text, boundary=wanted.boundary)}


@routes.on("POST", "/session/{id}/summarize")
async def summarize(call: Call) -> object:
    return {"ok": True, "summary": await call.store.summaries.summarize(call.id)}


@routes.on("GET", "/session/{id}/todo")
async def todos(call: Call) -> object:
    return await call.store.todos.all(call.id)


@routes.on("PUT", "/session/{id}/todo")
async def replace_todos(call: Call) -> object:
    items = await call.body(list[Any])

    return await off_loop(lambda: call.store.todos.replace(call.id, items))


@routes.on("GET", "/session/{id}/metadata")
async def metadata(call: Call) -> object:
    if keys := call.query.getall("key", []):
        return await call.store.metadata.get_many(call.id, keys)
    return await call.store.metadata.all(call.id)


@routes.on("PATCH", "/session/{id}/metadata")
async def update_metadata(call: Call) -> object:
    values = await call.body(dict[str, str | None])

    def write() -> object:
        for key, value in values.items():
            call.store.metadata.put.sync(call.id, key, value)
        return call.store.metadata.all.sync(call.id)

    return await call.write(write)


@routes.on("GET", "/session/{id}/graph-context")
async def graph_context(call: Call) -> object:
    return _GraphContext(await call.store.graph_context.get(call.id))


@routes.on("PUT", "/session/{id}/graph-context")
async def put_graph_context(call: Call) -> object:
    wanted = await call.body(_GraphContext)
    await call.store.graph_context.put(call.id, wanted.text)
    return wanted


@routes.on("GET", "/session/{id}/trace")
async def traces(call: Call) -> object:
    return await call.store.traces.all(call.id, call.number("last"))


@routes.on("POST", "/session/{id}/trace")
async def add_trace(call: Call) -> object:
    taken = await call.body(TraceStep)
    return {"trace_id": await off_loop(lambda: call.store.traces.add(call.id, taken))}
