"""Finds Tandem's current layout. One file holds all sessions, so only those that changed are read."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from session_browser.domain.records import Checkpoint, Record, Restart
from session_browser.readers import sqlite
from session_browser.readers.contract import Home, Reader
from session_browser.readers.tandem.messages import Conversation, session_facts, session_record
from session_browser.readers.tandem.storage import (
    DATABASE_NAME,
    DOCUMENT_NAME,
    META_NAME,
    Database,
    Document,
    Outline,
    Storage,
    Tree,
    is_database,
    is_document,
    is_session_file,
    storage_of,
    tree_files,
)
from session_browser.readers.tandem.tools import TOOLS
from session_browser.readers.values import digest

_MESSAGES_PER_COMMIT = 2000
_FOLDER, _OLD_FOLDER = "tandem", "ai.frumu.tandem"


class _SessionCursor(Struct, array_like=True):
    """A session as it was last read."""

    stamp: bytes
    messages: int
    ids: bytes

    @classmethod
    def of(cls, outline: Outline) -> "_SessionCursor":
        return cls(outline.stamp, len(outline.message_ids), digest(outline.message_ids))

    def only_grew(self, outline: Outline | None) -> bool:
        return outline is not None and digest(outline.message_ids[: self.messages]) == self.ids


def read_changed(storage: Storage, cursor: bytes | None) -> Generator[Record, None, bytes | None]:
    """Returns the next cursor."""
    outlines, marks = storage.outlines(), _marks(cursor)
    # Only a whole reading shows the archive which turns are gone.
    if marks is None or not all(mark.only_grew(outlines.get(name)) for name, mark in marks.items()):
        marks = {}
        yield Restart()
    pending = 0
    for name, outline in outlines.items():
        if name in marks and marks[name].stamp == outline.stamp:
            continue
        if pending >= _MESSAGES_PER_COMMIT:
            pending = 0
            yield Checkpoint()
        pending += len(outline.message_ids)
        if not name:
            storage.report("a session has no id")
        elif stored := storage.load(name):
            header = session_record(name, stored)
            parent = outlines.get(header.parent or "")
            inherited = set(parent.message_ids if parent else ())
            yield header
            yield from session_facts(name, stored)
            yield from Conversation(header, stored.session, inherited, storage.report).records()
    yield from storage.problems
    if storage.problems:  # likewise, only a whole reading clears problems that have been mended
        return None
    return msgspec.msgpack.encode({name: _SessionCursor.of(outline) for name, outline in outlines.items()})


def _marks(cursor: bytes | None) -> dict[str, _SessionCursor] | None:
    try:
        return msgspec.msgpack.decode(cursor, type=dict[str, _SessionCursor]) if cursor else {}
    except msgspec.DecodeError:
        return None


class TandemReader(Reader):
    agent = "tandem"
    label = "Tandem"
    secret_files = ("tandem.keystore", "vault.key")
    version = 1
    tables = (
        "session_store_migrations session_records session_messages session_message_parts session_metadata"
        " session_snapshot_points session_question_requests session_revert_stashes"
    )
    tools = TOOLS

    def roots(self, home: Home) -> list[Path]:
        if home.environment.get("TANDEM_STATE_DIR"):
            return [home.folder("TANDEM_STATE_DIR", "") / "storage"]
        if home.environment.get("TANDEM_HOME"):
            return [home.folder("TANDEM_HOME", "") / "data" / "storage"]
        homes = [*home.data_folders(_FOLDER), *filter(os.path.isdir, home.data_folders(_OLD_FOLDER))]
        return [folder / "data" / "storage" for folder in homes]

    def wants(self, path: Path) -> bool:
        if path.name in (DATABASE_NAME, DOCUMENT_NAME):
            return _current(path) == path
        return _is_in_current_tree(path)

    def recognises(self, path: Path) -> bool:
        if _is_in_current_tree(path):
            # The content is OpenCode's, so only the place shows whose it is.
            ours = not {_FOLDER, _OLD_FOLDER}.isdisjoint(path.parts) and path.parts[-5:-4] != ("opencode",)
            return ours and is_session_file(path)
        return is_database(path) or is_document(path)

    def is_expected_empty(self, path: Path) -> bool:
        return True  # a new store has no sessions, and reading reports one that it does not understand

    def fingerprint(self, path: Path) -> str:
        path = _current(path)
        if sqlite.is_sqlite(path):
            return sqlite.fingerprint(path)
        meta = filter(os.path.exists, [path.with_name(META_NAME)])
        files = tree_files(path) if storage_of(path) else [path, *meta]
        return digest([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]).hex()

    def read(self, path: Path, cursor: bytes | None) -> Iterator[Record]:
        with _opened(_current(path)) as storage:
            cursor = yield from read_changed(storage, cursor)
        yield Checkpoint(cursor)


def _current(path: Path) -> Path:
    """Tandem leaves its JSON behind on moving to SQLite. Such a file stands for the database beside it."""
    newer = path.with_name(DATABASE_NAME)
    return newer if path.name == DOCUMENT_NAME and os.path.isfile(newer) else path


def _is_in_current_tree(path: Path) -> bool:
    storage = storage_of(path)
    later = (DATABASE_NAME, DOCUMENT_NAME)
    return storage is not None and not any(os.path.exists(storage / name) for name in later)


@contextmanager
def _opened(path: Path) -> Iterator[Storage]:
    if path.name == DATABASE_NAME or sqlite.is_sqlite(path):
        with sqlite.opened(path) as connection:
            yield Database(path, connection)
    else:
        yield Tree(path) if storage_of(path) else Document(path)
