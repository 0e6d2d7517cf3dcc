"""Sessions of VS Code's agent host. Written from its source, schema 1 to 14, in December 2026.

Each session has a database. The host leaves prompts and replies to its provider; only Copilot's are joined.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from session_browser.domain.annotations import METADATA, Fact
from session_browser.domain.changes import ABSENT, UNKNOWN, Change, Kind, Side
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.records import (
    Checkpoint,
    EditRecord,
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    SessionRecord,
    TurnRecord,
)
from session_browser.domain.titles import is_placeholder
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.copilot_cli import layout
from session_browser.readers.copilot_cli.state import Event
from session_browser.readers.json_lines import json_lines
from session_browser.readers.vscode import folder

_MOST_BYTES = 2**25  # it is read whole whenever the session changes
_FILE, _FOLDER = "session.db", "agentSessionData"
_SETTINGS_FOLDERS = ((".config",), ("Library", "Application Support"), ("AppData", "Roaming"))
_EDIT_COLUMNS = {"turn_id", "tool_call_id", "file_path", "before_content", "after_content"}
_BYTES_PER_COMMIT = 2**24


class EditRow(NamedTuple):
    number: int
    turn: str | None
    call: str | None
    path: str | None
    kind: str | None
    original_path: str | None
    before: bytes | None
    after: bytes | None


def edit_rows(connection: sqlite3.Connection, columns: set[str]) -> Iterator[EditRow]:
    texts = ("turn_id", "tool_call_id", "file_path", "edit_type", "original_path")
    fields = ", ".join(f"CAST({name} AS TEXT)" if name in columns else "NULL" for name in texts)
    contents = "CAST(before_content AS BLOB), CAST(after_content AS BLOB)"
    return map(
        EditRow._make,
        connection.execute(f"SELECT rowid, {fields}, {contents} FROM file_edits ORDER BY rowid"),
    )


def change_of(path: str, row: EditRow) -> Change:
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


def load_metadata(connection: sqlite3.Connection) -> dict[str, str]:
    query = (
        "SELECT CAST(key AS TEXT), CAST(value AS TEXT) FROM session_metadata"
        " WHERE key NOTNULL AND value NOTNULL ORDER BY key"
    )
    return dict(connection.execute(query))


def metadata_records(
    session: str, metadata: dict[str, str], modified: int
) -> Iterator[SessionRecord | FactRecord]:
    title = metadata.get("customTitle")
    yield SessionRecord(
        session,
        title=None if is_placeholder(title) else title,
        workspace=folder(metadata.get("copilot.workingDirectory", "")),
        model=metadata.get("copilot.model") or None,
        archived=metadata.get("isArchived", metadata.get("isDone")) == "true",
        updated=modified,
        has_transcript=True,
    )
    for key, value in metadata.items():
        yield FactRecord(session, METADATA + key, value)


def transcript_path(home: Path, session: str) -> Path:
    return layout.log_of(home / ".copilot" / layout.SESSIONS, session)


def transcript_messages(
    path: Path, session: str, turns: Mapping[str, str]
) -> Iterator[MessageRecord | Problem]:
    """`turns` maps the id of each turn's opening event to its key."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            reason = f"is over {_MOST_BYTES // 2**20} MB, so its prompts and replies are left out"
            yield Problem(str(path), None, reason)
        else:
            yield from _messages(path, session, turns)
    except OSError as error:
        yield Problem(str(path), None, f"cannot be read: {error.strerror}")


def _messages(path: Path, session: str, turns: Mapping[str, str]) -> Iterator[MessageRecord | Problem]:
    turn = None
    with path.open("rb") as file:
        for line in json_lines(file):
            if line.value is None:
                if line.complete:
                    yield Problem(str(path), line.number, line.fault)
                continue
            event = Event.of(line.value)
            if event.agent:
                continue
            if event.typed or (event.type == "user.message" and event.key in turns):
                turn = turns.get(event.key, turn if event.steers else None)
                role, kind = "user", MessageKind.PROMPT
            elif event.type == "assistant.message":
                role, kind = "assistant", MessageKind.TEXT
            else:
                continue
            if turn and (text := event.text("content")):
                yield MessageRecord(session, event.key, turn, role, kind, [Text(text)], event.time)


class VsCodeAgentHostReader(Reader):
    agent = "vscode-agent-host"
    label = "VS Code agent host"
    version = 2
    tables = (
        "turns session_metadata chat_drafts local_turns turn_usage turn_delegation turn_workspace_transition"
    )

    def roots(self, home: Home) -> list[Path]:
        insiders = filter(os.path.isdir, home.config_folders("Code - Insiders"))
        return [folder / _FOLDER for folder in (*home.config_folders("Code"), *insiders)]

    def wants(self, path: Path) -> bool:
        return path.name == _FILE

    def recognises(self, path: Path) -> bool:
        return _is_session(sqlite.schema(path))

    def fingerprint(self, path: Path) -> str:
        events = [file.stat() for file in _transcripts(path)]
        return ":".join([sqlite.fingerprint(path), *(f"{e.st_size}:{e.st_mtime_ns}" for e in events)])

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        with sqlite.opened(path) as connection:
            tables = sqlite.columns(connection)
            if _is_session(tables):
                yield from _records(path, connection, tables)
            elif tables:  # with none, the host has only just made it
                raise SourceError("does not have the tables of a VS Code agent session")
        # Rows are replaced and removed in place, so there is nowhere to resume from.
        yield Checkpoint()


def _is_session(tables: dict[str, set[str]]) -> bool:
    return "id" in tables.get("turns", ()) and tables.get("file_edits", set()) >= _EDIT_COLUMNS


def _records(path: Path, connection: sqlite3.Connection, tables: dict[str, set[str]]) -> Iterator[Record]:
    session = _session_id(path)
    values = load_metadata(connection) if "session_metadata" in tables else {}
    yield from metadata_records(session, values, _modified(path))
    event_column = "CAST(event_id AS TEXT)" if "event_id" in tables["turns"] else "NULL"
    query = f"SELECT CAST(id AS TEXT), {event_column} FROM turns WHERE id != '' ORDER BY rowid"
    turns: dict[str, str | None] = dict(connection.execute(query))
    for key, event_id in turns.items():
        yield TurnRecord(session, key)
        yield FactRecord(session, Fact.EVENT_ID, event_id, key)
    for file in _transcripts(path):
        yield from transcript_messages(file, session, {event: key for key, event in turns.items() if event})
    yield from _edits(path, edit_rows(connection, tables["file_edits"]), set(turns))


def _edits(path: Path, rows: Iterator[EditRow], turns: set[str]) -> Iterator[Record]:
    session, pending = _session_id(path), 0
    for row in rows:
        if not (row.turn and row.path):
            yield Problem(str(path), None, f"edit {row.number} names no turn or no file")
            continue
        if row.turn not in turns:
            turns.add(row.turn)
            yield TurnRecord(session, row.turn)
        try:
            change = change_of(row.path, row)
        except ValueError as error:
            change = Change(row.path, Kind.EDIT)
            yield Problem(str(path), None, f"the edit of {row.path} is not understood: {error}")
        yield EditRecord(session, row.turn, row.call or f"#{row.number}", change)
        pending += len(change.before.data) + len(change.after.data)
        if pending >= _BYTES_PER_COMMIT:
            pending = 0
            yield Checkpoint()


def _session_id(path: Path) -> str:
    """The folder's name is the only record of it. A file renamed on its way here goes by its own."""
    name = path.parent.name if path.name == _FILE else path.stem
    return os.fsencode(name or path.name).decode(errors="replace")


def _modified(path: Path) -> int:
    log = path.with_name(f"{path.name}-wal")
    files = [path, log] if log.exists() and log.stat().st_size else [path]
    return max(file.stat().st_mtime_ns for file in files) // 10**6


def _transcripts(path: Path) -> list[Path]:
    """Copilot's transcript of the session, if there is one in the home that the database is in."""
    above = path.parts[:-4]  # without <product>/agentSessionData/<id>/session.db
    homes = [Path(*above[: -len(ending)]) for ending in _SETTINGS_FOLDERS if above[-len(ending) :] == ending]
    return [file for home in homes if os.path.isfile(file := transcript_path(home, _session_id(path)))]
