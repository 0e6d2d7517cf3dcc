"""What `session_metadata` says of a session."""

import re
import sqlite3
from collections.abc import Iterator
from urllib.parse import unquote

from session_browser.domain import paths
from session_browser.domain.facts import METADATA
from session_browser.domain.records import FactRecord, SessionRecord
from session_browser.domain.titles import is_placeholder

_URI = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<host>[^/]*)(?P<path>/.*)", re.S)
_DRIVE = re.compile(r"/[A-Za-z]:(?:/|\Z)")


def load(connection: sqlite3.Connection) -> dict[str, str]:
    query = (
        "SELECT CAST(key AS TEXT), CAST(value AS TEXT) FROM session_metadata"
        " WHERE key NOTNULL AND value NOTNULL ORDER BY key"
    )
    return dict(connection.execute(query))


def records(session: str, metadata: dict[str, str], modified: int) -> Iterator[SessionRecord | FactRecord]:
    title = metadata.get("customTitle")
    yield SessionRecord(
        session,
        title=None if is_placeholder(title) else title,
        workspace=folder(metadata.get("copilot.workingDirectory", "")),
        model=metadata.get("copilot.model") or None,
        archived=metadata.get("isArchived", metadata.get("isDone")) == "true",
        updated=modified,
    )
    for key, value in metadata.items():
        yield FactRecord(session, METADATA + key, value)


def folder(uri: str) -> str | None:
    """A URI's path, as the machine that wrote it spells paths."""
    if not (found := _URI.fullmatch(uri)):
        return uri if paths.is_absolute(uri) else None
    path = unquote(found["path"])
    if _DRIVE.match(path):
        return path[1:3] + (path[3:] or "/").replace("/", "\\")
    if found["scheme"] == "file" and found["host"] not in ("", "localhost"):
        return f"//{unquote(found['host'])}{path}".replace("/", "\\")
    return path
