"""A whole conversation as a value, for forks and restore points."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct, structs

from session_browser.domain import paths
from session_browser.domain.annotations import Fact
from session_browser.domain.errors import Conflict
from session_browser.domain.messages import MessageKind, plain_text
from session_browser.domain.records import EditRecord, MessageRecord, TurnRecord
from session_browser.domain.text import one_line
from session_browser.store import bodies, deletion, edits, facts, messages, sessions, sql
from session_browser.store.models import (
    Edit,
    Message,
    Operation,
    RestorePoint,
    RevertedTurn,
    RevertMark,
    Session,
    Turn,
)
from session_browser.store.writer import SessionWriter

KEPT_RESTORE_POINTS = 5


class Conversation(Struct):
    turns: list[TurnRecord]
    messages: list[MessageRecord]
    edits: list[EditRecord]
    facts: dict[str, dict[str, Any]]  # by turn key
    # Only in a restore point. Each has its operation, and then an edit's call, path and `partial`, or a
    # turn's key.
    marks: list[tuple[int, str, str, bool]] = []
    reverted: list[tuple[int, str]] = []

    def remapped(self, keys: Mapping[str, str]) -> "Conversation":
        """Only the turns named, under their new keys."""
        return Conversation(
            [structs.replace(turn, key=keys[turn.key]) for turn in self.turns if turn.key in keys],
            [
                structs.replace(message, turn=message.turn and keys[message.turn])
                for message in self.messages
                if message.turn is None or message.turn in keys
            ],
            [structs.replace(edit, turn=keys[edit.turn]) for edit in self.edits if edit.turn in keys],
            {keys[key]: values for key, values in self.facts.items() if key in keys},
        )


def checked_renames(existing: list[str], wanted: Mapping[str, str]) -> dict[str, str]:
    """The part of a mapping that names real turns. All of it applies at once, so swaps and chains work."""
    keys = {old: wanted[old] for old in existing if old in wanted}
    if len(set(keys.values())) < len(keys):
        raise Conflict("Two turns cannot be given the same id.")
    return keys


def as_record(message: Message, turn: str | None) -> MessageRecord:
    return MessageRecord(
        "", message.key, turn, message.role, MessageKind(message.kind), message.parts, message.time
    )


def capture(session: Session) -> Conversation:
    """Subagents' edits are included, as edits of the turns that they count in."""
    turns = messages.turns(session)
    keys: dict[int | None, str] = {turn.id: turn.key for turn in turns}
    rows = messages.with_parts(messages.of_session(session))
    return Conversation(
        [TurnRecord("", turn.key, turn.time, None, turn.copied, turn.abandoned) for turn in turns],
        [as_record(row, keys.get(row.turn_id)) for row in rows],
        [
            EditRecord("", keys[info.turn_id], info.call, edit.change, info.time, (info.added, info.removed))
            for edit in edits.load(edits.of_turns(session))
            if (info := edit.info)
        ],
        {turn.key: values for turn in turns if (values := facts.of(session.id, turn.id))},
    )


def restore(session: Session, state: Conversation) -> None:
    """Make the conversation equal `state`. Turns that stay keep their present feedback."""
    wanted = {turn.key for turn in state.turns}
    present = {turn.key: turn.id for turn in messages.turns(session)}
    writer, staying = SessionWriter(session), present.keys() - _reused_keys(session, state)
    for turn in state.turns:
        turn_id = writer.put_turn(turn)
        if turn.key not in staying:
            facts.delete_of_turns(session.id, [turn_id])
            for name, value in state.facts.get(turn.key, {}).items():
                facts.put(session.id, name, value, turn_id)
        else:
            for name, value in state.facts.get(turn.key, {}).items():
                if name.startswith(Fact.MESSAGE_DATA):
                    facts.put(session.id, name, value, turn_id)
    keep_only_messages(session, {message.key for message in state.messages})
    edit_keys = dict.fromkeys(
        (edit.call, paths.relative(edit.change.path, session.workspace)) for edit in state.edits
    )
    stored = Edit.select(Edit.id, Edit.call, Edit.path).where(Edit.session_id == session.id)
    unwanted = [edit.id for edit in stored if (edit.call, edit.path) not in edit_keys]
    Edit.delete().where(sql.is_in(Edit.id, unwanted)).execute()
    writer.put_content(state.messages, state.edits)
    deletion.remove_turns(session, [turn_id for key, turn_id in present.items() if key not in wanted])
    messages.set_order(
        session.id,
        turns=[turn.key for turn in state.turns],
        messages=[message.key for message in state.messages],
        edits=edit_keys,
    )
    retitle_turns(session, state.messages)
    deletion.recount(session)


def _reused_keys(session: Session, state: Conversation) -> set[str]:
    """Keys that name another turn now than in `state`, after a remap or a delete: no message is shared."""
    pairs = Message.select(Turn.key, Message.key).join(Turn, on=Turn.id == Message.turn_id)
    now = set(sql.tuples(pairs.where(Message.session_id == session.id)))
    then = {(message.turn, message.key) for message in state.messages}
    return ({turn for turn, _ in now} & {turn for turn, _ in then}) - {turn for turn, _ in now & then}


def retitle_turns(session: Session, records: list[MessageRecord]) -> None:
    """Given all of a session's messages, so that no turn goes on quoting a prompt that has left it."""
    titles = {
        record.turn: title
        for record in reversed(records)
        if record.kind is MessageKind.PROMPT and (title := one_line(plain_text(record.parts)))
    }
    for turn in messages.turns(session):
        if turn.title != titles.get(turn.key):
            turn.title = titles.get(turn.key)
            turn.save()


def make_edit_paths_relative(session: Session) -> None:
    """After a change of workspace, make the edits inside the new one relative, as every lookup expects."""
    for edit in list(Edit.select().where(Edit.session_id == session.id)):
        path = paths.relative(edit.path, session.workspace)
        original = edit.original_path and paths.relative(edit.original_path, session.workspace)
        if (path, original) != (edit.path, edit.original_path):
            if path != edit.path:
                edits.remove(session.id, edit.call, path)
            edit.path, edit.original_path = path, original
            edit.save()
    sessions.refresh_totals(session.id)


def keep_only_messages(session: Session, keys: set[str]) -> None:
    deletion.remove_messages([each.id for each in messages.of_session(session) if each.key not in keys])
    stored = facts.named_from(session.id, Fact.MESSAGE_DATA)
    facts.delete_named(
        session.id, [name for name in stored if name.removeprefix(Fact.MESSAGE_DATA) not in keys]
    )


def add_restore_point(session: Session, *, set_aside: bool = False) -> None:
    """Store the present state: as the newest restore point, or as the one state that is set aside."""
    marks = RevertMark.select(RevertMark.operation_id, Edit.call, Edit.path, RevertMark.partial)
    turns = RevertedTurn.select(RevertedTurn.operation_id, Turn.key)
    present = structs.replace(
        capture(session),
        marks=list(
            sql.tuples(
                marks.join(Edit, on=Edit.id == RevertMark.edit_id).where(Edit.session_id == session.id)
            )
        ),
        reverted=list(
            sql.tuples(
                turns.join(Turn, on=Turn.id == RevertedTurn.turn_id).where(Turn.session_id == session.id)
            )
        ),
    )
    state = bodies.compress(msgspec.json.encode(present))
    RestorePoint.create(session_id=session.id, set_aside=set_aside, messages=session.messages, state=state)
    for stale in restore_points(session, set_aside=set_aside)[1 if set_aside else KEPT_RESTORE_POINTS :]:
        stale.delete_instance()


def restore_points(session: Session, *, set_aside: bool = False) -> list[RestorePoint]:
    """Newest first, without their states."""
    return list(
        RestorePoint.select(RestorePoint.id, RestorePoint.messages)
        .where(RestorePoint.session_id == session.id, RestorePoint.set_aside == set_aside)
        .order_by(RestorePoint.id.desc())
    )


def go_back(session: Session, *, to_set_aside: bool) -> bool:
    """Use up the newest stored state of one kind, keeping the present as one of the other kind."""
    if not (points := restore_points(session, set_aside=to_set_aside)):
        return False
    point = RestorePoint.get_by_id(points[0].id)
    point.delete_instance()
    add_restore_point(session, set_aside=not to_set_aside)
    state = msgspec.json.decode(bodies.decompress(point.state), type=Conversation, strict=False)
    restore(session, state)
    _restore_marks(session, state)
    return True


def _restore_marks(session: Session, state: Conversation) -> None:
    """The files stay reverted while a turn is away. Whether a mark is in force is up to its operation."""
    operations = set(Operation.select(Operation.id).scalars()) if state.marks or state.reverted else set()
    for operation, call, path, partial in state.marks:
        if operation in operations and (edit := edits.find(session.id, call, path)):
            RevertMark.delete().where(
                RevertMark.operation_id == operation, RevertMark.edit_id == edit.id
            ).execute()
            RevertMark.create(operation_id=operation, edit_id=edit.id, partial=partial)
    for operation, key in state.reverted:
        if operation in operations and (turn := messages.turn_by_key(session, key)):
            RevertedTurn.delete().where(
                RevertedTurn.operation_id == operation, RevertedTurn.turn_id == turn.id
            ).execute()
            RevertedTurn.create(operation_id=operation, turn_id=turn.id)
