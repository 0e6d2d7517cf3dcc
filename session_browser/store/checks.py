"""Compares what was read of a session with what its source says, so that no change of format is silent."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from peewee import fn

from session_browser.domain.annotations import Check
from session_browser.domain.messages import MessageKind
from session_browser.store import facts, sessions, sql
from session_browser.store.models import Edit, FactValue, Message, ReplacedEdit, Session, Turn, Usage
from session_browser.store.packing import Content

_FEWEST_UNKNOWN, _UNKNOWN_SHARE = 5, 0.1
# An agent's total also counts requests that leave no record, such as the one for a title.
_TOKEN_SHARE, _TOKEN_SLACK = 0.75, 500


def run(session: Session, content: Content) -> None:
    """After a batch was written. It costs a query only where there is cause."""
    found = facts.of(session.id)
    if Check.UNKNOWN in found or any(m.kind == MessageKind.UNRECOGNISED for m in content.messages):
        counts = Message.select(fn.total(Message.kind == MessageKind.UNRECOGNISED), fn.count())
        ((unknown, every),) = sql.tuples(counts.where(Message.session_id == session.id))
        is_many = unknown >= max(_FEWEST_UNKNOWN, every * _UNKNOWN_SHARE)
        facts.put_from_source(
            session.id, Check.UNKNOWN, [int(unknown), every] if is_many else None, own=False
        )
    editing = {message.turn for message in content.messages if message.has_edited and message.turn}
    if suspects := (editing | set(found.get(Check.EDITS, ()))) - {edit.turn for edit in content.edits}:
        suspects = _without_edits(session.id, suspects)
    if suspects or Check.EDITS in found:
        facts.put_from_source(session.id, Check.EDITS, sorted(suspects) or None, own=False)


def _without_edits(session_id: int, turn_keys: Collection[str]) -> set[str]:
    calls = Message.select(Message.key).where(Message.turn_id == Turn.id)
    replaced = ReplacedEdit.select().where(
        ReplacedEdit.session_id == session_id, ReplacedEdit.call.in_(calls)
    )
    turns = Turn.select(Turn.key).where(
        Turn.session_id == session_id,
        sql.is_in(Turn.key, turn_keys),
        ~fn.EXISTS(Edit.select().where(Edit.turn_id == Turn.id)),
        ~fn.EXISTS(replaced),
    )
    return set(turns.scalars())


def results(session_id: int | None = None) -> dict[int, dict[str, Any]]:
    """By session, each `Check` that has a result. A token total is there only if ours falls short of it."""
    rows = FactValue.select(FactValue.session_id, FactValue.name, FactValue.source.cast("text")).where(
        FactValue.name.in_(list(Check)), FactValue.source.is_null(False)
    )
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for owner, name, text in sql.tuples(
        rows if session_id is None else rows.where(FactValue.session_id == session_id)
    ):
        value = facts.decoded(text)
        if name != Check.TOKENS:
            found[owner][name] = value
        elif (ours := _output_tokens(owner)) < value * _TOKEN_SHARE - _TOKEN_SLACK:
            found[owner][name] = [ours, value]
    return found


def _output_tokens(session_id: int) -> int:
    family = sql.is_in(Usage.session_id, sessions.with_subagents(session_id))
    return int(Usage.select(fn.total(Usage.output)).where(family).scalar())
