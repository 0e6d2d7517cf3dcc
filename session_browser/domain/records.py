"""What readers yield and the store takes in.

Every record is an upsert: `session` is the agent's own session id, and `key` is stable across reads and
unique within that session. Yielding a key again replaces the earlier record and keeps its place.
Times are milliseconds since 1970 in UTC, or None where the source has none.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from msgspec import Struct

from session_browser.domain.annotations import TraceStep
from session_browser.domain.changes import Change
from session_browser.domain.messages import Mark, MessageKind, Part, Tokens

NATIVE = "native"  # the agent of a session that was made here rather than imported
QUALIFIER = "@@"  # follows an agent's own id where that is not unique, and comes before what makes it so
UNREAD_TABLE = "has rows that are not read in"  # starts the message of such a problem


class Relation(StrEnum):
    SUBAGENT = "subagent"
    FORK = "fork"
    TRANSCRIPT = "transcript"  # an agent's own record of a run that its parent holds already


class SessionRecord(Struct, tag="session", omit_defaults=True):
    """Comes before the session's other records. A field left as None keeps its stored value."""

    session: str
    agent: str | None = None  # only for a source that holds other agents' sessions, such as an export
    title: str | None = None  # with none, the first prompt serves
    workspace: str | None = None
    model: str | None = None
    branch: str | None = None
    commit: str | None = None  # what the project's HEAD was when the session began
    parent: str | None = None  # the parent's own session id
    relation: Relation | None = None
    # The user's own choices, from an export. They never replace those made in the receiving archive.
    custom_title: str | None = None
    archived: bool | None = None  # an agent's own flag too, which is followed until the user overrules it
    user: str | None = None
    agent_type: str | None = None  # the host's own name for the kind of agent
    provider: str | None = None
    created: int | None = None  # only where messages do not show the session's times
    updated: int | None = None
    has_transcript: bool = False  # another agent keeps its own record of it, under the same id


class TurnRecord(Struct, tag="turn", omit_defaults=True):
    """Comes before the turn's messages and edits. A field left as None keeps its stored value."""

    session: str
    key: str
    time: int | None = None
    started_by: str | None = None  # in a subagent: the key of the parent's turn or message
    copied: bool | None = None  # repeated from the session this one was forked from
    abandoned: bool | None = None  # the person went back and took another path
    vanished: bool = False  # it has gone from the agent's file; saying so spares a `Restart`
    identity: str | None = None  # what a fork's copy of it has too, where the key is not that


class MessageRecord(Struct, tag="message", omit_defaults=True):
    session: str
    key: str
    turn: str | None  # None before the first turn
    role: str  # user, assistant, system or tool
    kind: MessageKind
    parts: list[Part]
    time: int | None = None
    child: str | None = None  # the session id of the subagent that this call started
    mark: Mark = Mark.NONE  # where its parts do not show that


class EditRecord(Struct, tag="edit", omit_defaults=True):
    """A change that really happened; keyed by `call` and path. Paths are absolute or workspace-relative."""

    session: str
    turn: str
    call: str  # the key of the tool call's message, where there is one
    change: Change
    time: int | None = None
    lines: tuple[int | None, int | None] | None = None  # added and removed, in place of our own count


class UsageRecord(Struct, tag="usage", omit_defaults=True):
    """The tokens of one model response. Responses copied from another session get no record."""

    session: str
    key: str | int  # an int is the digest that the archive keeps of a key, as an export gives it back
    turn: str | None
    tokens: Tokens
    model: str | None = None
    time: int | None = None
    hour_cache_write: int = 0  # the part of the cache writes that lasts an hour, and costs more
    fast: bool = False  # made in a provider's dearer, faster mode
    incomplete: bool = False  # some kinds of token are not recorded


class FactRecord(Struct, tag="fact", omit_defaults=True):
    """`name` is a `Fact`, or a metadata key after its prefix. None as `value` withdraws it."""

    session: str
    name: str
    value: Any
    turn: str | None = None
    own: bool = False  # only in an export: the user set it, rather than the source


class TraceRecord(Struct, tag="trace"):
    session: str
    key: str
    step: TraceStep


class Problem(Struct, frozen=True, omit_defaults=True):
    path: str
    line: int | None
    message: str
    session: str | None = None  # in a source of many sessions, the only one that it concerns

    def __str__(self) -> str:
        return f"{self.path}{'' if self.line is None else f':{self.line}'}: {self.message}"


class Checkpoint(Struct):
    """All records so far may be committed; reading resumes from `cursor`, or starts over if it is None."""

    cursor: bytes | None = None


class Restart(Struct):
    """Comes first when the stored cursor no longer fits the source, which is then read from its start."""


SessionData = SessionRecord | TurnRecord | MessageRecord | EditRecord | UsageRecord | FactRecord | TraceRecord
Record = SessionData | Problem | Checkpoint | Restart


# Text fields that have the same name in `SessionRecord`, the session table and the JSON export.
SESSION_ATTRIBUTES = ("workspace", "model", "branch", "user", "agent_type", "provider")
_SESSION_COLUMNS = {name: name for name in SESSION_ATTRIBUTES} | {
    "title": "source_title",
    "commit": "head",
    "parent": "parent_source_id",
    "relation": "relation",
}


@dataclass
class SessionDetails:
    """All of a batch but its messages, edits and usage."""

    columns: dict[str, str] = field(default_factory=dict)
    times: list[int] = field(default_factory=list)
    created: int | None = None
    updated: int | None = None
    facts: dict[tuple[str | None, str, bool], FactRecord] = field(default_factory=dict)
    traces: dict[str, TraceRecord] = field(default_factory=dict)
    turns: list[TurnRecord] = field(default_factory=list)
    custom_title: str | None = None
    archived: bool | None = None
    has_transcript: bool = False

    @property
    def subagent_of(self) -> str | None:
        is_subagent = self.columns.get("relation") == Relation.SUBAGENT
        return self.columns.get("parent_source_id") if is_subagent else None


@dataclass
class Batch(SessionDetails):
    """One session's records between two commits. A repeated key keeps its place and takes the new value."""

    messages: dict[str, MessageRecord] = field(default_factory=dict)
    edits: dict[tuple[str, str], EditRecord] = field(default_factory=dict)
    usage: dict[str | int, UsageRecord] = field(default_factory=dict)

    def add(self, record: SessionData) -> None:
        match record:
            case MessageRecord():
                self.messages[record.key] = record
            case UsageRecord():
                self.usage[record.key] = record
            case EditRecord():
                self.edits[record.call, record.change.path] = record
            case TurnRecord():
                self.turns.append(record)
            case FactRecord():
                self.facts[record.turn, record.name, record.own] = record
            case TraceRecord():
                self.traces[record.key] = record
            case SessionRecord():
                self.times += [time for time in (record.created, record.updated) if time is not None]
                self.created, self.updated = record.created or self.created, record.updated or self.updated
                given = ((column, getattr(record, name)) for name, column in _SESSION_COLUMNS.items())
                self.columns |= {column: str(value) for column, value in given if value is not None}
                self.has_transcript |= record.has_transcript
                self.custom_title = record.custom_title or self.custom_title
                self.archived = self.archived if record.archived is None else record.archived
