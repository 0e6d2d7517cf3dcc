"""Tandem's three layouts, each of which gives its sessions in the shapes of `sessions.json`.

They are `sessions.sqlite3` (from 0.6.9), `sessions.json` with `session_meta.json` (0.4 to 0.6.8), and the
earliest, which is OpenCode's: a file for each session, message and part.
"""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.readers import documents, sqlite
from session_browser.readers.documents import as_utf8
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_list, as_object, as_text, digest

DATABASE_NAME = "sessions.sqlite3"
_TABLES = {"session_records", "session_messages", "session_message_parts"}
DOCUMENT_NAME = "sessions.json"
META_NAME = "session_meta.json"
_OPENING = re.compile(rb'\s*\{\s*(?:"schema_version"\s*:|"[^"]+"\s*:\s*\{)')
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch")
_NAME = re.compile(r"[\w-]+")


class Outline(NamedTuple):
    stamp: bytes  # changes with the session
    message_ids: list[str]


class StoredSession(NamedTuple):
    session: Json  # with its messages and their parts
    meta: Json | None  # None if it could not be read, which is not the same as having none


class Storage(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[Problem] = []

    @abstractmethod
    def outlines(self) -> dict[str, Outline]:
        """By session id."""

    @abstractmethod
    def load(self, session_id: str) -> StoredSession | None:
        """None, with a problem noted, for a session that cannot be read."""

    def report(self, message: str, path: Path | None = None) -> None:
        self.problems.append(Problem(str(path or self.path), None, message))


def parse_object(data: bytes) -> Json:
    """Raises ValueError."""
    value, _ = decode_json(as_utf8(data))
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def is_database(path: Path) -> bool:
    return sqlite.schema(path).keys() >= _TABLES


class Database(Storage):
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        super().__init__(path)
        self._execute = connection.execute
        self._has_metas = "session_metadata" in sqlite.columns(connection)

    def outlines(self) -> dict[str, Outline]:
        query = "SELECT CAST(session_id AS TEXT), session_json FROM session_records ORDER BY rowid"
        return {name or "": self._outline(name, text) for name, text in self._execute(query).fetchall()}

    def _outline(self, session_id: str, text: object) -> Outline:
        query = "SELECT message_id FROM session_messages WHERE session_id = ? ORDER BY ordinal"
        ids = [str(row[0]) for row in self._execute(query, (session_id,))]
        # A call's result is written into its row, and nothing promises that the session's time moves too.
        query = "SELECT count(*), total(length(part_json)) FROM session_message_parts WHERE session_id = ?"
        parts = self._execute(query, (session_id,)).fetchone()
        return Outline(digest([text, self._meta_row(session_id), ids, parts]), ids)

    def load(self, session_id: str) -> StoredSession | None:
        query = "SELECT session_json FROM session_records WHERE session_id = ?"
        [text] = self._execute(query, (session_id,)).fetchone() or [None]
        try:
            session = _parse(text)
        except ValueError as error:
            self.report(f"session {session_id} cannot be read: {error}")
            return None
        return StoredSession(session | {"messages": self._messages(session_id)}, self._meta(session_id))

    def _messages(self, session_id: str) -> list[Json]:
        parts: dict[int, list[object]] = defaultdict(list)
        query = (
            "SELECT message_ordinal, part_json FROM session_message_parts WHERE session_id = ?"
            " ORDER BY message_ordinal, ordinal"
        )
        for ordinal, text in self._execute(query, (session_id,)):
            try:
                parts[ordinal].append(_parse(text))
            except ValueError:
                parts[ordinal].append(str(text))  # reported, and kept, with its message
        messages = []
        query = (
            "SELECT ordinal, message_id, role, message_json FROM session_messages WHERE session_id = ?"
            " ORDER BY ordinal"
        )
        for ordinal, message_id, role, text in self._execute(query, (session_id,)):
            message = {"id": message_id, "role": role}
            try:
                message |= _parse(text)
            except ValueError as error:
                self.report(f"session {session_id}: message {message_id} is damaged: {error}")
            messages.append(message | {"parts": parts[ordinal]})
        return messages

    def _meta_row(self, session_id: str) -> tuple[object, object] | None:
        query = "SELECT parent_id, metadata_json FROM session_metadata WHERE session_id = ?"
        return self._execute(query, (session_id,)).fetchone() if self._has_metas else None

    def _meta(self, session_id: str) -> Json | None:
        parent, text = self._meta_row(session_id) or (None, "{}")
        try:
            return {"parent_id": parent} | _parse(text)
        except ValueError as error:
            self.report(f"the metadata of session {session_id} cannot be read: {error}")
            return None


def _parse(value: object) -> Json:
    return parse_object(value if isinstance(value, bytes) else str(value).encode())


def is_document(path: Path) -> bool:
    head = documents.head(path)
    if not (_OPENING.match(head) and b'"directory"' in head and b'"messages"' in head):
        return False
    try:
        sessions = _sessions(parse_object(path.read_bytes()))
    except ValueError:
        return path.name == DOCUMENT_NAME  # so that reading it says what is wrong
    return any({"directory", "messages", "time"} <= as_object(each).keys() for each in sessions.values())


def _sessions(document: Json) -> Json:
    sessions = document.get("sessions") if "schema_version" in document else document
    if not isinstance(sessions, dict):
        raise ValueError("its sessions are not a JSON object")
    return sessions


class Document(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._sessions = _sessions(parse_object(path.read_bytes()))
        except ValueError as error:
            raise SourceError(f"cannot be read: {error}") from error
        self._metas = self._read_metas(path.with_name(META_NAME))

    def _read_metas(self, path: Path) -> Json | None:
        try:
            return parse_object(path.read_bytes()) if path.is_file() else None
        except (OSError, ValueError) as error:
            self.report(f"cannot be read: {getattr(error, 'strerror', error)}", path)
            return None

    def outlines(self) -> dict[str, Outline]:
        return {
            name: Outline(digest([session, as_object(self._metas).get(name)]), _message_ids(session))
            for name, session in self._sessions.items()
        }

    def load(self, session_id: str) -> StoredSession | None:
        session = self._sessions[session_id]
        if not isinstance(session, dict):
            self.report(f"session {session_id} is not a JSON object")
            return None
        return StoredSession(session, None if self._metas is None else as_object(self._metas.get(session_id)))


def _message_ids(session: object) -> list[str]:
    return [as_text(as_object(each).get("id")) or "" for each in as_list(as_object(session).get("messages"))]


def storage_of(path: Path) -> Path | None:
    """The folder that holds the tree, if `path` is where a session's file would be in one."""
    if path.suffix != ".json":
        return None
    return next((up.parent for up in path.parents if up.parts[-2:] == ("storage", "session")), None)


def is_session_file(path: Path) -> bool:
    try:
        return {"id", "time"} <= parse_object(path.read_bytes()).keys()
    except ValueError:
        return False


def tree_files(path: Path) -> Iterator[Path]:
    """All that make up the session of this file."""
    yield path
    for message in _children(path, "message", path):
        yield message
        yield from _children(path, "part", message)


def _children(session: Path, kind: str, owner: Path) -> list[Path]:
    storage = storage_of(session)
    if storage is None or not _NAME.fullmatch(owner.stem):
        return []
    return sorted(filter(Path.is_file, (storage / kind / owner.stem).glob("*.json")))


class Tree(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            session = parse_object(path.read_bytes())
        except ValueError as error:
            raise SourceError(f"cannot be read: {error}") from error
        self._id = as_text(session.get("id")) or path.stem
        self._messages = [
            self._message(file, message) for file, message in self._objects(_children(path, "message", path))
        ]
        self._messages.sort(key=lambda each: each["created_at"] if type(each["created_at"]) is int else 0)
        self._session = session | {"messages": self._messages}

    def outlines(self) -> dict[str, Outline]:
        return {self._id: Outline(digest(self._session), [each["id"] for each in self._messages])}

    def load(self, session_id: str) -> StoredSession:
        return StoredSession(self._session, None)

    def _objects(self, paths: list[Path]) -> Iterator[tuple[Path, Json]]:
        for path in paths:
            try:
                yield path, parse_object(path.read_bytes())
            except (OSError, ValueError) as error:
                self.report(f"cannot be read: {getattr(error, 'strerror', error)}", path)

    def _message(self, file: Path, message: Json) -> Json:
        parts = (part for _, part in self._objects(_children(self.path, "part", file)))
        return {
            "id": file.stem,
            "role": message.get("role"),
            "created_at": as_object(message.get("time")).get("created"),
            "parts": [_part(part) for part in parts if part.get("type") not in _BOOKKEEPING],
        }


def _part(part: Json) -> Json:
    if part.get("synthetic"):  # added by the client, so no part of the prompt
        return {"type": "added context", "text": part.get("text")}
    if part.get("type") != "tool":
        return part
    state = as_object(part.get("state"))
    outcome = {"args": state.get("input"), "result": state.get("output"), "error": state.get("error")}
    return outcome | part | {"type": "tool_invocation"}
