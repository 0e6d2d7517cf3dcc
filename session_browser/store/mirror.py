"""Keeps imported sessions in step with what their readers yield."""

from typing import Any

from session_browser.domain.export_schema import FORMAT
from session_browser.domain.records import TurnRecord
from session_browser.store import checks, edits, facts, links, sessions, sql
from session_browser.store.erased import Eraser
from session_browser.store.messages import set_order
from session_browser.store.models import Session, Turn
from session_browser.store.packing import PackedBatch
from session_browser.store.writer import SessionWriter


def link_source(session: Session, file_id: int) -> None:
    sql.execute("INSERT OR IGNORE INTO holding (source_id, session_id) VALUES (?, ?)", file_id, session.id)


def write(
    agent: str,
    source_id: str,
    batch: PackedBatch,
    file_id: int,
    *,
    exported: bool = False,
    leads: bool = True,
    is_news: bool = True,
) -> tuple[Session, bool, bool]:
    """Store a batch. Gives the session, whether it is new, and whether anything changed.

    A file that does not lead adds its records without becoming the source of the session or its turns.
    """
    uid = sessions.imported_uid(agent, source_id)
    existing = sessions.by_uid(uid)
    archived = bool(batch.archived)
    session = existing or Session(
        uid=uid,
        agent=agent,
        source_id=source_id,
        archived=archived,
        source_archived=None if exported else archived,
    )
    sql.save(session)
    link_source(session, file_id)
    writer = SessionWriter(session, file_id if leads else None)
    if batch.custom_title and not session.custom_title:
        session.custom_title, writer.changed = Eraser.stored().value(batch.custom_title), True
    if batch.archived is not None and not exported:
        writer.changed |= _follow_archived(session, batch.archived)
    if existing and (workspace := batch.columns.get("workspace")) and workspace != session.workspace:
        edits.rebase(
            session.id,
            session.workspace,
            workspace,
            [(e.call, e.given_paths[0]) for e in batch.content.edits],
        )
    times = [t for t in (session.created_at, session.updated_at, *batch.times) if t is not None]
    span = {"created_at": min(times), "updated_at": max(times)} if times else {}
    titles = {
        name: Eraser.stored().value(text) for name, text in batch.columns.items() if name == "source_title"
    }
    for column, value in (batch.columns | titles | span).items():
        if getattr(session, column) != value:
            setattr(session, column, value)
            writer.changed = True
    for turn in batch.turns:
        _put_turn(writer, turn, vanished=turn.vanished and leads)
    spoken = session.messages
    writer.put_packed(batch.content)
    session.unread |= session.messages > spoken and is_news and not exported and _counts_as_unread(session)
    if exported and leads and batch.created and batch.updated:  # a native session's are not its messages'
        session.created_at, session.updated_at = batch.created, batch.updated
    batch.lost_words = writer.lost_words
    writer.put_usage(batch.usage)
    _put_facts(writer, batch)
    if not exported:
        checks.run(session, batch.content)
    # The session follows the file that last added to it, or any that holds it once its own is gone.
    # An export only stands in until the agent's own file turns up.
    vacant = session.sourceless or (not exported and _is_export(session.file_id))
    if (
        leads
        and (batch.content.messages or batch.turns or session.file_id is None)
        and (writer.changed or vacant)
    ):
        session.file_id, session.sourceless = file_id, False
        writer.changed = True
    if existing is None or writer.changed:
        sql.save(session)
        links.update_links(session)
    if batch.has_transcript:
        links.claim_transcript(source_id, session.id)
    return session, existing is None, writer.changed


def _put_facts(writer: SessionWriter, batch: PackedBatch) -> None:
    session_id = writer.session.id
    for fact in batch.facts.values():
        turn_id = writer.turn_id(fact.turn) or facts.SESSION
        writer.changed |= facts.put_from_source(session_id, fact.name, fact.value, turn_id, own=fact.own)
    for trace in batch.traces.values():
        writer.changed |= facts.put_trace_step(session_id, trace.key, trace.step)


def _counts_as_unread(session: Session) -> bool:
    return not session.is_subagent and (session.updated_at or 0) >= sql.scalar("SELECT time FROM beginning")


def _put_turn(writer: SessionWriter, turn: TurnRecord, *, vanished: bool) -> None:
    if vanished:
        turn_id = writer.ensure_turn(turn)  # putting it would count as its return
        mark = "UPDATE turn SET vanished = 1 WHERE id = ? AND NOT vanished"
        writer.changed |= sql.execute(mark, turn_id).rowcount > 0
    else:
        writer.put_turn(turn)


def _follow_archived(session: Session, archived: bool) -> bool:
    """Follow the source until the user has chosen otherwise. Gives whether the session's flag changed."""
    if session.source_archived == archived:
        return False
    last = archived if session.source_archived is None else bool(session.source_archived)
    session.archived_by_choice = session.archived_by_choice or session.archived != last
    changes = not session.archived_by_choice and session.archived != archived
    session.source_archived = archived
    if changes:
        session.archived = archived
    session.save()
    return changes


def _is_export(file_id: int | None) -> bool:
    return sql.scalar("SELECT 1 FROM source WHERE id = ? AND agent = ?", file_id, FORMAT) is not None


def order_parts(session_id: int) -> bool:
    """A session that goes on in a further file is put in the order of time, whichever was read first."""
    turns = list(Turn.select().where(Turn.session_id == session_id).order_by(Turn.number))
    if len({turn.file_id for turn in turns}) < 2 or not all(turn.time for turn in turns):
        return False
    clocks: dict[int | None, int] = {}  # within one file, the order stays even if its clock went back
    times = {}
    for turn in turns:
        clocks[turn.file_id] = max(clocks.get(turn.file_id, 0), turn.time or 0)
        times[turn.id] = turn.time or 0 if turn.abandoned else clocks[turn.file_id]
    if (ordered := sorted(turns, key=lambda turn: times[turn.id])) == turns:
        return False
    rank = {turn.id: at for at, turn in enumerate(ordered)}

    def in_order(columns: str, table: str) -> list[Any]:
        query = f"SELECT turn_id, {columns} FROM {table} WHERE session_id = ? AND turn_id ORDER BY position"
        return [row[1:] for row in sorted(sql.execute(query, session_id), key=lambda row: rank[row[0]])]

    set_order(
        session_id,
        turns=[turn.key for turn in ordered],
        messages=[key for (key,) in in_order("key", "message")],
        edits=in_order("call, path", "edit"),
    )
    Session.set_by_id(
        session_id, {Session.first_prompt: next(filter(None, (t.title for t in ordered)), None)}
    )
    sessions.announce(session_id)
    return True
