"""What plain texts cost as a model's input, and how many of them are too long for it."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

from tokenserve.billing.pricing.prices import NOON, PriceList
from tokenserve.billing.pricing.service_tier import Terms, tier_named
from tokenserve.model.model import Model
from tokenserve.model.registry import Countable


class InputPricer:
    """Prices each text as a request of its own, since a long one can have a higher rate."""

    def __init__(self, model: Countable, prices: PriceList, tier: str | None, has_special_tokens: bool) -> None:
        today = datetime.combine(datetime.now(UTC).date(), NOON)
        self._tariff = prices.tariff(model.listing, Terms(tier_named(tier)), today)
        self.limit = prices.limits(model.listing, model.max_model_len).input
        # The model reads a text between its own tokens, whether or not those are counted.
        self._uncounted = model.count("", add_special_tokens=not has_special_tokens) if isinstance(model, Model) else 0

    def cost(self, texts_by_count: Counter[int]) -> Decimal | None:
        if self._tariff is None or self._tariff.cost({"input_tokens": 1}, 1)[1]:
            return None
        costs = (
            self._tariff.cost({"input_tokens": count}, count)[0] * texts for count, texts in texts_by_count.items()
        )
        return sum(costs, Decimal(0))

    def over_limit(self, texts_by_count: Counter[int]) -> int:
        return sum(
            texts for count, texts in texts_by_count.items() if self.limit and count + self._uncounted > self.limit
        )
