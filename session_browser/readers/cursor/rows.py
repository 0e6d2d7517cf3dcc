"""Every query on the editor's database. It also holds the sign-in token, so each names the rows it wants."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.readers import sqlite
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_list, as_object, as_text
from session_browser.readers.vscode import path_of, workspace_of

CONVERSATION, MESSAGE = "composerData:", "bubbleId:"
_CONTENT = "composer.content."
_EMPTY = _CONTENT + hashlib.sha256(b"").hexdigest()
# The first gives a value's size without loading it.
_SIZE = "octet_length(value)" if sqlite3.sqlite_version_info >= (3, 43) else "length(value)"
_UNDER = "FROM cursorDiskKV WHERE key >= ? AND key < ?"


def parse_json(data: bytes | None) -> Json:
    """Raises ValueError."""
    if not isinstance(value := decode_json(data or b"")[0], dict):
        raise ValueError("not a JSON object")
    return value


def _under(prefix: str) -> tuple[str, str]:
    """The range of keys with a prefix that ends in a colon. `LIKE` would not use the index."""
    return prefix, f"{prefix[:-1]};"


class Rows:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._storage = path.parent.parent / "workspaceStorage"
        self._connection, self._execute = connection, connection.execute

    def conversations(self) -> dict[str, tuple[int, int]]:
        """Each one's row number and size."""
        found = self._execute(f"SELECT key, rowid, {_SIZE} {_UNDER}", _under(CONVERSATION))
        return {
            key.removeprefix(CONVERSATION): (row, size)
            for key, row, size in found
            if size and key != CONVERSATION
        }

    def placement(self, session: str) -> tuple[int, float, int]:
        """Changes when a message is added or saved again, and costs only a look at the index."""
        query = f"SELECT count(*), total(rowid), coalesce(max(rowid), 0) {_UNDER}"
        count, total, latest = self._execute(query, _under(f"{MESSAGE}{session}:")).fetchone()
        return count, total, latest

    def checksums(self, session: str) -> list[int]:
        rows = self._execute(f"SELECT CAST(value AS BLOB) {_UNDER}", _under(f"{MESSAGE}{session}:"))
        return [zlib.crc32(data or b"") for (data,) in rows]

    def row(self, key: str) -> tuple[int, bytes] | None:
        query = "SELECT rowid, CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ? AND value NOTNULL"
        found = self._execute(query, (key,)).fetchone()
        return (found[0], found[1] or b"") if found else None

    def message_ids(self, session: str) -> list[str]:
        prefix = f"{MESSAGE}{session}:"
        return [
            key[len(prefix) :]
            for (key,) in self._execute(f"SELECT key {_UNDER} ORDER BY rowid", _under(prefix))
        ]

    def content(self, key: object) -> str | None:
        if key == _EMPTY:
            return ""
        found = self.row(key) if isinstance(key, str) and key.startswith(_CONTENT) else None
        return found[1].decode(errors="replace") if found else None

    @cached_property
    def headers(self) -> dict[str, Json]:
        """The list of conversations, which is one item in older versions and a table in newer ones."""
        tables = sqlite.columns(self._connection)
        headers = dict(_listed(self._connection, "composer.composerHeaders")) if "ItemTable" in tables else {}
        if tables.get("composerHeaders", set()) >= {"composerId", "value"}:
            for name, data in self._execute("SELECT composerId, CAST(value AS BLOB) FROM composerHeaders"):
                with suppress(ValueError):
                    headers[name] = parse_json(data)
        return headers

    def named_workspace(self, identifier: object) -> str | None:
        name = as_text(as_object(identifier).get("id")) or ""
        return path_of(as_object(identifier).get("uri")) or (
            workspace_of(self._storage / name) if name.isalnum() else None
        )

    @cached_property
    def workspaces(self) -> dict[str, str]:
        """In older versions only each project's own database says which conversations are its."""
        found: dict[str, str] = {}
        for path in sorted(self._storage.glob("*/state.vscdb")):
            if folder := workspace_of(path.parent):
                with suppress(OSError, SourceError), sqlite.opened(path) as connection:
                    found |= {name: folder for name, _ in _listed(connection, "composer.composerData")}
        return found


def _listed(connection: sqlite3.Connection, key: str) -> Iterator[tuple[str, Json]]:
    for (data,) in connection.execute("SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = ?", (key,)):
        with suppress(ValueError):
            for header in map(as_object, as_list(parse_json(data).get("allComposers"))):
                yield as_text(header.get("composerId")) or "", header
