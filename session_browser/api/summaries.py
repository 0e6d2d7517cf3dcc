"""A session's summary, and the history that it shortens."""

from msgspec import UNSET, UnsetType

from session_browser.api import base, records
from session_browser.api.operations import OperationGroup, reads, writes
from session_browser.api.records import message_records
from session_browser.api.tool_results import valid_conversation
from session_browser.domain import clock
from session_browser.domain.annotations import Fact
from session_browser.domain.errors import Invalid
from session_browser.domain.messages import Text
from session_browser.domain.text import count
from session_browser.store import facts, messages, sessions
from session_browser.store.models import Session

_QUOTED_MESSAGES, _QUOTED_CHARACTERS = 4, 280


def summary_of(session: Session) -> records.Summary | None:
    stored = facts.get(session.id, Fact.SUMMARY) or {}
    position = messages.position_of(session, stored.get("boundary"))
    if stored.get("text") is None and position is None:
        return None
    return records.Summary(
        text=stored.get("text"),
        time=base.to_datetime(stored.get("time")),
        boundary=None if position is None else stored["boundary"],
        covered=None if position is None else messages.count_spoken(session, through=position),
    )


def _store(session: Session, text: str | None, boundary: str | None) -> None:
    facts.put(session.id, Fact.SUMMARY, {"text": text, "time": clock.now(), "boundary": boundary})
    base.save(session)


class Summaries(OperationGroup):
    @reads
    def get(self, session_id: str) -> records.Summary | None:
        session = sessions.by_uid(session_id)
        return summary_of(session) if session else None

    @writes
    def put(
        self,
        session_id: str,
        text: str | UnsetType | None = UNSET,
        *,
        boundary: str | UnsetType | None = UNSET,
    ) -> records.Summary | None:
        """Set the text, the id of the last message covered, or both. None clears either."""
        session = base.existing(session_id)
        if isinstance(boundary, str) and messages.position_of(session, boundary) is None:
            raise Invalid(f"The boundary “{boundary}” is not a message of that session.")
        old = summary_of(session)
        if text is not UNSET or boundary is not UNSET:
            kept_text, kept_boundary = (old.text, old.boundary) if old else (None, None)
            _store(
                session,
                kept_text if text is UNSET else text,
                kept_boundary if boundary is UNSET else boundary,
            )
        return summary_of(session)

    @writes
    def summarize(self, session_id: str) -> str:
        """A line made without a model. It is stored, unless the present summary has a boundary."""
        session = base.existing(session_id)
        parts = (
            part for message in messages.spoken(session.id, last=_QUOTED_MESSAGES) for part in message.parts
        )
        quoted = " ".join(part.text for part in parts if isinstance(part, Text) and part.text.strip())
        ending = f"Latest: {quoted[:_QUOTED_CHARACTERS]}" if quoted else "There is no text to quote."
        line = f"{count(session.messages, 'message')}. {ending}"
        if (old := summary_of(session)) is None or old.boundary is None:
            _store(session, line, None)
        return line

    @reads
    def compacted_history(self, session_id: str) -> records.Compacted:
        """The summary and the messages after its boundary; with no boundary, all of them."""
        if (session := sessions.by_uid(session_id)) is None:
            return records.Compacted(None, [])
        summary = summary_of(session)
        after = messages.position_of(session, summary.boundary if summary else None) or 0
        rows = messages.spoken(session.id, after=after)
        return records.Compacted(
            summary, message_records(session.id, valid_conversation(rows) if after else rows)
        )
