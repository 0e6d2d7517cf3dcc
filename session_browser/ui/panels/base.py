"""A page that takes the diff pane's place until it is closed."""

from collections.abc import Iterable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QScrollArea, QSizePolicy, QStackedWidget, QWidget

from session_browser.domain.text import count
from session_browser.ui.scope import Scope
from session_browser.ui.widgets import (
    HEADER_HEIGHT,
    ElidedLabel,
    IconButton,
    Item,
    Label,
    Margins,
    Placeholder,
    clear,
    column,
    panel,
    row,
)

_CHARACTERS = 1500


def prose(text: str, tone: str = "") -> Label:
    """Wraps, never widens its pane, and says what it leaves out."""
    hidden = len(text) - _CHARACTERS
    label = Label(
        text if hidden <= 0 else f"{text[:_CHARACTERS]}… ({count(hidden, 'more character')})",
        tone=tone,
        wrap=True,
    )
    policy = label.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    policy.setHorizontalStretch(1)
    label.setSizePolicy(policy)
    return label


def facts_grid(pairs: Iterable[tuple[str, str | None]]) -> QGridLayout:
    """Pairs without a value are left out."""
    grid = QGridLayout()
    grid.setVerticalSpacing(5)
    grid.setColumnMinimumWidth(0, 110)
    grid.setColumnStretch(1, 1)
    for at, (name, value) in enumerate((name, value) for name, value in pairs if value is not None):
        caption = Label(name[:40], tone="muted")
        grid.addWidget(caption, at, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(prose(value), at, 1)
    return grid


class Sheet(QScrollArea):
    """A scrolling page of headings, facts and cards, all in plain text."""

    def __init__(self, margins: Margins = (16, 6, 12, 16)) -> None:
        super().__init__()
        self._items = column()
        self.setWidget(panel("clear", column(self._items, None, margins=margins)))
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def reset(self) -> None:
        clear(self._items)

    def heading(self, text: str, *actions: QWidget) -> None:
        self._add(panel("", row(Label(text, bold=True), None, *actions, margins=(0, 10, 0, 0), spacing=0)))

    def add(self, *items: Item) -> None:
        self._add(panel("", column(*items, spacing=5)))

    def card(self, *items: Item) -> None:
        self._add(panel("well", column(*items, margins=(12, 9, 12, 10), spacing=5)))

    def _add(self, widget: QWidget) -> None:
        self._items.addWidget(widget)
        widget.show()


class Panel(QFrame):
    """To add one, subclass this and list it in `host.PANELS`."""

    close_requested = Signal()
    session_requested = Signal(str)
    follows_scope = False  # it is about the chosen session and turn, and stays open when they change

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__()
        self.setObjectName("pane")
        self.title, self.subtitle = ElidedLabel(title, size=15, bold=True), ElidedLabel(tone="muted", size=12)
        close = IconButton("close", "Back to the diff")
        close.clicked.connect(self.close_requested)
        heading = column(None, self.title, self.subtitle, None, spacing=2)
        header = panel("header", row(heading, close, margins=(16, 0, 12, 0)))
        header.setFixedHeight(HEADER_HEIGHT)
        self._placeholder, self._content, self._stack = Placeholder(), content, QStackedWidget()
        for area in (content, *content.findChildren(QScrollArea)):
            area.setAccessibleName(area.accessibleName() or title)
        self._stack.addWidget(self._placeholder)
        self._stack.addWidget(content)
        self.setLayout(column(header, self._stack, spacing=0))

    def refresh(self) -> None:
        """Called when it is opened, and while it is on show whenever the archive changes."""

    def show_scope(self, scope: Scope | None) -> None:
        """Called likewise whenever the chosen session or turn changes."""

    def say(self, title: str, detail: str = "") -> None:
        self._placeholder.say(title, detail)
        self._stack.setCurrentWidget(self._placeholder)

    def show_content(self) -> None:
        self._stack.setCurrentWidget(self._content)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.close_requested.emit()
        else:
            super().keyPressEvent(event)
