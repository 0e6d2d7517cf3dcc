"""The change feed, through which every process learns what the others wrote."""

from session_browser.store import sql


def announce(session_uid: str) -> None:
    sql.execute("REPLACE INTO notice (session_uid) VALUES (?)", session_uid)


def latest() -> int:
    return int(sql.scalar("SELECT max(id) FROM notice") or 0)


def since(position: int) -> tuple[int, set[str]]:
    """The new position, and the sessions that changed after the given one."""
    rows = sql.execute("SELECT id, session_uid FROM notice WHERE id > ?", position).fetchall()
    return max((row[0] for row in rows), default=position), {row[1] for row in rows}
