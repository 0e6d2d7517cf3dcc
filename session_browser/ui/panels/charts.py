"""The charts of the Usage panel: columns over time, and rankings of projects and models."""

import math
from datetime import date, timedelta
from enum import IntEnum
from itertools import groupby
from typing import Any, NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QWidget

from session_browser.domain.text import one_line
from session_browser.ui.lists import Index, ListModel, RowList
from session_browser.ui.theme import font, theme, width_of
from session_browser.ui.widgets import Strip, tip
from session_browser.usage import wording
from session_browser.usage.totals import Report, Share, Spend

PLUS = 12  # the room that the mark takes at a bar's end
_MOST_DAYS = (("day", 92), ("week", 2 * 366), ("month", 8 * 366))
_FEWEST_DAYS = 7
_HEIGHT, _READOUT, _AXIS, _PADDING = 196, 22, 24, 12
_WIDEST_BAR = 36
_ROW_HEIGHT, _MOST_ROWS = 28, 10.5


class Measure(IntEnum):
    COST = 0
    TOKENS = 1

    def of(self, spend: Spend) -> float:
        return spend.dollars if self is Measure.COST else spend.tokens

    def is_partial(self, spend: Spend) -> bool:
        return self is Measure.COST and spend.cost_is_partial

    def text(self, spend: Spend) -> str:
        return wording.cost(spend) if self is Measure.COST else wording.short(spend.tokens)

    def tick(self, value: float) -> str:
        if self is Measure.TOKENS:
            return wording.short(value)
        return f"${wording.short(value)}" if value == int(value) else f"${value:.2f}"

    @property
    def least_step(self) -> float:
        return 0.01 if self is Measure.COST else 1


def solid(painter: QPainter, rect: QRectF, colour: QColor) -> None:
    radius = min(3, rect.width() / 2, rect.height() / 2)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(rect, radius, radius)


def plus(painter: QPainter, centre: QPointF) -> None:
    """Says that there is more, of unknown size, as the plus after a cost does."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(theme.colours.muted, 1.4))
    for arm in (QPointF(3, 0), QPointF(0, 3)):
        painter.drawLine(centre - arm, centre + arm)


class Span(NamedTuple):
    label: str  # under the axis
    name: str
    spend: Spend


def spans(report: Report, today: date) -> tuple[str, list[Span]]:
    """The unit, and every span of the period, idle ones included."""
    last = report.until or max([today, *report.days])
    first = report.since or min([last - timedelta(days=_FEWEST_DAYS - 1), *report.days])
    length = (last - first).days + 1
    unit = next((unit for unit, most in _MOST_DAYS if length <= most), "year")
    if unit == "year":
        days = sorted({*report.days, *(date(year, 1, 1) for year in range(first.year, last.year + 1))})
    else:
        days = [first + timedelta(days=at) for at in range(length)]
    return unit, [
        Span(label, name, Spend.total(report.days[day] for day in members if day in report.days))
        for (label, name), members in groupby(days, lambda day: _names(day, unit))
    ]


def _names(day: date, unit: str) -> tuple[str, str]:
    if unit == "day":
        return f"{day.day} {day:%b}", f"{day:%a} {day.day} {day:%b %Y}"
    if unit == "week":
        monday = day - timedelta(days=day.weekday())
        return f"{monday.day} {monday:%b}", f"Week of {monday.day} {monday:%b %Y}"
    return (f"{day:%b %Y}", f"{day:%B %Y}") if unit == "month" else (str(day.year), str(day.year))


def ticks(highest: float, least_step: float) -> list[float]:
    """Round values from zero up to one that `highest` fits under."""
    rough = max(highest / 4, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [round(step * at, 2) for at in range(max(1, math.ceil(highest / step)) + 1)]


class TimeChart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.spans: list[Span] = []
        self._measure, self._ticks = Measure.COST, [0.0, 1.0]
        self._current = 0
        self._hovered: int | None = None
        self.setFixedHeight(_HEIGHT)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_spans(self, spans: list[Span], measure: Measure) -> None:
        """Stays on the chosen span if it remains, and otherwise starts on the latest with requests."""
        chosen = self.spans[self._current].name if self.spans else None
        kept = [at for at, span in enumerate(spans) if span.name == chosen]
        busy = [at for at, span in enumerate(spans) if span.spend.requests]
        self.spans, self._measure, self._hovered = spans, measure, None
        self._ticks = ticks(max(measure.of(span.spend) for span in spans), measure.least_step)
        self._choose((kept or busy or [0])[-1])

    def _choose(self, at: int) -> None:
        self._current = max(0, min(at, len(self.spans) - 1))
        span = self.spans[self._current]
        self.setAccessibleDescription(f"{span.name}: {wording.in_words(span.spend)}")
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, far = Qt.Key, len(self.spans)
        steps: dict[int, int] = {key.Key_Left: -1, key.Key_Right: 1, key.Key_Home: -far, key.Key_End: far}
        if step := steps.get(event.key()):
            self._hovered = None
            self._choose(self._current + step)
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, self.accessibleDescription()))
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        plot = self._plot()
        at = math.floor((event.position().x() - plot.left()) / plot.width() * len(self.spans))
        self._hovered = at if 0 <= at < len(self.spans) else None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self._hovered is not None:
            self._choose(self._hovered)

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = None
        self.update()

    def _plot(self) -> QRectF:
        labels = max(width_of(self._measure.tick(tick), font(11)) for tick in self._ticks)
        top = _PADDING + _READOUT + PLUS + 4
        return QRectF(self.rect()).adjusted(_PADDING + labels + 8, top, -_PADDING, -_AXIS - 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.spans:
            return
        c, plot = theme.colours, self._plot()
        shown = self._current if self._hovered is None else self._hovered
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(c.accent if self.hasFocus() else c.border)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
            solid(painter, self._column(plot, shown).adjusted(0, -PLUS - 2, 0, 0), c.accent_soft)
            self._paint_grid(painter, plot)
            self._paint_dates(painter, plot)
            for at, span in enumerate(self.spans):
                self._paint_bar(painter, self._column(plot, at), span)
            self._paint_readout(painter, self.spans[shown])

    def _column(self, plot: QRectF, at: int) -> QRectF:
        width = plot.width() / len(self.spans)
        return QRectF(plot.left() + at * width, plot.top(), width, plot.height())

    def _paint_grid(self, painter: QPainter, plot: QRectF) -> None:
        painter.setFont(font(11))
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        for tick in self._ticks:
            y = round(plot.bottom() - tick / self._ticks[-1] * plot.height()) + 0.5
            painter.setPen(theme.colours.border if tick else theme.colours.faint)
            painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
            painter.setPen(theme.colours.muted)
            painter.drawText(QRectF(0, y - 8, plot.left() - 8, 16), right, self._measure.tick(tick))

    def _paint_dates(self, painter: QPainter, plot: QRectF) -> None:
        """As many as fit, counting back from the latest."""
        room = width_of(self.spans[-1].label, font(11)) + 30
        every = math.ceil(room / (plot.width() / len(self.spans)))
        for at in range(len(self.spans) - 1, -1, -max(1, every)):
            width = width_of(label := self.spans[at].label, font(11))
            x = min(self._column(plot, at).center().x() - width / 2, self.width() - width - 8)
            painter.drawText(QPointF(x, plot.bottom() + 17), label)

    def _paint_bar(self, painter: QPainter, column: QRectF, span: Span) -> None:
        value, width = self._measure.of(span.spend), max(1, min(column.width() * 0.7, _WIDEST_BAR))
        height = max(2, round(value / self._ticks[-1] * column.height())) if value else 0
        bar = QRectF(column.center().x() - width / 2, column.bottom() - height, width, height)
        if value:
            solid(painter, bar, theme.colours.accent)
        if self._measure.is_partial(span.spend):
            plus(painter, QPointF(bar.center().x(), bar.top() - PLUS / 2))

    def _paint_readout(self, painter: QPainter, span: Span) -> None:
        strip = Strip(painter, QRect(_PADDING, _PADDING - 4, self.width() - 2 * _PADDING, _READOUT))
        strip.text(span.name, theme.colours.text, font(12, bold=True), gap=10)
        strip.text(wording.in_words(span.spend), theme.colours.muted, font(12))


class _Shares(ListModel[Share]):
    def describe(self, item: Share) -> str:
        return f"{one_line(item.name)}: {wording.in_words(item.spend)}"

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if index.isValid() and role == Qt.ItemDataRole.ToolTipRole:
            key, name, spend, _ = self.items[index.row()]
            return tip("\n".join([key or name, wording.in_words(spend), wording.kinds(spend)]))
        return super().data(index, role)


class Ranking(RowList):
    """Bars, largest first. It is a list, so keys and screen readers work as in any."""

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
        room = strip.rest.width() - PLUS
        length = max(2, value / measure.of(self.shares.items[0].spend) * room) if value else 0
        bar = QRectF(strip.rest.left(), rect.center().y() - 4, round(length), 10)
        if value:
            solid(painter, bar, c.accent)
        if measure.is_partial(share.spend):
            plus(painter, QPointF(bar.right() + PLUS / 2, bar.center().y()))
