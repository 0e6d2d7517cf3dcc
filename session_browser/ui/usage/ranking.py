"""Projects or models as bars, largest first. It is a list, so keys and screen readers work as in any."""

from typing import Any

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QFocusEvent, QPainter

from session_browser.domain.text import one_line
from session_browser.ui.painting import Strip
from session_browser.ui.rows import Index, ListModel, RowList
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.usage import bars
from session_browser.ui.usage.measure import Measure
from session_browser.ui.widgets import tip
from session_browser.usage import wording
from session_browser.usage.totals import Share

_ROW_HEIGHT, _MOST_ROWS = 28, 10.5


class _Shares(ListModel[Share]):
    def describe(self, item: Share) -> str:
        return f"{one_line(item.name)}: {wording.in_words(item.spend)}"

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if index.isValid() and role == Qt.ItemDataRole.ToolTipRole:
            key, name, spend = self.items[index.row()]
            return tip("\n".join([key or name, wording.in_words(spend), wording.kinds(spend)]))
        return super().data(index, role)


class Ranking(RowList):
    def __init__(self, description: str) -> None:
        self.shares = _Shares()
        super().__init__(self.shares, _ROW_HEIGHT, description)
        self._measure, self._total = Measure.COST, 0.0
        self._name_width = 0

    def show_shares(self, shares: list[Share], measure: Measure) -> None:
        at, scrolled = self.currentIndex().row(), self.verticalScrollBar().value()
        chosen = [self.shares.items[at].key] if at >= 0 and self.hasFocus() else []
        ranked = sorted(shares, key=lambda share: -measure.of(share.spend))
        self._measure, self._total = measure, sum(measure.of(share.spend) for share in shares)
        self._name_width = 2 + max(width_of(one_line(share.name, 300), font()) for share in ranked[:100])
        self.shares.replace(ranked)
        self.fit(_MOST_ROWS)
        self.verticalScrollBar().setValue(scrolled)
        for row in (row for row, share in enumerate(ranked) if share.key in chosen):
            self.selectRow(row)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if event.reason() != Qt.FocusReason.MouseFocusReason:
            self.selectRow(max(0, self.currentIndex().row()))

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.clearSelection()  # the highlight only shows where the keyboard is

    def paint_row(self, painter: QPainter, row: int, rect: QRect) -> None:
        c, measure, share = theme.colours, self._measure, self.shares.items[row]
        value, strip = measure.of(share.spend), Strip(painter, rect)
        name = Strip(painter, strip.take(min(self._name_width, int(rect.width() * 0.42)), 12))
        name.text(
            one_line(share.name, 300), c.text if share.key else c.muted, elide=Qt.TextElideMode.ElideMiddle
        )
        percent = f"{value / self._total:.0%}" if value else ""
        Strip(painter, strip.take(38, 0, right=True)).text(
            "<1%" if percent == "0%" else percent, c.muted, font(12), right=True
        )
        Strip(painter, strip.take(80, 4, right=True)).text(
            measure.text(share.spend), c.text if value else c.muted, font(12, bold=value > 0), right=True
        )
        room = strip.rest.width() - bars.PLUS
        length = max(2, value / measure.of(self.shares.items[0].spend) * room) if value else 0
        bar = QRectF(strip.rest.left(), rect.center().y() - 4, round(length), 10)
        if value:
            bars.solid(painter, bar, c.accent)
        if measure.is_partial(share.spend):
            bars.plus(painter, QPointF(bar.right() + bars.PLUS / 2, bar.center().y()))
