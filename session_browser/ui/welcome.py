"""What the window shows while it has no session: where it looked, and what to try."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from session_browser.ingest.discovery import Place
from session_browser.ui.actions import Actions
from session_browser.ui.theme import width_of
from session_browser.ui.widgets import ElidedLabel, Label, button, clear, column, panel, row


class Welcome(QFrame):
    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("pane")
        self.title, self.detail = Label(size=22, bold=True), Label(tone="muted", size=14, wrap=True)
        self._places = column(margins=(16, 12, 16, 12), spacing=10)
        self._card = panel("card", self._places)
        offers = (
            button("Open the sample", actions.sample.trigger, "primary"),
            button("Open a session file…", actions.open_files.trigger),
            button("Look again", actions.refresh.trigger),
        )
        self._offers = panel("", row(*offers, None, margins=(0, 6, 0, 0)))
        content = panel("", column(self.title, self.detail, self._card, self._offers, spacing=12))
        content.setFixedWidth(680)
        self.setLayout(column(None, row(content), None, margins=(24, 0, 24, 60)))
        self.say("Looking for your sessions…", "")

    def say(self, title: str, detail: str) -> None:
        self.title.setText(title)
        self.detail.setText(detail)
        self._card.hide()
        self._offers.hide()

    def show_places(self, places: Sequence[Place]) -> None:
        self.say(
            "No sessions found", "These are the places where agents keep their sessions, and what was there."
        )
        clear(self._places)
        for place in places:
            name, finding = Label(place.label, bold=True), Label(place.finding, tone="muted")
            name.setFixedWidth(max(width_of(each.label, name.font()) for each in places) + 12)
            finding.setAlignment(Qt.AlignmentFlag.AlignRight)
            self._places.addWidget(panel("", row(name, ElidedLabel(str(place.folder)), None, finding)))
        self._card.show()
        self._offers.show()
