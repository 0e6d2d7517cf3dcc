"""Turns, and going back in a conversation. Nothing here touches a project's files."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType, convert

from session_browser.api import base, records
from session_browser.api import messages as composing
from session_browser.api.base import Count, Facet, Id, as_json, reads, writes
from session_browser.domain import clock
from session_browser.domain.annotations import Fact
from session_browser.domain.errors import Conflict
from session_browser.domain.messages import MessageKind, Part, Text
from session_browser.domain.records import MessageRecord, TurnRecord
from session_browser.store import conversation, deletion, facts, messages, sessions, sql
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn
from session_browser.store.writer import SessionWriter


def ensure_turn(session: Session, turn_id: str) -> int:
    return SessionWriter(session).ensure_turn(TurnRecord("", turn_id, clock.now()))


def remove_where(session_id: str, turn_id: str | None, doomed: Callable[[int, int], bool]) -> int:
    """Remove each turn for which `doomed(its number, the named turn's number)`, and give how many."""
    session = base.native_or_none(session_id)
    named = session and messages.turn_by_key(session, turn_id or "")
    if session is None or (named is None and turn_id is not None):
        return 0
    gone = [turn.id for turn in messages.turns(session) if doomed(turn.number, named.number if named else 0)]
    if gone:
        deletion.remove_turns(base.at_rest(session), gone)
        deletion.recount(session)
        base.commit(session)
    return len(gone)


def _event_id(session_id: str, turn_id: str | None, step: int) -> str | None:
    session = sessions.by_uid(session_id)
    named = session and messages.turn_by_key(session, turn_id or "")
    if session is None or (named is None and turn_id is not None):
        return None
    query = "SELECT id FROM turn WHERE session_id = ? AND number = ?"
    wanted = sql.scalar(query, session.id, (named.number if named else 0) + step)
    event_id: str | None = wanted and facts.get(session.id, Fact.EVENT_ID, wanted)
    return event_id


class Turns(Facet):
    @writes
    def create(self, session_id: str, turn_id: Id | None = None) -> str:
        """Add a turn last, and give its id. Repeating an id changes nothing."""
        session, turn_id = base.changeable(base.existing(session_id)), turn_id or composing.new_id()
        if messages.turn_by_key(session, turn_id) is None:
            ensure_turn(session, turn_id)
            base.commit(session)
        return turn_id

    @reads
    def all(self, session_id: str) -> list[records.Turn]:
        if (session := sessions.by_uid(session_id)) is None:
            return []
        events = facts.by_turn(session.id, [Fact.EVENT_ID])
        return [
            records.Turn(
                id=turn.key,
                number=turn.number,
                time=base.when(turn.time),
                event_id=events.get(turn.id, {}).get(Fact.EVENT_ID),
            )
            for turn in messages.turns(session)
        ]

    @writes
    def set_event_id(self, session_id: str, turn_id: Id, event_id: str) -> None:
        """Creates the turn if need be. The first value stays."""
        session = base.changeable(base.existing(session_id))
        row_id = ensure_turn(session, turn_id)
        if facts.get(session.id, Fact.EVENT_ID, row_id) is None:
            facts.put(session.id, Fact.EVENT_ID, event_id, row_id)
            base.commit(session)

    @reads
    def event_id(self, session_id: str, turn_id: str) -> str | None:
        return _event_id(session_id, turn_id, 0)

    @reads
    def first_event_id(self, session_id: str) -> str | None:
        return _event_id(session_id, None, 1)

    @reads
    def next_event_id(self, session_id: str, turn_id: str) -> str | None:
        """That of the very next turn; it never skips ahead."""
        return _event_id(session_id, turn_id, 1)

    @writes
    def delete(self, session_id: str, turn_id: str) -> bool:
        """With its messages, edits and feedback."""
        return bool(remove_where(session_id, turn_id, int.__eq__))

    @writes
    def truncate_from(self, session_id: str, turn_id: str) -> int:
        """Delete that turn and all later ones, and give how many."""
        return remove_where(session_id, turn_id, int.__ge__)

    @writes
    def delete_after(self, session_id: str, turn_id: str) -> int:
        return remove_where(session_id, turn_id, int.__gt__)

    @writes
    def delete_all(self, session_id: str) -> int:
        return remove_where(session_id, None, int.__gt__)

    @writes
    def remap(self, session_id: str, turn_ids: Mapping[str, Id]) -> bool:
        """Delete the turns not named and rename the rest, all at once. An empty mapping changes nothing."""
        session = base.native_or_none(session_id)
        if session is None or not turn_ids:
            return session is not None
        turns = messages.turns(base.at_rest(session))
        keys = conversation.renaming([turn.key for turn in turns], turn_ids)
        deletion.remove_turns(session, [turn.id for turn in turns if turn.key not in keys])
        # By way of keys that nobody has, since a swap would otherwise collide half way.
        sql.execute("UPDATE turn SET key = ? || id WHERE session_id = ?", composing.new_id(), session.id)
        sql.execute_many(
            "UPDATE turn SET key = ? WHERE id = ?", [(keys[t.key], t.id) for t in turns if t.key in keys]
        )
        deletion.recount(session)
        base.commit(session)
        return True


class RestorePoints(Facet):
    @writes
    def take(self, session_id: str) -> None:
        """Remember the conversation as it is. The latest five are kept."""
        session = base.changeable(base.existing(session_id))
        conversation.keep(session)
        base.commit(session, touch=False)

    @writes
    def rewind(self, session_id: str) -> bool:
        """Return to the newest restore point and use it up, setting the present state aside."""
        return _go_back(session_id, to_set_aside=False)

    @writes
    def unrewind(self, session_id: str) -> bool:
        """Bring back what was set aside. The state that it leaves becomes a restore point."""
        return _go_back(session_id, to_set_aside=True)

    @reads
    def delta(self, session_id: str) -> records.RewindDelta | None:
        if (session := sessions.by_uid(session_id)) is None:
            return None
        then = next((count for _, count in conversation.kept(session)), 0)
        return records.RewindDelta(session.messages, then, session.messages - then)


def _go_back(session_id: str, to_set_aside: bool) -> bool:
    session = base.native_or_none(session_id)
    if session is None or not conversation.go_back(base.at_rest(session), to_set_aside=to_set_aside):
        return False
    base.commit(session)
    return True


# Turns seen as questions and answers, with their feedback.

Score = Annotated[int, Meta(ge=1, le=5)]


def _exchange(
    session: Session, turn: Turn, reader: BodyReader | None = None
) -> tuple[Message | None, Message | None]:
    said = messages.of_turn(session, turn.id, reader)
    return next((m for m in said if m.kind == MessageKind.PROMPT), None), messages.reply_of(said)


def _words(message: Message | None) -> str | None:
    """Untrimmed, so that an answer comes back as it was given."""
    return (
        None if message is None else "\n".join(part.text for part in message.parts if isinstance(part, Text))
    )


def entry_of(session: Session, turn: Turn, reader: BodyReader | None = None) -> records.QaEntry:
    known = facts.of(session.id, turn.id)
    question, answer = map(_words, _exchange(session, turn, reader))
    elements = {name: ids for name, ids in known.get(Fact.GRAPH_ELEMENTS, {}).items() if ids is not None}
    return records.QaEntry(
        id=turn.key,
        time=base.when(turn.time),
        question=question,
        answer=answer,
        context=known.get(Fact.CONTEXT) or None,
        feedback_text=known.get(Fact.FEEDBACK_TEXT),
        score=known.get(Fact.SCORE),
        graph_elements=convert(elements, records.GraphElements) if Fact.GRAPH_ELEMENTS in known else None,
        flags=known.get(Fact.FLAGS),
        extra=known.get(Fact.EXTRA, {}),
    )


def _entries(session_id: str, last: int) -> list[records.QaEntry]:
    if (session := sessions.by_uid(session_id)) is None:
        return []
    turns, reader = (
        sql.models(Turn, "WHERE session_id = ? ORDER BY number DESC LIMIT ?", session.id, last),
        BodyReader(),
    )
    return [entry_of(session, turn, reader) for turn in reversed(turns)]


def _located(session_id: str, entry_id: str) -> tuple[Session, Turn] | None:
    session = sessions.by_uid(session_id)
    turn = session and messages.turn_by_key(session, entry_id)
    return (session, turn) if session and turn else None


def _set(session: Session, turn: Turn, values: Mapping[Fact, object]) -> bool:
    for name, value in values.items():
        if value is not UNSET:
            kind = records.GraphElements | None if name is Fact.GRAPH_ELEMENTS else Any
            facts.put(session.id, name, as_json(value, kind), turn.id)
    base.commit(session)
    return True


def _said(turn: str, role: str, text: str) -> MessageRecord:
    parts: list[Part] = [Text(text)]
    return MessageRecord(
        "", composing.new_id(), turn, role, composing.kind_of(role, parts), parts, clock.now()
    )


class Qa(Facet):
    @writes
    def add(
        self,
        session_id: str,
        question: str,
        answer: str,
        context: str | None = None,
        *,
        entry_id: Id | None = None,
    ) -> str:
        """Append a turn of two messages, and give its id."""
        session, key = base.changeable(base.existing(session_id)), entry_id or composing.new_id()
        if messages.turn_by_key(session, key) is not None:
            raise Conflict(f"That session has a turn with the id “{key}” already.")
        composing.store(session, [_said(key, "user", question), _said(key, "assistant", answer)])
        turn = messages.turn_by_key(session, key)
        assert turn is not None
        _set(session, turn, {Fact.CONTEXT: context or UNSET})
        return key

    @reads
    def get(self, session_id: str, entry_id: str) -> records.QaEntry | None:
        found = _located(session_id, entry_id)
        return entry_of(*found) if found else None

    @reads
    def all(self, session_id: str) -> list[records.QaEntry]:
        """Oldest first."""
        return _entries(session_id, -1)

    @reads
    def latest(self, session_id: str, n: Count = 10) -> list[records.QaEntry]:
        """The last `n`, oldest first."""
        return _entries(session_id, n)

    @writes
    def update(
        self,
        session_id: str,
        entry_id: str,
        *,
        question: str | UnsetType = UNSET,
        answer: str | UnsetType = UNSET,
        context: str | UnsetType | None = UNSET,
        feedback_text: str | UnsetType | None = UNSET,
        score: Score | UnsetType | None = UNSET,
        graph_elements: records.GraphElements | UnsetType | None = UNSET,
        flags: dict[str, Any] | UnsetType | None = UNSET,
    ) -> bool:
        """Changes only what is passed; None clears. An imported question or answer is `ReadOnly`."""
        if (found := _located(session_id, entry_id)) is None:
            return False
        session, turn = found
        for role, text, message in zip(
            ("user", "assistant"), (question, answer), _exchange(*found), strict=True
        ):
            if text is not UNSET and message is None:
                composing.fill_in(base.changeable(session), turn, _said(turn.key, role, text))
            elif text is not UNSET and message is not None:
                others = [part for part in message.parts if not isinstance(part, Text)]
                at = next((i for i, part in enumerate(message.parts) if isinstance(part, Text)), len(others))
                composing.rewrite(base.changeable(session), message, [*others[:at], Text(text), *others[at:]])
        given = (context, feedback_text, score, graph_elements, flags)
        names = (Fact.CONTEXT, Fact.FEEDBACK_TEXT, Fact.SCORE, Fact.GRAPH_ELEMENTS, Fact.FLAGS)
        if all(value is UNSET for value in (question, answer, *given)):
            return True
        return _set(session, turn, dict(zip(names, given, strict=True)))

    @writes
    def set_feedback(
        self, session_id: str, entry_id: str, text: str | None = None, score: Score | None = None
    ) -> bool:
        """Replace both text and score, and flag that this feedback has not been applied yet."""
        if (found := _located(session_id, entry_id)) is None:
            return False
        flags = (facts.get(found[0].id, Fact.FLAGS, found[1].id) or {}) | {"feedback_weights_applied": False}
        return _set(*found, {Fact.FEEDBACK_TEXT: text, Fact.SCORE: score, Fact.FLAGS: flags})

    @writes
    def clear_feedback(self, session_id: str, entry_id: str) -> bool:
        found = _located(session_id, entry_id)
        return found is not None and _set(*found, {Fact.FEEDBACK_TEXT: None, Fact.SCORE: None})

    @writes
    def delete(self, session_id: str, entry_id: str) -> bool:
        """The same as `turns.delete`."""
        return bool(remove_where(session_id, entry_id, int.__eq__))
