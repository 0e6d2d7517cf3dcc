"""The store's records as Tandem's clients expect them, and prompts as they send them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field, to_builtins

from session_browser.api import Message, Part, Session, ToolCall
from session_browser.api.base import to_milliseconds
from session_browser.runs import Run, state

Json = dict[str, Any]
TOOL_PARTS = ("tool", "tool-invocation", "tool-result")
TOOL_FIELDS = {"name": "tool", "arguments": "args"}  # ours, and the protocol's
_ToolMode = Literal["auto", "none", "required"]
_ContextMode = Literal["auto", "compact", "full"]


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


class Model(Struct):
    provider_id: str | None = None
    provider_upper: str | None = field(default=None, name="providerID")
    provider_camel: str | None = field(default=None, name="providerId")
    model_id: str | None = None
    model_upper: str | None = field(default=None, name="modelID")
    model_camel: str | None = field(default=None, name="modelId")

    def __post_init__(self) -> None:
        self.provider_id = self.provider_upper or self.provider_camel or self.provider_id
        self.model_id = self.model_upper or self.model_camel or self.model_id
        if self.model_id is None:
            raise ValueError("A model needs a `modelID`")


class _Text(Struct, tag="text"):
    text: str


class _File(Struct, tag="file"):
    mime: str
    url: str
    filename: str | None = None

    @property
    def text(self) -> str:
        """The URL is only ever quoted."""
        return f"[file mime={self.mime} name={self.filename or 'unknown'} url={self.url}]"


class Prompt(Struct):
    parts: list[_Text | _File]
    model: Model | None = None
    agent: str | None = None
    tool_mode: _ToolMode | None = None
    tool_mode_camel: _ToolMode | None = field(default=None, name="toolMode")
    tool_allowlist: list[str] | None = None
    tool_allowlist_camel: list[str] | None = field(default=None, name="toolAllowlist")
    context_mode: _ContextMode | None = None
    context_mode_camel: _ContextMode | None = field(default=None, name="contextMode")

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)

    @property
    def options(self) -> Json:
        """All that a runner learns of the request besides its text."""
        model, allowed = self.model, self.tool_allowlist_camel
        return present(
            model=model and present(providerID=model.provider_id, modelID=model.model_id),
            agent=self.agent,
            toolMode=self.tool_mode_camel or self.tool_mode,
            toolAllowlist=self.tool_allowlist if allowed is None else allowed,
            contextMode=self.context_mode_camel or self.context_mode,
        )
