"""The word index over messages. It holds no copy of the text.

SQLite can only remove an entry when given the very text that was indexed. So `indexed_text` and `row_key`
are part of the schema: changing what they return needs a migration that rebuilds the index.
"""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from session_browser.domain.messages import Attachment, Part, ToolCall
from session_browser.store import sql
from session_browser.store.bodies import LOST_PARTS, BodyReader

Entry = tuple[int, int | None, list[Part]]  # a message's id, time and parts
ID_MASK = 2**32 - 1
# These scripts put no spaces between words, so each character is indexed as one.
UNSPACED = re.compile(
    "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0002ffff]"
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_HOUR, _LAST_HOUR = 3_600_000, 2**30
_INSERT = "INSERT INTO message_text (rowid, text) VALUES (?, ?)"


class _Deferred(threading.local):
    texts: dict[int, str] | None = None


_deferred = _Deferred()


def row_key(message_id: int, time: int | None) -> int:
    """The hour comes first, so that the newest hits of a common word are found without sorting them all."""
    return min(max(time or 0, 0) // _HOUR, _LAST_HOUR) << 32 | message_id


def _strings(value: object) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def spaced(text: str) -> str:
    text = text.replace("\0", " ")
    return text if text.isascii() else UNSPACED.sub(r" \g<0> ", text)


def text_of(part: Part) -> str:
    """What a search looks at."""
    if isinstance(part, ToolCall):
        text = "\n".join((part.name, *_strings(part.arguments), *_strings(part.result), part.error or ""))
    else:
        text = part.name or "" if isinstance(part, Attachment) else part.text
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def indexed_text(parts: list[Part]) -> str:
    return spaced("\n".join(map(text_of, parts)))


def update(removed: Iterable[Entry], added: Iterable[Entry]) -> None:
    """Swap index entries, in the transaction that changes the messages themselves."""
    deferred = _deferred.texts
    gone = [(row_key(message_id, time), parts) for message_id, time, parts in removed if parts != LOST_PARTS]
    stored = [
        (key, indexed_text(parts)) for key, parts in gone if not deferred or deferred.pop(key, None) is None
    ]
    sql.execute_many(
        "INSERT INTO message_text (message_text, rowid, text) VALUES ('delete', ?, ?)", sorted(stored)
    )
    new = [(row_key(message_id, time), indexed_text(parts)) for message_id, time, parts in added]
    if deferred is None:
        sql.execute_many(_INSERT, sorted(new))
    else:
        deferred.update(new)


@contextmanager
def deferred_indexing() -> Iterator[None]:
    """Inside a transaction: index all at its end. Other statements in between would each cut a segment."""
    texts: dict[int, str] = {}
    _deferred.texts = texts
    try:
        yield
    finally:
        _deferred.texts = None
    sql.execute_many(_INSERT, sorted(texts.items()))


def rebuild() -> None:
    """For when a text that was indexed is lost, so that its entry cannot be removed."""
    if _deferred.texts:
        _deferred.texts.clear()
    sql.execute("INSERT INTO message_text (message_text) VALUES ('delete-all')")
    reader = BodyReader()
    rows = sql.execute(
        "SELECT id, time, chunk_id, start, size FROM message ORDER BY chunk_id, start"
    ).fetchall()
    for batch in sql.batches(rows):
        loaded = ((row_key(message_id, time), reader.parts(*body)) for message_id, time, *body in batch)
        texts = [(key, indexed_text(parts)) for key, parts in loaded if parts != LOST_PARTS]
        sql.execute_many(_INSERT, sorted(texts))


def purge_step() -> bool:
    """Merge a little, since removed words stay in the file until then. True if more is to do."""
    before = sql.scalar("SELECT total_changes()")
    for table in ("message_text", "edit_text"):
        sql.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', -400)")
    return bool(sql.scalar("SELECT total_changes()") - before > 2)


def create() -> None:
    sql.execute("CREATE VIRTUAL TABLE message_text USING fts5 (text, content = '', columnsize = 0)")
    # Merging seldom and in large steps makes an import's indexing three times as fast.
    options = [("automerge", 16), ("crisismerge", 32), ("hashsize", 2**24)]
    sql.execute_many("INSERT INTO message_text (message_text, rank) VALUES (?, ?)", options)
