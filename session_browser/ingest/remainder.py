"""Fits a transcript's own edits of a file between two snapshots, with no snapshot around each call."""

from typing import NamedTuple

from session_browser.diff.merge import like, reverse
from session_browser.diff.net import same
from session_browser.domain.changes import Change, Content, Side


class Link(NamedTuple):
    edit: int  # an index into the told edits
    told: bool  # False for what else happened before that edit, or after the last
    before: Side
    after: Side


def chain(start: Side, end: Side, told: list[Change]) -> list[Link]:
    """Steps that lead from `start` to `end` without a gap, so that their sum is exact and counted once.

    It works backwards. An edit whose earlier content cannot be worked out takes in all that came before it.
    """
    links, now = [], end
    for index, edit in reversed(list(enumerate(told))):
        after = _in_bytes(edit.after, now, start) or now
        if after != now:
            links.append(Link(index + 1, False, after, now))
        before = _before(edit, after, start)
        if before is None or (index == 0 and same(start, before)):
            return [Link(index, True, start, after), *reversed(links)]
        links.append(Link(index, True, before, after))
        now = before
    return [Link(0, False, start, now), *reversed(links)]


def _in_bytes(side: Side, near: Side, far: Side) -> Side | None:
    """A side with the line ends and mode that the versions around it show."""
    if not side.whole:
        return side if side.absent else None
    if same(side, near):
        return near
    model = near if near.whole else far
    return Side.of(like(side.data, model.data) if side.content is Content.TEXT else side.data, model.mode)


def _before(edit: Change, after: Side, start: Side) -> Side | None:
    if edit.before.known:
        return _in_bytes(edit.before, after, start)
    if edit.hunks and after.whole and (reversal := reverse(edit, after.data)).clean:
        return Side.of(reversal.result(), after.mode)
    return None
