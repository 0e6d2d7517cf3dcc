"""What the parser remembers between the lines of a transcript. It is saved in the cursor."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from session_browser.domain.annotations import Todo
from session_browser.domain.messages import SPOKEN, MessageKind, Part, Tokens, ToolCall
from session_browser.domain.records import MessageRecord, Record, TurnRecord
from session_browser.readers.claude_code.known_files import KnownFiles
from session_browser.readers.values import Json


class Entry(Struct, gc=False):
    """The conversation record that is being read."""

    record: Json
    key: str
    time: int | None
    copied: bool  # repeated from the session that this one was forked from
    repaired: bool  # see `Line.repaired`


class OpenCall(Struct, array_like=True):
    """A tool call that is waiting for its result."""

    tool: ToolCall
    turn: str | None
    time: int | None
    child: str | None = None  # the subagent that it started


class Prompt(Struct, array_like=True):
    key: str
    parent: str | None
    time: int | None
    parts: list[Part]


class Title(NamedTuple):
    rank: int  # a title never replaces one of a higher rank
    text: str


class PendingRecord(NamedTuple):
    line_number: int
    record: Json


class Thread(Struct, omit_defaults=True):
    """One conversation and its turns: the session's own, or a subagent's."""

    session: str
    subagent: bool = False
    workspace: str | None = None
    model: str | None = None
    branch: str | None = None
    started_by: str | None = None  # the call that started this subagent, until its first turn opens
    turn: str | None = None
    turn_copied: bool = False
    # The turns that were not abandoned, each with the parent record of its prompt.
    active_turns: dict[str, str | None] = field(default_factory=dict, name="live")
    abandoned: list[str] = []
    command: Prompt | None = None  # a slash command that nothing has followed yet
    calls: dict[str, OpenCall] = {}
    usage: tuple[str, Tokens, int] | None = None  # the last response's; each of its blocks repeats it
    latest: int = 0  # the time of the newest record
    repeated_until: int = 0  # records up to this time are history that was written out again
    todos: list[Todo] = []
    # The key of the last message, which is where a compaction ends.
    last_message: str | None = field(default=None, name="last_spoken")

    def message(
        self, key: str, role: str, kind: MessageKind, parts: list[Part], time: int | None
    ) -> MessageRecord:
        if kind in SPOKEN:
            self.last_message = key
        return MessageRecord(self.session, key, self.turn, role, kind, parts, time)

    def open_turn(self, prompt: Prompt) -> Iterator[Record]:
        """A prompt without parts opens a turn for work that has no recorded request."""
        if prompt.key in self.active_turns or prompt.key in self.abandoned:
            # Resuming can write history out again, but not the backups that it was first read with.
            self.repeated_until = self.latest
            return
        yield from self._abandon_turns_after(prompt.parent)
        # A result can arrive after the next prompt, but not after the one after that.
        self.calls = {key: call for key, call in self.calls.items() if call.turn == self.turn}
        self.turn = prompt.key
        self.turn_copied = False
        self.repeated_until = 0
        self.active_turns[prompt.key] = prompt.parent
        yield TurnRecord(self.session, prompt.key, prompt.time, self.started_by)
        self.started_by = None
        if prompt.parts:
            yield self.message(prompt.key, "user", MessageKind.PROMPT, prompt.parts, prompt.time)

    def mark_turn_copied(self) -> Iterator[Record]:
        if self.turn is not None and not self.turn_copied:
            self.turn_copied = True
            yield TurnRecord(self.session, self.turn, copied=True)

    def flush_command(self, *, answered: bool) -> Iterator[Record]:
        """The pending slash command is a turn if the model answers it, and otherwise only a notice."""
        command, self.command = self.command, None
        if command is None:
            return
        if answered:
            yield from self.open_turn(command)
        else:
            yield self.message(command.key, "user", MessageKind.NOTICE, command.parts, command.time)

    def _abandon_turns_after(self, parent: str | None) -> Iterator[Record]:
        """A second prompt with the same parent means that the person rewound to that record."""
        # Having no parent is no sign of a rewind: a cleared or stitched history has none either.
        if parent is None or parent not in self.active_turns.values():
            return
        first = list(self.active_turns.values()).index(parent)
        for key in list(self.active_turns)[first:]:
            del self.active_turns[key]
            self.abandoned.append(key)
            yield TurnRecord(self.session, key, abandoned=True)


class State(Struct):
    session: str | None = None
    renamed: bool = False  # the file opens with another session's records
    parent: str | None = None
    diverged: bool = False  # the model has answered in this session, so copied history is over
    marks_copies: bool = False  # a record is a copy only if it says so
    opens_compacted: bool = False  # as only a fork does
    names_another: bool = False  # some record has had another session's id
    version: str | None = None
    queue: list[str] = []  # typed while the model works, and not yet given to it
    # Some versions record such words twice. By their digest: whether the queue did first, and their key.
    steered: dict[str, tuple[bool, str]] = {}
    title: Title | None = None
    summaries: dict[str, str] = {}  # titles by the record they end at, which may be in another file
    last_record: str | None = None
    main: Thread | None = None
    subagents: dict[str, Thread] = {}
    sidechains: dict[str, str] = {}  # the subagent of each inline record, while that subagent runs
    # A subagent's first reply, until more follows and shows that it is not a warm-up.
    pending: list[PendingRecord] = field(default_factory=list, name="held")
    warm_ups: list[str] = []  # subagents that the client started only to fill its cache
    files: KnownFiles = field(default_factory=KnownFiles, name="copies")

    @property
    def workspace(self) -> str | None:
        return self.main.workspace if self.main else None
