"""The SQL behind search: the messages and edits that match the word index and a filter."""

import json
from typing import Any, NamedTuple

from session_browser.domain.text import valid
from session_browser.store import edit_index, sql, text_index
from session_browser.store.bodies import BodyReader
from session_browser.store.text_index import ID_MASK, row_key

_MADE_AN_EDIT = "EXISTS (SELECT 1 FROM edit WHERE session_id = r.session_id AND call = r.key)"


class Row(NamedTuple):
    """A message or an edit that may be a hit."""

    is_edit: bool
    id: int
    session: str
    turn: int | None
    kind: str
    time: int | None
    call: str
    chunk_id: int
    start: int
    size: int

    def text(self, reader: BodyReader) -> str:
        if self.is_edit:
            return edit_index.text_of(reader.change(*self[-3:]))
        return "\n".join(map(text_index.text_of, reader.parts(*self[-3:])))


class RowFilter(NamedTuple):
    since: int | None = None
    until: int | None = None
    kind: str | None = None
    file: str | None = None
    session_ids: list[int] | None = None


class _Rows:
    """The messages or edits that meet a filter. In SQL, a row is `r` and its session `s`."""

    def __init__(self, wanted: RowFilter, *, edits: bool) -> None:
        self._edits = edits
        self._kind = "'edit'" if edits else f"iif(r.kind = 'tool' AND {_MADE_AN_EDIT}, 'edit', r.kind)"
        changed = "instr(lower(path || ' ' || coalesce(original_path, '')), lower(?))"
        asked = (
            (
                "s.id IN (SELECT value FROM json_each(?))",
                None if wanted.session_ids is None else json.dumps(wanted.session_ids),
            ),
            ("r.time >= ?", wanted.since),
            ("r.time < ?", wanted.until),
            (f"{self._kind} = ?", wanted.kind),
            (
                changed if edits else f"r.turn_id IN (SELECT turn_id FROM edit WHERE {changed})",
                wanted.file and wanted.file.replace("\\", "/"),
            ),
        )
        given = [(text, value) for text, value in asked if value is not None and value != ""]
        self._values = [valid(value) if isinstance(value, str) else value for _, value in given]
        # A linked transcript repeats its parent, and a result its call.
        always = ["(s.relation IS NOT 'transcript' OR s.parent_id IS NULL)", "r.kind != 'result'"]
        self._conditions = " AND ".join(always + [text for text, _ in given])

    def select(self, source: str, condition: str, *values: object, order: str = "") -> list[Row]:
        """`source` names `r`, and `values` are those of `condition` and `order`."""
        statement = (
            f"SELECT {int(self._edits)}, r.id, s.uid, (SELECT number FROM turn WHERE id = r.turn_id),"
            f" {self._kind}, r.time, r.{'call' if self._edits else 'key'}, r.chunk_id, r.start, r.size"
            f" FROM {source} CROSS JOIN session AS s ON s.id = r.session_id"
            f" WHERE {self._conditions} AND {condition} {order}"
        )
        rows: list[Any] = sql.execute(statement, *self._values, *values).fetchall()
        return [Row(*row) for row in rows]


def matching(expression: str, wanted: RowFilter, limit: int) -> list[Row]:
    """The newest messages and the newest edits that match a full-text expression."""
    span = row_key(0, wanted.since), row_key(ID_MASK, wanted.until or 2**62)
    return _Rows(wanted, edits=False).select(
        f"message_text AS found CROSS JOIN message AS r ON r.id = found.rowid & {ID_MASK}",
        "found.text MATCH ? AND found.rowid BETWEEN ? AND ?",
        *(expression, *span, limit),
        order="ORDER BY found.rowid DESC LIMIT ?",
    ) + _Rows(wanted, edits=True).select(
        "edit_text AS found CROSS JOIN edit AS r ON r.id = found.rowid",
        "found.text MATCH ?",
        *(expression, limit),
        order="ORDER BY r.time DESC LIMIT ?",
    )


def newest_edits(wanted: RowFilter, limit: int) -> list[Row]:
    return _Rows(wanted, edits=True).select("edit AS r", "1", limit, order="ORDER BY r.time DESC LIMIT ?")


def of_session(session_id: int, wanted: RowFilter) -> list[Row]:
    """Its messages, and those of its edits that no message spells out."""
    indexed = "r.session_id = ? AND EXISTS (SELECT 1 FROM edit_text WHERE rowid = r.id)"
    messages = _Rows(wanted, edits=False).select("message AS r", "r.session_id = ?", session_id)
    return messages + _Rows(wanted, edits=True).select("edit AS r", indexed, session_id)


def message_bodies(session_id: int) -> list[tuple[int, int, int, int]]:
    """Each message's id, and the chunk, start and size of its body."""
    query = "SELECT id, chunk_id, start, size FROM message WHERE session_id = ? ORDER BY position"
    return sql.execute(query, session_id).fetchall()
