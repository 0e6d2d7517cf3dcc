"""Sums recorded tokens, keeping apart only the requests whose prices may differ."""

import json
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from session_browser.domain.messages import Tokens
from session_browser.domain.records import Relation
from session_browser.store import sessions, sql
from session_browser.store.models import Session, Turn, Usage
from session_browser.store.packing import usage_key

# Every time zone's midnight, and every hour at which a price changes, falls on a quarter of an hour.
_SLOT = 15 * 60 * 1000
_SESSIONS_AT_ONCE = 100  # decoding more in one step would hold up the window's thread
_PROMPT = "input + cache_read + cache_write"
_TIME = "coalesce(time, (SELECT time FROM turn WHERE id = turn_id))"
_HAS_TOKENS = "EXISTS (SELECT 1 FROM usage WHERE session_id = {})"
_ANSWERED = "NOT copied AND EXISTS (SELECT 1 FROM message WHERE turn_id = turn.id AND role = 'assistant')"
# A copied turn can also hold requests of the fork's own, so the request's key decides.
_INHERITED = """owner.parent_id IS NOT NULL
    AND EXISTS (SELECT 1 FROM usage AS its WHERE its.session_id = owner.parent_id AND its.key = usage.key)
    AND EXISTS (SELECT 1 FROM turn WHERE id = usage.turn_id AND copied)"""


class Requests(Struct, array_like=True, gc=False):
    """Requests to one model, in one quarter of an hour, on the same side of every price tier."""

    owner: int | None  # the session or the turn, whichever they were summed by
    model: str | None
    time: int | None  # the start of that quarter
    prompt: int  # the tokens sent in the largest of them
    count: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    hour_cache_write: int = 0
    fast: int = 0
    incomplete: int = 0  # how many of them


class UsageOwner(Struct, array_like=True, gc=False):
    id: int
    parent_id: int | None
    relation: str | None
    folder: str | None
    updated_at: int | None
    has_tokens: int
    agent: str
    title: str | None


def usage_owners() -> dict[int, UsageOwner]:
    source = (
        "(SELECT *, coalesce(repository, location, workspace) AS folder,"
        " coalesce(custom_title, source_title, first_prompt) AS title,"
        f" {_HAS_TOKENS.format('session.id')} AS has_tokens FROM session)"
    )
    return {
        each.id: each for each in sql.decoded(UsageOwner, ", ".join(UsageOwner.__struct_fields__), source)
    }


def has_tokens(session_id: int) -> bool:
    return bool(Usage.select().where(Usage.session_id == session_id).exists())


def counted_sessions(session_id: int) -> list[int]:
    """The session, or if it is a run, the agent's own transcripts of it, which count more exactly."""
    query = Session.select(Session.id).where(
        Session.parent_id == session_id, Session.relation == Relation.TRANSCRIPT
    )
    transcripts = list(query.scalars())
    return transcripts if any(map(has_tokens, transcripts)) else [session_id]


def subagents(session_ids: Collection[int]) -> list[int]:
    return [member for each in session_ids for member in sessions.with_subagents(each)[1:]]


def turn_ids(session_id: int) -> list[int]:
    return list(Turn.select(Turn.id).where(Turn.session_id == session_id).scalars())


def answered_turns(session_ids: Collection[int]) -> set[int]:
    """Turns in which a model spoke, and which therefore used tokens, recorded or not."""
    query = f"SELECT json_group_array(id) FROM turn WHERE {_ANSWERED} AND session_id IN ()"
    return {each for (ids,) in sql.select_in(query, among=session_ids) for each in json.loads(ids)}


def answered_sessions(session_ids: Collection[int]) -> set[int]:
    query = (
        "SELECT id FROM session WHERE"
        f" EXISTS (SELECT 1 FROM turn WHERE session_id = session.id AND {_ANSWERED}) AND id IN ()"
    )
    return {row[0] for row in sql.select_in(query, among=session_ids)}


def requests(
    session_ids: Sequence[int],
    tiers: Sequence[int],
    *,
    by_turn: bool = False,
    between: tuple[int, int] | None = None,
) -> Iterator[Requests]:
    """`tiers` are the prompt sizes above which a price changes, ascending. Undated requests always come."""
    band = "".join(f" WHEN {_PROMPT} <= {start:d} THEN {start:d}" for start in tiers)
    period = "coalesce({} BETWEEN {:d} AND {:d} - 1, 1)".format(_TIME, *between) if between else "1"
    for at in range(0, len(session_ids), _SESSIONS_AT_ONCE):
        ids = ", ".join(f"{each:d}" for each in session_ids[at : at + _SESSIONS_AT_ONCE])
        source = f"""(
            SELECT {"turn_id" if by_turn else "session_id"} AS whose, usage.model AS used,
                {_TIME} / {_SLOT} * {_SLOT} AS slot, max({_PROMPT}) AS prompt, count(*) AS n,
                sum(input) AS i, sum(output) AS o, sum(cache_read) AS r, sum(cache_write) AS w,
                sum(hour_cache_write) AS h, fast, sum(incomplete) AS lacking
            FROM session AS owner CROSS JOIN usage ON session_id = owner.id
            WHERE owner.id IN ({ids}) AND {period} AND NOT ({_INHERITED})
            GROUP BY whose, slot, used, fast, CASE WHEN 0 THEN 0{band} END)"""
        yield from sql.decoded(Requests, "whose, used, slot, prompt, n, i, o, r, w, h, fast, lacking", source)


def of_messages(session_id: int, keys: Collection[str]) -> dict[str, tuple[Tokens, str | None]]:
    """The tokens and model of a native session's messages."""
    if sql.scalar(f"SELECT {_HAS_TOKENS.format('?')}", session_id) == 0:
        return {}
    names = {usage_key(key): key for key in keys}
    query = (
        "SELECT key, model, input, output, cache_read, cache_write FROM usage WHERE session_id = ? AND "
        "key IN ()"
    )
    return {
        names[key]: (Tokens(*counts), model)
        for key, model, *counts in sql.select_in(query, session_id, among=names)
    }


def forget(session_id: int, keys: Collection[str]) -> None:
    Usage.delete().where(Usage.session_id == session_id, sql.is_in(Usage.key, map(usage_key, keys))).execute()
