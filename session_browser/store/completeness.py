"""Tells a record that only knows less than the stored one from a record that corrects it.

A session is read again from a copy without its backups, from an older copy, or after the agent has cleaned
up. The archive may by then be the only place that holds the rest.
"""

import re
from itertools import islice

from session_browser.diff.lines import normalise
from session_browser.domain.changes import Change, Content, Doubt, Kind, Side
from session_browser.domain.messages import Part, ToolCall
from session_browser.store.bodies import LOST_PARTS
from session_browser.store.text_index import text_of

_WORD = re.compile(r"[^\s\"'`=:,;()\\]{6,}")
_MOST_WORDS = 100


def lacks_outcome(new: list[Part], old: list[Part]) -> bool:
    """Whether `new` is the same tool call as it stood before its result came."""
    match new, old:
        case [ToolCall() as call, *_], [ToolCall() as stored, *_]:
            is_less = not call.finished or (call.is_preview and not stored.is_preview)
            return stored.finished and is_less and (call.id, call.name) == (stored.id, stored.name)
        case _:
            return False


def lacks_content(new: Change, old: Change) -> bool:
    """Whether `new` is the same change with less known of its sides, or without its hunks."""
    if old.whole and _snapshot_sides(new) < _snapshot_sides(old):
        return True
    if old.whole and not (new.before.known or new.after.known):
        return True
    if (
        _is_blind_write(new)
        and old.kind in (Kind.CREATE, Kind.EDIT)
        and old.whole
        and not _is_blind_write(old)
    ):
        return _follows_from(new.after, old.after)
    sides = ((new.before, old.before), (new.after, old.after))
    same = (new.kind, new.original_path) == (old.kind, old.original_path)
    less = any(a != b for a, b in sides) or (not new.whole and new.hunks is None and old.hunks is not None)
    return same and less and all(_follows_from(a, b) for a, b in sides)


def _snapshot_sides(change: Change) -> int:
    """Only a copy of the file itself has a mode, and no account pieced together later can correct it."""
    return sum(side.mode is not None for side in (change.before, change.after))


def _is_blind_write(change: Change) -> bool:
    """Whether it leaves open if there was a file before."""
    return Doubt.OVERWRITE in change.doubts or (change.kind is Kind.EDIT and not change.before.known)


def _follows_from(side: Side, stored: Side) -> bool:
    if not side.known or side == stored:
        return True
    if stored.content is not Content.BYTES or side.mode not in (None, stored.mode):
        return False
    if side.content is Content.TEXT:
        return normalise(side.data) == normalise(stored.data)
    return side.whole and side.data == stored.data


def lost_words(new: list[Part], old: list[Part]) -> set[str]:
    """What a message has lost by being written again, as when a secret is scrubbed from a transcript."""
    if old == LOST_PARTS:
        return set()
    before, after = ("\n".join(map(text_of, parts)) for parts in (old, new))
    if after.startswith(before):  # it has only grown
        return set()
    missing = set(_WORD.findall(before)).difference(_WORD.findall(after))
    return {word for word in islice(missing, _MOST_WORDS) if word not in after}
