"""Finds and lists sessions."""

import hashlib
from collections.abc import Collection

from peewee import fn

from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.messages import MessageKind, Tokens
from session_browser.domain.records import QUALIFIER, Relation
from session_browser.domain.text import valid
from session_browser.store import feed, sql
from session_browser.store.filters import ANY_SESSION, SessionFilter
from session_browser.store.models import Message, Run, Session, SessionChange, SourceProblem, Usage

SILENT_RUN_SECONDS = 120  # after which a run counts as dead, whichever process it was in
IS_BLANK = """NOT native AND turns = 0 AND messages = 0
    AND NOT EXISTS (SELECT 1 FROM trace WHERE session_id = session.id)
    AND NOT EXISTS (SELECT 1 FROM fact WHERE session_id = session.id AND name NOT LIKE 'check:%')
    AND NOT EXISTS (SELECT 1 FROM message WHERE session_id = session.id AND kind != 'notice')"""
_MID_TURN = (MessageKind.PROMPT, MessageKind.THINKING, MessageKind.TOOL)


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
            f"""UPDATE session SET blank = {IS_BLANK}, (edits, added, removed) = (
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


def running(since: int) -> set[int]:
    """Ids of the sessions whose run has given a sign of life since then."""
    return set(Run.select(Run.session_id).where(Run.active_at >= since).scalars())


def working_in(session: Session, since: int) -> list[Session]:
    """Sessions in the same project that were in a run, or stopped in the middle of a turn, after `since`."""
    last_kind = (
        Message.select(Message.kind)
        .where(Message.session_id == Session.id)
        .order_by(Message.position.desc())
        .limit(1)
    )
    mid_turn = (Session.updated_at >= since) & fn.coalesce(last_kind, "").in_(_MID_TURN)
    return list(
        Session.select().where(
            Session.workspace == session.workspace, mid_turn | Session.id.in_(running(since))
        )
    )


def missing_subagents(turn_ids: Collection[int]) -> int:
    """How many subagents of these turns have not been imported."""
    imported = Session.select().where(Session.source_id == Message.child)
    missing = Message.select(Message.child).where(
        Message.child.is_null(False), sql.is_in(Message.turn_id, turn_ids), ~fn.EXISTS(imported)
    )
    return int(missing.distinct().count())


def unreadable_lines(session: Session) -> int:
    problems = (
        SourceProblem.select(SourceProblem.id)
        .join(Session, on=Session.file_id == SourceProblem.source_id)
        .where(
            SourceProblem.line.is_null(False),
            SourceProblem.session.is_null() | (SourceProblem.session == Session.source_id),
            sql.is_in(Session.id, with_subagents(session.id)),
        )
    )
    return int(problems.distinct().count())


def imported_uid(agent: str, source_id: str) -> str:
    """The same session gets the same id in every archive."""
    return hashlib.sha256(f"{agent}\0{source_id}".encode()).hexdigest()[:16]


def by_uid(uid: str) -> Session | None:
    return next(iter(Session.raw("SELECT * FROM session WHERE uid = ?", uid)), None)


def by_uids(uids: Collection[str]) -> list[Session]:
    return list(Session.select().where(sql.is_in(Session.uid, uids)))


def uid_of(session_id: int | None) -> str | None:
    if session_id is None:
        return None
    uid: str | None = Session.select(Session.uid).where(Session.id == session_id).scalar()
    return uid


def resolve(name: str) -> Session:
    """The session with this id (ours or the agent's), or the only one whose id starts this way."""
    name = valid(name)
    conditions = (
        Session.uid == name,
        (Session.source_id == name) | (fn.instr(Session.source_id, name + QUALIFIER) == 1),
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
    """Newest first.

    Subagents, transcripts of runs, and archived and blank sessions come only with `everything`.
    """
    # Within one millisecond, the feed knows which came last.
    last_change = SessionChange.select(SessionChange.id).where(SessionChange.session_uid == Session.uid)
    query = Session.select().order_by(
        Session.updated_at.desc(), (Session.native * last_change).desc(), Session.id.desc()
    )
    if not everything:
        query = query.where(
            ~Session.archived, ~Session.blank, fn.coalesce(Session.relation, "") != Relation.SUBAGENT
        )
    matches = wanted.predicate()
    return [each for each in query if matches(each) and (everything or not each.is_transcript)]


def usage(session: Session) -> Tokens | None:
    """The session's own tokens, without its subagents'. None if its source records none."""
    columns = (Usage.input, Usage.output, Usage.cache_read, Usage.cache_write)
    (totals,) = sql.tuples(Usage.select(*map(fn.sum, columns)).where(Usage.session_id == session.id))
    return None if totals[0] is None else Tokens(*totals)


def relocate(session: Session, folder: str) -> None:
    """Note where a project is now, for every session that worked in it."""
    there = (Session.workspace == session.workspace) & (
        fn.coalesce(Session.machine, "") == (session.machine or "")
    )
    same = there if session.workspace else Session.id == session.id
    Session.update(location=folder).where(same).execute()
    for moved in Session.select(Session.uid).where(same):
        feed.announce(moved.uid)


def mark_read(session_ids: Collection[int]) -> None:
    """Not announced, since that would make the window load again what it has just shown."""
    last = (
        Message.select(Message.id)
        .where(Message.session_id == Session.id)
        .order_by(Message.position.desc())
        .limit(1)
    )
    Session.update(unread=False, seen=fn.coalesce(last, 0)).where(
        sql.is_in(Session.id, session_ids)
    ).execute()


def children(session: Session) -> list[Session]:
    """Its subagents, forks and linked transcripts, oldest first."""
    return list(
        Session.select().where(Session.parent_id == session.id).order_by(Session.created_at, Session.id)
    )


def id_of(uid: str) -> int | None:
    found: int | None = sql.scalar("SELECT id FROM session WHERE uid = ?", uid)
    return found


def by_id(session_id: int) -> Session:
    found: list[Session] = list(Session.raw("SELECT * FROM session WHERE id = ?", session_id))
    return found[0]


def by_name(user: str, name: str) -> Session | None:
    """The native session with the caller's own key."""
    return Session.get_or_none(Session.user == user, Session.name == name)


def last_native_update() -> int:
    return int(sql.scalar("SELECT max(updated_at) FROM session WHERE native") or 0)


def save_after_append(session: Session) -> None:
    """Write what an appended message changes, and announce it. `save` would halve the rate of appends."""
    columns = "turns = ?, messages = ?, first_prompt = ?, custom_title = ?, updated_at = ?"
    values = (session.turns, session.messages, session.first_prompt, session.custom_title, session.updated_at)
    sql.execute(f"UPDATE session SET {columns} WHERE id = ?", *values, session.id)
    feed.announce(session.uid)


def local_folders() -> list[str]:
    rows = Session.select(Session.workspace).where(
        Session.machine.is_null() & Session.workspace.is_null(False)
    )
    return [folder for (folder,) in sql.tuples(rows.distinct())]


def qualified_uid(agent: str, own_id: str) -> str | None:
    """Of this machine's latest session with an id that its agent keeps unique only in one store."""
    start = own_id + QUALIFIER
    alike = (Session.agent == agent) & Session.source_id.startswith(start) & Session.machine.is_null()
    found = Session.select(Session.uid).where(alike).order_by(Session.updated_at.desc()).first()
    return found.uid if found else None
