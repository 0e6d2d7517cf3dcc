"""Follows the archive's run events and its change feed, whichever process writes them."""

import time

from session_browser.runs import Runs
from session_browser.server import frames
from session_browser.store import feed, sessions
from session_browser.store.events import Event
from session_browser.store.runs import active

_HOLD_SECONDS = 1  # a run writes many times a second, and its own events say what


class Tail:
    """Everything here reads the archive, so it belongs in a transaction on a store thread."""

    def __init__(self, runs: Runs) -> None:
        self._events = runs.events
        self.position, self._feed_position = runs.events.latest.sync(), feed.latest()
        self._held: dict[str, float] = {}  # changed sessions not yet told of, and since when
        self.behind = False

    def advance(self) -> list[frames.Frame]:
        events = self._events.after.sync(self.position)
        self.position = events[-1].position if events else self.position
        self.behind = bool(events) and self.position < self._events.latest.sync()
        # A change is told only after the events that were written with it.
        return frames.encoded(events if self.behind else events + self._changes())

    def _changes(self) -> list[Event]:
        self._feed_position, changed = feed.since(self._feed_position)
        now = time.monotonic()
        self._held = dict.fromkeys(sorted(changed), now) | self._held
        if not self._held:
            return []
        running = {run.session_id for run in active()}
        due = [uid for uid, since in self._held.items() if uid not in running or now - since >= _HOLD_SECONDS]
        for uid in due:
            del self._held[uid]
        existing = {session.uid for session in sessions.by_uids(due)}
        return [
            Event(self.position, "session.changed" if uid in existing else "session.deleted", uid, None, {})
            for uid in due
        ]
