"""Whether a session is working, needs the person, has failed, awaits review, or is done."""

from collections.abc import Mapping, Sequence

from session_browser.domain import clock
from session_browser.domain.annotations import Fact, Standing, State
from session_browser.domain.messages import Mark, MessageKind
from session_browser.store import review, sessions, sql, turn_summaries
from session_browser.store.models import ArchiveCreation, FactValue, Message, PermissionRequest, Session

_MINUTE, _DAY = 60_000, 86_400_000
_SILENCE = 30 * _MINUTE  # after which an agent in the middle of a turn has been closed
_PERMISSION = 20_000  # an edit takes no time, so one that stays open is waiting to be allowed
_IN_INBOX = 7 * _DAY
_LAST_MESSAGES = 12  # a question can be one of several calls made at once


def attach(found: Sequence[Session], reviews: Mapping[int, review.Review] | None = None) -> None:
    """Fill in each session's `standing`.

    Only the recent and the reviewed cost a query, unless in `reviews`.
    """
    now = clock.now()
    # A first import brings years of history, of which only the last day is news.
    since = max(now - _IN_INBOX, ArchiveCreation.get().time - _DAY)
    noted = FactValue.select(FactValue.session_id).where(
        FactValue.name.in_([Fact.REVIEWED, Fact.COMMENTS]),
        sql.is_in(FactValue.session_id, [s.id for s in found]),
    )
    reviewed, running = set(noted.scalars()), sessions.running(now - sessions.SILENT_RUN_SECONDS * 1000)
    for session in found:
        is_recent = since <= (session.updated_at or 0) < now + _DAY and not (
            session.archived or session.is_subagent
        )
        if is_recent or session.id in reviewed:
            progress = (reviews or {}).get(session.id) or (
                review.of(session.id, turn_summaries.by_turn(session)) if session.edits else review.Review()
            )
            state = _activity(session, now, session.id in running) if is_recent else None
            is_due = is_recent and progress.reviewed_files < progress.files
            state = state or (State.TO_REVIEW if is_due else State.DONE)
            session.standing = Standing(
                state, progress.files, progress.reviewed_files, len(progress.open_comments)
            )


def _activity(session: Session, now: int, is_running: bool) -> State | None:
    if is_running:
        asked = PermissionRequest.select().where(
            PermissionRequest.session_id == session.id, PermissionRequest.status == "pending"
        )
        return State.WAITING if asked.exists() else State.WORKING
    telling = Message.kind.not_in([MessageKind.NOTICE, MessageKind.UNRECOGNISED]) | (
        Message.mark != Mark.NONE
    )
    rows = Message.select(Message.kind, Message.mark).where(Message.session_id == session.id, telling)
    if not (last := list(sql.tuples(rows.order_by(Message.position.desc()).limit(_LAST_MESSAGES)))):
        return None
    (kind, mark), quiet = last[0], now - (session.updated_at or 0)
    if mark == Mark.ERROR:
        return State.FAILED
    if (
        mark == Mark.STOP
        or (kind == MessageKind.TEXT and mark != Mark.GOES_ON)
        or kind == MessageKind.SUMMARY
    ):
        return None
    calls = last[: next((at for at, row in enumerate(last) if row[0] != MessageKind.TOOL), None)]
    if any(row[1] == Mark.QUESTION for row in calls):
        return State.WAITING
    if quiet > _SILENCE or session.native:
        return None
    return State.WAITING if mark == Mark.OPEN_EDIT and quiet > _PERMISSION else State.WORKING
