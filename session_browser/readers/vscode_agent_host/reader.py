"""Finds the host's databases, one for each session, and reads them by the columns they have."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.annotations import Fact
from session_browser.domain.changes import Change, Kind
from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, EditRecord, FactRecord, Problem, Record, TurnRecord
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.vscode_agent_host import edits, metadata, transcript

_FILE, _FOLDER = "session.db", "agentSessionData"
_SETTINGS_FOLDERS = ((".config",), ("Library", "Application Support"), ("AppData", "Roaming"))
_EDIT_COLUMNS = {"turn_id", "tool_call_id", "file_path", "before_content", "after_content"}
_BYTES_PER_COMMIT = 2**24


class VsCodeAgentHostReader(Reader):
    agent = "vscode-agent-host"
    label = "VS Code agent host"
    version = 1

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
    values = metadata.load(connection) if "session_metadata" in tables else {}
    yield from metadata.records(session, values, _modified(path))
    event_column = "CAST(event_id AS TEXT)" if "event_id" in tables["turns"] else "NULL"
    query = f"SELECT CAST(id AS TEXT), {event_column} FROM turns WHERE id != '' ORDER BY rowid"
    turns: dict[str, str | None] = dict(connection.execute(query))
    for key, event_id in turns.items():
        yield TurnRecord(session, key)
        yield FactRecord(session, Fact.EVENT_ID, event_id, key)
    for file in _transcripts(path):
        yield from transcript.messages(file, session, {event: key for key, event in turns.items() if event})
    yield from _edits(path, edits.rows(connection, tables["file_edits"]), set(turns))


def _edits(path: Path, rows: Iterator[edits.Row], turns: set[str]) -> Iterator[Record]:
    session, pending = _session_id(path), 0
    for row in rows:
        if not (row.turn and row.path):
            yield Problem(str(path), None, f"edit {row.number} names no turn or no file")
            continue
        if row.turn not in turns:
            turns.add(row.turn)
            yield TurnRecord(session, row.turn)
        try:
            change = edits.change(row.path, row)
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
    return [file for home in homes if os.path.isfile(file := transcript.place(home, _session_id(path)))]
