"""Turns one session's stored items into records, whichever back end held them."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from session_browser.domain.annotations import Fact
from session_browser.domain.messages import MessageKind, Text, json_text
from session_browser.domain.records import (
    FactRecord,
    MessageRecord,
    Problem,
    Record,
    SessionRecord,
    TraceRecord,
    TurnRecord,
)
from session_browser.readers.cognee import layout
from session_browser.readers.cognee.layout import Owner, Shelf
from session_browser.readers.values import Json, as_time

Items = dict[Shelf, list[object]]  # oldest first; bytes are JSON that is still encoded
_T = TypeVar("_T")
_SIDES = (("question", "user", MessageKind.PROMPT), ("answer", "assistant", MessageKind.TEXT))


def records(source: str, owner: Owner, items: Items) -> Iterator[Record]:
    problems: list[Problem] = []

    def parsed(shelf: Shelf, noun: str, parse: Callable[[object], _T]) -> list[_T]:
        found = []
        for number, item in enumerate(items.get(shelf, ()), start=1):
            try:
                found.append(parse(item))
            except ValueError as error:
                message = f"{noun} {number} of session {owner.source_id} was skipped: {error}"
                problems.append(Problem(source, None, message))
        return found

    entries = parsed(Shelf.ENTRIES, "entry", layout.parse_entry)
    steps = [
        s for shelf in (Shelf.STEPS, Shelf.RUST_STEPS) for s in parsed(shelf, "trace step", layout.parse_step)
    ]
    notes = parsed(Shelf.NOTES, "context item", layout.parse_object)
    graph = items.get(Shelf.GRAPH, [])
    yield from problems
    if not (entries or steps or notes or graph):
        return
    session = owner.source_id
    yield SessionRecord(session, user=owner.user)
    for number, note in enumerate(notes, start=1):
        key = f"context:{note.get('id') or number}"
        yield MessageRecord(session, key, None, "system", MessageKind.UNRECOGNISED, [Text(json_text(note))])
    for key, entry in zip(layout.entry_keys(entries), entries, strict=True):
        yield from _turn(session, key, entry)
    for key, step in zip(layout.step_keys(steps), steps, strict=True):
        yield TraceRecord(session, key, step)
    if graph:  # one that is gone may merely have expired, so it is not withdrawn
        yield FactRecord(session, Fact.GRAPH_CONTEXT, graph[-1] or None)


def _turn(session: str, key: str, entry: Json) -> Iterator[Record]:
    time = as_time(entry.get("time"))
    yield TurnRecord(session, key, time)
    for name, role, kind in _SIDES:
        yield MessageRecord(
            session, f"{key}:{name}", key, role, kind, [Text(json_text(entry.get(name)))], time
        )
    for fact, value in layout.facts_of(entry).items():
        yield FactRecord(session, fact, value, key)
