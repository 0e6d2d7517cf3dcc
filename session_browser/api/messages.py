"""Adding and reading messages, and the window of them that a model is given."""

from collections.abc import Sequence
from datetime import datetime

from session_browser.api import base, records
from session_browser.api.message_writing import (
    append,
    as_parts,
    kind_of,
    new_id,
    put_messages,
    rewrite,
    with_part,
)
from session_browser.api.operations import Count, Id, OperationGroup, checked, reads, writes
from session_browser.api.records import message_records
from session_browser.domain import clock
from session_browser.domain.errors import Conflict, Invalid, NotFound
from session_browser.domain.messages import Part
from session_browser.domain.records import MessageRecord
from session_browser.store import conversation, deletion, messages, sessions


def recent_history(session_id: int, limit: int) -> list[messages.SpokenMessage]:
    """The last messages. If they start mid-turn without the first request, that takes the first place."""
    recent = messages.spoken(session_id, last=limit)
    if len(recent) < max(limit, 2) or recent[0].role == "user":
        return recent
    anchor = next(messages.from_user(session_id), None)
    return recent if anchor is None or anchor.position >= recent[0].position else [anchor, *recent[1:]]


def _checked_message(message: records.Message) -> records.Message:
    """Building a record checks none of its fields."""
    checked("role", message.role, Id)
    checked("id", message.id, Id | None)
    checked("turn_id", message.turn_id, Id | None)
    checked("time", message.time, datetime | None)
    return message


class Messages(OperationGroup):
    @writes
    def append(
        self,
        session_id: str,
        role: Id,
        content: str | Sequence[Part],
        *,
        message_id: Id | None = None,
        turn_id: Id | None = None,
        time: datetime | None = None,
    ) -> records.Message:
        """A user message opens a turn unless it names one. Any other joins the last turn."""
        session = base.writable(base.existing(session_id))
        if message_id is not None and messages.by_key(session, message_id) is not None:
            raise Conflict(f"That session has a message with the id “{message_id}” already.")
        parts, key = as_parts(content), message_id or new_id()
        stamp = clock.now() if time is None else base.to_milliseconds(time)
        kind = kind_of(role, parts)
        turn = append(session, MessageRecord("", key, turn_id, role, kind, parts, stamp))
        session.updated_at = base.next_time()
        sessions.save_after_append(session)
        return records.Message(role, parts, key, base.to_datetime(stamp), turn)

    @writes
    def append_part(self, session_id: str, message_id: str | None, part: Part) -> records.Message:
        """Add to that message or, if the id is unknown, to the latest user message."""
        session = base.writable(base.existing(session_id))
        message = messages.by_key(session, message_id or "")
        if message is None and (latest := next(messages.from_user(session.id, latest=True), None)):
            message = messages.by_key(session, latest.key)
        if message is None:
            raise NotFound("There is no such message, and no user message to add to instead.")
        parts = with_part(message.parts, as_parts([part])[0])
        rewrite(session, message, parts)
        base.save(session)
        turn = messages.turn_keys([message.turn_id]).get(message.turn_id)
        return records.Message(message.role, parts, message.key, base.to_datetime(message.time), turn)

    @writes
    def replace(self, session_id: str, replacement: Sequence[records.Message]) -> list[records.Message]:
        """Swap the whole list. A message passed with its id keeps that id and its turn."""
        session = base.not_running(base.writable(base.existing(session_id)))
        stored = {each.key: (each.turn_id, each.time) for each in messages.of_session(session)}
        turns = messages.turn_keys(turn_id for turn_id, _ in stored.values())
        wanted: list[MessageRecord] = []
        for message in map(_checked_message, replacement):
            turn_id, time = stored.get(message.id or "", (None, clock.now()))
            joins = wanted[-1].turn if wanted and message.role != "user" else None
            turn = turns.get(turn_id) or message.turn_id or joins or new_id()
            parts = as_parts(message.parts)
            time = time if message.time is None else base.to_milliseconds(message.time)
            kind = kind_of(message.role, parts)
            wanted.append(MessageRecord("", message.id or new_id(), turn, message.role, kind, parts, time))
        keys = {record.key for record in wanted}
        if len(keys) < len(wanted):
            raise Invalid("Two of the messages have the same id.")
        conversation.keep_only_messages(session, keys)
        put_messages(session, wanted)
        used = dict.fromkeys(record.turn or "" for record in wanted)
        deletion.remove_turns(
            session, [turn_id for turn_id, key in turns.items() if turn_id and key not in used]
        )
        messages.set_order(session.id, turns=used, messages=[record.key for record in wanted])
        conversation.retitle_turns(session, wanted)
        deletion.recount(session)
        base.save(session)
        return message_records(messages.spoken(session.id))

    @reads
    def all(self, session_id: str) -> list[records.Message]:
        """Oldest first."""
        session = sessions.by_uid(session_id)
        return message_records(messages.spoken(session.id)) if session else []

    @reads
    def count(self, session_id: str) -> int:
        session = sessions.by_uid(session_id)
        return session.messages if session else 0

    @reads
    def history(self, session_id: str, limit: Count | None = None) -> list[records.Message]:
        """At most `limit` of the latest messages, anchored on the first user message. Deletes nothing."""
        return self._history(session_id, limit)

    @reads
    def context(self, session_id: str, query: str, limit: Count | None = None) -> list[records.Message]:
        """The same as `history`, whatever the query."""
        return self._history(session_id, limit)

    def _history(self, session_id: str, limit: int | None) -> list[records.Message]:
        if (row_id := sessions.id_of(session_id)) is None:
            return []
        return message_records(
            recent_history(row_id, self._settings.history_limit if limit is None else limit)
        )
