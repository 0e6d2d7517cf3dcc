"""Token counts, one record per model response."""

from collections.abc import Iterator

from session_browser.domain.messages import Tokens
from session_browser.domain.records import Record, UsageRecord
from session_browser.readers.codex.thread import Thread
from session_browser.readers.values import Json, as_count, as_object, as_text

_FIELDS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


def _counts(usage: object) -> list[int]:
    return [int(as_count(as_object(usage).get(name))) for name in _FIELDS]


def _record(thread: Thread, counts: list[int], model: str | None = None) -> Iterator[Record]:
    state = thread.state
    if any(counts) and not state.copy.active:
        sent, output, read, written = counts
        tokens = Tokens(max(0, sent - read - written), output, read, written)
        yield UsageRecord(thread.session, thread.key, state.turn, tokens, model or state.model, thread.time)


def response_usage(thread: Thread, record: Json) -> Iterator[Record]:
    thread.state.usage_records = True
    yield from _record(thread, _counts(record.get("usage")), as_text(record.get("model")))


def running_total(thread: Thread, event: Json) -> Iterator[Record]:
    """The event repeats, so only growth of the total counts."""
    state = thread.state
    info = as_object(event.get("info"))
    if state.usage_records or not info.get("total_token_usage"):
        return
    earlier, total = state.totals, _counts(info["total_token_usage"])
    last = _counts(info.get("last_token_usage"))
    state.totals = total
    if earlier is None and state.inherits:
        if state.responded or total == last:  # otherwise it only repeats the parent's
            yield from _record(thread, last)
    elif total != earlier:
        growth = [now - then for now, then in zip(total, earlier or _counts(None), strict=True)]
        restarted = total == last or min(growth) < 0
        yield from _record(thread, last if restarted else growth)
