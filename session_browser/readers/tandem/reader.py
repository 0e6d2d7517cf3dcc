"""Where Tandem's sessions are, and which of its layouts is the current one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from session_browser.domain.records import Checkpoint, Record
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.tandem import database, document, tree
from session_browser.readers.tandem.changed import read_changed
from session_browser.readers.tandem.storage import Storage
from session_browser.readers.tandem.tools import TOOLS
from session_browser.readers.values import digest

_FOLDER, _OLD_FOLDER = "tandem", "ai.frumu.tandem"


class TandemReader(Reader):
    agent = "tandem"
    label = "Tandem"
    secret_files = ("tandem.keystore", "vault.key")
    version = 1
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        if home.environment.get("TANDEM_STATE_DIR"):
            return [home.folder("TANDEM_STATE_DIR", "") / "storage"]
        if home.environment.get("TANDEM_HOME"):
            return [home.folder("TANDEM_HOME", "") / "data" / "storage"]
        homes = [*home.data_folders(_FOLDER), *filter(os.path.isdir, home.data_folders(_OLD_FOLDER))]
        return [folder / "data" / "storage" for folder in homes]

    def wants(self, path: Path) -> bool:
        if path.name in (database.NAME, document.NAME):
            return _current(path) == path
        return _is_in_current_tree(path)

    def recognises(self, path: Path) -> bool:
        if _is_in_current_tree(path):
            # The content is OpenCode's, so only the place shows whose it is.
            ours = not {_FOLDER, _OLD_FOLDER}.isdisjoint(path.parts) and path.parts[-5:-4] != ("opencode",)
            return ours and tree.is_session(path)
        return database.is_database(path) or document.is_document(path)

    def is_expected_empty(self, path: Path) -> bool:
        return True  # a new store has no sessions, and reading reports one that it does not understand

    def fingerprint(self, path: Path) -> str:
        path = _current(path)
        if sqlite.is_sqlite(path):
            return sqlite.fingerprint(path)
        meta = filter(os.path.exists, [path.with_name(document.META_NAME)])
        files = tree.files(path) if tree.storage_of(path) else [path, *meta]
        return digest([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]).hex()

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        with _opened(_current(path)) as storage:
            cursor = yield from read_changed(storage, cursor)
        yield Checkpoint(cursor)


def _current(path: Path) -> Path:
    """Tandem leaves its JSON behind on moving to SQLite. Such a file stands for the database beside it."""
    newer = path.with_name(database.NAME)
    return newer if path.name == document.NAME and os.path.isfile(newer) else path


def _is_in_current_tree(path: Path) -> bool:
    storage = tree.storage_of(path)
    later = (database.NAME, document.NAME)
    return storage is not None and not any(os.path.exists(storage / name) for name in later)


@contextmanager
def _opened(path: Path) -> Iterator[Storage]:
    if path.name == database.NAME or sqlite.is_sqlite(path):
        with sqlite.opened(path) as connection:
            yield database.Database(path, connection)
    else:
        yield tree.Tree(path) if tree.storage_of(path) else document.Document(path)
