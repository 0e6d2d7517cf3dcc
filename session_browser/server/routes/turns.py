"""A session's turns."""

from msgspec import Struct, structs

from session_browser.api import Turn
from session_browser.api.operations import Id
from session_browser.server.routing import Call, Routes, found, off_loop

routes = Routes()


class _New(Struct):
    id: Id | None = None
    event_id: str | None = None


class _Change(Struct):
    event_id: str


class _Truncate(Struct):
    keep: bool = False


class _Remap(Struct):
    turn_ids: dict[str, Id]


async def _turn(call: Call, turn_id: str) -> Turn:
    turns = await call.store.turns.all(call.id)
    return found(next((turn for turn in turns if turn.id == turn_id), None), "turn")


@routes.on("GET", "/session/{id}/turn")
async def listing(call: Call) -> object:
    return await call.store.turns.all(call.id)


@routes.on("POST", "/session/{id}/turn")
async def create(call: Call) -> object:
    new = await call.body(_New)

    def write() -> str:
        turn_id = call.store.turns.create.sync(call.id, new.id)
        if new.event_id is not None:
            call.store.turns.set_event_id.sync(call.id, turn_id, new.event_id)
        return turn_id

    return await _turn(call, await call.write(write))


@routes.on("DELETE", "/session/{id}/turn")
async def delete_all(call: Call) -> object:
    return {"deleted": await call.store.turns.delete_all(call.id)}


@routes.on("GET", "/session/{id}/turn/{tid}")
async def get(call: Call) -> object:
    turn = await _turn(call, call.path["tid"])
    return structs.asdict(turn) | {"next_event_id": await call.store.turns.next_event_id(call.id, turn.id)}


@routes.on("PATCH", "/session/{id}/turn/{tid}")
async def set_event_id(call: Call) -> object:
    change = await call.body(_Change)
    await call.store.turns.set_event_id(call.id, call.path["tid"], change.event_id)
    return await _turn(call, call.path["tid"])


@routes.on("DELETE", "/session/{id}/turn/{tid}")
async def delete(call: Call) -> object:
    return {"deleted": await call.store.turns.delete(call.id, call.path["tid"])}


@routes.on("POST", "/session/{id}/turn/{tid}/truncate")
async def truncate(call: Call) -> object:
    turns = call.store.turns
    remove = turns.delete_after if (await call.body(_Truncate)).keep else turns.truncate_from
    return {"deleted": await remove(call.id, call.path["tid"])}


@routes.on("POST", "/session/{id}/remap")
async def remap(call: Call) -> object:
    wanted = await call.body(_Remap)
    return {"ok": await off_loop(lambda: call.store.turns.remap(call.id, wanted.turn_ids))}
