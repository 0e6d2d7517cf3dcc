"""Times as people say them, in the local zone, and the names of agents."""

from datetime import date, datetime

from session_browser.domain.clock import midnight, now
from session_browser.domain.text import moment, one_line
from session_browser.readers.registry import label
from session_browser.store.models import Session


def agent_key(session: Session) -> str:
    """A native session goes by the type that its host gave it."""
    return session.agent_type if session.native and session.agent_type else session.agent


def agent_name(session: Session) -> str:
    key = agent_key(session)
    return "Native" if session.native and not session.agent_type else one_line(label(key), 40)


def local(milliseconds: int) -> datetime:
    return moment(milliseconds).astimezone()


def start_of_day(milliseconds: int) -> int:
    day = local(milliseconds).date()
    return max(1, midnight(day)) if day.year > 1970 else milliseconds


def day_name(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "Undated"
    day, today = local(milliseconds).date(), date.today()
    age = (today - day).days
    if age in (0, 1):
        return ("Today", "Yesterday")[age]
    return f"{day:%A}, {day.day} {day:%B}" + ("" if day.year == today.year else f" {day.year}")


def clock(milliseconds: int | None) -> str:
    return "" if milliseconds is None else f"{local(milliseconds):%H:%M}"


def day_and_clock(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    at = local(milliseconds)
    return f"{at.day} {at:%b %Y, %H:%M}"


def duration(milliseconds: int) -> str:
    seconds = milliseconds / 1000
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds) // 60} min {int(seconds) % 60} s"


def ago(milliseconds: int | None) -> str:
    """Within a day, how long ago; otherwise the time of day, since the list names the day."""
    minutes = (now() - (milliseconds or 0)) // 60_000
    if minutes >= 24 * 60 or minutes < -1:
        return clock(milliseconds)
    return "now" if minutes < 1 else f"{minutes} min" if minutes < 60 else f"{minutes // 60} h"
