"""Keeps deleted sessions out of later imports, and knows which sources still hold them."""

from collections.abc import Collection, Iterable

from session_browser.domain.annotations import Fact
from session_browser.domain.records import Relation
from session_browser.store import bodies, facts, feed, messages, sessions, sql, text_index
from session_browser.store.models import Session

# Removes messages, turns and sessions together with their text and its index entries.

_BODY = "SELECT id, time, chunk_id, start, size FROM message"


def _unindex(rows: Iterable[tuple[int, int | None, int, int, int]]) -> None:
    reader = bodies.BodyReader()
    for batch in sql.batches(sorted(rows, key=lambda row: row[2:])):
        text_index.update([(row[0], row[1], reader.parts(*row[2:])) for row in batch], [])


def remove_messages(message_ids: Collection[int]) -> None:
    """Follow with `recount`."""
    _unindex(sql.select_in(f"{_BODY} WHERE id IN ()", among=message_ids))
    sql.execute_many("DELETE FROM message WHERE id = ?", zip(message_ids))


def remove_turns(session: Session, turn_ids: Collection[int]) -> None:
    """With their messages, edits and feedback. Follow with `recount`."""
    remove_messages(
        [row[0] for row in sql.select_in("SELECT id FROM message WHERE turn_id IN ()", among=turn_ids)]
    )
    pairs = [(session.id, turn_id) for turn_id in turn_ids]
    sql.execute_many("DELETE FROM fact WHERE session_id = ? AND turn_id = ?", pairs)
    sql.execute_many("DELETE FROM turn WHERE session_id = ? AND id = ?", pairs)


def recount(session: Session) -> None:
    """Close the gaps that removals left. It updates `session` in memory; the caller saves that."""
    turns = sql.execute(
        "SELECT id, number FROM turn WHERE session_id = ? ORDER BY number", session.id
    ).fetchall()
    moved = [(number, turn_id) for number, (turn_id, old) in enumerate(turns, start=1) if number != old]
    sql.execute_many("UPDATE turn SET number = ? WHERE id = ?", moved)
    session.turns = len(turns)
    session.messages = sql.scalar(
        f"SELECT count(*) FROM message WHERE session_id = ? AND {messages.IS_SPOKEN}", session.id
    )
    session.first_prompt = None
    summary = facts.get(session.id, Fact.SUMMARY)
    if summary and summary.get("boundary") and messages.by_key(session, summary["boundary"]) is None:
        facts.put(session.id, Fact.SUMMARY, summary | {"boundary": None})
    bodies.drop_unused(session.id)
    sessions.refresh_totals(session.id)


def clear(session: Session) -> None:
    """Empty the conversation, and keep the session with its title and metadata."""
    remove_messages(
        [row[0] for row in sql.execute("SELECT id FROM message WHERE session_id = ?", session.id)]
    )
    remove_turns(session, [turn.id for turn in messages.turns(session)])
    sql.execute("DELETE FROM restore_point WHERE session_id = ?", session.id)
    sql.execute("DELETE FROM permission_request WHERE session_id = ?", session.id)
    sql.execute("DELETE FROM event WHERE session_uid = ? AND type NOT LIKE 'session.%'", session.uid)
    sql.execute("DELETE FROM fact WHERE session_id = ? AND name = ?", session.id, Fact.SUMMARY.value)
    recount(session)


def delete_session(session: Session) -> None:
    """With its subagents. Forks live on, and an imported session stays deleted through later imports."""
    for member in sessions.with_subagents(session.id):
        uid, native, file_id = sql.execute(
            "SELECT uid, native, file_id FROM session WHERE id = ?", member
        ).fetchone()
        for (fork,) in sql.execute("SELECT uid FROM session WHERE parent_id = ?", member).fetchall():
            feed.announce(fork)
        if not native:
            sql.execute("REPLACE INTO tombstone (uid, file_id) VALUES (?, ?)", uid, file_id)
            # A reader's saved state can quote the transcript.
            held = "SELECT source_id FROM holding WHERE session_id = ?"
            sql.execute(f"UPDATE source SET cursor = NULL WHERE id IN ({held})", member)
            sql.execute(f"INSERT INTO withheld SELECT source_id, ? FROM ({held})", uid, member)
        _unindex(sql.execute(f"{_BODY} WHERE session_id = ?", member))
        sql.execute("DELETE FROM session WHERE id = ?", member)
        sql.execute("DELETE FROM event WHERE session_uid = ?", uid)
        feed.announce(uid)
    if session.parent_id is not None:
        sessions.refresh_totals(session.parent_id)


def is_deleted(uid: str) -> bool:
    return sql.scalar("SELECT 1 FROM tombstone WHERE uid = ?", uid) is not None


def readmit(source_ids: Collection[int]) -> None:
    """Let the next import bring back the deleted sessions of these sources."""
    for (source_id,) in list(
        sql.select_in("SELECT file_id FROM tombstone WHERE file_id IN ()", among=source_ids)
    ):
        sql.execute("UPDATE source SET fingerprint = NULL, cursor = NULL WHERE id = ?", source_id)
        sql.execute("DELETE FROM tombstone WHERE file_id = ?", source_id)


def passes_over(agent: str, source_id: str, subagent_of: str | None, file_id: int) -> bool:
    """Whether the session, or the one that it is a new subagent of, was deleted. Notes the file if so."""
    uid = sessions.imported_uid(agent, source_id)
    if not is_deleted(uid):
        inherits = subagent_of and is_deleted(sessions.imported_uid(agent, subagent_of))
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
            removed.update(sessions.with_subagents(session_id))
            delete_session(orphan)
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
    readmit(file_ids)
    sql.execute_many("DELETE FROM tombstone WHERE uid = ?", zip(uids))
    return uids
