"""The same text across vocabularies."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tokenserve.billing.prices import money, sum_of
from tokenserve.core.estimates import Estimator, PricedText
from tokenserve.engine import Budget
from tokenserve.plaintext import utf8_size

WORD = re.compile(r"\S+")


def premium(tokens: float, leanest: float) -> float:
    """
    >>> premium(1.8, 1.1)
    0.6364
    """
    return round(tokens / leanest - 1, 4)


def compare(
    estimator: Estimator,
    names: Sequence[str] | None,
    texts: Iterable[str],
    token_budget: int,
    add_special: bool = False,
    parse_special: bool = False,
    budget: Budget | None = None,
) -> dict[str, Any]:
    """Without names, all that is loaded. Words are runs without whitespace."""
    names = names or [loaded.name for loaded in estimator.registry.vocabularies]
    targets, priced, words, size = list(map(estimator.target, names)), [list[PricedText]() for _ in names], 0, 0
    for text in texts:
        words, size = words + sum(1 for _ in WORD.finditer(text)), size + utf8_size(text)
        for name, own in zip(names, priced, strict=True):
            own.append(estimator.price_text(name, text, add_special, parse_special, budget))
    totals = list(map(_total, priced))
    # Turning text into unknown tokens is no way to be lean.
    lossless = [total.count for total in totals if total.count and not total.unknown_tokens]
    results = [
        {
            "model": target.name,
            "vocabulary": target.counter.name,
            "count": total.count,
            "accuracy": target.accuracy,
            "note": target.counter.note,
            "unknown_tokens": total.unknown_tokens,
            "tokens_per_word": round(total.count / words, 4) if words else None,
            "bytes_per_token": round(size / total.count, 4) if total.count else None,
            "words_in_budget": token_budget * words // total.count if total.count else None,
            "premium": premium(total.count, min(lossless)) if total.count and not total.unknown_tokens else None,
            "cost": money(total.cost),
        }
        for target, total in zip(targets, totals, strict=True)
    ]
    return {"words": words, "bytes": size, "budget": token_budget, "results": results}


def _total(texts: Sequence[PricedText]) -> PricedText:
    cost = sum_of(text.cost for text in texts) if texts else None
    return PricedText(sum(text.count for text in texts), sum(text.unknown_tokens for text in texts), cost)
