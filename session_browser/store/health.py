"""Checks the archive for damage."""

from session_browser.domain.errors import ArchiveError
from session_browser.store import bodies, sql


def faults() -> list[str]:
    found = [row[0] for row in sql.execute("PRAGMA integrity_check(20)") if row[0] != "ok"]
    found += sorted(
        {f"{row[0]} has rows whose {row[2]} is gone" for row in sql.execute("PRAGMA foreign_key_check")}
    )
    query = "SELECT uid, data FROM chunk JOIN session ON session.id = session_id"
    for uid, packed in sql.execute(query):
        try:
            bodies.decompress(packed)
        except ArchiveError:
            found.append(f"stored text of session {uid} is damaged")
    return found
