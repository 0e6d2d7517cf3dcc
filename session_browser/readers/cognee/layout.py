"""cognee's keys and records, for reading them and for writing them back, whichever back end holds them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import msgspec

from session_browser.domain.annotations import Fact, TraceStep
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
from session_browser.readers.json_lines import decode_json
from session_browser.readers.values import Json, as_text, as_time

AGENT = "cognee"
DEFAULT_USER = "default"
FIELDS = {
    Fact.CONTEXT: "context",
    Fact.FEEDBACK_TEXT: "feedback_text",
    Fact.SCORE: "feedback_score",
    Fact.GRAPH_ELEMENTS: "used_graph_element_ids",
    Fact.FLAGS: "memify_metadata",
}
OWN_FIELDS = ("time", "question", "answer", "qa_id")  # those that make the turn and its messages
_STEP_JSON = ("method_params", "method_return_value")
_T = TypeVar("_T")
_SIDES = (("question", "user", MessageKind.PROMPT), ("answer", "assistant", MessageKind.TEXT))


class KeyKind(StrEnum):
    """What a session can have. Each value is the prefix of a Redis key."""

    ENTRIES = "agent_sessions:"
    STEPS = "agent_traces:"
    RUST_STEPS = "cognee:trace:"
    GRAPH = "graph_knowledge:"  # a string; the others are lists of JSON objects
    NOTES = "session_context:"

    @property
    def redis_type(self) -> str:
        return "string" if self is KeyKind.GRAPH else "list"


class Owner(NamedTuple):
    user: str
    session: str

    @property
    def source_id(self) -> str:
        return f"{self.user}:{self.session}"

    def key(self, key_kind: KeyKind) -> str:
        return key_kind + self.source_id


def parse_key(key: str) -> tuple[Owner, KeyKind] | None:
    for key_kind in KeyKind:
        if key.startswith(key_kind):
            # A session id may hold colons, and a user never does.
            user, colon, session = key.removeprefix(key_kind).partition(":")
            return (Owner(user, session), key_kind) if colon else None
    return None


def parse_object(item: object) -> Json:
    """A stored item, whether or not it is still encoded. Raises ValueError."""
    value = decode_json(item)[0] if isinstance(item, bytes) else item
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def parse_entry(item: object) -> Json:
    entry = parse_object(item)
    if as_text(entry.get("question")) is None and as_text(entry.get("answer")) is None:
        raise ValueError("it has neither a question nor an answer")
    return entry


def parse_step(item: object) -> TraceStep:
    given = parse_object(item)
    if not as_text(given.get("trace_id")):
        raise ValueError("it has no trace_id")
    fields: Json = {name: as_text(given.get(name)) or "" for name in TraceStep.__struct_fields__}
    fields |= {name: given.get(name) for name in _STEP_JSON}
    if fields["method_params"] is None:
        fields["method_params"] = {}
    return TraceStep(**fields)


def has_valid_fields(fact: Fact, value: object) -> bool:
    """Whether a value has the shape that the archive promises for this fact."""
    if fact is Fact.SCORE:
        return type(value) is int and 1 <= value <= 5
    if fact is Fact.GRAPH_ELEMENTS:
        return (
            isinstance(value, dict)
            and value.keys() <= {"node_ids", "edge_ids"}
            and all(map(is_texts, value.values()))
        )
    return isinstance(value, dict if fact is Fact.FLAGS else str)


def is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def facts_of(entry: Json) -> dict[Fact, Any]:
    """Every fact that an entry can have, None if it lacks it. A value of the wrong shape is kept as extra."""
    extra = {name: value for name, value in entry.items() if value is not None and name not in OWN_FIELDS}
    found = {
        fact: extra.pop(name) for fact, name in FIELDS.items() if has_valid_fields(fact, extra.get(name))
    }
    return {fact: found.get(fact) or None for fact in FIELDS} | {Fact.EXTRA: extra or None}


def entry_keys(entries: Iterable[Json]) -> Iterator[str]:
    """Without an id: the time, and the position among entries of that time, which other deletions spare."""
    return _numbered(as_text(e.get("qa_id")) or f"at {as_text(e.get('time')) or '?'}" for e in entries)


def step_keys(steps: Iterable[TraceStep]) -> Iterator[str]:
    """Steps never change but their ids repeat, also after a list has expired, so content is part of a key."""
    return _numbered(
        f"{step.trace_id}:{hashlib.sha256(msgspec.json.encode(step, order='sorted')).hexdigest()[:12]}"
        for step in steps
    )


def _numbered(names: Iterable[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for name in names:
        while seen[name]:
            seen[name] += 1
            name = f"{name}#{seen[name]}"
        seen[name] = 1
        yield name


Items = dict[KeyKind, list[object]]  # oldest first; bytes are JSON that is still encoded


def session_records(source: str, owner: Owner, items: Items) -> Iterator[Record]:
    problems: list[Problem] = []

    def parsed(key_kind: KeyKind, noun: str, parse: Callable[[object], _T]) -> list[_T]:
        found = []
        for number, item in enumerate(items.get(key_kind, ()), start=1):
            try:
                found.append(parse(item))
            except ValueError as error:
                message = f"{noun} {number} of session {owner.source_id} was skipped: {error}"
                problems.append(Problem(source, None, message))
        return found

    entries = parsed(KeyKind.ENTRIES, "entry", parse_entry)
    steps: dict[str, TraceStep] = {}
    for key_kind in (KeyKind.STEPS, KeyKind.RUST_STEPS):  # an export puts each step in both
        listed = parsed(key_kind, "trace step", parse_step)
        steps |= zip(step_keys(listed), listed, strict=True)
    notes = parsed(KeyKind.NOTES, "context item", parse_object)
    graph = items.get(KeyKind.GRAPH, [])
    yield from problems
    if not (entries or steps or notes or graph):
        return
    session = owner.source_id
    yield SessionRecord(session, user=owner.user)
    for number, note in enumerate(notes, start=1):
        key = f"context:{note.get('id') or number}"
        yield MessageRecord(session, key, None, "system", MessageKind.UNRECOGNISED, [Text(json_text(note))])
    for key, entry in zip(entry_keys(entries), entries, strict=True):
        yield from _turn(session, key, entry)
    for key, step in steps.items():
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
    for fact, value in facts_of(entry).items():
        yield FactRecord(session, fact, value, key)
