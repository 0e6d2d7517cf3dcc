"""The Usage panel: totals and charts for a chosen period, kept in step with the archive."""

import asyncio
from datetime import date, timedelta
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QStackedWidget, QWidget

from session_browser.domain.text import count
from session_browser.ui.backend.browser import Browser
from session_browser.ui.panels.base import Panel, prose
from session_browser.ui.panels.charts import Measure, Ranking, TimeChart, spans
from session_browser.ui.tasks import Tasks
from session_browser.ui.widgets import (
    ElidedLabel,
    Item,
    Label,
    Placeholder,
    Segments,
    column,
    panel,
    row,
    tip,
)
from session_browser.usage import wording
from session_browser.usage.totals import Report

_PLUS = "A plus marks a cost that leaves them out."
_PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "Year": 365, "All": None}
_FIRST_PERIOD = "30 days"
_REST_SECONDS = 2  # between two sums, while agents or an import keep writing


class _Tile(QFrame):
    def __init__(self, caption: str) -> None:
        super().__init__()
        self.setObjectName("well")
        self._caption = ElidedLabel(caption, tone="muted", size=12)
        self.value, self._detail = ElidedLabel(size=22, bold=True), ElidedLabel(tone="muted", size=12)
        self.setLayout(column(self._caption, self.value, self._detail, margins=(12, 9, 8, 10), spacing=1))

    def say(self, value: str, detail: str, more: str = "") -> None:
        self.value.setText(value)
        self._detail.setText(detail)
        self.setAccessibleName(f"{self._caption.text()}: {value}, {more or detail}")
        self.setToolTip(tip(more) if more else "")


class Dashboard(QScrollArea):
    chosen = Signal(object)  # a `Share`

    def __init__(self) -> None:
        super().__init__()
        self.cost, self.tokens, self.sessions = _Tile("Estimated cost"), _Tile("Tokens"), _Tile("Sessions")
        self.chart, self._chart_title = TimeChart(), Label(bold=True)
        self.projects, self.models = Ranking("Usage by project"), Ranking("Usage by model")
        self.agents, self.costliest = Ranking("Usage by agent"), Ranking("Costliest sessions")
        for ranking in (self.projects, self.models, self.agents, self.costliest):
            for signal in (ranking.clicked, ranking.activated):
                signal.connect(lambda index, own=ranking: self.chosen.emit(own.shares.items[index.row()]))
            ranking.selectionModel().selectionChanged.connect(partial(self._reveal_row, ranking))
        self._omissions = prose("", "muted")
        tiles = row()
        for tile in (self.cost, self.tokens, self.sessions):
            tiles.addWidget(tile, 1)
        page = column(
            _inset(tiles, self._omissions, top=0),
            _inset(self._chart_title, self.chart),
            _inset(Label("By project", bold=True)),
            self.projects,
            _inset(Label("By model", bold=True)),
            self.models,
            _inset(Label("By agent", bold=True)),
            self.agents,
            _inset(Label("Costliest sessions", bold=True)),
            self.costliest,
            _inset(prose(wording.ESTIMATE, "muted")),
            None,
            margins=(0, 0, 0, 16),
            spacing=4,
        )
        self.setWidget(panel("clear", page))
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_report(self, report: Report, measure: Measure) -> None:
        self._show_totals(report)
        notes = wording.report_omissions(report)
        if report.total.unpriced_requests:
            notes.insert(1, _PLUS)
        self._omissions.setText(" ".join(notes))
        self._omissions.setVisible(bool(notes))
        unit, columns = spans(report, date.today())
        self._chart_title.setText(f"By {unit}")
        self.chart.setAccessibleName(f"Usage by {unit}. Left and Right read each {unit}.")
        self.chart.show_spans(columns, measure)
        self.projects.show_shares(report.projects, measure)
        self.models.show_shares(report.models, measure)
        self.agents.show_shares(report.agents, measure)
        self.costliest.show_shares(report.costliest, measure)

    def _reveal_row(self, ranking: Ranking, *_: object) -> None:
        """A list scrolls only itself, and may reach past the pane's edge."""
        if ranking.selectedIndexes():
            centre = ranking.visualRect(ranking.currentIndex()).center()
            within = max(0, min(centre.y(), ranking.height()))
            self.ensureVisible(0, ranking.y() + within, 0, 40)

    def _show_totals(self, report: Report) -> None:
        total = report.total
        if total.cost is None:
            self.cost.say("Unknown", "no known prices")
        else:
            detail = "where known" if total.cost_is_partial else "at list prices"
            self.cost.say(wording.cost(total, cents=total.cost < 1000), detail)
        cached = total.cache_read / max(1, total.tokens)
        self.tokens.say(wording.short(total.tokens), f"{cached:.0%} from cache", wording.kinds(total))
        self.sessions.say(f"{report.sessions:,}", count(total.requests, "request"))


def _inset(*items: Item, top: int = 10) -> QWidget:
    """Lines up with the text of the lists, whose rows reach nearer the edge."""
    return panel("", column(*items, margins=(16, top, 16, 0)))


class UsagePanel(Panel):
    share_chosen = Signal(object)

    def __init__(self, browser: Browser, tasks: Tasks) -> None:
        self._holder = QWidget()
        super().__init__("Usage", self._holder)
        self._browser, self._tasks = browser, tasks
        self._report: Report | None = None
        self._days, self._measure = _PERIODS[_FIRST_PERIOD], Measure.COST
        self._stale = self._chosen = False

    def _build(self) -> None:
        """On first use, so that the window starts no later for it."""
        periods, self._measures = Segments(*_PERIODS), Segments("Cost", "Tokens")
        periods.setAccessibleName("Period")
        self._measures.setAccessibleName("Measure")
        periods.buttons[list(_PERIODS).index(_FIRST_PERIOD)].setChecked(True)
        periods.chosen.connect(self._choose_period)
        self._measures.chosen.connect(self._choose_measure)
        self.dashboard, self._nothing, self._pages = Dashboard(), Placeholder(), QStackedWidget()
        self.dashboard.chosen.connect(self.share_chosen)
        self._nothing.say("Adding up…")
        self._pages.addWidget(self._nothing)
        self._pages.addWidget(self.dashboard)
        choices = row(periods, None, self._measures, margins=(16, 12, 16, 12))
        self._holder.setLayout(column(choices, self._pages, spacing=0))
        self._measures.buttons[self._measure].setChecked(True)
        self.show_content()

    def refresh(self) -> None:
        if self._holder.layout() is None:
            self._build()
        self._stale = True
        self._tasks.once("usage", self._load())

    async def _load(self) -> None:
        while self._stale:
            self._stale, today = False, date.today()
            period = (today - timedelta(days=self._days - 1), today) if self._days else (None, None)
            self._report = report = await self._browser.usage(*period)
            if not self._chosen and report.total.requests:
                self._measure = Measure.TOKENS if report.total.cost is None else Measure.COST
                self._measures.buttons[self._measure].setChecked(True)
            self._show()
            if self._stale:
                await asyncio.sleep(_REST_SECONDS)

    def _choose_period(self, index: int) -> None:
        self._days, self._stale = list(_PERIODS.values())[index], True
        self.subtitle.setText("Adding up…")
        self._tasks.latest("usage", self._load())

    def _choose_measure(self, index: int) -> None:
        self._measure, self._chosen = Measure(index), True
        self._show()

    def _show(self) -> None:
        if (report := self._report) is None:
            return
        period = " – ".join(f"{day.day} {day:%b %Y}" for day in (report.since, report.until) if day)
        self.subtitle.setText(f"All sessions, {period or 'all time'}")
        if report.total.requests:
            self.dashboard.show_report(report, self._measure)
            self._pages.setCurrentWidget(self.dashboard)
        else:
            advice = "Choose a longer period." if period else "They appear once an agent records some."
            self._nothing.say("No tokens recorded", " ".join([advice, *wording.report_omissions(report)]))
            self._pages.setCurrentWidget(self._nothing)
