"""Records of file edits. Storing one writes no file."""

from msgspec import Struct, structs

from session_browser.api import Kind
from session_browser.server.routing import Call, Routes, found

routes = Routes()


class _Edit(Struct):
    turn_id: str
    tool_call_id: str
    path: str
    kind: Kind = Kind.EDIT
    original_path: str | None = None
    before: bytes | None = None
    after: bytes | None = None
    added: int | None = None
    removed: int | None = None

    def __post_init__(self) -> None:
        if "\0" in self.path + (self.original_path or ""):
            raise ValueError("A path cannot hold a NUL character")


@routes.on("GET", "/session/{id}/edit")
async def listing(call: Call) -> object:
    calls = call.query.getall("tool_call_id", None)
    return await call.store.edits.find(call.id, turn_id=call.query.get("turn"), tool_call_ids=calls)


@routes.on("PUT", "/session/{id}/edit")
async def put(call: Call) -> object:
    await call.store.edits.put(call.id, **structs.asdict(await call.body(_Edit)))
    return {"ok": True}


@routes.on("GET", "/session/{id}/edit/content")
async def content(call: Call) -> object:
    sides = await call.store.edits.content(call.id, call.required("tool_call_id"), call.required("path"))
    return found(sides, "edit")
