"""Takes in a session from one of our own exports, which is a snapshot and may be out of date."""

from session_browser.domain.export_schema import FORMAT, PARTIAL
from session_browser.domain.records import NATIVE
from session_browser.store import facts, messages, mirror, sessions
from session_browser.store.models import Session, Source, SourceSession
from session_browser.store.packing import PackedBatch


def original_of(agent: str, source_id: str, batch: PackedBatch) -> Session | None:
    """The native session that was exported, if it lives here. Callers choose ids, so the time must fit."""
    session = sessions.by_uid(source_id) if agent == NATIVE else None
    return session if session and session.native and batch.created in (None, session.created_at) else None


def write(agent: str, source_id: str, batch: PackedBatch, file_id: int) -> tuple[Session, bool, bool]:
    """As `mirror.write`. Of an export that is no newer, only what its user set is taken."""
    stored = sessions.by_uid(sessions.imported_uid(agent, source_id))
    if stored is None:
        return mirror.write(agent, source_id, batch, file_id, exported=True)
    if _is_partial(batch):
        mirror.link_source(stored, file_id)
        return stored, False, False
    if is_partial(stored):
        facts.put_from_source(stored.id, PARTIAL, None, own=False)
        return mirror.write(agent, source_id, batch, file_id, exported=True)
    times = [message.time for message in batch.content.messages if message.time is not None]
    ahead = max(batch.times or times, default=0) - (stored.updated_at or 0)
    from_agent = _is_from_agent(stored)
    if ahead > 0 or (ahead == 0 and not from_agent):
        return mirror.write(agent, source_id, batch, file_id, exported=True, leads=not from_agent)
    mirror.link_source(stored, file_id)
    return stored, False, _take_user_values(stored, batch)


def is_authoritative(session: Session, batch: PackedBatch, file_id: int) -> bool:
    """After `write`: whether the export has the last word on which turns there are, and on their order."""
    if _is_partial(batch):
        return False
    current = batch.updated is None or batch.updated == session.updated_at
    return current and session.file_id == file_id and not _is_from_agent(session)


def is_partial(session: Session) -> bool:
    """Whether all we have of it is a masked or shortened copy."""
    return bool(facts.get(session.id, PARTIAL)) and not _is_from_agent(session)


def _is_partial(batch: PackedBatch) -> bool:
    return (None, PARTIAL, False) in batch.facts


def _is_from_agent(session: Session) -> bool:
    holders = Source.select().join(SourceSession, on=SourceSession.source_id == Source.id)
    return bool(holders.where(SourceSession.session_id == session.id, Source.agent != FORMAT).exists())


def _take_user_values(session: Session, batch: PackedBatch) -> bool:
    changed = bool(batch.custom_title and not session.custom_title)
    if changed:
        session.custom_title = batch.custom_title
        session.save()
    turn_ids = {None: facts.SESSION} | {turn.key: turn.id for turn in messages.turns(session)}
    for fact in batch.facts.values():
        if fact.own and fact.turn in turn_ids:
            changed |= facts.put_from_source(session.id, fact.name, fact.value, turn_ids[fact.turn], own=True)
    if changed:
        sessions.announce(session.id)
    return changed
