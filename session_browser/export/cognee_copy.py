"""A session as cognee would hold it. One value that its models reject makes a whole session unreadable."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from session_browser.domain import clock
from session_browser.domain.annotations import Fact, TraceStep
from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.text import moment
from session_browser.readers.cognee import layout
from session_browser.readers.values import Json, as_object, as_text
from session_browser.store import facts, messages
from session_browser.store.bodies import BodyReader
from session_browser.store.models import Message, Session, Turn

_SERVED = "used_session_context_ids"


class Entry(NamedTuple):
    key: str
    fields: Json
    own: frozenset[str]  # the fields that the user set or cleared here
    vanished: bool


@dataclass
class Copy:
    owner: layout.Owner
    graph: str | None
    own_graph: bool
    steps: list[TraceStep]
    entries: list[Entry] = field(default_factory=list)
    shortfalls: Counter[str] = field(default_factory=Counter)


def copy_of(session: Session) -> Copy:
    own = {(layer.turn_id, layer.name) for layer in facts.layers(session.id) if layer.own is not None}
    copy = Copy(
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
    kept = {fact: value if layout.fits(fact, value) else None for fact, value in given.items()}
    if flags := kept[Fact.FLAGS]:
        kept[Fact.FLAGS] = {n: v for n, v in flags.items() if isinstance(v, int | str) or layout.is_texts(v)}
    extra = as_object(known.get(Fact.EXTRA))
    reserved = (*layout.OWN_FIELDS, *layout.FIELDS.values())
    spare = {n: v for n, v in extra.items() if n not in reserved and (n != _SERVED or layout.is_texts(v))}
    if kept != given or spare != extra:
        shortfalls["Turns with a flag or field left out, since cognee would reject it"] += 1
    fields = {layout.FIELDS[fact]: value or None for fact, value in kept.items()}
    return fields | {"context": fields["context"] or "", _SERVED: None} | spare
