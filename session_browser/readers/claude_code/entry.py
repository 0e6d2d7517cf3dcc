"""One conversation record, with what every handler needs to know about it."""

from msgspec import Struct

from session_browser.readers.values import Json


class Entry(Struct, gc=False):
    record: Json
    key: str
    time: int | None
    copied: bool  # repeated from the session that this one was forked from
    repaired: bool
