"""A session's messages, and the window of them that a model is given."""

import asyncio
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from session_browser.api import Message, Part
from session_browser.api.operations import Id
from session_browser.domain.text import moment
from session_browser.server import shapes
from session_browser.server.requests import convert
from session_browser.server.routing import Call, Routes, off_loop
from session_browser.server.shapes import Prompt

routes = Routes()
_OUR_TOOL_FIELDS = {theirs: ours for ours, theirs in shapes.TOOL_FIELDS.items()}
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
_Seconds = Annotated[int, Meta(ge=_FIRST_SECOND, le=_LAST_SECOND)]
_Milliseconds = Annotated[int, Meta(ge=1000 * _FIRST_SECOND, le=1000 * _LAST_SECOND + 999)]
_PART: Any = Part


class _Said(Prompt):
    role: Id = "user"
    id: Id | None = None
    turn_id: Id | None = None


class _Time(Struct):
    created: _Seconds


class _Info(Struct):
    role: Id
    id: Id | None = None
    time: _Time | None = None
    exact_time: _Milliseconds | None = field(default=None, name="createdAtMs")
    turn_id: Id | None = field(default=None, name="turnID")


class _Message(Struct):
    """As it is read, so that a client can send back what it got."""

    info: _Info
    parts: list[shapes.Json]

    def record(self) -> Message:
        info, stamp = self.info, self.info.exact_time
        if stamp is None and info.time is not None:
            stamp = 1000 * info.time.created
        time = None if stamp is None else moment(stamp)
        return Message(info.role, [_part(each) for each in self.parts], info.id, time, info.turn_id)


def _part(fields: shapes.Json) -> Part:
    if fields.get("type") in shapes.TOOL_PARTS:
        fields = {_OUR_TOOL_FIELDS.get(name, name): value for name, value in fields.items()} | {
            "type": "tool"
        }
    part: Part = convert(fields, _PART)
    return part


@routes.on("GET", "/session/{id}/message")
async def listing(call: Call) -> object:
    return await call.read(lambda: shapes.messages(call.id, call.store.messages.all.sync(call.id)), long=True)


@routes.on("POST", "/session/{id}/message")
async def append(call: Call) -> object:
    said = await call.body(_Said)
    stored = await call.store.messages.append(
        call.id, said.role, said.text, message_id=said.id, turn_id=said.turn_id
    )
    return shapes.message(call.id, stored)


@routes.on("PUT", "/session/{id}/message")
async def replace(call: Call) -> object:
    wanted = await call.body(list[_Message])
    stored = await off_loop(lambda: call.store.messages.replace(call.id, [each.record() for each in wanted]))
    return await asyncio.to_thread(shapes.messages, call.id, stored)


@routes.on("POST", "/session/{id}/message/{mid}/part")
async def append_part(call: Call) -> object:
    fields = await call.body(shapes.Json)
    stored = await off_loop(lambda: call.store.messages.append_part(call.id, call.path["mid"], _part(fields)))
    return await asyncio.to_thread(shapes.message, call.id, stored)


@routes.on("GET", "/session/{id}/history")
async def history(call: Call) -> object:
    limit = call.number("limit")
    if call.flag("compacted"):
        compacted = await call.store.summaries.compacted_history(call.id)
        said = await asyncio.to_thread(shapes.messages, call.id, compacted.messages)
        return {"summary": compacted.summary, "messages": said}
    window = await call.store.messages.context(call.id, call.query.get("query", ""), limit)
    return await asyncio.to_thread(shapes.messages, call.id, window)
