"""What the window shows while it has no session: where it looked, and what to try."""

from PySide6.QtWidgets import QFrame

from session_browser.ingest.discovery import Survey
from session_browser.ui.actions import Actions
from session_browser.ui.panels.sources import SourceSheet
from session_browser.ui.widgets import Label, button, column, panel, row


class Welcome(QFrame):
    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("pane")
        self.title, self.detail = Label(size=22, bold=True), Label(tone="muted", size=14, wrap=True)
        self._places = SourceSheet()
        self._card = panel("card", column(self._places, margins=(1, 1, 1, 1)))
        self._card.setFixedHeight(340)
        offers = (
            button("Open the sample", actions.sample.trigger, "primary"),
            button("Open a session file…", actions.open_files.trigger),
            button("Add a folder…", actions.add_place.trigger),
            button("Look again", actions.refresh.trigger),
        )
        self._offers = panel("", row(*offers, None, margins=(0, 6, 0, 0)))
        self.repair = button("Repair the archive", actions.repair.trigger, "primary")
        parts = (self.title, self.detail, self._card, self._offers, row(self.repair, None))
        content = panel("", column(*parts, spacing=12))
        content.setFixedWidth(680)
        self.setLayout(column(None, row(content), None, margins=(24, 0, 24, 60)))
        self.say("Looking for your sessions…", "")

    def say(self, title: str, detail: str) -> None:
        self.title.setText(title)
        self.detail.setText(detail)
        self._card.hide()
        self._offers.hide()
        self.repair.hide()

    def show_failure(self, text: str, *, can_repair: bool) -> None:
        self.say("The archive cannot be opened", text)
        self.repair.setVisible(can_repair)

    def show_survey(self, survey: Survey) -> None:
        self.say(
            "No sessions found",
            "These are the places where agents keep their sessions. You can also drop a session file here.",
        )
        self._places.show_survey(survey)
        self._card.show()
        self._offers.show()
