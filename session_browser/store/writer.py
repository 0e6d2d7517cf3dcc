"""Writes turns, messages, edits and usage into one session, changing only what differs."""

from collections.abc import Collection
from enum import IntEnum

import msgspec

from session_browser.diff.net import line_counts
from session_browser.domain import paths
from session_browser.domain.changes import Change
from session_browser.domain.messages import (
    SPOKEN,
    Action,
    Effects,
    MessageKind,
    Part,
    ToolCall,
    mark_of,
    plain_text,
)
from session_browser.domain.records import EditRecord, MessageRecord, TurnRecord, UsageRecord
from session_browser.domain.text import one_line
from session_browser.store import bodies, edit_index, sql, text_index
from session_browser.store.completeness import lacks_content, lacks_outcome, lost_words
from session_browser.store.erased import Eraser
from session_browser.store.models import Session

_MESSAGE_COLUMNS = (
    "id, position, session_id, turn_id, key, role, kind, time, child, uncertain, mark, digest,"
    " chunk_id, start, size"
)
_INTO_MESSAGE = f"INTO message ({_MESSAGE_COLUMNS}) VALUES ({','.join('?' * 15)})"


class Uncertainty(IntEnum):
    """What a message leaves open about the files, kept in its row so that a revert need not load bodies."""

    NONE = 0
    WATCHED_COMMAND = 1
    UNRECORDED_COMMAND = 2
    UNFINISHED_EDIT = 3


def _uncertainty(part: Part) -> Uncertainty:
    if not isinstance(part, ToolCall):
        return Uncertainty.NONE
    if part.action is Action.EDIT and not part.finished:
        return Uncertainty.UNFINISHED_EDIT
    if part.effects is Effects.UNRECORDED:
        return Uncertainty.UNRECORDED_COMMAND
    return Uncertainty.WATCHED_COMMAND if part.effects is Effects.WATCHED else Uncertainty.NONE


def _as_watched(record: MessageRecord) -> MessageRecord:
    parts = [
        msgspec.structs.replace(part, effects=Effects.WATCHED)
        if isinstance(part, ToolCall) and part.effects is Effects.UNRECORDED
        else part
        for part in record.parts
    ]
    return msgspec.structs.replace(record, parts=parts)


def _encode_edit(change: Change, turn_id: int | None, time: int | None) -> tuple[bytes, int]:
    body = bodies.encode(change)
    return body, bodies.digest(body + repr((turn_id, time)).encode())


def _encode_message(record: MessageRecord, turn_id: int | None) -> tuple[bytes, int, tuple[object, ...]]:
    """Its body, its digest, and its values for `_MESSAGE_COLUMNS` from `turn_id` to `digest`."""
    body, fields = bodies.encode(record.parts), (record.role, record.kind.value, record.time, record.child)
    digest = bodies.digest(body + repr((turn_id, fields)).encode())
    uncertain = max(map(_uncertainty, record.parts), default=Uncertainty.NONE).value
    return (
        body,
        digest,
        (
            turn_id,
            record.key,
            *fields,
            uncertain,
            int(record.mark or mark_of(record.kind, record.parts)),
            digest,
        ),
    )


def usage_key(key: str | int) -> int:
    return key if isinstance(key, int) else bodies.digest(key.encode())


class SessionWriter:
    """Lives for one write transaction. It updates `session` in memory; the caller saves that."""

    def __init__(self, session: Session, file_id: int | None = None) -> None:
        self.session = session
        self.changed = False
        self._file_id = file_id
        self._turn_ids: dict[str, int] = {}
        self._eraser, self._met_damage = Eraser.stored(), False
        self.lost_words: set[str] = set()  # that messages had before they were replaced

    def put_turn(self, record: TurnRecord) -> int:
        query = (
            "SELECT id, time, started_by, copied, abandoned, vanished, file_id FROM turn"
            " WHERE session_id = ? AND key = ?"
        )
        row = sql.execute(query, self.session.id, record.key).fetchone()
        given = (record.time, record.started_by, record.copied, record.abandoned)
        stored = row[1:5] if row else (None, None, False, False)
        values = tuple(old if new is None else new for old, new in zip(stored, given, strict=True))
        if row is None:
            self.session.turns += 1
            turn_id = sql.execute(
                "INSERT INTO turn (time, started_by, copied, abandoned, session_id, key, number, file_id,"
                " vanished) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
                *(*values, self.session.id, record.key, self.session.turns, self._file_id),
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
            self._turn_ids[record.key] = sql.scalar(query, self.session.id, record.key) or self.put_turn(
                record
            )
        return self._turn_ids[record.key]

    def turn_id(self, key: str | None) -> int | None:
        """The turn's row id. Naming a turn creates it."""
        if key is None:
            return None
        return self._turn_ids.get(key) or self.put_turn(TurnRecord(self.session.source_id, key))

    def put_content(self, messages: Collection[MessageRecord], edits: Collection[EditRecord]) -> None:
        """Store both kinds together, since an edit repeats its call's text and so packs into little."""
        if self._eraser:
            messages = [self._without_erased(record) for record in messages]
            edits = [self._edit_without_erased(record) for record in edits]
        body_writer = bodies.BodyWriter(self.session.id)
        self._put_messages(self._with_watched(messages), body_writer)
        stored = self._put_edits(self._without_recorded(edits), body_writer)
        edit_index.put_unless_in_call(self.session.id, stored, messages)
        body_writer.flush()
        if self._met_damage:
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
        body, _, values = _encode_message(record, turn_id)
        row = (self._last_position("message") + 1, session.id, *values, *bodies.store_alone(session.id, body))
        message_id = sql.execute(f"INSERT {_INTO_MESSAGE}", None, *row).lastrowid
        assert message_id is not None
        text_index.update([], [(message_id, record.time, record.kind, record.parts)])
        session.messages += record.kind in SPOKEN
        self._update_listing(record, turn_id)
        self.changed = True

    def _with_watched(self, records: Collection[MessageRecord]) -> Collection[MessageRecord]:
        """A transcript does not know which of its commands the recorder watched."""
        query = "SELECT call FROM watched_call WHERE session_id = ?"
        watched = {row[0] for row in sql.execute(query, self.session.id)}
        return [_as_watched(r) if r.key in watched else r for r in records] if watched else records

    def _without_recorded(self, records: Collection[EditRecord]) -> Collection[EditRecord]:
        """What the recorder saw on disk outranks what a transcript says."""
        query = (
            "SELECT call, path FROM replaced_edit WHERE session_id = ?1"
            " UNION SELECT call, path FROM edit WHERE session_id = ?1 AND recorded IS NOT NULL"
        )
        if not records or not (taken := set(sql.execute(query, self.session.id))):
            return records
        workspace = self.session.workspace
        return [r for r in records if (r.call, paths.relative(r.change.path, workspace)) not in taken]

    def _put_messages(self, records: Collection[MessageRecord], body_writer: bodies.BodyWriter) -> None:
        session, reader = self.session, bodies.BodyReader()
        query = (
            "SELECT key, id, position, digest, time, kind, chunk_id, start, size, mark FROM message"
            " WHERE session_id = ? AND key IN ()"
        )
        new_id, position = sql.next_id("message"), self._last_position("message")
        keys = [record.key for record in records] if position else []
        stored = {row[0]: row[1:] for row in sql.select_in(query, session.id, among=keys)}
        rows, removed, added, former_times = [], [], [], set()
        for record in records:
            body, digest, values = _encode_message(record, turn_id := self.turn_id(record.turn))
            if (old := stored.get(record.key)) is None:
                position += 1
                identity = (new_id, position)
                new_id += 1
            elif old[2] == digest:
                if old[8] != values[-2]:
                    sql.execute("UPDATE message SET mark = ? WHERE id = ?", values[-2], old[0])
                continue
            elif self._is_less_complete(record, former := reader.parts(*old[5:8])):
                continue
            else:
                identity = old[:2]
                removed.append((old[0], old[3], old[4], former))
                bodies.drop_if_alone(old[5], old[7])
                self._retitle(record, turn_id, former)
                self.lost_words |= lost_words(record.parts, former)
                former_times |= {old[3]} - {record.time}
            session.messages += (record.kind in SPOKEN) - (old is not None and old[4] in SPOKEN)
            rows.append((*identity, session.id, *values, *body_writer.add(body)))
            added.append((identity[0], record.time, record.kind, record.parts))
            self._update_listing(record, turn_id)
        sql.execute_many(f"REPLACE {_INTO_MESSAGE}", rows)
        text_index.update(removed, added)
        if not session.native and former_times & {session.created_at, session.updated_at}:
            span = "SELECT min(time), max(time) FROM message WHERE session_id = ?"
            session.created_at, session.updated_at = sql.execute(span, session.id).fetchone()
        self.changed |= bool(rows)
        self._met_damage |= bool(reader.damaged)

    def _is_less_complete(self, record: MessageRecord, stored: list[Part]) -> bool:
        return not self.session.native and lacks_outcome(record.parts, stored)

    def _update_listing(self, record: MessageRecord, turn_id: int | None) -> None:
        """Keep what lists show up to date."""
        session = self.session
        if (time := record.time) is not None and not session.native:
            if session.created_at is None or time < session.created_at:
                session.created_at = time
            if session.updated_at is None or time > session.updated_at:
                session.updated_at = time
        if record.kind is MessageKind.PROMPT and (title := one_line(plain_text(record.parts))):
            sql.execute("UPDATE turn SET title = ? WHERE id = ? AND title IS NULL", title, turn_id)
            session.first_prompt = session.first_prompt or title

    def _retitle(self, record: MessageRecord, turn_id: int | None, former: list[Part]) -> None:
        """Titles that quoted a prompt follow it when it is rewritten."""
        if record.kind is MessageKind.PROMPT:
            old, new = one_line(plain_text(former)), one_line(plain_text(record.parts)) or None
            sql.execute("UPDATE turn SET title = ? WHERE id = ? AND title = ?", new, turn_id, old)
            if self.session.first_prompt == old:
                self.session.first_prompt = new

    def _put_edits(
        self, records: Collection[EditRecord], body_writer: bodies.BodyWriter
    ) -> list[tuple[str, Change]]:
        """Gives those that were new or different, each with its call."""
        if not records:
            return []
        session, reader = self.session, bodies.BodyReader()
        query = (
            "SELECT call, path, digest, chunk_id, start, size FROM edit WHERE session_id = ? AND call IN ()"
        )
        calls = {record.call for record in records}
        stored = {row[:2]: row[2:] for row in sql.select_in(query, session.id, among=calls)}
        position, rows, written = self._last_position("edit"), [], []
        for record in records:
            change = msgspec.structs.replace(
                record.change,
                path=paths.relative(record.change.path, session.workspace),
                original_path=(old := record.change.original_path) and paths.relative(old, session.workspace),
            )
            turn_id, counts = self.turn_id(record.turn), record.lines
            body, digest = _encode_edit(change, turn_id, record.time)
            stored_digest, *where = stored.get((record.call, change.path), (None,))
            if where and stored_digest != digest:
                former = reader.change(*where)
                if not session.native and lacks_content(change, former):
                    change, counts = former, None
                    body, digest = _encode_edit(change, turn_id, record.time)
            if stored_digest != digest:
                position += 1
                written.append((record.call, change))
                identity = (session.id, record.call, change.path, position, turn_id, record.time)
                attributes = (change.original_path, change.kind.value, change.fidelity.value)
                rows.append(
                    (*identity, *attributes, *(counts or line_counts(change)), digest, *body_writer.add(body))
                )
        # Updated in place, because revert marks refer to the row.
        mutable = (
            "turn_id, time, original_path, kind, fidelity, added, removed, digest, chunk_id, start, size"
        )
        sql.execute_many(
            f"INSERT INTO edit (session_id, call, path, position, {mutable}) VALUES ({','.join('?' * 15)})"
            f" ON CONFLICT (session_id, call, path) DO UPDATE SET ({mutable})"
            f" = ({', '.join('excluded.' + name for name in mutable.split(', '))})",
            rows,
        )
        self.changed |= bool(rows)
        return written

    def put_usage(self, records: Collection[UsageRecord]) -> None:
        rows = {
            usage_key(record.key): (
                *(self.turn_id(record.turn), record.time, record.model),
                *msgspec.structs.astuple(record.tokens),
                *(min(record.hour_cache_write, record.tokens.cache_write), record.fast, record.incomplete),
            )
            for record in records
        }
        columns = (
            "key, turn_id, time, model, input, output, cache_read, cache_write, "
            "hour_cache_write, fast, incomplete"
        )
        query = f"SELECT {columns} FROM usage WHERE session_id = ? AND key IN ()"
        for row in sql.select_in(query, self.session.id, among=rows):
            if rows[row[0]] == row[1:]:
                del rows[row[0]]
        sql.execute_many(
            f"REPLACE INTO usage (session_id, {columns}) VALUES ({','.join('?' * 12)})",
            [(self.session.id, key, *values) for key, values in rows.items()],
        )
        self.changed |= bool(rows)

    def _last_position(self, table: str) -> int:
        return int(
            sql.scalar(f"SELECT max(position) FROM {table} WHERE session_id = ?", self.session.id) or 0
        )

    def last_turn(self) -> tuple[int, str] | None:
        """Its id and key."""
        query = "SELECT id, key FROM turn WHERE session_id = ? AND number = ?"
        found: tuple[int, str] | None = sql.execute(query, self.session.id, self.session.turns).fetchone()
        return found
