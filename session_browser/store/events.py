"""Events of sessions and runs, kept for a while so that any process can follow or replay them."""

from typing import Any

import msgspec
from msgspec import Struct

from session_browser.domain import clock
from session_browser.store import models, sql
from session_browser.store.models import PermissionRequest, Run

_KEPT_MILLISECONDS = 15 * 60_000
_PAGE = 1000


class Event(Struct, frozen=True):
    position: int
    type: str
    session_id: str
    run_id: str | None
    properties: dict[str, Any]  # without the session and the run


def emit(kind: str, session_id: str, run_id: str | None, /, **properties: object) -> None:
    # Raw, since a streaming reply emits one for every few words.
    insert = "INSERT INTO event (type, session_uid, run, time, properties) VALUES (?, ?, ?, ?, ?)"
    sql.execute(insert, kind, session_id, run_id, clock.now(), msgspec.json.encode(properties))


def forget_old() -> None:
    """A run's events go together, once its last is old enough."""
    table, cutoff = models.Event, clock.now() - _KEPT_MILLISECONDS
    recent = table.alias()
    recent_runs = recent.select(recent.run).where(recent.time >= cutoff, recent.run.is_null(False))
    run_is_over = table.run.not_in(recent_runs) & table.run.not_in(Run.select(Run.uid))
    table.delete().where(table.time < cutoff, table.run.is_null() | run_is_over).execute()
    PermissionRequest.delete().where(
        PermissionRequest.time < cutoff, PermissionRequest.status != "pending"
    ).execute()


def latest() -> int:
    return sql.next_id("event") - 1


def after(position: int) -> list[Event]:
    """The next page, in order."""
    return _select(models.Event.id > position, limit=_PAGE)


def of_run(run_id: str) -> list[Event]:
    return _select(models.Event.run == run_id)


def first_of_run(run_id: str, kind: str) -> Event | None:
    return next(iter(_select((models.Event.run == run_id) & (models.Event.type == kind), limit=1)), None)


def _select(condition: Any, limit: int | None = None) -> list[Event]:
    rows = models.Event.select().where(condition).order_by(models.Event.id).limit(limit).namedtuples()
    return [
        Event(row.id, row.type, row.session_uid, row.run, msgspec.json.decode(row.properties)) for row in rows
    ]
