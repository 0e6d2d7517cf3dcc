"""The page for the user's own patterns to mask in exports."""

from typing import Any

from PySide6.QtWidgets import QPlainTextEdit

from session_browser.export.masking.custom import PATTERNS, compiled
from session_browser.ui.settings.page import Page
from session_browser.ui.theme import font
from session_browser.ui.widgets import Label, column

_ABOUT = (
    "Exports already mask well-known keys and tokens, passwords and home folders. Add what only you can "
    "know, such as a customer’s name or an internal host: one regular expression a line."
)
_SYNTAX = "The syntax is RE2’s. Start with (?i) to ignore case. With a (group), only the group is masked."


class MaskingPage(Page):
    title = "Masking"

    def __init__(self) -> None:
        super().__init__()
        self.patterns = QPlainTextEdit(placeholderText=r"[\w.-]+\.corp\.example")
        self.patterns.setAccessibleName("Your own patterns")
        self.patterns.setTabChangesFocus(True)
        self.patterns.setFont(font(12, mono=True))
        heading = Label("Your own patterns", bold=True), Label(_ABOUT, tone="muted", wrap=True)
        self.setLayout(column(*heading, self.patterns, Label(_SYNTAX, tone="muted", wrap=True), spacing=6))

    def load(self, stored: dict[str, Any]) -> None:
        if isinstance(found := stored.get(PATTERNS), list):
            self.patterns.setPlainText("\n".join(each for each in found if isinstance(each, str)))

    def values(self) -> dict[str, Any]:
        patterns = [line.strip() for line in self.patterns.toPlainText().split("\n") if line.strip()]
        for pattern in patterns:
            compiled(pattern)
        return {PATTERNS: patterns}
