"""The same text across vocabularies."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tokenserve.billing.prices import Usage, money
from tokenserve.core.estimates import Estimator
from tokenserve.engine.kernels.stage import Budget
from tokenserve.plaintext import utf8_size

WORD = re.compile(r"\S+")


def premium(tokens: float, leanest: float) -> float:
    """
    >>> premium(1.8, 1.1)
    0.6364
    """
    return round(tokens / leanest - 1, 4)


def compare(
    estimator: Estimator, names: Sequence[str], texts: Iterable[str], token_budget: int, budget: Budget | None = None
) -> dict[str, Any]:
    """Words are runs without whitespace. Each text is priced as a request of its own."""
    results: list[dict[str, Any]] = [{"count": 0, "unknown_tokens": 0, "cost": 0} for _ in names]
    targets, words, size = [estimator.target(name, budget) for name in names], 0, 0
    for text in texts:
        words, size = words + sum(1 for _ in WORD.finditer(text)), size + utf8_size(text)
        for name, result in zip(names, results, strict=True):
            target = estimator.target(name, budget)
            tokenizer = target.model and target.model.vocabulary.tokenizer
            if tokenizer and (unknown_id := tokenizer.pipeline.model.unknown_id) is not None:
                ids = tokenizer.encode(text, budget=budget)
                count, result["unknown_tokens"] = len(ids), result["unknown_tokens"] + ids.count(unknown_id)
            else:
                count = target.counter.count(text)
            cost = estimator.cost(target, Usage(count)).total
            result |= {"count": result["count"] + count, "cost": None if cost is None else result["cost"] + cost}
    # Turning text into unknown tokens is no way to be lean.
    leanest = min(
        (result["count"] for result in results if result["count"] and not result["unknown_tokens"]), default=0
    )
    for target, result in zip(targets, results, strict=True):
        count, cost = result["count"], result["cost"]
        result |= {
            "model": target.name,
            "vocabulary": target.counter.name,
            "accuracy": "exact" if target.model else "estimate",
            "tokens_per_word": round(count / words, 4) if words else None,
            "bytes_per_token": round(size / count, 4) if count else None,
            "words_in_budget": token_budget * words // count if count else None,
            "premium": premium(count, leanest) if leanest and count and not result["unknown_tokens"] else None,
            "cost": None if isinstance(cost, int) else money(cost),
        }
    return {"words": words, "bytes": size, "budget": token_budget, "results": results}
