"""Tokens and cost in words, the same in the window and on the command line."""

from session_browser.domain.text import count, one_line
from session_browser.usage.totals import Report, Spend

ESTIMATE = "Costs are estimates at the providers’ API list prices, in US dollars. Your bill may differ."
_NAMED_MODELS = 3


def short(number: float) -> str:
    """To three figures: 950, 12.3K, 4M."""
    number = float(f"{number:.3g}")
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if number >= size:
            return f"{number / size:g}{letter}"
    return f"{number:g}"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def cost(spend: Spend, *, cents: bool = True) -> str:
    """A plus marks a cost that leaves something out."""
    if spend.cost is None:
        return "unknown"
    if cents and not spend.cost_is_partial:
        return dollars(spend.cost)
    return f"${spend.cost:,.{2 if cents else 0}f}{'+' if spend.cost_is_partial else ''}"


def tokens(spend: Spend) -> str:
    return f"{short(spend.tokens)}{'+' if spend.uncounted_turns else ''} tokens"


def brief(spend: Spend | None) -> str:
    """For a heading, which says nothing where nothing is known."""
    if spend is None or not spend.requests:
        return ""
    return tokens(spend) if spend.cost is None else f"{tokens(spend)} · {cost(spend)}"


def cost_in_words(spend: Spend) -> str:
    if spend.cost is None:
        return "cost unknown"
    if spend.cost_is_partial:
        return f"at least ${spend.cost:,.2f}"
    return "under $0.01" if 0 < spend.cost < 0.005 else f"about {dollars(spend.cost)}"


def in_words(spend: Spend) -> str:
    if not spend.requests:
        return "no recorded requests"
    return f"{cost_in_words(spend)}, {count(spend.tokens, 'token')}, {count(spend.requests, 'request')}"


def kinds(spend: Spend) -> str:
    """On two lines."""
    return (
        f"{spend.input:,} in, {spend.output:,} out\n"
        f"{spend.cache_read:,} read from cache, {spend.cache_write:,} written to it"
    )


def omissions(spend: Spend) -> list[str]:
    notes = []
    if spend.unpriced_requests:
        names = sorted(one_line(name or "an unnamed model", 40) for name in spend.unpriced_models)
        more = f" and {len(names) - _NAMED_MODELS} more" if len(names) > _NAMED_MODELS else ""
        notes.append(
            f"No price is known for {count(spend.unpriced_requests, 'request')} "
            f"({short(spend.unpriced_tokens)} tokens) to {', '.join(names[:_NAMED_MODELS])}{more}."
        )
    if spend.incomplete_requests:
        notes.append("Some requests cost more than is known: their input, or fast mode’s price, is missing.")
    if spend.uncounted_turns:
        notes.append(f"Leaves out {count(spend.uncounted_turns, 'turn')} with no recorded tokens.")
    return notes


def report_omissions(report: Report) -> list[str]:
    notes = omissions(report.total)
    if report.uncounted_sessions:
        notes.append(f"Leaves out {count(report.uncounted_sessions, 'session')} with no recorded tokens.")
    if report.undated.requests:
        undated = f"{count(report.undated.requests, 'undated request')} ({tokens(report.undated)})"
        notes.append(f"Leaves out {undated}." if report.is_bounded else f"Includes {undated}, on no day.")
    return notes
