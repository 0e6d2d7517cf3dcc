"""Changes stored text in place, and drops what is no longer used from the file's bytes."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from session_browser.diff.net import line_counts
from session_browser.domain.errors import ArchiveError
from session_browser.store import bodies, edit_index, journal, sessions, sql, text_index
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyReader, BodyWriter
from session_browser.store.erased import MARK, Eraser, forms
from session_browser.store.models import (
    Chunk,
    Edit,
    Event,
    FactValue,
    Memory,
    Message,
    OperationFile,
    PermissionRequest,
    PermissionRule,
    RestorePoint,
    Session,
    Source,
    SourceProblem,
    Trace,
    Turn,
)
from session_browser.store.packing import body_digest, row_digest

_TITLES = (Session.source_title, Session.custom_title, Session.first_prompt, Turn.title, Memory.title)
_TEXTS = (
    Memory.user_text,
    Memory.assistant_text,
    SourceProblem.message,
    PermissionRequest.pattern,
    PermissionRule.pattern,
)
_JSON = (FactValue.source, FactValue.own, Trace.step, Event.properties, PermissionRequest.arguments)
_SHORTEST_STUB = 4


@dataclass
class Erasure:
    messages: int = 0
    edits: int = 0  # that lost their exact bytes
    reverts: int = 0  # that can no longer be undone
    others: int = 0  # titles, notes and the like
    sessions: set[int] = field(default_factory=set)


def erase_bodies(session_id: int, eraser: Eraser, result: Erasure) -> None:
    reader, writer = BodyReader(), BodyWriter(session_id)
    holding = {chunk for chunk in _chunks(session_id) if eraser.found_in(bytes(reader.chunk(chunk)))}
    if not holding:
        return
    for row in list(
        Message.select().where(Message.session_id == session_id, sql.is_in(Message.chunk_id, holding))
    ):
        old = reader.parts(row.chunk_id, row.start, row.size)
        if (new := [eraser.part(part) for part in old]) != old:
            text_index.remove([(row.id, row.time, row.kind, old)])
            text_index.add([row.id], [(row.id, row.time, row.kind, new)])
            body = bodies.encode(new)
            row.digest = row_digest(body_digest(body, row.role, row.kind, row.time, row.child), row.turn_id)
            _point(row, writer.add(body))
            result.messages += 1
    for edit in list(Edit.select().where(Edit.session_id == session_id, sql.is_in(Edit.chunk_id, holding))):
        former = reader.change(edit.chunk_id, edit.start, edit.size)
        if (change := eraser.change(former)) is not former:
            edit.fidelity, (edit.added, edit.removed) = change.fidelity.value, line_counts(change)
            _point(edit, writer.add(bodies.encode(change)))
            sql.execute("DELETE FROM edit_text WHERE rowid = ?", edit.id)
            edit_index.put(session_id, [(edit.call, change)])
            result.edits += 1
    writer.flush()
    repack(session_id)
    sessions.refresh_totals(session_id)
    sessions.announce(session_id)
    result.sessions.add(session_id)


def erase_elsewhere(text: str, result: Erasure) -> None:
    """In all that is not a message or an edit."""
    eraser = Eraser(forms(text))
    for column in (*_TITLES, *_TEXTS, *_JSON):
        table, name = column.model._meta.table_name, column.column_name
        query = f"SELECT rowid, {name} FROM {table} WHERE instr(CAST({name} AS TEXT), ?)"
        starts = {
            text[:_SHORTEST_STUB],
            *(form.decode() for form in forms(text) if b"\0" not in form and form.isascii()),
        }
        for rowid, old in {row for start in starts for row in sql.execute(query, start)}:
            if any(column is each for each in _JSON):
                new = eraser.json(old) if isinstance(old, str) else eraser.json(old.decode()).encode()
            else:
                new = _without_stub(eraser.value(old), text)
            if new != old:
                sql.execute(f"UPDATE {table} SET {name} = ? WHERE rowid = ?", new, rowid)
                result.others += 1
                result.sessions.update([rowid] * (column.model is Session))

    def holds(packed: bytes | None) -> bool:
        with suppress(ArchiveError):
            return packed is not None and bool(eraser.found_in(bodies.decompress(packed)))
        return False

    for source_id in [
        row[0] for row in Source.select(Source.id, Source.cursor).tuples().iterator() if holds(row[1])
    ]:
        Source.set_by_id(source_id, {Source.cursor: None})
    points = RestorePoint.select(RestorePoint.id, RestorePoint.state).tuples().iterator()
    result.others += (
        RestorePoint.delete()
        .where(sql.is_in(RestorePoint.id, [row[0] for row in points if holds(row[1])]))
        .execute()
    )
    files = OperationFile.select(OperationFile.operation_id, OperationFile.before, OperationFile.after)
    result.reverts += journal.purge(
        {row[0] for row in files.tuples().iterator() if holds(row[1]) or holds(row[2])}
    )
    for session_id in result.sessions:
        sessions.announce(session_id)


def _without_stub(title: str, text: str) -> str:
    """A title may have been cut off in the middle of the text."""
    for size in range(len(text) - 1, _SHORTEST_STUB - 1, -1) if title.endswith("…") else ():
        if title[:-1].endswith(text[:size]):
            return f"{title[: -1 - size]}{MARK}…"
    return title


def _chunks(session_id: int) -> list[int]:
    return list(Chunk.select(Chunk.id).where(Chunk.session_id == session_id).scalars())


def _point(row: Message | Edit, place: bodies.Slice) -> None:
    row.chunk_id, row.start, row.size = place
    row.save()


def repack(session_id: int) -> None:
    """A body that was replaced stays in its chunk until the others there are moved to a new one."""
    used: dict[int, list[tuple[str, int, int, int]]] = defaultdict(list)
    for table in ("message", "edit"):
        query = f"SELECT chunk_id, id, start, size FROM {table} WHERE session_id = ? ORDER BY position"
        for chunk_id, row_id, start, size in sql.execute(query, session_id):
            used[chunk_id].append((table, row_id, start, size))
    reader, writer = BodyReader(), BodyWriter(session_id)
    for chunk_id, rows in used.items():
        data = reader.chunk(chunk_id)
        for table, row_id, start, size in rows if len(data) > sum(row[3] for row in rows) else ():
            place = writer.add(bytes(data[start : start + size]))
            sql.execute(
                f"UPDATE {table} SET (chunk_id, start, size) = (?, ?, ?) WHERE id = ?", *place, row_id
            )
    writer.flush()
    bodies.drop_unused(session_id)


def erase_scrubbed(session_id: int, words: Collection[str]) -> None:
    """These words have left the transcript. Edits may still have them, from backups or snapshots."""
    gone = set(words)
    reader = BodyReader()
    query = "SELECT chunk_id, start, size FROM message WHERE session_id = ? ORDER BY position"
    for place in sql.execute(query, session_id).fetchall() if gone else ():
        body = bytes(reader.chunk(place[0])[place[1] : place[1] + place[2]])
        gone = {word for word in gone if word.encode() not in body}
    erase_bodies(session_id, Eraser(word.encode() for word in gone), Erasure())
    repack(session_id)


def purge(archive: Archive) -> None:
    """After a deletion: take its text out of the word index, the log, and the copies kept from upgrades."""
    unfinished = True
    while unfinished:
        with archive.writing():
            unfinished = text_index.purge_step()
    archive.empty_log()
    for copy in archive.copies("schema"):
        with suppress(OSError):
            copy.unlink()
