"""The word index over messages. It holds no copy of the text.

SQLite can only remove an entry when given the very text that was indexed. So `indexed_text` is part of the
schema: changing what it returns needs a migration that rebuilds the index.
"""

import re
from collections.abc import Iterable

from session_browser.domain.messages import Attachment, Part, ToolCall
from session_browser.store import sql

# These scripts put no spaces between words, so each character is indexed as one.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def _strings(value: object) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _spaced(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    text = text.replace("\0", " ")
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def indexed_text(parts: list[Part]) -> str:
    pieces: list[str] = []
    for part in parts:
        if isinstance(part, ToolCall):
            pieces += (part.name, *_strings(part.arguments), *_strings(part.result), part.error or "")
        else:
            pieces.append(part.name or "" if isinstance(part, Attachment) else part.text)
    return _spaced("\n".join(pieces))


def update(removed: Iterable[tuple[int, list[Part]]], added: Iterable[tuple[int, list[Part]]]) -> None:
    """Swap index entries, in the transaction that changes the messages themselves."""
    forget = "INSERT INTO message_text (message_text, rowid, text) VALUES ('delete', ?, ?)"
    sql.execute_many(forget, [(message_id, indexed_text(parts)) for message_id, parts in removed])
    remember = "INSERT INTO message_text (rowid, text) VALUES (?, ?)"
    sql.execute_many(remember, [(message_id, indexed_text(parts)) for message_id, parts in added])


def purge_step() -> bool:
    """Merge a little, since removed words stay in the file until then. True if more is to do."""
    before = sql.scalar("SELECT total_changes()")
    sql.execute("INSERT INTO message_text (message_text, rank) VALUES ('merge', -400)")
    return bool(sql.scalar("SELECT total_changes()") - before > 1)


def messages_with(phrase: str) -> list[int]:
    """Ids of the messages that hold these words in this order. Any text is a valid phrase."""
    phrase = phrase.encode(errors="replace").decode()
    quoted = '"' + _spaced(phrase).replace('"', '""') + '"'
    return [row[0] for row in sql.execute("SELECT rowid FROM message_text(?)", quoted)]
