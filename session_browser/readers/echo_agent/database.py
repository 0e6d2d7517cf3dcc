"""Reads the conversations of `conversations.db` that were saved since the last time."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers import sqlite
from session_browser.readers.echo_agent.conversation import Conversation, digest, keyed
from session_browser.readers.values import Json

_MESSAGES_PER_COMMIT = 2000


class _Mark(NamedTuple):
    """How a conversation stood when it was read."""

    stamp: str  # changes with every save
    messages: int
    keys: str  # a digest of theirs


def recognises(path: Path) -> bool:
    return "compressed_before_id" in sqlite.schema(path).get("conversation", ())


def read(path: Path, cursor: bytes | None) -> Iterator[Record]:
    marks = msgspec.json.decode(cursor, type=dict[str, _Mark]) if cursor else {}
    with sqlite.opened(path) as connection:
        found = _rows(connection, "SELECT * FROM conversation WHERE conversation_id != '' ORDER BY id")
        headers = {str(header["conversation_id"]): header for header in found}
        query = "SELECT conversation_id, count(*), max(id) FROM message GROUP BY 1"
        extents = {row[0]: row[1:] for row in connection.execute(query)}
        stamps = {name: digest((header, extents.get(name))) for name, header in headers.items()}
        saved = {name: mark for name, mark in marks.items() if mark.stamp != stamps.get(name)}
        # Only reading everything again marks the turns that are gone and puts the rest in order.
        if not all(_only_grew(connection, name, mark) for name, mark in saved.items()):
            cursor, marks = None, {}
            yield Restart()
        pending = 0
        for name in (name for name in headers if name in saved or name not in marks):
            rows = list(_messages(connection, name))
            yield from Conversation(headers[name], str(path)).records(rows)
            marks[name] = _Mark(stamps[name], len(rows), digest([key for key, _ in keyed(rows)]))
            if (pending := pending + len(rows)) >= _MESSAGES_PER_COMMIT:
                pending = 0
                yield Checkpoint(cursor)
    yield Checkpoint(msgspec.json.encode(marks))


def _only_grew(connection: sqlite3.Connection, name: str, mark: _Mark) -> bool:
    return digest([key for key, _ in islice(keyed(_messages(connection, name)), mark.messages)]) == mark.keys


def _messages(connection: sqlite3.Connection, name: str) -> Iterator[Json]:
    return _rows(connection, "SELECT * FROM message WHERE conversation_id = ? ORDER BY id", name)


def _rows(connection: sqlite3.Connection, query: str, *values: str) -> Iterator[Json]:
    found = connection.execute(query, values)
    names = [column[0] for column in found.description]
    for row in found:
        texts = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in row)
        yield dict(zip(names, texts, strict=True))
