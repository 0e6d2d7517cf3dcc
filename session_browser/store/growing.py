"""Reads a growing session's rows again without reading those that cannot have changed.

New rows always come last. Triggers count, in `session.rewrites`, every other change but one to the last rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from session_browser.store import sql
from session_browser.store.models import Session

T = TypeVar("T")
Table = Literal["message", "turn"]
# The column that orders the rows, and how many of the last may change uncounted, as a call does with its
# result.
_ORDERS: dict[Table, tuple[str, int]] = {"message": ("position", 200), "turn": ("number", 4)}


@dataclass(frozen=True)
class Rows(Generic[T]):
    items: list[T]
    rewrites: int
    boundary: int  # in the order, up to which they are settled
    settled: int  # how many those are


def read(
    table: Table, session: Session, load: Callable[[Session, int], list[T]], earlier: Rows[T] | None
) -> Rows[T]:
    """`load` gives the rows after a place in the order.

    Settled ones are the very objects that `earlier` has.
    """
    if earlier is not None and earlier.rewrites == session.rewrites:
        items = earlier.items[: earlier.settled] + load(session, earlier.boundary)
    else:
        items = load(session, 0)
    order, margin = _ORDERS[table]
    last = sql.scalar(f"SELECT max({order}) FROM {table} WHERE session_id = ?", session.id) or 0
    boundary = max(0, last - margin)
    unsettled = sql.scalar(
        f"SELECT count(*) FROM {table} WHERE session_id = ? AND {order} > ?", session.id, boundary
    )
    return Rows(items, session.rewrites, boundary, len(items) - unsettled)


def create_triggers() -> None:
    count = "BEGIN UPDATE session SET rewrites = rewrites + 1 WHERE id = old.session_id; END"
    for table, (order, margin) in _ORDERS.items():
        last = f"SELECT max({order}) FROM {table} WHERE session_id = old.session_id"
        is_settled = f"old.{order} != new.{order} OR old.{order} <= ({last}) - {margin}"
        sql.execute(f"CREATE TRIGGER {table}_rewritten AFTER UPDATE ON {table} WHEN {is_settled} {count}")
        sql.execute(f"CREATE TRIGGER {table}_removed AFTER DELETE ON {table} {count}")
