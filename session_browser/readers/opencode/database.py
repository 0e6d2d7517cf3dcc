"""The sessions, messages and parts that both layouts have, and `opencode.db`.

The database also holds credentials, so only named columns of its conversations are ever selected.
"""

import hashlib
import sqlite3
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Problem
from session_browser.readers import sqlite
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_count, as_milliseconds, as_object, as_text

_NEEDED = {
    "session": {"id", "project_id", "directory"},
    "message": {"id", "session_id", "time_created", "time_updated", "data"},
    "part": {"id", "message_id", "session_id", "time_updated", "data"},
}
_HEADER = (
    *("id", "project_id", "parent_id", "directory", "title", "time_created", "time_archived", "revert"),
    *("fork_session_id", "path", "version", "tokens_output"),
)


class Header(NamedTuple):
    id: str
    project: str | None
    parent: str | None
    directory: str | None
    title: str | None
    created: int | None
    archived: bool
    undone_from: str | None  # the message that `/undo` went back to
    origin: str | None = None  # the session that it was forked from, where that is named
    root: str | None = None  # the top of its work tree, where that is named
    version: str | None = None
    output_tokens: int = 0


class Entry(NamedTuple):
    """A message before it is loaded."""

    id: str
    time: int | None
    stamp: object  # changes with the message or any of its parts


class Part(NamedTuple):
    id: str
    data: Json
    raw: str | None = None  # in place of `data`, if it could not be read

    @property
    def type(self) -> str | None:
        return as_text(self.data.get("type"))


class Message(NamedTuple):
    id: str
    time: int | None
    data: Json
    parts: list[Part]
    raw: str | None = None

    @property
    def role(self) -> str:
        """The parts of a damaged message still show whether a model wrote it."""
        if (role := self.data.get("role")) in ("user", "assistant"):
            return str(role)
        by_model = any(part.type in ("step-start", "tool", "reasoning") for part in self.parts)
        return "assistant" if by_model else "user"


class Storage(ABC):
    headers: dict[str, Header]

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    @abstractmethod
    def stamps(self) -> dict[str, bytes]:
        """For each session to read, a value that changes with it."""

    @abstractmethod
    def entries(self, session: str) -> list[Entry]:
        """In order."""

    @abstractmethod
    def load(self, session: str, entry: Entry) -> Message: ...

    @abstractmethod
    def family(self, header: Header) -> list[str]:
        """Its parent, its subagents and its parent's other subagents."""

    @abstractmethod
    def author(self, fork: Header, time: int) -> str | None:
        """The session in which a message of this time was first written."""

    def report(self, path: Path, line: int, message: str, session: str) -> None:
        self.problems.append(Problem(str(path), line, message, session))


def relatives(header: Header, others: dict[str, Header]) -> list[str]:
    return [
        other.id
        for other in others.values()
        if other.id != header.id
        and (other.id == header.parent or (other.parent and other.parent in (header.id, header.parent)))
    ]


def could_be_author(other: Header, fork: Header, time: int) -> bool:
    return other.id != fork.id and other.project == fork.project and (other.created or 0) <= time


def time_of(data: Json, name: str) -> int | None:
    return as_milliseconds(as_object(data.get("time")).get(name))


def digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()[:10]


def has_tables(tables: dict[str, set[str]]) -> bool:
    return all(needed <= tables.get(name, set()) for name, needed in _NEEDED.items())


class Database(Storage):
    def __init__(self, path: Path, connection: sqlite3.Connection, only: str | None = None) -> None:
        super().__init__()
        self._path, self._execute, self._only = path, connection.execute, only
        self._tables = sqlite.columns(connection)
        self.headers = self._load_headers()

    def _load_headers(self) -> dict[str, Header]:
        if not has_tables(self._tables):
            raise SourceError("is a database, but not in a layout of OpenCode's that we know")
        return self._headers_in("session")

    def _headers_in(self, table: str) -> dict[str, Header]:
        selected = ", ".join(name if name in self._tables[table] else "NULL" for name in _HEADER)
        rows = self._execute(f"SELECT {selected} FROM {table} ORDER BY rowid DESC")
        return {row[0]: _header(*row) for row in rows if as_text(row[0])}

    def _counted_tables(self) -> list[str]:
        return ["message", "part"]

    def stamps(self) -> dict[str, bytes]:
        # Rows are updated in place, and the session's own time does not follow them.
        where, values = ("WHERE session_id = ?", [self._only]) if self._only else ("", [])
        query = f"SELECT session_id, count(*), total(time_updated % 1000000007) FROM {{}} {where} GROUP BY 1"
        counts = [
            {row[0]: row[1:] for row in self._execute(query.format(table), values)}
            for table in self._counted_tables()
        ]
        return {
            name: digest((header, [each.get(name) for each in counts]))
            for name, header in self.headers.items()
            if self._only in (None, name)
        }

    def _part_stamps(self, table: str, session: str) -> dict[str, object]:
        query = (
            f"SELECT message_id, count(*), total(time_updated) FROM {table} WHERE session_id = ? GROUP BY 1"
        )
        return {row[0]: row[1:] for row in self._execute(query, [session])}

    def _old_entries(self, session: str) -> list[Entry]:
        parts = self._part_stamps("part", session)
        query = "SELECT id, time_created, time_updated FROM message WHERE session_id = ? ORDER BY 2, 1"
        return [
            Entry(name, as_milliseconds(created), (updated, parts.get(name)))
            for name, created, updated in self._execute(query, [session])
            if as_text(name)
        ]

    def entries(self, session: str) -> list[Entry]:
        entries = self._old_entries(session)
        if not entries and {"session_id", "type"} <= self._tables.get("session_message", set()):
            query = "SELECT rowid FROM session_message WHERE session_id = ? AND type = 'user'"
            if row := self._execute(query, [session]).fetchone():
                self.report(self._path, row[0], f"keeps {session} in a newer layout than we know", session)
        return entries

    def load(self, session: str, entry: Entry) -> Message:
        query = "SELECT rowid, id, CAST(data AS BLOB) FROM {} = ? ORDER BY id"
        row = self._execute(query.format("message WHERE id"), [entry.id]).fetchone()
        data, raw = self._parse(session, *row)
        if "kilo_board" in self._tables and isinstance(data.get("summary"), dict):
            del data["summary"]  # Kilo's has plain diffs, which would be taken for whole files
        rows = self._execute(query.format("part WHERE message_id"), [entry.id])
        parts = [Part(str(row[1]), *self._parse(session, *row)) for row in rows]
        return Message(entry.id, entry.time, data, parts, raw)

    def family(self, header: Header) -> list[str]:
        return relatives(header, self.headers)

    def author(self, fork: Header, time: int) -> str | None:
        query = "SELECT 1 FROM message WHERE session_id = ? AND time_created = ?"
        others = (other.id for other in self.headers.values() if could_be_author(other, fork, time))
        return next((name for name in others if self._execute(query, [name, time]).fetchone()), None)

    def _parse(self, session: str, row: int, name: object, raw: bytes | None) -> tuple[Json, str | None]:
        try:
            value, _ = decode_json(raw or b"")
            if not isinstance(value, dict):
                raise ValueError("not a JSON object")
        except ValueError as error:
            self.report(self._path, row, f"the row {name} is {error}", session)
            return {}, (raw or b"").decode(errors="replace")
        return value, None


def _header(name: str, *row: object) -> Header:
    project, parent, directory, title, created, archived, revert, origin, inner, version, tokens = row
    folder, below = (as_text(directory) or "").replace("\\", "/"), as_text(inner)
    root = folder.removesuffix(below).rstrip("/") if below is not None and folder.endswith(below) else None
    try:
        undone = as_object(decode_json(revert.encode())[0]) if isinstance(revert, str) else {}
    except ValueError:
        undone = {}
    return Header(
        name,
        as_text(project),
        as_text(parent) or None,
        as_text(directory) or None,
        as_text(title),
        as_milliseconds(created),
        bool(archived),
        as_text(undone.get("messageID")),
        as_text(origin) or None,
        root or folder or None,
        as_text(version),
        as_count(tokens),
    )
