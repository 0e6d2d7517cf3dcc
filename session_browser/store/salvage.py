"""Copies all that can still be read of a damaged archive into a new one, which takes its place."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from session_browser.domain.errors import ArchiveError, Busy, NotFound
from session_browser.store import damage, deletion, edit_index, schema, sql
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyReader
from session_browser.store.models import TABLES, Chunk, Edit, Session, Source

_HEADER = b"SQLite format 3\0"
_FARTHEST = 2**40
_UNREADABLE = (sqlite3.DatabaseError, MemoryError, OverflowError)


class Salvage(NamedTuple):
    old_file: Path
    sessions: int
    damaged_tables: list[str]  # some of whose rows were lost


def repair(path: Path) -> Salvage:
    """The old file is kept beside the new. The next import reads every source again."""
    path = Path(os.path.realpath(path))
    if not path.is_file():
        raise NotFound(f"There is no archive at {path}.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.repair-") as scratch:
            copy = _working_copy(path, Path(scratch, "old.db"))
            with closing(sqlite3.connect(copy)) as old, Archive(Path(scratch, "new.db")) as new:
                old.execute("PRAGMA writable_schema = ON")  # or one lost page of it would hide every table
                _refuse_foreign(path, old)
                _refuse_in_use(path)
                damaged = _copy_tables(old, new)
                sessions = _make_consistent(new)
                new.empty_log()
            return Salvage(_swap(path, new.path), sessions, damaged)
    except OSError as error:
        raise ArchiveError(
            f"The archive {path} could not be repaired: {error.strerror}. It was not changed."
        ) from error


def _working_copy(path: Path, copy: Path) -> Path:
    """SQLite refuses a file that is shorter than its header says, so that is filled up."""
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    with copy.open("r+b") as file:
        header = file.read(100)
        size = int.from_bytes(header[16:18]) * int.from_bytes(header[28:32])
        if header.startswith(_HEADER) and copy.stat().st_size < size < _FARTHEST:
            file.truncate(size)
    return copy


def _refuse_foreign(path: Path, old: sqlite3.Connection) -> None:
    try:
        owner, version = (
            old.execute("PRAGMA application_id").fetchone()[0],
            old.execute("PRAGMA user_version").fetchone()[0],
        )
    except sqlite3.DatabaseError:
        return  # nothing can be read, which leaves an empty archive for the next import to fill
    if owner != schema.APPLICATION_ID or version > schema.latest_version():
        raise ArchiveError(f"{path} is another program's database, or a newer version's. It was not changed.")


def _refuse_in_use(path: Path) -> None:
    """Another process would go on writing to the old file."""
    if not os.path.exists(f"{path}-shm"):
        return
    with closing(sqlite3.connect(path, timeout=2)) as connection:
        try:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise Busy(
                    f"The archive {path} is open in another program. Close that, and try again."
                ) from None


def _copy_tables(old: sqlite3.Connection, new: Archive) -> list[str]:
    old.text_factory = lambda data: data.decode(errors="replace")
    damaged = []
    with new.without_foreign_keys(), new.writing():
        for model in TABLES:
            table = _Table(
                old, model._meta.table_name, [field.column_name for field in model._meta.sorted_fields]
            )
            marks = ", ".join("?" * table.width)
            insert = f"INSERT OR IGNORE INTO {table.name} ({table.columns}) VALUES ({marks})"
            for number, row in enumerate(table.rows()):
                if not number:  # a table that a new archive starts with a row in keeps it until then
                    sql.execute(f"DELETE FROM {table.name}")
                with suppress(sqlite3.IntegrityError):
                    sql.execute(insert, *row)
            damaged += [table.name] * table.is_damaged
        _restore_identities(old, damaged)
        with suppress(*_UNREADABLE):  # row ids are never used twice
            for name, last in old.execute("SELECT name, seq FROM sqlite_sequence").fetchall():
                sql.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", last, name)
        while orphans := sql.execute("PRAGMA foreign_key_check").fetchall():
            for name, key in {(row[0], row[3]) for row in orphans}:
                _drop_orphans(name, key)
    return damaged


class _Table:
    def __init__(self, old: sqlite3.Connection, name: str, wanted: list[str]) -> None:
        self._old, self.name, self.is_damaged = old, name, False
        try:
            present = {row[1] for row in old.execute(f"PRAGMA table_info({name})")}
        except sqlite3.DatabaseError:
            present, self.is_damaged = set(), True
        names = [f'"{each}"' for each in wanted if each in present]
        self.columns, self.width = ", ".join(names), len(names)

    def rows(self) -> Iterator[Any]:
        """Some may come twice."""
        if not self.width:
            return
        try:
            yield from self._old.execute(f"SELECT {self.columns} FROM {self.name} NOT INDEXED")
        except _UNREADABLE:
            self.is_damaged = True
            yield from self._around_damage()

    def _around_damage(self) -> Iterator[Any]:
        at = 0
        while at < _FARTHEST:
            try:
                row = self._from(at)
            except _UNREADABLE:
                at = self._next_readable(at)
                continue
            if row is None or row[0] < at:
                return
            yield row[1:]
            at = row[0] + 1

    def _from(self, rowid: int) -> Any:
        query = f"SELECT rowid, {self.columns} FROM {self.name} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
        return self._old.execute(query, (rowid,)).fetchone()

    def _is_readable(self, rowid: int) -> bool:
        try:
            self._from(rowid)
        except _UNREADABLE:
            return False
        return True

    def _next_readable(self, bad: int) -> int:
        """A page holds a few hundred rows at most, so steps grow only after that many."""
        at, tries = bad + 1, 0
        while at < _FARTHEST and not self._is_readable(at):
            at += 1 if (tries := tries + 1) < 2000 else 1 + (at - bad) // 50
        return at


def _restore_identities(old: sqlite3.Connection, damaged: list[str]) -> None:
    """An index still names a lost session or turn, which keeps the person's notes on it."""
    if "session" in damaged:
        with suppress(*_UNREADABLE):
            names = dict(
                old.execute("SELECT id, source_id FROM session INDEXED BY session_source ORDER BY source_id")
            )
            agent = "SELECT agent FROM source JOIN holding ON source_id = id WHERE session_id = ?"
            for session_id, uid in old.execute("SELECT id, uid FROM session ORDER BY uid").fetchall():
                kind = sql.scalar(agent, session_id)
                row = {"id": session_id, "uid": uid, "source_id": names.get(session_id, uid)}
                Session.insert(
                    agent=kind or "native", native=kind is None, **row
                ).on_conflict_ignore().execute()
    if "turn" in damaged:
        with suppress(*_UNREADABLE):
            insert = (
                "INSERT OR IGNORE INTO turn (id, session_id, key, number, copied, abandoned, vanished) "
                "VALUES (?1, ?2, ?3, ?1, 0, 0, 0)"
            )
            sql.execute_many(
                insert,
                old.execute("SELECT id, session_id, key FROM turn ORDER BY session_id, key").fetchall(),
            )


def _drop_orphans(table: str, key: int) -> None:
    link = next(row for row in sql.execute(f"PRAGMA foreign_key_list({table})") if row[0] == key)
    parent, column, on_delete = link[2], link[3], link[6]
    action = f"DELETE FROM {table}" if on_delete == "CASCADE" else f"UPDATE {table} SET {column} = NULL"
    sql.execute(f"{action} WHERE {column} NOT IN (SELECT rowid FROM {parent}) AND {column} IS NOT NULL")


def _make_consistent(new: Archive) -> int:
    with new.writing():
        Chunk.delete().where(sql.is_in(Chunk.id, damage.damaged_chunks())).execute()
        Source.update(fingerprint=None, cursor=None).execute()
        found = list(Session.select())
        damage.replace_lost(session.id for session in found)
        reader = BodyReader()
        for edit in Edit.select().iterator():
            edit_index.put(
                edit.session_id, [(edit.call, reader.change(edit.chunk_id, edit.start, edit.size))]
            )
        for session in found:
            first_prompt = session.first_prompt
            deletion.recount(session)
            session.first_prompt = first_prompt
            session.save()
    return len(found)


def _swap(path: Path, new: Path) -> Path:
    kept = path.with_name(f"{path.name}.damaged-{datetime.now():%Y%m%d-%H%M%S-%f}")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{kept}{suffix}")
    os.rename(new, path)
    return kept
