"""Plain texts counted and priced, for one model or side by side for several."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.base.frozen import frozen
from tokenserve.base.plaintext import utf8_size
from tokenserve.billing.models import AnyModel
from tokenserve.billing.pricing.prices import PriceList, money, sum_of
from tokenserve.engine.special_tokens import ParseSpecial
from tokenserve.model.model import Model

WORD = re.compile(r"\S+")


@frozen
class PricedText:
    count: int
    unknown_tokens: int
    cost: Decimal | None


@frozen
class TextPricer:
    prices: PriceList
    add_special_tokens: bool = False
    parse_special_tokens: ParseSpecial = False
    budget: Budget | None = None

    def price(self, model: AnyModel, text: str) -> PricedText:
        """A text as a request of its own: a long one can have a higher rate."""
        count, unknown = self._count(model, text)
        return PricedText(count, unknown, self.prices.cost(model.identity, {"input_tokens": count}).total)

    def _count(self, model: AnyModel, text: str) -> tuple[int, int]:
        if not isinstance(model, Model):
            return model.counter(self.budget)(text), 0
        add, parse = self.add_special_tokens, self.parse_special_tokens
        if (unknown_id := model.compiled.pipeline.model.unknown_id) is None:
            return model.count(text, add_special_tokens=add, parse_special_tokens=parse, budget=self.budget), 0
        ids = model.encode(text, add_special_tokens=add, parse_special_tokens=parse, budget=self.budget)
        return len(ids), ids.count(unknown_id)


def premium(tokens: float, leanest: float) -> float:
    """
    >>> premium(1.8, 1.1)
    0.6364
    """
    return round(tokens / leanest - 1, 4)


def compare(models: Sequence[AnyModel], texts: Iterable[str], token_budget: int, pricer: TextPricer) -> dict[str, Any]:
    """Words are runs without whitespace."""
    totals, words, size = [PricedText(0, 0, Decimal(0))] * len(models), 0, 0
    for text in texts:
        words, size = words + sum(1 for _ in WORD.finditer(text)), size + utf8_size(text)
        totals = [_total([total, pricer.price(model, text)]) for model, total in zip(models, totals, strict=True)]
    # Turning text into unknown tokens is no way to be lean.
    lossless = [total.count for total in totals if total.count and not total.unknown_tokens]
    results = [
        {
            "model": model.name,
            "vocabulary": model.vocabulary,
            "count": total.count,
            "accuracy": model.accuracy,
            "note": model.note,
            "unknown_tokens": total.unknown_tokens,
            "tokens_per_word": round(total.count / words, 4) if words else None,
            "bytes_per_token": round(size / total.count, 4) if total.count else None,
            "words_in_budget": token_budget * words // total.count if total.count else None,
            "premium": premium(total.count, min(lossless)) if total.count and not total.unknown_tokens else None,
            "cost": money(total.cost),
        }
        for model, total in zip(models, totals, strict=True)
    ]
    return {"words": words, "bytes": size, "budget": token_budget, "results": results}


def _total(texts: Sequence[PricedText]) -> PricedText:
    cost = sum_of(text.cost for text in texts)
    return PricedText(sum(text.count for text in texts), sum(text.unknown_tokens for text in texts), cost)
