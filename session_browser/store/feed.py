"""The change feed, through which every process learns what the others wrote."""

from peewee import fn

from session_browser.store import sql
from session_browser.store.models import SessionChange


def announce(session_uid: str) -> None:
    sql.execute("REPLACE INTO notice (session_uid) VALUES (?)", session_uid)


def latest() -> int:
    return int(SessionChange.select(fn.max(SessionChange.id)).scalar() or 0)


def since(position: int) -> tuple[int, set[str]]:
    """The new position, and the sessions that changed after the given one."""
    changes = dict(sql.execute("SELECT id, session_uid FROM notice WHERE id > ?", position))
    return max(changes, default=position), set(changes.values())
