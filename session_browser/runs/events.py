"""What runs have to tell, kept in the archive for a while so that any process can follow or replay it."""

from typing import Any

import msgspec

from session_browser.api.base import Facet, as_json, reads, writes
from session_browser.domain import clock
from session_browser.runs.records import Event
from session_browser.store import sql

_KEPT_MILLISECONDS = 15 * 60_000
_PAGE = 1000
_SELECT = "SELECT id, type, session_uid, run, properties FROM event"


def emit(kind: str, session_id: str, run_id: str | None, /, **properties: object) -> None:
    insert = "INSERT INTO event (type, session_uid, run, time, properties) VALUES (?, ?, ?, ?, ?)"
    sql.execute(insert, kind, session_id, run_id, clock.now(), msgspec.json.encode(properties))


def forget_old() -> None:
    """A run's events go together, once its last is old enough."""
    live = "SELECT run FROM event WHERE time >= ?1 AND run NOTNULL UNION SELECT uid FROM run"
    old = f"time < ?1 AND (run IS NULL OR run NOT IN ({live}))"
    sql.execute(f"DELETE FROM event WHERE {old}", clock.now() - _KEPT_MILLISECONDS)
    sql.execute(
        "DELETE FROM permission_request WHERE time < ? AND status != 'pending'",
        clock.now() - _KEPT_MILLISECONDS,
    )


def _events(clause: str, *values: object) -> list[Event]:
    rows = sql.execute(f"{_SELECT} {clause}", *values)
    return [Event(row[0], row[1], row[2], row[3], msgspec.json.decode(row[4])) for row in rows]


class Events(Facet):
    @writes
    def add(self, kind: str, session_id: str, properties: dict[str, Any]) -> None:
        """An event of no run."""
        forget_old()
        emit(kind, session_id, None, **as_json(properties))

    @reads
    def latest(self) -> int:
        return sql.next_id("event") - 1

    @reads
    def after(self, position: int) -> list[Event]:
        """The next page, in order."""
        return _events("WHERE id > ? ORDER BY id LIMIT ?", position, _PAGE)

    @reads
    def of_run(self, run_id: str) -> list[Event]:
        return _events("WHERE run = ? ORDER BY id", run_id)
