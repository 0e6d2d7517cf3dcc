"""The async session store, for any asyncio loop. `docs/api.md` describes these public names."""

from session_browser.api.records import (
    Compacted,
    Edit,
    EditContent,
    GraphElements,
    Memory,
    Message,
    Move,
    QaEntry,
    RewindDelta,
    Session,
    Status,
    Summary,
    Turn,
)
from session_browser.api.store import Store
from session_browser.domain.annotations import Todo, TraceStep
from session_browser.domain.changes import Fidelity, Kind
from session_browser.domain.errors import (
    ArchiveError,
    Busy,
    Closed,
    Conflict,
    Invalid,
    NotFound,
    ReadOnly,
    SessionBrowserError,
    WriteFailed,
)
from session_browser.domain.messages import Action, Attachment, Effects, Part, Reasoning, Text, ToolCall

__all__ = [
    "Action",
    "ArchiveError",
    "Attachment",
    "Busy",
    "Closed",
    "Compacted",
    "Conflict",
    "Edit",
    "EditContent",
    "Effects",
    "Fidelity",
    "GraphElements",
    "Invalid",
    "Kind",
    "Memory",
    "Message",
    "Move",
    "NotFound",
    "Part",
    "QaEntry",
    "ReadOnly",
    "Reasoning",
    "RewindDelta",
    "Session",
    "SessionBrowserError",
    "Status",
    "Store",
    "Summary",
    "Text",
    "Todo",
    "ToolCall",
    "TraceStep",
    "Turn",
    "WriteFailed",
]
