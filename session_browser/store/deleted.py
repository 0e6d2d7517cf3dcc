"""Keeps deleted sessions out of later imports, and knows which sources still hold them."""

from collections.abc import Collection

from session_browser.domain.records import Relation
from session_browser.store import family, removal, sessions, sql


def passes_over(agent: str, source_id: str, subagent_of: str | None, file_id: int) -> bool:
    """Whether the session, or the one that it is a new subagent of, was deleted. Notes the file if so."""
    uid = sessions.imported_uid(agent, source_id)
    if not removal.is_deleted(uid):
        inherits = subagent_of and removal.is_deleted(sessions.imported_uid(agent, subagent_of))
        if not inherits or sessions.by_uid(uid) is not None:
            return False
        sql.execute("INSERT INTO tombstone (uid, file_id) VALUES (?, ?)", uid, file_id)
    sql.execute("INSERT OR IGNORE INTO withheld (source_id, uid) VALUES (?, ?)", file_id, uid)
    return True


def remove_orphans(agent: str, source_id: str, among: Collection[int]) -> set[int]:
    """Delete subagents that were imported just before their parent turned out to be deleted."""
    query = "SELECT id, uid FROM session WHERE agent = ? AND parent_source_id = ? AND relation = ?"
    removed: set[int] = set()
    for session_id, uid in sql.execute(query, agent, source_id, Relation.SUBAGENT.value).fetchall():
        if session_id in among and (orphan := sessions.by_uid(uid)):
            removed.update(family.with_subagents(session_id))
            removal.delete_session(orphan)
    return removed


def held_by(file_ids: Collection[int]) -> set[str]:
    """The ids of the deleted sessions in these sources."""
    query = "SELECT uid FROM withheld WHERE source_id IN ()"
    return {row[0] for row in sql.select_in(query, among=file_ids)}


def restore(file_ids: Collection[int]) -> set[str]:
    """Let the next import bring back the deleted sessions of these sources. Gives their ids."""
    uids = held_by(file_ids)
    # A copy or a further part holds the same sessions, and has to be read again too.
    holders = "SELECT source_id FROM withheld WHERE uid = ?"
    sql.execute_many(f"UPDATE source SET fingerprint = NULL WHERE id IN ({holders})", zip(uids))
    removal.readmit(file_ids)
    sql.execute_many("DELETE FROM tombstone WHERE uid = ?", zip(uids))
    return uids
