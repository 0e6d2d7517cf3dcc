"""Lets a UTF-16 file be merged by lines, like any other text."""

import codecs
from typing import NamedTuple

from msgspec import structs

from session_browser.diff.lines import is_binary
from session_browser.domain.changes import Change, Content, Side

_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Transcoded(NamedTuple):
    change: Change
    text: bytes
    encoding: str

    def encoded(self, text: bytes) -> bytes:
        return text.decode(errors="replace").encode(self.encoding)


def as_utf8(change: Change, now: bytes) -> Transcoded | None:
    """A change and its file, both as UTF-8. None unless the file is UTF-16 and was so on both sides."""
    if (encoding := _ENCODINGS.get(now[:2])) is None or change.before.absent or change.after.absent:
        return None
    try:
        before, after = (_side(side, now[:2], encoding) for side in (change.before, change.after))
        text = now.decode(encoding).encode()
    except ValueError:
        return None
    has_lines = (change.whole or change.hunks is not None) and not is_binary(text)
    return (
        Transcoded(structs.replace(change, before=before, after=after), text, encoding) if has_lines else None
    )


def _side(side: Side, mark: bytes, encoding: str) -> Side:
    if side.data.startswith(mark):
        return structs.replace(side, data=side.data.decode(encoding).encode())
    # An agent that reads such a file records the text that it decoded.
    if side.content is Content.BYTES and side.mode is not None:
        raise ValueError("a snapshot shows another encoding")
    side.data.decode()
    return side if not side.whole else structs.replace(side, content=Content.TEXT)
