"""What a person asks to have taken back, put back or committed, and what that would do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from session_browser.diff.net import same, spanning
from session_browser.domain.changes import Change, FileState, Hunk, Kind, Replacement
from session_browser.domain.errors import Refused
from session_browser.history.entries import Version


@dataclass
class Step:
    """A change to reverse."""

    change: Change
    edit_ids: list[int] = field(default_factory=list)
    time: int | None = None
    partial: bool = False  # it is only some of those edits' hunks
    part_of: Change | None = None  # the change that has them all
    committed: Version | None = None  # to offer, if its earlier content is unknown


def joined(steps: Iterable[Step]) -> list[Step]:
    """Merging a file's net change once conflicts less than merging each edit, and is what git would do."""
    result: list[Step] = []
    open_steps: dict[str, Step] = {}
    for step in steps:
        change = step.change
        previous = open_steps.pop(change.path, None)
        open_steps.pop(change.old_path, None)
        if previous and change.kind is not Kind.RENAME and _follows(previous.change, change):
            previous.change = spanning(previous.change, change, previous.change.before, change.after)
            previous.edit_ids = previous.edit_ids + step.edit_ids
            previous.partial, previous.part_of = previous.partial or step.partial, None
            step = previous
        else:
            result.append(step := replace(step))
        if change.kind is not Kind.RENAME:
            open_steps[change.path] = step
    return result


def _follows(first: Change, second: Change) -> bool:
    if not (first.whole and second.after.known):
        return False
    # After a blind overwrite, nothing that came between is left to keep.
    return same(first.after, second.before) or (not second.before.known and second.hunks is None)


def with_other_names(names: Iterable[str], changes: Iterable[Change]) -> set[str]:
    """These paths, and every name that the same files had before or after a rename."""
    found = set(names)
    renames = [{change.path, change.old_path} for change in changes if change.kind is Kind.RENAME]
    while more := {name for pair in renames if pair & found for name in pair} - found:
        found |= more
    return found


class Verb(StrEnum):
    REVERT = "revert"
    UNDO = "undo"
    REAPPLY = "reapply"
    STAGE = "stage"
    COMMIT = "commit"

    @property
    def past(self) -> str:
        return {"undo": "undid", "reapply": "reapplied", "stage": "staged", "commit": "committed"}.get(
            self, "reverted"
        )

    @property
    def is_for_git(self) -> bool:
        """Such a plan changes the index or makes a commit, and no file."""
        return self in (Verb.STAGE, Verb.COMMIT)


class Choice(StrEnum):
    NOW = "now"
    EARLIER = "earlier"
    OWN = "own"  # the text in `Decisions.texts`


@dataclass(frozen=True)
class Decisions:
    """How the person has settled what a first plan could not."""

    skipped: frozenset[str] = frozenset()
    choices: Mapping[str, Choice] = field(default_factory=dict)  # by conflict id
    prefer: Choice | None = None  # for conflicts that `choices` does not name
    also: tuple[int, ...] = ()  # row ids of further turns, of any session, to revert whole
    allow_outside: bool = False
    included: frozenset[str] = frozenset()  # files whose changes go even if not known to be the agent's
    texts: Mapping[str, bytes] = field(default_factory=dict)  # by conflict id


@dataclass(frozen=True)
class Selection:
    """Some lines of one file's diff, as the person saw it."""

    change: Change
    hunks: tuple[Hunk, ...]  # with the lines that were not chosen left as they are
    name: str  # such as "3 lines"


@dataclass(frozen=True)
class RevertRequest:
    session: str
    turns: tuple[int, ...]  # numbers
    paths: tuple[str, ...] = ()  # none means all
    hunks: tuple[int, ...] = ()  # counted from 1 through the net diff of those turns and paths
    workspace: str | None = None
    decisions: Decisions = Decisions()
    of_session: bool = False  # the hunks are those of the session's diff, which leaves out reverted work
    selection: Selection | None = None  # in place of `hunks`
    verb: Verb = Verb.REVERT


@dataclass(frozen=True)
class ProjectRequest:
    """For changes that were seen in the project itself, whoever made them."""

    workspace: str
    changes: tuple[Change, ...]
    name: str  # such as "1 hunk of app.py"
    verb: Verb = Verb.REVERT
    edit_ids: tuple[int, ...] = ()  # that are behind them
    turn_ids: tuple[int, ...] = ()
    decisions: Decisions = Decisions()


@dataclass(frozen=True)
class UndoRequest:
    operation: int | None = None  # the latest revert by default
    workspace: str | None = None
    decisions: Decisions = Decisions()


class Outcome(StrEnum):
    RESTORED = "restored"
    RECREATED = "recreated"
    DELETED = "deleted"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    CONFLICT = "conflict"
    UNKNOWN = "unknown"
    UNSAFE = "unsafe"

    @property
    def blocks(self) -> bool:
        return self in (Outcome.CONFLICT, Outcome.UNKNOWN, Outcome.UNSAFE)

    @property
    def writes(self) -> bool:
        return self in (Outcome.RESTORED, Outcome.RECREATED, Outcome.DELETED)


@dataclass(frozen=True)
class Conflict:
    """Two versions of some lines, or of the whole file if `line` is None. None stands for no file."""

    id: str
    line: int | None
    now: bytes | None
    earlier: bytes | None
    earlier_label: str
    choice: Choice | None
    base: bytes | None = None  # as the turn left those lines
    around: tuple[bytes, bytes] = (b"", b"")  # some lines above and below


@dataclass(frozen=True)
class Culprit:
    """A later turn that a conflict comes from."""

    turn_id: int
    name: str  # such as "turn 5", with the session's title if that is another
    prompt: str | None


@dataclass
class FilePlan:
    path: str
    outcome: Outcome = Outcome.UNCHANGED
    reason: str | None = None
    now: FileState | None = None
    then: FileState | None = None  # with undecided conflicts left as they are now
    recorded_as: set[str] = field(default_factory=set)  # the names to put in `Decisions.skipped`
    conflicts: list[Conflict] = field(default_factory=list)
    culprits: list[Culprit] = field(default_factory=list)
    others: str | None = None  # why a change to it in the turn's time is not known to be the agent's

    @property
    def replacement(self) -> Replacement:
        return Replacement(self.path, self.now, self.then)


@dataclass(frozen=True)
class Breakage:
    """Code that stays, and needs something that the revert removes."""

    text: str
    culprit: Culprit | None  # the turn that wrote it


@dataclass
class Plan:
    subject: str  # such as "turn 3"
    workspace: str
    session_uid: str | None
    files: list[FilePlan]
    warnings: list[str]
    marks: dict[int, bool] = field(default_factory=dict)  # edit id: whether only a part of it goes
    undoes: int | None = None
    spare_folders: list[str] = field(default_factory=list)  # to remove afterwards, if empty
    whole_turns: list[int] = field(default_factory=list)  # that have none of their own work left afterwards
    breakages: list[Breakage] = field(default_factory=list)  # also among the warnings
    verb: Verb = Verb.REVERT
    turn_ids: list[int] = field(default_factory=list)  # whose prompts describe it
    head: str | None = None  # the commit that it was planned on, if it is for git
    session_title: str | None = None
    prompt: str | None = None  # of its first turn
    foreign: bool = False  # the folder may be the wrong one, so it is not remembered
    already_undone: bool = (
        False  # an undo whose work someone has done already: only the journal has to follow
    )

    @property
    def blocked(self) -> list[FilePlan]:
        return [file for file in self.files if file.outcome.blocks]

    def refuse_if_blocked(self) -> None:
        if blocked := self.blocked:
            raise Refused(f"{blocked[0].path}: {blocked[0].reason}. Nothing was changed.")

    @property
    def writes(self) -> list[Replacement]:
        return [file.replacement for file in self.files if file.outcome.writes]

    @property
    def why_nothing(self) -> str:
        """What to say of a plan that writes no file."""
        if not self.files:
            return f"No file edits are recorded in {self.subject}, so there is nothing to write."
        if all(file.others and file.outcome is Outcome.SKIPPED for file in self.files):
            return f"No change in {self.subject} is known to be the agent's, so there is nothing to write."
        if all(file.outcome is Outcome.UNCHANGED and not file.conflicts for file in self.files):
            return (
                f"Already {'undone' if self.verb is Verb.UNDO else self.verb.past}: there is nothing "
                f"to write."
            )
        return "With these choices there is nothing to write."

    @property
    def outcome(self) -> str:
        """What to say once it has been applied."""
        partly = any(
            (f.outcome is Outcome.SKIPPED and not f.others)
            or any(c.choice is Choice.NOW for c in f.conflicts)
            for f in self.files
        )
        verb = self.verb.past
        return f"{f'Partly {verb}' if partly else verb.capitalize()} {self.subject}"

    @property
    def title(self) -> str:
        return f"{self.verb.capitalize()} {self.subject}"


Request = RevertRequest | UndoRequest | ProjectRequest
