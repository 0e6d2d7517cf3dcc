"""The store's records as Tandem's clients expect them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import to_builtins

from session_browser.api import Message, Part, Session, ToolCall
from session_browser.api.base import to_milliseconds
from session_browser.runs import Run, state

Json = dict[str, Any]
TOOL_PARTS = ("tool", "tool-invocation", "tool-result")
TOOL_FIELDS = {"name": "tool", "arguments": "args"}  # ours, and the protocol's


def present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _seconds(time: datetime | None) -> int:
    """Clients need a number, so an unknown time is 0."""
    return (to_milliseconds(time) or 0) // 1000


def session(record: Session, said: Iterable[Message] = ()) -> Json:
    shape = present(
        id=record.id,
        title=record.title,
        directory=record.directory or "",
        time={"created": _seconds(record.created), "updated": _seconds(record.updated)},
        messages=messages(record.id, said),
        messageCount=record.message_count,
        version="v1",
        projectID=record.project_id,
        workspaceRoot=record.workspace,
        model=None
        if record.model is None
        else {"providerID": record.provider or "", "modelID": record.model},
        provider=record.provider,
        environment=None if record.imported else state.environment(),
        archived=record.archived,
        createdAtMs=to_milliseconds(record.created),
        parentID=record.parent_id,
        user=record.user,
        name=record.name,
        agentType=record.agent_type or (record.agent if record.imported else None),
        imported=record.imported,
    )
    if move := record.attached:
        shape |= present(
            originWorkspaceRoot=move.origin,
            attachedFromWorkspace=move.source,
            attachedToWorkspace=move.target,
            attachTimestampMs=to_milliseconds(move.time),
            attachReason=move.reason,
        )
    return shape


def messages(session_id: str, records: Iterable[Message]) -> list[Json]:
    return [message(session_id, record) for record in records]


def message(session_id: str, record: Message) -> Json:
    info = present(
        id=record.id,
        sessionID=session_id,
        role=record.role,
        time={"created": _seconds(record.time)},
        createdAtMs=to_milliseconds(record.time),
        turnID=record.turn_id,
    )
    return {"info": info, "parts": [_part(part) for part in record.parts]}


def _part(part: Part) -> Json:
    fields: Json = to_builtins(part)
    if not isinstance(part, ToolCall):
        return fields
    renamed = {TOOL_FIELDS.get(name, name): value for name, value in fields.items()}
    return renamed | {name: renamed.get(name) for name in ("args", "result", "error")}


def run(record: Run) -> Json:
    return {
        "runID": record.id,
        "startedAtMs": record.started_at,
        "lastActivityAtMs": record.active_at,
        "clientID": record.client,
        "agentID": record.agent,
        "agentProfile": record.profile,
    }
