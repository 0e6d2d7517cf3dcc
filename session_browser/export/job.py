"""One session on its way out. Writers get its turns and messages only from here: chosen, and masked."""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby

import msgspec

from session_browser.domain.errors import Invalid, NotFound, SessionBrowserError
from session_browser.domain.messages import Attachment, MessageKind, Part, Reasoning, ToolCall
from session_browser.domain.text import count
from session_browser.export.masking.custom import configured
from session_browser.export.masking.mask import Mask, summary
from session_browser.store import edits, facts, messages, sessions, turn_summaries
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Edit, Message, Session, Turn
from session_browser.store.turn_summaries import Reverted, TurnSummary

_RANGE = re.compile(r"([0-9]{1,6})(?:[-–]([0-9]{1,6}))?")
_WRITING = 3  # about how much longer a turn takes to write than to study
_ASIDES = (MessageKind.NOTICE, MessageKind.SUMMARY, MessageKind.UNRECOGNISED)
_ABOUT_OTHER_TURNS = (MessageKind.SUMMARY, MessageKind.UNRECOGNISED)  # a raw record may be a title or a plan


def _identity(call: ToolCall) -> tuple[str, str | None]:
    """A result need not repeat its tool's name."""
    return ("", call.id) if call.id else (call.name, None)


class DuplicateResults:
    """Leaves out outcomes that a source records twice: in the call, and in a message of their own.

    Give it one session's messages in order, since an outcome can trail the next prompt.
    """

    def __init__(self) -> None:
        self._shown: set[tuple[str, str | None]] = set()

    def dropped_from(self, messages: Iterable[Message]) -> list[Message]:
        kept = []
        for message in messages:
            if message.kind == MessageKind.RESULT:
                message.parts = [part for part in message.parts if self._is_new(part)]
            else:
                calls = (part for part in message.parts if isinstance(part, ToolCall))
                self._shown |= {_identity(call) for call in calls if call.finished}
            if message.parts or message.kind != MessageKind.RESULT:
                kept.append(message)
        return kept

    def _is_new(self, part: Part) -> bool:
        """A result can bring an image, or have lost its call."""
        if isinstance(part, ToolCall):
            return _identity(part) not in self._shown
        return isinstance(part, Attachment)


class Stopped(SessionBrowserError):  # noqa: N818
    """The person stopped the export."""


class Progress:
    """How far an export has come. One thread works; any other may look, or stop it."""

    def __init__(self, sessions: int = 1) -> None:
        self.sessions, self.finished = sessions, 0
        self._steps = self._done = 0
        self._stopping = False

    @property
    def fraction(self) -> float:
        return (self.finished + min(1, self._done / max(1, self._steps))) / max(1, self.sessions)

    def stop(self) -> None:
        self._stopping = True

    def begin(self, steps: int) -> None:
        self._steps, self._done = steps, 0
        self.advance(0)

    def advance(self, steps: int = 1) -> None:
        if self._stopping:
            raise Stopped("The export was stopped.")
        self._done += steps

    def finish(self) -> None:
        self._done, self.finished = 0, self.finished + 1


class Detail(StrEnum):
    """What a document can do without."""

    THINKING = "thinking"
    TOOLS = "tools"
    OUTPUT = "output"  # of tools
    NOTICES = "notices"  # also summaries and raw records
    DIFFS = "diffs"


@dataclass(frozen=True)
class Choices:
    masked: bool = True
    turns: frozenset[int] | None = None  # by number; None is the whole session
    without: frozenset[Detail] = frozenset()
    with_reverted: bool = False  # in a patch of the whole session
    unmasked: frozenset[str] = frozenset()  # values that the person has chosen to show
    also_masked: frozenset[str] = frozenset()  # and to hide


def parse_turns(text: str) -> frozenset[int]:
    numbers: set[int] = set()
    for piece in re.sub(r"\s*([-–])\s*", r"\1", text).replace(",", " ").split() or [""]:
        match = _RANGE.fullmatch(piece)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise Invalid("Give turns as numbers and ranges, such as 1-3, 7.")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return frozenset(numbers)


def format_turns(numbers: Iterable[int]) -> str:
    groups = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


class Job:
    """Use it within one read transaction."""

    def __init__(
        self, session: Session, choices: Choices, progress: Progress | None = None, mask: Mask | None = None
    ) -> None:
        """`mask` is for a document of several sessions, of which one may show up another's secret."""
        self.session, self.choices, self.bodies = session, choices, BodyReader()
        self.progress = progress or Progress()
        self._members = [Session.get_by_id(each) for each in sessions.with_subagents(session.id)]
        self._turns = {member.id: messages.turns(member) for member in self._members}
        own = self._turns[session.id]
        if missing := (choices.turns or frozenset[int]()) - {turn.number for turn in own}:
            raise NotFound(f"There is no turn {min(missing)}: this session has {count(len(own), 'turn')}.")
        self.turn_ids = [turn.id for turn in own if choices.turns is None or turn.number in choices.turns]
        self._chosen = None if choices.turns is None else edits.with_subagent_turns(self.turn_ids)
        self._repeats = DuplicateResults()
        to_study = sum(map(len, self._turns.values())) if choices.masked else 0
        self.progress.begin(to_study + _WRITING * len(self.turn_ids))
        self.mask = mask or mask_for(self._members, choices, self.progress, self.bodies)

    @property
    def whole(self) -> bool:
        """Otherwise, what belongs to no turn stays out too, since it may tell of the others."""
        return self._chosen is None

    def reverted(self, turn: Turn) -> Reverted:
        """A subagent's turns count in the turn that started it, and are not marked themselves."""
        return self._summaries[turn.id].reverted

    @cached_property
    def _summaries(self) -> dict[int, TurnSummary]:
        return turn_summaries.by_turn(self.session)

    def again(self) -> "Job":
        """For writing the same once more, without collecting its secrets anew."""
        twin = copy.copy(self)
        twin.mask, twin._repeats = self.mask.without_findings(), DuplicateResults()
        return twin

    def title(self, member: Session, mask: Mask | None = None) -> str:
        """A session is named after its first prompt or all of its work, so an excerpt takes its own first."""
        title = (
            member.title
            if self.whole
            else next((turn.title for turn in self.turns(member) if turn.title), "Excerpt")
        )
        return (mask or self.mask).title(title)

    def extent(self) -> str:
        """A sentence on the turns that are left out, if any."""
        if (turns := self.choices.turns) is None:
            return ""
        chosen = f"turn{'s' * (len(turns) > 1)} {format_turns(turns)}"
        left_out = count(len(self._turns[self.session.id]) - len(turns), "other turn")
        return f"This is {chosen} of the session, with {left_out} left out."

    def masking(self) -> str:
        """A sentence on what has been masked so far, if anything."""
        found = summary(self.mask.findings())
        return f"Masked in this export: {found}." if found else ""

    def members(self) -> list[Session]:
        """The session, then the subagents that worked in the chosen turns."""
        return [
            each for each in self._members if self.whole or each.id == self.session.id or self.turns(each)
        ]

    def turns(self, member: Session) -> list[Turn]:
        return [turn for turn in self._turns[member.id] if self._chosen is None or turn.id in self._chosen]

    def walk(self, member: Session) -> Iterator[Turn]:
        """As `turns`, counting each as done. Raises `Stopped`."""
        is_main = member.id == self.session.id
        for turn in self.turns(member):
            self.mask.turn = turn.number if is_main else None
            yield turn
            self.progress.advance(_WRITING * is_main)
        self.mask.turn = None

    def messages(self, member: Session, turn_id: int | None) -> list[Message]:
        """All that was recorded in a turn, or with None before the first."""
        return self._masked(self._loaded(member, turn_id))

    def conversation(self, member: Session, turn_id: int | None) -> tuple[list[Message], str]:
        """The messages to read, and a sentence on those that were left out by choice, if any."""
        left_out: Counter[str] = Counter()
        found = self._repeats.dropped_from(self._loaded(member, turn_id))
        for message in found if self.choices.without else ():
            parts = (self._wanted(message, part, left_out) for part in message.parts)
            message.parts = [part for part in parts if part is not None]
        said = ", ".join(count(number, noun) for noun, number in left_out.items())
        return self._masked(found), f"Left out here: {said}." if said else ""

    def _loaded(self, member: Session, turn_id: int | None) -> list[Message]:
        if self.whole:
            return messages.of_turn(member, turn_id, self.bodies)
        found = messages.of_turn(member, turn_id, self.bodies) if turn_id is not None else []
        return [message for message in found if message.kind not in _ABOUT_OTHER_TURNS]

    def _masked(self, found: list[Message]) -> list[Message]:
        for message in found if self.choices.masked else ():
            self.progress.advance(0)
            message.parts = [self.mask.part(part) for part in message.parts]
        return found

    def _wanted(self, message: Message, part: Part, left_out: Counter[str]) -> Part | None:
        without = self.choices.without
        is_call = isinstance(part, ToolCall)
        if Detail.THINKING in without and (
            isinstance(part, Reasoning) or message.kind == MessageKind.THINKING
        ):
            left_out["thought"] += 1
        elif Detail.NOTICES in without and message.kind in _ASIDES:
            left_out["notice"] += 1
        elif Detail.TOOLS in without and is_call:
            left_out["tool call"] += 1
        elif without & {Detail.TOOLS, Detail.OUTPUT} and message.kind == MessageKind.RESULT:
            left_out["tool output"] += 1
        elif Detail.OUTPUT in without and isinstance(part, ToolCall) and part.finished:
            left_out["tool output"] += 1
            return msgspec.structs.replace(part, result="", error="" if part.failed else None)
        else:
            return part
        return None


def mask_for(
    members: Iterable[Session], choices: Choices, progress: Progress, bodies: BodyReader | None = None
) -> Mask:
    """All turns are read, chosen or not: one may show that a word in another is a password."""
    if not choices.masked:
        return Mask()
    from session_browser.export.masking.redactor import Redactor  # its rules take 200 ms to load

    bodies = bodies or BodyReader()
    mask = Redactor(configured(), choices.unmasked, choices.also_masked)
    for member in members:
        mask.collect_folder(member.workspace)
        layers = [
            (each.name, text) for each in facts.layers(member.id) for text in (each.source, each.own) if text
        ]
        mask.collect([member.title, *({name: msgspec.json.decode(text)} for name, text in layers)])
        mask.collect(msgspec.to_builtins(list(facts.trace_steps(member.id).values())))
        for parts in messages.all_parts(member, bodies):
            mask.collect_parts(parts)
            progress.advance(0)
        progress.advance(member.turns)
        rows = Edit.select(Edit.chunk_id, Edit.start, Edit.size).where(Edit.session_id == member.id)
        for row in rows.order_by(Edit.position):
            mask.collect_change(bodies.change(row.chunk_id, row.start, row.size))
            progress.advance(0)
    mask.ready()
    return mask
