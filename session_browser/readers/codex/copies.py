"""Tells the lines that a fork or subagent copied from its parent from its own."""

import re

from msgspec import Struct

from session_browser.readers.codex.header import Header

_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_PAUSE_MS = 1000


class Copy(Struct, omit_defaults=True):
    """Older files do not say where the copy ends.

    Ids hold the time at which they were made, so a turn older than the thread is copied. Without turn
    ids, the copy is the burst of lines written as the file was made.
    """

    active: bool = False
    over: bool = False
    by_id: bool = False
    latest: int | None = None

    def see_turn(self, turn: str | None, header: Header) -> None:
        if self.over or not header.parent or header.base:
            return
        began, born = _made(turn), _made(header.thread)
        if began is not None and born is not None:
            self.active, self.over, self.by_id = began < born, began >= born, True

    def see_time(self, time: int | None) -> bool:
        """Whether the copy ended before a line of this time."""
        if time is None or self.over:
            return False
        paused = self.latest is not None and time - self.latest > _PAUSE_MS
        self.latest = max(time, self.latest or 0)
        if paused and self.active and not self.by_id:
            self.active, self.over = False, True
        return self.over


def _made(identifier: str | None) -> int | None:
    found = _TIMED_ID.match(identifier or "")
    return int(found[1] + found[2], 16) if found else None
