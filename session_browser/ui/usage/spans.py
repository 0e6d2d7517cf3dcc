"""Cuts a period into days, or into longer spans where days would be too thin to see."""

from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

from session_browser.usage.totals import Report, Spend

_MOST_DAYS = (("day", 92), ("week", 2 * 366), ("month", 8 * 366))
_FEWEST_DAYS = 7


class Span(NamedTuple):
    label: str  # under the axis
    name: str
    spend: Spend


def spans(report: Report, today: date) -> tuple[str, list[Span]]:
    """The unit, and every span of the period, idle ones included."""
    last = report.until or max([today, *report.days])
    first = report.since or min([last - timedelta(days=_FEWEST_DAYS - 1), *report.days])
    length = (last - first).days + 1
    unit = next((unit for unit, most in _MOST_DAYS if length <= most), "year")
    if unit == "year":
        days = sorted({*report.days, *(date(year, 1, 1) for year in range(first.year, last.year + 1))})
    else:
        days = [first + timedelta(days=at) for at in range(length)]
    return unit, [
        Span(label, name, Spend.total(report.days[day] for day in members if day in report.days))
        for (label, name), members in groupby(days, lambda day: _names(day, unit))
    ]


def _names(day: date, unit: str) -> tuple[str, str]:
    if unit == "day":
        return f"{day.day} {day:%b}", f"{day:%a} {day.day} {day:%b %Y}"
    if unit == "week":
        monday = day - timedelta(days=day.weekday())
        return f"{monday.day} {monday:%b}", f"Week of {monday.day} {monday:%b %Y}"
    return (f"{day:%b %Y}", f"{day:%B %Y}") if unit == "month" else (str(day.year), str(day.year))
