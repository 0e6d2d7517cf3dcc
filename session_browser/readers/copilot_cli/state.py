"""The envelope of Copilot's events, and all that the parser remembers between lines."""

import hashlib
import posixpath
from typing import NamedTuple

import msgspec
from msgspec import Struct

from session_browser.domain.changes import Kind
from session_browser.domain.messages import SPOKEN, MessageKind, Part, Tokens, ToolCall
from session_browser.domain.records import MessageRecord, UsageRecord
from session_browser.readers.copilot_cli.display import Piece
from session_browser.readers.values import Json, as_object, as_text, as_time

MAIN = ""


class Event(NamedTuple):
    type: str
    key: str
    time: int | None
    data: Json
    agent: str | None  # names a subagent; older versions name only the call that started it

    @classmethod
    def of(cls, record: Json) -> "Event":
        data = as_object(record.get("data"))
        key = as_text(record.get("id")) or hashlib.sha256(msgspec.json.encode(record)).hexdigest()[:24]
        agent = as_text(record.get("agentId")) or as_text(data.get("parentToolCallId")) or None
        return cls(as_text(record.get("type")) or "", key, as_time(record.get("timestamp")), data, agent)

    def text(self, name: str) -> str | None:
        return as_text(self.data.get(name)) or None

    @property
    def typed(self) -> bool:
        """Skills, other agents and the autopilot send user messages too."""
        injected = self.data.get("source") not in (None, "", "user") or self.data.get(
            "isAutopilotContinuation"
        )
        is_nudge = self.data.get("content") == "" and not self.data.get("attachments")
        return self.type == "user.message" and not (self.agent or injected or is_nudge)

    @property
    def steers(self) -> bool:
        """Whether a message went into the running turn."""
        return self.data.get("delivery") == "steering"

    @property
    def started(self) -> int | None:
        """When the session began, if this is its first event."""
        return as_time(self.data.get("startTime")) or self.time

    @property
    def from_editor(self) -> bool:
        return self.type == "session.start" and "vscodeVersion" in self.data


def is_event(record: Json) -> bool:
    data = record.get("data")
    if record.get("type") == "session.start":
        return "sessionId" in as_object(data) and (
            "copilotVersion" in as_object(data) or "parentId" in record
        )
    # A log whose first line is damaged.
    spoken = record.get("type") in ("user.message", "assistant.message")
    return spoken and "content" in as_object(data) and record.keys() >= {"id", "parentId", "timestamp"}


class Thread(Struct, omit_defaults=True):
    """The main conversation, or a subagent's."""

    session: str
    parent: str | None = None  # the key of the thread that started it
    turn: str | None = None
    brief: str | None = None  # what a subagent was asked, until its first turn opens
    last_spoken: str | None = None
    model: str | None = None

    def message(
        self, key: str, role: str, kind: MessageKind, parts: list[Part], time: int | None
    ) -> MessageRecord:
        if kind in SPOKEN:
            self.last_spoken = key
        return MessageRecord(self.session, key, self.turn, role, kind, parts, time)


class Call(Struct, omit_defaults=True):
    """A tool call that has no outcome yet."""

    thread: str
    key: str
    turn: str | None
    time: int | None
    tool: ToolCall
    started: int | None = None
    child: str | None = None


class Write(Struct, omit_defaults=True):
    """What a file tool did to one file, as far as it is needed to do the same to a backup."""

    path: str
    kind: Kind
    text: str | None = None  # a new file's content, or what replaced `old`
    old: str | None = None
    pieces: list[Piece] | None = None
    source: str | None = None  # the name that the file was moved from


class Step(Struct, omit_defaults=True):
    """A finished call that may have changed files, or that showed one."""

    session: str
    turn: str
    call: str
    time: int | None
    writes: list[Write] = []
    command: str | None = None
    folder: str | None = None  # where the command ran
    shown: tuple[str, str] | None = None  # a path, and the text that it held

    def names(self, path: str) -> bool:
        return posixpath.basename(path) in (self.command or "")


class PromptSteps(Struct):
    """The work after one user message, under whose id Copilot lists the backups."""

    opening: Step
    steps: list[Step] = []


class State(Struct, omit_defaults=True):
    threads: dict[str, Thread] = {}
    aliases: dict[str, str] = {}  # from the id of a launching call to the key of its thread
    calls: dict[str, Call] = {}
    editor: bool = False  # written by VS Code
    workspace: str | None = None
    folder: str | None = None  # the present working directory
    copied_until: int | None = None  # the session's start, for as long as the events are older
    prompts: list[PromptSteps] = []  # of the present turn
    misread: list[str] = []  # files whose view had bytes replaced, as an edit then does on disk
    resting: bool = False  # the agent has finished its answer
    itemised: bool = False  # each request has a usage record
    unsettled: list[UsageRecord] = []  # replies since the last exit, of which only the output is known
    reported: dict[str, Tokens] = {}  # the totals at the last exit

    @property
    def agent(self) -> str | None:
        """Whose sessions these are, if not the command line's."""
        return "vscode-chat" if self.editor else None
