"""Facts about sessions and turns, in two layers: what the source says, under what the user has set."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from session_browser.domain.annotations import Fact, Labels, TraceStep, tidy_tags
from session_browser.domain.errors import NotFound
from session_browser.domain.text import valid
from session_browser.store import feed, sql
from session_browser.store.models import Session

SESSION = 0  # stands for the session itself where a turn's id goes
_VALUE = "coalesce(own, source)"


class Layers(NamedTuple):
    """As JSON text; None where a layer says nothing."""

    turn_id: int
    name: str
    source: str | None
    own: str | None


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _value(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def get(session_id: int, name: str, turn_id: int = SESSION) -> Any:
    query = f"SELECT {_VALUE} FROM fact WHERE session_id = ? AND turn_id = ? AND name = ?"
    return _value(sql.scalar(query, session_id, turn_id, name))


def of(session_id: int, turn_id: int = SESSION) -> dict[str, Any]:
    query = f"SELECT name, {_VALUE} FROM fact WHERE session_id = ? AND turn_id = ?"
    found = ((name, _value(text)) for name, text in sql.execute(query, session_id, turn_id))
    return {name: value for name, value in found if value is not None}


def by_turn(session_id: int, names: Collection[str]) -> dict[int, dict[str, Any]]:
    query = f"SELECT turn_id, name, {_VALUE} FROM fact WHERE session_id = ? AND turn_id AND name IN ()"
    found: dict[int, dict[str, Any]] = {}
    for turn_id, name, text in sql.select_in(query, session_id, among=names):
        if (value := _value(text)) is not None:
            found.setdefault(turn_id, {})[name] = value
    return found


def layers(session_id: int) -> list[Layers]:
    query = "SELECT turn_id, name, source, own FROM fact WHERE session_id = ? ORDER BY turn_id, name"
    return list(map(Layers._make, sql.execute(query, session_id)))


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
    query = "SELECT key, step FROM trace WHERE session_id = ? ORDER BY id DESC LIMIT ?"
    rows = sql.execute(query, session_id, -1 if last is None else last).fetchall()
    return {key: msgspec.json.decode(step, type=TraceStep) for key, step in reversed(rows)}


# Stars, tags and notes. They are the user's own facts, so imports leave them and exports carry them.

_QUERY = (
    "SELECT session_id, name, coalesce(own, source, 'null') FROM fact"
    f" WHERE turn_id = {SESSION} AND name IN (?, ?, ?) AND session_id IN ()"
)


def _of(session_ids: Iterable[int]) -> dict[int, Labels]:
    """Only for sessions that have, or once had, any."""
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for session_id, name, text in sql.select_in(
        _QUERY, Fact.STARRED, Fact.TAGS, Fact.NOTE, among=session_ids
    ):
        found[session_id][name] = msgspec.json.decode(text)
    return {
        key: Labels(bool(of.get(Fact.STARRED)), tidy_tags(of.get(Fact.TAGS) or ()), of.get(Fact.NOTE) or "")
        for key, of in found.items()
    }


def attach(sessions: list[Session]) -> list[Session]:
    """Fill in each session's `labels`."""
    by_id = {session.id: session for session in sessions}
    for session_id, labels in _of(by_id).items():
        by_id[session_id].labels = labels
    return sessions


def tags_in_use() -> list[str]:
    found = _of([row[0] for row in sql.execute("SELECT id FROM session")])
    return sorted(tidy_tags(tag for labels in found.values() for tag in labels.tags), key=str.casefold)


def toggle_star(session: Session) -> bool:
    """Whether it is starred now."""
    starred = not get(session.id, Fact.STARRED)
    _put(session, Fact.STARRED, starred)
    return starred


def annotate(session: Session, tags: Iterable[str], note: str) -> None:
    _put(session, Fact.TAGS, list(tidy_tags(tags)))
    _put(session, Fact.NOTE, valid(note.strip()))


def _put(session: Session, name: Fact, value: object) -> None:
    if sql.scalar("SELECT 1 FROM session WHERE id = ?", session.id) is None:
        raise NotFound("That session has been deleted.")
    # A field that was left empty stays unset, so that an export from elsewhere can still fill it.
    if (value or None) != get(session.id, name):
        put(session.id, name, value or None)
        feed.announce(session.uid)
