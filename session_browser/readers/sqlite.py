"""Opens another program's SQLite file without writing to it, or leaving anything beside it."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Problem, Record
from session_browser.readers.values import SHAPE_ERRORS, digest

HEADER = b"SQLite format 3\0"
_CONVERSATION = re.compile(
    r"(?i)(?!\w*_fts)\w*(?:session|message|conversation|chat|turn|thread|bubble|composer|part)\w*"
)
_SESSIONS_PER_CHECKPOINT = 20
Connect = Callable[..., Any]  # `sqlite3.connect`, or a compatible module's


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(HEADER)) == HEADER


def fingerprint(path: Path) -> str:
    """Covers the write-ahead log, where new rows are until a checkpoint."""
    files = [path, *filter(Path.exists, [_sidecar(path, "-wal")])]
    return ":".join(f"{status.st_size}:{status.st_mtime_ns}" for status in map(Path.stat, files))


@contextmanager
def opened(
    path: Path, connect: Connect = sqlite3.connect, prepare: Callable[[Any], None] = lambda _: None
) -> Iterator[sqlite3.Connection]:
    """A connection in a read transaction.

    Text that is not UTF-8 is replaced; read a file's bytes with `CAST(x AS BLOB)`.
    """
    path = path.resolve()
    path.open("rb").close()  # so that a missing or forbidden file gives its own cause
    before = fingerprint(path)
    with (
        _readable_uri(path, connect, prepare) as (uri, unlocked),
        closing(connect(uri, uri=True, timeout=5)) as connection,
    ):
        connection.text_factory = lambda data: data.decode(errors="replace")
        try:
            prepare(connection)
            connection.execute("BEGIN")
            # Loaded first: without trust, SQLite before 3.41 refuses an index that calls a JSON function.
            connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
            connection.execute("PRAGMA trusted_schema = OFF")
            yield connection
        except (connection.DatabaseError, UnicodeDecodeError) as error:  # the second: a damaged schema
            raise SourceError(f"cannot be read as a database: {error}") from error
    if unlocked and fingerprint(path) != before:
        raise SourceError("changed while it was being read. The next import reads it again")


def columns(connection: sqlite3.Connection) -> dict[str, set[str]]:
    """The columns of each ordinary table."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    names = [row[0] for row in connection.execute(query)]
    return {
        name: {row[0] for row in connection.execute("SELECT name FROM pragma_table_info(?)", (name,))}
        for name in names
    }


def schema(path: Path) -> dict[str, set[str]]:
    """For recognising a file: its tables, or none if it is no readable database."""
    if not is_sqlite(path):
        return {}
    try:
        with opened(path) as connection:
            return columns(connection)
    except SourceError:
        return {}


def unread_tables(path: Path, known: str) -> list[str]:
    """Other tables that have rows, and whose names suggest a conversation."""
    if not is_sqlite(path):
        return []
    with suppress(SourceError), opened(path) as connection:  # its reader has reported any fault
        names = filter(_CONVERSATION.fullmatch, sorted(columns(connection).keys() - known.split()))
        return [name for name in names if connection.execute(f'SELECT 1 FROM "{name}" LIMIT 1').fetchone()]
    return []


def _sidecar(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


@contextmanager
def _readable_uri(path: Path, connect: Connect, prepare: Callable[[Any], None]) -> Iterator[tuple[str, bool]]:
    """A URI to open, and whether it bypasses SQLite's locks.

    Even a read-only connection creates `-wal` and `-shm` files, and updates the second.
    """
    logs = [log for suffix in ("-wal", "-journal") if (log := _sidecar(path, suffix)).exists()]
    if not logs:
        yield f"{path.as_uri()}?mode=ro&immutable=1", True
    elif (
        _sidecar(path, "-shm").exists()
        and _sidecar(path, "-wal") in logs
        and _can_read_in_place(path, connect, prepare)
    ):
        yield f"{path.as_uri()}?mode=ro&readonly_shm=1", False
    else:
        with tempfile.TemporaryDirectory(prefix="session-browser-") as folder:
            for file in (path, *logs):
                shutil.copyfile(file, Path(folder, file.name))
            yield Path(folder, path.name).as_uri(), True


def _can_read_in_place(path: Path, connect: Connect, prepare: Callable[[Any], None]) -> bool:
    """Whether the write-ahead log can be read without a copy, as it can while its program runs."""
    with closing(connect(f"{path.as_uri()}?mode=ro&readonly_shm=1", uri=True)) as connection:
        try:
            prepare(connection)
            connection.execute("PRAGMA schema_version")
        except (connection.Error, UnicodeDecodeError):
            return False
    return True


def changed_sessions(
    path: Path,
    cursor: bytes | None,
    query: str,
    read: Callable[[sqlite3.Connection, sqlite3.Row], Iterable[Record]],
) -> Iterator[Record]:
    """Reads again each session whose row in `query` has changed. Its first column is the session's id."""
    seen: dict[str, bytes] = {}
    with suppress(msgspec.DecodeError):
        seen = msgspec.msgpack.decode(cursor or b"", type=dict[str, bytes])
    with opened(path) as connection:
        connection.row_factory = sqlite3.Row
        for number, row in enumerate(connection.execute(query).fetchall(), start=1):
            if seen.get(name := str(row[0])) == (mark := digest(repr(tuple(row)))):
                continue
            try:
                yield from list(read(connection, row))
            except SHAPE_ERRORS as error:
                yield Problem(str(path), None, f"session {name} cannot be read ({error})", name)
            seen[name] = mark
            if number % _SESSIONS_PER_CHECKPOINT == 0:
                yield Checkpoint(msgspec.msgpack.encode(seen))
    yield Checkpoint(msgspec.msgpack.encode(seen))
