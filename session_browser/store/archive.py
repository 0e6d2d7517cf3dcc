"""Opens the archive and hands out transactions."""

import glob
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import peewee

from session_browser import files
from session_browser.domain.errors import ArchiveError, Busy, SessionBrowserError
from session_browser.store import sql
from session_browser.store.binding import bound
from session_browser.store.schema import MIGRATIONS, Migration, latest_version, stored_version, upgrade

LOCK_SECONDS = 10.0
_PRAGMAS = {
    "foreign_keys": 1,
    "synchronous": "NORMAL",
    "journal_size_limit": 2**25,
    "secure_delete": "ON",
    "cache_size": -8000,  # KB: enough that a commit of an import writes each page once
    "wal_autocheckpoint": 6000,
}
_ADVICE = {
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Free some space and try again",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is. Make it writable or choose another with --db",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that its folder is writable, or use --db",
    sqlite3.SQLITE_PERM: "cannot be opened: permission denied",
    sqlite3.SQLITE_NOTADB: "is not an SQLite database. Choose another with --db",
    sqlite3.SQLITE_CORRUPT: "is damaged. `session-browser doctor --repair` saves all that can be read",
    sqlite3.SQLITE_IOERR: "could not be read or written: the disk may be full or failing",
}


class _Database(peewee.SqliteDatabase):
    """Remembers every thread's connection, so that one thread can close them all."""

    def __init__(self, name: str, timeout: float, *, read_only: bool = False) -> None:
        pragmas = _PRAGMAS | {"query_only": int(read_only)}
        super().__init__(
            name, pragmas=pragmas, timeout=timeout, check_same_thread=False, uri=name.startswith("file:")
        )
        self.connections: list[sqlite3.Connection] = []

    def _initialize_connection(self, connection: sqlite3.Connection) -> None:
        self.connections.append(connection)


class Archive:
    """One archive file. Constructing it touches no disk; the first transaction creates and migrates it.

    Any thread may use it, and each gets a connection of its own.
    """

    def __init__(
        self, path: Path, *, lock_seconds: float = LOCK_SECONDS, migrations: Sequence[Migration] = MIGRATIONS
    ) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()
        self._lock_seconds = lock_seconds
        self._migrations = migrations
        self._opening = threading.Lock()
        self._db: _Database | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A consistent view, which never waits for a writer."""
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing. Any commit survives a crash of the app; a `durable` one, a power cut too."""
        with self._transaction("BEGIN IMMEDIATE", durable):
            yield

    @property
    def is_read_only(self) -> bool:
        """SQLite also needs to write beside the file."""
        real = Path(os.path.realpath(self.path))
        return real.is_file() and not (os.access(real, os.W_OK) and os.access(real.parent, os.W_OK))

    @contextmanager
    def without_foreign_keys(self) -> Iterator[None]:
        """Around a transaction on this thread."""
        self._open().execute_sql("PRAGMA foreign_keys = OFF")
        try:
            yield
        finally:
            self._open().execute_sql("PRAGMA foreign_keys = ON")

    def copies(self, kind: str) -> list[Path]:
        """The files that an upgrade ("schema") or a repair ("damaged") has kept."""
        return sorted(self.path.parent.glob(f"{glob.escape(self.path.name)}.{kind}-*[0-9]"))

    def copy_to(self, target: Path) -> None:
        """Write a consistent, compact copy."""
        with self._explained():
            self._open().execute_sql("VACUUM INTO ?", (str(target),))

    def empty_log(self) -> None:
        """Drop old pages from the write-ahead log, unless another connection still needs them."""
        with self._explained():
            connection = self._open().connection()
            connection.execute("PRAGMA busy_timeout = 200")
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.execute(f"PRAGMA busy_timeout = {int(self._lock_seconds * 1000)}")

    def close(self) -> None:
        """Call once no thread is inside a transaction."""
        with self._opening:
            db, self._db = self._db, None
        if db is not None:
            _close(db)
        if self._scratch is not None:
            self._scratch.cleanup()

    @contextmanager
    def _transaction(self, begin: str, durable: bool = False) -> Iterator[None]:
        with self._explained():
            db = self._open()
            connection = db.connection()
            if durable:
                connection.execute("PRAGMA synchronous = FULL")
            if begin == "BEGIN":
                connection.execute(begin)
            else:
                self._lock(connection, begin)
            try:
                with bound(db):
                    yield
                connection.commit()
            finally:
                connection.rollback()
                if durable:
                    connection.execute("PRAGMA synchronous = NORMAL")

    def _lock(self, connection: sqlite3.Connection, begin: str) -> None:
        """SQLite's own wait soon tries only every 100 ms, and so misses the gaps that an import leaves."""
        deadline = time.monotonic() + self._lock_seconds
        connection.execute("PRAGMA busy_timeout = 2")
        try:
            while True:
                try:
                    connection.execute(begin)
                    return
                except sqlite3.OperationalError as error:
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
        finally:
            connection.execute(f"PRAGMA busy_timeout = {int(self._lock_seconds * 1000)}")

    def _open(self) -> peewee.SqliteDatabase:
        with self._opening:
            if self._db is None and self.is_read_only:
                self._db = self._open_read_only()
            elif self._db is None:
                self._create_file()
                db = _Database(str(self.path), self._lock_seconds)
                try:
                    self._prepare(db)
                except BaseException:
                    _close(db)
                    raise
                self._db = db
            return self._db

    def _open_read_only(self) -> _Database:
        """Leaves nothing beside the file. One of an earlier version is upgraded in a temporary copy."""
        has_log = os.path.exists(f"{os.path.realpath(self.path)}-wal")
        name = f"{self.path.as_uri()}?mode=ro{'' if has_log else '&immutable=1'}"
        probe = _Database(name, self._lock_seconds)
        db: peewee.SqliteDatabase = probe
        try:
            if stored_version(db, self._migrations) != latest_version(self._migrations):
                self._scratch = tempfile.TemporaryDirectory(
                    prefix="session-browser-", ignore_cleanup_errors=True
                )
                copy = Path(self._scratch.name, "archive.db")
                db.execute_sql("VACUUM INTO ?", (str(copy),))
                with Archive(copy, migrations=self._migrations) as upgraded, upgraded.reading():
                    return _Database(str(copy), self._lock_seconds, read_only=True)
            return _Database(name, self._lock_seconds, read_only=True)
        finally:
            _close(probe)

    def _create_file(self) -> None:
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(mode=0o600)  # transcripts hold source code and secrets
            elif self.path.stat().st_size == 1:  # SQLite takes this for an empty file, and overwrites it
                raise ArchiveError(f"The archive {self.path} {_ADVICE[sqlite3.SQLITE_NOTADB]}.")
        except OSError as error:
            raise ArchiveError(
                f"The archive {self.path} cannot be created: {error.strerror}. Choose another with --db."
            ) from error

    def _prepare(self, db: peewee.SqliteDatabase) -> None:
        version = stored_version(db, self._migrations)
        self._use_wal(db.connection())
        if version == latest_version(self._migrations):
            return
        if version:
            self._keep_copy(db, version)
        try:
            upgrade(db, self._migrations)
        except Exception as error:
            if not version or isinstance(error, SessionBrowserError) or self._explain(_code(error)):
                raise
            raise ArchiveError(
                f"The archive {self.path} could not be upgraded from schema {version} ({error}). "
                "It was not changed, and the earlier version still opens it. "
                "`session-browser doctor --repair` rebuilds it for this one."
            ) from error

    def _use_wal(self, connection: sqlite3.Connection) -> None:
        # Switching mode does not wait for other connections as other statements do.
        deadline = time.monotonic() + self._lock_seconds
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _keep_copy(self, db: peewee.SqliteDatabase, version: int) -> None:
        copy = self.path.with_name(f"{self.path.name}.schema-{version}")
        if not copy.exists():
            try:
                with files.atomic_write(copy) as file:
                    db.execute_sql("VACUUM INTO ?", (file.name,))
            except OSError as error:
                raise ArchiveError(
                    f"The archive {self.path} needs an upgrade, but no copy of it could be kept first: "
                    f"{error.strerror}. It was not changed."
                ) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn a bad environment into a message, and leave our own bugs their traceback."""
        try:
            yield
        except (peewee.PeeweeException, sqlite3.Error) as error:
            if (explained := self._explain(_code(error))) is None:
                raise
            raise explained from error

    def _explain(self, code: int | None) -> SessionBrowserError | None:
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return Busy(
                f"The archive {self.path} stayed locked by another program for {self._lock_seconds:g} s. "
                "Try again when that has finished."
            )
        advice = _ADVICE.get(code or 0)
        return ArchiveError(f"The archive {self.path} {advice}.") if advice else None


def _code(error: BaseException | None) -> int | None:
    """SQLite's primary result code, from under peewee's wrappers."""
    while error is not None:
        code: int = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # After a full disk the rollback fails too, with the generic code, and would hide the cause.
        if code > sqlite3.SQLITE_ERROR:
            return code
        if str(error).startswith("Could not decode to UTF-8"):  # we only ever store valid text
            return sqlite3.SQLITE_CORRUPT
        error = error.__context__
    return None


def _close(db: _Database) -> None:
    for connection in db.connections:
        connection.close()


def data_version() -> int:
    """Changes when another connection commits."""
    return int(sql.scalar("PRAGMA data_version"))
