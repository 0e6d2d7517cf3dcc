"""Removes messages, turns and sessions together with their text and its index entries."""

from collections.abc import Collection

from peewee import Expression

from session_browser.domain.annotations import Fact
from session_browser.domain.records import Relation
from session_browser.store import bodies, facts, feed, messages, sessions, sql, text_index, tombstones
from session_browser.store.models import (
    Edit,
    Event,
    FactValue,
    Message,
    PermissionRequest,
    RestorePoint,
    Session,
    Turn,
)


def remove_messages(message_ids: Collection[int]) -> None:
    """Follow with `recount`."""
    _delete_messages(sql.is_in(Message.id, message_ids))


def remove_last_message(session: Session, key: str) -> None:
    """In time that does not grow with the session. It updates `session` in memory; the caller saves that."""
    message = Message.get(Message.session_id == session.id, Message.key == key)
    _delete_messages(Message.id == message.id)
    bodies.drop_if_alone(message.chunk_id, message.size)
    own = (FactValue.session_id == session.id) & (FactValue.turn_id == message.turn_id)
    FactValue.delete().where(own, FactValue.name == Fact.MESSAGE_DATA + key).execute()
    session.messages -= 1
    if (summary := facts.get(session.id, Fact.SUMMARY)) and summary.get("boundary") == key:
        facts.put(session.id, Fact.SUMMARY, summary | {"boundary": None})
    turn = Turn.get_or_none(Turn.id == message.turn_id)
    if turn is None:
        return
    if not any(each.select().where(each.turn_id == turn.id).exists() for each in (Message, Edit)):
        remove_turns(session, [turn.id])
        session.turns -= 1
        if turn.number <= session.turns:
            recount(session)
    elif message.role == "user" and not messages.prompt_of(messages.of_turn(session, turn.id)):
        Turn.set_by_id(turn.id, {Turn.title: None})


def remove_turns(session: Session, turn_ids: Collection[int]) -> None:
    """With their messages, edits and feedback. Follow with `recount`."""
    _delete_messages(sql.is_in(Message.turn_id, turn_ids))
    facts.delete_of_turns(session.id, turn_ids)
    Turn.delete().where(Turn.session_id == session.id, sql.is_in(Turn.id, turn_ids)).execute()


def recount(session: Session) -> None:
    """Close the gaps that removals left. It updates `session` in memory; the caller saves that."""
    turns = messages.turns(session)
    moved = [(number, turn.id) for number, turn in enumerate(turns, start=1) if number != turn.number]
    sql.execute_many("UPDATE turn SET number = ? WHERE id = ?", moved)
    session.turns, session.messages = len(turns), messages.count_spoken(session)
    session.first_prompt = None
    summary = facts.get(session.id, Fact.SUMMARY)
    if summary and summary.get("boundary") and messages.by_key(session, summary["boundary"]) is None:
        facts.put(session.id, Fact.SUMMARY, summary | {"boundary": None})
    bodies.drop_unused(session.id)
    sessions.refresh_totals(session.id)


def clear(session: Session) -> None:
    """Empty the conversation, and keep the session with its title and metadata."""
    _delete_messages(Message.session_id == session.id)
    remove_turns(session, [turn.id for turn in messages.turns(session)])
    RestorePoint.delete().where(RestorePoint.session_id == session.id).execute()
    PermissionRequest.delete().where(PermissionRequest.session_id == session.id).execute()
    Event.delete().where(Event.session_uid == session.uid, ~Event.type.startswith("session.")).execute()
    FactValue.delete().where(FactValue.session_id == session.id, FactValue.name == Fact.SUMMARY).execute()
    recount(session)


def delete_session(session: Session) -> None:
    """With its subagents. Forks live on, and an imported session stays deleted through later imports."""
    for member in map(sessions.by_id, sessions.with_subagents(session.id)):
        for child in sessions.children(member):
            feed.announce(child.uid)
        if not member.native:
            tombstones.add(member)
        _delete_messages(Message.session_id == member.id)
        member.delete_instance()
        Event.delete().where(Event.session_uid == member.uid).execute()
        feed.announce(member.uid)
    if session.parent_id is not None:
        sessions.refresh_totals(session.parent_id)


def remove_orphans(agent: str, source_id: str, among: Collection[int]) -> set[int]:
    """Delete subagents that were imported just before their parent turned out to be deleted."""
    subagents = Session.select().where(
        Session.agent == agent, Session.parent_source_id == source_id, Session.relation == Relation.SUBAGENT
    )
    removed: set[int] = set()
    for orphan in list(subagents):
        if orphan.id in among and orphan.id not in removed:
            removed.update(sessions.with_subagents(orphan.id))
            delete_session(orphan)
    return removed


def _delete_messages(condition: Expression) -> None:
    reader = bodies.BodyReader()
    columns = (Message.id, Message.time, Message.kind, Message.chunk_id, Message.start, Message.size)
    rows = Message.select(*columns).where(condition).order_by(Message.chunk_id, Message.start)
    for batch in sql.batches(sql.tuples(rows)):
        text_index.remove(
            [(message_id, time, kind, reader.parts(*body)) for message_id, time, kind, *body in batch]
        )
    Message.delete().where(condition).execute()
    if reader.damaged:
        text_index.rebuild()
