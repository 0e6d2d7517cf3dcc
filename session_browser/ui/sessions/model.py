"""Sessions grouped by day, with children under their parent."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import Qt

from session_browser.domain.annotations import NO_LABELS, Labels, State
from session_browser.domain.text import one_line
from session_browser.store.filters import ANY_SESSION, SessionFilter
from session_browser.store.models import Session
from session_browser.ui.lists import Index, ListModel
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.widgets import Strip
from session_browser.ui.wording import agent_key, agent_name, day_name, start_of_day

_BADGE_ROOM, _COUNT_ROOM, _NOTE_ROOM = 22, 30, 22
STARRED, UNREAD, NOTED = "Starred", "Unread", "With a note"
STATE_NAMES = {
    State.WAITING: "Needs you",
    State.FAILED: "Failed",
    State.WORKING: "Working",
    State.TO_REVIEW: "To review",
}
_RANKS = {state: rank for rank, state in enumerate(State)}
_OPEN_BY_DEFAULT = 3  # more children than this start folded


def draw_tags_and_note(strip: Strip, labels: Labels) -> None:
    """As many tags as fit, a count of the others, and the note in what room is left."""
    c, face = theme.colours, font(11, bold=True)
    for at, tag in enumerate(labels.tags):
        others = len(labels.tags) - at - 1
        room = strip.rest.width() - _BADGE_ROOM - _COUNT_ROOM * bool(others) - _NOTE_ROOM * bool(labels.note)
        if at and width_of(tag, face) > room:
            strip.text(f"+{others + 1}", c.muted, font(12))
            break
        while len(tag) > 2 and width_of(tag, face) > room:
            tag = tag[:-2] + "…"
        strip.badge(tag, c.text, c.border)
        strip.rest.adjust(-3, 0, 0, 0)
    if labels.note:
        strip.take(3 * bool(labels.tags))
        strip.icon("comment", c.muted, gap=5)
        strip.text(one_line(labels.note, 300), c.muted, font(12))


def in_words(labels: Labels) -> str:
    tags, note = ", ".join(labels.tags), one_line(labels.note, 300)
    return ", ".join(
        filter(None, ("starred" * labels.starred, tags and f"tagged {tags}", note and f"note: {note}"))
    )


class SessionRow(NamedTuple):
    session: Session
    depth: int
    children: int
    expanded: bool


class ListedSession(NamedTuple):
    """What ordering and filtering need of a session, worked out once: a model's fields are slow to read."""

    uid: str
    parent_id: int | None
    time: int
    is_subagent: bool
    is_unlisted: bool  # a transcript of another session, or a blank one
    archived: bool
    agent: str
    folder: str | None
    user: str
    names: tuple[str, str]  # of its agent and its project
    words: str  # for the palette
    unread: bool
    labels: Labels
    state: State
    id: int
    machine: str
    alone: SessionRow  # its row while it has neither a parent nor children

    @classmethod
    def of(cls, s: Session) -> "ListedSession":
        is_blank = s.blank and s.labels is NO_LABELS
        place = (
            s.uid,
            s.parent_id,
            s.updated_at or 0,
            s.is_subagent,
            s.is_transcript or is_blank,
            s.archived,
        )
        return cls(
            *place,
            agent_key(s),
            s.project_folder,
            s.user,
            (agent_name(s), project := s.project),
            " ".join((s.title, project, *(f"#{tag}" for tag in s.labels.tags), s.labels.note)).casefold(),
            s.unread,
            s.labels,
            s.standing.state,
            s.id,
            s.machine or "",
            SessionRow(s, 0, 0, True),
        )


@dataclass(frozen=True)
class Filter:
    typed: SessionFilter = ANY_SESSION  # parts of names
    since: int = 0
    agent: str | None = None
    workspace: str | None = None
    user: str | None = None
    archived: bool = False  # whether to include those
    only: str | None = None  # STARRED, UNREAD or NOTED
    tag: str | None = None
    ids: frozenset[int] | None = None
    machine: str | None = None  # empty for this one

    @property
    def is_narrowing(self) -> bool:
        """Whether it looks for particular sessions, which a folded parent must then not hide."""
        return bool(self.only or self.tag)

    def matches(self, each: ListedSession, being_read: str | None = None) -> bool:
        return (
            self.agent in (None, each.agent)
            and self.workspace in (None, each.folder)
            and self.machine in (None, each.machine)
            and self.user in (None, each.user)
            and (self.ids is None or each.id in self.ids)
            and (self.only is None or self._matches_kind(each, being_read))
            and (self.tag is None or each.labels.has_tag(self.tag))
            and each.time >= self.since
            and (
                self.typed == ANY_SESSION
                or self.typed.has_parts(f"{each.agent} {each.names[0]}", each.names[1], each.machine)
            )
        )

    def _matches_kind(self, each: ListedSession, being_read: str | None) -> bool:
        if self.only == UNREAD:
            return each.unread or each.uid == being_read
        return each.labels.starred if self.only == STARRED else bool(each.labels.note)


@lru_cache(maxsize=2**13)
def _day_of(time: int, _today: date) -> tuple[int, str]:
    """Its start and its name. A long list needs thousands whenever it changes."""
    return start_of_day(time) if time else 0, day_name(time or None)


class SessionModel(ListModel[SessionRow | str]):
    """A row is a session, or the name of a state or a day."""

    def __init__(self) -> None:
        super().__init__()
        self.sessions: dict[int, Session] = {}
        self.listed: dict[int, ListedSession] = {}
        self._ids: dict[str | None, int] = {}  # by uid
        self.being_read: str | None = None  # stays among the unread, or choosing it would remove it
        self._filter = Filter()
        self._expanded: dict[int, bool] = {}

    def update(self, loaded: Iterable[Session], asked: Collection[str] = ()) -> None:
        """Take in fresh rows; a session that was asked for and did not come has been deleted."""
        for key in [self._ids.pop(uid) for uid in asked if uid in self._ids]:
            del self.sessions[key], self.listed[key]
        for session in loaded:
            self._ids[session.uid] = session.id
            self.sessions[session.id], self.listed[session.id] = session, ListedSession.of(session)
        self._rebuild()

    @property
    def filter(self) -> Filter:
        return self._filter

    def allowed_ids(self) -> frozenset[int] | None:
        """Those that the drop-downs leave for a search, with their subagents. None for all."""
        chosen = replace(self._filter, typed=ANY_SESSION, since=0, archived=False)
        if chosen == Filter():
            return None
        found = {key for key, each in self.listed.items() if chosen.matches(each)}
        return frozenset(
            found | {key for key, each in self.listed.items() if each.is_subagent and each.parent_id in found}
        )

    def set_filter(self, wanted: Filter) -> None:
        if wanted != self._filter:
            self._filter, self.being_read = wanted, None
            self._rebuild()

    def expand(self, session_id: int, expanded: bool) -> None:
        self._expanded[session_id] = expanded
        self._rebuild()

    def unfold_to(self, session: Session) -> None:
        parent, is_folded = self.sessions.get(session.parent_id or 0), False
        while parent is not None:
            is_folded |= not self._expanded.get(parent.id)
            self._expanded[parent.id] = True
            parent = self.sessions.get(parent.parent_id or 0)
        if is_folded:
            self._rebuild()

    def by_uid(self, uid: str | None) -> Session | None:
        return self.sessions.get(self._ids.get(uid, 0))

    def row_of(self, uid: str | None) -> int | None:
        session = self.by_uid(uid)
        rows = (at for at, item in enumerate(self.items) if not isinstance(item, str) and item[0] is session)
        return next(rows, None)

    def describe(self, item: SessionRow | str) -> str:
        if isinstance(item, str):
            return item
        session = item.session
        about = (
            session.title,
            session.project,
            agent_name(session),
            STATE_NAMES.get(session.standing.state),
            "unread" * session.unread,
        )
        return ", ".join(filter(None, (*about, in_words(session.labels))))

    def flags(self, index: Index) -> Qt.ItemFlag:
        if not index.isValid() or isinstance(self.items[index.row()], str):
            return Qt.ItemFlag.NoItemFlags
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable

    def _rebuild(self) -> None:
        latest, listed = self._matching(), self.listed
        children: dict[int | None, list[int]] = defaultdict(list)
        for key in latest:
            parent_id = listed[key].parent_id
            children[parent_id if parent_id in latest else None].append(key)
        by_state: dict[State, list[int]] = {state: [] for state in State}
        for root in sorted(sorted(children[None], reverse=True), key=latest.__getitem__, reverse=True):
            by_state[self._state_of(root, children)].append(root)
        rows: list[SessionRow | str] = []
        for state, name in STATE_NAMES.items():
            if by_state[state]:
                rows.append(f"{name}  {len(by_state[state]):,}")
            for root in by_state[state]:
                self._add_branch(rows, root, 0, children)
        day_began, today = None, date.today()
        for root in by_state[State.DONE]:
            if day_began is None or latest[root] < day_began:
                day_began, name = _day_of(latest[root], today)
                rows.append(name)
            if root in children:
                self._add_branch(rows, root, 0, children)
            else:
                rows.append(listed[root].alone)
        self.replace(rows)

    def _state_of(self, key: int, children: dict[int | None, list[int]]) -> State:
        """That of the member of its family that needs the person most."""
        own = self.listed[key].state
        if key not in children:
            return own
        return min((own, *(self._state_of(each, children) for each in children[key])), key=_RANKS.__getitem__)

    def _is_hidden(self, each: ListedSession) -> bool:
        """An archived session or a linked transcript takes its subagents with it, but not its forks."""
        parent = self.listed.get(each.parent_id or 0) if each.is_subagent else None
        if each.is_subagent and each.parent_id is None and not self._filter.archived:
            return True  # as a reviewer's thread, which names no parent
        archived = each.archived and not self._filter.archived
        return archived or each.is_unlisted or (parent is not None and self._is_hidden(parent))

    def _matching(self) -> dict[int, int]:
        """The sessions that pass the filter and their ancestors, each with its family's latest time."""
        latest: dict[int, int] = {}
        is_all = self._filter == Filter(archived=self._filter.archived)
        for key, each in self.listed.items():
            member = each if is_all or self._filter.matches(each, self.being_read) else None
            while member is not None and not self._is_hidden(member):
                if key not in latest or latest[key] < each.time:
                    latest[key] = each.time
                member = self.listed.get(key := member.parent_id or 0)
        return latest

    def _add_branch(
        self, rows: list[SessionRow | str], key: int, depth: int, children: dict[int | None, list[int]]
    ) -> None:
        own = children.get(key, ())
        expanded = self._expanded.get(key, len(own) <= _OPEN_BY_DEFAULT or self._filter.is_narrowing)
        rows.append(SessionRow(self.sessions[key], depth, len(own), expanded))
        for _, child in sorted((self.listed[each].time, each) for each in own) if own and expanded else ():
            self._add_branch(rows, child, depth + 1, children)
