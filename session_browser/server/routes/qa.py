"""Turns as questions and answers, and their feedback."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, structs

from session_browser.api import GraphElements, QaEntry
from session_browser.api.operations import Id
from session_browser.server.routing import Call, Routes, found, off_loop

routes = Routes()


class _New(Struct):
    question: str
    answer: str
    context: str | None = None
    id: Id | None = None


class _Change(Struct):
    question: str | UnsetType = UNSET
    answer: str | UnsetType = UNSET
    context: str | UnsetType | None = UNSET
    feedback_text: str | UnsetType | None = UNSET
    score: int | UnsetType | None = UNSET
    graph_elements: GraphElements | UnsetType | None = UNSET
    flags: dict[str, Any] | UnsetType | None = UNSET


class _Feedback(Struct):
    text: str | None = None
    score: int | None = None


async def _entry(call: Call, turn_id: str) -> QaEntry:
    return found(await call.store.qa.get(call.id, turn_id), "turn")


@routes.on("GET", "/session/{id}/qa")
async def listing(call: Call) -> object:
    last = call.number("last")
    return await (call.store.qa.all(call.id) if last is None else call.store.qa.latest(call.id, last))


@routes.on("POST", "/session/{id}/qa")
async def add(call: Call) -> object:
    new = await call.body(_New)
    turn_id = await call.store.qa.add(call.id, new.question, new.answer, new.context, entry_id=new.id)
    return await _entry(call, turn_id)


@routes.on("PATCH", "/session/{id}/qa/{tid}")
async def update(call: Call) -> object:
    change = structs.asdict(await call.body(_Change))
    await off_loop(lambda: call.store.qa.update(call.id, call.path["tid"], **change))
    return await _entry(call, call.path["tid"])


@routes.on("DELETE", "/session/{id}/qa/{tid}")
async def delete(call: Call) -> object:
    return {"deleted": await call.store.qa.delete(call.id, call.path["tid"])}


@routes.on("PUT", "/session/{id}/turn/{tid}/feedback")
async def set_feedback(call: Call) -> object:
    feedback = await call.body(_Feedback)
    await call.store.qa.set_feedback(call.id, call.path["tid"], feedback.text, feedback.score)
    return await _entry(call, call.path["tid"])


@routes.on("DELETE", "/session/{id}/turn/{tid}/feedback")
async def clear_feedback(call: Call) -> object:
    await call.store.qa.clear_feedback(call.id, call.path["tid"])
    return await _entry(call, call.path["tid"])
