"""The Usage view: a choice of period and measure, kept in step with the archive."""

import asyncio
from datetime import date, timedelta

from PySide6.QtWidgets import QStackedWidget, QWidget

from session_browser.api.browser import Browser
from session_browser.ui.panel import Panel
from session_browser.ui.tasks import Tasks
from session_browser.ui.usage.dashboard import Dashboard
from session_browser.ui.usage.measure import Measure
from session_browser.ui.widgets import Placeholder, Segments, column, row
from session_browser.usage import wording
from session_browser.usage.totals import Report

_PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "Year": 365, "All": None}
_FIRST_PERIOD = "30 days"
_REST_SECONDS = 2  # between two sums, while agents or an import keep writing


class UsagePanel(Panel):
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
