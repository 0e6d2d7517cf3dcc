"""Everything that is remembered between the lines of a transcript."""

from typing import Any

from msgspec import Struct, field

from session_browser.domain.annotations import Todo
from session_browser.domain.messages import SPOKEN, MessageKind, Part, Tokens, ToolCall
from session_browser.domain.records import MessageRecord
from session_browser.readers.claude_code.copies import Copies


class Call(Struct, array_like=True):
    """A tool call that is waiting for its result."""

    tool: ToolCall
    turn: str | None
    time: int | None
    child: str | None = None


class Prompt(Struct, array_like=True):
    key: str
    parent: str | None
    time: int | None
    parts: list[Part]


class Thread(Struct, omit_defaults=True):
    """One conversation: the session's own, or a subagent's."""

    session: str
    subagent: bool = False
    workspace: str | None = None
    model: str | None = None
    branch: str | None = None
    started_by: str | None = None
    turn: str | None = None
    turn_copied: bool = False
    live: dict[str, str | None] = {}  # the parent record of each turn's prompt, unless abandoned
    abandoned: list[str] = []
    command: Prompt | None = None  # a slash command that nothing has followed yet
    calls: dict[str, Call] = {}
    usage: tuple[str, Tokens] | None = None
    latest: int = 0
    repeated_until: int = 0
    todos: list[Todo] = []
    last_spoken: str | None = None  # the key of the last message, where a compaction ends

    def message(
        self, key: str, role: str, kind: MessageKind, parts: list[Part], time: int | None
    ) -> MessageRecord:
        if kind in SPOKEN:
            self.last_spoken = key
        return MessageRecord(self.session, key, self.turn, role, kind, parts, time)


class State(Struct):
    session: str | None = None
    renamed: bool = False  # the file opens with another session's records
    parent: str | None = None
    diverged: bool = False  # the model has answered in this session, so copied history is over
    title: tuple[int, str] | None = None  # with its rank
    summaries: dict[str, str] = {}  # titles by the record they end at, which may be in another file
    last_record: str | None = None
    main: Thread | None = None
    subagents: dict[str, Thread] = {}
    sidechains: dict[str, str] = {}  # the subagent of each inline record, while that subagent runs
    held: list[tuple[int, dict[str, Any]]] = []  # an agent's opening reply, which may be all it ever says
    warm_ups: list[str] = []
    copies: Copies = field(default_factory=Copies)

    @property
    def workspace(self) -> str | None:
        return self.main.workspace if self.main else None
