"""Adding and reading messages, and the window of them that a model is given."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import structs

from session_browser.api import base, records, tool_results
from session_browser.api.message_writing import (
    append,
    as_parts,
    kind_of,
    new_id,
    pair_with_calls,
    put_messages,
    rewrite,
    with_part,
)
from session_browser.api.operations import Count, Id, OperationGroup, as_json, checked, reads, writes
from session_browser.api.records import message_records
from session_browser.domain import clock
from session_browser.domain.annotations import Fact
from session_browser.domain.errors import Conflict, Invalid, NotFound
from session_browser.domain.messages import MessageKind, Part, Tokens
from session_browser.domain.records import MessageRecord, UsageRecord
from session_browser.store import conversation, deletion, facts, messages, sessions, usage
from session_browser.store.models import Session
from session_browser.store.packing import pack_usage
from session_browser.store.writer import SessionWriter

_MOST_LEADING = 10  # hidden messages before a first prompt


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
    checked("model", message.model, str | None)
    return message


def _record(message: records.Message, turn: str | None, default_time: int | None) -> MessageRecord:
    time = default_time if message.time is None else base.to_milliseconds(message.time)
    # With nothing but data, it has nothing to show.
    kind = (
        kind_of(message.role, message.parts) if message.parts or message.data is None else MessageKind.RESULT
    )
    return MessageRecord("", message.id or new_id(), turn, message.role, kind, message.parts, time)


def _put_details(session: Session, message: records.Message, record: MessageRecord) -> None:
    if message.usage is not None:
        counts = checked("usage", structs.astuple(checked("usage", message.usage, Tokens)), list[Count])
        SessionWriter(session).put_usage(
            [
                pack_usage(
                    UsageRecord("", record.key, record.turn, Tokens(*counts), message.model, record.time)
                )
            ]
        )
    if message.data is not None and (turn := messages.turn_by_key(session, record.turn or "")):
        facts.put(session.id, Fact.MESSAGE_DATA + record.key, as_json(message.data), turn.id)


def _add(session_id: str, added: list[records.Message]) -> list[records.Message]:
    session, stored = base.writable(base.existing(session_id)), []
    # What leads up to a session's first prompt, such as instructions, is part of that turn.
    leading = 0 if session.turns else next((at for at, each in enumerate(added) if each.role == "user"), 0)
    if (
        session.turns == 1
        and added
        and added[0].role == "user"
        and not added[0].turn_id
        and session.messages < _MOST_LEADING
    ):
        earlier = messages.spoken(session.id)
        if earlier and not any(each.parts for each in earlier):
            added[0] = structs.replace(added[0], turn_id=earlier[0].turn_key)
    first_turn = added[leading].turn_id or new_id() if leading else None
    for at, message in enumerate(added):
        if message.id is not None and messages.by_key(session, message.id) is not None:
            raise Conflict(f"That session has a message with the id “{message.id}” already.")
        record = _record(message, message.turn_id or (first_turn if at <= leading else None), clock.now())
        record.turn = append(session, record)
        _put_details(session, message, record)
        stored.append(
            structs.replace(message, id=record.key, time=base.to_datetime(record.time), turn_id=record.turn)
        )
    session.updated_at = base.next_time()
    sessions.save_after_append(session)
    return stored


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
        usage: Tokens | None = None,
        model: str | None = None,
    ) -> records.Message:
        """A user message opens a turn unless it names one. Any other joins the last turn."""
        message = records.Message(role, as_parts(content), message_id, time, turn_id, usage, model)
        return _add(session_id, [message])[0]

    @writes
    def extend(self, session_id: str, added: Sequence[records.Message]) -> list[records.Message]:
        """Append them all, or none."""
        return _add(
            session_id,
            [structs.replace(_checked_message(each), parts=as_parts(each.parts)) for each in added],
        )

    @writes
    def pop(self, session_id: str) -> records.Message | None:
        """Remove the last message and give it. Its turn goes too if that leaves it empty."""
        session = base.native_or_none(session_id)
        if session is None or not (rows := messages.spoken(base.not_running(session).id, last=1)):
            return None
        (last,) = message_records(session.id, rows)
        deletion.remove_last_message(session, rows[0].key)
        if last.role == "tool":
            pair_with_calls(session, _record(last, last.turn_id, None), undo=True)
        base.save(session)
        return last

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
        return records.Message(
            message.role, tool_results.as_given(parts), message.key, base.to_datetime(message.time), turn
        )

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
            wanted.append(_record(structs.replace(message, parts=as_parts(message.parts)), turn, time))
        tool_results.pair(wanted)
        keys = {record.key for record in wanted}
        if len(keys) < len(wanted):
            raise Invalid("Two of the messages have the same id.")
        conversation.keep_only_messages(session, keys)
        put_messages(session, wanted)
        facts.delete_named(session.id, facts.named_from(session.id, Fact.MESSAGE_DATA))
        usage.forget(session.id, [key for key in stored if key not in keys])
        for message, record in zip(replacement, wanted, strict=True):
            _put_details(session, message, record)
        used = dict.fromkeys(record.turn or "" for record in wanted)
        deletion.remove_turns(
            session, [turn_id for turn_id, key in turns.items() if turn_id and key not in used]
        )
        messages.set_order(session.id, turns=used, messages=[record.key for record in wanted])
        conversation.retitle_turns(session, wanted)
        deletion.recount(session)
        base.save(session)
        return message_records(session.id, messages.spoken(session.id))

    @reads
    def all(self, session_id: str, *, last: Count | None = None) -> list[records.Message]:
        """Oldest first."""
        session = sessions.by_uid(session_id)
        return message_records(session.id, messages.spoken(session.id, last=last)) if session else []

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
        recent = recent_history(row_id, self._settings.history_limit if limit is None else limit)
        return message_records(row_id, tool_results.valid_conversation(recent))
