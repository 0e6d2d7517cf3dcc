"""Where OpenCode's sessions are, and which copy of one is current."""

import os
from collections.abc import Iterator
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.domain.records import Checkpoint, Record
from session_browser.readers import documents, sqlite
from session_browser.readers.contract import Home, Reader, recently_written
from session_browser.readers.opencode import files
from session_browser.readers.opencode.database import has_tables
from session_browser.readers.opencode.export import Export, is_export
from session_browser.readers.opencode.messages import read_changed
from session_browser.readers.opencode.tools import TOOLS
from session_browser.readers.opencode.version2 import is_version2, open_database
from session_browser.readers.values import Json

_KILO_TABLE = "kilo_board"
_TANDEM_FOLDERS = frozenset({"tandem", "ai.frumu.tandem"})


class OpenCodeReader(Reader):
    agent = "opencode"
    tools = TOOLS
    label = "OpenCode"
    version = 3
    tried = "2.2.5"
    tables = (
        "session message part session_v2 session_message session_part session_share "
        "session_input session_inbox"
        " session_context_epoch session_entry kilo_board_message"
    )

    @property
    def _override(self) -> str:
        return f"{self.agent.upper()}_DB"

    def _data_folder(self, home: Home) -> Path:
        """The same on every system."""
        return home.folder("XDG_DATA_HOME", ".local/share") / self.agent

    def _is_override(self, path: Path) -> bool:
        named = os.environ.get(self._override)
        return bool(named) and path == self._data_folder(Home.current()) / str(named)

    def roots(self, home: Home) -> list[Path]:
        folder = self._data_folder(home)
        named = Path(home.environment.get(self._override, ""))
        return [folder, named] if named.is_absolute() and not named.is_relative_to(folder) else [folder]

    def enters(self, root: Path, folder: Path) -> bool:
        return folder.is_relative_to(root / "storage")

    def watched(self, root: Path) -> list[Path]:
        """Snapshots and whole worktrees lie beside the sessions."""
        if root.name != self.agent:
            return super().watched(root)
        databases = {root / f"{self.agent}.db", *root.glob(f"{self.agent}*.db")}
        return [
            root / "storage",
            *(each for file in sorted(databases) for each in Reader.watched(self, file)),
        ]

    def wants(self, path: Path) -> bool:
        if storage := files.storage_of(path):
            return storage.parent.name == self.agent
        return self._is_override(path) or (path.parent.name == self.agent and path.match(f"{self.agent}*.db"))

    def recognises(self, path: Path) -> bool:
        if sqlite.is_sqlite(path):
            tables = sqlite.schema(path)
            return _has_sessions(tables) and _KILO_TABLE not in tables
        # Tandem once kept the same files, so only the place shows whose they are.
        in_tandem = files.storage_of(path) and not _TANDEM_FOLDERS.isdisjoint(path.parts)
        return (not in_tandem or self.wants(path)) and files.is_session(path)

    def recognises_document(self, document: Json) -> bool:
        return is_export(document)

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
        return [self.agent, "--session", session]

    def is_expected_empty(self, path: Path) -> bool:
        return path.suffix == ".db" or files.storage_of(path) is not None  # not used yet

    def fingerprint(self, path: Path) -> str:
        return sqlite.fingerprint(path) if _is_database(path) else files.fingerprint(path)

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        if not _is_database(path):
            yield from _read_files(path, cursor)
            return
        if path.stat().st_size:
            folder = self._data_folder(Home.current()) if self._is_override(path) else path.parent
            with sqlite.opened(path) as connection:
                cursor = yield from read_changed(open_database(path, connection), folder, cursor)
        yield Checkpoint(cursor)


class KiloReader(OpenCodeReader):
    """Kilo Code 7 is a fork of OpenCode. Its earlier tasks are in Cline's layout."""

    agent = "kilo"
    label = "Kilo Code"
    version = 1
    tried = "7.7.9"

    def enters(self, root: Path, folder: Path) -> bool:
        return False

    def recognises(self, path: Path) -> bool:
        return _has_sessions(tables := sqlite.schema(path)) and _KILO_TABLE in tables

    def recognises_document(self, document: Json) -> bool:
        return False


def _has_sessions(tables: dict[str, set[str]]) -> bool:
    return has_tables(tables) or is_version2(tables)


def _read_files(path: Path, cursor: bytes | None) -> Iterator[Record]:
    if not files.storage_of(path) and is_export(document := documents.likely_session(path)):
        yield Checkpoint((yield from read_changed(Export(document), path.parent, cursor)))
        return
    try:
        header = files.header_of(path)
    except SourceError:
        if not recently_written(path):
            raise
        yield Checkpoint(cursor)
        return
    folder = (files.storage_of(path) or path).parent
    current = folder / f"{folder.name}.db"
    # The move to SQLite leaves the files behind. Such a file stands for the session in the database.
    if _has_sessions(_schema(current)):
        with sqlite.opened(current) as connection:
            database = open_database(current, connection, only=header.id)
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
