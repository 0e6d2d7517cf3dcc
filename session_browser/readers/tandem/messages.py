"""A session's own fields and facts, and its turns, messages and edits."""

from collections.abc import Callable, Collection, Iterator

from msgspec import to_builtins

from session_browser.domain import paths
from session_browser.domain.annotations import METADATA, Fact, tidy_todos
from session_browser.domain.messages import (
    Attachment,
    Effects,
    MessageKind,
    Part,
    Reasoning,
    Text,
    ToolCall,
    json_text,
)
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    Relation,
    SessionData,
    SessionRecord,
    TurnRecord,
)
from session_browser.domain.titles import derive_title, is_placeholder
from session_browser.readers.tandem.storage import StoredSession
from session_browser.readers.tandem.tools import KnownFiles, tool_call
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text, as_time

_KEPT = ("slug", "version", "project_id", "source_kind")
_ROLES = ("user", "assistant", "system", "tool")


def time_of(value: object) -> int | None:
    """Tandem has both RFC 3339 and milliseconds."""
    return as_milliseconds(value) or as_time(value)


def folder_of(session: Json, *names: str) -> str | None:
    """The first of these fields that names a place. A directory of `.` does not."""
    return next((text for name in names if paths.is_absolute(text := as_text(session.get(name)) or "")), None)


def session_record(session_id: str, stored: StoredSession) -> SessionRecord:
    session, meta = stored.session, stored.meta or {}
    model, times = as_object(session.get("model")), as_object(session.get("time"))
    # The second is OpenCode's field, which it gives to subagents.
    origin, caller = as_text(meta.get("parent_id")), as_text(session.get("parentID"))
    return SessionRecord(
        session_id,
        title=_title(session),
        workspace=folder_of(session, "workspace_root", "directory"),
        model=as_text(model.get("model_id")),
        provider=as_text(session.get("provider")) or as_text(model.get("provider_id")),
        parent=origin or caller or None,
        relation=Relation.FORK if origin else Relation.SUBAGENT if caller else None,
        archived=None if stored.meta is None else meta.get("archived") is True,
        created=time_of(times.get("created")),
        updated=time_of(times.get("updated")),
    )


def _title(session: Json) -> str | None:
    if not is_placeholder(title := as_text(session.get("title"))):
        return title
    asked = (m for m in map(as_object, as_list(session.get("messages"))) if m.get("role") == "user")
    parts = (as_object(part) for message in asked for part in as_list(message.get("parts")))
    texts = (as_text(part.get("text")) or "" for part in parts if part.get("type") == "text")
    return derive_title(next(filter(str.strip, texts), ""))


def session_facts(session_id: str, stored: StoredSession) -> Iterator[FactRecord]:
    """Absent ones too, which withdraws what an earlier import found."""
    session, meta = stored
    for name in _KEPT:
        yield FactRecord(session_id, METADATA + name, as_text(session.get(name)))
    yield FactRecord(session_id, Fact.ATTACHED, _attached(session))
    if meta is not None:
        text = as_text(meta.get("summary"))
        summary = {"text": text, "time": None, "boundary": None} if text else None
        todos = tidy_todos(as_list(meta.get("todos")), numbered=True)
        yield FactRecord(session_id, Fact.SUMMARY, summary)
        yield FactRecord(session_id, Fact.TODOS, to_builtins(todos) or None)
        yield FactRecord(session_id, Fact.SHARE_ID, as_text(meta.get("share_id")))


def _attached(session: Json) -> Json | None:
    if not (target := as_text(session.get("attached_to_workspace"))):
        return None
    return {
        "origin": as_text(session.get("origin_workspace_root")),
        "from": as_text(session.get("attached_from_workspace")),
        "to": target,
        "time": time_of(session.get("attach_timestamp_ms")),
        "reason": as_text(session.get("attach_reason")),
    }


class Conversation:
    def __init__(
        self, header: SessionRecord, session: Json, inherited: Collection[str], report: Callable[[str], None]
    ) -> None:
        """`inherited` are the ids of the parent's messages."""
        self._header, self._session, self._inherited, self._report = header, session, inherited, report
        self._id = header.session
        self._files = KnownFiles()
        self._keys: set[str] = set()
        self._turn: str | None = None

    def records(self) -> Iterator[SessionData]:
        messages = self._session.get("messages", [])
        if not isinstance(messages, list):
            self._report(f"session {self._id}: its messages are not a list")
        for number, message in enumerate(as_list(messages), start=1):
            given = as_object(message)
            key = as_text(given.get("id")) or f"#{number}"
            key = f"{key}#{number}" if key in self._keys else key
            self._keys.add(key)
            if given.get("role") in _ROLES and isinstance(given.get("parts"), list):
                yield from self._message(key, given)
            else:
                self._report(f"session {self._id}: message {number} is not understood")
                self._files.forget()
                raw: list[Part] = [Text(json_text(message))]
                yield MessageRecord(self._id, key, self._turn, "system", MessageKind.UNRECOGNISED, raw)

    def _message(self, key: str, message: Json) -> Iterator[SessionData]:
        role, time = message["role"], time_of(message.get("created_at"))
        # Calls have no ids. These are the same in a fork, so that a copied edit is known as such.
        parts = [self._part(part, f"{key}:{index}") for index, part in enumerate(message["parts"])]
        calls = [part for part in parts if isinstance(part, ToolCall)]
        if role == "user" or (calls and self._turn is None):
            self._turn = key
            self._files.next_turn()
            yield TurnRecord(self._id, key, time, copied=self._is_copied(key, time))
        if role == "user":
            parts.sort(key=lambda part: isinstance(part, ToolCall))
        yield MessageRecord(self._id, key, self._turn, role, _kind(role, parts), parts, time)
        for call in calls:
            if change := self._files.follow(call, self._folder(time)):
                yield EditRecord(self._id, self._turn or key, call.id or key, change, time)

    def _part(self, part: object, call_id: str) -> Part:
        match part:
            case {"type": "text", "text": str(text)}:
                return Text(text)
            case {"type": "reasoning", "text": str(text)}:
                return Reasoning(text)
            case {"type": "tool_invocation"}:
                return tool_call(as_object(part), call_id, self._header.workspace)
            case {"type": str(name)}:
                return Attachment(name, data=part)
            case _:
                self._report(f"session {self._id}: part {call_id} cannot be read")
                # It may have been an edit, which a revert has to warn of.
                return ToolCall("unreadable", call_id, part, effects=Effects.UNRECORDED)

    def _is_copied(self, key: str, time: int | None) -> bool:
        if self._header.relation is not Relation.FORK:
            return False
        # The clock still tells once the parent has been rewound or deleted.
        return key in self._inherited or (time is not None and time < (self._header.created or 0))

    def _folder(self, time: int | None) -> str | None:
        """Where relative paths started at that time: attaching a session moves no files."""
        attached = time_of(self._session.get("attach_timestamp_ms"))
        earlier = ["attached_from_workspace"] if time and attached and time < attached else []
        return folder_of(self._session, *earlier, "directory", "workspace_root")


def _kind(role: str, parts: list[Part]) -> MessageKind:
    types = set(map(type, parts))
    if role == "user":
        return MessageKind.PROMPT
    if Text in types or not types & {ToolCall, Reasoning}:
        return MessageKind.TEXT
    return MessageKind.TOOL if ToolCall in types else MessageKind.THINKING
