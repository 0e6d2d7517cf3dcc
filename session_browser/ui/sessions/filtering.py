"""Which sessions the list shows."""

from dataclasses import dataclass
from typing import NamedTuple

from session_browser.domain.annotations import NO_LABELS, Labels
from session_browser.store.models import Session
from session_browser.ui.names import agent_key

STARRED, UNREAD, NOTED = "Starred", "Unread", "With a note"


class Listed(NamedTuple):
    """What ordering and filtering need of a session, worked out once: a model's fields are slow to read."""

    uid: str
    parent_id: int | None
    time: int
    is_subagent: bool
    is_transcript: bool
    archived: bool
    agent: str
    folder: str | None
    user: str
    words: str
    unread: bool
    labels: Labels

    @classmethod
    def of(cls, s: Session) -> "Listed":
        place = (s.uid, s.parent_id, s.updated_at or 0, s.is_subagent, s.is_transcript, s.archived)
        words, labels = f"{s.title} {s.project}", s.labels
        if labels is not NO_LABELS:
            words = " ".join((words, *(f"#{tag}" for tag in labels.tags), labels.note))
        return cls(*place, agent_key(s), s.folder, s.user, words.casefold(), s.unread, labels)


@dataclass(frozen=True)
class Filter:
    text: str = ""
    agent: str | None = None
    workspace: str | None = None
    user: str | None = None
    archived: bool = False  # whether to include those
    only: str | None = None  # STARRED, UNREAD or NOTED
    tag: str | None = None

    @property
    def singles_out(self) -> bool:
        """Whether it looks for particular sessions, which a folded parent must then not hide."""
        return bool(self.text or self.only or self.tag)

    def admits(self, each: Listed, being_read: str | None = None) -> bool:
        return (
            self.agent in (None, each.agent)
            and self.workspace in (None, each.folder)
            and self.user in (None, each.user)
            and (self.only is None or self._is_of_the_kind(each, being_read))
            and (self.tag is None or each.labels.has_tag(self.tag))
            and (not self.text or all(word in each.words for word in self.text.casefold().split()))
        )

    def _is_of_the_kind(self, each: Listed, being_read: str | None) -> bool:
        if self.only == UNREAD:
            return each.unread or each.uid == being_read
        return each.labels.starred if self.only == STARRED else bool(each.labels.note)
