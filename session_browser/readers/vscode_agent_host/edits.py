"""Turns rows of `file_edits` into changes."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Kind, Side


class Row(NamedTuple):
    number: int
    turn: str | None
    call: str | None
    path: str | None
    kind: str | None
    original_path: str | None
    before: bytes | None
    after: bytes | None


def rows(connection: sqlite3.Connection, columns: set[str]) -> Iterator[Row]:
    texts = ("turn_id", "tool_call_id", "file_path", "edit_type", "original_path")
    fields = ", ".join(f"CAST({name} AS TEXT)" if name in columns else "NULL" for name in texts)
    contents = "CAST(before_content AS BLOB), CAST(after_content AS BLOB)"
    return map(
        Row._make, connection.execute(f"SELECT rowid, {fields}, {contents} FROM file_edits ORDER BY rowid")
    )


def change(path: str, row: Row) -> Change:
    """Raises ValueError for a row whose meaning is not clear."""
    before, after = (UNKNOWN if data is None else Side.of(data) for data in (row.before, row.after))
    match row.kind:
        case "create" if not row.before:
            return Change(path, Kind.CREATE, ABSENT, after)
        case "delete" if not row.after:
            return Change(path, Kind.DELETE, before, ABSENT)
        case "rename" if row.original_path:
            return Change(path, Kind.RENAME, before, after, original_path=row.original_path)
        case "edit" | "create" | None:
            # Some versions call every change an edit, and store an empty blob for a file that they
            # could not read, such as a missing one.
            return Change(path, Kind.EDIT, before if row.before else UNKNOWN, after if row.after else UNKNOWN)
        case _:
            raise ValueError(f"its type, {row.kind}, is unknown or does not fit its content")
