"""What the parser remembers between lines: which thread this is, and which lines it copied from its parent.

It is saved in the cursor, so every list is bounded.
"""

import re
from collections.abc import Iterator

from msgspec import Struct, field

from session_browser.domain.messages import MessageKind, Part, Text, ToolCall
from session_browser.domain.records import MessageRecord, Problem, Record, TurnRecord
from session_browser.readers.codex.known_files import KnownFiles
from session_browser.readers.json_lines import Line
from session_browser.readers.values import Json, as_count, as_object, as_text

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"({_UUID})(?:_([\w-]+))?\.jsonl")
_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_PAUSE_MS = 1000
_MOST_TURNS = 200


class Header(Struct):
    thread: str
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    parent: str | None = None
    subagent: bool = False
    base: str | None = None  # the thread whose history this file continues without copying it
    base_end: int = 0  # the ordinal of the first line there that it leaves behind
    first_own_ordinal: int = 0
    version: str | None = None


def ids_in_name(name: str) -> tuple[str | None, str | None]:
    """The thread's id and, for a further file of that thread, the file's own."""
    found = _NAME.search(name)
    return (found[1], found[2]) if found else (None, None)


def is_bare_header(record: Json) -> bool:
    return "type" not in record and isinstance(record.get("id"), str) and "timestamp" in record


def read_header(record: Json) -> Header | None:
    if record.get("type") == "session_meta":
        record = as_object(record.get("payload"))
    elif not is_bare_header(record):
        return None
    thread = as_text(record.get("id"))
    if not thread:
        return None
    git = as_object(record.get("git"))
    source = as_object(record.get("source"))
    spawn = as_object(as_object(source.get("subagent")).get("thread_spawn"))
    spawner = as_text(record.get("parent_thread_id")) or as_text(spawn.get("parent_thread_id"))
    return Header(
        thread,
        cwd=as_text(record.get("cwd")),
        branch=as_text(git.get("branch")),
        commit=as_text(git.get("commit_hash")),
        parent=spawner or as_text(record.get("forked_from_id")),
        subagent=bool(spawner) or "subagent" in source,
        base=as_text(as_object(record.get("history_base")).get("thread_id")),
        base_end=as_count(as_object(record.get("history_base")).get("end_ordinal_exclusive")),
        version=as_text(record.get("cli_version")),
        first_own_ordinal=int(as_count(record.get("subagent_history_start_ordinal"))),
    )


class CopiedPrefix(Struct, omit_defaults=True):
    """Older files do not say where the copy ends.

    Ids hold the time at which they were made, so a turn older than the thread is copied. Without turn
    ids, the copy is the burst of lines written as the file was made.
    """

    active: bool = False
    over: bool = False
    by_id: bool = False
    latest: int | None = None

    def see_turn(self, turn: str | None, header: Header) -> None:
        if self.over or not header.parent or header.base:
            return
        began, born = _creation_time(turn), _creation_time(header.thread)
        if began is not None and born is not None:
            self.active, self.over, self.by_id = began < born, began >= born, True

    def see_time(self, time: int | None) -> bool:
        """Whether the copy ended before a line of this time."""
        if time is None or self.over:
            return False
        paused = self.latest is not None and time - self.latest > _PAUSE_MS
        self.latest = max(time, self.latest or 0)
        if paused and self.active and not self.by_id:
            self.active, self.over = False, True
        return self.over


def _creation_time(identifier: str | None) -> int | None:
    found = _TIMED_ID.match(identifier or "")
    return int(found[1] + found[2], 16) if found else None


class Call(Struct, omit_defaults=True):
    """A tool call about which more may be logged. Its output is not kept."""

    key: str
    turn: str | None
    time: int | None
    tool: ToolCall
    cwd: str | None = None
    command: str | None = None
    patch: str | None = None
    script: bool = False  # JavaScript that calls other tools
    repaired: bool = False
    child: str | None = None
    reported: bool = False  # an event gave the outcome or, for a script, took its row
    answered: bool = False  # the model was given an output
    running: bool = False  # that output left a process behind


class Prompt(Struct, omit_defaults=True):
    """The latest prompt, while its second record may still come."""

    key: str
    digest: str
    confirmed: bool  # an event showed that it was typed
    images: bool


class Reply(Struct):
    key: str
    digest: str
    length: int


class State(Struct):
    header: Header = field(default_factory=lambda: Header(""))
    origin: str = ""  # tells this file's keys from those of the thread's other files
    clock: int = 0  # the latest time that any record has had
    tick: int = 0  # how many records have come since it moved
    inherits: bool = False  # its token totals may start above zero
    bare: bool = False  # the earliest layout
    cwd: str | None = None
    model: str | None = None
    copy: CopiedPrefix = field(default_factory=CopiedPrefix)

    turn: str | None = None
    turns: list[str] = []  # those that can still be rolled back
    task: str | None = None  # Codex's id for a turn that has had no prompt yet
    started_by: str | None = None
    prompt: Prompt | None = None
    prompt_events: bool = False  # this client logs typed prompts as events
    responded: bool = False
    unpaired: list[str] = []  # replies and reasoning seen in only one of their two records
    reply: Reply | None = None
    spoken: list[str] = []  # the keys of the last two messages; a summary can take the row of one

    calls: dict[str, Call] = {}
    files: KnownFiles = field(default_factory=KnownFiles)

    totals: list[int] | None = None
    outer_totals: list[int] | None = None  # the session's, while a review keeps totals of its own
    review: str | None = None  # during one: the digest of its instruction, once that has come
    usage_records: bool = False


class Thread:
    def __init__(self, state: State, source: str, line: Line, time: int | None) -> None:
        self.state = state
        self.source = source
        self.line = line
        self.time = time
        self.session = state.header.thread
        # Not the ordinal or the call id: a thread's files can share the one, and providers reuse the other.
        # Nor the line number, which would pass to another record when a line above is taken out.
        self.key = f"{state.origin}:{state.clock:x}:{state.tick}"

    def message(
        self, role: str, kind: MessageKind, parts: list[Part], key: str | None = None
    ) -> MessageRecord:
        return MessageRecord(self.session, key or self.key, self.state.turn, role, kind, parts, self.time)

    def notice(self, text: str) -> MessageRecord:
        return self.message("system", MessageKind.NOTICE, [Text(text)])

    def problem(self, text: str) -> Problem:
        return Problem(self.source, self.line.number, text)

    def open_turn(self) -> Iterator[Record]:
        state = self.state
        state.turn, state.task = state.task or self.key, None
        state.turns = [*state.turns[-_MOST_TURNS:], state.turn]
        state.unpaired = []
        state.calls = {name: call for name, call in state.calls.items() if call.running or not call.answered}
        state.files.next_turn()
        yield TurnRecord(self.session, state.turn, self.time, state.started_by, state.copy.active or None)

    def note_response(self) -> None:
        """The model has spoken, so whatever is typed from here on is a new prompt."""
        self.state.prompt, self.state.responded = None, True
