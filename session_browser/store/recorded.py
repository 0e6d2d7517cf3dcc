"""Stores what the recorder saw, in the place of what a transcript says of the same changes."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from session_browser.diff.net import line_counts
from session_browser.domain.changes import Change
from session_browser.domain.messages import MessageKind, ToolCall, plain_text
from session_browser.domain.records import MessageRecord
from session_browser.store import bodies, edit_index, edits, messages, sessions, sql
from session_browser.store.erased import Eraser
from session_browser.store.models import Edit, Message, Recording, RevertMark, Session, Source, UnfinishedTurn
from session_browser.store.packing import Uncertainty
from session_browser.store.sources import UNCHECKED
from session_browser.store.writer import SessionWriter

_SELECT_MESSAGES = "SELECT session_id, position, key, turn_id, time, kind, chunk_id, start, size FROM message"


class Call(NamedTuple):
    key: str
    session_id: int
    turn_id: int
    counts_in: int  # the main session's turn
    time: int | None
    tool: ToolCall


class Prompt(NamedTuple):
    turn_id: int
    time: int | None
    text: str


class EditRow(NamedTuple):
    """An edit, without its content."""

    id: int
    session_id: int
    turn_id: int
    call: str
    path: str
    time: int | None
    recorded: int | None
    digest: int
    chunk_id: int
    start: int
    size: int
    reported: bool  # the transcript has it, whether or not the recorder has since filled it in


class Placement(NamedTuple):
    session_id: int
    turn_id: int
    call: str
    time: int
    rank: int
    digest: int


def conversation(session: Session) -> tuple[list[Prompt], list[Call]]:
    """What the person typed, and every tool call, with those of subagents merged in by time."""
    own = [turn.id for turn in messages.turns(session) if not turn.copied]
    owners, reader = edits.with_subagent_turns(own), bodies.BodyReader()
    prompts, calls, latest = [], [], defaultdict[int, int](int)
    query = f"{_SELECT_MESSAGES} WHERE kind IN ('prompt', 'tool') AND turn_id IN ()"
    for session_id, _, key, turn_id, time, kind, *body in sorted(sql.select_in(query, among=owners)):
        parts = reader.parts(*body)
        latest[session_id] = max(latest[session_id], time or 0)
        if kind == MessageKind.PROMPT and session_id == session.id:
            prompts.append(Prompt(turn_id, time, plain_text(parts)))
        elif parts and isinstance(tool := parts[0], ToolCall):
            calls.append((latest[session_id], Call(key, session_id, turn_id, owners[turn_id], time, tool)))
    return prompts, [call for _, call in sorted(calls, key=lambda pair: pair[0])]


def calls_of_turn(turn_id: int) -> tuple[list[tuple[Call, int | None]], int]:
    """A turn's tool calls and its subagents', each with the next message's time; and the last time."""
    owners, reader = edits.with_subagent_turns([turn_id]), bodies.BodyReader()
    found = sorted(sql.select_in(f"{_SELECT_MESSAGES} WHERE turn_id IN ()", among=owners))
    times = sorted({row[4] for row in found if row[4]})
    calls = []
    for session_id, _, key, own_turn, time, kind, *body in found:
        if kind == MessageKind.TOOL:
            following = times[at] if time and (at := bisect_right(times, time)) < len(times) else None
            tools = (part for part in reader.parts(*body) if isinstance(part, ToolCall))
            calls += [(Call(key, session_id, own_turn, turn_id, time, tool), following) for tool in tools]
    return calls, max(times, default=0)


def rows(session_ids: Collection[int]) -> list[EditRow]:
    query = (
        f"SELECT {', '.join(EditRow._fields[:-1])},"
        " recorded IS NULL OR (session_id, call, path) IN replaced_edit"
        " FROM edit WHERE session_id IN () ORDER BY position"
    )
    return [EditRow(*row) for row in sql.select_in(query, among=session_ids)]


def transcript(session: Session) -> tuple[Path | None, str | None]:
    """Its file, and the fingerprint that this had when it was last read to its end."""
    source = Source.select(Source.path, Source.fingerprint).where(Source.id == session.file_id).first()
    if source is None:
        return None, None
    return Path(os.fsdecode(source.path)), source.fingerprint and source.fingerprint.removesuffix(UNCHECKED)


def transcript_stamp(session: Session) -> str:
    """Changes whenever a message of the session or its subagents does."""
    query = "SELECT count(*), total(digest % 1000003) FROM message WHERE session_id IN ()"
    return repr(list(sql.select_in(query, among=sessions.with_subagents(session.id))))


def progress(session: Session) -> tuple[str, bool]:
    """The stamp of the last import of its events, and whether that left nothing waiting."""
    recording = Recording.get_or_none(Recording.session_id == session.id)
    return (recording.stamp, recording.complete) if recording else ("", False)


def save_progress(session: Session, stamp: str, complete: bool) -> None:
    Recording.replace(session_id=session.id, stamp=stamp, complete=complete).execute()


def put(placed: Iterable[tuple[Placement, Change]]) -> None:
    """A row that is there already is updated in place, because revert marks refer to it."""
    by_session: dict[int, list[tuple[Placement, Change]]] = defaultdict(list)
    eraser = Eraser.stored()
    for place, change in placed:
        by_session[place.session_id].append((place, eraser.change(change) if eraser else change))
    attributes = "original_path, kind, fidelity, added, removed"
    columns = f"turn_id, time, recorded, digest, {attributes}, chunk_id, start, size"
    for session_id, members in by_session.items():
        body_writer = bodies.BodyWriter(session_id)
        last = sql.scalar("SELECT max(position) FROM edit WHERE session_id = ?", session_id) or 0
        for position, (place, change) in enumerate(members, start=last + 1):
            key = (session_id, place.call, change.path)
            _note_replaced("(session_id, call, path) = (?, ?, ?)", *key)
            sql.execute(
                f"INSERT INTO edit (session_id, call, path, position, {columns})"
                f" VALUES ({','.join('?' * 16)})"
                f" ON CONFLICT (session_id, call, path) DO UPDATE SET ({columns})"
                f" = ({', '.join('excluded.' + name for name in columns.split(', '))})",
                *(*key, position, place.turn_id, place.time, place.rank, place.digest),
                *(change.original_path, change.kind.value, change.fidelity.value, *line_counts(change)),
                *body_writer.add(bodies.encode(change)),
            )
        body_writer.flush()
        edit_index.put(session_id, [(place.call, change) for place, change in members])


def rerank(ranks: Iterable[tuple[int, int]]) -> None:
    """Takes pairs of a rank and an edit's id."""
    sql.execute_many("UPDATE edit SET recorded = ? WHERE id = ?", ranks)


def remove(row: EditRow, successor: tuple[int, str, str] | None) -> None:
    """`successor` is the session, call and path of the edit that now covers it, and gets its revert marks."""
    if successor and (covering := edits.find(*successor)):
        partial = RevertMark.partial | (covering.call != row.call)
        RevertMark.update(edit_id=covering.id, partial=partial).where(RevertMark.edit_id == row.id).execute()
    _note_replaced("id = ?", row.id)
    Edit.delete_by_id(row.id)


def _note_replaced(condition: str, *values: object) -> None:
    sql.execute(
        "INSERT OR IGNORE INTO replaced_edit"
        f" SELECT session_id, call, path FROM edit WHERE recorded IS NULL AND {condition}",
        *values,
    )


def watch(session_id: int, calls: Collection[str]) -> bool:
    """Note that these commands' changes were recorded. Gives whether that is news."""
    sql.execute_many("INSERT OR IGNORE INTO watched_call VALUES (?, ?)", [(session_id, c) for c in calls])
    query = "SELECT id FROM message WHERE session_id = ? AND uncertain = ? AND key IN ()"
    due = [row[0] for row in sql.select_in(query, session_id, Uncertainty.UNRECORDED_COMMAND, among=calls)]
    if not due:
        return False
    session = Session.get_by_id(session_id)
    SessionWriter(session).put_content([_as_record(session, each) for each in messages.by_ids(due)], ())
    return True


def _as_record(session: Session, message: Message) -> MessageRecord:
    turn = messages.turn_keys([message.turn_id]).get(message.turn_id)
    attributes = (message.role, MessageKind(message.kind))
    return MessageRecord(
        session.source_id, message.key, turn, *attributes, message.parts, message.time, message.child
    )


def set_ends(known: dict[int, bool]) -> bool:
    """Note for each turn whether its end was seen. Gives whether that is news."""
    statements = ("INSERT OR IGNORE INTO unknown_end VALUES (?)", "DELETE FROM unknown_end WHERE turn_id = ?")
    return sum(sql.execute(statements[seen], turn_id).rowcount for turn_id, seen in known.items()) > 0


def unknown_ends(turn_ids: Collection[int]) -> int:
    return int(UnfinishedTurn.select().where(sql.is_in(UnfinishedTurn.turn_id, turn_ids)).count())


def with_recorded_edits(session_ids: Collection[int]) -> list[int]:
    query = Edit.select(Edit.session_id).where(
        Edit.recorded.is_null(False), sql.is_in(Edit.session_id, session_ids)
    )
    return list(query.distinct().scalars())


def restore_order(session_id: int) -> None:
    """Recorded edits go in the order they were seen, which for parallel calls is not the transcript's."""
    query = (
        "SELECT number, recorded, edit.position, coalesce(message.position, 0), edit.id FROM edit"
        " JOIN turn ON turn.id = edit.turn_id"
        " LEFT JOIN message ON message.session_id = edit.session_id AND message.key = call"
        " WHERE edit.session_id = ? ORDER BY number, recorded, edit.position"
    )
    order: list[tuple[int, ...]] = []
    reached: dict[tuple[int, bool], int] = defaultdict(int)
    for number, rank, position, call_position, edit_id in sql.execute(query, session_id):
        # Each kind keeps its own order, and the places of their calls interleave the two.
        kind = (number, rank is None)
        reached[kind] = max(reached[kind], call_position)
        order.append((number, reached[kind], len(order), position, edit_id))
    moved = [(new, row[4]) for new, row in enumerate(sorted(order), start=1) if new != row[3]]
    sql.execute_many("UPDATE edit SET position = ? WHERE id = ?", moved)
