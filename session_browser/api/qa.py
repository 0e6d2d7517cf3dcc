"""Turns seen as questions and answers, with their feedback."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType, convert

from session_browser.api import base, message_writing, records
from session_browser.api.operations import Count, Id, OperationGroup, as_json, reads, writes
from session_browser.api.turns import remove_where
from session_browser.domain import clock
from session_browser.domain.annotations import Fact
from session_browser.domain.errors import Conflict
from session_browser.domain.messages import MessageKind, Part, Text
from session_browser.domain.records import MessageRecord
from session_browser.store import facts, messages, sessions
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn

Score = Annotated[int, Meta(ge=1, le=5)]


def _exchange(
    session: Session, turn: Turn, reader: BodyReader | None = None
) -> tuple[Message | None, Message | None]:
    said = messages.of_turn(session, turn.id, reader)
    return next((m for m in said if m.kind == MessageKind.PROMPT), None), messages.reply_of(said)


def _text_of(message: Message | None) -> str | None:
    """Untrimmed, so that an answer comes back as it was given."""
    return (
        None if message is None else "\n".join(part.text for part in message.parts if isinstance(part, Text))
    )


def entry_of(session: Session, turn: Turn, reader: BodyReader | None = None) -> records.QaEntry:
    known = facts.of(session.id, turn.id)
    question, answer = map(_text_of, _exchange(session, turn, reader))
    elements = {name: ids for name, ids in known.get(Fact.GRAPH_ELEMENTS, {}).items() if ids is not None}
    return records.QaEntry(
        id=turn.key,
        time=base.to_datetime(turn.time),
        question=question,
        answer=answer,
        context=known.get(Fact.CONTEXT) or None,
        feedback_text=known.get(Fact.FEEDBACK_TEXT),
        score=known.get(Fact.SCORE),
        graph_elements=convert(elements, records.GraphElements) if Fact.GRAPH_ELEMENTS in known else None,
        flags=known.get(Fact.FLAGS),
        extra=known.get(Fact.EXTRA, {}),
    )


def _entries(session_id: str, last: int | None) -> list[records.QaEntry]:
    if (session := sessions.by_uid(session_id)) is None:
        return []
    reader = BodyReader()
    return [entry_of(session, turn, reader) for turn in messages.turns(session, last)]


def _find_turn(session_id: str, entry_id: str) -> tuple[Session, Turn] | None:
    session = sessions.by_uid(session_id)
    turn = session and messages.turn_by_key(session, entry_id)
    return (session, turn) if session and turn else None


def _set_facts(session: Session, turn: Turn, values: Mapping[Fact, object]) -> bool:
    for name, value in values.items():
        if value is not UNSET:
            kind = records.GraphElements | None if name is Fact.GRAPH_ELEMENTS else Any
            facts.put(session.id, name, as_json(value, kind), turn.id)
    base.save(session)
    return True


def _text_message(turn: str, role: str, text: str) -> MessageRecord:
    parts: list[Part] = [Text(text)]
    return MessageRecord(
        "", message_writing.new_id(), turn, role, message_writing.kind_of(role, parts), parts, clock.now()
    )


class Qa(OperationGroup):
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
        session, key = base.writable(base.existing(session_id)), entry_id or message_writing.new_id()
        if messages.turn_by_key(session, key) is not None:
            raise Conflict(f"That session has a turn with the id “{key}” already.")
        message_writing.put_messages(
            session, [_text_message(key, "user", question), _text_message(key, "assistant", answer)]
        )
        turn = messages.turn_by_key(session, key)
        assert turn is not None
        _set_facts(session, turn, {Fact.CONTEXT: context or UNSET})
        return key

    @reads
    def get(self, session_id: str, entry_id: str) -> records.QaEntry | None:
        found = _find_turn(session_id, entry_id)
        return entry_of(*found) if found else None

    @reads
    def all(self, session_id: str) -> list[records.QaEntry]:
        """Oldest first."""
        return _entries(session_id, None)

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
        if (found := _find_turn(session_id, entry_id)) is None:
            return False
        session, turn = found
        for role, text, message in zip(
            ("user", "assistant"), (question, answer), _exchange(*found), strict=True
        ):
            if text is not UNSET and message is None:
                message_writing.insert_in_turn(
                    base.writable(session), turn, _text_message(turn.key, role, text)
                )
            elif text is not UNSET and message is not None:
                others = [part for part in message.parts if not isinstance(part, Text)]
                at = next((i for i, part in enumerate(message.parts) if isinstance(part, Text)), len(others))
                message_writing.rewrite(
                    base.writable(session), message, [*others[:at], Text(text), *others[at:]]
                )
        given = (context, feedback_text, score, graph_elements, flags)
        names = (Fact.CONTEXT, Fact.FEEDBACK_TEXT, Fact.SCORE, Fact.GRAPH_ELEMENTS, Fact.FLAGS)
        if all(value is UNSET for value in (question, answer, *given)):
            return True
        return _set_facts(session, turn, dict(zip(names, given, strict=True)))

    @writes
    def set_feedback(
        self, session_id: str, entry_id: str, text: str | None = None, score: Score | None = None
    ) -> bool:
        """Replace both text and score, and flag that this feedback has not been applied yet."""
        if (found := _find_turn(session_id, entry_id)) is None:
            return False
        flags = (facts.get(found[0].id, Fact.FLAGS, found[1].id) or {}) | {"feedback_weights_applied": False}
        return _set_facts(*found, {Fact.FEEDBACK_TEXT: text, Fact.SCORE: score, Fact.FLAGS: flags})

    @writes
    def clear_feedback(self, session_id: str, entry_id: str) -> bool:
        found = _find_turn(session_id, entry_id)
        return found is not None and _set_facts(*found, {Fact.FEEDBACK_TEXT: None, Fact.SCORE: None})

    @writes
    def delete(self, session_id: str, entry_id: str) -> bool:
        """The same as `turns.delete`."""
        return bool(remove_where(session_id, entry_id, int.__eq__))
