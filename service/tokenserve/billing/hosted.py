"""Claude, Gemini and new GPTs: models that can be counted and priced, but whose ids are not published."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from tokenserve.billing.counting import approximations
from tokenserve.billing.counting.conversation import Count
from tokenserve.billing.model_identity import Listing
from tokenserve.billing.pricing.list_prices import listed_names
from tokenserve.billing.pricing.prices import PriceList
from tokenserve.catalog.model_names import LONGEST_NAME, is_plausible
from tokenserve.catalog.sources import nearest_names
from tokenserve.engine import Budget
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import ModelUnavailable, UnlistedModel

NOT_IN_A_NAME = re.compile(r"[^a-z0-9.:@_-]")


@dataclass(frozen=True, slots=True)
class HostedModel:
    """It has those of a Model's attributes that counting and pricing use."""

    name: str
    listing: Listing
    vocabulary: str  # What counts its text in place of its own vocabulary.
    note: str
    counter: Callable[[Budget | None], Count]

    accuracy: ClassVar = "estimate"
    max_model_len: ClassVar = None

    @property
    def is_slow(self) -> bool:
        return self.vocabulary == "ctok"


def hosted_model(
    name: str,
    listing: Listing,
    prices: PriceList,
    loaded: Iterable[Tokenizer],
    tokenizer_named: Callable[[str], Tokenizer],
) -> HostedModel:
    """The model of this name, counted by the best stand-in that is at hand."""
    model, provider = listing.name, listing.provider
    is_a_name = len(model) <= LONGEST_NAME and not NOT_IN_A_NAME.search(model)
    if not (is_a_name and (is_plausible(provider, model) or prices.has_price(listing))):
        remedy = "a new one needs an entry under [prices] in the config"
        raise UnlistedModel(name, nearest=nearest_names(model, listed_names(provider)), remedy=remedy)
    stand_in = None
    if provider != "openai":
        stand_in = (
            approximations.claude_by_ctok(model) if provider == "anthropic" else approximations.gemini_by_gemma(loaded)
        )
    if stand_in is None:
        try:
            o200k = tokenizer_named("o200k_base")
        except ModelUnavailable as error:
            raise error.prefixed(f"{model} is estimated from o200k_base, and ") from None
        stand_in = _as_it_is(o200k) if provider == "openai" else approximations.scaled_from_o200k(listing, o200k)
    return HostedModel(name, listing, stand_in.name, stand_in.note, stand_in.counter)


def _as_it_is(o200k: Tokenizer) -> approximations.StandIn:
    note = "counted with o200k_base, which OpenAI's recent models use, but which it has not confirmed for this one"
    return approximations.StandIn("o200k_base", lambda budget: partial(o200k.count, budget=budget), note)
