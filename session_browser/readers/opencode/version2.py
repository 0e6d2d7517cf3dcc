"""OpenCode 2, whose rows are given the shapes of version 1. Checked against 2.2.5 in December 2026.

An upgrade copies old sessions under the same ids. Their messages are still read from the old tables, which
hold more, and whose keys the archive's marks are on.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain import paths
from session_browser.readers import sqlite
from session_browser.readers.opencode.database import (
    Database,
    Entry,
    Header,
    Message,
    Part,
    digest,
    has_tables,
)
from session_browser.readers.values import Json, as_count, as_list, as_milliseconds, as_object, as_text

_NEEDED = {
    "session_v2": {"id", "directory"},
    "session_message": {"id", "session_id", "type", "seq", "time_created", "time_updated", "data"},
}
_SILENT = ("system", "model-switched", "agent-switched", "location-switched")
_MOVED_FROM = "Index: "
_KINDS = {"added": "add", "deleted": "delete"}


def is_version2(tables: dict[str, set[str]]) -> bool:
    return all(needed <= tables.get(name, set()) for name, needed in _NEEDED.items())


def open_database(path: Path, connection: sqlite3.Connection, only: str | None = None) -> Database:
    return (Database2 if is_version2(sqlite.columns(connection)) else Database)(path, connection, only)


class Database2(Database):
    def _load_headers(self) -> dict[str, Header]:
        self._old = super()._load_headers() if has_tables(self._tables) else {}
        self._has_parts = "session_part" in self._tables
        new = self._headers_in("session_v2")
        return new | {name: header for name, header in self._old.items() if name not in new}

    def _counted_tables(self) -> list[str]:
        return [
            "session_message",
            *["session_part"] * self._has_parts,
            *["message", "part"] * bool(self._old),
        ]

    def entries(self, session: str) -> list[Entry]:
        old = {entry.id: entry for entry in self._old_entries(session)} if session in self._old else {}
        parts = self._part_stamps("session_part", session) if self._has_parts else {}
        query = (
            "SELECT id, time_created, time_updated, length(data) FROM session_message WHERE session_id = ?"
        )
        entries = [
            old.get(name) or Entry(name, as_milliseconds(created), digest((updated, size, parts.get(name))))
            for name, created, updated, size in self._execute(f"{query} ORDER BY seq", [session])
            if as_text(name)
        ]
        if not (own := [entry.time or 0 for entry in entries if entry.id not in old]):
            return list(old.values())
        # Version 1 may have been used again after the upgrade, which copies only once.
        copied = {entry.id for entry in entries}
        later = [entry for entry in old.values() if entry.id not in copied and (entry.time or 0) > min(own)]
        return sorted(entries + later, key=lambda entry: entry.time or 0) if later else entries

    def load(self, session: str, entry: Entry) -> Message:
        if not isinstance(entry.stamp, bytes):
            return super().load(session, entry)
        query = "SELECT type, rowid, id, CAST(data AS BLOB) FROM session_message WHERE id = ?"
        kind, *row = self._execute(query, [entry.id]).fetchone()
        data, raw = self._parse(session, *row)
        if raw is not None:
            return Message(entry.id, entry.time, {"role": "assistant"}, [], raw)
        query = "SELECT rowid, message_id, type, CAST(data AS BLOB) FROM session_part WHERE message_id = ?"
        if rows := self._has_parts and self._execute(f"{query} ORDER BY ordinal", [entry.id]).fetchall():
            data["content"] = [
                {"type": of} | self._parse(session, at, name, blob)[0] for at, name, of, blob in rows
            ]
        return as_version1(entry, data | {"type": kind}, self.headers[session])

    def author(self, fork: Header, time: int) -> str | None:
        return fork.origin or (super().author(fork, time) if fork.id in self._old else None)


def as_version1(entry: Entry, row: Json, header: Header) -> Message:
    data: Json = {"role": "user" if row.get("type") == "user" else "assistant", "time": row.get("time")}
    model, tokens = as_object(row.get("model")), as_object(row.get("tokens"))
    if row.get("type") in ("assistant", "compaction"):
        counts = [
            *map(tokens.get, ("input", "output", "reasoning")),
            *as_object(tokens.get("cache")).values(),
        ]
        data |= {
            "modelID": model.get("id"),
            "providerID": model.get("providerID"),
            "path": {"root": header.root},
        }
        data |= {
            "tokens": tokens | {"total": sum(map(as_count, counts))},
            "summary": row["type"] == "compaction",
        }
    if failure := as_object(row.get("error")):
        data["error"] = {"name": failure.get("type"), "data": failure}
    elif row.get("outcome") in ("interrupted", "cancelled"):
        data["error"] = {"name": "MessageAbortedError"}
    data["finish"] = row.get("finish")
    parts = [Part(f"{entry.id}:{key}", part) for key, part in _parts(row, header)]
    return Message(entry.id, entry.time, data, parts)


def _parts(row: Json, header: Header) -> Iterator[tuple[object, Json]]:
    match row.get("type"):
        case "user":
            yield "text", {"type": "text", "text": row.get("text")}
            for at, file in enumerate(map(as_object, as_list(row.get("files")))):
                yield f"file{at}", _file(file)
        case "assistant":
            snapshot = as_object(row.get("snapshot"))
            yield "start", {"type": "step-start", "snapshot": snapshot.get("start")}
            for at, item in enumerate(map(as_object, as_list(row.get("content")))):
                yield at, _tool(item, header) if item.get("type") == "tool" else item | {"time": _times(item)}
            yield "end", {"type": "step-finish", "snapshot": snapshot.get("end")}
            names = filter(None, map(as_text, as_list(snapshot.get("files"))))
            yield "files", {"type": "patch", "files": [paths.absolute(name, header.root) for name in names]}
        case "compaction":
            yield "notice", {"type": "compaction"}
            yield "text", {"type": "text", "text": row.get("summary") or ""}
        case "synthetic" | "skill" | "shell":
            pieces = (row.get("text"), row.get("name"), row.get("command"), row.get("output"))
            text = "\n".join(filter(None, (as_text(as_object(p).get("output", p)) for p in pieces)))
            yield "text", {"type": "text", "text": text, "synthetic": True}
        case kind if kind not in ("idle", *_SILENT):
            yield "raw", row


def _times(item: Json) -> Json:
    times = as_object(item.get("time"))
    return {"start": times.get("ran") or times.get("created"), "end": times.get("completed")}


def _file(file: Json) -> Json:
    url = f"data:;base64,{file['data']}" if as_text(file.get("data")) else file.get("uri")
    return {"type": "file", "url": url, "mime": file.get("mime"), "filename": file.get("name")}


def _tool(item: Json, header: Header) -> Json:
    state, name = as_object(item.get("state")), item.get("name")
    content = [as_object(each) for each in as_list(state.get("content"))]
    output = "\n".join(filter(None, (as_text(each.get("text")) for each in content)))
    metadata = dict(as_object(state.get("metadata")))
    metadata.setdefault("sessionId", metadata.get("sessionID"))
    if name == "write":
        metadata.setdefault("exists", not output.startswith("Created"))
    files = [each for each in map(as_object, as_list(metadata.get("files"))) if "filePath" not in each]
    if files and name == "edit":
        metadata |= {"files": None, "filediff": {"patch": files[0].get("patch")}, "keepsIndent": True}
    elif files:
        metadata["files"] = [_patched(file, header.directory) for file in files]
    state = state | {
        "status": "pending" if state.get("status") == "streaming" else state.get("status"),
        "output": output,
        "error": as_object(state.get("error")).get("message") or state.get("error"),
        "metadata": metadata,
        "time": _times(item),
        "attachments": [_file(each) for each in content if each.get("type") == "file"],
    }
    return {"type": "tool", "callID": item.get("id"), "tool": name, "state": state}


def _patched(file: Json, directory: str | None) -> Json:
    """A moved file is listed under its new name, and its diff's heading has the old one."""
    path = paths.absolute(as_text(file.get("file")) or "", directory)
    heading = (as_text(file.get("patch")) or "").partition("\n")[0]
    old = (
        paths.absolute(heading.removeprefix(_MOVED_FROM), directory)
        if heading.startswith(_MOVED_FROM)
        else path
    )
    moved = file.get("status") == "modified" and old != path
    kind = _KINDS.get(str(file.get("status")), "update")
    return {
        "filePath": old if moved else path,
        "movePath": path if moved else None,
        "type": kind,
        "patch": file.get("patch"),
    }
