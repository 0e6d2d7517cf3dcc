"""The strip along the bottom: what just happened with its next steps, and an import's progress."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QStatusBar

from session_browser.ui.widgets import ElidedLabel, IconLabel, Label, button, clear, panel, row

Offer = tuple[str, Callable[[], object]]


class Status(QStatusBar):
    stop_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.setFixedHeight(34)
        self.message = ElidedLabel()
        self._good, self._bad = IconLabel("check", "added"), IconLabel("warning", "warning")
        self._offers = row(spacing=0)
        for mark in (self._good, self._bad):
            mark.setFixedHeight(16)
        self.addWidget(
            panel("", row(self._good, self._bad, self.message, self._offers, None, margins=(12, 0, 0, 0))), 1
        )
        self._progress_text, self._bar = Label(tone="muted", size=12), QProgressBar()
        self._bar.setTextVisible(False)
        self._bar.setFixedWidth(120)
        stop = button("Stop", self.stop_requested.emit, "link")
        self._progress = panel("", row(self._progress_text, self._bar, stop, margins=(0, 0, 6, 0)))
        self.addPermanentWidget(self._progress)
        self._progress.hide()
        self._serving = row(spacing=2)
        self.addPermanentWidget(panel("", self._serving))
        self.say("")

    def show_serving(self, url: str, copy_token: Callable[[], object]) -> None:
        self._serving.addWidget(Label(f"Serving {url}", tone="muted", size=12))
        self._serving.addWidget(button("Copy token", copy_token, "link"))

    def hide_serving(self) -> None:
        clear(self._serving)

    def say(self, text: str, *offers: Offer, error: bool = False) -> None:
        self.message.setText(" ".join(text.split()))
        self._good.setVisible(bool(text) and not error)
        self._bad.setVisible(error)
        clear(self._offers)
        for name, action in offers:
            self._offers.addWidget(button(name, action, "link"))

    def show_progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self._progress_text.setText(text)
        self._bar.setRange(0, total)
        self._bar.setValue(done)
        self._progress.show()

    def hide_progress(self) -> None:
        self._progress.hide()
