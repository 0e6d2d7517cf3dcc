"""Cuts a session's recorded events into the stretches in which the agent worked, and finds their turns."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from session_browser.domain.text import one_line
from session_browser.recorder.events import AFTER, BEFORE, PROMPT, STOP, WAKE, Event
from session_browser.store.recorded import Prompt

# How far apart the hook and the transcript may date one prompt, in milliseconds.
SAME_WORDS = 60_000
_OTHER_WORDS = 3_000


@dataclass
class Stretch:
    """From a prompt or a notification to a stop, or else to the last event seen. Bounds are indexes."""

    first: int
    last: int
    opening: Event
    calls: list[str] = field(default_factory=list)
    stopped: bool = False
    turn_id: int | None = None


def cut(events: list[Event]) -> list[Stretch]:
    found: list[Stretch] = []
    current: Stretch | None = None
    for index, event in enumerate(events):
        if _opens(event, current):
            found.append(current := Stretch(index, index, event))
        # A subagent in the background does not show that the turn is still going on.
        if current is not None and not event.subagent:
            current.last = index
            current.calls += filter(None, [event.call])
            if event.kind == STOP:
                current.stopped, current = event.tree is not None, None
    return found


def _opens(event: Event, current: Stretch | None) -> bool:
    if event.subagent or current is None:
        return not event.subagent and event.kind != STOP
    if event.turn and current.opening.turn:
        return event.turn != current.opening.turn or event.kind == PROMPT
    return event.kind in (PROMPT, WAKE)


def find_turns(
    stretches: list[Stretch], prompts: list[Prompt], turn_of_call: Mapping[str, int], up_to_date: bool
) -> None:
    """By the best evidence: a call's id, then the prompt's words and time.

    `up_to_date` says that the archive has all of the transcript, so that no closer match is still to come.
    """
    for stretch in stretches:
        stretch.turn_id = next((turn_of_call[call] for call in stretch.calls if call in turn_of_call), None)
    typed = [stretch for stretch in stretches if stretch.opening.kind == PROMPT]
    by_words: dict[str, list[Prompt]] = defaultdict(list)
    for prompt in prompts:
        by_words[one_line(prompt.text)].append(prompt)
    sayings: dict[str, list[Stretch]] = defaultdict(list)
    for stretch in typed:
        sayings[one_line(stretch.opening.prompt)].append(stretch)
    for words, group in sayings.items():
        if up_to_date and len(group) == len(by_words[words]):
            for stretch, prompt in zip(group, by_words[words], strict=True):
                stretch.turn_id = stretch.turn_id or prompt.turn_id
        _match_by_time(group, by_words[words], SAME_WORDS)
    # The agent may store other words than it was given, as for a slash command or a paste.
    taken = {stretch.turn_id for stretch in typed}
    _match_by_time(typed, [prompt for prompt in prompts if prompt.turn_id not in taken], _OTHER_WORDS)
    for earlier, later in pairwise(stretches):
        goes_on = later.opening.kind in (BEFORE, AFTER) and later.opening.turn == earlier.opening.turn
        if later.turn_id is None and (later.opening.kind == WAKE or (goes_on and later.opening.turn)):
            later.turn_id = earlier.turn_id


def _match_by_time(stretches: list[Stretch], prompts: list[Prompt], tolerance: int) -> None:
    taken = {stretch.turn_id for stretch in stretches}
    pairs = [
        (distance, index, prompt.turn_id)
        for index, stretch in enumerate(stretches)
        if stretch.turn_id is None
        for prompt in prompts
        if (distance := abs(stretch.opening.time - (prompt.time or 0))) <= tolerance
    ]
    for _, index, turn_id in sorted(pairs):
        if stretches[index].turn_id is None and turn_id not in taken:
            stretches[index].turn_id = turn_id
            taken.add(turn_id)


def joined(stretches: list[Stretch]) -> list[Stretch]:
    """A prompt that the transcript puts in the turn already under way only steered it."""
    result: list[Stretch] = []
    for stretch in stretches:
        earlier = result[-1] if result else None
        steers = stretch.opening.kind == PROMPT and stretch.turn_id is not None
        if earlier and steers and not earlier.stopped and earlier.turn_id == stretch.turn_id:
            earlier.last, earlier.stopped = stretch.last, stretch.stopped
        else:
            result.append(stretch)
    return result
