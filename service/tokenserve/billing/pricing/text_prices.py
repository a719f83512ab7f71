"""What plain texts cost as a model's input, and how many of them are too long for it."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal

from tokenserve.billing.models import AnyModel, added_to_a_text
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.billing.pricing.prices import NOON, PriceList, money, sum_of


class InputPricer:
    """Prices each text as a request of its own, since a long one can have a higher rate."""

    def __init__(self, model: AnyModel, prices: PriceList, tier: str | None, has_special_tokens: bool) -> None:
        today = datetime.combine(datetime.now(UTC).date(), NOON)
        self._rate_card = prices.rate_card(model.identity, PriceOptions(tier_named(tier)), today)
        self.limit = prices.limits(model.identity, model.max_model_len).input
        # The model reads a text between its own tokens, whether or not those are counted.
        self._uncounted = 0 if has_special_tokens else added_to_a_text(model)

    def cost(self, texts_by_count: Counter[int]) -> Decimal | None:
        if self._rate_card is None or self._rate_card.cost({"input_tokens": 1}, 1)[1]:
            return None
        costs = (
            self._rate_card.cost({"input_tokens": count}, count)[0] * texts for count, texts in texts_by_count.items()
        )
        return sum(costs, Decimal(0))

    def total(self, files: Iterable[Counter[int]]) -> str | None:
        """The cost of all the files' texts, as a decimal string."""
        return money(sum_of(map(self.cost, files)))

    def over_limit(self, texts_by_count: Counter[int], are_chats: bool = False) -> int:
        """A chat's count already has all of the model's own tokens."""
        uncounted = 0 if are_chats else self._uncounted
        return sum(texts for count, texts in texts_by_count.items() if self.limit and count + uncounted > self.limit)
