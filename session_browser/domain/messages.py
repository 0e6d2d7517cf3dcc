"""What a message is made of."""

import re
from enum import IntEnum, StrEnum
from typing import Any

import msgspec
from msgspec import Struct


class MessageKind(StrEnum):
    PROMPT = "prompt"  # typed by a person, or a subagent's brief; opens a turn unless it steers one
    TEXT = "text"
    THINKING = "thinking"
    TOOL = "tool"
    RESULT = "result"  # a source's separate message for an outcome that its call also shows
    NOTICE = "notice"  # from the client: an interruption, a local command, an error
    SUMMARY = "summary"  # what a compaction left for the model
    UNRECOGNISED = "unrecognised"  # a record kept raw because we could not interpret it


# These make up the conversation; the other kinds are shown beside it, and are not counted as messages.
SPOKEN = (MessageKind.PROMPT, MessageKind.TEXT, MessageKind.THINKING, MessageKind.TOOL, MessageKind.RESULT)


class Mark(IntEnum):
    """What a message means for its session's state and timeline.

    It is kept in its row, to spare loading it.
    """

    NONE = 0
    READ = 1  # a finished call that only looked at a file
    SEARCH = 2
    OPEN_EDIT = 3
    QUESTION = 4  # that the person has not answered
    GOES_ON = 5  # words in the middle of the work, rather than the answer
    ERROR = 6  # that ended the agent's work
    STOP = 7  # the person interrupted it


class Action(StrEnum):
    """What a tool call does, in words that hold for every agent."""

    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    RUN = "run"
    WEB = "web"
    AGENT = "agent"
    PLAN = "plan"
    OTHER = "other"


class Effects(StrEnum):
    """Whether a tool call may have changed files beyond the edits stored for it."""

    NONE = "none"
    WATCHED = "watched"  # a command whose changes to the project's files were recorded
    UNRECORDED = "unrecorded"


class Text(Struct, tag="text"):
    text: str


class Reasoning(Struct, tag="reasoning"):
    text: str


class Attachment(Struct, tag="attachment", omit_defaults=True):
    name: str | None = None
    media_type: str | None = None
    data: Any = None  # any JSON; base64 text for an image


class ToolCall(Struct, tag="tool", omit_defaults=True):
    """A call and its outcome. With neither `result` nor `error`, the outcome is unknown."""

    name: str
    id: str | None = None
    arguments: Any = None
    result: Any = None
    error: str | None = None
    action: Action = Action.OTHER
    summary: str = ""  # one line on what it did: the command, the path, the pattern
    effects: Effects = Effects.NONE
    duration_ms: int | None = None
    is_preview: bool = False  # the whole result was in a file that is gone
    is_answered_apart: bool = False  # the outcome is a copy, for display, of that in a later message

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def finished(self) -> bool:
        return self.result is not None or self.failed


Part = Text | Reasoning | Attachment | ToolCall


_ASKS = re.compile(r"(?i)ask_?(?:user|question|followup)|user_?input|^question$|exit_?plan|plan_exit")
_DECLINED = re.compile(
    r"(?i)the user (?:doesn't want|rejected|declined|denied)|rejected by (?:the )?user"
    r"|user (?:rejected|cancell?ed)|^refused$"
)
_ERROR = re.compile(r"(?:API [Ee]rror|Error)\b")


def asks_person(call: ToolCall) -> bool:
    return _ASKS.search(call.name) is not None


def was_declined(call: ToolCall) -> bool:
    return _DECLINED.search((call.error or "")[:200]) is not None


def mark_of(kind: MessageKind, parts: list[Part]) -> Mark:
    match kind, parts:
        case MessageKind.TOOL, [ToolCall() as call] if call.finished:
            return {Action.READ: Mark.READ, Action.SEARCH: Mark.SEARCH}.get(call.action, Mark.NONE)
        case _, [*_, ToolCall() as call] if not call.finished:
            return (
                Mark.QUESTION
                if asks_person(call)
                else Mark.OPEN_EDIT
                if call.action is Action.EDIT
                else Mark.GOES_ON
            )
        case MessageKind.NOTICE, [Text(text)]:
            return (
                Mark.STOP
                if text.startswith(("Interrupted", "Stopped:"))
                else Mark.ERROR
                if _ERROR.match(text)
                else Mark.NONE
            )
    return Mark.NONE


def json_text(value: object) -> str:
    """A JSON value as a person would read it: a string as it is, anything else indented."""
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def arguments_text(arguments: object) -> str:
    """A call's arguments, one per line, with strings unescaped so that code stays readable."""
    if not isinstance(arguments, dict):
        return json_text(arguments)
    texts = ((name, json_text(value)) for name, value in arguments.items())
    return "\n".join(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}" for name, text in texts)


def part_text(part: Part) -> str:
    match part:
        case Text(text) | Reasoning(text):
            return text
        case Attachment():
            return f"[{part.name or part.media_type or 'attachment'}]"
        case ToolCall():
            heading = f"{part.name} {part.summary}".strip()
            pieces = (heading, arguments_text(part.arguments), json_text(part.result), part.error)
            return "\n".join(piece for piece in pieces if piece)


def plain_text(parts: list[Part]) -> str:
    """The text parts alone: trimmed, without blanks, one after another."""
    return "\n".join(text for part in parts if isinstance(part, Text) and (text := part.text.strip()))


class Tokens(Struct, frozen=True):
    """Token counts that do not overlap: `input` leaves out what was read from or written to the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def without_overlap(self) -> "Tokens":
        """For a source whose input includes the cache's tokens."""
        uncached = max(0, self.input - self.cache_read - self.cache_write)
        return msgspec.structs.replace(self, input=uncached)
