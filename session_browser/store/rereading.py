"""A log is read again from its start when it was rewritten, or when its reader has improved.

Keys may then differ. Rows are carried over to their new keys, so that marks, comments and reverts stay on
them.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from peewee import fn

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.messages import MessageKind
from session_browser.domain.records import Relation
from session_browser.store import bodies, deletion, facts, sessions, sources, sql
from session_browser.store.messages import set_order
from session_browser.store.models import (
    Edit,
    FactValue,
    Message,
    Recording,
    RevertedTurn,
    Session,
    Turn,
    Usage,
)
from session_browser.store.packing import PackedBatch


@dataclass
class Keys:
    """The keys that a session has in its file, in order."""

    turns: dict[str, None] = field(default_factory=dict)
    messages: dict[str, None] = field(default_factory=dict)
    edits: dict[tuple[str, str], None] = field(default_factory=dict)
    usage: set[int] = field(default_factory=set)
    copied: set[str] = field(default_factory=set)  # turns
    names_parent: bool = False

    def add(self, batch: PackedBatch, workspace: str | None) -> None:
        self.turns |= dict.fromkeys(turn.key for turn in batch.turns if not turn.vanished)
        self.messages |= dict.fromkeys(message.key for message in batch.content.messages)
        self.edits |= dict.fromkeys(
            (e.call, paths.relative(e.given_paths[0], workspace)) for e in batch.content.edits
        )
        self.copied.update(turn.key for turn in batch.turns if turn.copied)
        self.names_parent |= "parent_source_id" in batch.columns
        self.usage.update(each.key for each in batch.usage)


def forget_false_copies(session: Session, file_id: int, keys: Keys) -> bool:
    """What only the earlier reader took for a copy, and what the recorder left out on that account."""
    if session.relation != Relation.FORK or not session.parent_source_id:
        return False
    turns = Turn.select().where(Turn.session_id == session.id, Turn.file_id == file_id, Turn.copied)
    if not (own := [turn.id for turn in turns if turn.key in keys.turns and turn.key not in keys.copied]):
        return False
    Turn.update(copied=False).where(sql.is_in(Turn.id, own)).execute()
    Recording.delete().where(Recording.session_id == session.id).execute()
    if not keys.names_parent:
        Session.update(parent_source_id=None, parent_id=None, relation=None).where(
            Session.id == session.id
        ).execute()
    sessions.announce(session.id)
    return True


def carry_over(session: Session, file_id: int, batch: PackedBatch, keys: Keys) -> None:
    """Before a batch is written. `keys` has those of this batch too."""
    turns = list(Turn.select().where(Turn.session_id == session.id))
    stored = {turn.key for turn in turns}
    spare = {t.time: t for t in turns if t.file_id == file_id and t.time and t.key not in keys.turns}
    for record in batch.turns:
        if record.key not in stored and (turn := spare.pop(record.time or 0, None)):
            stored.add(record.key)
            _rename_turn(turn, record.key)
    if batch.content.edits:
        _carry_edits(session, batch, keys)


def _rename_turn(turn: Turn, key: str) -> None:
    Turn.set_by_id(turn.id, {Turn.key: key})
    for turn_id, found in facts.by_turn(turn.session_id, [Fact.COMMENTS]).items():
        if any(each["first_turn"] == turn.key for each in found[Fact.COMMENTS]):
            moved = [
                c | {"first_turn": key} if c["first_turn"] == turn.key else c for c in found[Fact.COMMENTS]
            ]
            facts.put(turn.session_id, Fact.COMMENTS, moved, turn_id)


def _carry_edits(session: Session, batch: PackedBatch, keys: Keys) -> None:
    columns = (Edit.id, Edit.call, Edit.path, Edit.time, Edit.recorded)
    rows = list(Edit.select(*columns).where(Edit.session_id == session.id).order_by(Edit.position.desc()))
    stored = {(row.call, row.path) for row in rows}
    spare: dict[tuple[str, int | None], list[Edit]] = {}
    for row in rows:
        if row.recorded is None and row.time and (row.call, row.path) not in keys.edits:
            spare.setdefault((row.path, row.time), []).append(row)
    for record in batch.content.edits:
        path = paths.relative(record.given_paths[0], session.workspace)
        if (record.call, path) not in stored and (same := spare.get((path, record.time))):
            Edit.set_by_id(same.pop().id, {Edit.call: record.call})


def reconcile(session_id: int, file_id: int, keys: Keys) -> bool:
    """Mark the turns that the file lost, and take on its order. Gives whether anything changed."""
    changed = False
    query = "SELECT id, key, vanished FROM turn WHERE session_id = ? AND file_id = ?"
    for turn_id, key, vanished in sql.execute(query, session_id, file_id).fetchall():
        if vanished != (key not in keys.turns):
            sql.execute("UPDATE turn SET vanished = ? WHERE id = ?", not vanished, turn_id)
            changed = True
    changed |= set_order(session_id, turns=keys.turns, messages=keys.messages, edits=keys.edits)
    if changed:
        sessions.announce(session_id)
    return changed


def remove_stale(session: Session, file_id: int, keys: Keys, *, is_log: bool, is_upgrade: bool) -> bool:
    """Call before `reconcile`. Removes what the turns that are still there no longer have.

    A file that lost its end may just be half written, so the end stays. A store prunes its rows by itself, so
    there only raw records go, whose keys change with their text.
    """
    own = Turn.select(Turn.id, Turn.key).where(Turn.session_id == session.id, Turn.file_id == file_id)
    turns: set[int | None] = {turn_id for turn_id, key in sql.tuples(own) if key in keys.turns}
    if sources.count_of(session.id) == 1:
        turns.add(None)
    columns = (Message.id, Message.key, Message.turn_id, Message.kind)
    stored = list(Message.select(*columns).where(Message.session_id == session.id).order_by(Message.position))
    last = max((at for at, message in enumerate(stored) if message.key in keys.messages), default=0)
    stale = {
        each.key: each.id
        for each in stored[:last]
        if each.key not in keys.messages and each.turn_id in turns
        if is_log or each.kind == MessageKind.UNRECOGNISED
    }
    deletion.remove_messages(list(stale.values()))
    removed = len(stale)
    if is_log:
        removed += _remove_edits(session.id, turns, keys, {*stale, *keys.messages} if is_upgrade else stale)
        removed += _remove_usage(session.id, turns, keys)
    removed += _remove_emptied_turns(session, file_id, keys) if is_upgrade else 0
    if removed:
        first_prompt = session.first_prompt
        deletion.recount(session)
        session.first_prompt = first_prompt
        session.save()
    return bool(removed)


def _remove_edits(session_id: int, turns: set[int | None], keys: Keys, calls: Collection[str]) -> int:
    columns = (Edit.id, Edit.turn_id, Edit.call, Edit.path)
    rows = Edit.select(*columns).where(Edit.session_id == session_id, Edit.recorded.is_null())
    gone = [
        row.id
        for row in rows
        if row.turn_id in turns and (row.call, row.path) not in keys.edits
        if row.call in calls
    ]
    Edit.delete().where(sql.is_in(Edit.id, gone)).execute()
    bodies.drop_unused(session_id)
    return len(gone)


def _remove_usage(session_id: int, turns: set[int | None], keys: Keys) -> int:
    rows = list(
        sql.tuples(Usage.select(Usage.key, Usage.turn_id, Usage.time).where(Usage.session_id == session_id))
    )
    latest = max((time or 0 for key, _, time in rows if key in keys.usage), default=0)
    gone = [
        key for key, turn, time in rows if key not in keys.usage and turn in turns and (time or 0) <= latest
    ]
    return int(Usage.delete().where(Usage.session_id == session_id, sql.is_in(Usage.key, gone)).execute())


def _remove_emptied_turns(session: Session, file_id: int, keys: Keys) -> int:
    """What was wrongly taken for a turn has gone to another.

    It stays if the person has put anything on it.
    """
    holding = [
        Message.select().where(Message.turn_id == Turn.id),
        Edit.select().where(Edit.turn_id == Turn.id),
        RevertedTurn.select().where(RevertedTurn.turn_id == Turn.id),
        FactValue.select().where(
            FactValue.session_id == session.id, FactValue.turn_id == Turn.id, FactValue.own.is_null(False)
        ),
    ]
    empty = Turn.select(Turn.id, Turn.key).where(
        Turn.session_id == session.id, Turn.file_id == file_id, *(~fn.EXISTS(each) for each in holding)
    )
    gone = [turn.id for turn in empty if turn.key not in keys.turns]
    deletion.remove_turns(session, gone)
    return len(gone)
