"""Edits are stored relative to their session's workspace, so they have to follow when that changes."""

from collections.abc import Iterable

from msgspec import structs

from session_browser.domain import paths
from session_browser.domain.records import EditRecord
from session_browser.store import bodies, sql


def rebase(session_id: int, old: str | None, new: str, incoming: Iterable[EditRecord]) -> None:
    """Each path goes on naming the same file, unless `incoming` shows that the file moved along."""
    moved_along = {(record.call, paths.relative(record.change.path, new)) for record in incoming}

    def rebased(call: str, path: str) -> str:
        return path if (call, path) in moved_along else paths.relative(paths.absolute(path, old), new)

    reader, packer = bodies.BodyReader(), bodies.BodyWriter(session_id)
    query = "SELECT id, call, path, original_path, chunk_id, start, size FROM edit WHERE session_id = ?"
    due = [row for row in sql.execute(query, session_id) if rebased(*row[1:3]) != row[2]]
    # Out of the way first, since one edit's new path can be another's old one.
    sql.execute_many("UPDATE edit SET path = char(0) || id WHERE id = ?", [row[:1] for row in due])
    for edit_id, call, path, original, *where in due:
        change = structs.replace(
            reader.change(*where),
            path=rebased(call, path),
            original_path=original and paths.relative(paths.absolute(original, old), new),
        )
        # In place, because revert marks hang on the row.
        sql.execute(
            "UPDATE OR REPLACE edit SET (path, original_path, chunk_id, start, size) = (?, ?, ?, ?, ?)"
            " WHERE id = ?",
            *(change.path, change.original_path, *packer.add(bodies.encode(change)), edit_id),
        )
    packer.flush()
    replaced = sql.execute("DELETE FROM replaced_edit WHERE session_id = ? RETURNING call, path", session_id)
    rows = [(session_id, call, rebased(call, path)) for call, path in replaced.fetchall()]
    sql.execute_many("INSERT OR IGNORE INTO replaced_edit VALUES (?, ?, ?)", rows)
    bodies.drop_unused(session_id)
