"""A session's own fields and facts."""

from collections.abc import Iterator

from msgspec import to_builtins

from session_browser.domain import paths
from session_browser.domain.annotations import METADATA, Fact, tidy_todos
from session_browser.domain.records import FactRecord, Relation, SessionRecord
from session_browser.domain.titles import derive_title, is_placeholder
from session_browser.readers.tandem.storage import Stored
from session_browser.readers.values import Json, as_list, as_milliseconds, as_object, as_text, as_time

_KEPT = ("slug", "version", "project_id", "source_kind")


def time_of(value: object) -> int | None:
    """Tandem has both RFC 3339 and milliseconds."""
    return as_milliseconds(value) or as_time(value)


def folder_of(session: Json, *names: str) -> str | None:
    """The first of these fields that names a place. A directory of `.` does not."""
    return next((text for name in names if paths.is_absolute(text := as_text(session.get(name)) or "")), None)


def header(session_id: str, stored: Stored) -> SessionRecord:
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


def facts(session_id: str, stored: Stored) -> Iterator[FactRecord]:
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
