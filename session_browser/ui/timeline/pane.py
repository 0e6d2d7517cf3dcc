"""The middle pane: the session's heading above its timeline."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QStackedWidget

from session_browser.domain.annotations import NO_LABELS, Labels
from session_browser.domain.text import count, one_line
from session_browser.ui import wording
from session_browser.ui.actions import Actions, action
from session_browser.ui.backend.browser import Browser
from session_browser.ui.backend.views import SessionView
from session_browser.ui.search.bar import FindBar
from session_browser.ui.tasks import Tasks
from session_browser.ui.timeline.header import LabelBar, StarButton, UsageHeading
from session_browser.ui.timeline.model import TimelineModel
from session_browser.ui.timeline.prompt_box import PromptBox
from session_browser.ui.timeline.view import Timeline
from session_browser.ui.widgets import (
    HEADER_HEIGHT,
    ElidedLabel,
    IconButton,
    Label,
    Placeholder,
    column,
    panel,
    row,
    tip,
)
from session_browser.ui.wording import agent_name

_ROOM_FOR_FIGURES = 440  # in a narrower pane, the title comes first


class TimelinePane(QFrame):
    def __init__(self, browser: Browser, tasks: Tasks, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("pane")
        self.setMinimumWidth(300)
        self.model = TimelineModel(browser, tasks)
        self.timeline = Timeline(self.model, tasks)
        self.title, self.facts = ElidedLabel(size=15, bold=True), ElidedLabel(tone="muted", size=12)
        heading = column(None, self.title, self.facts, None, spacing=2)
        self.usage = UsageHeading(browser, tasks)
        self.usage.changed.connect(self.timeline.viewport().update)
        self._star, self.labels = StarButton(actions.star), LabelBar()
        self.labels.clicked.connect(actions.annotate.trigger)
        actions.bind(self)
        buttons = row(
            self._star,
            IconButton("brief", "Prompts and answers only", actions.brief),
            IconButton("info", "Inspector", actions.inspector),
            spacing=2,
        )
        self._figures = panel("", row(self.usage))
        self._header = panel("header", row(heading, self._figures, buttons, margins=(22, 0, 14, 0)))
        self._header.setFixedHeight(HEADER_HEIGHT)
        self._placeholder, self._stack = Placeholder(), QStackedWidget()
        self._stack.addWidget(self._placeholder)
        self._stack.addWidget(self.timeline)
        self.find_bar = FindBar("Find in this session")
        self.box = PromptBox()
        self.notice = Label(tone="warning", size=12, wrap=True)
        self._notices = panel("header", row(self.notice, margins=(22, 7, 14, 7)))
        self._notices.hide()
        self.setLayout(
            column(self._header, self.labels, self._notices, self.find_bar, self._stack, self.box, spacing=0)
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._figures.setVisible(self.width() >= _ROOM_FOR_FIGURES)

    def say(self, title: str, detail: str = "") -> None:
        self._placeholder.say(title, detail)
        self._stack.setCurrentWidget(self._placeholder)

    def close_session(self) -> None:
        self.model.close()
        self.usage.show_session(None)
        self._show_labels(NO_LABELS)
        self._notices.hide()
        self.title.setText("")
        self.facts.setText("")

    def _show_labels(self, labels: Labels) -> None:
        self._star.show_starred(labels.starred)
        self.labels.show_labels(labels)

    async def show_session(self, view: SessionView) -> None:
        # The timeline gets its width now, or its rows would be laid out twice.
        if view.entries and self.model.view is None:
            self._stack.setCurrentWidget(self.timeline)
        await self.model.load(view)
        self.usage.show_session(view)
        session = view.session
        self._show_labels(session.labels)
        self.notice.setText(" ".join(view.notices))
        self._notices.setVisible(bool(view.notices))
        facts = [session.project, session.branch, agent_name(session), count(session.turns, "turn")]
        facts.append(wording.day_and_clock(session.created_at))
        if view.parent is not None:
            relation = (session.relation or "fork").capitalize()
            facts.insert(0, f"{relation} of “{one_line(view.parent.title, 30)}”")
        if session.archived:
            facts.insert(0, "Archived")
        if session.sourceless:
            facts.insert(0, "Source file deleted")
        self.title.setText(one_line(session.title, 200))
        self.facts.setText(" · ".join(one_line(fact) for fact in facts if fact))
        self._header.setToolTip(
            tip("\n".join(filter(None, (session.folder, session.model, session.source_id))))
        )
        if self.model.items:
            self._stack.setCurrentWidget(self.timeline)
        else:
            self.say("Nothing here yet", "This session has no messages.")

    @action("layout", "Prompts and Answers On&ly", "Ctrl+Shift+A", checkable=True)
    def _brief(self, on: bool) -> None:
        self.timeline.set_brief(on)
