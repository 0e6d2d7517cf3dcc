"""Which thread a file belongs to, and where that thread came from."""

import re

from msgspec import Struct

from session_browser.readers.values import Json, as_count, as_object, as_text

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"({_UUID})(?:_([\w-]+))?\.jsonl")


class Header(Struct):
    thread: str
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    parent: str | None = None
    subagent: bool = False
    base: str | None = None  # the thread whose history this file continues without copying it
    first_own_ordinal: int = 0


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
        first_own_ordinal=int(as_count(record.get("subagent_history_start_ordinal"))),
    )
