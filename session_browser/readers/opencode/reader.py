"""Where OpenCode's sessions are, and which copy of one is current."""

import os
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Record
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.opencode import files
from session_browser.readers.opencode.database import Database, has_tables
from session_browser.readers.opencode.messages import read_changed
from session_browser.readers.opencode.tools import TOOLS

_FOLDER, _DATABASE, _OVERRIDE = "opencode", "opencode.db", "OPENCODE_DB"
_TANDEM_FOLDERS = frozenset({"tandem", "ai.frumu.tandem"})


class OpenCodeReader(Reader):
    agent = "opencode"
    tools = TOOLS
    label = "OpenCode"
    version = 2

    def roots(self, home: Home) -> list[Path]:
        folder = _data_folder(home)
        named = Path(home.environment.get(_OVERRIDE, ""))
        return [folder, named] if named.is_absolute() and not named.is_relative_to(folder) else [folder]

    def enters(self, root: Path, folder: Path) -> bool:
        return folder.is_relative_to(root / "storage")

    def watched(self, root: Path) -> list[Path]:
        """Snapshots and whole worktrees lie beside the sessions."""
        if root.name != _FOLDER:
            return super().watched(root)
        databases = {root / _DATABASE, *root.glob("opencode*.db")}
        return [
            root / "storage",
            *(each for file in sorted(databases) for each in Reader.watched(self, file)),
        ]

    def wants(self, path: Path) -> bool:
        if storage := files.storage_of(path):
            return storage.parent.name == _FOLDER
        return _is_override(path) or (path.parent.name == _FOLDER and path.match("opencode*.db"))

    def recognises(self, path: Path) -> bool:
        if sqlite.is_sqlite(path):
            return has_tables(sqlite.schema(path))
        # Tandem once kept the same files, so only the place shows whose they are.
        in_tandem = files.storage_of(path) and not _TANDEM_FOLDERS.isdisjoint(path.parts)
        return (not in_tandem or self.wants(path)) and files.is_session(path)

    def companions(self, path: Path) -> list[Path]:
        if not files.storage_of(path):
            return []
        try:
            header = files.header_of(path)
        except SourceError:
            return []
        family = set(files.JsonFiles(path, header).family(header)) if header.parent is None else set()
        return [file for file in sorted(path.parent.glob("*.json")) if file.stem in family]

    def affected_by(self, path: Path) -> list[Path]:
        return super().affected_by(path) or files.session_files_of(path)

    def resume_command(self, session: str) -> list[str]:
        return ["opencode", "--session", session]

    def is_expected_empty(self, path: Path) -> bool:
        return path.suffix == ".db" or files.storage_of(path) is not None  # not used yet

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path) if _is_database(path) else files.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if not _is_database(path):
            yield from _read_files(path, cursor)
            return
        if path.stat().st_size:
            folder = _data_folder(Home.current()) if _is_override(path) else path.parent
            with sqlite.opened(path) as connection:
                cursor = yield from read_changed(Database(path, connection), folder, cursor)
        yield Checkpoint(cursor)


def _read_files(path: Path, cursor: bytes | None) -> Iterator[Record]:
    try:
        header = files.header_of(path)
    except SourceError:
        if not recently_written(path):
            raise
        yield Checkpoint(cursor)
        return
    folder = (files.storage_of(path) or path).parent
    # The move to SQLite leaves the files behind. Such a file stands for the session in the database.
    if has_tables(_schema(folder / _DATABASE)):
        with sqlite.opened(folder / _DATABASE) as connection:
            database = Database(folder / _DATABASE, connection, only=header.id)
            if moved := header.id in database.headers:
                cursor = yield from read_changed(database, folder, cursor)
        if moved:
            yield Checkpoint(cursor)
            return
    storage = files.JsonFiles(path, header)
    cursor = yield from read_changed(storage, folder, cursor)
    # Only a whole reading clears a problem that has been mended.
    yield Checkpoint(None if storage.problems or storage.held_back else cursor)


def _schema(path: Path) -> dict[str, set[str]]:
    try:
        return sqlite.schema(path) if path.is_file() else {}
    except OSError:
        return {}


def _is_database(path: Path) -> bool:
    return sqlite.is_sqlite(path) or (path.suffix == ".db" and not files.is_session(path))


def _data_folder(home: Home) -> Path:
    """The same on every system."""
    return home.folder("XDG_DATA_HOME", ".local/share") / _FOLDER


def _is_override(path: Path) -> bool:
    named = os.environ.get(_OVERRIDE)
    return bool(named) and path == _data_folder(Home.current()) / str(named)
