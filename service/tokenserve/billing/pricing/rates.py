"""The cost of a usage at one set of prices."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from tokenserve.billing.pricing.list_prices import is_part_of, units
from tokenserve.errors import Unpriced

# By genai-prices' units. A unit includes its parts: input_tokens includes cache_read_tokens, for example.
Usage = Mapping[str, int]
# Each rate, and the size of input above which the whole request has it. The first is from 0.
Steps = tuple[tuple[int, Decimal], ...]
# By genai-prices' price keys, such as input_mtok.
Prices = tuple[tuple[str, Steps], ...]

REQUEST_FEE = "requests_kcount"
REMEMBERED_SHAPES = 64


class UnitRates(NamedTuple):
    # What one more of each unit adds. For a part, such as cached tokens, it may be negative.
    rates: tuple[Decimal, ...]
    request_fee: Decimal
    unpriced: tuple[str, ...]


class RateCard:
    """genai-prices takes a third of a millisecond to price a usage, which is too slow for a log.

    But for one set of units and one size of request, a cost is a weighted sum of the units. So it is asked for the
    weights, once for each such shape.
    """

    def __init__(self, prices: Prices) -> None:
        self._prices = dict(prices)
        self.prices_output = "output_mtok" in self._prices
        self.thresholds = sorted({start for steps in self._prices.values() for start, _ in steps}, reverse=True)
        self._unit_rates = lru_cache(REMEMBERED_SHAPES)(self._find_unit_rates)

    def has_a_higher_rate_at(self, size: int) -> bool:
        return len(self.thresholds) > 1 and size > self.thresholds[-2]

    def cost(self, usage: Usage, size: int, requests: int = 1) -> tuple[Decimal, tuple[str, ...]]:
        """The dollars, and the units that they leave out for want of a price. `size` is one request's input."""
        for threshold in self.thresholds:
            if size > threshold:
                break
        else:
            threshold = 0
        rates, request_fee, unpriced = self._unit_rates(tuple(usage), threshold)
        return sum(map(mul, rates, usage.values()), request_fee * requests), unpriced

    def _find_unit_rates(self, used: tuple[str, ...], threshold: int) -> UnitRates:
        from genai_prices import types  # list_prices.py says why it is imported so.

        priced = [
            unit
            for unit, about in units().items()
            if about["price_key"] in self._prices and any(is_part_of(each, unit) for each in used)
        ]
        keys = self._prices.keys() & {REQUEST_FEE, *(units()[unit]["price_key"] for unit in priced)}
        prices = types.ModelPrice(**{key: _rate_above(threshold, self._prices[key]) for key in keys})

        def cost_of(usage: dict[str, int]) -> Decimal:
            try:
                return prices.calc_price(types.Usage(**usage))["total_price"]
            except ValueError:
                raise Unpriced(f"the usage does not say how these overlap: {', '.join(used)}") from None

        # In this usage every unit is far larger than all its parts, so it stays valid with one more of any.
        base = {unit: 100 ** (6 - len(units()[unit]["dimensions"])) for unit in used}
        base_cost = cost_of(base)
        rates = tuple(cost_of(base | {unit: base[unit] + 1}) - base_cost for unit in used)
        return UnitRates(rates, cost_of({}), tuple(self._unpriced(used, priced)))

    def _unpriced(self, used: Iterable[str], priced: list[str]) -> Iterable[str]:
        if not self._prices:  # This is how the list says that a model is free.
            return
        for unit in used:
            # The library would charge these as writes that are kept for five minutes.
            is_dearer = unit == "cache_write_1h_tokens" and unit not in priced and "cache_write_tokens" in priced
            if is_dearer or not any(is_part_of(unit, whole) for whole in priced):
                yield unit


def _rate_above(threshold: int, steps: Steps) -> Decimal:
    return next(rate for start, rate in reversed(steps) if start <= threshold)


@lru_cache(maxsize=1024)
def rate_card_for(prices: Prices) -> RateCard:
    """Most days have the same prices as the day before, and so share its rate card."""
    return RateCard(prices)
