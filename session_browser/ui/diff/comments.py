"""Line comments: anchoring one to a line, finding that line in another diff, and wording them as a prompt."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from session_browser.diff.anchor import anchor_at, find
from session_browser.domain.annotations import Anchor, Comment
from session_browser.domain.text import one_line, printable
from session_browser.store.edits import EditInfo
from session_browser.ui.backend.project import ProjectDiff
from session_browser.ui.backend.views import FileDiff, SessionView
from session_browser.ui.diff.rows import (
    NO_HUNK,
    Line,
    LinePosition,
    PlacedComment,
    Row,
    has_context,
    new_lines,
)
from session_browser.ui.scope import Scope


class _Candidate(NamedTuple):
    """A line that a comment may belong under. The greatest is the best."""

    same_number: bool
    support: float  # how well its neighbours match
    file: int
    position: LinePosition


def lines_name(comment: Comment) -> str:
    """Such as "line 4" or "removed lines 4–6"."""
    side, other_marker = ("removed ", "+") if comment.removed else ("", "-")
    last = comment.anchor.line
    size = sum(not line.startswith(other_marker) for line in comment.quote)
    if last is None:
        return f"{side}line of unknown number"
    return f"{side}lines {last - size + 1}–{last}" if size > 1 else f"{side}line {last}"


def as_prompt(view: SessionView) -> str:
    """All the session's comments, free of control characters because they get pasted into a terminal."""
    numbers = {turn.id: turn.number for turn in view.turns}
    parts = [
        "I reviewed your changes. Please address each comment below. Line numbers are from the turn named, "
        "and may have moved since, so go by the quoted lines."
    ]

    def file_order(entry: tuple[int, Comment]) -> tuple[str, int]:
        _, comment = entry
        return comment.path, comment.anchor.line or 0

    ordered = sorted(view.review.open_comments, key=file_order)
    for number, (turn_id, comment) in enumerate(ordered, start=1):
        quote = "\n".join(comment.quote)
        longest_run = max(map(len, re.findall("`+", quote)), default=0)
        fence = "`" * max(3, longest_run + 1)
        lines = f", {lines_name(comment)}" if comment.anchor.line else ""
        where = f"{one_line(comment.path, 1000)}{lines} (turn {numbers.get(turn_id, '?')})"
        parts.append(f"## {number}. {where}\n\n{fence}diff\n{quote}\n{fence}\n\n{comment.text}")
    return printable("\n\n".join(parts)) + "\n"


def edits_by_file(files: Sequence[FileDiff], edits: Sequence[EditInfo]) -> dict[str, list[EditInfo]]:
    """By each file's path, the edits that went into its diff, under any name that it had."""
    by_name: dict[str, list[EditInfo]] = defaultdict(list)
    for edit in edits:
        by_name[edit.path].append(edit)
    renames = [(edit.original_path, edit.path) for edit in edits if edit.original_path]
    paths, found = {file.change.path for file in files}, {}
    for path in paths:
        names = {path}
        for old, new in (*renames, *reversed(renames)):
            if old in names or new in names:
                names |= {old, new} - paths  # a name that is in use again is another file's
        found[path] = [edit for name in names for edit in by_name[name]]
    return found


def latest_name(file: FileDiff, scope: Scope) -> str:
    """Where later turns have moved the file."""
    path = file.change.path
    for turn in scope.view.turns[max(scope.numbers, default=0) :]:
        for edit in scope.view.summaries[turn.id].edits:
            if edit.original_path == path:
                path = edit.path
    return path


def anchor_of(file: FileDiff, hunk: int, line: Line) -> Anchor:
    """The line's text and neighbours, by which it can be found in another version of the file."""
    if line.new is not None and has_context(file):
        return anchor_at(new_lines(file), line.new)
    own = file.hunks[hunk]
    if line.new is None:
        return anchor_at(own.old, (line.old or 0) - (own.old_start or 0), own.old_start)
    return anchor_at(own.new, line.new - (own.new_start or 0), own.new_start)


def surviving_line(rows: Sequence[Row], at: int) -> tuple[int, Line] | None:
    """This row's line on the new side, or the nearest in its file, with its hunk."""
    start = rows[at]
    wants_a_hunk = not start.cells and start.hunk == NO_HUNK  # from a heading or a gap, skip context lines
    for indexes in (range(at, len(rows)), range(at, -1, -1)):
        for index in indexes:
            row = rows[index]
            if row.file != start.file or start.hunk not in (NO_HUNK, row.hunk):
                break
            if wants_a_hunk and row.hunk == NO_HUNK:
                continue
            line = row.cells[-1] if row.cells else None
            if line is not None and line.new is not None:
                return row.hunk, line
    return None


def place_comments(
    scope: Scope, files: Sequence[FileDiff], comments: Iterable[tuple[int, Comment]]
) -> list[PlacedComment]:
    """A comment shows in every diff that shares a turn with the one it was made in."""
    by_id = {turn.id: turn.number for turn in scope.view.turns}
    by_key = {turn.key: turn.number for turn in scope.view.turns}
    shown, placed = set(scope.numbers), []
    for turn_id, comment in comments:
        last = by_id.get(turn_id, 0)
        first = by_key.get(comment.first_turn, last)
        indexes = [
            at for at, file in enumerate(files) if comment.path in (file.change.path, file.change.old_path)
        ]
        if not indexes or shown.isdisjoint(range(first, last + 1)):
            continue
        candidates = [each for at in indexes for each in _candidates(at, files[at], comment)]
        if candidates:
            best = max(candidates)
            placed.append(PlacedComment(comment, best.file, best.position))
        elif shown >= {first, last}:
            placed.append(PlacedComment(comment, indexes[0], None))
    return placed


def place_in_project(project: ProjectDiff, comments: Iterable[tuple[int, Comment]]) -> list[PlacedComment]:
    """A resolved comment whose line has gone is of no more interest."""
    indexes, placed = {file.change.path: at for at, file in enumerate(project.files)}, []
    for _, comment in comments:
        if (at := indexes.get(project.paths.get(comment.id, comment.path))) is not None:
            best = max(_candidates(at, project.files[at], comment), default=None)
            placed += [PlacedComment(comment, at, best and best.position)] * bool(
                best or not comment.resolved
            )
    return placed


def _candidates(index: int, file: FileDiff, comment: Comment) -> Iterator[_Candidate]:
    known: list[tuple[int, int | None, list[bytes]]]  # hunk, first line, lines
    if comment.removed:
        known = [(at, hunk.old_start, hunk.old) for at, hunk in enumerate(file.hunks)]
    elif has_context(file):
        known = [(NO_HUNK, 0, new_lines(file))]
    else:
        known = [(at, hunk.new_start, hunk.new) for at, hunk in enumerate(file.hunks)]
    for hunk, start, lines in known:
        found = find(comment.anchor, lines, start or 0)
        if found is not None and found.exact:
            position = LinePosition(
                comment.removed, (start or 0) + found.at, hunk if start is None else NO_HUNK
            )
            yield _Candidate(position.at + 1 == comment.anchor.line, found.support, index, position)
