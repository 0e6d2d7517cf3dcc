"""The two SQLite layouts: Python's, with a JSON payload in each row, and Rust's, with a column per field."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.readers import sqlite
from session_browser.readers.cognee.cached import Items
from session_browser.readers.cognee.layout import DEFAULT_USER, Owner, Shelf, parse_key
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json

_Row = tuple[Owner, Shelf, object]
_PYTHON = {
    "cache_qa_entries": Shelf.ENTRIES,
    "cache_trace_entries": Shelf.STEPS,
    "cache_session_context": Shelf.NOTES,
}
_RUST = {
    "session_qa_entries": (Shelf.ENTRIES, "created_at"),
    "session_trace_steps": (Shelf.RUST_STEPS, "seq"),
    "session_graph_context": (Shelf.GRAPH, "updated_at"),
}
_RUST_NAMES = {"id": "qa_id", "created_at": "time"}
_RUST_JSON = ("used_graph_element_ids", "memify_metadata", "method_params", "method_return_value")


def recognises(path: Path) -> bool:
    tables = sqlite.schema(path)
    python, rust = (tables.get(name, set()) for name in ("cache_qa_entries", "session_qa_entries"))
    return {"user_id", "session_id", "payload"} <= python or {"session_id", "question", "answer"} <= rust


def read(path: Path) -> dict[Owner, Items]:
    """Rows past their expiry are read too: cognee hides them, and we are here to keep them."""
    found: dict[Owner, Items] = defaultdict(dict)
    with sqlite.opened(path) as connection:
        tables = set(sqlite.columns(connection))
        for rows in (_python_rows, _rust_rows):
            for owner, shelf, item in rows(connection, tables):
                found[owner].setdefault(shelf, []).append(item)
    return found


def _python_rows(connection: sqlite3.Connection, tables: set[str]) -> Iterator[_Row]:
    for table, shelf in _PYTHON.items():
        if table in tables:
            query = f"SELECT user_id, session_id, CAST(payload AS BLOB) FROM {table} ORDER BY seq"
            for user, session, payload in connection.execute(query):
                yield _owner(user, session), shelf, payload
    if "cache_kv" in tables:
        for key, value in connection.execute("SELECT key, CAST(value AS TEXT) FROM cache_kv ORDER BY key"):
            if (place := parse_key(str(key))) and place[1] is Shelf.GRAPH:
                yield *place, value


def _rust_rows(connection: sqlite3.Connection, tables: set[str]) -> Iterator[_Row]:
    for table, (shelf, order) in _RUST.items():
        if table in tables:
            rows = connection.execute(f"SELECT * FROM {table} ORDER BY {order}, rowid")
            names = [_RUST_NAMES.get(column[0], column[0]) for column in rows.description]
            for row in rows:
                item: Json = {name: _rust_value(name, value) for name, value in zip(names, row, strict=True)}
                owner = _owner(item.pop("user_id", None), item.pop("session_id", None))
                yield owner, shelf, item.get("context") if shelf is Shelf.GRAPH else item


def _rust_value(name: str, value: object) -> object:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if name in _RUST_JSON and isinstance(value, str):
        with suppress(ValueError):
            return decode_json(value.encode())[0]
    return value


def _owner(user: object, session: object) -> Owner:
    return Owner(str(user or DEFAULT_USER), str(session))
