"""Tolerant access to agents' JSON: a value of the wrong type reads as missing."""

import hashlib
from datetime import UTC, datetime
from typing import Any

import msgspec

Json = dict[str, Any]
# What a record of an unexpected shape can raise in a parser. It costs that record, never the session.
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, OverflowError)
_MAX_TIME_MS = 253_370_764_800_000  # the year 9999, past which no date can be shown


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def as_true_text(value: object) -> str | None:
    """Text that can be trusted as a file's bytes. None if it has U+FFFD, which may hide invalid ones."""
    return value if isinstance(value, str) and "\ufffd" not in value else None


def first_text(values: Json, *names: str) -> str | None:
    return next((value for name in names if isinstance(value := values.get(name), str)), None)


def as_count(value: object) -> int:
    """A whole, non-negative number of plausible size, or else 0."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 13:
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**40 else 0


def as_milliseconds(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 1 < value < _MAX_TIME_MS else None


def as_time(value: object) -> int | None:
    """Milliseconds for an ISO 8601 time, taken as UTC if it names no zone."""
    if not isinstance(value, str):
        return None
    try:
        parsed = datetime.fromisoformat(value)
    except ValueError:
        return None
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=UTC)
    milliseconds = round(parsed.timestamp() * 1000)
    return milliseconds if 0 < milliseconds < _MAX_TIME_MS else None


def digest(value: object) -> bytes:
    """For noticing that a value has changed since a cursor was saved."""
    return hashlib.sha256(msgspec.json.encode(value)).digest()[:12]
