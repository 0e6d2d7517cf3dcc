"""What the inspector shows of a session and one of its turns."""

from dataclasses import dataclass

from session_browser.api import records
from session_browser.api.messages import summary_of
from session_browser.api.metadata import metadata_of, todos_of
from session_browser.api.records import session_record
from session_browser.api.sessions import status_of
from session_browser.api.turns import entry_of
from session_browser.domain.annotations import Fact, Todo, TraceStep
from session_browser.store import facts, messages
from session_browser.store.models import Session

SHOWN_STEPS = 100


@dataclass
class Inspection:
    record: records.Session
    status: records.Status
    summary: records.Summary | None
    todos: list[Todo]
    metadata: dict[str, str]
    graph_context: str | None
    steps: list[TraceStep]  # one more than is shown, where there are more
    entry: records.QaEntry | None


def inspect(session: Session, turn_key: str | None) -> Inspection:
    turn = messages.turn_by_key(session, turn_key or "")
    return Inspection(
        session_record(session),
        status_of(session),
        summary_of(session),
        todos_of(session),
        metadata_of(session),
        facts.get(session.id, Fact.GRAPH_CONTEXT),
        list(facts.trace_steps(session.id, SHOWN_STEPS + 1).values()),
        entry_of(session, turn) if turn else None,
    )
