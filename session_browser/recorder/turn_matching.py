"""Cuts a session's recorded events into the periods in which the agent worked, and finds their turns."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from session_browser.domain.text import one_line
from session_browser.recorder.agents import Agent
from session_browser.recorder.spool import AFTER, BEFORE, PROMPT, STOP, WAKE, Event
from session_browser.store.recorded import Call, Prompt


def with_calls(events: list[Event], calls: list[Call], agent: Agent | None) -> list[Event]:
    """Names each event's call by its key in the transcript."""
    keys = {call.tool.id: call.key for call in calls if call.tool.id} | {call.key: call.key for call in calls}
    found = {index: keys[event.call] for index, event in enumerate(events) if event.call in keys}
    if agent and any(event.signature for event in events):
        found |= (_by_order if agent.dates_calls_late else _by_signature)(events, calls, agent)
    found |= _restarted_patches(events, found)
    return [event._replace(call=found.get(index, event.call)) for index, event in enumerate(events)]


def _restarted_patches(events: list[Event], known: dict[int, str]) -> dict[int, str]:
    """A patch that came as a command starts a second time, and ends, under an id that no transcript has."""
    unended: dict[tuple[str, ...], str] = {}
    aliases: dict[str, str] = {}
    for index, event in enumerate(events):
        if not (event.paths and event.call):
            continue
        outer = unended.pop(tuple(event.paths), None)
        if event.kind == BEFORE and index in known:
            unended[tuple(event.paths)] = known[index]
        elif event.kind == BEFORE and outer:
            aliases[event.call] = outer
    return {index: aliases[event.call] for index, event in enumerate(events) if event.call in aliases}


def _by_order(events: list[Event], calls: list[Call], agent: Agent) -> dict[int, str]:
    """Like calls are told apart by their order, if there are as many as events."""
    alike: dict[str | None, list[str]] = defaultdict(list)
    for call in calls:
        if (call.time or 0) >= events[0].time - _OTHER_WORDS:  # the recorder may have come later
            alike[agent.signature(call.tool.name, call.tool.arguments)].append(call.key)
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, event in enumerate(events):
        if event.signature:
            groups[event.kind, event.signature].append(index)
    found: dict[int, str] = {}
    for (_, signature), indexes in groups.items():
        if len(indexes) == len(alike[signature]):
            found.update(zip(indexes, alike[signature], strict=True))
    return found


def _by_signature(events: list[Event], calls: list[Call], agent: Agent) -> dict[int, str]:
    """An event belongs to the latest response before it, of the session or of one of its subagents.

    Like calls of one response are reported apart by their order. Where the numbers do not agree, the events
    stay without a call, and their changes are worked out from the snapshots around them.
    """
    alike: dict[tuple[int, int, str | None], list[Call]] = defaultdict(list)
    times: dict[int, list[int]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: call.time or 0):
        if call.time is not None:
            alike[call.session_id, call.time, agent.signature(call.tool.name, call.tool.arguments)].append(
                call
            )
            times[call.session_id].append(call.time)
    groups: dict[tuple[str, tuple[str, ...]], list[int]] = defaultdict(list)
    for index, event in enumerate(events):
        if event.signature and event.call is None:
            latest = (
                (session, own[at - 1])
                for session, own in times.items()
                if (at := bisect_right(own, event.time))
            )
            fitting = [call for response in latest for call in alike.get((*response, event.signature), ())]
            # A subagent that has finished still has a latest response.
            newest = max((call.time or 0 for call in fitting), default=0)
            groups[event.kind, tuple(call.key for call in fitting if call.time == newest)].append(index)
    failed = {call.key for call in calls if call.tool.failed}
    found: dict[int, str] = {}
    for (_, keys), indexes in groups.items():
        # A call that was invalid or refused is not reported, or only its start is.
        ran = keys if len(keys) == len(indexes) else tuple(key for key in keys if key not in failed)
        if len(ran) == len(indexes):
            found.update(zip(indexes, ran, strict=True))
    return found


# How far apart the hook and the transcript may date one prompt, in milliseconds.
SAME_WORDS = 60_000
_OTHER_WORDS = 3_000


@dataclass
class WorkPeriod:
    """From a prompt or a notification to a stop, or else to the last event seen. Bounds are indexes."""

    first: int
    last: int
    opening: Event
    calls: list[str] = field(default_factory=list)
    stopped: bool = False
    turn_id: int | None = None


def cut(events: list[Event]) -> list[WorkPeriod]:
    found: list[WorkPeriod] = []
    current: WorkPeriod | None = None
    for index, event in enumerate(events):
        if _opens(event, current):
            found.append(current := WorkPeriod(index, index, event))
        # A subagent in the background does not show that the turn is still going on.
        if current is not None and not event.subagent:
            current.last = index
            current.calls += filter(None, [event.call])
            if event.kind == STOP:
                current.stopped, current = event.tree is not None, None
    return found


def _opens(event: Event, current: WorkPeriod | None) -> bool:
    if event.subagent or current is None:
        return not event.subagent and event.kind != STOP
    if event.turn and current.opening.turn:
        return event.turn != current.opening.turn or event.kind == PROMPT
    return event.kind in (PROMPT, WAKE)


def find_turns(
    periods: list[WorkPeriod], prompts: list[Prompt], turn_of_call: Mapping[str, int], up_to_date: bool
) -> None:
    """By the best evidence: a call's id, then the prompt's words and time.

    `up_to_date` says that the archive has all of the transcript, so that no closer match is still to come.
    """
    for period in periods:
        period.turn_id = next((turn_of_call[call] for call in period.calls if call in turn_of_call), None)
    typed = [period for period in periods if period.opening.kind == PROMPT]
    by_words: dict[str, list[Prompt]] = defaultdict(list)
    for prompt in prompts:
        by_words[one_line(prompt.text)].append(prompt)
    by_prompt: dict[str, list[WorkPeriod]] = defaultdict(list)
    for period in typed:
        by_prompt[one_line(period.opening.prompt)].append(period)
    for words, group in by_prompt.items():
        if up_to_date and len(group) == len(by_words[words]):
            for period, prompt in zip(group, by_words[words], strict=True):
                period.turn_id = period.turn_id or prompt.turn_id
        _match_by_time(group, by_words[words], SAME_WORDS)
    # The agent may store other words than it was given, as for a slash command or a paste.
    taken = {period.turn_id for period in typed}
    _match_by_time(typed, [prompt for prompt in prompts if prompt.turn_id not in taken], _OTHER_WORDS)
    for earlier, later in pairwise(periods):
        goes_on = later.opening.kind in (BEFORE, AFTER) and later.opening.turn == earlier.opening.turn
        if later.turn_id is None and (later.opening.kind == WAKE or (goes_on and later.opening.turn)):
            later.turn_id = earlier.turn_id


def _match_by_time(periods: list[WorkPeriod], prompts: list[Prompt], tolerance: int) -> None:
    taken = {period.turn_id for period in periods}
    pairs = [
        (distance, index, prompt.turn_id)
        for index, period in enumerate(periods)
        if period.turn_id is None
        for prompt in prompts
        if (distance := abs(period.opening.time - (prompt.time or 0))) <= tolerance
    ]
    for _, index, turn_id in sorted(pairs):
        if periods[index].turn_id is None and turn_id not in taken:
            periods[index].turn_id = turn_id
            taken.add(turn_id)


def joined(periods: list[WorkPeriod]) -> list[WorkPeriod]:
    """A prompt that the transcript puts in the turn already under way only steered it."""
    result: list[WorkPeriod] = []
    for period in periods:
        earlier = result[-1] if result else None
        steers = period.opening.kind == PROMPT and period.turn_id is not None
        if earlier and steers and not earlier.stopped and earlier.turn_id == period.turn_id:
            earlier.last, earlier.stopped = period.last, period.stopped
        else:
            result.append(period)
    return result
