"""Finds damaged text in the archive, and has it read again from its source."""

import random
from collections.abc import Iterable

from session_browser.domain.changes import Change, Fidelity, Kind
from session_browser.domain.errors import ArchiveError
from session_browser.store import bodies, sessions, sql, text_index
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyWriter
from session_browser.store.models import Chunk, Edit, Message, Recording, Session, Source, SourceSession

_SAMPLE_BYTES = 2**21  # checking everything would make every import take as long as a scan


def damaged_chunks(chunk_ids: Iterable[int] | None = None) -> list[int]:
    """Among these, or among all."""
    rows = (
        sql.execute("SELECT id, data FROM chunk")
        if chunk_ids is None
        else sql.select_in("SELECT id, data FROM chunk WHERE id IN ()", among=chunk_ids)
    )
    return [chunk_id for chunk_id, packed in rows if not _is_sound(packed)]


def _is_sound(packed: bytes) -> bool:
    try:
        bodies.decompress(packed)
    except ArchiveError:
        return False
    return True


def _sample() -> list[int]:
    """Another stretch each time, which in a small archive is all of it."""
    found: list[int] = []
    start, size = random.randrange(sql.next_id("chunk")), 0
    for condition in (">= ?", "< ?"):
        for chunk_id, length in sql.execute(
            f"SELECT id, length(data) FROM chunk WHERE id {condition}", start
        ):
            if (size := size + length + 2000) > _SAMPLE_BYTES:  # each also costs a call
                return found
            found.append(chunk_id)
    return found


def sessions_of(chunk_ids: Iterable[int]) -> list[Session]:
    owners = Chunk.select(Chunk.session_id).where(sql.is_in(Chunk.id, chunk_ids))
    return list(Session.select().where(Session.id.in_(owners)))


def mend(archive: Archive, *, look_around: bool) -> list[Session]:
    """Clear away known damage, so that the import that follows restores it. Gives its sessions."""
    noticed = bodies.noticed_damage(archive.path)
    if not (noticed or look_around):
        return []
    with archive.reading():
        found = damaged_chunks({*noticed, *(_sample() if look_around else ())})
        affected = sessions_of(found)
    if found:
        with archive.writing():
            Chunk.delete().where(sql.is_in(Chunk.id, damaged_chunks(found))).execute()
            replace_lost(session.id for session in affected)
    bodies.forget_damage(archive.path)
    return affected


def replace_lost(session_ids: Iterable[int]) -> None:
    """Put a notice in the place of each body whose chunk is gone, until the source is read again."""
    for session_id in session_ids:
        writer = BodyWriter(session_id)
        present = Chunk.select(Chunk.id).where(Chunk.session_id == session_id)
        for message in list(
            Message.select(Message.id).where(
                Message.session_id == session_id, Message.chunk_id.not_in(present)
            )
        ):
            place = writer.add(bodies.encode(bodies.LOST_PARTS))
            Message.update(digest=0, **place._asdict()).where(Message.id == message.id).execute()
        for edit in list(Edit.select().where(Edit.session_id == session_id, Edit.chunk_id.not_in(present))):
            place = writer.add(
                bodies.encode(Change(edit.path, Kind(edit.kind), original_path=edit.original_path))
            )
            Edit.update(digest=0, fidelity=Fidelity.UNKNOWN.value, **place._asdict()).where(
                Edit.id == edit.id
            ).execute()
        writer.flush()
        holders = SourceSession.select(SourceSession.source_id).where(SourceSession.session_id == session_id)
        Source.update(fingerprint=None, cursor=None).where(Source.id.in_(holders)).execute()
        Recording.delete().where(Recording.session_id == session_id).execute()
        sessions.announce(session_id)
    text_index.rebuild()
