"""One entry of the conversation as the client wrote it, and all that the parser remembers between lines."""

from typing import NamedTuple

from msgspec import Struct

from session_browser.domain.messages import ToolCall
from session_browser.readers.values import Json

_MOST_RECENT = 100  # the client itself rewrites only its latest messages


class Message(NamedTuple):
    session: str
    key: str
    time: int | None
    parts: list[Json]
    fields: Json
    repaired: bool

    @property
    def from_model(self) -> bool:
        """Whether it is a real response, rather than one that the client made up or copied."""
        return any(self.fields.get(name) for name in ("model", "tokens", "toolCalls"))


class Entry(Struct, array_like=True):
    """A message that may yet be written again."""

    turn: str | None
    copied: bool = False
    finished_calls: list[int] = []  # the places of its calls whose outcome was taken in


class PendingCall(Struct, array_like=True):
    """A call known only from the model's history, where its outcome is a message of its own."""

    key: str
    turn: str | None
    time: int | None
    tool: ToolCall


class State(Struct, omit_defaults=True):
    session: str | None = None
    announced: bool = False  # a session in which nothing was said is not listed
    title: str | None = None
    digest: str | None = None  # of the project's path
    workspace: str | None = None
    model: str | None = None
    started: int | None = None
    subagent: bool = False
    parent: str | None = None
    forked: bool = False
    forked_from: str | None = None  # the file, until its session is known
    latest: int = 0  # the time of the newest message
    turn: str | None = None
    live: dict[str, str] = {}  # the turns not gone back from, each with a digest of its prompt
    copies: dict[str, str] = {}  # the turn of each prompt that a compaction wrote again
    compacting: bool = False
    spoken: str | None = None  # the key of the latest message of the conversation
    recent: dict[str, Entry] = {}
    waiting: dict[str, PendingCall] = {}
    replays: bool = True  # the client is too old to record what its edits did
    texts: dict[str, str] = {}  # files as the session last saw them whole, while `replays`

    def remember(self, key: str, entry: Entry) -> Entry:
        self.recent[key] = entry
        for table in (self.recent, self.waiting):
            while len(table) > _MOST_RECENT:
                del table[next(iter(table))]
        return entry
