"""Which rows a session has: all of them, or each turn's prompts and final reply."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from session_browser.domain.messages import Mark, MessageKind
from session_browser.store.messages import Entry
from session_browser.store.models import Turn
from session_browser.ui.backend.views import SessionView

Row = Turn | Entry
T = TypeVar("T")
_LOOKING = (Mark.READ.value, Mark.SEARCH.value)
_PROMPT, _TEXT = MessageKind.PROMPT.value, MessageKind.TEXT.value


def row_key(item: Row) -> int:
    """The same for a row before and after a reload."""
    return item.id if isinstance(item, Entry) else -item.id


class Steps(NamedTuple):
    """The messages of a turn that are neither a prompt nor its final reply. Clicking shows or hides them."""

    turn_id: int
    number: int
    shown: bool


class Run(NamedTuple):
    """Reads and searches in a row. Clicking shows or hides them."""

    members: tuple[int, ...]  # the ids of their messages
    reads: int
    shown: bool


@dataclass
class Outline:
    rows: list[Row] = field(default_factory=list)
    brief: bool = False
    turn_rows: dict[int, int] = field(default_factory=dict)
    steps: dict[int, Steps] = field(default_factory=dict)  # by the row that offers them
    files: dict[int, int] = field(default_factory=dict)  # a turn's id, by the row that lists its files
    runs: dict[int, Run] = field(default_factory=dict)  # by the row of the first
    new_row: int | None = None  # the first that the person has not seen
    turns: list[Turn] = field(default_factory=list)
    entries: dict[int | None, list[Entry]] = field(default_factory=dict)  # by turn id
    kept: int = 0  # how many of the first rows are those of the outline before it


def outline(
    view: SessionView,
    brief: bool = False,
    opened: Collection[int] = (),
    open_runs: Collection[int] | None = None,
    earlier: Outline | None = None,
) -> Outline:
    """With `brief`, only the `opened` turns have their steps. What precedes the first turn is whole.

    Given `open_runs`, by their first messages, every other run of reads is one row. `earlier` is of
    the same session with the same choices, and spares the work on the turns that have not changed.
    """
    by_turn: dict[int | None, list[Entry]] = defaultdict(list)
    for owner, own in groupby(view.entries, attrgetter("turn_id")):
        by_turn[owner] += own
    result = _unchanged_start(earlier, view.turns, by_turn) or Outline([*by_turn[None]], brief)
    result.turns, result.entries, rows = view.turns, by_turn, result.rows
    for turn in view.turns[len(result.turn_rows) :]:
        turn_id = turn.id
        result.turn_rows[turn_id] = heading = len(rows)
        entries = by_turn[turn_id]
        kept = _prompts_and_answer(entries) if brief else entries
        rows.append(turn)
        for is_looking, group in groupby(
            entries if turn_id in opened else kept, lambda e: e.mark in _LOOKING
        ):
            run = list(group)
            if is_looking and open_runs is not None and len(run) > 1:
                reads, shown = sum(entry.mark == Mark.READ for entry in run), run[0].id in open_runs
                result.runs[len(rows)] = Run(tuple(entry.id for entry in run), reads, shown)
                del run[len(run) if shown else 1 :]
            rows += run
        if hidden := len(entries) - len(kept):
            result.steps[heading + (entries[0].kind == _PROMPT)] = Steps(turn_id, hidden, turn_id in opened)
        if brief and turn_id not in opened:
            result.files[len(rows) - 1] = turn_id
    if view.first_new is not None:
        start = min(earlier.new_row or 0, result.kept) if earlier else 0
        later = enumerate(rows[start:], start)
        new = next((at for at, row in later if isinstance(row, Entry) and row.id >= view.first_new), None)
        result.new_row = new and new - (not isinstance(rows[new - 1], Entry))  # above its turn's heading
    return result


def _unchanged_start(
    earlier: Outline | None, turns: list[Turn], entries: dict[int | None, list[Entry]]
) -> Outline | None:
    if earlier is None or not earlier.turns or earlier.entries[None] != entries[None]:
        return None
    pairs = zip(earlier.turns, turns, strict=False)
    changed = (old for old, new in pairs if old is not new or earlier.entries[key := old.id] != entries[key])
    # The last turns are always read anew, so there is one unless they have all gone.
    if (first := next(changed, None)) is None:
        return None
    end = earlier.turn_rows[first.id]

    def above(by_row: dict[int, T]) -> dict[int, T]:
        return {row: each for row, each in by_row.items() if row < end}

    turn_rows = {turn_id: row for turn_id, row in earlier.turn_rows.items() if row < end}
    return Outline(
        earlier.rows[:end],
        earlier.brief,
        turn_rows,
        above(earlier.steps),
        above(earlier.files),
        above(earlier.runs),
        kept=end,
    )


def _prompts_and_answer(entries: list[Entry]) -> list[Entry]:
    answer = next((entry for entry in reversed(entries) if entry.kind == _TEXT), None)
    return [entry for entry in entries if entry.kind == _PROMPT or entry is answer]
