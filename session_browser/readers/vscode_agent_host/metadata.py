"""What `session_metadata` says of a session."""

import sqlite3
from collections.abc import Iterator

from session_browser.domain.annotations import METADATA
from session_browser.domain.records import FactRecord, SessionRecord
from session_browser.domain.titles import is_placeholder
from session_browser.readers.vscode import folder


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
