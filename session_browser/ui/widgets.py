"""Small shared widgets. Every label is plain text, since Qt would otherwise guess that some is HTML."""

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QAction, QColor, QFont, QFontMetrics, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from session_browser.domain.text import printable
from session_browser.ui.theme import draw_icon, font, icon, theme, width_of

_ALIGN = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
_KIND_LETTERS = {"create": "A", "edit": "M", "delete": "D", "rename": "R"}
Margins = tuple[int, int, int, int]
Item = QWidget | QLayout | None  # None stretches
BoxT = TypeVar("BoxT", bound=QBoxLayout)
HEADER_HEIGHT = 58


def rounded(painter: QPainter, rect: QRect, fill: QColor, radius: int = 6) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(QRectF(rect), radius, radius)


def units(text: str, position: int) -> int:
    """A position as Qt counts it, with a character outside the basic plane as two."""
    return position if text.isascii() else position + sum(ord(c) > 0xFFFF for c in text[:position])


class Strip:
    """Lays out one line of a custom-painted row from both ends.

    Each call takes its room from the left or, with `right`, from the right of what remains.
    """

    def __init__(self, painter: QPainter, rect: QRect) -> None:
        self._painter = painter
        self.rest = QRect(rect)

    def take(self, width: int, gap: int = 0, right: bool = False) -> QRect:
        rest = self.rest
        box = QRect(rest.right() + 1 - width if right else rest.left(), rest.top(), width, rest.height())
        rest.adjust(0 if right else width + gap, 0, -(width + gap) if right else 0, 0)
        return box

    def text(
        self,
        text: str,
        colour: QColor,
        face: QFont | None = None,
        *,
        gap: int = 8,
        right: bool = False,
        elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
    ) -> None:
        face = face or font()
        if (width := width_of(text, face) + 1) > self.rest.width():
            text = QFontMetrics(face).elidedText(text, elide, width := max(0, self.rest.width()))
        if text:
            self._painter.setFont(face)
            self._painter.setPen(colour)
            self._painter.drawText(self.take(width, gap, right), _ALIGN, text)

    def icon(self, name: str, colour: QColor, *, size: int = 14, gap: int = 8, right: bool = False) -> None:
        box = self.take(size, gap, right)
        draw_icon(self._painter, name, colour, box.left(), box.top() + box.height() / 2, size)

    def badge(
        self, text: str, colour: QColor, fill: QColor, *, right: bool = False, padding: int = 7
    ) -> None:
        face = font(11, bold=True)
        box = self.take(max(18, width_of(text, face) + 2 * padding), 8, right)
        box = QRect(box.left(), box.top() + (box.height() - 18) // 2, box.width(), 18)
        rounded(self._painter, box, fill, 5)
        self._painter.setFont(face)
        self._painter.setPen(colour)
        self._painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def chip(self, text: str, icon: str, colour: QColor, fill: QColor) -> None:
        """Fills the strip."""
        rounded(self._painter, self.rest.adjusted(0, 3, 0, -3), fill, 5)
        self.take(7)
        self.icon(icon, colour, size=12, gap=5)
        self.text(text, colour, font(11, bold=True))

    def rule(self, colour: QColor) -> None:
        self._painter.fillRect(self.rest.left(), self.rest.center().y(), self.rest.width(), 1, colour)

    def dot(self, colour: QColor) -> None:
        box = self.take(8, 6)
        rounded(self._painter, QRect(box.left(), box.center().y() - 3, 8, 8), colour, 4)

    def image(self, image: QImage) -> None:
        """Fills the strip."""
        self._painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self._painter.drawImage(self.rest, image)

    def counts(self, added: int, removed: int) -> None:
        """Lines added and removed, at the right."""
        if removed:
            self.text(f"−{removed:,}", theme.colours.removed, font(12), gap=5 if added else 8, right=True)
        if added:
            self.text(f"+{added:,}", theme.colours.added, font(12), right=True)

    def kind(self, kind: str) -> None:
        c = theme.colours
        tints = {"create": (c.added, c.added_line), "delete": (c.removed, c.removed_line)}
        self.badge(_KIND_LETTERS[kind], *tints.get(kind, (c.accent, c.accent_soft)), padding=0)

    def path(self, path: str, *, bold: bool = False) -> None:
        """The name stands out, and the folder gives way first."""
        folder, slash, name = path.rpartition("/")
        face = font(bold=bold)
        kept = min(self.rest.width(), width_of(name, face) + 2)
        self.rest.adjust(0, 0, -kept, 0)
        self.text(folder + slash, theme.colours.muted, gap=-1, elide=Qt.TextElideMode.ElideLeft)
        self.rest.adjust(0, 0, kept, 0)
        self.text(name, theme.colours.text, face, elide=Qt.TextElideMode.ElideMiddle)


def _filled(box: BoxT, items: tuple[Item, ...], margins: Margins, spacing: int) -> BoxT:
    box.setContentsMargins(*margins)
    box.setSpacing(spacing)
    for item in items:
        if item is None:
            box.addStretch()
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item)
    return box


def row(*items: Item, margins: Margins = (0, 0, 0, 0), spacing: int = 8) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, margins, spacing)


def column(*items: Item, margins: Margins = (0, 0, 0, 0), spacing: int = 8) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, margins, spacing)


def panel(name: str, layout: QLayout) -> QFrame:
    """`name` picks its look from the style sheet."""
    frame = QFrame()
    frame.setObjectName(name)
    frame.setLayout(layout)
    return frame


def clear(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()


def tip(text: str) -> str:
    """A tooltip that shows `text` literally."""
    return f"<p style='white-space:pre-wrap'>{html.escape(printable(text))}</p>"


def literal(text: str) -> str:
    """Text for a button or menu, where an ampersand would mark a shortcut."""
    return printable(text).replace("&", "&&")


class Label(QLabel):
    def __init__(
        self, text: str = "", *, tone: str = "", size: int = 13, bold: bool = False, wrap: bool = False
    ):
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("tone", tone)
        self.setFont(font(size, bold=bold))
        self.setWordWrap(wrap)
        if wrap:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(printable(text))


class ElidedLabel(Label):
    """One line that gives way to its neighbours."""

    def __init__(
        self,
        text: str = "",
        *,
        tone: str = "",
        size: int = 13,
        bold: bool = False,
        elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
    ):
        super().__init__(text, tone=tone, size=size, bold=bold)
        self._elide = elide

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), self._elide, self.width() + 1)
        self.setToolTip("" if shown == self.text() else tip(self.text()))
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, shown)


class IconLabel(QWidget):
    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self._name, self._colour = name, colour
        self.setFixedWidth(14)
        self.setMinimumHeight(16)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_icon(painter, self._name, getattr(theme.colours, self._colour), 0, 8)


def button(text: str, pressed: Callable[[], object], tone: str = "") -> QPushButton:
    result = QPushButton(literal(text))
    result.setProperty("tone", tone)
    result.setAutoDefault(False)
    result.clicked.connect(lambda: pressed())
    return result


class IconButton(QToolButton):
    def __init__(self, name: str, description: str, action: QAction | None = None) -> None:
        super().__init__()
        self._name, self._action = name, action
        self.setAccessibleName(description)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        keys = action.shortcut().toString() if action else ""
        self.setToolTip(f"{description} ({keys})" if keys else description)
        if action is not None:
            self.setCheckable(action.isCheckable())
            self.clicked.connect(action.trigger)
            action.changed.connect(self._follow)
        theme.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        self.setIcon(icon(self._name))
        if self._action is not None:
            self.setEnabled(self._action.isEnabled())
            self.setChecked(self._action.isChecked())


class Choices(QComboBox):
    def __init__(self, description: str) -> None:
        super().__init__()
        self.setAccessibleName(description)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMaxVisibleItems(20)

    @property
    def choices(self) -> list[tuple[str, object]]:
        return [(self.itemText(at), self.itemData(at)) for at in range(self.count())]

    def offer(self, choices: list[tuple[str, object]]) -> None:
        """Replace the entries quietly, keeping the chosen one where it remains."""
        if choices == self.choices:
            return
        chosen = self.currentData()
        self.blockSignals(True)
        self.clear()
        for text, value in choices:
            self.addItem(text, value)
        self.setCurrentIndex(max(0, self.findData(chosen)))
        self.blockSignals(False)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            draw_icon(painter, "down", theme.colours.muted, self.width() - 19, self.height() / 2, 12)


class Segments(QFrame):
    chosen = Signal(int)

    def __init__(self, *texts: str) -> None:
        super().__init__()
        self.setObjectName("segments")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.buttons = [QToolButton() for _ in texts]
        group = QButtonGroup(self)
        for index, (each, text) in enumerate(zip(self.buttons, texts, strict=True)):
            each.setText(text)
            each.setCheckable(True)
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            group.addButton(each, index)
        group.idClicked.connect(self.chosen)
        self.setLayout(row(*self.buttons, margins=(2, 2, 2, 2), spacing=0))


class Placeholder(QWidget):
    """Stands in for a pane's content: says why there is none, and what to do."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.detail = Label(size=15, bold=True, wrap=True), Label(tone="muted", wrap=True)
        for label in (self.title, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.setLayout(column(None, self.title, self.detail, None, margins=(32, 0, 32, 40), spacing=6))

    def say(self, title: str, detail: str = "") -> None:
        self.title.setText(title)
        self.detail.setText(detail)
