"""The left pane: the session list and its filters."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QAction,
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QShortcut,
    QTextCursor,
)
from PySide6.QtWidgets import QCompleter, QFrame, QLineEdit, QPlainTextEdit, QWidget

from session_browser.domain.annotations import tidy_tags
from session_browser.domain.errors import Invalid
from session_browser.domain.paths import project_name
from session_browser.domain.shell import command_line
from session_browser.domain.text import one_line
from session_browser.readers.registry import reader_of
from session_browser.store.models import Session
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
from session_browser.ui.theme import font, theme
from session_browser.ui.widgets import Choices, IconButton, Label, Strip, column, row
from session_browser.ui.wording import agent_key, agent_name

# Quotes cannot stop a client from taking a leading dash for an option, nor a Windows batch file from
# parsing its arguments again. So an id has to look like one.
_ID = re.compile(r"\w[\w.:-]*", re.ASCII)
_DAY_HEIGHT, _SESSION_HEIGHT, _CHILD_HEIGHT = 32, 54, 30
_LABELS_HEIGHT = 22
_FOLD_WIDTH = 56


def resumed(view: SessionView) -> Session | None:
    """The session that the command would continue: a subagent is continued through its parent."""
    session = view.parent if view.session.is_subagent else view.session
    return session if session and not session.is_subagent and _command(session) else None


def resume_line(session: Session) -> str:
    if not _ID.fullmatch(session.source_id):
        raise Invalid("This session’s id is not safe to put in a command, so nothing was copied.")
    return command_line(_command(session), session.folder or None, powershell=sys.platform == "win32")


def _command(session: Session) -> list[str]:
    reader = None if session.native else reader_of(session.agent)
    return (reader.resume_command(session.source_id) if reader else None) or []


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
    return (_CHILD_HEIGHT if item.depth else _SESSION_HEIGHT) + (
        _LABELS_HEIGHT if labels.tags or labels.note else 0
    )


class SessionList(RowList):
    chosen = Signal(str)
    menu_requested = Signal(QPoint)

    def __init__(self, model: SessionModel) -> None:
        super().__init__(model, _SESSION_HEIGHT, "Sessions")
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
        if item.depth:
            first = facts = Strip(painter, rect)
            first.icon("agent" if session.is_subagent else "fork", c.muted, gap=6)
        else:
            first = Strip(painter, QRect(rect.left(), rect.top() + 7, rect.width(), 20))
            facts = Strip(painter, QRect(rect.left(), rect.top() + 27, rect.width(), 18))
        if item.children:
            first.icon("down" if item.expanded else "right", c.muted, size=12, gap=2, right=True)
            first.text(str(item.children), c.muted, font(12), right=True)
        if session.unread and session.uid != self._uid:
            first.dot(c.accent)
        if labels.starred:
            first.icon("starred", c.warning, size=13, gap=5)
        facts.counts(session.added, session.removed)
        first.text(one_line(session.title), c.text, font(12 if item.depth else 13, bold=not item.depth))
        if not item.depth:
            names = filter(
                None, (one_line(session.project, 40), agent_name(session), "Archived" * session.archived)
            )
            facts.text(" · ".join(names), c.muted, font(12))


class SessionPane(QFrame):
    def __init__(self, search: QAction) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.setMinimumWidth(220)
        self.model = SessionModel()
        self.list = SessionList(self.model)
        self.text = QLineEdit()
        self.text.setPlaceholderText("Filter by title, tag or note")
        self.text.setAccessibleName("Filter sessions by title, tag or note")
        self.agents, self.projects = Choices("Agent"), Choices("Project")
        self.only, self.tags = Choices("Show"), Choices("Tag")
        self.only.offer([("All sessions", None), *((kind, kind) for kind in (STARRED, UNREAD, NOTED))])
        self.tags.hide()
        self.users = Choices("User")
        self.users.hide()
        self._archived = False
        self._offered: set[tuple[str, str | None, str]] | None = None
        self._nothing = Label(
            "No session matches. Archived ones are listed from the View menu.", tone="muted", wrap=True
        )
        self._nothing.hide()
        filters = column(
            row(self.text, IconButton("search", "Search all sessions", search), spacing=4),
            row(self.agents, self.projects, spacing=6),
            row(self.only, self.tags, spacing=6),
            self.users,
            margins=(10, 12, 10, 2),
            spacing=6,
        )
        self.setLayout(column(filters, row(self._nothing, margins=(16, 4, 16, 0)), self.list, spacing=0))
        for changed in (
            self.text.textChanged,
            self.agents.currentIndexChanged,
            self.projects.currentIndexChanged,
            self.only.currentIndexChanged,
            self.tags.currentIndexChanged,
            self.users.currentIndexChanged,
        ):
            changed.connect(self._filter)

    def update_sessions(self, loaded: Iterable[Session], asked: Collection[str] = ()) -> None:
        self.model.update(loaded, asked)
        listed = self.model.listed.items()
        tops = {(s.agent, s.folder, s.user): key for key, s in listed if not (s.is_subagent or s.is_unlisted)}
        if tops.keys() != self._offered:
            self._offered = set(tops)
            self._offer([self.model.sessions[key] for key in tops.values()])
        self._offer_tags({tag for _, s in listed for tag in s.labels.tags})
        self._filter()

    def _offer_tags(self, used: set[str]) -> None:
        tags = sorted(tidy_tags(sorted(used)), key=str.casefold)
        self.tags.offer([("All tags", None), *((tag, tag.casefold()) for tag in tags)])
        self.tags.setVisible(bool(tags))

    def _offer(self, tops: list[Session]) -> None:
        agents = sorted({(agent_name(session), agent_key(session)) for session in tops})
        names = {folder: project_name(folder) for folder in {session.folder for session in tops} if folder}
        uses = Counter(names.values())
        projects = [
            (one_line(name if uses[name] == 1 else f"{name} ({at})"), at) for at, name in names.items()
        ]
        self.agents.offer([("All agents", None), *agents])
        self.projects.offer([("All projects", None), *sorted(projects, key=lambda each: each[0].casefold())])
        self.projects.view().setMinimumWidth(min(480, self.projects.view().sizeHintForColumn(0) + 24))
        users = sorted({session.user for session in tops})
        self.users.offer([("All users", None), *((one_line(user), user) for user in users)])
        self.users.setVisible(len(users) > 1 or self.users.currentIndex() > 0)

    def show_archived(self, shown: bool) -> None:
        self._archived = shown
        self._filter()

    def first(self) -> Session | None:
        return next((item.session for item in self.model.items if not isinstance(item, str)), None)

    def _filter(self) -> None:
        agent, workspace, user = (each.currentData() for each in (self.agents, self.projects, self.users))
        only, tag = self.only.currentData(), self.tags.currentData()
        self.model.set_filter(Filter(self.text.text(), agent, workspace, user, self._archived, only, tag))
        self._nothing.setVisible(bool(self.model.sessions) and not self.model.items)
