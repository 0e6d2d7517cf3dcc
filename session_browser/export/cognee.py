"""Writes a session to Redis in cognee's layout, merging it with what is there."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec
from redis.client import Pipeline
from redis.exceptions import WatchError

from session_browser.domain import clock
from session_browser.domain.annotations import Fact, TraceStep
from session_browser.domain.errors import Busy, Invalid, Refused, SourceError, WriteFailed
from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.text import count, moment
from session_browser.domain.urls import Url, scheme_of
from session_browser.export.job import Choices, Job
from session_browser.export.masking.mask import Mask, summary
from session_browser.readers.cognee import CogneeReader, layout
from session_browser.readers.cognee.layout import KeyKind
from session_browser.readers.cognee.server import connected
from session_browser.readers.values import Json, as_object, as_text, as_time
from session_browser.store import facts, messages, sessions, sources
from session_browser.store.archive import Archive
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn

_SERVED = "used_session_context_ids"
_ATTEMPTS = 10
_WATCHED = (KeyKind.ENTRIES, KeyKind.STEPS, KeyKind.RUST_STEPS, KeyKind.GRAPH)
_T = TypeVar("_T")


class Entry(NamedTuple):
    key: str
    fields: Json
    own: frozenset[str]  # the fields that the user set or cleared here
    vanished: bool


@dataclass
class CogneeSession:
    """A session as cognee would hold it. One value that its models reject makes all of it unreadable."""

    owner: layout.Owner
    graph: str | None
    own_graph: bool
    steps: list[TraceStep]
    entries: list[Entry] = field(default_factory=list)
    shortfalls: Counter[str] = field(default_factory=Counter)


def as_cognee_session(session: Session) -> CogneeSession:
    own = {(layer.turn_id, layer.name) for layer in facts.layers(session.id) if layer.own is not None}
    copy = CogneeSession(
        _owner(session),
        as_text(facts.get(session.id, Fact.GRAPH_CONTEXT)),
        (facts.SESSION, Fact.GRAPH_CONTEXT) in own,
        [acceptable(step) for step in facts.trace_steps(session.id).values()],
    )
    known, bodies = facts.by_turn(session.id, [*layout.FIELDS, Fact.EXTRA]), BodyReader()
    latest = session.created_at or clock.now()
    for turn in messages.turns(session):
        said = messages.of_turn(session, turn.id, bodies)
        prompts, replies = _texts(said, MessageKind.PROMPT), _texts(said, MessageKind.TEXT, "assistant")
        if turn.abandoned or not (prompts or replies or turn.id in known):
            copy.shortfalls["Turns left out, being abandoned or without text"] += 1
            continue
        if (when := _time(turn, said)) is None:
            copy.shortfalls["Turns given an estimated time, since cognee needs one"] += 1
        latest = when or latest
        fields = {
            "time": moment(latest).isoformat(timespec="microseconds"),
            "question": prompts[0] if prompts else "",
            "answer": replies[-1] if replies else "",
            "qa_id": turn.key,
        } | _fact_fields(known.get(turn.id, {}), copy.shortfalls)
        set_here = frozenset(name for fact, name in layout.FIELDS.items() if (turn.id, fact) in own)
        copy.entries.append(Entry(turn.key, fields, set_here, turn.vanished))
    return copy


def acceptable(step: TraceStep) -> TraceStep:
    required = ("trace_id", "origin_function", "status")
    changes: Json = {name: "unknown" for name in required if not getattr(step, name).strip()}
    if not isinstance(params := step.method_params, dict):
        changes["method_params"] = {} if params is None else {"value": params}
    return msgspec.structs.replace(step, **changes)


def _owner(session: Session) -> layout.Owner:
    if session.agent == layout.AGENT and ":" in session.source_id:
        return layout.Owner(*session.source_id.split(":", 1))
    # The first colon of a key ends the user.
    return layout.Owner(session.user.replace(":", "%3A"), session.name or session.source_id)


def _texts(said: list[Message], kind: MessageKind, role: str | None = None) -> list[str]:
    chosen = (message for message in said if message.kind == kind and role in (None, message.role))
    texts = ("\n".join(part.text for part in message.parts if isinstance(part, Text)) for message in chosen)
    return [text for text in texts if text.strip()]


def _time(turn: Turn, said: list[Message]) -> int | None:
    return next(filter(None, (turn.time, *(message.time for message in said))), None)


def _fact_fields(known: dict[str, Any], shortfalls: Counter[str]) -> Json:
    given = {fact: known.get(fact) for fact in layout.FIELDS}
    kept = {fact: value if layout.has_valid_fields(fact, value) else None for fact, value in given.items()}
    if flags := kept[Fact.FLAGS]:
        kept[Fact.FLAGS] = {n: v for n, v in flags.items() if isinstance(v, int | str) or layout.is_texts(v)}
    extra = as_object(known.get(Fact.EXTRA))
    reserved = (*layout.OWN_FIELDS, *layout.FIELDS.values())
    spare = {n: v for n, v in extra.items() if n not in reserved and (n != _SERVED or layout.is_texts(v))}
    if kept != given or spare != extra:
        shortfalls["Turns with a flag or field left out, since cognee would reject it"] += 1
    fields = {layout.FIELDS[fact]: value or None for fact, value in kept.items()}
    return fields | {"context": fields["context"] or "", _SERVED: None} | spare


@dataclass
class RedisExport:
    """The counts are of what the session has, whether or not the server already had it."""

    address: str  # safe to show
    entries: int
    steps: int
    keys: list[str] = field(default_factory=list)  # those that were changed
    warnings: list[str] = field(default_factory=list)
    masked: str = ""  # such as "2 secrets"

    @property
    def summary(self) -> str:
        if not self.keys:
            return f"{self.address} already has all of this session."
        held = f"{count(self.entries, 'turn')} and {count(self.steps, 'trace step')}"
        masked = f" Masked {self.masked}." if self.masked else ""
        return f"Exported {held} to {self.address}, changing {count(len(self.keys), 'key')}.{masked}"


class _Item(NamedTuple):
    raw: bytes
    key: str | None = None  # None if it cannot be read
    time: int | None = None


def export_to_redis(archive: Archive, session_name: str, url: str, *, masked: bool = True) -> RedisExport:
    """All or nothing. Raises Invalid, NotFound, Refused (a key of another type), Busy or WriteFailed."""
    server = _parse(url)
    with archive.reading():
        session = sessions.resolve(session_name)
        copy, source = as_cognee_session(session), sources.by_name().get(server.address)
        mask = Job(session, Choices(masked)).mask
    if not (copy.entries or copy.steps or copy.graph):
        raise Invalid("This session has no questions, trace steps or graph context to export.")
    mirrored = source is not None and source.id == session.file_id
    _apply_mask(copy, mask, mirrored)
    try:
        with connected(server) as client:
            for _ in range(_ATTEMPTS):
                try:
                    with client.pipeline() as pipeline:
                        result = _Transaction(pipeline, server, copy, mirrored, mask.without_findings()).run()
                    result.masked = summary(mask.findings())
                    return result
                except WatchError:
                    continue
    except SourceError as error:
        raise WriteFailed(f"{server} {error}.") from None
    raise Busy(f"The session kept changing on {server}, or the connection kept breaking. Try again.")


def _apply_mask(copy: CogneeSession, mask: Mask, mirrored: bool) -> None:
    """What goes back to the server that it came from stays as it is, or the next import would lose it."""
    for entry in copy.entries:
        for name in entry.own if mirrored else entry.fields.keys() - {"qa_id", "time"}:
            entry.fields[name] = mask.field(name, entry.fields[name])
    if copy.own_graph or not mirrored:
        copy.graph = mask.value(copy.graph)
    if not mirrored:
        copy.steps = [mask.step(step) for step in copy.steps]


def _parse(url: str) -> Url:
    if scheme_of(url.strip()) not in CogneeReader.schemes:
        raise Invalid("cognee's layout is written to Redis. Give a URL such as redis://localhost:6379/0.")
    try:
        return Url.parse(url)
    except Invalid as error:
        raise Invalid(f"The address is {error}.") from None


class _Transaction:
    """If we mirror this very server, it has the newer word on all but what the user set here."""

    def __init__(
        self, pipeline: Pipeline, server: Url, copy: CogneeSession, mirrored: bool, mask: Mask
    ) -> None:
        self._redis: Any = pipeline  # its replies are typed for the async client too
        self._copy, self._mirrored, self._mask = copy, mirrored, mask
        self._keys = {key_kind: copy.owner.key(key_kind) for key_kind in _WATCHED}
        self._shortfalls = copy.shortfalls.copy()
        self._result = RedisExport(server.address, len(copy.entries), len(copy.steps))

    def run(self) -> RedisExport:
        redis, keys = self._redis, self._keys
        redis.watch(*keys.values())
        for key_kind, key in keys.items():
            if (found := redis.type(key).decode()) not in ("none", key_kind.redis_type):
                raise Refused(
                    f"The key {key} on {self._result.address} holds a {found}, where cognee keeps a"
                    f" {key_kind.redis_type}. Nothing was written."
                )
        entries, steps, rust_steps = (redis.lrange(keys[key_kind], 0, -1) for key_kind in _WATCHED[:3])
        graph, lifetime = redis.get(keys[KeyKind.GRAPH]), redis.pttl(keys[KeyKind.GRAPH])
        redis.multi()
        self._put_list(keys[KeyKind.ENTRIES], entries, self._entries(entries))
        self._put_list(keys[KeyKind.STEPS], steps, self._steps(steps, rust_steps))
        self._put_list(keys[KeyKind.RUST_STEPS], rust_steps, self._steps(rust_steps, steps))
        self._put_graph(keys[KeyKind.GRAPH], graph, lifetime)
        redis.execute()
        self._result.warnings = [f"{what}: {number:,}." for what, number in self._shortfalls.items()]
        return self._result

    def _put_list(self, key: str, old: list[bytes], new: list[bytes]) -> None:
        if new != old:
            # Pushing and then trimming keeps the key, and so its expiry.
            self._redis.rpush(key, *new)
            self._redis.ltrim(key, -len(new), -1)
            self._result.keys.append(key)

    def _put_graph(self, key: str, old: bytes | None, lifetime: int) -> None:
        copy = self._copy
        new = copy.graph.encode() if copy.graph else None
        if old is not None and copy.graph == self._mask.text(old.decode(errors="replace")):
            return
        if new == old or not (copy.own_graph or old is None or (new and not self._mirrored)):
            return
        if new is None:
            self._redis.delete(key)
        else:
            self._redis.set(key, new, px=max(lifetime, 1) if lifetime >= 0 else None)
        self._result.keys.append(key)

    def _entries(self, stored: list[bytes]) -> list[bytes]:
        parsed = self._parsed(stored, layout.parse_entry)
        ours = {entry.key: entry for entry in self._copy.entries}
        theirs = [_Item(raw) for raw in stored]
        for key, (index, fields) in zip(layout.entry_keys(parsed.values()), parsed.items(), strict=True):
            changes = self._changes(ours[key], fields) if key in ours else {}
            raw = msgspec.json.encode(fields | changes) if changes else stored[index]
            theirs[index] = _Item(raw, key, as_time(fields.get("time")))
        present = {item.key for item in theirs}
        if restored := sum(entry.vanished and key not in present for key, entry in ours.items()):
            self._shortfalls["Entries written that had expired or been deleted at their source"] = restored
        items = [
            _Item(msgspec.json.encode(e.fields), e.key, as_time(e.fields["time"])) for e in ours.values()
        ]
        return _merged(theirs, items)

    def _changes(self, entry: Entry, stored: Json) -> Json:
        def wins(name: str, value: object) -> bool:
            return name in entry.own or (bool(value) and not self._mirrored and name not in ("time", "qa_id"))

        return {
            n: v
            for n, v in entry.fields.items()
            if wins(n, v)
            and (v or None) not in (stored.get(n) or None, self._mask.field(n, stored.get(n)) or None)
        }

    def _steps(self, stored: list[bytes], other: list[bytes]) -> list[bytes]:
        """Python's cognee and Rust's each read only their own list.

        Both get every step but the server's own.
        """
        theirs = self._parsed(other, layout.parse_step).values() if self._mirrored else ()
        elsewhere = set(layout.step_keys(map(acceptable, theirs)))
        parsed = self._parsed(stored, layout.parse_step)
        steps = [
            acceptable(step) if self._mirrored else self._mask.step(acceptable(step))
            for step in parsed.values()
        ]
        keys = dict(zip(parsed, layout.step_keys(steps), strict=True))
        ours = zip(layout.step_keys(self._copy.steps), self._copy.steps, strict=True)
        return _merged(
            [_Item(raw, keys.get(index)) for index, raw in enumerate(stored)],
            [_Item(msgspec.json.encode(step), key) for key, step in ours if key not in elsewhere],
        )

    def _parsed(self, stored: list[bytes], parse: Callable[[object], _T]) -> dict[int, _T]:
        found = {}
        for index, raw in enumerate(stored):
            try:
                found[index] = parse(raw)
            except ValueError:
                self._shortfalls["Unreadable items that were on the server, and were left there"] += 1
        return found


def _merged(theirs: Sequence[_Item], ours: Sequence[_Item]) -> list[bytes]:
    """Theirs in their order. Each that they lack follows our previous one, and any older of their own."""
    places = {item.key: index for index, item in enumerate(theirs)}
    shared = {item.key for item in ours}
    merged: list[_Item] = []
    taken = 0
    for item in ours:
        end = max(taken, places.get(item.key, -1) + 1)
        while item.key not in places and end < len(theirs) and theirs[end].key not in shared:
            if item.time is not None and (theirs[end].time or 0) > item.time:
                break
            end += 1
        merged += theirs[taken:end]
        taken = end
        if item.key not in places:
            merged.append(item)
    return [item.raw for item in (*merged, *theirs[taken:])]
