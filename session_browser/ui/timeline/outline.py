"""Which rows a session has: all of them, or each turn's prompts and final reply."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from session_browser.domain.messages import MessageKind
from session_browser.store.messages import Entry
from session_browser.store.models import Turn
from session_browser.ui.backend.views import SessionView

Row = Turn | Entry
_PROMPT, _TEXT = MessageKind.PROMPT.value, MessageKind.TEXT.value


def row_key(item: Row) -> int:
    """The same for a row before and after a reload."""
    return item.id if isinstance(item, Entry) else -item.id


class Steps(NamedTuple):
    """The messages of a turn that are neither a prompt nor its final reply. Clicking shows or hides them."""

    turn_id: int
    number: int
    shown: bool


@dataclass
class Outline:
    rows: list[Row] = field(default_factory=list)
    brief: bool = False
    turn_rows: dict[int, int] = field(default_factory=dict)
    steps: dict[int, Steps] = field(default_factory=dict)  # by the row that offers them
    files: dict[int, int] = field(default_factory=dict)  # a turn's id, by the row that lists its files


def outline(view: SessionView, brief: bool = False, opened: Collection[int] = ()) -> Outline:
    """With `brief`, only the `opened` turns have their steps. What precedes the first turn is whole."""
    by_turn: dict[int | None, list[Entry]] = defaultdict(list)
    for owner, run in groupby(view.entries, attrgetter("turn_id")):
        by_turn[owner] += run
    result = Outline([*by_turn[None]], brief)
    rows = result.rows
    for turn in view.turns:
        turn_id = turn.id
        result.turn_rows[turn_id] = heading = len(rows)
        entries = by_turn[turn_id]
        kept = _prompts_and_answer(entries) if brief else entries
        rows += [turn, *(entries if turn_id in opened else kept)]
        if hidden := len(entries) - len(kept):
            result.steps[heading + (entries[0].kind == _PROMPT)] = Steps(turn_id, hidden, turn_id in opened)
        if brief and turn_id not in opened:
            result.files[len(rows) - 1] = turn_id
    return result


def _prompts_and_answer(entries: list[Entry]) -> list[Entry]:
    answer = next((entry for entry in reversed(entries) if entry.kind == _TEXT), None)
    return [entry for entry in entries if entry.kind == _PROMPT or entry is answer]
