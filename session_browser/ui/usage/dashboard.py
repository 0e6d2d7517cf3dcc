"""A report as headline totals and three charts."""

from datetime import date
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from session_browser.domain.text import count
from session_browser.ui.details.sheet import prose
from session_browser.ui.usage.measure import Measure
from session_browser.ui.usage.ranking import Ranking
from session_browser.ui.usage.spans import spans
from session_browser.ui.usage.time_chart import TimeChart
from session_browser.ui.widgets import ElidedLabel, Item, Label, column, panel, row, tip
from session_browser.usage import wording
from session_browser.usage.totals import Report

_PLUS = "A plus marks a cost that leaves them out."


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
    def __init__(self) -> None:
        super().__init__()
        self.cost, self.tokens, self.sessions = _Tile("Estimated cost"), _Tile("Tokens"), _Tile("Sessions")
        self.chart, self._chart_title = TimeChart(), Label(bold=True)
        self.projects, self.models = Ranking("Usage by project"), Ranking("Usage by model")
        for ranking in (self.projects, self.models):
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
