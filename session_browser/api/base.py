"""Finds the session that an operation names, and saves a change to it."""

from datetime import UTC, datetime, timedelta

from session_browser.domain import clock
from session_browser.domain.errors import Conflict, Invalid, NotFound, ReadOnly
from session_browser.domain.text import moment
from session_browser.store import feed, sessions
from session_browser.store.models import Session

_MAX_AHEAD_MILLISECONDS = 1000


def existing(session_id: str) -> Session:
    if (session := sessions.by_uid(session_id)) is None:
        raise NotFound(f"No session has the id “{session_id}”.")
    return session


def writable(session: Session) -> Session:
    if not session.native:
        raise ReadOnly(
            f"“{session.title}” mirrors an agent’s files, so its conversation cannot change. Fork it first."
        )
    return session


def native_or_none(session_id: str) -> Session | None:
    """For deletions and updates, where a missing session is no error."""
    session = sessions.by_uid(session_id)
    return session and writable(session)


def not_running(session: Session) -> Session:
    """For changes that remove or rename turns: a run could then no longer store its edits."""
    if session.id in sessions.running(since=clock.now() - 1000 * sessions.SILENT_RUN_SECONDS):
        raise Conflict(f"An agent is running in “{session.title}”. Stop it first.")
    return session


def next_time() -> int:
    """Now, or a little later, so that changes within one millisecond still sort in their order."""
    latest, now = sessions.last_native_update(), clock.now()
    return int(min(max(now, latest + 1), now + _MAX_AHEAD_MILLISECONDS))


def save(session: Session, *, touch: bool = True) -> None:
    """Save the row and tell every view. An imported session's times stay its source's."""
    if touch and session.native:
        session.updated_at = next_time()
    session.save()
    feed.announce(session.uid)


def to_milliseconds(when: datetime | None) -> int | None:
    if when is None:
        return None
    if when.utcoffset() is None:
        raise Invalid("A time needs a time zone.")
    if not datetime.min.replace(tzinfo=UTC) <= when <= datetime.max.replace(tzinfo=UTC):
        raise Invalid("A time must lie within the years 1 to 9999 in UTC.")
    return (when - moment(0)) // timedelta(milliseconds=1)


def to_datetime(stored: int | None) -> datetime | None:
    return None if stored is None else moment(stored)
