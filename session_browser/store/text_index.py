"""The word index over messages. It holds no copy of the text.

SQLite can only remove an entry when given the very text that was indexed. So `indexed_text` and `row_key`
are part of the schema: changing what they return needs a migration that rebuilds the index.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from session_browser.domain.messages import Action, Attachment, MessageKind, Part, ToolCall
from session_browser.domain.text import without_escapes
from session_browser.store import sql
from session_browser.store.bodies import LOST_PARTS, BodyReader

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
_MARKED = re.compile(f"[{''.join(map(chr, PLAIN_LETTERS))}]")
# Marks a part of a camelCase name, so that a phrase never takes it for a word. SQLite counts it as a letter.
PART = "\ue000"
# These scripts put no spaces between words, so each character is indexed as one: Thai, Lao, Tibetan,
# Myanmar, Khmer, and those of China, Japan and Korea.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0002ffff]"
)
# SQLite takes emoji that are newer than its tables for letters, and so the icons of terminal fonts.
_PICTURES = re.compile("[\u20a0-\u20cf\u2190-\u2bff\ue000-\uf8ff\U0001f000-\U0001faff]")
_SPECIAL = re.compile(f"[{''.join(each.pattern[1:-1] for each in (_MARKED, UNSPACED, _PICTURES))}]")
# Each starts at a capital, which lets the search skip ahead. The second is for the text read backwards.
_LATER_PART = re.compile(
    r"[A-Z](?:(?<=[A-Za-z0-9].)[a-z]{2,}|(?<=[a-z].)[A-Z]{2,7}(?![a-z])"
    r"|(?<![A-Za-z].)[A-Z]{2,7}(?=[A-Z][a-z]{2}))"
)
_EARLIER_PART = re.compile(r"[A-Z]([a-z]{3,}[A-Z]?|[a-z]{2}[A-Z])")
_LINE_NUMBER = re.compile(r"\n *\d+[\t→]")
_HOUR, _LAST_HOUR = 3_600_000, 2**24 - 1
_INSERT = "INSERT INTO message_text (rowid, text) VALUES (?, ?)"
_STEP_BYTES = 8 * 2**20  # of bodies. Larger steps index faster, but other writers wait for them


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


def spaced(text: str) -> str:
    text = text.replace("\0", " ")
    if text.isascii() or not _SPECIAL.search(text):
        return text
    text = _MARKED.sub(lambda found: found[0].translate(PLAIN_LETTERS), text)
    return UNSPACED.sub(r" \g<0> ", _PICTURES.sub(" ", text))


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
    if later := _LATER_PART.findall(text):
        earlier = (part[::-1] for part in set(_EARLIER_PART.findall(text[::-1])))
        return f" {PART}".join((text, *sorted({*later, *earlier})))
    return text


def update(removed: Sequence[Entry], added: Sequence[Entry]) -> None:
    """Swap index entries, in the transaction that changes the messages themselves."""
    waiting = set(
        sql.select_in("SELECT id FROM unindexed WHERE id IN ()", among=[each[0] for each in removed])
    )
    sql.execute_many("DELETE FROM unindexed WHERE id = ?", waiting)
    stored = [_row(each) for each in removed if (each[0],) not in waiting and each[3] != LOST_PARTS]
    sql.execute_many(
        "INSERT INTO message_text (message_text, rowid, text) VALUES ('delete', ?, ?)", sorted(stored)
    )
    if _mode.postponing:
        sql.execute_many("INSERT OR IGNORE INTO unindexed (id) VALUES (?)", [each[:1] for each in added])
    else:
        sql.execute_many(_INSERT, sorted(map(_row, added)))


@contextmanager
def postponed() -> Iterator[None]:
    """Messages written meanwhile are only noted as unindexed, so that they show sooner.

    Follow with `catch_up`.
    """
    _mode.postponing = True
    try:
        yield
    finally:
        _mode.postponing = False


def is_complete() -> bool:
    return sql.scalar("SELECT 1 FROM unindexed") is None


def catch_up() -> bool:
    """Index some of what was postponed. True if more is to do."""
    query = (
        "SELECT id, time, kind, chunk_id, start, size FROM unindexed LEFT JOIN message USING (id) ORDER BY id"
    )
    reader, rows, taken, last = BodyReader(), [], 0, None
    for last, time, kind, chunk_id, start, size in (cursor := sql.execute(query)):
        if kind and (parts := reader.parts(chunk_id, start, size)) != LOST_PARTS:
            rows.append(_row((last, time, kind, parts)))
            if (taken := taken + size) >= _STEP_BYTES:
                break
    cursor.close()
    sql.execute("DELETE FROM unindexed WHERE id <= ?", last)
    # All in order and with no other statement between them, or each would cut a segment of its own.
    sql.execute_many(_INSERT, sorted(rows))
    return taken >= _STEP_BYTES


def rebuild() -> None:
    """For when a text that was indexed is lost, so that its entry cannot be removed."""
    sql.execute("INSERT INTO message_text (message_text) VALUES ('delete-all')")
    sql.execute("INSERT OR IGNORE INTO unindexed (id) SELECT id FROM message")
    while not _mode.postponing and catch_up():
        pass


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
