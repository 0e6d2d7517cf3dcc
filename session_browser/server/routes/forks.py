"""Forking and rewinding a conversation, and what has changed in it. No project file is touched."""

from msgspec import Struct, structs

from session_browser.api import base
from session_browser.api.operations import Id
from session_browser.diff.net import net_changes
from session_browser.export.patch import patch_of
from session_browser.server import shapes
from session_browser.server.routing import Call, Routes, off_loop
from session_browser.store import edits

routes = Routes()


class _Fork(Struct):
    through_turn: str | None = None
    turn_ids: dict[str, Id] | None = None


@routes.on("POST", "/session/{id}/fork")
async def fork(call: Call) -> object:
    wanted = structs.asdict(await call.body(_Fork))
    made = await off_loop(lambda: call.store.sessions.fork(call.id, **wanted))
    shape = await call.read(lambda: shapes.session(made, call.store.messages.all.sync(made.id)), long=True)
    return shape | {"ok": True, "session": shape}


@routes.on("GET", "/session/{id}/children", any_session=True)
async def children(call: Call) -> object:
    return await call.read(lambda: list(map(shapes.session, call.store.sessions.children.sync(call.id))))


@routes.on("POST", "/session/{id}/restore-point")
async def take_restore_point(call: Call) -> object:
    await call.store.restore_points.take(call.id)
    return {"ok": True}


@routes.on("POST", "/session/{id}/revert", any_session=True)
async def rewind(call: Call) -> object:
    return {"ok": await call.store.restore_points.rewind(call.id)}


@routes.on("POST", "/session/{id}/unrevert", any_session=True)
async def unrewind(call: Call) -> object:
    return {"ok": await call.store.restore_points.unrewind(call.id)}


@routes.on("GET", "/session/{id}/diff", any_session=True)
async def diff(call: Call) -> object:
    def read() -> shapes.Json:
        if (delta := call.store.restore_points.delta.sync(call.id)) is None:
            return {}
        changes = edits.changes(edits.of_turns(base.existing(call.id)))
        patch, warnings = patch_of(changes)
        if (text := patch.decode(errors="replace")).encode() != patch:
            warnings.append("Bytes that are not UTF-8 were replaced; the diff command gives the exact patch.")
        return {
            "sessionID": call.id,
            "currentMessageCount": delta.messages,
            "lastSnapshotMessageCount": delta.at_restore_point,
            "delta": delta.difference,
            "diff": text,
            "files": list(dict.fromkeys(net.change.path for net in net_changes(changes))),
            "warnings": warnings,
        }

    return await call.read(read, long=True)
