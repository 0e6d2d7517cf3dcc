"""Reads what is new in an aidaemon database."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from session_browser.domain.annotations import Fact
from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, FactRecord, Record, Restart, SessionRecord
from session_browser.readers import sqlite
from session_browser.readers.aidaemon import cipher
from session_browser.readers.aidaemon.chat import Chat
from session_browser.readers.aidaemon.events import Log, is_database
from session_browser.readers.aidaemon.tools import TOOLS
from session_browser.readers.contract import Home, Reader

_EVENTS_PER_COMMIT = 2000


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
        return cipher.looks_encrypted(path) or is_database(sqlite.schema(path))

    def is_expected_empty(self, path: Path) -> bool:
        return True  # `read` raises for anything but a database of the daemon's

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        plain = sqlite.is_sqlite(path) or not path.stat().st_size
        with sqlite.opened(path) if plain else cipher.opened(path, self._key) as connection:
            log = Log(connection)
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


def _records(log: Log, path: str, after: int, cursor: bytes | None) -> Iterator[Record]:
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
