"""Reads what is new in an aidaemon database, which SQLCipher may have encrypted."""

import importlib
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec

from session_browser.domain.annotations import Fact
from session_browser.domain.errors import KeyNeeded, SourceError
from session_browser.domain.records import Checkpoint, FactRecord, Record, Restart, SessionRecord
from session_browser.readers import sqlite
from session_browser.readers.aidaemon.events import EventLog, is_database
from session_browser.readers.aidaemon.messages import TOOLS, Chat
from session_browser.readers.contract import Home, Reader

_PAGE = 4096
_WRONG_KEY = "cannot be opened with that key. Either the key is wrong or the file is damaged"
_EVENTS_PER_COMMIT = 2000


def looks_encrypted(path: Path) -> bool:
    """Such a file is whole pages of noise, so only its name or its neighbour can tell whose it is."""
    named = path.name.lower().startswith("aidaemon") and ".db" in path.suffixes
    if path.name.endswith(("-wal", "-shm", "-journal")):
        return False
    if not (named or path.with_name("config.toml").is_file()) or path.stat().st_size % _PAGE:
        return False
    with path.open("rb") as file:
        page = file.read(_PAGE)
    return not page.startswith(sqlite.HEADER) and len(set(page)) > 250


def open_encrypted(path: Path, key: str | None) -> AbstractContextManager[sqlite3.Connection]:
    try:
        library = importlib.import_module("sqlcipher3")
    except ImportError:
        raise SourceError(
            'is encrypted, and reading it needs SQLCipher: pip install "session-browser[sqlcipher]"'
        ) from None
    if not key:
        raise KeyNeeded("is encrypted. Give the key that aidaemon uses, its AIDAEMON_ENCRYPTION_KEY")

    def unlock(connection: Any) -> None:
        connection.execute("PRAGMA cipher_log_level = NONE")  # or a wrong key is logged to stderr
        try:
            # A pragma takes no parameters. Even a key of hex digits is a passphrase to the daemon.
            connection.execute("PRAGMA key = '{}'".format(key.replace("'", "''")))
        except (ValueError, library.Error, library.Warning):
            raise KeyNeeded(_WRONG_KEY) from None
        try:
            connection.execute("PRAGMA temp_store = MEMORY")  # temporary files are not encrypted
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except library.DatabaseError as error:
            if "not a database" in str(error):
                raise KeyNeeded(_WRONG_KEY) from None
            raise

    return sqlite.opened(path, library.connect, unlock)


class AidaemonReader(Reader):
    agent = "aidaemon"
    label = "aidaemon"
    version = 2
    tools = TOOLS

    def __init__(self, key: str | None = None) -> None:
        self._key = key

    def with_key(self, key: str) -> "AidaemonReader":
        return AidaemonReader(key)

    def roots(self, home: Home) -> list[Path]:
        return []  # the database is in whichever folder the daemon runs from

    def wants(self, path: Path) -> bool:
        return path.name == "aidaemon.db"

    def recognises(self, path: Path) -> bool:
        return looks_encrypted(path) or is_database(sqlite.schema(path))

    def is_expected_empty(self, path: Path) -> bool:
        return True  # `read` raises for anything but a database of the daemon's

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        plain = sqlite.is_sqlite(path) or not path.stat().st_size
        with sqlite.opened(path) if plain else open_encrypted(path, self._key) as connection:
            log = EventLog(connection)
            if not log.understood:
                raise SourceError("has none of the tables in which aidaemon keeps conversations")
            start = msgspec.json.decode(cursor, type=tuple[int, str]) if cursor else (0, "")
            # Later times on rows that were read before: the database was replaced, and its numbers reused.
            if cursor and (log.has_older_rows or log.end(up_to=start[0])[1] > start[1]):
                cursor, start = None, (0, "")
                yield Restart()
            yield from _records(log, str(path), start[0], cursor)
            row, time = log.end()
            # The older table has no row numbers to go on from.
            end = (
                None if log.has_older_rows else msgspec.json.encode((max(row, start[0]), max(time, start[1])))
            )
        yield Checkpoint(end)


def _records(log: EventLog, path: str, after: int, cursor: bytes | None) -> Iterator[Record]:
    pending = 0
    for session in log.chats(after):
        yield SessionRecord(session)
        chat = Chat(session, path)
        for event in log.of(session):
            # Earlier rows only set the scene. What they gave before may rest on rows deleted since.
            records = list(chat.take(event))
            if isinstance(event.row, str) or event.row > after:
                pending += 1
                yield from records
        if pending >= _EVENTS_PER_COMMIT:
            pending = 0
            yield Checkpoint(cursor)
    for session, summary in log.summaries().items():
        yield SessionRecord(session)
        yield FactRecord(session, Fact.SUMMARY, summary)
