"""What the archive may not have seen: work in progress, and records that are missing."""

from collections.abc import Collection

from session_browser.domain.messages import MessageKind
from session_browser.store import family, sql
from session_browser.store.models import Session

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
    return len(list(sql.select_in(query, among=family.with_subagents(session.id))))
