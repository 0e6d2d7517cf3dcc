"""Reads a session's turns and messages."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import starmap

from msgspec import Struct

from session_browser.domain.errors import NotFound
from session_browser.domain.messages import MessageKind, plain_text
from session_browser.domain.text import count
from session_browser.store import sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn
from session_browser.store.upsert import Uncertainty


class Entry(Struct, gc=False):
    """Just enough of a message to give it a place and an estimated height."""

    id: int
    turn_id: int | None
    kind: str
    size: int
    digest: int


def turns(session: Session) -> list[Turn]:
    return sql.models(Turn, "WHERE session_id = ? ORDER BY number", session.id)


def turn(session: Session, number: int) -> Turn:
    found = None
    if 1 <= number <= session.turns:
        found = Turn.get_or_none((Turn.session_id == session.id) & (Turn.number == number))
    if found is None:
        raise NotFound(f"There is no turn {number}: this session has {count(session.turns, 'turn')}.")
    return found


def outline(session: Session) -> list[Entry]:
    query = "SELECT id, turn_id, kind, size, digest FROM message WHERE session_id = ? ORDER BY position"
    return list(starmap(Entry, sql.execute(query, session.id)))


def with_parts(messages: Iterable[Message], reader: BodyReader | None = None) -> list[Message]:
    reader = reader or BodyReader()
    loaded = list(messages)
    for message in loaded:
        message.parts = reader.parts(message.chunk_id, message.start, message.size)
    return loaded


def by_ids(ids: Collection[int]) -> list[Message]:
    return with_parts(
        row for batch in sql.batches(ids) for row in Message.select().where(Message.id.in_(batch))
    )


def of_turn(session: Session, turn_id: int | None, reader: BodyReader | None = None) -> list[Message]:
    """A turn's messages, oldest first; with None, those before the first turn."""
    if turn_id is None:
        condition = (Message.session_id == session.id) & Message.turn_id.is_null()
    else:
        condition = Message.turn_id == turn_id
    return with_parts(Message.select().where(condition).order_by(Message.position), reader)


def prompt_of(messages: Iterable[Message]) -> str | None:
    return next((plain_text(m.parts) for m in messages if m.kind == MessageKind.PROMPT), None)


def uncertainties(turn_ids: Collection[int]) -> Counter[Uncertainty]:
    query = "SELECT uncertain FROM message WHERE uncertain AND turn_id IN ()"
    return Counter(Uncertainty(row[0]) for row in sql.select_in(query, among=turn_ids))
