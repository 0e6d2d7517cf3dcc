"""The Inspector's lines about tokens and cost."""

from session_browser.domain.text import count
from session_browser.usage import wording
from session_browser.usage.totals import SessionUsage, Spend

Facts = list[tuple[str, str | None]]


def session_facts(usage: SessionUsage | None) -> Facts:
    if usage is None:
        return [("Tokens", "Adding up…")]
    outside = usage.outside_turns if usage.outside_turns.requests and not usage.from_transcript else None
    return [
        *_facts(usage.total, usage.subagents),
        ("Outside turns", None if outside is None else f"Included above: {wording.in_words(outside)}"),
        ("Counted from", "The agent’s own transcript of this run" if usage.from_transcript else None),
    ]


def turn_facts(usage: SessionUsage | None, turn_id: int, copied: bool) -> Facts:
    if usage is None or usage.from_transcript:
        return []
    if copied and turn_id not in usage.turns:
        return [("Tokens", "Counted in the session that this turn was copied from")]
    return _facts(usage.turns.get(turn_id, Spend()), usage.turns_subagents.get(turn_id, Spend()))


def _facts(spend: Spend, subagents: Spend) -> Facts:
    if not spend.requests:
        return [("Tokens", "Not recorded")]
    cost = "Unknown" if spend.cost is None else f"{wording.cost_in_words(spend).capitalize()} at list prices"
    return [
        ("Tokens", f"{spend.tokens:,} over {count(spend.requests, 'request')}\n{wording.kinds(spend)}"),
        ("Cost", "\n".join([cost, *wording.omissions(spend)])),
        ("Subagents", f"Included above: {wording.in_words(subagents)}" if subagents.requests else None),
    ]
