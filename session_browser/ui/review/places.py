"""From a line of a diff to an anchor that outlasts the diff, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from session_browser.api.views import FileDiff
from session_browser.diff.locate import anchor_at, find
from session_browser.domain.annotations import Anchor, Comment
from session_browser.store.edits import EditInfo
from session_browser.ui.diff import context
from session_browser.ui.diff.layout import Pin, Spot
from session_browser.ui.diff.rows import NO_HUNK, Line, Row
from session_browser.ui.scope import Scope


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
            path = edit.path if edit.original_path == path else path
    return path


def anchor_of(file: FileDiff, hunk: int, line: Line) -> Anchor:
    if line.new is not None and context.has_context(file):
        return anchor_at(context.new_lines(file), line.new)
    own = file.hunks[hunk]
    if line.new is None:
        return anchor_at(own.old, (line.old or 0) - (own.old_start or 0), own.old_start)
    return anchor_at(own.new, line.new - (own.new_start or 0), own.new_start)


def surviving_line(rows: Sequence[Row], at: int) -> tuple[int, Line] | None:
    """This row's line on the new side, or the nearest in its file, with its hunk."""
    for order in (range(at, len(rows)), range(at, -1, -1)):
        for row in map(rows.__getitem__, order):
            if row.file != rows[at].file or (rows[at].hunk not in (NO_HUNK, row.hunk)):
                break
            if not rows[at].cells and rows[at].hunk == NO_HUNK and row.hunk == NO_HUNK:
                continue
            if row.cells and (line := row.cells[-1]) and line.new is not None:
                return row.hunk, line
    return None


def pins(scope: Scope, files: Sequence[FileDiff], comments: Iterable[tuple[int, Comment]]) -> list[Pin]:
    """A comment shows in every diff that shares a turn with the one it was made in."""
    by_id = {turn.id: turn.number for turn in scope.view.turns}
    by_key = {turn.key: turn.number for turn in scope.view.turns}
    shown, found = set(scope.numbers), []
    for turn_id, comment in comments:
        last = by_id.get(turn_id, 0)
        turns = range(by_key.get(comment.first_turn, last), last + 1)
        own = [
            at for at, file in enumerate(files) if comment.path in (file.change.path, file.change.old_path)
        ]
        if not own or shown.isdisjoint(turns):
            continue
        spots = [(rank, at, spot) for at in own for rank, spot in _spots(files[at], comment)]
        if spots:
            found.append(Pin(comment, *max(spots)[1:]))
        elif shown >= {turns[0], last}:
            found.append(Pin(comment, own[0], None))
    return found


def _spots(file: FileDiff, comment: Comment) -> Iterator[tuple[tuple[bool, float], Spot]]:
    """Each with a rank: one at the very line beats one with better neighbours."""
    stretches: list[tuple[int, int | None, list[bytes]]]
    if comment.removed:
        stretches = [(at, hunk.old_start, hunk.old) for at, hunk in enumerate(file.hunks)]
    elif context.has_context(file):
        stretches = [(NO_HUNK, 0, context.new_lines(file))]
    else:
        stretches = [(at, hunk.new_start, hunk.new) for at, hunk in enumerate(file.hunks)]
    for hunk, start, lines in stretches:
        if (found := find(comment.anchor, lines, start or 0)) is not None and found.exact:
            spot = Spot(comment.removed, (start or 0) + found.at, hunk if start is None else NO_HUNK)
            yield (spot.at + 1 == comment.anchor.line, found.support), spot
