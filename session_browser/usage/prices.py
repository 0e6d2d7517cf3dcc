"""List prices in US dollars, from the data bundled with genai-prices. Its updater is never started.

The library takes a quarter of a second to load, so nothing imports it until a price is needed. Its own
calculator takes one request at a time and is too slow for an archive; a test holds our sums to it.
"""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from session_browser import settings
from session_browser.domain.errors import Invalid
from session_browser.domain.text import moment
from session_browser.locations import resource
from session_browser.store.usage import Requests

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, ModelPrice, TieredPrices


PRICES = "prices"  # the key in the settings
_BEDROCK = re.compile(r"(?:^|[/.])anthropic\.([\w.-]+?)(?:-v\d+(?::\w+)?)?$")
_DATE = re.compile(r"@(\d{8})$|\[1m\]$")  # Vertex's spelling, and a client's mark of a long context


class OwnPrice(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars for a million tokens."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]
    cache_read: Annotated[float, Meta(ge=0)] | None = None
    cache_write: Annotated[float, Meta(ge=0)] | None = None


OwnPrices = dict[str, OwnPrice]


class _Rates(NamedTuple):
    """Dollars for one of each."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    hour_cache_write: float
    request: float = 0.0


def own() -> OwnPrices:
    """The user's, by model. They come before the listed ones."""
    try:
        return msgspec.convert(settings.value(PRICES) or {}, OwnPrices)
    except msgspec.ValidationError as error:
        raise Invalid(f'"{PRICES}" in {settings.file()} cannot be used: {error}.') from None


def cost(used: Requests, own_prices: OwnPrices) -> float | None:
    """None if the model has no known price, or its price depends on a time that is unknown."""
    rates: _Rates | None
    if price := own_prices.get(used.model or ""):
        each = (price.input, price.output, price.cache_read, price.cache_write, price.cache_write)
        rates = _Rates(*((price.input if rate is None else rate) / 1e6 for rate in each))
    elif used.model and (model := _model(used.model)):
        rates = _rates(used.model, used.time if isinstance(model.prices, list) else None, _band(used.prompt))
    else:
        rates = None
    return rates and (_fast_factor(used) or 1.0) * (
        used.input * rates.input
        + used.output * rates.output
        + used.cache_read * rates.cache_read
        + (used.cache_write - used.hour_cache_write) * rates.cache_write
        + used.hour_cache_write * rates.hour_cache_write
        + used.count * rates.request
    )


def lacks_surcharge(used: Requests) -> bool:
    return bool(used.fast) and _fast_factor(used) is None


def _fast_factor(used: Requests) -> float | None:
    model = _model(used.model) if used.fast and used.model else None
    return _fast_factors().get(model.id) if model else None


@cache
def _fast_factors() -> dict[str, float]:
    return dict(tomllib.loads(resource("prices.toml").read_text("utf-8"))["fast"])


@cache
def tiers() -> list[int]:
    """Every prompt size above which some model's price changes, ascending."""
    models = (model for provider in _data().providers for model in provider.models)
    rates = (rate for model in models for prices in _price_lists(model) for rate in vars(prices).values())
    return sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})


def _band(prompt: int) -> int:
    """The smallest prompt that is in the same tier as this one for every model."""
    starts = tiers()
    return starts[passed - 1] + 1 if (passed := bisect_left(starts, prompt)) else 0


@cache
def _data() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


@cache
def _model(name: str) -> "ModelInfo | None":
    """A name such as `provider/model` gets that provider's price, and a bare one its maker's."""
    name = _DATE.sub(lambda found: f"-{found[1]}" if found[1] else "", name)
    provider, _, rest = name.partition("/")
    tries: list[tuple[str, str | None]] = [(rest, provider) if rest else (name, None)]
    if hosted := _BEDROCK.search(name):
        tries = [(name.rpartition("/")[2], "aws"), (hosted[1], "anthropic")]
    for model, seller in tries:
        with suppress(LookupError):
            return _data().find_provider_model(model, None, seller, None)[1]
    return None


def _price_lists(model: "ModelInfo") -> "list[ModelPrice]":
    return [each.prices for each in model.prices] if isinstance(model.prices, list) else [model.prices]


@lru_cache(maxsize=50_000)
def _rates(name: str, time: int | None, prompt: int) -> _Rates | None:
    model = _model(name)
    if model is None or not (lists := _price_lists(model)) or (time is None and len(lists) > 1):
        return None
    prices = lists[0] if time is None else model.get_prices(moment(time))
    if prices.input_mtok is None or prices.output_mtok is None:
        return None
    sent = prices.input_mtok  # also the price of cached tokens, where they have none of their own
    written = prices.cache_write_mtok
    per_million = (
        sent,
        prices.output_mtok,
        prices.cache_read_mtok,
        written,
        prices.cache_write_1h_mtok or written,
    )
    i, o, r, w, h = (_in_tier(sent if rate is None else rate, prompt) / 1e6 for rate in per_million)
    return _Rates(i, o, r, w, h, _in_tier(prices.requests_kcount or Decimal(), prompt) / 1e3)


def _in_tier(rate: "Decimal | TieredPrices", prompt: int) -> float:
    if isinstance(rate, Decimal):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if prompt > tier.start), rate.base))
