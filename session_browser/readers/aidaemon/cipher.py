"""Recognises and opens a database that SQLCipher has encrypted."""

import importlib
import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from session_browser.domain.errors import KeyNeeded, SourceError
from session_browser.readers import sqlite

_PAGE = 4096
_WRONG_KEY = "cannot be opened with that key. Either the key is wrong or the file is damaged"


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


def opened(path: Path, key: str | None) -> AbstractContextManager[sqlite3.Connection]:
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
