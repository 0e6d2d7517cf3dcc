"""Creating, listing, changing and deleting sessions."""

import os
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from session_browser.api import Store, base
from session_browser.api.operations import Id
from session_browser.api.records import session_record
from session_browser.api.sessions import status_of
from session_browser.server import shapes
from session_browser.server.requests import Failure
from session_browser.server.routing import Call, Routes
from session_browser.server.shapes import Model
from session_browser.store import sessions

routes = Routes()
_PAGE_SIZE = 20
_UNREACHABLE_IDS = ("status", "ensure", ".", "..")  # their paths mean something else


class _New(Struct):
    id: Annotated[Id, Meta(max_length=500)] | None = None
    user: str | None = None
    agent_type: str | None = None
    title: str | None = None
    directory: str | None = None
    workspace_root: str | None = None
    project_id: str | None = None
    model: Model | None = None
    provider: str | None = None
    permission: list[Any] | None = None


class _Key(Struct):
    user: str | None = None
    name: str | None = None


class _Change(Struct):
    title: str | UnsetType | None = UNSET
    archived: bool | UnsetType = UNSET
    permission: list[Any] | None = None


class _Move(Struct):
    target_workspace: Id
    reason_tag: str | None = None


def _in_full(store: Store, session_id: str) -> shapes.Json:
    return shapes.session(session_record(base.existing(session_id)), store.messages.all.sync(session_id))


@routes.on("POST", "/session")
async def create(call: Call) -> object:
    new = await call.body(_New)
    if new.id in _UNREACHABLE_IDS:
        raise Failure(422, f"“{new.id}” cannot be a session’s id.")

    def write() -> shapes.Json:
        made = call.store.sessions.create.sync(
            new.id,
            user=new.user,
            agent_type=new.agent_type,
            title=new.title,
            directory=new.directory,
            workspace=new.workspace_root,
            project_id=new.project_id,
            model=new.model.model_id if new.model else None,
            provider=new.provider or (new.model.provider_id if new.model else None),
        )
        call.runs.permissions.add_rules.sync(made.id, new.permission or [])
        return shapes.session(made)

    return await call.write(write)


@routes.on("POST", "/session/ensure")
async def ensure(call: Call) -> object:
    key = await call.body(_Key)
    return shapes.session(await call.store.sessions.ensure(key.user, key.name))


@routes.on("GET", "/session", slow=1)
async def listing(call: Call) -> object:
    page, size, archived = call.number("page") or 1, call.number("page_size"), call.flag("archived")
    size = _PAGE_SIZE if size is None else max(size, 1)
    scope, workspace = call.choice("scope", "global", "workspace"), call.query.get("workspace", "").strip()
    if "\0" in workspace:
        raise Failure(400, "A folder’s path cannot hold a NUL character.")
    if scope == "workspace" and not workspace:
        try:
            workspace = os.getcwd()
        except OSError:
            return []

    def read() -> list[shapes.Json]:
        matching = call.store.sessions.find.sync(
            user=call.query.get("user"),
            agent_type=call.query.get("agent_type"),
            archived=archived,
            workspace=None if scope == "global" else workspace or None,
            text=call.query.get("q"),
            limit=size,
            offset=(page - 1) * size,
        )
        return [shapes.session(each) for each in matching]

    return await call.read(read)


@routes.on("GET", "/session/status")
async def statuses(call: Call) -> object:
    busy = {run.session_id for run in await call.runs.active()}

    def read() -> shapes.Json:
        states = {}
        for session in sessions.listing(everything=True):
            status = status_of(session)
            meta = {
                "archived": status.archived,
                "shared": status.shared,
                "parentID": status.parent_id,
                "snapshotCount": status.restore_points,
            }
            states[session.uid] = {"type": "busy" if session.uid in busy else "idle", "meta": meta}
        return states

    return await call.read(read, long=True)


@routes.on("GET", "/session/{id}", slow=0.5)
async def get(call: Call) -> object:
    return await call.read(lambda: _in_full(call.store, call.id), long=True)


@routes.on("PATCH", "/session/{id}")
async def update(call: Call) -> object:
    change = await call.body(_Change)

    def write() -> None:
        call.store.sessions.update.sync(call.id, title=change.title, archived=change.archived)
        if call.runs.permissions.add_rules.sync(call.id, change.permission or []):
            base.save(base.existing(call.id), touch=False)

    await call.write(write)
    return await get(call)


@routes.on("DELETE", "/session/{id}", any_session=True)
async def delete(call: Call) -> object:
    return {"deleted": await call.store.sessions.delete(call.id)}


@routes.on("POST", "/session/{id}/clear")
async def clear(call: Call) -> object:
    return {"ok": await call.store.sessions.clear(call.id)}


@routes.on("POST", "/session/{id}/attach")
async def attach(call: Call) -> object:
    move = await call.body(_Move)
    await call.store.sessions.attach(call.id, move.target_workspace, move.reason_tag or "")
    return await get(call)


@routes.on("POST", "/session/{id}/share")
async def share(call: Call) -> object:
    return {"ok": True, "shareID": await call.store.sessions.share(call.id)}


@routes.on("DELETE", "/session/{id}/share")
async def unshare(call: Call) -> object:
    return {"ok": await call.store.sessions.unshare(call.id)}


@routes.on("POST", "/session/{id}/init", any_session=True)
async def init(_: Call) -> object:
    return {"ok": True}
