"""Query helpers, and raw SQL for where a peewee query would be too slow.

Building a peewee query takes 0.1 to 0.4 ms, ten times as long as running a simple one. Raw statements are
therefore used by import and append, by full-text search, and for reads of a whole session's rows.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from peewee import SQL, BooleanField, ColumnBase, Expression, Model, ModelSelect

from session_browser.store.binding import database

T = TypeVar("T")
M = TypeVar("M", bound=Model)
_BATCH = 500


def _connection() -> sqlite3.Connection:
    # Going through the proxy costs as much as a small query, so it only reports a missing transaction.
    connection: sqlite3.Connection = (database.obj or database).connection()
    return connection


def execute(statement: str, *values: object) -> sqlite3.Cursor:
    return _connection().execute(statement, values)


def execute_many(statement: str, rows: Iterable[Sequence[object]]) -> None:
    if rows:
        _connection().executemany(statement, rows)


def decoded(shape: type[T], columns: str, source: str, *values: object) -> list[T]:
    """Many rows in one step, as array-like structs. Row by row, each would hand over the interpreter lock."""
    query = f"SELECT json_group_array(json_array({columns})) FROM (SELECT {columns} FROM {source})"
    return msgspec.json.decode(scalar(query, *values), type=list[shape])  # type: ignore[valid-type]


def models(model: type[M], rest: str, *values: object) -> list[M]:
    """As `decoded`, and without peewee's work for each row. For a table of numbers and texts."""
    fields = model._meta.sorted_fields
    names, flags = (
        [each.name for each in fields],
        [each.name for each in fields if isinstance(each, BooleanField)],
    )
    found = []
    for row in decoded(list, ", ".join(names), f"{model._meta.table_name} {rest}", *values):
        found.append(made := model(__no_default__=True))
        made.__data__ = data = dict(zip(names, row, strict=True))
        for name in flags:
            data[name] = bool(data[name])
    return found


def scalar(statement: str, *values: object) -> Any:
    row = execute(statement, *values).fetchone()
    return None if row is None else row[0]


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Runs short enough for an `IN` list."""
    items = list(items)
    return (items[at : at + _BATCH] for at in range(0, len(items), _BATCH))


def select_in(statement: str, *values: object, among: Iterable[object]) -> Iterator[Any]:
    """Rows of a statement whose last parameter, written `IN ()`, is a list of any length."""
    for batch in batches(among):
        yield from execute(statement.replace("IN ()", f"IN ({','.join('?' * len(batch))})"), *values, *batch)


def reorder(
    table: str, column: str, key_columns: str, session_id: int, keys: Sequence[tuple[str, ...]]
) -> bool:
    """Put `keys` in this order; a row that is not among them stays behind the one it followed."""
    query = f"SELECT id, {key_columns} FROM {table} WHERE session_id = ? ORDER BY {column}"
    stored = {row[1:]: row[0] for row in execute(query, session_id)}
    rank = {key: index for index, key in enumerate(keys)}
    if [key for key in stored if key in rank] == list(keys):
        return False
    behind, order = -1, []
    for index, key in enumerate(stored):
        behind = rank.get(key, behind)
        order.append((behind, index, stored[key]))
    rows = [(position, row_id) for position, (_, _, row_id) in enumerate(sorted(order), start=1)]
    execute_many(f"UPDATE {table} SET {column} = ? WHERE id = ?", rows)
    return True


def next_id(table: str) -> int:
    """The first id never used in a table. Only meaningful inside a write transaction."""
    return int(scalar("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0) + 1


def is_in(column: ColumnBase, values: Iterable[int | str | None]) -> Expression:
    """Like `column.in_`, for a list of any length."""
    found: Expression = column.in_(SQL("(SELECT value FROM json_each(?))", [json.dumps(list(values))]))
    return found


def tuples(query: "ModelSelect[Any]") -> list[Any]:
    """A query's rows as tuples, which peewee's own annotations take for models."""
    return list(query.tuples())


def save(row: Model) -> None:
    """As `row.save()`, for a table whose key is `id`."""
    dirty, table = row.dirty_fields, row._meta.table_name
    names, values = (
        [each.column_name for each in dirty],
        [each.db_value(row.__data__[each.name]) for each in dirty],
    )
    columns, marks = ", ".join(names), ", ".join("?" * len(names))
    if row.get_id() is None:
        row.__data__["id"] = execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", *values).lastrowid
    elif names:
        execute(f"UPDATE {table} SET ({columns}) = ({marks}) WHERE id = ?", *values, row.get_id())
    row._dirty.clear()  # type: ignore[attr-defined]
