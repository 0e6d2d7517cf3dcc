"""All that the parser remembers between lines. It is saved in the cursor, so every list is bounded."""

from msgspec import Struct, field

from session_browser.domain.messages import ToolCall
from session_browser.readers.codex.copies import Copy
from session_browser.readers.codex.header import Header
from session_browser.readers.codex.known_files import KnownFiles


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
    copy: Copy = field(default_factory=Copy)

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
    usage_records: bool = False
