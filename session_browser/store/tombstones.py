"""Keeps deleted sessions out of later imports, and knows which sources still hold them."""

import os
from collections.abc import Collection

from session_browser.store import sessions, sql
from session_browser.store.models import Session, Source, SourceSession, SourceTombstone, Tombstone


def is_deleted(uid: str) -> bool:
    return sql.scalar("SELECT 1 FROM tombstone WHERE uid = ?", uid) is not None


def should_skip(agent: str, source_id: str, subagent_of: str | None, file_id: int) -> bool:
    """Whether the session, or the one that it is a new subagent of, was deleted. Notes the file if so."""
    uid = sessions.imported_uid(agent, source_id)
    if not is_deleted(uid):
        inherits = subagent_of and is_deleted(sessions.imported_uid(agent, subagent_of))
        if not inherits or sessions.by_uid(uid) is not None:
            return False
        Tombstone.create(uid=uid, file_id=file_id)
    SourceTombstone.insert(source_id=file_id, uid=uid).on_conflict_ignore().execute()
    return True


def in_sources(file_ids: Collection[int]) -> set[str]:
    """The ids of the deleted sessions in these sources."""
    query = "SELECT uid FROM withheld WHERE source_id IN ()"
    return {uid for (uid,) in sql.select_in(query, among=file_ids)}


def restore(file_ids: Collection[int]) -> set[str]:
    """Let the next import bring back the deleted sessions of these sources. Gives their ids."""
    uids = in_sources(file_ids)
    # A copy or a further part holds the same sessions, and has to be read again too.
    holders = SourceTombstone.select(SourceTombstone.source_id).where(sql.is_in(SourceTombstone.uid, uids))
    Source.update(fingerprint=None).where(Source.id.in_(holders)).execute()
    in_files = sql.is_in(Tombstone.file_id, file_ids)
    main_files = Tombstone.select(Tombstone.file_id).where(in_files)
    Source.update(fingerprint=None, cursor=None).where(Source.id.in_(main_files)).execute()
    Tombstone.delete().where(in_files | sql.is_in(Tombstone.uid, uids)).execute()
    return uids


def add(session: Session) -> None:
    Tombstone.replace(uid=session.uid, file_id=session.file_id).execute()
    for link in list(SourceSession.select().where(SourceSession.session_id == session.id)):
        Source.set_by_id(
            link.source_id, {Source.cursor: None}
        )  # a reader's saved state can quote the session
        SourceTombstone.create(source_id=link.source_id, uid=session.uid)


def source_names() -> set[str]:
    """Of the sources that hold a deleted session."""
    return {
        os.fsdecode(name)
        for (name,) in sql.execute("SELECT path FROM source JOIN withheld ON source_id = source.id")
    }
