"""The `usage` command, and the figures that `show` adds to a session."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import JSON, SINCE, UNTIL, Argument, command, with_archive
from session_browser.domain.text import one_line

if TYPE_CHECKING:
    from session_browser.store.archive import Archive
    from session_browser.usage.totals import Report, Share, Spend

TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")


@command(
    "usage",
    "Add up tokens and their estimated cost.",
    Argument("--by", choices=("day", "project", "model", "agent"), default="day", help="default: day"),
    SINCE,
    UNTIL,
    JSON,
)
@with_archive
def usage(archive: Archive, options: Namespace) -> int:
    from session_browser.usage import wording
    from session_browser.usage.totals import Share, report

    with archive.reading():
        found = report(options.since, options.until)
    shares = {"day": _days(found), "project": found.projects, "model": found.models, "agent": found.agents}[
        options.by
    ]
    if options.json:
        output.emit_json(
            {
                "by": options.by,
                "since": found.since and found.since.isoformat(),
                "until": found.until and found.until.isoformat(),
                "rows": [{options.by: share.key} | spend_as_json(share.spend) for share in shares],
                "total": spend_as_json(found.total),
                "sessions": found.sessions,
                "uncounted_sessions": found.uncounted_sessions,
                "undated_requests": found.undated.requests,
            }
        )
        return output.DONE
    if shares:
        _print_table(options.by, [*shares, Share(None, "Total", found.total)])
        output.note(wording.ESTIMATE)
    elif found.is_bounded:
        output.note("No tokens are recorded in that period.")
    else:
        output.note("No tokens are recorded.")
    for note in wording.report_omissions(found):
        output.note(note)
    return output.DONE


def spend_as_json(spend: Spend | None) -> dict[str, object]:
    """Counts are null where nothing was recorded, and the cost where nothing has a price."""
    from session_browser.usage.totals import Spend

    spend = spend or Spend()
    return {
        "requests": spend.requests or None,
        **{f"{kind}_tokens": getattr(spend, kind) if spend.requests else None for kind in TOKEN_KINDS},
        "cost_usd": None if spend.cost is None else round(spend.cost, 8),
        "cost_complete": spend.cost is not None and not spend.cost_is_partial,
        "unpriced_requests": spend.unpriced_requests,
        "unpriced_models": sorted(spend.unpriced_models, key=lambda name: name or ""),
    }


def _days(found: Report) -> list[Share]:
    from session_browser.usage.totals import Share

    days = [Share(day.isoformat(), day.isoformat(), spend) for day, spend in found.days.items()]
    if found.undated.requests and not found.is_bounded:
        days.append(Share(None, "Undated", found.undated))
    return days


def _print_table(by: str, shares: list[Share]) -> None:
    from session_browser.usage import wording

    rows = [["REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"]]
    for spend in (share.spend for share in shares):
        rows.append(
            [*(f"{getattr(spend, name):,}" for name in ("requests", *TOKEN_KINDS)), wording.cost(spend)]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    names = [by.upper(), *(one_line(share.name, 60) for share in shares)]
    output.table([[name, *map(str.rjust, row, widths)] for name, row in zip(names, rows, strict=True)])
