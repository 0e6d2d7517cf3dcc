"""Finds out what a write replaced, where its record does not say.

Some agents record every write as a creation.
"""

from msgspec import structs

from session_browser.domain.changes import ABSENT, UNKNOWN, Doubt, Kind, Side, kind_between
from session_browser.history.commands import SLACK, Commands
from session_browser.history.entries import Entry, Source
from session_browser.history.versions import Versions


class Overwrite:
    def __init__(self, entry: Entry, previous: Entry | None, commands: Commands, versions: Versions) -> None:
        self._entry, self._commands, self._versions = entry, commands, versions
        self._name, self._start = entry.change.path, commands.start_of(entry.turn_id or 0)
        self._previous = previous if previous and previous.change.path == self._name else None

    def complete(self, history: list[Entry]) -> None:
        entry, change, committed = self._entry, self._entry.change, self._entry.committed
        may_be_new = Doubt.OVERWRITE in change.doubts
        if not may_be_new and (change.before.known or change.hunks is not None or change.kind is Kind.RENAME):
            return
        if committed and committed.source is Source.LATER_BASE:
            later = [each.change.after.data for each in history] + [
                self._versions.on_disk(self._name).side.data
            ]
            entry.committed = None if committed.side.data in later else committed
        if entry.committed and self._previous and entry.committed.time > self._previous.time:
            self._previous = None
        before = self._certain()
        if before is None and may_be_new:
            before = self._likely()
        if before is not None:
            kind = kind_between(before, change.after)
            doubts = tuple(doubt for doubt in change.doubts if doubt is not Doubt.OVERWRITE)
            before = before if change.after.absent else before.without_mode()
            entry.change = structs.replace(change, kind=kind, before=before, doubts=doubts)

    def _certain(self) -> Side | None:
        """What the turn itself had shown of the file, if no command can have written it since."""
        entry, previous = self._entry, self._previous
        since = max(self._start, previous.time if previous else 0)
        if any(
            each.writes_to(self._name) and each.key != entry.call
            for each in self._commands.between(since, entry.time)
        ):
            return None
        if previous and previous.turn_id == entry.turn_id:
            return previous.change.after if previous.change.after.known else None
        if Doubt.OVERWRITE in entry.change.doubts and self._commands.showed_missing(
            self._name, since, entry.time
        ):
            return ABSENT
        status = self._commands.last_status(self._name, since, entry.time)
        if status is None or status[1] or entry.committed is None or not entry.committed.side.known:
            return None
        return (
            entry.committed.side
            if entry.committed.side.whole or not self._versions.is_ignored(self._name)
            else None
        )

    def _likely(self) -> Side | None:
        """For what is recorded as new. None leaves it so, in doubt."""
        entry, name = self._entry, self._name
        if self._previous and self._previous.change.after.absent:
            return ABSENT
        if self._previous and self._previous.change.after.whole:
            entry.warning = (
                f"{name} is recorded as new, but an earlier edit had written it. It goes back to that."
            )
            return self._previous.change.after
        if entry.committed and entry.committed.side.whole:
            entry.warning = (
                f"{name} is recorded as new, but git shows that it existed. It goes back to the committed "
                f"version ({entry.committed.commit[:7]}), which lacks any uncommitted changes it had."
            )
            return entry.committed.side
        status, created = self._commands.last_status(name, 0, entry.time), self._versions.created(name)
        if (
            (status and status[1])
            or (created and created < self._start - SLACK)
            or self._versions.is_committed(name, entry.time)
        ):
            return UNKNOWN
        was_made_then = created is not None and created <= self._commands.end_of(entry.turn_id or 0) + SLACK
        return ABSENT if was_made_then or (status and not self._versions.is_ignored(name)) else None
