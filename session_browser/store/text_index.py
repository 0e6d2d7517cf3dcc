"""The word index over messages. It holds no copy of the text.

SQLite can only remove an entry when given the very text that was indexed. So `indexed_text` and `row_key`
are part of the schema: changing what they return needs a migration that rebuilds the index.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import filterfalse

import msgspec

from session_browser.domain.messages import Action, Attachment, MessageKind, Part, ToolCall
from session_browser.domain.text import without_escapes
from session_browser.store import sql
from session_browser.store.bodies import LOST_PARTS, BodyReader, note_damage

Entry = tuple[int, int | None, str, list[Part]]  # a message's id, time, kind and parts
ID_MASK = 2**32 - 1
THAI_MARKS = "\u0e31" + "".join(
    map(chr, (*range(0xE34, 0xE3B), *range(0xE47, 0xE4F)))
)  # they tell words apart
TOKENIZER = f"tokenize = \"unicode61 remove_diacritics 2 tokenchars '{THAI_MARKS}'\""
# The marked letters that SQLite does not take for plain ones.
PLAIN_LETTERS = str.maketrans("ØøĐđŁł", "OoDdLl") | {
    ord(letter): ord(unicodedata.normalize("NFD", letter)[0]) for letter in "ЁёΆΈΉΊΌΎΏάέήίόύώϊϋΐΰ"
}
_MARKED = "".join(map(chr, PLAIN_LETTERS))
# Marks a part of a camelCase name, so that a phrase never takes it for a word. SQLite counts it as a letter.
PART = "\ue000"
# These scripts put no spaces between words, so each character is indexed as one: Thai, Lao, Tibetan,
# Myanmar, Khmer, and those of China, Japan and Korea.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0002ffff"
)
# SQLite takes emoji that are newer than its tables for letters, and so the icons of terminal fonts.
_PICTURES = "\u20a0-\u20cf\u2190-\u2bff\ue000-\uf8ff\U0001f000-\U0001faff"
# Each starts at a capital, which lets the search skip ahead. The second is for the text read backwards.
_LATER_PART = re.compile(
    r"[A-Z](?:(?<=[A-Za-z0-9].)[a-z]{2,}|(?<=[a-z].)[A-Z]{2,7}(?![a-z])"
    r"|(?<![A-Za-z].)[A-Z]{2,7}(?=[A-Z][a-z]{2}))"
)
_EARLIER_PART = re.compile(r"[A-Z]([a-z]{3,}[A-Z]?|[a-z]{2}[A-Z])")
_LINE_NUMBER = re.compile(r"\n *\d+[\t→]")
_HOUR, _LAST_HOUR = 3_600_000, 2**24 - 1
_WAITING = (
    "SELECT id, time, kind, chunk_id, start, size FROM unindexed LEFT JOIN message USING (id) WHERE id > "
    "? ORDER BY id"
)
_Waiting = tuple[int, int | None, str, int, int, int]
_STEP_BYTES = 6 * 2**20  # of bodies. Larger steps index faster, but other writers wait for them


class _Mode(threading.local):
    postponing = False


_mode = _Mode()


def row_key(is_said: bool, time: int | None, message_id: int) -> int:
    """Prompts and replies first, and then the newest, so that a common word's best hits need no sorting."""
    return is_said << 56 | min(max(time or 0, 0) // _HOUR, _LAST_HOUR) << 32 | message_id


def _row(entry: Entry) -> tuple[int, str]:
    message_id, time, kind, parts = entry
    key = row_key(kind in (MessageKind.PROMPT, MessageKind.TEXT), time, message_id)
    text = "\n".join(map(text_of, parts))
    is_listing = any(isinstance(part, ToolCall) and part.action is Action.READ for part in parts)
    return key, indexed_text(_LINE_NUMBER.sub("\n", text) if is_listing else text)


def _strings(value: object) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


@cache
def _any_of(*ranges: str) -> re.Pattern[str]:
    """Made on first use, since ranges this wide take milliseconds."""
    return re.compile(f"[{''.join(ranges)}]")


def has_unspaced(text: str) -> bool:
    return not text.isascii() and _any_of(_UNSPACED).search(text) is not None


def spaced(text: str) -> str:
    text = text.replace("\0", " ")
    if text.isascii() or not _any_of(_MARKED, _UNSPACED, _PICTURES).search(text):
        return text
    text = _any_of(_MARKED).sub(lambda found: found[0].translate(PLAIN_LETTERS), text)
    return _any_of(_UNSPACED).sub(r" \g<0> ", _any_of(_PICTURES).sub(" ", text))


def text_of(part: Part) -> str:
    """What a search looks at."""
    if isinstance(part, ToolCall):
        text = "\n".join((part.name, *_strings(part.arguments), *_strings(part.result), part.error or ""))
    else:
        text = part.name or "" if isinstance(part, Attachment) else part.text
    return without_escapes(text)


def indexed_text(text: str) -> str:
    """Its words, and then the parts of its camelCase names."""
    text = spaced(text)
    # Leaving out the lines without a capital is quicker than letting the patterns pass over them.
    lines = set(filterfalse(bytes.islower, text.encode().split(b"\n")))
    capitalised = b"\n".join(lines).decode()
    if later := _LATER_PART.findall(capitalised):
        earlier = (part[::-1] for part in set(_EARLIER_PART.findall(capitalised[::-1])))
        return f" {PART}".join((text, *sorted({*later, *earlier})))
    return text


def remove(entries: Sequence[Entry]) -> None:
    """As `add`, in the transaction that changes the messages themselves."""
    waiting = set(
        sql.select_in("SELECT id FROM unindexed WHERE id IN ()", among=[each[0] for each in entries])
    )
    sql.execute_many("DELETE FROM unindexed WHERE id = ?", waiting)
    stored = [_row(each) for each in entries if (each[0],) not in waiting and each[3] != LOST_PARTS]
    sql.execute_many(
        "INSERT INTO message_text (message_text, rowid, text) VALUES ('delete', ?, ?)", sorted(stored)
    )


def add(ids: list[int], entries: Iterable[Entry]) -> None:
    """The entries of these messages are not looked at while indexing is postponed."""
    if not _mode.postponing:
        sql.execute_many("INSERT INTO message_text (rowid, text) VALUES (?, ?)", sorted(map(_row, entries)))
    elif ids:
        sql.execute("INSERT OR IGNORE INTO unindexed (id) SELECT value FROM json_each(?)", str(ids))


@contextmanager
def postponed() -> Iterator[None]:
    """Messages written meanwhile are only noted as unindexed, so that they show sooner.

    Then write `Step`s until it is complete.
    """
    _mode.postponing = True
    try:
        yield
    finally:
        _mode.postponing = False


def is_complete() -> bool:
    return sql.scalar("SELECT 1 FROM unindexed") is None


class Step:
    """Some of what was postponed. It is made in one transaction, and can be written in a later one."""

    def __init__(self, after: int = 0) -> None:
        self._after, self._rows = after, list[_Waiting]()
        size = 0
        with closing(sql.execute(_WAITING, after)) as cursor:
            while size < _STEP_BYTES and (row := cursor.fetchone()):
                self._rows.append(row)
                size += row[5] or 0
        self.last = self._rows[-1][0] if self._rows else after
        self.is_full = size >= _STEP_BYTES
        chunks = sql.select_in(
            "SELECT id, data FROM chunk WHERE id IN ()", among={row[3] for row in self._rows}
        )
        self._chunks: dict[int, bytes] = dict(chunks)
        self._texts, self._places, self._damaged = bytearray(), "", set[int]()

    def prepare(self) -> None:
        """Joins its texts, and notes their keys and places.

        It needs no transaction, so any thread can call it.
        """
        if self._places:
            return
        reader, texts, places = BodyReader(self._chunks), bytearray(), []
        for message_id, time, kind, chunk_id, start, size in self._rows:
            if kind and (parts := reader.parts(chunk_id, start, size)) != LOST_PARTS:
                key, text = _row((message_id, time, kind, parts))
                at = len(texts)
                texts += text.encode()
                places.append((key, at << 32 | len(texts) - at))
        self._texts, self._chunks, self._damaged = texts, {}, reader.damaged
        # In order, or each would cut a segment of its own.
        self._places = msgspec.json.encode(dict(sorted(places))).decode()

    def write(self) -> None:
        """Does nothing if another writer has changed its messages meanwhile."""
        if sql.execute(f"{_WAITING} LIMIT ?", self._after, len(self._rows)).fetchall() != self._rows:
            return
        self.prepare()
        # One statement, which leaves the interpreter to the thread that prepares the next step.
        sql.execute(
            "INSERT INTO message_text (rowid, text) SELECT CAST(key AS INTEGER),"
            " CAST(substr(?, (value >> 32) + 1, value & 0xFFFFFFFF) AS TEXT) FROM json_each(?)",
            *(self._texts, self._places),
        )
        sql.execute("DELETE FROM unindexed WHERE id > ? AND id <= ?", self._after, self.last)
        if self._damaged:
            note_damage(self._damaged)


def rebuild() -> None:
    """For when a text that was indexed is lost, so that its entry cannot be removed."""
    sql.execute("INSERT INTO message_text (message_text) VALUES ('delete-all')")
    sql.execute("INSERT OR IGNORE INTO unindexed (id) SELECT id FROM message")
    while not (_mode.postponing or is_complete()):
        Step().write()


def purge_step() -> bool:
    """Merge a little, since removed words stay in the file until then. True if more is to do."""
    before = sql.scalar("SELECT total_changes()")
    for table in ("message_text", "edit_text"):
        sql.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', -400)")
    return bool(sql.scalar("SELECT total_changes()") - before > 2)


def create() -> None:
    sql.execute(
        f"CREATE VIRTUAL TABLE message_text USING fts5 (text, content = '', columnsize = 0, {TOKENIZER})"
    )
    # Merging seldom and in large steps makes an import's indexing three times as fast.
    options = [("automerge", 16), ("crisismerge", 32), ("hashsize", 2**24)]
    sql.execute_many("INSERT INTO message_text (message_text, rank) VALUES (?, ?)", options)
