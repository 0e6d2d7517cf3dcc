"""Stars, tags and notes. They are the user's own facts, so imports leave them and exports carry them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from session_browser.domain.annotations import Fact, Labels, tidy_tags
from session_browser.domain.errors import NotFound
from session_browser.domain.text import valid
from session_browser.store import facts, feed, sql
from session_browser.store.models import Session

_QUERY = (
    "SELECT session_id, name, coalesce(own, source, 'null') FROM fact"
    f" WHERE turn_id = {facts.SESSION} AND name IN (?, ?, ?) AND session_id IN ()"
)


def _of(session_ids: Iterable[int]) -> dict[int, Labels]:
    """Only for sessions that have, or once had, any."""
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for session_id, name, text in sql.select_in(
        _QUERY, Fact.STARRED, Fact.TAGS, Fact.NOTE, among=session_ids
    ):
        found[session_id][name] = msgspec.json.decode(text)
    return {
        key: Labels(bool(of.get(Fact.STARRED)), tidy_tags(of.get(Fact.TAGS) or ()), of.get(Fact.NOTE) or "")
        for key, of in found.items()
    }


def attach(sessions: list[Session]) -> list[Session]:
    """Fill in each session's `labels`."""
    by_id = {session.id: session for session in sessions}
    for session_id, labels in _of(by_id).items():
        by_id[session_id].labels = labels
    return sessions


def tags_in_use() -> list[str]:
    found = _of([row[0] for row in sql.execute("SELECT id FROM session")])
    return sorted(tidy_tags(tag for labels in found.values() for tag in labels.tags), key=str.casefold)


def toggle_star(session: Session) -> bool:
    """Whether it is starred now."""
    starred = not facts.get(session.id, Fact.STARRED)
    _put(session, Fact.STARRED, starred)
    return starred


def annotate(session: Session, tags: Iterable[str], note: str) -> None:
    _put(session, Fact.TAGS, list(tidy_tags(tags)))
    _put(session, Fact.NOTE, valid(note.strip()))


def _put(session: Session, name: Fact, value: object) -> None:
    if sql.scalar("SELECT 1 FROM session WHERE id = ?", session.id) is None:
        raise NotFound("That session has been deleted.")
    # A field that was left empty stays unset, so that an export from elsewhere can still fill it.
    if (value or None) != facts.get(session.id, name):
        facts.put(session.id, name, value or None)
        feed.announce(session.uid)
