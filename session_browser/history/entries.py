"""What a file's history is made of."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from session_browser.domain.changes import Change, Side
from session_browser.store.edits import EditInfo


class Source(Enum):
    BASE = auto()  # what was committed when the history starts
    LATER_BASE = auto()  # the oldest commit, where none is old enough
    COMMIT = auto()
    CHECKOUT = auto()  # HEAD moved
    DISK = auto()


class Version(NamedTuple):
    """The whole file at a known moment."""

    path: str
    side: Side
    time: int
    source: Source
    commit: str = ""
    modified: int | None = None  # of the file on disk


@dataclass(eq=False)
class Entry:
    """One change. It is the work of `turn_id` unless `not_its_own` says why not."""

    change: Change
    time: int
    turn_id: int | None = None  # None for another session's edit, or a revert
    call: str = ""
    info: EditInfo | None = None  # None where no stored edit has it
    not_its_own: str | None = None
    is_suspect: bool = False  # yet one of the turn's commands may have made it
    recorded: Change | None = None  # as stored, where `change` is completed from the disk as it is now
    committed: Version | None = None  # an earlier version to offer, where the true one is unknown
    warning: str | None = None

    @property
    def shown(self) -> Change:
        """Today's files help a revert, but are no part of what the agent did."""
        return self.recorded or self.change

    @property
    def edit_ids(self) -> list[int]:
        return [self.info.id] if self.info else []


@dataclass
class Gap:
    """A change between two versions that no edit accounts for."""

    path: str
    before: Side
    after: Side
    since: int  # when the file was last really seen
    until: int  # and when next
    start: Entry | Version
    end: Entry | Version
    place: Entry | Version  # the event that it comes before
    replayed: list[Entry] = field(default_factory=list)  # edits that `before` has, though made in this time
    incomplete: bool = False  # some edit could not be replayed, and so is part of it
