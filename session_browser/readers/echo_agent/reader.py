"""Reads echo-agent's two stores: `conversations.db`, and the later `<key>.json` with its log."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record, Restart
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.echo_agent.messages import TOOLS, Conversation, digest, with_keys
from session_browser.readers.json_lines import decode_json, json_lines
from session_browser.readers.values import Json, as_count, as_list, as_object, as_text

_MESSAGES_PER_COMMIT = 2000
_MOST_BYTES = 2**26


class _ConversationCursor(NamedTuple):
    """How a conversation stood when it was read."""

    stamp: str  # changes with every save
    messages: int
    keys: str  # a digest of theirs


def is_conversation_database(path: Path) -> bool:
    return "compressed_before_id" in sqlite.schema(path).get("conversation", ())


def read_database(path: Path, cursor: bytes | None) -> Iterator[Record]:
    marks = msgspec.json.decode(cursor, type=dict[str, _ConversationCursor]) if cursor else {}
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
            marks[name] = _ConversationCursor(
                stamps[name], len(rows), digest([key for key, _ in with_keys(rows)])
            )
            if (pending := pending + len(rows)) >= _MESSAGES_PER_COMMIT:
                pending = 0
                yield Checkpoint(cursor)
    yield Checkpoint(msgspec.json.encode(marks))


def _only_grew(connection: sqlite3.Connection, name: str, mark: _ConversationCursor) -> bool:
    return (
        digest([key for key, _ in islice(with_keys(_messages(connection, name)), mark.messages)]) == mark.keys
    )


def _messages(connection: sqlite3.Connection, name: str) -> Iterator[Json]:
    return _rows(connection, "SELECT * FROM message WHERE conversation_id = ? ORDER BY id", name)


def _rows(connection: sqlite3.Connection, query: str, *values: str) -> Iterator[Json]:
    found = connection.execute(query, values)
    names = [column[0] for column in found.description]
    for row in found:
        texts = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in row)
        yield dict(zip(names, texts, strict=True))


def _manifest(path: Path) -> Json | None:
    with path.open("rb") as file:
        head = file.read(4096)
        encoding = json.detect_encoding(head)
        if '"conversation"' not in head.decode(encoding, "replace") or path.stat().st_size > _MOST_BYTES:
            return None
        text = (head + file.read()).decode(encoding, "replace")
    try:
        manifest = as_object(decode_json(text.encode())[0])
    except ValueError:
        return None
    header = as_object(manifest.get("conversation"))
    has_messages = "message_log" in manifest or ("messages" in manifest and "compressed_before_id" in header)
    return manifest if has_messages and as_text(header.get("conversation_id")) else None


def is_manifest(path: Path) -> bool:
    return _manifest(path) is not None


def read_file_store(path: Path) -> Iterator[Record]:
    manifest = _manifest(path)
    if manifest is None:
        raise SourceError("is not a conversation of echo-agent's, or is damaged")
    rows, problems = [as_object(row) for row in as_list(manifest.get("messages"))], list[Problem]()
    log = as_object(manifest.get("message_log"))
    if size := as_count(log.get("committed_bytes")):
        name = f"{path.stem}.messages.{as_count(log.get('generation'))}.jsonl"
        rows = list(_committed(path.with_name(name), size, problems))
    yield from Conversation(manifest["conversation"], str(path)).records(rows)
    yield from problems
    yield Checkpoint()


def _committed(path: Path, size: int, problems: list[Problem]) -> Iterator[Json]:
    """What lies past `size` is a save that has not finished, and may never."""
    if not path.is_file():
        raise SourceError(f"has its messages in {path.name}, which is missing")
    if path.stat().st_size < size:
        problems.append(Problem(str(path), None, "is shorter than what was saved to it"))
    with path.open("rb") as file:
        for line in takewhile(lambda line: line.end <= size, json_lines(file)):
            if line.value is None:
                problems.append(Problem(str(path), line.number, line.fault))
            yield line.value or {"content": line.raw.decode(errors="replace")}


class EchoAgentReader(Reader):
    agent = "echo-agent"
    label = "echo-agent"
    version = 4
    tables = "conversation message"
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        return [home.path / ".echo-agent"]

    def wants(self, path: Path) -> bool:
        if path.parent.name == "conversations":
            return path.suffix == ".json" and path.name != "_meta.json"
        return path.name == "conversations.db"

    def recognises(self, path: Path) -> bool:
        return is_conversation_database(path) or is_manifest(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        return read_database(path, cursor) if sqlite.is_sqlite(path) else read_file_store(path)

    def is_expected_empty(self, path: Path) -> bool:
        return self.recognises(path)

    def fingerprint(self, path: Path) -> str:
        # In the file store a save ends by rewriting `<key>.json`, so its log need not be watched.
        return sqlite.fingerprint(path)
