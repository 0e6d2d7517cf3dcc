"""The left pane: the session list and its filters."""

import shlex
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QShortcut,
    QTextCursor,
)
from PySide6.QtWidgets import QCompleter, QFrame, QGridLayout, QLineEdit, QPlainTextEdit, QWidget

from session_browser.agents.programs import require_safe_id, resume_command
from session_browser.domain.annotations import NO_LABELS, Standing, State, tidy_tags
from session_browser.domain.paths import project_name
from session_browser.domain.shell import command_line
from session_browser.domain.text import count, one_line
from session_browser.hosts.host import Host
from session_browser.search.query import Query, with_qualifiers
from session_browser.store.models import Session
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.lazy import Lazy
from session_browser.ui.backend.views import SessionView
from session_browser.ui.dialogs import Question, accepted, disposing
from session_browser.ui.lists import RowList
from session_browser.ui.sessions.model import (
    NOTED,
    STARRED,
    UNREAD,
    Filter,
    SessionModel,
    SessionRow,
    draw_tags_and_note,
)
from session_browser.ui.tasks import Tasks
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Choices, Label, Strip, button, column, literal, row
from session_browser.ui.wording import agent_key, agent_name, ago

_DAY_HEIGHT, _SESSION_HEIGHT, _CHILD_HEIGHT = 32, 54, 30
_LABELS_HEIGHT, _PROGRESS_HEIGHT = 22, 18
_MOST_EDITS_COMPARED = 1500
COUNTS = "line counts"  # the task's name
_STATE_ICONS = {
    State.WAITING: ("question", "warning"),
    State.FAILED: ("warning", "removed"),
    State.WORKING: ("working", "accent"),
    State.TO_REVIEW: ("edit", "accent"),
}
_FOLD_WIDTH, _MINUTE = 56, 60_000


def resumed(view: SessionView) -> Session | None:
    """The session that the command would continue: a subagent is continued through its parent."""
    session = view.parent if view.session.is_subagent else view.session
    return session if session and not session.is_subagent and resume_command(session) else None


def resume_line(session: Session) -> str:
    require_safe_id(session)
    words, folder = resume_command(session), session.folder or None
    if session.machine:
        there = command_line(words, session.workspace, powershell=False)
        # A login shell has the PATH on which the agent is found.
        words, folder = (
            ["ssh", "-t", *Host.parse(session.machine).ssh_arguments, f"$SHELL -lic {shlex.quote(there)}"],
            None,
        )
    return command_line(words, folder, powershell=sys.platform == "win32")


class _TagCompleter(QCompleter):
    """Completes the tag after the last comma."""

    def __init__(self, tags: list[str], field: QLineEdit) -> None:
        super().__init__(tags, field)
        self._field = field
        self.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)

    def splitPath(self, path: str) -> list[str]:
        return [path.rpartition(",")[2].strip() or ","]  # no tag starts with a comma

    def pathFromIndex(self, index: QModelIndex | QPersistentModelIndex) -> str:
        earlier, comma, _ = self._field.text().rpartition(",")
        return f"{earlier}, {index.data()}" if comma else str(index.data())


async def ask_tags_and_note(parent: QWidget, session: Session, in_use: list[str]) -> tuple[str, str] | None:
    tags = QLineEdit("".join(f"{tag}, " for tag in session.labels.tags))
    tags.setAccessibleName("Tags")
    tags.setPlaceholderText(one_line(", ".join(in_use), 50) or "to review, bug")
    tags.setCompleter(_TagCompleter(in_use, tags))
    note = QPlainTextEdit(session.labels.note)
    note.setAccessibleName("Note")
    note.setTabChangesFocus(True)
    note.moveCursor(QTextCursor.MoveOperation.End)
    note.setFixedHeight(120)
    keys = QKeySequence("Ctrl+Return")
    fields = (
        *(Label("Tags, separated by commas", tone="muted", size=12), tags),
        *(Label("Note", tone="muted", size=12), note),
    )
    with disposing(Question(parent, "Tags and note", one_line(session.title), "Save", *fields)) as dialog:
        dialog.confirm.setDefault(True)
        dialog.confirm.setToolTip(keys.toString(QKeySequence.SequenceFormat.NativeText))
        QShortcut(keys, dialog, dialog.accept)  # in the note, Enter starts a line
        tags.setFocus()
        return (tags.text(), note.toPlainText()) if await accepted(dialog) else None


def _height(item: SessionRow | str) -> int:
    if isinstance(item, str):
        return _DAY_HEIGHT
    labels = item.session.labels
    if labels is NO_LABELS and item.session.standing is Session.standing:  # as for nearly all of a long list
        return _CHILD_HEIGHT if item.depth else _SESSION_HEIGHT
    return (
        _CHILD_HEIGHT if item.depth else _SESSION_HEIGHT + _PROGRESS_HEIGHT * _shows_progress(item.session)
    ) + (_LABELS_HEIGHT if labels.tags or labels.note else 0)


class SessionList(RowList):
    chosen = Signal(str)
    menu_requested = Signal(QPoint)

    def __init__(self, model: SessionModel, browser: Browser, tasks: Tasks) -> None:
        super().__init__(model, _SESSION_HEIGHT, "Sessions")
        self._browser, self._counts = browser, Lazy[tuple[int, int]](tasks, COUNTS, self.viewport().update)
        self.reverts = 0  # how often a diff may have changed without its session's row doing so
        self._model = model
        self._uid: str | None = None
        self._scrolled = 0
        self._restoring = False
        model.modelAboutToBeReset.connect(self._remember)
        model.modelReset.connect(self._restore)
        self.selectionModel().currentChanged.connect(self._current_changed)

    def mark(self, session: Session) -> None:
        """Show which session is open, without announcing it as a choice."""
        if session.uid != self._uid:
            self._uid = session.uid
            self._model.unfold_to(session)
            self._restoring, row = True, self._model.row_of(self._uid)
            self.setCurrentIndex(QModelIndex() if row is None else self._model.index(row))
            self._restoring = False
            self.scrollTo(self.currentIndex())

    def _remember(self) -> None:
        self._scrolled = self.verticalScrollBar().value()

    def _restore(self) -> None:
        self._restoring = True
        self.set_heights(map(_height, self._model.items))
        if (row := self._model.row_of(self._uid)) is not None:
            self.setCurrentIndex(self._model.index(row))
        self.updateGeometries()
        self.verticalScrollBar().setValue(self._scrolled)
        self._restoring = False

    def _row(self, index: QModelIndex) -> SessionRow | None:
        item = self._model.items[index.row()] if index.isValid() else ""
        return None if isinstance(item, str) else item

    def _current_changed(self, index: QModelIndex) -> None:
        if not self._restoring and (item := self._row(index)) and item.session.uid != self._uid:
            self._uid = self._model.being_read = item.session.uid
            self.chosen.emit(self._uid)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        index = self.indexAt(point)
        item, rect = self._row(index), self.visualRect(index)
        if item and item.children and point.x() > rect.right() - _FOLD_WIDTH and point.y() < rect.top() + 28:
            self._model.expand(item.session.id, not item.expanded)
        elif item:
            super().mousePressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        if self._row(self.currentIndex() if by_key else self.indexAt(event.pos())):
            self.menu_requested.emit(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        item = self._row(self.currentIndex())
        if item and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._model.expand(item.session.id, event.key() == Qt.Key.Key_Right)
        else:
            super().keyPressEvent(event)

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self._model.items[row], theme.colours
        if isinstance(item, str):
            Strip(painter, rect.adjusted(0, 8, 0, 0)).text(item, c.muted, font(12, bold=True))
            return
        session, labels = item.session, item.session.labels
        rect = rect.adjusted(min(max(item.depth - 1, 0), 4) * 14, 0, 0, 0)
        if labels.tags or labels.note:
            rect = rect.adjusted(0, 0, 0, -_LABELS_HEIGHT)
            left = 20 if item.depth else 0  # under the title, past a child's icon
            below = QRect(rect.left() + left, rect.bottom() - 3, rect.width() - left, _LABELS_HEIGHT - 2)
            draw_tags_and_note(Strip(painter, below), labels)
        if _shows_progress(session) and not item.depth:
            rect = rect.adjusted(0, 0, 0, -_PROGRESS_HEIGHT)
            _draw_progress(
                Strip(painter, QRect(rect.left(), rect.top() + 45, rect.width(), 18)), session.standing
            )
        if item.depth:
            first = facts = Strip(painter, rect)
            first.icon("agent" if session.is_subagent else "fork", c.muted, gap=6)
        else:
            first = Strip(painter, QRect(rect.left(), rect.top() + 7, rect.width(), 20))
            facts = Strip(painter, QRect(rect.left(), rect.top() + 27, rect.width(), 18))
        if item.children:
            first.icon("down" if item.expanded else "right", c.muted, size=12, gap=2, right=True)
            first.text(str(item.children), c.muted, font(12), right=True)
        if not item.depth:
            first.text(ago(session.updated_at), c.muted, font(12), right=True)
        if state := _STATE_ICONS.get(session.standing.state):
            first.icon(state[0], getattr(c, state[1]), gap=6)
        elif session.unread and session.uid != self._uid:
            first.dot(c.accent)
        if labels.starred:
            first.icon("starred", c.warning, size=13, gap=5)
        facts.counts(*self.counts(session))
        first.text(one_line(session.title), c.text, font(12 if item.depth else 13, bold=not item.depth))
        if not item.depth:
            project = one_line(session.project, 40) + f" on {session.machine}" * bool(session.machine)
            names = (project, one_line(session.branch or "", 40), agent_name(session))
            facts.text(" · ".join(filter(None, (*names, "Archived" * session.archived))), c.muted, font(12))

    def counts(self, session: Session) -> tuple[int, int]:
        """Those of its diff. The sum of its edits stands in only where that would take long."""
        if not 0 < session.edits <= _MOST_EDITS_COMPARED:
            return session.added, session.removed
        version = (session.edits, session.added, session.removed, session.turns, self.reverts)
        return self._counts.get(session.id, version, partial(self._browser.net_counts, session)) or (0, 0)


def _draw_progress(strip: Strip, standing: Standing) -> None:
    c = theme.colours
    if standing.open_comments:
        strip.text(str(standing.open_comments), c.accent, font(12), gap=3, right=True)
        strip.icon("comment", c.accent, size=12, right=True)
    if standing.files:
        strip.text(
            f"{standing.reviewed_files:,} of {count(standing.files, 'file')} reviewed", c.muted, font(12)
        )


def _shows_progress(session: Session) -> bool:
    standing = session.standing
    return bool(
        standing.open_comments
        or standing.state is State.TO_REVIEW
        or 0 < standing.reviewed_files < standing.files
    )


class SessionPane(QFrame):
    filtered = Signal()

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.setMinimumWidth(220)
        self.model = SessionModel()
        self.list = SessionList(self.model, browser, tasks)
        self.text = QLineEdit()
        self.text.setPlaceholderText("Search sessions")
        self.text.setAccessibleName("Search sessions")
        self.text.setToolTip(
            "Type what you remember. Narrow it with agent:, project:, machine:, file: or since:7d."
        )
        self.text.setClearButtonEnabled(True)
        self.agents, self.projects = Choices("Agent"), Choices("Project")
        self.only, self.tags = Choices("Show"), Choices("Tag")
        self.only.offer([("All sessions", None), *((kind, kind) for kind in (STARRED, UNREAD, NOTED))])
        self.machines, self.users = Choices("Machine"), Choices("User")
        for each in (self.tags, self.machines, self.users):
            each.setParent(self)
            each.hide()
        self._archived = False
        self._ids: frozenset[int] | None = None
        self._subset = button("", lambda: self.show_only("", None), "link")
        self._subset.setAccessibleName("Show all sessions again")
        self._subset.hide()
        self._offered: set[tuple[str, str | None, str, str]] | None = None
        self._nothing = Label(
            "No session matches. Archived ones are listed from the View menu.", tone="muted", wrap=True
        )
        self._nothing.hide()
        self._choices, self._placed = QGridLayout(), list[Choices]()
        self._choices.setSpacing(6)
        filters = column(
            self.text,
            self._choices,
            row(self._subset, None),
            margins=(10, 12, 10, 2),
            spacing=6,
        )
        self._column = column(filters, row(self._nothing, margins=(16, 4, 16, 0)), self.list, spacing=0)
        self.setLayout(self._column)
        self._place_choices()
        for changed in (
            self.text.textChanged,
            self.agents.currentIndexChanged,
            self.projects.currentIndexChanged,
            self.only.currentIndexChanged,
            self.tags.currentIndexChanged,
            self.users.currentIndexChanged,
            self.machines.currentIndexChanged,
        ):
            changed.connect(self._filter)

    def add_results(self, results: QWidget) -> None:
        self._column.addWidget(results, 1)

    def update_sessions(self, loaded: Iterable[Session], asked: Collection[str] = ()) -> None:
        self.model.update(loaded, asked)
        listed = self.model.listed.items()
        tops = {
            (s.agent, s.folder, s.user, s.machine): key
            for key, s in listed
            if not (s.is_subagent or s.is_unlisted)
        }
        if tops.keys() != self._offered:
            self._offered = set(tops)
            self._offer([self.model.sessions[key] for key in tops.values()])
        self._offer_tags({tag for _, s in listed for tag in s.labels.tags})
        self._place_choices()
        self._filter()

    def _place_choices(self) -> None:
        """Two to a row, of those that have something to offer."""
        optional = (self.tags, self.machines, self.users)
        shown = [self.agents, self.projects, self.only, *(each for each in optional if not each.isHidden())]
        if shown != self._placed:
            self._placed = shown
            for at, each in enumerate(shown):
                self._choices.removeWidget(each)
                self._choices.addWidget(each, *divmod(at, 2), 1, 2 - at % 2 if each is shown[-1] else 1)
            for one, following in pairwise([self.text, *shown]):
                self.setTabOrder(one, following)

    def _offer_tags(self, used: set[str]) -> None:
        tags = sorted(tidy_tags(sorted(used)), key=str.casefold)
        self.tags.offer([("All tags", None), *((tag, tag.casefold()) for tag in tags)])
        self.tags.setVisible(bool(tags))

    def _offer(self, tops: list[Session]) -> None:
        agents = sorted({(agent_name(session), agent_key(session)) for session in tops})
        names = {
            folder: project_name(folder) for folder in {session.project_folder for session in tops} if folder
        }
        uses = Counter(names.values())
        projects = [
            (one_line(name if uses[name] == 1 else f"{name} ({at})"), at) for at, name in names.items()
        ]
        self.agents.offer([("All agents", None), *agents])
        self.projects.offer([("All projects", None), *sorted(projects, key=lambda each: each[0].casefold())])
        self.projects.view().setMinimumWidth(min(480, self.projects.view().sizeHintForColumn(0) + 24))
        machines = sorted({session.machine for session in tops if session.machine})
        self.machines.offer(
            [("All machines", None), ("This machine", ""), *((name, name) for name in machines)]
        )
        self.machines.setVisible(bool(machines) or self.machines.currentIndex() > 0)
        users = sorted({session.user for session in tops})
        self.users.offer([("All users", None), *((one_line(user), user) for user in users)])
        self.users.setVisible(len(users) > 1 or self.users.currentIndex() > 0)

    def show_archived(self, shown: bool) -> None:
        self._archived = shown
        self._filter()

    def show_only(self, name: str, ids: frozenset[int] | None) -> None:
        self._ids = ids
        self._subset.setText(literal(f"Only {one_line(name, 24)}  ✕"))
        self._subset.setVisible(ids is not None)
        self._filter()

    def first(self) -> Session | None:
        return next((item.session for item in self.model.items if not isinstance(item, str)), None)

    def _filter(self) -> None:
        agent, workspace, user = (each.currentData() for each in (self.agents, self.projects, self.users))
        typed = with_qualifiers(Query(self.text.text()))
        since = (typed.since or 0) // _MINUTE * _MINUTE  # or "the last day" would be a new filter each time
        only, tag = self.only.currentData(), self.tags.currentData()
        self.model.set_filter(
            Filter(
                typed.sessions,
                since,
                agent,
                workspace,
                user,
                self._archived,
                only,
                tag,
                self._ids,
                self.machines.currentData(),
            )
        )
        self.filtered.emit()
        self._nothing.setVisible(bool(self.model.sessions) and not (self.model.items or self.list.isHidden()))
