"""What is attached to a session or a turn beside its messages and edits. Each fact is a JSON value."""

import uuid
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct, field

from session_browser.domain.text import one_line

# By path, two fingerprints of the turn's edits to that file when it was marked: a quick one that holds only
# in the same archive, and one of their content.
Marks = dict[str, tuple[str, str]]
_TAG_LENGTH = 40
METADATA = "metadata:"  # a session's string metadata is stored as one fact per key, named with this prefix


class Anchor(Struct, frozen=True):
    """Enough about a line to find it again in another version of its file."""

    line: int | None  # counted from 1; None where the record has no positions
    text: str
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()


class Comment(Struct, frozen=True, omit_defaults=True):
    """A review comment. It belongs to the last turn that changed the file in the diff where it was made."""

    id: str
    first_turn: str  # the key of the first such turn
    path: str
    removed: bool  # whether it is on a removed line, which is counted on the earlier side
    anchor: Anchor
    quote: tuple[str, ...]  # the lines that it is about, with their markers, ending in the anchor's
    text: str
    resolved: bool = False
    replies: tuple[str, ...] = ()


class State(StrEnum):
    """In the order in which they need the person."""

    WAITING = "waiting"
    FAILED = "failed"
    WORKING = "working"
    TO_REVIEW = "to-review"
    DONE = "done"


class Standing(NamedTuple):
    state: State = State.DONE
    files: int = 0
    reviewed_files: int = 0
    open_comments: int = 0


class Labels(NamedTuple):
    """What the person has put on a session in order to find it again."""

    starred: bool = False
    tags: tuple[str, ...] = ()
    note: str = ""

    def has_tag(self, tag: str) -> bool:
        return any(tag.casefold() == own.casefold() for own in self.tags)


NO_LABELS = Labels()


def tidy_tags(texts: Iterable[str]) -> tuple[str, ...]:
    """Commas separate tags, a leading `#` is no part of one, and the first spelling of each is kept."""
    tags: dict[str, str] = {}
    for text in texts:
        for piece in text.split(","):
            if tag := one_line(piece.strip().lstrip("# "), _TAG_LENGTH):
                tags.setdefault(tag.casefold(), tag)
    return tuple(tags.values())


class Fact(StrEnum):
    # Of a session
    SUMMARY = "summary"  # {"text", "time", "boundary"}; the last is the key of the last message covered
    TODOS = "todos"  # [{"id", "content", "status"}]
    GRAPH_CONTEXT = "graph_context"  # text
    SHARE_ID = "share_id"  # text
    ATTACHED = "attached"  # {"origin", "from", "to", "time", "reason"}: its latest move to another folder
    STARRED = "starred"  # true
    TAGS = "tags"  # a list of texts
    NOTE = "note"  # text
    # Of a turn
    MESSAGE_DATA = "message:"  # and a message's key; on its turn
    EVENT_ID = "event_id"  # text
    CONTEXT = "context"  # text: what the answer was given to work from
    FEEDBACK_TEXT = "feedback_text"
    SCORE = "score"  # 1 to 5
    GRAPH_ELEMENTS = "graph_elements"  # {"node_ids", "edge_ids"}
    FLAGS = "flags"  # an object of processing flags
    REVIEWED = "reviewed"  # `Marks`
    COMMENTS = "comments"  # a list of `Comment`
    EXTRA = "extra"  # an object: fields of a source's entry that we do not know


class Check(StrEnum):
    """Facts about how well a session was read.

    A reader gives the first two, and the store works out the rest.
    """

    VERSION = "check:version"  # of the client that wrote it
    TOKENS = "check:tokens"  # its output tokens by the agent's own count
    UNKNOWN = "check:unknown"  # [records that were kept raw, all records], if those are many
    EDITS = "check:edits"  # the keys of turns whose edit tools succeeded and gave no edit


class Todo(Struct, frozen=True):
    id: str
    content: str
    status: str


def todo_status(given: object) -> object:
    """An agent's word for it, as ours."""
    known = {"done": "completed", "todo": "pending", "not-started": "pending", "in-progress": "in_progress"}
    return known.get(given, given) if isinstance(given, str) else given


def tidy_todos(items: Iterable[object], *, numbered: bool = False) -> list[Todo]:
    """The usable items of a list. A missing id is made up: from its place if `numbered`, as readers need."""
    todos = []
    for place, item in enumerate(items, start=1):
        given = (
            {name: getattr(item, name) for name in Todo.__struct_fields__} if isinstance(item, Todo) else item
        )
        if not isinstance(given, Mapping):
            continue
        texts = {name: value.strip() for name, value in given.items() if isinstance(value, str)}
        if content := texts.get("content") or texts.get("text"):
            made_up = f"todo-{place if numbered else uuid.uuid4()}"
            todos.append(Todo(texts.get("id") or made_up, content, texts.get("status") or "pending"))
    return todos


class TraceStep(Struct, frozen=True):
    """One step that an agent took, as a memory engine records it. It is not a message."""

    trace_id: str
    origin_function: str
    status: str
    memory_query: str = ""
    memory_context: str = ""
    error_message: str = ""
    session_feedback: str = ""
    method_params: Any = field(default_factory=dict)
    method_return_value: Any = None
