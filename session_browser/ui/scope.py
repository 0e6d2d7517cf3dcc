"""What the person is looking at, which is also what a revert acts on."""

from dataclasses import dataclass, replace
from enum import IntEnum

from session_browser.store.edits import EditInfo
from session_browser.store.models import Turn
from session_browser.store.review import TurnFile
from session_browser.store.turn_summaries import Reverted
from session_browser.ui.backend.views import SessionView


class Extent(IntEnum):
    EDIT = 0
    TURNS = 1
    SESSION = 2
    NEW = 3  # what has not been reviewed
    PROJECT = 4  # the working tree or the branch, as git sees it


@dataclass(frozen=True)
class Scope:
    view: SessionView
    turn_ids: frozenset[int] = frozenset()
    extent: Extent = Extent.TURNS
    edit: EditInfo | None = None
    pivot: int | None = None  # the id of the turn that a range was begun at
    reviewed: frozenset[TurnFile] = frozenset()  # for `Extent.NEW`, as of when that was chosen

    @classmethod
    def opening(cls, view: SessionView, number: int | None = None) -> "Scope":
        """The given turn, else the first that changed a file, else the first."""
        wanted = [turn for turn in view.turns if turn.number == number]
        wanted = wanted or [turn for turn in view.turns if view.summaries[turn.id].edits] or view.turns
        return cls(view, frozenset(turn.id for turn in wanted[:1]))

    @property
    def turns(self) -> list[Turn]:
        return [turn for turn in self.view.turns if turn.id in self.turn_ids]

    @property
    def numbers(self) -> tuple[int, ...]:
        """Of the turns whose diff is shown."""
        shown = self.shown_ids
        return tuple(turn.number for turn in self.view.turns if turn.id in shown)

    @property
    def shown_ids(self) -> frozenset[int]:
        if self.extent >= Extent.NEW:
            return frozenset(edit.turn_id for edit in self.edits)
        return (
            frozenset(turn.id for turn in self.view.turns) if self.extent is Extent.SESSION else self.turn_ids
        )

    @property
    def name(self) -> str:
        return {Extent.SESSION: "session", Extent.NEW: "what is new", Extent.PROJECT: "all"}.get(
            self.extent, self.turns_name
        )

    def with_extent(self, extent: Extent) -> "Scope":
        return replace(
            self, extent=extent, reviewed=frozenset(self.view.review.marked if extent is Extent.NEW else ())
        )

    @property
    def has_changes(self) -> bool:
        """Whether its diff may show any."""
        return bool(self.extent is Extent.PROJECT or self.edits or self.commands)

    @property
    def is_last_turn(self) -> bool:
        return self.extent is Extent.TURNS and self.turn_ids == {turn.id for turn in self.view.turns[-1:]}

    @property
    def turns_name(self) -> str:
        turns = self.turns
        return f"{len(turns)} turns" if len(turns) > 1 else f"turn {turns[0].number}" if turns else "turn"

    @property
    def edits(self) -> list[EditInfo]:
        if self.extent is Extent.PROJECT:
            return []
        if self.extent is Extent.NEW:
            standing = (each for each in self.view.summaries.values() if each.reverted is not Reverted.WHOLLY)
            return [e for each in standing for e in each.edits if (e.turn_id, e.path) not in self.reviewed]
        turn_ids = self.view.summaries if self.extent is Extent.SESSION else sorted(self.turn_ids)
        return [edit for turn_id in turn_ids for edit in self.view.summaries[turn_id].edits]

    @property
    def commands(self) -> int:
        """How many of the turns' calls may have changed files without leaving an edit."""
        turn_ids = self.shown_ids
        return sum(self.view.commands.get(turn_id, 0) for turn_id in turn_ids)

    @property
    def reverted(self) -> Reverted:
        summaries = [self.view.summaries[turn_id] for turn_id in self.turn_ids]
        states = {
            summary.reverted for summary in summaries if summary.edits or summary.reverted is not Reverted.NO
        } or {Reverted.NO}
        return states.pop() if len(states) == 1 else Reverted.PARTLY

    def with_turn(self, turn_id: int, *, toggle: bool = False, extend: bool = False) -> "Scope":
        if toggle:
            return Scope(self.view, self.turn_ids ^ {turn_id} or frozenset({turn_id}), pivot=turn_id)
        pivot = self._pivot if extend and self.turns else turn_id
        ends = [at for at, turn in enumerate(self.view.turns) if turn.id in (pivot, turn_id)]
        return Scope(self.view, frozenset(t.id for t in self.view.turns[ends[0] : ends[-1] + 1]), pivot=pivot)

    @property
    def _pivot(self) -> int:
        return self.pivot if self.pivot is not None and self.pivot in self.turn_ids else self.turns[0].id

    def next_end(self, direction: int) -> Turn | None:
        """Where the range's free end would be after one step, which may also shorten it."""
        if not (turns := self.turns):
            return None
        at = (turns[-1] if turns[0].id == self._pivot else turns[0]).number - 1 + direction
        return self.view.turns[at] if 0 <= at < len(self.view.turns) else None

    def with_edit(self, edit: EditInfo) -> "Scope":
        return Scope(self.view, frozenset({edit.turn_id}), Extent.EDIT, edit)

    def refreshed(self, view: SessionView) -> "Scope":
        """The same place in a newer reading of the session."""
        kept = self.turn_ids & {turn.id for turn in view.turns}
        if not kept:
            return Scope.opening(view)
        if self.edit is not None and self.edit not in view.summaries[self.edit.turn_id].edits:
            return Scope(view, kept)
        return replace(self, view=view, turn_ids=kept)

    def neighbour(self, direction: int) -> Turn | None:
        numbers = [turn.number for turn in self.turns]
        at = (max(numbers) if direction > 0 else min(numbers)) - 1 + direction if numbers else 0
        return self.view.turns[at] if 0 <= at < len(self.view.turns) else None
