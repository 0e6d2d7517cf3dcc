"""The SQL behind search: the messages and edits that match the word index and a filter."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from session_browser.domain.annotations import Fact
from session_browser.domain.text import valid
from session_browser.store import edit_index, facts, sql, text_index
from session_browser.store.bodies import BodyReader
from session_browser.store.text_index import ID_MASK, row_key

_MADE_AN_EDIT = "EXISTS (SELECT 1 FROM edit WHERE session_id = r.session_id AND call = r.key)"
_MESSAGES = f"message_text AS found CROSS JOIN message AS r ON r.id = found.rowid & {ID_MASK}"
_EDITS = "edit_text AS found CROSS JOIN edit AS r ON r.id = found.rowid"
_IN_SPAN = "found.text MATCH ? AND found.rowid BETWEEN ? AND ?"
_NOT_A_COPY = "(s.parent_id IS NULL OR NOT EXISTS (SELECT 1 FROM turn WHERE id = r.turn_id AND copied))"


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

    def places(self, source: str, rest: str, *values: object) -> list["Place"]:
        """`rest` is a further condition, with any order and limit."""
        changed = "SELECT group_concat(path, ' ') FROM edit WHERE session_id = r.session_id AND call = r.key"
        columns = (
            "-r.id AS a, r.session_id AS b, 'tool' AS c, r.path AS d"
            if self._edits
            else f"r.id AS a, r.session_id AS b, r.kind AS c, iif(r.kind = 'tool', ({changed}), NULL) AS d"
        )
        joined = f"{source} CROSS JOIN session AS s ON s.id = r.session_id"
        query = f"(SELECT {columns} FROM {joined} WHERE {self._conditions} AND {rest})"
        return sql.decoded(Place, "a, b, c, d", query, *self._values, *values)


def _key_span(is_said: bool, since: int | None, until: int | None) -> tuple[int, int]:
    return row_key(is_said, since, 0), row_key(is_said, until or 2**62, ID_MASK)


def matching(expression: str, wanted: RowFilter, limit: int) -> list[Row]:
    """The newest prompts and replies, the newest other messages and the newest edits, that match a full-text
    expression.
    """
    messages, order = _Rows(wanted, edits=False), "ORDER BY found.rowid DESC LIMIT ?"
    spans = (_key_span(is_said, wanted.since, wanted.until) for is_said in (True, False))
    found = [
        row
        for span in spans
        for row in messages.select(_MESSAGES, _IN_SPAN, expression, *span, limit, order=order)
    ]
    return found + _Rows(wanted, edits=True).select(
        _EDITS, "found.text MATCH ?", expression, limit, order="ORDER BY r.time DESC LIMIT ?"
    )


class Place(Struct, array_like=True, gc=False):
    """A message or an edit that has a word."""

    id: int  # negative for an edit
    session_id: int
    kind: str
    paths: str | None  # that it changed


def places(expression: str, wanted: RowFilter, limit: int) -> list[Place]:
    """Prompts and replies come first, and then the newest.

    What a fork copied is left to its original.
    """
    rest = f"found.text MATCH ? AND {_NOT_A_COPY} ORDER BY found.rowid DESC LIMIT ?"
    edits = _Rows(wanted, edits=True).places(_EDITS, rest, expression, limit // 4)
    return _Rows(wanted, edits=False).places(_MESSAGES, rest, expression, limit) + edits


def places_in(expression: str, wanted: RowFilter, session: "Listed", limit: int) -> list[Place]:
    """Some of one session's, without reading all that a common word has elsewhere."""
    rows, rest = _Rows(wanted, edits=False), f"{_IN_SPAN} AND r.session_id = ? AND {_NOT_A_COPY} LIMIT ?"
    since, until = (None, None) if session.native else (session.created_at, session.updated_at)
    tried = (
        rows.places(_MESSAGES, rest, expression, *_key_span(is_said, since, until), session.id, limit)
        for is_said in (True, False)
    )
    return next(filter(None, tried), [])


def frequencies(expressions: Sequence[str], most: int) -> list[int]:
    """How many messages and edits match each, counted no further than `most`."""
    counts = " + ".join(
        f"(SELECT count(*) FROM (SELECT 1 FROM {table} WHERE text MATCH value LIMIT ?1))"
        for table in ("message_text", "edit_text")
    )
    return [
        count
        for (count,) in sql.execute(f"SELECT {counts} FROM json_each(?2)", most, json.dumps(expressions))
    ]


def rows_of(place_ids: Collection[int]) -> dict[int, Row]:
    given, found = "r.id IN (SELECT value FROM json_each(?))", dict[int, Row]()
    for sign, table in ((1, "message"), (-1, "edit")):
        ids = json.dumps([sign * each for each in place_ids if sign * each > 0])
        found |= {
            sign * row.id: row
            for row in _Rows(RowFilter(), edits=sign < 0).select(f"{table} AS r", given, ids)
        }
    return found


class Listed(Struct, array_like=True, gc=False):
    id: int
    uid: str
    parent_id: int | None  # only of a subagent
    native: int
    created_at: int | None
    updated_at: int | None
    title: str
    branch: str
    first_prompt: str | None


def listed() -> dict[int, Listed]:
    source = (
        "(SELECT id, uid, iif(relation = 'subagent', parent_id, NULL) AS parent_id, native, "
        "created_at, updated_at,"
        " coalesce(custom_title, source_title, first_prompt, '') AS title,"
        " coalesce(branch, '') AS branch,"
        " first_prompt FROM session WHERE relation IS NOT 'transcript' OR parent_id IS NULL)"
    )
    return {each.id: each for each in sql.decoded(Listed, ", ".join(Listed.__struct_fields__), source)}


def remarks() -> Iterator[tuple[int, int | None, str, str]]:
    """What people have written about sessions: the session, a turn's number, its kind and its text."""
    kinds: dict[str, str] = {
        Fact.NOTE: "note",
        Fact.TAGS: "tag",
        Fact.COMMENTS: "comment",
        Fact.FEEDBACK_TEXT: "comment",
    }
    query = (
        "SELECT session_id, (SELECT number FROM turn WHERE id = turn_id), name, coalesce(own, source)"
        " FROM fact WHERE name IN ()"
    )
    for session_id, turn, name, text in sql.select_in(query, among=kinds):
        value = facts.decoded(text)
        for each in value if isinstance(value, list) else [value]:
            if isinstance(said := each.get("text") if isinstance(each, dict) else each, str):
                yield session_id, turn, kinds[name], said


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
