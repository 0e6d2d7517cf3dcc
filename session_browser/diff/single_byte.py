"""Fits decoded text to a file in a one-byte encoding, whichever that is, by the letters that both have."""

import re

from msgspec import structs

from session_browser.diff.lines import normalise
from session_browser.domain.changes import Change, Content, Side

_LETTER, _BYTE = re.compile(r"[^\0-\x7f]"), re.compile(rb"[\x80-\xff]")


def fitted(change: Change, now: bytes) -> Change:
    """The change as it is, unless the agent decoded the file and the file shows every letter's byte."""
    if (
        not (change.before.content is change.after.content is Content.TEXT)
        or now.decode(errors="ignore").encode() == now
    ):
        return change
    before, after = (side.data.decode(errors="surrogateescape") for side in (change.before, change.after))
    on_disk = {_BYTE.sub(b"?", line): line for line in normalise(now).split(b"\n")}
    table: dict[str, str] = {}
    for line in after.split("\n"):
        twin = on_disk.get(_LETTER.sub("?", line).encode(), b"").decode("latin-1")
        table |= {letter: byte for letter, byte in zip(line, twin, strict=False) if not letter.isascii()}
    letters = set(_LETTER.findall(before + after))
    # Where it is Latin-1, that gives the other letters too.
    if table and all(letter == byte for letter, byte in table.items()):
        table |= {letter: letter for letter in letters if ord(letter) < 256}
    if not letters <= table.keys():
        return change
    old, new = (text.translate(str.maketrans(table)).encode("latin-1") for text in (before, after))
    return structs.replace(change, before=Side(Content.TEXT, old), after=Side(Content.TEXT, new))
