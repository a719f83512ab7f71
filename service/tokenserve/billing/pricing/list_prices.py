"""Looks models up in genai-prices' data.

Two threads may import that package at once. Naming a module of it in `from ... import` would lock the module before the
package, and the package imports its modules, so they could deadlock.
"""

from functools import cache, lru_cache
from typing import Any

from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.billing.pricing.same_model import is_named_by
from tokenserve.catalog.model_names import CLOUDS, LONGEST_NAME, is_fine_tuned, without_maker


@cache
def sellers() -> dict[str, Any]:
    from genai_prices import data_snapshot

    return {provider.id: provider for provider in data_snapshot.get_snapshot().providers}


@cache
def units() -> dict[str, Any]:
    """Each unit of usage, such as cache_read_tokens, with its `price_key` and `dimensions`."""
    from genai_prices import data_units

    return data_units.unit_data


def is_part_of(unit: str, whole: str) -> bool:
    """
    >>> is_part_of("cache_write_1h_tokens", "input_tokens"), is_part_of("web_searches", "input_tokens")
    (True, False)
    """
    return bool(units()[whole]["dimensions"].items() <= units()[unit]["dimensions"].items())


def listed(identity: ModelIdentity) -> Any:
    """The seller's entry, or None."""
    seller, name = identity.seller, identity.parsed.sold_as
    if seller in CLOUDS and "/" in without_maker(name):
        return None
    if seller is None or (entry := entry_of(seller, name) or entry_of(seller, without_maker(name))) is None:
        return None
    # Some of the list's patterns would give a fine-tuned model its base's price.
    return entry if is_fine_tuned(entry.id) == is_fine_tuned(name) else None


def entry_of(seller: str, name: str) -> Any:
    return _entry_of(seller, name) if seller in sellers() and len(name) <= LONGEST_NAME else None


@lru_cache(maxsize=1024)
def _entry_of(seller: str, name: str) -> Any:
    entry = sellers()[seller].find_model(name, all_providers=list(sellers().values()))
    if entry and is_named_by(entry, name.lower()):
        return entry
    return _free_entry(name) if seller == "openrouter" and name.endswith(":free") else None


def _free_entry(name: str) -> Any:
    """OpenRouter's free variants come and go, and the list has only some of them."""
    from genai_prices import types

    return types.ModelInfo(id=name, match=types.ClauseEquals(name), prices=types.ModelPrice())


def listed_names(seller: str) -> list[str]:
    return [model.id for model in sellers()[seller].models]


def usual_seller(name: str) -> str | None:
    """Who sells a model of this name, such as deepseek-chat or grok-4, where nothing says otherwise."""
    claims = (id for id, seller in sellers().items() if seller.model_match and seller.model_match.is_match(name))
    return next(claims, None) if len(name) <= LONGEST_NAME else None
