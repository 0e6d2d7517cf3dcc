"""Links subagents, forks and transcripts of runs to their parents, in whatever order they are imported."""

from session_browser.domain.records import Relation
from session_browser.store import sql
from session_browser.store.models import Session, TranscriptLink
from session_browser.store.sessions import announce, by_id, refresh_totals, subagents

_UNIQUE_KEY_LENGTH = 32  # shorter keys may be counters, which unrelated sessions share
_IDENTITY = "coalesce(identity, key)"
_SHARED_TURNS = (
    f"SELECT id FROM turn WHERE session_id = ?1 AND {_IDENTITY} IN (SELECT {_IDENTITY} FROM turn "
    "WHERE session_id = ?2)"
)


def update_links(session: Session) -> None:
    """Bring links and totals up to date after a session was written, and announce it."""
    linked = not session.native and link_transcript(session.source_id)
    if session.parent_source_id and session.parent_id is None and not linked:
        query = "SELECT id FROM session WHERE source_id = ? AND agent = ?"
        if (parent_id := sql.scalar(query, session.parent_source_id, session.agent)) is not None:
            _set_parent(parent_id, session.id)
    orphans = "SELECT id FROM session WHERE parent_source_id = ? AND agent = ? AND parent_id IS NULL"
    for (child_id,) in sql.execute(orphans, session.source_id, session.agent).fetchall():
        _set_parent(session.id, child_id)
    for child_id in subagents(session.id):
        _link_turns(child_id)
    if session.is_subagent:
        _link_turns(session.id)
    refresh_totals(session.id)


def link_transcript(source_id: str) -> bool:
    """Put an agent's own transcript of a run under the session that ran it. False if no run claims it."""
    parent_id = sql.scalar("SELECT session_id FROM transcript_link WHERE source_id = ?", source_id)
    if parent_id is None:
        return False
    update = (
        "UPDATE session SET parent_id = ?1, relation = ?2 WHERE source_id = ?3 AND NOT native AND id != ?1"
        " AND (parent_id IS NOT ?1 OR relation IS NOT ?2) RETURNING id"
    )
    for (child_id,) in sql.execute(update, parent_id, Relation.TRANSCRIPT.value, source_id).fetchall():
        announce(child_id)
        announce(parent_id)
    return True


def _set_parent(parent_id: int, child_id: int) -> None:
    ancestor = parent_id
    while ancestor is not None:
        if ancestor == child_id:  # a damaged file can name its own descendant as its parent
            return
        ancestor = sql.scalar("SELECT parent_id FROM session WHERE id = ?", ancestor)
    sql.execute("UPDATE session SET parent_id = ? WHERE id = ?", parent_id, child_id)
    announce(child_id)


def _link_turns(child_id: int) -> None:
    """Point each of a subagent's turns at the parent's turn that started it, by the best evidence."""
    parent_id, source_id = sql.execute(
        "SELECT parent_id, source_id FROM session WHERE id = ?", child_id
    ).fetchone()
    sql.execute(
        """UPDATE turn AS mine SET parent_turn_id = coalesce(
               (SELECT id FROM turn WHERE session_id = ?1 AND key = mine.started_by),
               (SELECT turn_id FROM message WHERE session_id = ?1 AND key = mine.started_by),
               (SELECT turn_id FROM message WHERE session_id = ?1 AND child = ?3 AND mine.number = 1
                ORDER BY position LIMIT 1),
               (SELECT id FROM turn WHERE session_id = ?1 AND time <= mine.time ORDER BY number DESC LIMIT 1))
           WHERE session_id = ?2""",
        *(parent_id, child_id, source_id),
    )


def link_unnamed_forks(session_id: int) -> None:
    """Link sessions that open with the same turns though neither names the other, so those count once."""
    session = by_id(session_id)
    if session.parent_source_id or session.is_transcript:
        return
    others = sql.execute(
        """SELECT other.id, other.parent_id FROM turn AS mine
           JOIN session AS other ON other.id IN (
               SELECT session_id FROM turn WHERE number = 1 AND identity = mine.identity UNION
               SELECT session_id FROM turn
               WHERE number = 1 AND key = mine.key AND time = mine.time AND length(key) >= ?2)
           WHERE mine.session_id = ?1 AND mine.number = 1
           AND other.id != ?1 AND other.agent = ?3 AND other.parent_source_id IS NULL""",
        *(session.id, _UNIQUE_KEY_LENGTH, session.agent),
    ).fetchall()
    parents = dict([(session.id, session.parent_id), *others])
    if len(parents) == 1:
        return
    # A choice once made stands. Otherwise the original began first, or went its own way first, or never did.
    roots = [member for member, parent in parents.items() if parent is None] or [*parents]
    original = min(
        roots,
        key=lambda member: (
            member not in parents.values(),
            _first_time(member),
            _divergence_time(member, parents),
        ),
    )
    copies = parents.keys() - {original}
    for copy in sorted(copies):
        update = "UPDATE session SET parent_id = ?, relation = ? WHERE id = ?"
        sql.execute(update, original, Relation.FORK.value, copy)
        for earlier in (original, *(other for other in copies if other < copy)):
            sql.execute(f"UPDATE turn SET copied = 1 WHERE id IN ({_SHARED_TURNS})", copy, earlier)
            # A copied turn that kept its key can go on with requests of the fork's own.
            sql.execute(
                f"""DELETE FROM usage WHERE session_id = ?1 AND (
                        key IN (SELECT key FROM usage WHERE session_id = ?2)
                        OR turn_id IN ({_SHARED_TURNS} AND identity NOTNULL))""",
                *(copy, earlier),
            )
        announce(copy)


def _first_time(session_id: int) -> int:
    return int(sql.scalar("SELECT time FROM turn WHERE session_id = ? AND number = 1", session_id) or 0)


def _divergence_time(session_id: int, members: dict[int, int | None]) -> int:
    """The time of its first turn that no other member has."""
    others = ", ".join(str(member) for member in members if member != session_id)
    query = (
        "SELECT min(time) FROM turn WHERE session_id = ?"
        f" AND {_IDENTITY} NOT IN (SELECT {_IDENTITY} FROM turn WHERE session_id IN ({others}))"
    )
    return int(sql.scalar(query, session_id) or 0)


def claim_transcript(source_id: str, session_id: int) -> None:
    """Note that an agent's own session, imported or not, repeats a run of ours."""
    TranscriptLink.replace(source_id=source_id, session_id=session_id).execute()
    link_transcript(source_id)
