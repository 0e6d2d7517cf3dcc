"""Turns a command's `mv` into renames, where the project bears them out."""

import posixpath
from collections.abc import Callable, Iterator

from session_browser.domain import paths
from session_browser.domain.changes import Change, Kind
from session_browser.history.commands import Command
from session_browser.history.entries import Entry
from session_browser.history.versions import Versions
from session_browser.shell.programs import Does

_MAX_FILES = 2000


def renames(command: Command, versions: Versions, edit_times: Callable[[str], list[int]]) -> Iterator[Entry]:
    """`edit_times` gives the times of a file's stored edits."""

    def was_there(name: str) -> bool:
        return versions.committed_at(name, command.start).whole or any(
            t < command.start for t in edit_times(name)
        )

    def is_edited_later(name: str) -> bool:
        return any(time >= command.start for time in edit_times(name))

    if command.is_recorded or command.tool.failed:
        return
    for write in command.effects.writes:
        if write.does is not Does.MOVE or write.is_pattern or not write.source or "\0" in write.source:
            continue
        source, target = (paths.relative(path, command.workspace) for path in (write.source, write.target))
        if paths.is_absolute(source) or paths.is_absolute(target):
            continue
        if any(
            other.does not in (Does.REMOVE, Does.UNKNOWN, Does.FORMAT, Does.FIX)
            and other.target == write.source
            for other in command.effects.writes
        ):
            continue  # a temporary name
        if versions.modified(inside := f"{target}/{posixpath.basename(source)}") is not None:
            target = inside
        pairs = [
            (f"{source}/{name}", f"{target}/{name}") for name in versions.files_under(source, command.start)
        ]
        for old, new in pairs[:_MAX_FILES] or [(source, target)]:
            arrived = versions.on_disk(new).side.whole or is_edited_later(new)
            left = versions.on_disk(old).side.absent or is_edited_later(old)
            if arrived and left and not was_there(new):
                change = Change(new, Kind.RENAME, hunks=(), original_path=old)
                yield Entry(change, command.start, command.turn_id, command.key)
