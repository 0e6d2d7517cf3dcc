"""The stores on disk.

In Rust's file layout only a file's place says whose it is: `<user>/<session>.json`. Python's SQLite layout
has a JSON payload in each row, and Rust's a column per field.
"""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.readers import sqlite
from session_browser.readers.cognee.layout import DEFAULT_USER, Items, KeyKind, Owner, parse_key
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json

_GRAPH, _STEPS = "_graph_context_", ".traces"
# Rust writes a record's fields in a fixed order, so a file's start is enough to go by.
_OPENINGS = {
    KeyKind.ENTRIES: re.compile(rb'\s*\[\s*\{\s*"time"\s*:\s*"[^"]*"\s*,\s*"question"'),
    KeyKind.RUST_STEPS: re.compile(rb'\s*\[\s*\{\s*"trace_id"[^{]*"origin_function"'),
}
_Row = tuple[Owner, KeyKind, object]
_PYTHON = {
    "cache_qa_entries": KeyKind.ENTRIES,
    "cache_trace_entries": KeyKind.STEPS,
    "cache_session_context": KeyKind.NOTES,
}
_RUST = {
    "session_qa_entries": (KeyKind.ENTRIES, "created_at"),
    "session_trace_steps": (KeyKind.RUST_STEPS, "seq"),
    "session_graph_context": (KeyKind.GRAPH, "updated_at"),
}
_RUST_NAMES = {"id": "qa_id", "created_at": "time"}
_RUST_JSON = ("used_graph_element_ids", "memify_metadata", "method_params", "method_return_value")


def key_kind_of_file(path: Path) -> KeyKind | None:
    with path.open("rb") as file:
        head = file.read(4096)
    if path.name.startswith(_GRAPH) and head.startswith(b'"'):
        return KeyKind.GRAPH
    return next((key_kind for key_kind, opening in _OPENINGS.items() if opening.match(head)), None)


def read_file(path: Path) -> dict[Owner, Items]:
    if (key_kind := key_kind_of_file(path)) is None:
        raise SourceError("is not one of cognee's session files")
    try:
        value = decode_json(path.read_bytes())[0]
    except ValueError as error:
        raise SourceError(f"cannot be read: {error}") from error
    names = (path.parent.name or DEFAULT_USER, _session(path, key_kind))
    owner = Owner(*(os.fsencode(name).decode(errors="replace") for name in names))
    return {owner: {key_kind: [value] if key_kind is KeyKind.GRAPH else value}}


def companion_files(path: Path) -> list[Path]:
    if (key_kind := key_kind_of_file(path)) is None:
        return []
    session = _session(path, key_kind)
    beside = (path.with_name(f"{stem}.json") for stem in (session, session + _STEPS, _GRAPH + session))
    return [other for other in beside if other != path and other.is_file() and key_kind_of_file(other)]


def _session(path: Path, key_kind: KeyKind) -> str:
    stem = path.name.removesuffix(".json")
    if key_kind is KeyKind.GRAPH:
        return stem.removeprefix(_GRAPH)
    return stem.removesuffix(_STEPS) if key_kind is KeyKind.RUST_STEPS else stem


def is_cache_database(path: Path) -> bool:
    tables = sqlite.schema(path)
    python, rust = (tables.get(name, set()) for name in ("cache_qa_entries", "session_qa_entries"))
    return {"user_id", "session_id", "payload"} <= python or {"session_id", "question", "answer"} <= rust


def read_database(path: Path) -> dict[Owner, Items]:
    """Rows past their expiry are read too: cognee hides them, and we are here to keep them."""
    found: dict[Owner, Items] = defaultdict(dict)
    with sqlite.opened(path) as connection:
        tables = set(sqlite.columns(connection))
        for rows in (_python_rows, _rust_rows):
            for owner, key_kind, item in rows(connection, tables):
                found[owner].setdefault(key_kind, []).append(item)
    return found


def _python_rows(connection: sqlite3.Connection, tables: set[str]) -> Iterator[_Row]:
    for table, key_kind in _PYTHON.items():
        if table in tables:
            query = f"SELECT user_id, session_id, CAST(payload AS BLOB) FROM {table} ORDER BY seq"
            for user, session, payload in connection.execute(query):
                yield _owner(user, session), key_kind, payload
    if "cache_kv" in tables:
        for key, value in connection.execute("SELECT key, CAST(value AS TEXT) FROM cache_kv ORDER BY key"):
            if (place := parse_key(str(key))) and place[1] is KeyKind.GRAPH:
                yield *place, value


def _rust_rows(connection: sqlite3.Connection, tables: set[str]) -> Iterator[_Row]:
    for table, (key_kind, order) in _RUST.items():
        if table in tables:
            rows = connection.execute(f"SELECT * FROM {table} ORDER BY {order}, rowid")
            names = [_RUST_NAMES.get(column[0], column[0]) for column in rows.description]
            for row in rows:
                item: Json = {name: _rust_value(name, value) for name, value in zip(names, row, strict=True)}
                owner = _owner(item.pop("user_id", None), item.pop("session_id", None))
                yield owner, key_kind, item.get("context") if key_kind is KeyKind.GRAPH else item


def _rust_value(name: str, value: object) -> object:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if name in _RUST_JSON and isinstance(value, str):
        with suppress(ValueError):
            return decode_json(value.encode())[0]
    return value


def _owner(user: object, session: object) -> Owner:
    return Owner(str(user or DEFAULT_USER), str(session))
