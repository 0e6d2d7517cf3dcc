"""The list of hits, under the heading of each one's session."""

from collections.abc import Iterable, Mapping

from PySide6.QtCore import QModelIndex, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QPainter, QTextCharFormat, QTextLayout, QTextOption

from session_browser.domain.text import one_line
from session_browser.search.query import Hit
from session_browser.store.models import Session
from session_browser.ui import dates
from session_browser.ui.names import agent_name
from session_browser.ui.painting import Strip, units
from session_browser.ui.rows import Index, ListModel, RowList
from session_browser.ui.theme import font, theme

KIND_NAMES = {
    "prompt": "Prompt",
    "text": "Reply",
    "thinking": "Thinking",
    "tool": "Tool call",
    "edit": "Edit",
}
_ICONS = {"prompt": "comment", "text": "summary", "thinking": "thinking", "tool": "run", "edit": "edit"}
_SESSION_HEIGHT, _HIT_HEIGHT, _LINE_HEIGHT = 50, 64, 17


def _place(hit: Hit) -> str:
    kind = KIND_NAMES.get(hit.kind, hit.kind.capitalize())
    return kind if hit.turn is None else f"Turn {hit.turn} · {kind}"


class _Model(ListModel[Hit | Session]):
    def describe(self, item: Hit | Session) -> str:
        return f"{_place(item)}: {item.snippet}" if isinstance(item, Hit) else item.title

    def flags(self, index: Index) -> Qt.ItemFlag:
        if index.isValid() and isinstance(self.items[index.row()], Hit):
            return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return Qt.ItemFlag.NoItemFlags


class Results(RowList):
    chosen = Signal(object)

    def __init__(self) -> None:
        self._model = _Model()
        super().__init__(self._model, _HIT_HEIGHT, "Search results")
        self._current: Hit | None = None
        self.selectionModel().currentChanged.connect(self._current_changed)
        self.clicked.connect(self._current_changed)

    @property
    def hits(self) -> list[Hit]:
        return [item for item in self._model.items if isinstance(item, Hit)]

    def show_hits(self, hits: Iterable[Hit], sessions: Mapping[str, Session], *, keep_place: bool) -> None:
        by_session: dict[str, list[Hit]] = {}
        for hit in hits:
            by_session.setdefault(hit.session, []).append(hit)
        items: list[Hit | Session] = []
        for uid in filter(sessions.__contains__, by_session):
            items += [sessions[uid], *by_session[uid]]
        scrolled = self.verticalScrollBar().value() * keep_place
        self._current = self._current if keep_place else None
        self._model.replace(items)
        self.set_heights(_HIT_HEIGHT if isinstance(item, Hit) else _SESSION_HEIGHT for item in items)
        for at, item in enumerate(items):
            if isinstance(item, Hit) and item == self._current:
                self.setCurrentIndex(self._model.index(at))
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)

    def step(self, direction: int) -> None:
        at = self.currentIndex().row()
        ahead = range(at + 1, len(self._model.items)) if direction > 0 else range(at - 1, -1, -1)
        if (row := next((row for row in ahead if isinstance(self._model.items[row], Hit)), None)) is not None:
            self.setCurrentIndex(self._model.index(row))

    def _current_changed(self, index: QModelIndex) -> None:
        item = self._model.items[index.row()] if index.isValid() else None
        if isinstance(item, Hit) and item != self._current:
            self._current = item
            self.chosen.emit(item)

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        item, c = self._model.items[row], theme.colours
        if isinstance(item, Session):
            Strip(painter, QRect(rect.left(), rect.top() + 10, rect.width(), 20)).text(
                one_line(item.title), c.text, font(bold=True)
            )
            names = " · ".join(filter(None, (one_line(item.project, 40), agent_name(item))))
            Strip(painter, QRect(rect.left(), rect.top() + 29, rect.width(), 18)).text(
                names, c.muted, font(12)
            )
            return
        heading = Strip(painter, QRect(rect.left(), rect.top() + 4, rect.width(), 18))
        heading.icon(_ICONS.get(item.kind, "info"), c.muted, size=12, gap=6)
        heading.text(dates.day_and_clock(item.time), c.muted, font(11), right=True)
        heading.text(_place(item), c.muted, font(11))
        _paint_snippet(painter, item, QRect(rect.left(), rect.top() + 24, rect.width(), 2 * _LINE_HEIGHT))


def _paint_snippet(painter: QPainter, hit: Hit, rect: QRect) -> None:
    layout, option, marks = QTextLayout(hit.snippet, font(12)), QTextOption(), []
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    layout.setTextOption(option)
    style = QTextCharFormat()
    style.setBackground(theme.colours.match)
    style.setFontWeight(600)
    for start, end in hit.marks:
        marks.append(mark := QTextLayout.FormatRange())
        mark.start = units(hit.snippet, start)
        mark.length, mark.format = units(hit.snippet, end) - mark.start, style
    layout.setFormats(marks)
    layout.beginLayout()
    for y in range(0, rect.height(), _LINE_HEIGHT):
        if (line := layout.createLine()).isValid():
            line.setLineWidth(rect.width())
            line.setPosition(QPointF(0, y))
    layout.endLayout()
    painter.setPen(theme.colours.text)
    layout.draw(painter, QPointF(rect.topLeft()))
