"""Which figure the charts show."""

from enum import IntEnum

from session_browser.usage import wording
from session_browser.usage.totals import Spend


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
