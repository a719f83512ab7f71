"""Claude and Gemini: models that can be counted and priced, but whose ids nobody outside their makers has."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from tokenserve.billing import stand_ins
from tokenserve.billing.conversation import Count
from tokenserve.billing.listings import Listing
from tokenserve.billing.prices import PriceList, listed, listed_names
from tokenserve.catalog import published
from tokenserve.catalog.sources import LONGEST_NAME, nearest_names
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
    name: str, prices: PriceList, loaded: Iterable[Tokenizer], tokenizer_named: Callable[[str], Tokenizer]
) -> HostedModel:
    """The model of this name, counted by the best stand-in that is at hand."""
    bare = published.HOSTED_PREFIX.sub("", name.lower())
    listing = Listing("anthropic" if bare.startswith("claude") else "google", bare)
    is_plausible = len(bare) <= LONGEST_NAME and not NOT_IN_A_NAME.search(bare)
    if not (is_plausible and (listed(listing) or prices.own(listing))):
        remedy = "a new one needs an entry under [prices] in the config"
        raise UnlistedModel(name, nearest=nearest_names(bare, listed_names(listing.provider)), remedy=remedy)
    is_claude = listing.provider == "anthropic"
    stand_in = stand_ins.claude_by_ctok(bare) if is_claude else stand_ins.gemini_by_gemma(loaded)
    if stand_in is None:
        try:
            stand_in = stand_ins.scaled_from_o200k(listing, tokenizer_named("o200k_base"))
        except ModelUnavailable as error:
            raise error.prefixed(f"{bare} is estimated from o200k_base, and ") from None
    return HostedModel(name, listing, stand_in.name, stand_in.note, stand_in.counter)
