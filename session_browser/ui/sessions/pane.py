"""The left pane: filters above the session list."""

from collections import Counter
from collections.abc import Collection, Iterable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QLineEdit

from session_browser.domain.annotations import tidy_tags
from session_browser.domain.paths import project_name
from session_browser.domain.text import one_line
from session_browser.store.models import Session
from session_browser.ui.names import agent_key, agent_name
from session_browser.ui.sessions.filtering import NOTED, STARRED, UNREAD, Filter
from session_browser.ui.sessions.model import SessionModel
from session_browser.ui.sessions.view import SessionList
from session_browser.ui.widgets import Choices, IconButton, Label, column, row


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
        tops = {
            (s.agent, s.folder, s.user): key for key, s in listed if not (s.is_subagent or s.is_transcript)
        }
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
