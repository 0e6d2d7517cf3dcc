"""Reads a session's turns and messages."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from session_browser.domain.errors import NotFound
from session_browser.domain.messages import SPOKEN, MessageKind, plain_text
from session_browser.domain.text import count
from session_browser.store import sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn
from session_browser.store.writer import Uncertainty

IS_SPOKEN = f"kind IN ({', '.join(repr(kind.value) for kind in SPOKEN)})"


class Entry(Struct, gc=False, array_like=True):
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
    source = "message WHERE session_id = ? ORDER BY position"
    return sql.decoded(Entry, "id, turn_id, kind, size, digest", source, session.id)


def with_parts(messages: Iterable[Message], reader: BodyReader | None = None) -> list[Message]:
    reader = reader or BodyReader()
    loaded = list(messages)
    for batch in sql.batches(loaded):
        reader.expect([message.chunk_id for message in batch])
        for message in batch:
            message.parts = reader.parts(message.chunk_id, message.start, message.size)
    return loaded


def by_ids(ids: Collection[int]) -> list[Message]:
    return with_parts(
        row for batch in sql.batches(ids) for row in Message.select().where(Message.id.in_(batch))
    )


def of_turn(session: Session, turn_id: int | None, reader: BodyReader | None = None) -> list[Message]:
    """A turn's messages, oldest first; with None, those before the first turn."""
    clause = "INDEXED BY message_turn WHERE turn_id IS ? AND session_id = ? ORDER BY position"
    return with_parts(sql.models(Message, clause, turn_id, session.id), reader)


def spoken(session: Session, condition: str = "", *values: object, last: int = -1) -> list[Message]:
    """The conversation's messages that meet an SQL condition, oldest first; or only the `last` few."""
    clause = f"WHERE session_id = ? AND {IS_SPOKEN} {condition} ORDER BY position DESC LIMIT ?"
    return with_parts(reversed(sql.models(Message, clause, session.id, *values, last)))


def by_key(session: Session, key: str) -> Message | None:
    return next(
        iter(with_parts(sql.models(Message, "WHERE session_id = ? AND key = ?", session.id, key))), None
    )


def from_user(session: Session, *, latest: bool = False) -> Iterator[Message]:
    """The user's messages, loaded only as far as they are asked for."""
    query = (
        "SELECT key FROM message WHERE session_id = ? AND role = 'user' AND kind = 'prompt' ORDER BY position"
    )
    for (key,) in sql.execute(query + " DESC" * latest, session.id):
        yield from filter(None, [by_key(session, key)])


def turn_by_key(session: Session, key: str) -> Turn | None:
    return next(iter(sql.models(Turn, "WHERE session_id = ? AND key = ?", session.id, key)), None)


def turn_keys(turn_ids: Iterable[int | None]) -> dict[int | None, str]:
    return dict(sql.select_in("SELECT id, key FROM turn WHERE id IN ()", among=set(turn_ids)))


def reply_of(messages: Sequence[Message]) -> Message | None:
    """The last of the assistant's messages that says something."""
    replies = [m for m in messages if m.role == "assistant" and m.kind == MessageKind.TEXT]
    return next((m for m in reversed(replies) if plain_text(m.parts)), replies[-1] if replies else None)


def prompt_of(messages: Iterable[Message]) -> str | None:
    return next((plain_text(m.parts) for m in messages if m.kind == MessageKind.PROMPT), None)


def uncertainties(turn_ids: Collection[int]) -> Counter[Uncertainty]:
    query = "SELECT uncertain FROM message WHERE uncertain AND turn_id IN ()"
    return Counter(Uncertainty(row[0]) for row in sql.select_in(query, among=turn_ids))
