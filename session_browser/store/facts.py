"""Facts about sessions and turns, in two layers: what the source says, under what the user has set."""

from collections.abc import Collection
from typing import Any

import msgspec
from peewee import fn

from session_browser.domain.annotations import TraceStep
from session_browser.store import sql
from session_browser.store.erased import Eraser
from session_browser.store.models import FactValue, Trace

SESSION = 0  # stands for the session itself where a turn's id goes
VALUE = fn.coalesce(FactValue.own, FactValue.source)


def _text(value: object) -> str:
    return Eraser.stored().json(msgspec.json.encode(value).decode())


def decoded(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def get(session_id: int, name: str, turn_id: int = SESSION) -> Any:
    query = "SELECT coalesce(own, source) FROM fact WHERE session_id = ? AND turn_id = ? AND name = ?"
    return decoded(sql.scalar(query, session_id, turn_id, name))


def of(session_id: int, turn_id: int = SESSION) -> dict[str, Any]:
    query = "SELECT name, coalesce(own, source) FROM fact WHERE session_id = ? AND turn_id = ?"
    return {
        name: value
        for name, text in sql.execute(query, session_id, turn_id)
        if (value := decoded(text)) is not None
    }


def by_turn(session_id: int, names: Collection[str]) -> dict[int, dict[str, Any]]:
    rows = FactValue.select(FactValue.turn_id, FactValue.name, VALUE).where(
        FactValue.session_id == session_id, FactValue.turn_id != SESSION, FactValue.name.in_(list(names))
    )
    found: dict[int, dict[str, Any]] = {}
    for turn_id, name, text in sql.tuples(rows):
        if (value := decoded(text)) is not None:
            found.setdefault(turn_id, {})[name] = value
    return found


def layers(session_id: int) -> list[FactValue]:
    query = FactValue.select().where(FactValue.session_id == session_id)
    return list(query.order_by(FactValue.turn_id, FactValue.name))


def put(session_id: int, name: str, value: object, turn_id: int = SESSION) -> None:
    """Set the user's value. None hides the source's too."""
    _write("own", "", session_id, turn_id, name, _text(value))


def put_from_source(session_id: int, name: str, value: object, turn_id: int = SESSION, *, own: bool) -> bool:
    """Whether anything changed. A user's value from elsewhere (`own`) never replaces one set here."""
    if own:
        return _write("own", "WHERE own IS NULL", session_id, turn_id, name, _text(value))
    if value is None:
        where = "session_id = ? AND turn_id = ? AND name = ? AND source NOTNULL"
        clear = f"UPDATE fact SET source = NULL WHERE {where}"
        return sql.execute(clear, session_id, turn_id, name).rowcount > 0
    return _write("source", "WHERE source IS NOT excluded.source", session_id, turn_id, name, _text(value))


def _write(layer: str, condition: str, *values: object) -> bool:
    statement = (
        f"INSERT INTO fact (session_id, turn_id, name, {layer}) VALUES (?, ?, ?, ?)"
        f" ON CONFLICT (session_id, turn_id, name) DO UPDATE SET {layer} = excluded.{layer} {condition}"
    )
    return sql.execute(statement, *values).rowcount > 0


def put_trace_step(session_id: int, key: str, step: TraceStep) -> bool:
    statement = (
        "INSERT INTO trace (session_id, key, step) VALUES (?, ?, ?)"
        " ON CONFLICT (session_id, key) DO UPDATE SET step = excluded.step WHERE step != excluded.step"
    )
    return sql.execute(statement, session_id, key, _text(step)).rowcount > 0


def trace_steps(session_id: int, last: int | None = None) -> dict[str, TraceStep]:
    """By key, oldest first."""
    rows = Trace.select().where(Trace.session_id == session_id).order_by(Trace.id.desc()).limit(last)
    return {row.key: msgspec.json.decode(row.step, type=TraceStep) for row in reversed(list(rows))}


def delete_of_turns(session_id: int, turn_ids: Collection[int]) -> None:
    FactValue.delete().where(
        FactValue.session_id == session_id, sql.is_in(FactValue.turn_id, turn_ids)
    ).execute()


def named_from(session_id: int, start: str) -> list[str]:
    rows = FactValue.select(FactValue.name).where(
        FactValue.session_id == session_id, FactValue.name.startswith(start)
    )
    return list(rows.scalars())


def delete_named(session_id: int, names: Collection[str]) -> None:
    FactValue.delete().where(FactValue.session_id == session_id, sql.is_in(FactValue.name, names)).execute()


def of_turn_keys(session_id: int, keys: Collection[str]) -> dict[str, Any]:
    """For names that no two turns share."""
    query = (
        "SELECT name, coalesce(own, source) FROM turn CROSS JOIN fact"
        " ON fact.session_id = ?1 AND turn_id = turn.id WHERE turn.session_id = ?1 AND turn.key IN ()"
    )
    return {name: decoded(text) for name, text in sql.select_in(query, session_id, among=keys)}
