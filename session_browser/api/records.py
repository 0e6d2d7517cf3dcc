"""The values that the store takes and gives. Times are in UTC, to the millisecond; None means unknown."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from session_browser.api.base import to_datetime
from session_browser.api.tool_results import as_given
from session_browser.domain.annotations import Fact
from session_browser.domain.changes import Fidelity, Kind
from session_browser.domain.messages import Part, Tokens, plain_text
from session_browser.store import facts, messages, models, sessions, usage

_NO_USAGE: tuple[Tokens | None, str | None] = (None, None)


class Move(Struct, frozen=True, kw_only=True):
    """A session's latest attachment to another workspace."""

    origin: str | None  # where it was before its first move
    source: str | None
    target: str | None
    time: datetime | None
    reason: str | None


class Session(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    user: str
    name: str | None  # the key given to `ensure`
    agent: str  # "native", or the agent whose files it mirrors
    agent_type: str | None
    imported: bool
    workspace: str | None
    directory: str | None
    project_id: str | None
    model: str | None
    provider: str | None
    parent_id: str | None
    archived: bool
    message_count: int
    created: datetime | None
    updated: datetime | None
    attached: Move | None


class Status(Struct, frozen=True, kw_only=True):
    archived: bool
    shared: bool
    share_id: str | None
    parent_id: str | None
    restore_points: int
    can_unrewind: bool


class Message(Struct, frozen=True):
    """One that the store gives back always has an `id`."""

    role: str
    parts: list[Part]
    id: str | None = None
    time: datetime | None = None
    turn_id: str | None = None
    usage: Tokens | None = None
    model: str | None = None  # that used those tokens
    data: Any = None  # any JSON of the caller's, which is never shown

    @property
    def text(self) -> str:
        """The text parts alone: trimmed, without blanks, joined by newlines."""
        return plain_text(self.parts)


class Summary(Struct, frozen=True, kw_only=True):
    text: str | None
    time: datetime | None
    boundary: str | None  # the id of the last message covered
    covered: int | None  # how many messages that is


class Compacted(Struct, frozen=True):
    summary: Summary | None
    messages: list[Message]


class Turn(Struct, frozen=True, kw_only=True):
    id: str
    number: int
    time: datetime | None
    event_id: str | None


class Edit(Struct, frozen=True, kw_only=True):
    turn_id: str
    tool_call_id: str
    path: str  # relative to the workspace where inside it
    kind: Kind
    original_path: str | None
    added: int | None
    removed: int | None
    fidelity: Fidelity


class EditContent(Struct, frozen=True):
    """None is no file on the missing side of a create or a delete, and otherwise unknown content."""

    before: bytes | None
    after: bytes | None


class RewindDelta(Struct, frozen=True):
    messages: int
    at_restore_point: int
    difference: int


class GraphElements(Struct, frozen=True):
    node_ids: list[str] = []
    edge_ids: list[str] = []


class QaEntry(Struct, frozen=True, kw_only=True):
    """A turn seen as a question and its answer."""

    id: str
    time: datetime | None
    question: str | None
    answer: str | None
    context: str | None
    feedback_text: str | None
    score: int | None
    graph_elements: GraphElements | None
    flags: dict[str, Any] | None
    extra: dict[str, Any]  # fields of an imported entry that we do not know


class Memory(Struct, frozen=True, kw_only=True):
    key: str
    kind: str = "chat_exchange"
    time: datetime
    user_text: str
    assistant_text: str
    user_message_id: str
    assistant_message_id: str
    session_id: str
    title: str
    workspace: str | None
    project_id: str | None


def project_id(session: models.Session) -> str | None:
    if session.folder is None:
        return session.project_id
    # Lowering bytes changes ASCII letters only.
    return "workspace-" + hashlib.sha256(session.folder.encode().lower()).hexdigest()[:12]


def session_record(session: models.Session) -> Session:
    move = facts.get(session.id, Fact.ATTACHED)
    attached = move and Move(
        origin=move.get("origin"),
        source=move.get("from"),
        target=move.get("to"),
        time=to_datetime(move.get("time")),
        reason=move.get("reason"),
    )
    return Session(
        id=session.uid,
        title=session.title,
        user=session.user,
        name=session.name,
        agent=session.agent,
        agent_type=session.agent_type,
        imported=not session.native,
        workspace=session.folder,
        directory=session.location or session.directory or session.workspace,
        project_id=project_id(session),
        model=session.model,
        provider=session.provider,
        parent_id=sessions.uid_of(session.parent_id),
        archived=session.archived,
        message_count=session.messages,
        created=to_datetime(session.created_at),
        updated=to_datetime(session.updated_at),
        attached=attached,
    )


def message_records(session_id: int, rows: Sequence[messages.SpokenMessage]) -> list[Message]:
    used = usage.of_messages(session_id, [row.key for row in rows])
    data = facts.of_turn_keys(session_id, {row.turn_key for row in rows if row.turn_key})
    return [
        Message(
            row.role,
            as_given(row.parts),
            row.key,
            to_datetime(row.time),
            row.turn_key,
            *used.get(row.key, _NO_USAGE),
            data.get(Fact.MESSAGE_DATA + row.key),
        )
        for row in rows
    ]
