"""Writes turns, messages, edits and usage into one session, changing only what differs."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from msgspec.structs import astuple

from session_browser.domain.changes import Change
from session_browser.domain.messages import (
    SPOKEN,
    Effects,
    MessageKind,
    Part,
    ToolCall,
)
from session_browser.domain.records import EditRecord, MessageRecord, TurnRecord
from session_browser.store import bodies, edit_index, sql, text_index
from session_browser.store.bodies import BodyReader, BodyWriter
from session_browser.store.completeness import lacks_content, lacks_outcome, lost_words
from session_browser.store.erased import Eraser
from session_browser.store.models import Session
from session_browser.store.packing import (
    Content,
    PackedEdit,
    PackedMessage,
    PackedUsage,
    body_digest,
    pack,
    row_digest,
    title_of,
)


def _upsert(table: str, fixed: str, key: str, changing: str) -> str:
    """In place, because revert marks refer to an edit's row, and triggers have to see the change."""
    marks = ", ".join("?" for _ in f"{fixed}, {changing}".split(", "))
    given = ", ".join(f"excluded.{name}" for name in changing.split(", "))
    return (
        f"INSERT INTO {table} ({fixed}, {changing}) VALUES ({marks}) ON CONFLICT ({key}) DO UPDATE SET "
        f"({changing}) = ({given})"
    )


_BODY = "digest, chunk_id, start, size"
_PUT_MESSAGE = _upsert(
    "message",
    "id, position, session_id, key",
    "id",
    f"turn_id, role, kind, time, child, uncertain, mark, {_BODY}",
)
_PUT_EDIT = _upsert(
    "edit",
    "session_id, call, path, position",
    "session_id, call, path",
    f"turn_id, time, original_path, kind, fidelity, added, removed, {_BODY}",
)
_Row = tuple[Any, ...]


def _as_watched(record: MessageRecord) -> MessageRecord:
    parts = [
        msgspec.structs.replace(part, effects=Effects.WATCHED)
        if isinstance(part, ToolCall) and part.effects is Effects.UNRECORDED
        else part
        for part in record.parts
    ]
    return msgspec.structs.replace(record, parts=parts)


def _columns(message: PackedMessage, turn_id: int | None) -> tuple[object, ...]:
    """Its values for `_PUT_MESSAGE` from `key` to `digest`."""
    return (message.key, turn_id, *astuple(message)[2:8], row_digest(message.digest, turn_id))


class SessionWriter:
    """Lives for one write transaction. It updates `session` in memory; the caller saves that."""

    def __init__(self, session: Session, file_id: int | None = None) -> None:
        self.session, self._id = session, session.id
        self.changed = False
        self._file_id = file_id
        self._turn_ids: dict[str, int] = {}
        self._eraser = Eraser.stored()
        self._former_times: set[int | None] = set()  # of replaced messages
        self.lost_words: set[str] = set()  # that messages had before they were replaced

    def put_turn(self, record: TurnRecord) -> int:
        query = (
            "SELECT id, time, started_by, copied, abandoned, vanished, file_id FROM turn"
            " WHERE session_id = ? AND key = ?"
        )
        row = sql.execute(query, self._id, record.key).fetchone()
        given = (record.time, record.started_by, record.copied, record.abandoned)
        stored = row[1:5] if row else (None, None, False, False)
        values = tuple(old if new is None else new for old, new in zip(stored, given, strict=True))
        if row is None:
            self.session.turns += 1
            turn_id = sql.execute(
                "INSERT INTO turn (time, started_by, copied, abandoned, session_id, key, number, file_id,"
                " vanished) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
                *(*values, self._id, record.key, self.session.turns, self._file_id),
            ).lastrowid
        else:
            turn_id = row[0]
            if values != stored:
                update = "UPDATE turn SET time = ?, started_by = ?, copied = ?, abandoned = ? WHERE id = ?"
                sql.execute(update, *values, turn_id)
            self._update_turn_source(turn_id, *row[5:])
        assert turn_id is not None
        if record.identity:
            sql.execute(
                "UPDATE turn SET identity = ?1 WHERE id = ?2 AND identity IS NOT ?1", record.identity, turn_id
            )
        self.changed |= row is None or values != stored
        self._turn_ids[record.key] = turn_id
        return turn_id

    def _update_turn_source(self, turn_id: int, vanished: bool, owner: int | None) -> None:
        """A turn can return to its file, and passes to another that holds it once its own is gone."""
        if self._file_id is None:
            return
        gone = "SELECT missing FROM source WHERE id = ?"
        if vanished if owner == self._file_id else sql.scalar(gone, owner):
            sql.execute("UPDATE turn SET vanished = 0, file_id = ? WHERE id = ?", self._file_id, turn_id)
            self.changed = True

    def ensure_turn(self, record: TurnRecord) -> int:
        """Like `put_turn`, but a turn that exists is left as it is."""
        if record.key not in self._turn_ids:
            query = "SELECT id FROM turn WHERE session_id = ? AND key = ?"
            self._turn_ids[record.key] = sql.scalar(query, self._id, record.key) or self.put_turn(record)
        return self._turn_ids[record.key]

    def turn_id(self, key: str | None) -> int | None:
        """The turn's row id. Naming a turn creates it."""
        if key is None:
            return None
        return self._turn_ids.get(key) or self.put_turn(TurnRecord(self.session.source_id, key))

    def put_content(self, messages: Collection[MessageRecord], edits: Collection[EditRecord]) -> None:
        self._put(self._pack(messages, edits, self._watched_calls()))

    def put_packed(self, content: Content) -> None:
        """It is packed anew if the archive knows something about it that its packer could not."""
        watched = self._watched_calls()
        has_moved = content.edits and content.workspace != self.session.workspace
        if self._eraser or has_moved or (watched and any(each.key in watched for each in content.messages)):
            content = self._pack(*content.records(), watched)
        self._put(content)

    def _pack(
        self, messages: Collection[MessageRecord], edits: Collection[EditRecord], watched: set[str]
    ) -> Content:
        if self._eraser:
            messages = [self._without_erased(record) for record in messages]
            edits = [self._edit_without_erased(record) for record in edits]
        messages = [_as_watched(record) if record.key in watched else record for record in messages]
        return pack(messages, edits, self.session.workspace)

    def _put(self, content: Content) -> None:
        new, stored = content.reader(), BodyReader()
        messages = self._changed_messages(content.messages, new, stored)
        edits = self._changed_edits(self._without_recorded(content.edits), new, stored)
        places = [message.place for message, _ in messages] + [edit.place for edit, _ in edits]
        if len(places) == len(content.messages) + len(content.edits):
            first = bodies.store_chunks(self._id, content.chunks)
            places = [(first + chunk, start, size) for chunk, start, size in places]
        else:
            body_writer = BodyWriter(self._id)
            places = [body_writer.add(new.body(*place)) for place in places]
            body_writer.flush()
        rows = [(*row, *place) for (_, row), place in zip((*messages, *edits), places, strict=True)]
        sql.execute_many(_PUT_MESSAGE, rows[: len(messages)])
        text_index.add(
            [row[0] for _, row in messages],
            ((row[0], m.time, m.kind, new.parts(*m.place)) for m, row in messages),
        )
        sql.execute_many(_PUT_EDIT, rows[len(messages) :])
        edit_index.put_texts(self._id, [(e.call, e.path, e.text) for e, _ in edits if e.text is not None])
        self.changed |= bool(rows)
        if (
            self._former_times & {self.session.created_at, self.session.updated_at}
            and not self.session.native
        ):
            span = "SELECT min(time), max(time) FROM message WHERE session_id = ?"
            self.session.created_at, self.session.updated_at = sql.execute(span, self._id).fetchone()
        if stored.damaged:
            text_index.rebuild()

    def _without_erased(self, record: MessageRecord) -> MessageRecord:
        if not self._eraser.found_in(bodies.encode(record.parts)):
            return record
        return msgspec.structs.replace(record, parts=[self._eraser.part(part) for part in record.parts])

    def _edit_without_erased(self, record: EditRecord) -> EditRecord:
        change = self._eraser.change(record.change)
        return (
            record if change is record.change else msgspec.structs.replace(record, change=change, lines=None)
        )

    def append(self, record: MessageRecord, turn_id: int) -> None:
        """Add a message known to be new to a native session, in half the statements of `put_content`."""
        session, record = self.session, self._without_erased(record) if self._eraser else record
        content = pack([record], (), None)
        (message,), chunk_id = content.messages, bodies.store_chunks(session.id, content.chunks)
        row = (
            self._last_position("message") + 1,
            session.id,
            *_columns(message, turn_id),
            chunk_id,
            *message.place[1:],
        )
        message_id = sql.execute(_PUT_MESSAGE, None, *row).lastrowid
        assert message_id is not None
        text_index.add([message_id], [(message_id, record.time, record.kind, record.parts)])
        session.messages += record.kind in SPOKEN
        if message.title:
            self._set_title(message.title, turn_id)
        self.changed = True

    def _watched_calls(self) -> set[str]:
        """A transcript does not know which of its commands the recorder watched."""
        return {row[0] for row in sql.execute("SELECT call FROM watched_call WHERE session_id = ?", self._id)}

    def _without_recorded(self, edits: list[PackedEdit]) -> list[PackedEdit]:
        """What the recorder saw on disk outranks what a transcript says."""
        query = (
            "SELECT call, path FROM replaced_edit WHERE session_id = ?1"
            " UNION SELECT call, path FROM edit WHERE session_id = ?1 AND recorded IS NOT NULL"
        )
        taken = set(sql.execute(query, self._id)) if edits else ()
        return [each for each in edits if (each.call, each.path) not in taken] if taken else edits

    def _changed_messages(
        self, messages: list[PackedMessage], new: BodyReader, reader: BodyReader
    ) -> list[tuple[PackedMessage, _Row]]:
        """Those to write, each with its row but for the body's place. What they replace is cleared away."""
        session = self.session
        query = (
            "SELECT key, id, position, digest, time, kind, chunk_id, start, size, mark FROM message"
            " WHERE session_id = ? AND key IN ()"
        )
        new_id, position = sql.next_id("message"), self._last_position("message")
        keys = [message.key for message in messages] if position else []
        stored = {row[0]: row[1:] for row in sql.select_in(query, session.id, among=keys)}
        changed, removed, spoken = list[tuple[PackedMessage, _Row]](), [], 0
        for message in messages:
            values = _columns(message, turn_id := self.turn_id(message.turn))
            if (old := stored.get(message.key)) is None:
                position += 1
                identity = (new_id, position)
                new_id += 1
            elif old[2] == values[-1]:
                if old[8] != message.mark:
                    sql.execute("UPDATE message SET mark = ? WHERE id = ?", message.mark, old[0])
                continue
            else:
                parts, former = new.parts(*message.place), reader.parts(*old[5:8])
                if not session.native and lacks_outcome(parts, former):
                    continue
                identity = old[:2]
                removed.append((old[0], old[3], old[4], former))
                bodies.drop_if_alone(old[5], old[7])
                self._retitle(message, turn_id, former)
                self.lost_words |= lost_words(parts, former)
                self._former_times |= {old[3]} - {message.time}
                spoken -= old[4] in SPOKEN
            spoken += message.kind in SPOKEN
            changed.append((message, (*identity, self._id, *values)))
            if message.title:
                self._set_title(message.title, turn_id)
        text_index.remove(removed)
        session.messages += spoken
        if not session.native and (times := [each.time for each, _ in changed if each.time is not None]):
            times += [time for time in (session.created_at, session.updated_at) if time is not None]
            session.created_at, session.updated_at = min(times), max(times)
        return changed

    def _set_title(self, title: str, turn_id: int | None) -> None:
        sql.execute("UPDATE turn SET title = ? WHERE id = ? AND title IS NULL", title, turn_id)
        self.session.first_prompt = self.session.first_prompt or title

    def _retitle(self, message: PackedMessage, turn_id: int | None, former: list[Part]) -> None:
        """Titles that quoted a prompt follow it when it is rewritten."""
        if message.kind == MessageKind.PROMPT and (old := title_of(former)):
            sql.execute("UPDATE turn SET title = ? WHERE id = ? AND title = ?", message.title, turn_id, old)
            if self.session.first_prompt == old:
                self.session.first_prompt = message.title

    def _changed_edits(
        self, edits: list[PackedEdit], new: BodyReader, reader: BodyReader
    ) -> list[tuple[PackedEdit, _Row]]:
        """As `_changed_messages`."""
        if not edits:
            return []
        query = (
            "SELECT call, path, id, turn_id, time, digest, chunk_id, start, size FROM edit"
            " WHERE session_id = ? AND call IN ()"
        )
        calls = {edit.call for edit in edits}
        stored = {row[:2]: row[2:] for row in sql.select_in(query, self._id, among=calls)}
        position, changed = self._last_position("edit"), list[tuple[PackedEdit, _Row]]()
        for edit in edits:
            digest = row_digest(edit.digest, turn_id := self.turn_id(edit.turn))
            if old := stored.get((edit.call, edit.path)):
                if old[3] == digest:
                    continue
                former = reader.change(*old[4:])
                if not self.session.native and lacks_content(new.change(*edit.place), former):
                    if old[1:3] != (turn_id, edit.time):
                        self._move_edit(old[0], edit, turn_id, former)
                    continue
            position += 1
            row = (self._id, edit.call, edit.path, position, turn_id, edit.time, edit.original_path)
            changed.append((edit, (*row, edit.kind, edit.fidelity, *edit.lines, digest)))
        return changed

    def _move_edit(self, edit_id: int, edit: PackedEdit, turn_id: int | None, former: Change) -> None:
        """It keeps its content, and takes the turn and time that it has now."""
        digest = row_digest(body_digest(bodies.encode(former), edit.time), turn_id)
        sql.execute(
            "UPDATE edit SET (turn_id, time, digest) = (?, ?, ?) WHERE id = ?",
            turn_id,
            edit.time,
            digest,
            edit_id,
        )
        edit_index.put(self._id, [(edit.call, former)])
        self.changed = True

    def put_usage(self, usage: Iterable[PackedUsage]) -> None:
        rows = {each.key: (self.turn_id(each.turn), *each.values) for each in usage}
        columns = (
            "key, turn_id, time, model, input, output, cache_read, cache_write, "
            "hour_cache_write, fast, incomplete"
        )
        query = f"SELECT {columns} FROM usage WHERE session_id = ? AND key IN ()"
        has_any = rows and sql.scalar("SELECT 1 FROM usage WHERE session_id = ?", self._id)
        for row in sql.select_in(query, self._id, among=rows if has_any else ()):
            if rows[row[0]] == row[1:]:
                del rows[row[0]]
        sql.execute_many(
            f"REPLACE INTO usage (session_id, {columns}) VALUES ({','.join('?' * 12)})",
            [(self._id, key, *values) for key, values in sorted(rows.items())],
        )
        self.changed |= bool(rows)

    def _last_position(self, table: str) -> int:
        return int(sql.scalar(f"SELECT max(position) FROM {table} WHERE session_id = ?", self._id) or 0)

    def last_turn(self) -> tuple[int, str] | None:
        """Its id and key."""
        query = "SELECT id, key FROM turn WHERE session_id = ? AND number = ?"
        found: tuple[int, str] | None = sql.execute(query, self._id, self.session.turns).fetchone()
        return found
