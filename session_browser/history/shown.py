"""The changes that a diff or a patch of some turns shows."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from session_browser.diff.net import net_changes
from session_browser.domain import clock
from session_browser.domain.changes import Change
from session_browser.domain.text import listing
from session_browser.history.build import History, history_of
from session_browser.history.entries import Entry
from session_browser.store import journal, messages
from session_browser.store.models import Session


@dataclass
class Shown:
    history: History
    entries: list[Entry]
    reverted: list[str] = field(default_factory=list)  # files whose reverted work is left out

    @property
    def changes(self) -> list[Change]:
        return [entry.shown for entry in self.entries]

    @property
    def notes(self) -> list[str]:
        others = list(dict.fromkeys(entry.change.path for entry in self.history.others))
        found = [f"Reverted work is left out of {listing(self.reverted)}."] * bool(self.reverted)
        return found + [
            f"Changes that are not known to be the agent's are left out of {listing(others)}."
        ] * bool(others)


def shown_changes(
    session: Session, turn_ids: Collection[int] | None, *, with_reverted: bool = False
) -> Shown:
    """With None, of the whole session and without its reverted work. Named turns are always shown."""
    history = history_of(session, list(messages.turn_starts(session)) if turn_ids is None else turn_ids)
    if turn_ids is not None or with_reverted:
        return Shown(history, history.own)
    return without_reverted(session, history)


def without_reverted(session: Session, history: History) -> Shown:
    marks = journal.marks([edit_id for entry in history.own for edit_id in entry.edit_ids])
    whole = {mark.edit_id for mark in marks if not mark.partial}
    turns = journal.reverted_turns({entry.turn_id or 0 for entry in history.own})
    writes: dict[str, list[Change]] = defaultdict(list)
    for operation in journal.reverts_in_force(session.uid, {mark.operation_id for mark in marks}):
        back = journal.reapplied_paths(operation)
        for file in journal.files(operation):
            if file.path not in back:
                writes[file.path].append(file.as_change())
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for entry in history.own:
        by_file[entry.change.path].append(entry)
    renamed = {
        name for e in history.own if e.change.original_path for name in (e.change.path, e.change.old_path)
    }
    dropped: set[Entry] = set()
    taken_back: list[Change] = []
    for name, entries in by_file.items():
        gone = {entry for entry in entries if entry.turn_id in turns or whole.intersection(entry.edit_ids)}
        # What the reverts wrote is exact, also for single hunks. It counts where it can be folded in.
        if name in writes and name not in renamed and len(gone) < len(entries):
            if len(net_changes([*(entry.shown for entry in entries), *writes[name]])) <= 1:
                taken_back += writes[name]
                continue
            partial = {mark.edit_id for mark in marks} - whole
            taken_back += (
                writes[name] if not gone and any(partial.intersection(e.edit_ids) for e in entries) else ()
            )
        dropped |= gone
    names = dict.fromkeys(
        [*(entry.change.path for entry in history.own if entry in dropped), *(c.path for c in taken_back)]
    )
    kept = [entry for entry in history.own if entry not in dropped]
    return Shown(history, kept + [Entry(change, clock.now()) for change in taken_back], list(names))
