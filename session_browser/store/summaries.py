"""What each turn did to the files, in brief, and how much of it has been taken back."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from session_browser.store import edits, journal
from session_browser.store.edits import EditInfo
from session_browser.store.models import Session


class Reverted(StrEnum):
    NO = "no"
    PARTLY = "partly"
    WHOLLY = "wholly"


@dataclass
class TurnSummary:
    edits: list[EditInfo] = field(default_factory=list)
    reverted: Reverted = Reverted.NO

    @property
    def files(self) -> int:
        return len({edit.path for edit in self.edits})

    @property
    def added(self) -> int:
        return sum(edit.added or 0 for edit in self.edits)

    @property
    def removed(self) -> int:
        return sum(edit.removed or 0 for edit in self.edits)


def by_turn(session: Session) -> dict[int, TurnSummary]:
    """Keyed by turn id; a turn without edits gives an empty summary."""
    summaries: dict[int, TurnSummary] = defaultdict(TurnSummary)
    infos = edits.of_turns(session)
    for info in infos:
        summaries[info.turn_id].edits.append(info)
    marks = journal.marks([info.id for info in infos])
    touched, whole = {mark.edit_id for mark in marks}, {mark.edit_id for mark in marks if not mark.partial}
    for summary in summaries.values() if marks else ():
        ids = {edit.id for edit in summary.edits}
        if ids & touched:
            summary.reverted = Reverted.WHOLLY if ids <= whole else Reverted.PARTLY
    return summaries
