"""Turns, and going back in a conversation. Nothing here touches a project's files."""

from collections.abc import Callable, Mapping

from session_browser.api import base, message_writing, records
from session_browser.api.operations import Id, OperationGroup, reads, writes
from session_browser.domain import clock
from session_browser.domain.annotations import Fact
from session_browser.domain.records import TurnRecord
from session_browser.store import conversation, deletion, facts, messages, sessions
from session_browser.store.models import Session
from session_browser.store.writer import SessionWriter


def ensure_turn(session: Session, turn_id: str) -> int:
    return SessionWriter(session).ensure_turn(TurnRecord("", turn_id, clock.now()))


def remove_where(session_id: str, turn_id: str | None, should_remove: Callable[[int, int], bool]) -> int:
    """Remove each turn for which `should_remove(its number, the named turn's number)`, and give how many."""
    session = base.native_or_none(session_id)
    named = session and messages.turn_by_key(session, turn_id or "")
    if session is None or (named is None and turn_id is not None):
        return 0
    gone = [
        turn.id
        for turn in messages.turns(session)
        if should_remove(turn.number, named.number if named else 0)
    ]
    if gone:
        deletion.remove_turns(base.not_running(session), gone)
        deletion.recount(session)
        base.save(session)
    return len(gone)


def _event_id(session_id: str, turn_id: str | None, step: int) -> str | None:
    session = sessions.by_uid(session_id)
    named = session and messages.turn_by_key(session, turn_id or "")
    if session is None or (named is None and turn_id is not None):
        return None
    wanted = messages.turn_by_number(session, (named.number if named else 0) + step)
    event_id: str | None = facts.get(session.id, Fact.EVENT_ID, wanted.id) if wanted else None
    return event_id


class Turns(OperationGroup):
    @writes
    def create(self, session_id: str, turn_id: Id | None = None) -> str:
        """Add a turn last, and give its id. Repeating an id changes nothing."""
        session, turn_id = base.writable(base.existing(session_id)), turn_id or message_writing.new_id()
        if messages.turn_by_key(session, turn_id) is None:
            ensure_turn(session, turn_id)
            base.save(session)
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
                time=base.to_datetime(turn.time),
                event_id=events.get(turn.id, {}).get(Fact.EVENT_ID),
            )
            for turn in messages.turns(session)
        ]

    @writes
    def set_event_id(self, session_id: str, turn_id: Id, event_id: str) -> None:
        """Creates the turn if need be. The first value stays."""
        session = base.writable(base.existing(session_id))
        row_id = ensure_turn(session, turn_id)
        if facts.get(session.id, Fact.EVENT_ID, row_id) is None:
            facts.put(session.id, Fact.EVENT_ID, event_id, row_id)
            base.save(session)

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
        turns = messages.turns(base.not_running(session))
        keys = conversation.checked_renames([turn.key for turn in turns], turn_ids)
        deletion.remove_turns(session, [turn.id for turn in turns if turn.key not in keys])
        messages.rename_turns(session, {turn.id: keys[turn.key] for turn in turns if turn.key in keys})
        deletion.recount(session)
        base.save(session)
        return True


class RestorePoints(OperationGroup):
    @writes
    def take(self, session_id: str) -> None:
        """Remember the conversation as it is. The latest five are kept."""
        session = base.writable(base.existing(session_id))
        conversation.add_restore_point(session)
        base.save(session, touch=False)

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
        then = next((point.messages for point in conversation.restore_points(session)), 0)
        return records.RewindDelta(session.messages, then, session.messages - then)


def _go_back(session_id: str, to_set_aside: bool) -> bool:
    session = base.native_or_none(session_id)
    if session is None or not conversation.go_back(base.not_running(session), to_set_aside=to_set_aside):
        return False
    base.save(session)
    return True
