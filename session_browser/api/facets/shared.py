"""Finding the session that a call names, and closing a change to it."""

from datetime import UTC, datetime, timedelta

from session_browser.domain import clock
from session_browser.domain.errors import Conflict, Invalid, NotFound, ReadOnly
from session_browser.domain.text import moment
from session_browser.store import feed, sessions, sql
from session_browser.store.models import Session

_MOST_AHEAD = 1000


def existing(session_id: str) -> Session:
    if (session := sessions.by_uid(session_id)) is None:
        raise NotFound(f"No session has the id “{session_id}”.")
    return session


def changeable(session: Session) -> Session:
    if not session.native:
        raise ReadOnly(
            f"“{session.title}” mirrors an agent’s files, so its conversation cannot change. Fork it first."
        )
    return session


def native_or_none(session_id: str) -> Session | None:
    """For deletions and updates, where a missing session is no error."""
    session = sessions.by_uid(session_id)
    return session and changeable(session)


def at_rest(session: Session) -> Session:
    """For changes that remove or rename turns: a run could then no longer store its edits."""
    if session.id in sessions.running(since=clock.now() - 1000 * sessions.SILENT_RUN_SECONDS):
        raise Conflict(f"An agent is running in “{session.title}”. Stop it first.")
    return session


def next_time() -> int:
    """Now, or a little later, so that changes within one millisecond still sort in their order."""
    latest, now = sql.scalar("SELECT max(updated_at) FROM session WHERE native") or 0, clock.now()
    return int(min(max(now, latest + 1), now + _MOST_AHEAD))


def commit(session: Session, *, touch: bool = True) -> None:
    """Save the row and tell every view. An imported session's times stay its source's."""
    if touch and session.native:
        session.updated_at = next_time()
    sql.save(session)
    feed.announce(session.uid)


def milliseconds(when: datetime | None) -> int | None:
    if when is None:
        return None
    if when.utcoffset() is None:
        raise Invalid("A time needs a time zone.")
    if not datetime.min.replace(tzinfo=UTC) <= when <= datetime.max.replace(tzinfo=UTC):
        raise Invalid("A time must lie within the years 1 to 9999 in UTC.")
    return (when - moment(0)) // timedelta(milliseconds=1)


def when(stored: int | None) -> datetime | None:
    return None if stored is None else moment(stored)
