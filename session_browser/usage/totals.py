"""Adds up tokens and cost: of one session by turn, and of the archive by day, project and model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from session_browser.domain import paths
from session_browser.domain.clock import midnight
from session_browser.domain.records import Relation
from session_browser.domain.text import moment
from session_browser.readers.registry import label
from session_browser.store import edits, usage
from session_browser.store.usage import Requests, UsageOwner
from session_browser.usage import prices

_NEVER = 2**62
_COSTLIEST = 20


class Spend(Struct, gc=False):
    """A sum of tokens and dollars that knows what it leaves out."""

    requests: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    dollars: float = 0.0  # of the requests that have a price
    unpriced_requests: int = 0
    unpriced_tokens: int = 0
    unpriced_models: frozenset[str | None] = frozenset()
    uncounted_turns: int = 0  # a model answered, but the agent recorded no tokens
    incomplete_requests: int = 0  # with tokens that are not recorded, or a surcharge that is not known

    @classmethod
    def of(cls, used: Requests, own: prices.OwnPrices) -> "Spend":
        spend = cls(used.count, used.input, used.output, used.cache_read, used.cache_write)
        spend.incomplete_requests = used.count if prices.lacks_surcharge(used) else used.incomplete
        if (dollars := prices.cost(used, own)) is None:
            spend.unpriced_requests, spend.unpriced_tokens = used.count, spend.tokens
            spend.unpriced_models = frozenset([used.model])
        else:
            spend.dollars = dollars
        return spend

    @classmethod
    def total(cls, parts: Iterable["Spend"]) -> "Spend":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Spend") -> None:
        self.requests += other.requests
        self.input += other.input
        self.output += other.output
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.dollars += other.dollars
        self.uncounted_turns += other.uncounted_turns
        self.incomplete_requests += other.incomplete_requests
        if other.unpriced_requests:
            self.unpriced_requests += other.unpriced_requests
            self.unpriced_tokens += other.unpriced_tokens
            if not other.unpriced_models <= self.unpriced_models:
                self.unpriced_models |= other.unpriced_models

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def cost(self) -> float | None:
        """None unless at least one request has a price."""
        return self.dollars if self.requests > self.unpriced_requests else None

    @property
    def cost_is_partial(self) -> bool:
        return bool(self.unpriced_requests or self.uncounted_turns or self.incomplete_requests)


@dataclass
class SessionUsage:
    total: Spend = field(default_factory=Spend)
    subagents: Spend = field(default_factory=Spend)  # their part of the total
    turns: dict[int, Spend] = field(default_factory=dict)  # by turn id, subagents included
    turns_subagents: dict[int, Spend] = field(default_factory=dict)
    outside_turns: Spend = field(default_factory=Spend)
    from_transcript: bool = False  # it is a run, and the counts are in the agent's own record of it


def session_usage(session_id: int) -> SessionUsage:
    """Turn by turn. A subagent counts in the turn that started it."""
    mains = usage.counted_sessions(session_id)
    subagents = usage.subagents(mains)
    if not any(map(usage.has_tokens, mains + subagents)):
        return SessionUsage()
    owners = edits.with_subagent_turns(usage.turn_ids(session_id))
    own, delegated = _by_turn(mains, owners), _by_turn(subagents, owners)
    turns = own | {turn: Spend.total([own.get(turn, Spend()), part]) for turn, part in delegated.items()}
    return SessionUsage(
        Spend.total(turns.values()),
        Spend.total(delegated.values()),
        {turn: spend for turn, spend in turns.items() if turn is not None},
        {turn: spend for turn, spend in delegated.items() if turn is not None},
        turns.get(None, Spend()),
        from_transcript=mains != [session_id],
    )


def _by_turn(session_ids: list[int], owners: dict[int, int]) -> dict[int | None, Spend]:
    spends: dict[int | None, Spend] = defaultdict(Spend)
    uncounted, own_prices = usage.answered_turns(session_ids), prices.own()
    for used in usage.requests(session_ids, prices.tiers(), by_turn=True):
        spends[owners.get(used.owner or 0)].add(Spend.of(used, own_prices))
        uncounted.discard(used.owner or 0)
    for turn in uncounted:
        spends[owners.get(turn)].uncounted_turns += 1
    return dict(spends)


class Share(NamedTuple):
    key: str | None  # a day as YYYY-MM-DD, a folder or a model; None if it is unknown
    name: str
    spend: Spend
    sessions: frozenset[int] = frozenset()


@dataclass
class Report:
    since: date | None
    until: date | None
    total: Spend
    days: dict[date, Spend]  # oldest first, and only those with requests
    undated: Spend  # part of the total only when there is no period
    projects: list[Share]  # these two have the dearest first
    models: list[Share]
    sessions: int  # a subagent is not one more
    uncounted_sessions: int  # a model answered in them, but the agent recorded no tokens
    agents: list[Share] = field(default_factory=list)
    costliest: list[Share] = field(default_factory=list)  # sessions

    @property
    def is_bounded(self) -> bool:
        return bool(self.since or self.until)


def report(since: date | None = None, until: date | None = None) -> Report:
    """Both days are included."""
    start = midnight(since) if since else -_NEVER
    end = midnight(until + timedelta(days=1)) if until else _NEVER
    between = (start, end) if since or until else None
    spenders = usage.usage_owners()
    # An agent's own transcript of a run counts in place of what the run was told.
    repeated = {
        each.parent_id
        for each in spenders.values()
        if each.has_tokens and each.relation == Relation.TRANSCRIPT
    }
    counted = [each.id for each in spenders.values() if each.has_tokens and each.id not in repeated]
    days: dict[date | None, Spend] = defaultdict(Spend)
    cells: dict[tuple[int, str | None], Spend] = defaultdict(Spend)
    local_day, own_prices = cache(_local_day), prices.own()
    for used in usage.requests(counted, prices.tiers() if counted else (), between=between):
        spend, day = Spend.of(used, own_prices), local_day(used.time)
        days[day].add(spend)
        if day or not between:
            cells[used.owner or 0, used.model].add(spend)

    rooted = [(_root(spenders[owner], spenders), model, spend) for (owner, model), spend in cells.items()]
    roots = {root.id: root for root, _, _ in rooted}
    folders = {key: paths.absolute(root.folder, None) if root.folder else None for key, root in roots.items()}
    agents = {root.agent: label(root.agent) for root in roots.values()}
    titles = {str(key): root.title or "Untitled session" for key, root in roots.items()}
    projects = _project_names([*filter(None, set(folders.values()))])
    return Report(
        since,
        until,
        Spend.total(cells.values()),
        dict(sorted((day, spend) for day, spend in days.items() if day)),
        days[None],
        _ranked(((folders[root.id], root.id, spend) for root, _, spend in rooted), projects, "No project"),
        _ranked(((model, root.id, spend) for root, model, spend in rooted), {}, "Unknown model"),
        len(roots),
        _uncounted(spenders, start, end),
        _ranked(((root.agent, root.id, spend) for root, _, spend in rooted), agents, ""),
        _ranked(((str(root.id), root.id, spend) for root, _, spend in rooted), titles, "")[:_COSTLIEST],
    )


def _local_day(milliseconds: int | None) -> date | None:
    try:
        return None if milliseconds is None else moment(milliseconds).astimezone().date()
    except (OverflowError, ValueError, OSError):  # beyond what the platform's calendar holds
        return None


def _root(session: UsageOwner, spenders: Mapping[int, UsageOwner]) -> UsageOwner:
    """The session that this one's work counts in."""
    while session.relation in (Relation.SUBAGENT, Relation.TRANSCRIPT) and session.parent_id in spenders:
        session = spenders[session.parent_id or 0]
    return session


def _uncounted(spenders: Mapping[int, UsageOwner], start: int, end: int) -> int:
    """A run and its transcript are one session, which has counts if either has."""
    transcripts = {each.id: each for each in spenders.values() if each.relation == Relation.TRANSCRIPT}
    covered = {each.parent_id for each in transcripts.values() if each.has_tokens}
    covered |= {each.id for each in transcripts.values() if each.parent_id}
    silent = [
        each.id
        for each in spenders.values()
        if not each.has_tokens
        and each.id not in covered
        and (each.updated_at is None or start <= each.updated_at < end)
    ]
    return len(usage.answered_sessions(silent))


def _project_names(folders: list[str]) -> dict[str, str]:
    """Projects of the same name are told apart by their whole paths."""
    names = {folder: paths.project_name(folder) for folder in folders}
    uses = Counter(names.values())
    return {folder: name if uses[name] == 1 else folder for folder, name in names.items()}


def _ranked(
    parts: Iterable[tuple[str | None, int, Spend]], names: Mapping[str, str], unknown: str
) -> list[Share]:
    """Each part has its key and its session."""
    spends: dict[str | None, Spend] = defaultdict(Spend)
    sessions: dict[str | None, set[int]] = defaultdict(set)
    for key, session_id, spend in parts:
        spends[key].add(spend)
        sessions[key].add(session_id)
    shares = [
        Share(key, names.get(key, key) if key else unknown, spend, frozenset(sessions[key]))
        for key, spend in spends.items()
    ]
    return sorted(shares, key=lambda share: (-share.spend.dollars, -share.spend.tokens, share.name))
