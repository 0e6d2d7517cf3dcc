"""Decides whose a change is that a snapshot saw while a turn ran. A snapshot shows when, and not who."""

import os
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from session_browser.diff import layout
from session_browser.diff.lines import is_binary, split
from session_browser.diff.merge import spliced
from session_browser.diff.net import same
from session_browser.diff.reverse import reverse
from session_browser.domain import paths
from session_browser.domain.changes import ABSENT, Change, Doubt, Kind, Side, change_between
from session_browser.domain.messages import Effects
from session_browser.domain.text import one_line
from session_browser.history.commands import SLACK, Command, Commands
from session_browser.history.entries import Entry
from session_browser.history.versions import Versions
from session_browser.shell.effects import Write
from session_browser.shell.programs import Does
from session_browser.store.file_edits import FileEdit

_NOTHING_RAN = "changed while no command ran, so it may be your own work"


class ObservedAuthors:
    def __init__(self, commands: Commands, versions: Versions, has_hook: Callable[[], bool]) -> None:
        self._commands, self._versions, self._has_hook = commands, versions, has_hook
        self._of_others: dict[int, Commands] = {}

    def explain(self, entry: Entry, others: list[tuple[FileEdit, Change]], edited: bool) -> list[Entry]:
        """The entry's parts.

        `others` are other sessions' edits of its file, and `edited` says that its turn has edited that.
        """
        command = self._commands.by_key(entry.turn_id or 0, entry.call)
        unexplained = Doubt.UNEXPLAINED in entry.change.doubts
        if not unexplained and (command is None or command.tool.effects is Effects.NONE or command.is_edit):
            return [entry]
        command = None if unexplained else command
        doubts = tuple(doubt for doubt in entry.change.doubts if doubt is not Doubt.UNEXPLAINED)
        entry.change = structs.replace(entry.change, doubts=doubts)
        for touch, change in reversed(others):
            if (rest := self._without(entry, command, touch, change)) is None:
                continue
            theirs = f"changed by another session, “{one_line(touch.session.title, 40)}”"
            if same(rest, entry.change.before):
                return [replace(entry, not_its_own=theirs)]
            entry.change = structs.replace(entry.change, after=rest)
        reason = self._why_not(entry, command)
        if reason is None:
            return [entry]
        formats = command and any(w.does is Does.FORMAT for w in command.writes_to(entry.change.path))
        return (
            self._with_layout_apart(entry, reason)
            if formats or edited
            else [replace(entry, not_its_own=reason)]
        )

    def _without(self, entry: Entry, command: Command | None, touch: FileEdit, other: Change) -> Side | None:
        """The entry's result without another session's edit, if that was made meanwhile and is part of it."""
        change = entry.change
        start = command.start if command else self._commands.start_of(entry.turn_id or 0)
        end = max(entry.time, command.end if command else 0)
        if not start - SLACK <= (touch.info.time or 0) <= end + SLACK or not change.whole:
            return None
        theirs = self._of_others.setdefault(touch.session.id, Commands(touch.session))
        call = theirs.by_key(touch.turn.id, touch.info.call)
        if Doubt.UNEXPLAINED in other.doubts:
            return None
        # Where its snapshots only saw the same, the better claim wins.
        is_ours = command is not None and command.names(change.path)
        if call and not call.is_edit and (is_ours or not call.writes_to(touch.info.path)):
            return None
        if same(other.after, change.after) and (same(other.before, change.before) or change.before.absent):
            return change.before
        if other.before.absent and change.before.absent:
            return ABSENT
        if not (
            change.before.whole
            and change.after.whole
            and (other.hunks or (other.before.whole and other.after.whole))
        ):
            return None
        now, earlier = reverse(other, change.after.data), reverse(other, change.before.data)
        was_there = earlier.clean and earlier.splices
        return (
            Side.of(now.result(), change.after.mode) if now.clean and now.splices and not was_there else None
        )

    def _why_not(self, entry: Entry, command: Command | None) -> str | None:
        change = entry.change
        if command is None:
            return _NOTHING_RAN
        names = {change.path, change.old_path}
        writes = [write for name in names for write in command.writes_to(name)] or self._through_links(
            command, change.path
        )
        if change.before.absent:
            if move := next((write for write in writes if write.does is Does.MOVE and write.source), None):
                return self._as_move(entry, command, move.source or "", move.target)
            if Doubt.MOVED_IN in change.doubts and not any(write.does is Does.COPY for write in writes):
                return f"is older than {command.name}, which may have moved it here"
        if any(write.named for write in writes):
            return None
        checkouts = self._checkouts(entry)
        if Does.CHECKOUT in command.effects.does and (checkouts or not writes):
            return f"came with {command.name}, and is git's work"
        # A script that threw away uncommitted changes is still answerable for that.
        if any(same(before, change.before) for before in checkouts):
            return "came with a commit that was checked out meanwhile"
        if any(write.does is not Does.FORMAT for write in writes):
            return None
        return f"changed while only {command.name} ran, so it may be your own work"

    def _through_links(self, command: Command, name: str) -> list[Write]:
        real = os.path.realpath(paths.absolute(name, command.workspace))
        return [write for write in command.effects.writes if os.path.realpath(write.target) == real]

    def _checkouts(self, entry: Entry) -> list[Side]:
        """For each move of HEAD meanwhile that gives the entry's result, the file as it was committed."""
        if (place := self._versions.locate(entry.change.path)) is None:
            return []
        (repository, path), heads = place, self._versions.heads(place[0])
        first = heads.index_at(self._commands.start_of(entry.turn_id or 0)) + 1
        return [
            repository.checkout(heads.all[index - 1].tree, path) if index else ABSENT
            for index in range(first, heads.index_at(entry.time + SLACK) + 1)
            if heads.all[index].moved
            and same(repository.checkout(heads.all[index].tree, path), entry.change.after)
        ]

    @staticmethod
    def _as_move(entry: Entry, command: Command, source: str, target: str) -> str | None:
        """The snapshots lack its old name, so what looks new may be the only copy."""
        change = entry.change
        inside = paths.absolute(change.path, command.workspace).removeprefix(target)
        origin = paths.relative(source + inside, command.workspace)
        if any(write.does is not Does.REMOVE and write.target == source for write in command.effects.writes):
            return None  # the same command made it, under a temporary name
        if paths.is_absolute(origin) or "*" in origin or "\0" in origin or not change.after.whole:
            return f"was moved here by {command.name}, and may be the only copy"
        entry.change = Change(change.path, Kind.RENAME, change.after, change.after, original_path=origin)
        return None

    def _with_layout_apart(self, entry: Entry, reason: str) -> list[Entry]:
        change = entry.change
        before, after = change.before, change.after
        if not (before.whole and after.whole) or before.content is not after.content or is_binary(after.data):
            return [replace(entry, not_its_own=reason)]
        data = spliced(split(before.data), layout.changes(change.path, before.data, after.data))
        if data == before.data or (reason == _NOTHING_RAN and not self._has_hook()):
            return [replace(entry, not_its_own=reason)]
        if data == after.data:
            return [entry]
        formatted = Side(before.content, data, before.mode)
        rest = replace(
            entry, change=change_between(change.path, formatted, after), info=None, not_its_own=reason
        )
        return [replace(entry, change=structs.replace(change, after=formatted)), rest]
