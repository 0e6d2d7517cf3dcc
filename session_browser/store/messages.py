"""Reads a session's turns and messages."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from msgspec import Struct
from peewee import Expression, fn

from session_browser.domain.errors import NotFound
from session_browser.domain.messages import SPOKEN, MessageKind, Part, plain_text
from session_browser.domain.text import count
from session_browser.store import sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn
from session_browser.store.packing import Uncertainty

_SPOKEN_KINDS = ", ".join(repr(kind.value) for kind in SPOKEN)
_SELECT_SPOKEN = (
    "SELECT key, role, kind, time, position, (SELECT key FROM turn WHERE id = turn_id), chunk_id, start, size"
    " FROM message WHERE session_id = ?"
)


class SpokenMessage(Struct):
    """A message for a model's context.

    An agent asks for these on every step, and models take twice as long.
    """

    parts: list[Part]
    key: str
    role: str
    kind: str
    time: int | None
    position: int
    turn_key: str | None


class Entry(Struct, gc=False, array_like=True):
    """Just enough of a message to give it a place and an estimated height."""

    id: int
    turn_id: int | None
    kind: str
    size: int
    digest: int
    mark: int
    uncertain: int


def turns(session: Session, last: int | None = None) -> list[Turn]:
    """In order; with `last`, only that many from the end."""
    newest_first = "WHERE session_id = ? ORDER BY number DESC LIMIT ?"
    return sql.models(Turn, newest_first, session.id, -1 if last is None else last)[::-1]


def turn(session: Session, number: int) -> Turn:
    if (found := turn_by_number(session, number)) is None:
        raise NotFound(f"There is no turn {number}: this session has {count(session.turns, 'turn')}.")
    return found


def turns_after(session: Session, number: int) -> list[Turn]:
    return sql.models(Turn, "WHERE session_id = ? AND number > ? ORDER BY number", session.id, number)


def outline(session: Session, after: int = 0) -> list[Entry]:
    source = "message WHERE session_id = ? AND position > ? ORDER BY position"
    return sql.decoded(Entry, ", ".join(Entry.__struct_fields__), source, session.id, after)


def with_parts(messages: Iterable[Message], reader: BodyReader | None = None) -> list[Message]:
    reader = reader or BodyReader()
    loaded = list(messages)
    for batch in sql.batches(loaded):
        reader.expect([message.chunk_id for message in batch])
        for message in batch:
            message.parts = reader.parts(message.chunk_id, message.start, message.size)
    return loaded


def by_ids(ids: Collection[int]) -> list[Message]:
    return with_parts(Message.select().where(sql.is_in(Message.id, ids)))


def of_turn(session: Session, turn_id: int | None, reader: BodyReader | None = None) -> list[Message]:
    """A turn's messages, oldest first; with None, those before the first turn."""
    # Left to itself, SQLite walks the whole session in order of position.
    query = "SELECT * FROM message INDEXED BY message_turn WHERE turn_id IS ? AND session_id = ?"
    return with_parts(Message.raw(f"{query} ORDER BY position", turn_id, session.id), reader)


def all_parts(session: Session, reader: BodyReader) -> Iterator[list[Part]]:
    """The parts of all its messages, some hundred messages at a time."""
    query = "SELECT chunk_id, start, size FROM message WHERE session_id = ? ORDER BY position"
    for batch in sql.batches(sql.execute(query, session.id).fetchall()):
        yield [part for row in batch for part in reader.parts(*row)]


def spoken(session_id: int, *, after: int = 0, last: int | None = None) -> list[SpokenMessage]:
    """The conversation's messages after a position, oldest first; or only the `last` few."""
    query = f"{_SELECT_SPOKEN} AND kind IN ({_SPOKEN_KINDS}) AND position > ? ORDER BY position DESC LIMIT ?"
    rows = sql.execute(query, session_id, after, -1 if last is None else last).fetchall()
    reader = BodyReader()
    found = []
    for batch in sql.batches(reversed(rows)):
        reader.expect([row[-3] for row in batch])
        found += [SpokenMessage(reader.parts(*row[-3:]), *row[:-3]) for row in batch]
    return found


def by_key(session: Session, key: str) -> Message | None:
    found = Message.get_or_none(Message.session_id == session.id, Message.key == key)
    return found and with_parts([found])[0]


def from_user(session_id: int, *, latest: bool = False) -> Iterator[SpokenMessage]:
    """The user's messages, loaded only as far as they are asked for."""
    # The partial index applies only where the role is a literal.
    query = f"{_SELECT_SPOKEN} AND role = 'user' AND kind = 'prompt' ORDER BY position"
    reader = BodyReader()
    for row in sql.execute(query + (" DESC" if latest else ""), session_id):
        yield SpokenMessage(reader.parts(*row[-3:]), *row[:-3])


def turn_by_key(session: Session, key: str) -> Turn | None:
    return Turn.get_or_none(Turn.session_id == session.id, Turn.key == key)


def turn_keys(turn_ids: Iterable[int | None]) -> dict[int | None, str]:
    return dict(sql.tuples(Turn.select(Turn.id, Turn.key).where(sql.is_in(Turn.id, set(turn_ids)))))


def reply_of(messages: Sequence[Message]) -> Message | None:
    """The last of the assistant's messages that says something."""
    replies = [m for m in messages if m.role == "assistant" and m.kind == MessageKind.TEXT]
    return next((m for m in reversed(replies) if plain_text(m.parts)), replies[-1] if replies else None)


def prompt_of(messages: Iterable[Message]) -> str | None:
    return next((plain_text(m.parts) for m in messages if m.kind == MessageKind.PROMPT), None)


def uncertainties(turn_ids: Collection[int]) -> Counter[Uncertainty]:
    found = Message.select(Message.uncertain).where(
        Message.uncertain > 0, sql.is_in(Message.turn_id, turn_ids)
    )
    return Counter(map(Uncertainty, found.scalars()))


def turn_starts(session: Session) -> dict[int, int]:
    """By turn id, in order. The times never fall, and are 0 until one is known."""
    rows = list(
        sql.tuples(Turn.select(Turn.id, Turn.time).where(Turn.session_id == session.id).order_by(Turn.number))
    )
    return dict(zip((row[0] for row in rows), accumulate((row[1] or 0 for row in rows), max), strict=True))


def unrecorded_commands(session: Session) -> dict[int, int]:
    """How many each turn has, by its id."""
    found = Message.select(Message.turn_id, fn.count()).where(
        Message.session_id == session.id, Message.uncertain == Uncertainty.UNRECORDED_COMMAND
    )
    return dict(sql.tuples(found.group_by(Message.turn_id)))


def by_session(turn_ids: Collection[int]) -> list[tuple[Session, list[int]]]:
    found: dict[int, list[int]] = {}
    for turn in Turn.select().where(sql.is_in(Turn.id, turn_ids)):
        found.setdefault(turn.session_id, []).append(turn.id)
    return [(Session.get_by_id(session_id), members) for session_id, members in found.items()]


def turn_by_number(session: Session, number: int) -> Turn | None:
    if not 1 <= number <= session.turns:
        return None
    return Turn.get_or_none(Turn.session_id == session.id, Turn.number == number)


def of_session(session: Session) -> list[Message]:
    """In order, without their parts."""
    return list(Message.select().where(Message.session_id == session.id).order_by(Message.position))


def position_of(session: Session, key: str | None) -> int | None:
    query = Message.select(Message.position).where(Message.session_id == session.id, Message.key == key)
    position: int | None = None if key is None else query.scalar()
    return position


def count_spoken(session: Session, through: int | None = None) -> int:
    """With `through`, only up to that position."""
    query = Message.select().where(_is_spoken(session))
    return int((query if through is None else query.where(Message.position <= through)).count())


def _is_spoken(session: Session) -> Expression:
    condition: Expression = (Message.session_id == session.id) & Message.kind.in_(list(SPOKEN))
    return condition


def set_order(
    session_id: int,
    *,
    turns: Iterable[str] = (),
    messages: Iterable[str] = (),
    edits: Iterable[tuple[str, str]] = (),
) -> bool:
    """Reorder rows by key. One that is not named stays behind the one it followed. True if any moved."""
    orders = (
        ("turn", "number", "key", [(key,) for key in turns]),
        ("message", "position", "key", [(key,) for key in messages]),
        ("edit", "position", "call, path", list(edits)),
    )
    moved = [sql.reorder(table, column, key, session_id, keys) for table, column, key, keys in orders if keys]
    return any(moved)


def rename_turns(session: Session, keys: Mapping[int, str]) -> None:
    """Give each of the session's turns, by id, a new key."""
    # By way of keys that nobody has, since a swap would otherwise collide half way.
    Turn.update(key=Turn.id.concat(uuid.uuid4().hex)).where(Turn.session_id == session.id).execute()
    for turn_id, key in keys.items():
        Turn.set_by_id(turn_id, {Turn.key: key})
