"""Stars, tags and notes. They are the user's own facts, so imports leave them and exports carry them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from session_browser.domain.annotations import Fact, Labels, tidy_tags
from session_browser.domain.errors import NotFound
from session_browser.domain.text import valid
from session_browser.store import feed, sessions, sql, states
from session_browser.store.facts import SESSION, VALUE, get, put
from session_browser.store.models import FactValue, Session
from session_browser.store.review import Review


def _of(session_ids: Iterable[int]) -> dict[int, Labels]:
    """Only for sessions that have, or once had, any."""
    rows = FactValue.select(FactValue.session_id, FactValue.name, VALUE).where(
        sql.is_in(FactValue.session_id, session_ids),
        FactValue.turn_id == SESSION,
        FactValue.name.in_([Fact.STARRED, Fact.TAGS, Fact.NOTE]),
    )
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for session_id, name, text in sql.tuples(rows):
        found[session_id][name] = msgspec.json.decode(text or "null")
    return {
        session_id: Labels(
            bool(values.get(Fact.STARRED)),
            tidy_tags(values.get(Fact.TAGS) or ()),
            values.get(Fact.NOTE) or "",
        )
        for session_id, values in found.items()
    }


def attach(sessions: list[Session], reviews: Mapping[int, Review] | None = None) -> list[Session]:
    """Fill in each session's `labels` and `standing`."""
    states.attach(sessions, reviews)
    by_id = {session.id: session for session in sessions}
    for session_id, labels in _of(by_id).items():
        by_id[session_id].labels = labels
    return sessions


def tags_in_use() -> list[str]:
    found = _of(Session.select(Session.id).scalars())
    return sorted(tidy_tags(tag for labels in found.values() for tag in labels.tags), key=str.casefold)


def toggle_star(session: Session) -> bool:
    """Whether it is starred now."""
    starred = not get(session.id, Fact.STARRED)
    _put(session, Fact.STARRED, starred)
    return starred


def annotate(session: Session, tags: Iterable[str], note: str) -> None:
    _put(session, Fact.TAGS, list(tidy_tags(tags)))
    _put(session, Fact.NOTE, valid(note.strip()))


def _put(session: Session, name: Fact, value: object) -> None:
    if sessions.uid_of(session.id) is None:
        raise NotFound("That session has been deleted.")
    # A field that was left empty stays unset, so that an export from elsewhere can still fill it.
    if (value or None) != get(session.id, name):
        put(session.id, name, value or None)
        feed.announce(session.uid)
