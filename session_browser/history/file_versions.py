"""Every whole version of a file that is known: from all sessions, from git, and from the journal."""

from contextlib import closing
from itertools import groupby
from typing import NamedTuple

from session_browser.diff.lines import normalise
from session_browser.domain.changes import Side
from session_browser.domain.text import one_line
from session_browser.git.log import file_commits
from session_browser.history.build import history_of
from session_browser.history.versions import Versions
from session_browser.store import file_edits, journal
from session_browser.workspace.files import Workspace

_MOST_COMMITS = 100


class FileVersion(NamedTuple):
    time: int
    name: str  # such as "After turn 3"
    detail: str
    side: Side


def versions_of(workspace: Workspace, name: str) -> list[FileVersion]:
    """Newest first, led by the disk. A content is listed once, under what first gave it."""
    with closing(Versions(workspace, 0, (0, None), trusted=False)) as versions:
        disk = versions.on_disk(name)
        found = [*_of_turns(workspace, name), *_of_commits(versions, name)]
    for time, file in journal.writes_to(str(workspace.root), [name], 0):
        change = file.as_change()
        found += [
            FileVersion(time, "Before a revert", "", change.before),
            FileVersion(time, "After a revert", "", change.after),
        ]
    first: dict[bytes, FileVersion] = {}
    for version in sorted(found, key=lambda each: each.time):
        if version.side.whole:
            first.setdefault(normalise(version.side.data), version)
    return [FileVersion(disk.modified or disk.time, "On disk now", "", disk.side), *reversed(first.values())]


def _of_turns(workspace: Workspace, name: str) -> list[FileVersion]:
    found = []
    touches = sorted(file_edits.of_file(workspace.root / name), key=lambda touch: touch.session.id)
    for _, group in groupby(touches, key=lambda touch: (touch.session.id, touch.info.path)):
        own = list(group)
        turns = {touch.turn.id: touch.turn for touch in own}
        entries = history_of(own[0].session, turns, only=own[0].info.path).own
        for turn_id, run in groupby(entries, key=lambda entry: entry.turn_id):
            made, turn = list(run), turns[turn_id or 0]
            detail = f"{one_line(turn.title or '', 80)} · {one_line(own[0].session.title, 40)}"
            found.append(
                FileVersion(made[0].time, f"Before turn {turn.number}", detail, made[0].shown.before)
            )
            found.append(
                FileVersion(made[-1].time, f"After turn {turn.number}", detail, made[-1].shown.after)
            )
    return found


def _of_commits(versions: Versions, name: str) -> list[FileVersion]:
    if (place := versions.locate(name)) is None:
        return []
    repository, path = place
    commits = (
        repository.commit(each.id)
        for each in file_commits(repository, [path], 0).get(path, [])[-_MOST_COMMITS:]
    )
    return [
        FileVersion(each.commit_time, f"Commit {each.id[:7]}", each.subject, repository.file(each.tree, path))
        for each in commits
        if each
    ]
