"""A whole conversation as a value, for forks and restore points."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct, structs

from session_browser.domain import paths
from session_browser.domain.errors import Conflict
from session_browser.domain.messages import MessageKind, plain_text
from session_browser.domain.records import EditRecord, MessageRecord, TurnRecord
from session_browser.domain.text import one_line
from session_browser.store import bodies, deletion, edits, facts, messages, sessions, sql
from session_browser.store.models import Message, Session
from session_browser.store.writer import SessionWriter

KEPT_RESTORE_POINTS = 5


class Conversation(Struct):
    turns: list[TurnRecord]
    messages: list[MessageRecord]
    edits: list[EditRecord]
    facts: dict[str, dict[str, Any]]  # by turn key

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


def renaming(existing: list[str], wanted: Mapping[str, str]) -> dict[str, str]:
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
    rows = messages.with_parts(sql.models(Message, "WHERE session_id = ? ORDER BY position", session.id))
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
    writer, staying = SessionWriter(session), present.keys() - _namesakes(session, state)
    for turn in state.turns:
        turn_id = writer.put_turn(turn)
        if turn.key not in staying:
            sql.execute("DELETE FROM fact WHERE session_id = ? AND turn_id = ?", session.id, turn_id)
            for name, value in state.facts.get(turn.key, {}).items():
                facts.put(session.id, name, value, turn_id)
    keep_only_messages(session, {message.key for message in state.messages})
    edit_keys = dict.fromkeys(
        (edit.call, paths.relative(edit.change.path, session.workspace)) for edit in state.edits
    )
    stored = sql.execute("SELECT id, call, path FROM edit WHERE session_id = ?", session.id).fetchall()
    sql.execute_many("DELETE FROM edit WHERE id = ?", [row[:1] for row in stored if row[1:] not in edit_keys])
    writer.put_content(state.messages, state.edits)
    deletion.remove_turns(session, [turn_id for key, turn_id in present.items() if key not in wanted])
    sql.reorder("turn", "number", "key", session.id, [(turn.key,) for turn in state.turns])
    sql.reorder("message", "position", "key", session.id, [(message.key,) for message in state.messages])
    sql.reorder("edit", "position", "call, path", session.id, list(edit_keys))
    retitle_turns(session, state.messages)
    deletion.recount(session)


def _namesakes(session: Session, state: Conversation) -> set[str]:
    """Keys that name another turn now than in `state`, after a remap or a delete: no message is shared."""
    query = (
        "SELECT turn.key, message.key FROM message JOIN turn ON turn.id = turn_id"
        " WHERE message.session_id = ?"
    )
    now = set(sql.execute(query, session.id))
    then = {(message.turn, message.key) for message in state.messages}
    return ({turn for turn, _ in now} & {turn for turn, _ in then}) - {turn for turn, _ in now & then}


def retitle_turns(session: Session, records: list[MessageRecord]) -> None:
    """Given all of a session's messages, so that no turn goes on quoting a prompt that has left it."""
    titles = {
        record.turn: title
        for record in reversed(records)
        if record.kind is MessageKind.PROMPT and (title := one_line(plain_text(record.parts)))
    }
    stale = [(titles.get(t.key), t.id) for t in messages.turns(session) if t.title != titles.get(t.key)]
    sql.execute_many("UPDATE turn SET title = ? WHERE id = ?", stale)


def adopt_edits(session: Session) -> None:
    """After a change of workspace, make the edits inside the new one relative, as every lookup expects."""
    stored = sql.execute("SELECT id, path, original_path FROM edit WHERE session_id = ?", session.id)
    moved = [
        (*new, edit_id)
        for edit_id, *old in stored
        if (new := [path and paths.relative(path, session.workspace) for path in old]) != old
    ]
    sql.execute_many("UPDATE OR REPLACE edit SET path = ?, original_path = ? WHERE id = ?", moved)
    sessions.refresh_totals(session.id)


def keep_only_messages(session: Session, keys: set[str]) -> None:
    stored = sql.execute("SELECT id, key FROM message WHERE session_id = ?", session.id)
    deletion.remove_messages([message_id for message_id, key in stored if key not in keys])


def keep(session: Session, *, set_aside: bool = False) -> None:
    """Store the present state: as the newest restore point, or as the one state that is set aside."""
    state = bodies.compress(msgspec.json.encode(capture(session)))
    insert = "INSERT INTO restore_point (session_id, set_aside, messages, state) VALUES (?, ?, ?, ?)"
    sql.execute(insert, session.id, set_aside, session.messages, state)
    stale = kept(session, set_aside=set_aside)[1 if set_aside else KEPT_RESTORE_POINTS :]
    sql.execute_many("DELETE FROM restore_point WHERE id = ?", [row[:1] for row in stale])


def kept(session: Session, *, set_aside: bool = False) -> list[tuple[int, int]]:
    """The row id and message count of each stored state, newest first."""
    query = "SELECT id, messages FROM restore_point WHERE session_id = ? AND set_aside = ? ORDER BY id DESC"
    return sql.execute(query, session.id, set_aside).fetchall()


def go_back(session: Session, *, to_set_aside: bool) -> bool:
    """Use up the newest stored state of one kind, keeping the present as one of the other kind."""
    if not (states := kept(session, set_aside=to_set_aside)):
        return False
    packed = sql.scalar("SELECT state FROM restore_point WHERE id = ?", states[0][0])
    sql.execute("DELETE FROM restore_point WHERE id = ?", states[0][0])
    keep(session, set_aside=not to_set_aside)
    restore(session, msgspec.json.decode(bodies.decompress(packed), type=Conversation))
    return True
