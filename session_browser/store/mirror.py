"""Keeps imported sessions in step with what their readers yield."""

from collections.abc import Collection, Sequence

from session_browser.domain import paths
from session_browser.domain.export_schema import FORMAT
from session_browser.domain.messages import MessageKind
from session_browser.domain.records import Batch, TurnRecord
from session_browser.store import edits, facts, links, sessions, sql
from session_browser.store.erased import Eraser
from session_browser.store.messages import set_order
from session_browser.store.models import Message, Session, SourceSession, Turn
from session_browser.store.writer import SessionWriter


def link_source(session: Session, file_id: int) -> None:
    sql.execute("INSERT OR IGNORE INTO holding (source_id, session_id) VALUES (?, ?)", file_id, session.id)


def write(
    agent: str, source_id: str, batch: Batch, file_id: int, *, exported: bool = False, leads: bool = True
) -> tuple[Session, bool, bool]:
    """Store a batch. Gives the session, whether it is new, and whether anything changed.

    A file that does not lead adds its records without becoming the source of the session or its turns.
    """
    uid = sessions.imported_uid(agent, source_id)
    existing = sessions.by_uid(uid)
    archived = bool(batch.archived)
    session = existing or Session.create(
        uid=uid,
        agent=agent,
        source_id=source_id,
        archived=archived,
        source_archived=None if exported else archived,
    )
    link_source(session, file_id)
    writer = SessionWriter(session, file_id if leads else None)
    if batch.custom_title and not session.custom_title:
        session.custom_title, writer.changed = Eraser.stored().value(batch.custom_title), True
    if batch.archived is not None and not exported:
        writer.changed |= _follow_archived(session, batch.archived)
    if existing and (workspace := batch.columns.get("workspace")) and workspace != session.workspace:
        edits.rebase(session.id, session.workspace, workspace, batch.edits.values())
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
    writer.put_content(batch.messages.values(), batch.edits.values())
    session.unread |= session.messages > spoken and not exported and _counts_as_unread(session)
    if exported and leads and batch.created and batch.updated:  # a native session's are not its messages'
        session.created_at, session.updated_at = batch.created, batch.updated
    batch.lost_words = writer.lost_words
    writer.put_usage(batch.usage.values())
    for fact in batch.facts.values():
        turn_id = writer.turn_id(fact.turn) or facts.SESSION
        writer.changed |= facts.put_from_source(session.id, fact.name, fact.value, turn_id, own=fact.own)
    for trace in batch.traces.values():
        writer.changed |= facts.put_trace_step(session.id, trace.key, trace.step)
    # The session follows the file that last added to it, or any that holds it once its own is gone.
    # An export only stands in until the agent's own file turns up.
    vacant = session.sourceless or (not exported and _is_export(session.file_id))
    if leads and (batch.messages or batch.turns or session.file_id is None) and (writer.changed or vacant):
        session.file_id, session.sourceless = file_id, False
        writer.changed = True
    if existing is None or writer.changed:
        session.save()
        links.update_links(session)
    return session, existing is None, writer.changed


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


def reconcile(
    session_id: int,
    file_id: int,
    turns: Sequence[str],
    messages: Sequence[str],
    edits: Sequence[tuple[str, str]] = (),
) -> bool:
    """After a file was read again from its start: mark the turns it lost, and take on its order."""
    present, changed = set(turns), False
    query = "SELECT id, key, vanished FROM turn WHERE session_id = ? AND file_id = ?"
    for turn_id, key, vanished in sql.execute(query, session_id, file_id).fetchall():
        if vanished != (key not in present):
            sql.execute("UPDATE turn SET vanished = ? WHERE id = ?", not vanished, turn_id)
            changed = True
    workspace = sql.scalar("SELECT workspace FROM session WHERE id = ?", session_id)
    edit_keys = dict.fromkeys((call, paths.relative(path, workspace)) for call, path in edits)
    changed |= set_order(session_id, turns=turns, messages=messages, edits=edit_keys)
    if changed:
        sessions.announce(session_id)
    return changed


def stale_messages(
    session_id: int, file_id: int, keys: Collection[str], turn_keys: Collection[str], *, is_log: bool
) -> list[Message]:
    """Those that were taken out of the middle of a turn. A file that lost its end may just be half written.

    A store prunes its rows by itself, so there only raw records count, whose keys change with their text.
    """
    if SourceSession.select().where(SourceSession.session_id == session_id).count() > 1:
        return []
    own = Turn.select(Turn.id, Turn.key).where(Turn.session_id == session_id, Turn.file_id == file_id)
    turns = {turn_id for turn_id, key in sql.tuples(own) if key in turn_keys}
    columns = (Message.id, Message.key, Message.turn_id, Message.kind)
    stored = list(Message.select(*columns).where(Message.session_id == session_id).order_by(Message.position))
    last = max((at for at, message in enumerate(stored) if message.key in keys), default=0)
    missing = (
        each
        for each in stored[:last]
        if each.key not in keys and (each.turn_id is None or each.turn_id in turns)
    )
    return [each for each in missing if is_log or each.kind == MessageKind.UNRECOGNISED]
