"""What each turn did to the files, in brief, and how much of it has been reverted."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from session_browser.store import journal, messages, sessions, sql
from session_browser.store.edits import EditInfo, of_turns
from session_browser.store.models import RevertedTurn, RevertMark, Session, Turn


class Reverted(StrEnum):
    NO = "no"
    PARTLY = "partly"
    WHOLLY = "wholly"


@dataclass
class TurnSummary:
    edits: list[EditInfo] = field(default_factory=list)
    reverted: Reverted = Reverted.NO
    original_reverted: Reverted = Reverted.NO  # of the turn that a fork copied this one from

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
    summaries = _summaries(of_turns(session))
    for turn_id in (
        journal.reverted_turns(messages.turn_starts(session)) if RevertedTurn.select().exists() else ()
    ):
        summaries[turn_id].reverted = Reverted.WHOLLY
    if session.parent_id is not None and RevertMark.select().exists():
        _mark_copies(session, summaries)
    return summaries


def _mark_copies(fork: Session, summaries: dict[int, TurnSummary]) -> None:
    ancestor, seen, copied = fork, {fork.id}, Turn.alias()
    while ancestor.parent_id is not None and ancestor.parent_id not in seen:
        ancestor = sessions.by_id(ancestor.parent_id)
        seen.add(ancestor.id)
        copies = dict(
            sql.tuples(
                Turn.select(Turn.id, copied.id)
                .join(copied, on=copied.key == Turn.key)
                .where(Turn.session_id == ancestor.id, copied.session_id == fork.id, copied.copied)
            )
        )
        for turn_id, original in _summaries(of_turns(ancestor, copies)).items():
            copy = summaries[copies[turn_id]]
            if original.reverted is not Reverted.NO and copy.original_reverted is not Reverted.WHOLLY:
                copy.original_reverted = original.reverted


def _summaries(infos: list[EditInfo]) -> dict[int, TurnSummary]:
    summaries: dict[int, TurnSummary] = defaultdict(TurnSummary)
    for info in infos:
        summaries[info.turn_id].edits.append(info)
    marks = journal.marks([info.id for info in infos])
    touched, whole = {mark.edit_id for mark in marks}, {mark.edit_id for mark in marks if not mark.partial}
    for summary in summaries.values() if marks else ():
        ids = {edit.id for edit in summary.edits}
        if ids & touched:
            summary.reverted = Reverted.WHOLLY if ids <= whole else Reverted.PARTLY
    return summaries
