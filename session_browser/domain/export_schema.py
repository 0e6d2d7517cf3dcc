"""Our JSON export, version 1, as `docs/export.md` describes it.

Files written today have to load in every later release, so these structs do not follow the archive's
tables. A field may be added if it has a default; any other change needs a new `VERSION`.
"""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from session_browser.domain.changes import Content, Doubt, Kind
from session_browser.domain.messages import Action, Effects, MessageKind
from session_browser.domain.records import Relation

FORMAT = "session-browser"
VERSION = 1
PARTIAL = "partial_copy"  # the fact that marks a session imported from a `partial` export

Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(min_length=1)]


class Base64(Struct):
    base64: bytes


Data = str | Base64  # a string stands for its UTF-8 bytes


class Text(Struct, tag="text"):
    text: str


class Thinking(Struct, tag="thinking"):
    text: str


class Attachment(Struct, tag="attachment", omit_defaults=True):
    name: str | None = None
    media_type: str | None = None
    data: Any = None


class ToolCall(Struct, tag="tool_call", omit_defaults=True, kw_only=True):
    name: str
    id: str | None = None
    action: Action
    summary: str = ""
    arguments: Any = None
    result: Any = None
    error: str | None = None
    effects: Effects
    duration_ms: int | None = None
    answered_apart: bool = False


Part = Text | Thinking | Attachment | ToolCall


class Message(Struct, omit_defaults=True, kw_only=True):
    key: str
    position: int  # in the whole session, since the messages of two turns can interleave
    role: str
    kind: MessageKind
    time: Time | None = None
    subagent: str | None = None
    parts: list[Part]


class Side(Struct, omit_defaults=True):
    content: Content
    mode: Annotated[str, Meta(pattern="^[0-7]{1,6}$")] | None = None
    data: Data | None = None


class Hunk(Struct, omit_defaults=True):
    old_offset: Count | None
    new_offset: Count | None
    lines: list[Data]
    vague_lines: tuple[Count, ...] = ()


class Edit(Struct, omit_defaults=True, kw_only=True):
    call: str
    position: int
    time: Time | None = None
    path: str
    original_path: str | None = None
    kind: Kind
    before: Side
    after: Side
    hunks: list[Hunk] | None = None
    normalised: bool = False
    doubts: tuple[Doubt, ...] = ()
    added: Count | None = None
    removed: Count | None = None


class Fact(Struct):
    name: Name
    value: Any
    own: bool = False  # the user's layer, where null hides what the source says


class TraceStep(Struct, kw_only=True):
    key: str
    trace_id: str
    origin_function: str
    status: str
    memory_query: str = ""
    memory_context: str = ""
    error_message: str = ""
    session_feedback: str = ""
    method_params: Any = None
    method_return_value: Any = None


class Turn(Struct, kw_only=True):
    number: int
    key: str
    time: Time | None = None
    started_by: str | None = None
    copied: bool = False
    abandoned: bool = False
    vanished: bool = False
    reverted: bool = False  # in the exporter's project; an import takes no notice
    partly_reverted: bool = False
    facts: list[Fact] = []
    messages: list[Message]
    edits: list[Edit]


class Usage(Struct, kw_only=True):
    key: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]  # not a number: many JSON tools round 64 bits
    turn: str | None = None
    time: Time | None = None
    model: str | None = None
    input_tokens: Count
    output_tokens: Count
    cache_read_tokens: Count
    cache_write_tokens: Count
    hour_cache_write_tokens: Count = 0
    fast: bool = False
    incomplete: bool = False


class Session(Struct, kw_only=True):
    id: str
    agent: Name
    source_id: Name
    title: str
    source_title: str | None = None
    custom_title: str | None = None
    archived: bool = False
    workspace: str | None = None
    model: str | None = None
    branch: str | None = None
    commit: str | None = None
    parent_source_id: str | None = None
    relation: Relation | None = None
    user: str | None = None
    agent_type: str | None = None
    provider: str | None = None
    created: Time | None = None
    updated: Time | None = None
    facts: list[Fact] = []
    trace_steps: list[TraceStep] = []
    usage: list[Usage]
    preamble: list[Message]
    turns: list[Turn]  # last, so that it can be written one turn at a time


class Header(Struct):
    """What every version keeps, so that a newer file can be told from a damaged one."""

    format: str
    version: int


class Document(Header):
    sessions: list[Session]  # written one at a time, as `turns` are
    partial: bool = False  # something was masked or left out, so it never replaces a session
