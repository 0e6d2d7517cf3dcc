"""Finds and lists sessions."""

import hashlib
from collections.abc import Collection

from peewee import fn

from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.messages import MessageKind, Tokens
from session_browser.domain.records import Relation
from session_browser.domain.text import valid
from session_browser.store import feed, sql
from session_browser.store.filters import ANY_SESSION, SessionFilter
from session_browser.store.models import Session

# Joins subagents, forks and transcripts of runs to their parents, in whatever order they arrive.


def settle(session: Session) -> None:
    """Bring links and totals up to date after a session was written, and announce it."""
    linked = not session.native and link_transcript(session.source_id)
    if session.parent_source_id and session.parent_id is None and not linked:
        query = "SELECT id FROM session WHERE source_id = ? AND agent = ?"
        if (parent_id := sql.scalar(query, session.parent_source_id, session.agent)) is not None:
            _adopt(parent_id, session.id)
    orphans = "SELECT id FROM session WHERE parent_source_id = ? AND agent = ? AND parent_id IS NULL"
    for (child_id,) in sql.execute(orphans, session.source_id, session.agent).fetchall():
        _adopt(session.id, child_id)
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
        "UPDATE session SET parent_id = ?1, relation = ?2 WHERE source_id = ?3 AND NOT native"
        " AND (parent_id IS NOT ?1 OR relation IS NOT ?2) RETURNING id"
    )
    for (child_id,) in sql.execute(update, parent_id, Relation.TRANSCRIPT.value, source_id).fetchall():
        announce(child_id)
        announce(parent_id)
    return True


def subagents(session_id: int) -> list[int]:
    query = "SELECT id FROM session WHERE parent_id = ? AND relation = ? ORDER BY id"
    return [row[0] for row in sql.execute(query, session_id, Relation.SUBAGENT.value)]


def with_subagents(session_id: int) -> list[int]:
    """The session, then its subagents at any depth."""
    found = [session_id]
    for member in found:
        found += subagents(member)
    return found


def with_parents(session_id: int) -> list[int]:
    """The session, then each session that its work counts in."""
    query = "SELECT parent_id FROM session WHERE id = ? AND relation = ?"
    found = [session_id]
    while (parent_id := sql.scalar(query, found[-1], Relation.SUBAGENT.value)) is not None:
        found.append(parent_id)
    return found


def refresh_totals(session_id: int) -> None:
    for member in with_parents(session_id):
        sql.execute(
            """UPDATE session SET (edits, added, removed) = (
                   SELECT total(e), total(a), total(r) FROM (
                       SELECT count(*) e, sum(added) a, sum(removed) r FROM edit WHERE session_id = ?1
                       UNION ALL
                       SELECT edits, added, removed FROM session WHERE parent_id = ?1 AND relation = ?2))
               WHERE id = ?1""",
            *(member, Relation.SUBAGENT.value),
        )
        announce(member)


def announce(session_id: int) -> None:
    feed.announce(sql.scalar("SELECT uid FROM session WHERE id = ?", session_id))


def _adopt(parent_id: int, child_id: int) -> None:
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


# What the archive may not have seen: work in progress, and records that are missing.

SILENT_RUN_SECONDS = 120  # after which a run counts as dead, whichever process it was in
_MID_TURN = (MessageKind.PROMPT, MessageKind.THINKING, MessageKind.TOOL)


def running(since: int) -> set[int]:
    """Ids of the sessions whose run has given a sign of life since then."""
    return {id_ for (id_,) in sql.execute("SELECT session_id FROM run WHERE active_at >= ?", since)}


def working_in(session: Session, since: int) -> list[Session]:
    """Sessions in the same project that were in a run, or stopped in the middle of a turn, after `since`."""
    in_run = running(since)
    active = (Session.updated_at >= since) | Session.id.in_(in_run)
    nearby = Session.select().where((Session.workspace == session.workspace) & active)
    last_kind = "SELECT kind FROM message WHERE session_id = ? ORDER BY position DESC LIMIT 1"
    return [other for other in nearby if other.id in in_run or sql.scalar(last_kind, other.id) in _MID_TURN]


def missing_subagents(turn_ids: Collection[int]) -> int:
    query = (
        "SELECT child FROM message WHERE child IS NOT NULL"
        " AND NOT EXISTS (SELECT 1 FROM session WHERE source_id = child) AND turn_id IN ()"
    )
    return len(set(sql.select_in(query, among=turn_ids)))


def unreadable_lines(session: Session) -> int:
    query = (
        "SELECT DISTINCT problem.id FROM source_problem problem JOIN session ON file_id = problem.source_id"
        " WHERE line IS NOT NULL AND coalesce(problem.session = session.source_id, 1)"
        " AND session.id IN ()"
    )
    return len(list(sql.select_in(query, among=with_subagents(session.id))))


# Links sessions that open with the same turns though neither names the other, so that those count once.

_UNIQUE_KEY_LENGTH = 32  # shorter keys may be counters, which unrelated sessions share
_SHARED = "session_id = ?1 AND key IN (SELECT key FROM {} WHERE session_id = ?2)"


def link(session_id: int) -> None:
    (session,) = sql.models(Session, "WHERE id = ?", session_id)
    if session.parent_source_id or session.is_transcript:
        return
    twins = sql.execute(
        """SELECT other.id, other.parent_id FROM turn AS mine
           JOIN turn AS its ON its.number = 1 AND its.key = mine.key AND its.time = mine.time
           JOIN session AS other ON other.id = its.session_id
           WHERE mine.session_id = ?1 AND mine.number = 1 AND length(mine.key) >= ?2
           AND other.id != ?1 AND other.agent = ?3 AND other.parent_source_id IS NULL""",
        *(session.id, _UNIQUE_KEY_LENGTH, session.agent),
    ).fetchall()
    parents = dict([(session.id, session.parent_id), *twins])
    if len(parents) == 1:
        return
    # A choice once made stands. Otherwise the original is the one that went its own way first, or never did.
    roots = [member for member, parent in parents.items() if parent is None] or [*parents]
    original = min(roots, key=lambda member: (member not in parents.values(), _parting(member, parents)))
    copies = parents.keys() - {original}
    for copy in sorted(copies):
        update = "UPDATE session SET parent_id = ?, relation = ? WHERE id = ?"
        sql.execute(update, original, Relation.FORK.value, copy)
        for earlier in (original, *(other for other in copies if other < copy)):
            sql.execute(f"UPDATE turn SET copied = 1 WHERE {_SHARED.format('turn')}", copy, earlier)
            sql.execute(f"DELETE FROM usage WHERE {_SHARED.format('usage')}", copy, earlier)
        announce(copy)


def _parting(session_id: int, members: dict[int, int | None]) -> int:
    """The time of its first turn that no twin has."""
    others = ", ".join(str(member) for member in members if member != session_id)
    query = (
        "SELECT min(time) FROM turn WHERE session_id = ?"
        f" AND key NOT IN (SELECT key FROM turn WHERE session_id IN ({others}))"
    )
    return int(sql.scalar(query, session_id) or 0)


def imported_uid(agent: str, source_id: str) -> str:
    """The same session gets the same id in every archive."""
    return hashlib.sha256(f"{agent}\0{source_id}".encode()).hexdigest()[:16]


def by_uid(uid: str) -> Session | None:
    return next(iter(sql.models(Session, "WHERE uid = ?", uid)), None)


def by_uids(uids: Collection[str]) -> list[Session]:
    return [row for batch in sql.batches(uids) for row in Session.select().where(Session.uid.in_(batch))]


def uid_of(session_id: int | None) -> str | None:
    uid: str | None = sql.scalar("SELECT uid FROM session WHERE id = ?", session_id)
    return uid


def resolve(name: str) -> Session:
    """The session with this id (ours or the agent's), or the only one whose id starts this way."""
    name = valid(name)
    conditions = (
        Session.uid == name,
        Session.source_id == name,
        (fn.substr(Session.uid, 1, len(name)) == name) | (fn.substr(Session.source_id, 1, len(name)) == name),
    )
    for condition in conditions if name else ():
        found: list[Session] = list(Session.select().where(condition).limit(6))
        if len(found) == 1:
            return found[0]
        if found:
            examples = ", ".join(session.uid for session in found[:5])
            raise Invalid(f"“{name}” matches several sessions, such as {examples}. Give more of the id.")
    raise NotFound(f"No session has the id “{name}”. `session-browser list` shows those imported so far.")


def listing(wanted: SessionFilter = ANY_SESSION, *, everything: bool = False) -> list[Session]:
    """Newest first. Subagents, linked transcripts and archived sessions come only with `everything`."""
    # Within one millisecond, the feed knows which came last.
    order = "ORDER BY updated_at DESC, (SELECT id FROM notice WHERE session_uid = uid) * native DESC, id DESC"
    found = list(filter(wanted.predicate(), sql.models(Session, order)))
    if everything:
        return found
    return [each for each in found if not (each.is_subagent or each.is_transcript or each.archived)]


def usage(session: Session) -> Tokens | None:
    """The session's own tokens, without its subagents'. None if its source records none."""
    query = (
        "SELECT sum(input), sum(output), sum(cache_read), sum(cache_write) FROM usage WHERE session_id = ?"
    )
    totals = sql.execute(query, session.id).fetchone()
    return None if totals[0] is None else Tokens(*totals)


def relocate(session: Session, folder: str) -> None:
    """Note where a project is now, for every session that worked in it."""
    same = Session.workspace == session.workspace if session.workspace else Session.id == session.id
    Session.update(location=folder).where(same).execute()
    for moved in Session.select(Session.uid).where(same):
        feed.announce(moved.uid)


def mark_read(session_ids: Collection[int]) -> None:
    """Not announced, since that would make the window load again what it has just shown."""
    sql.execute_many("UPDATE session SET unread = 0 WHERE id = ?", [(each,) for each in session_ids])


def children(session: Session) -> list[Session]:
    """Its subagents, forks and linked transcripts, oldest first."""
    return list(
        Session.select().where(Session.parent_id == session.id).order_by(Session.created_at, Session.id)
    )
