"""What tokens cost: genai-prices' data, with the operator's own prices over it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from tokenserve.billing.listings import Listing
from tokenserve.errors import InvalidField, UnknownTier, excerpt

MILLION = Decimal(1_000_000)
PARTS = ("input", "cache_read", "cache_write", "output")
STANDARD_TIERS = (None, "standard", "default", "auto", "standard_only")
USUAL_TIERS = ("batch", "flex", "priority")
# The price list gives GPT-5's whole window, of which this much is kept for output.
GPT_5_WINDOW, GPT_5_INPUT = 400_000, 272_000
REMEMBERED_RATES = 1024

Rate = Annotated[Decimal, Field(ge=0, le=10**9)] | None


class Rates(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Rate = None
    cache_read: Rate = None
    cache_write: Rate = None
    output: Rate = None


class PriceSpec(Rates):
    tiers: dict[str, Rates] = {}
    max_model_len: int | None = Field(None, gt=0)


@dataclass(frozen=True, slots=True)
class Usage:
    input: int  # With the next two.
    cache_read: int = 0
    cache_write: int = 0
    output: int | None = None


@dataclass(frozen=True, slots=True)
class Cost:
    """US dollars for each part of a request, and their `total`. Without a price, each is None rather than zero."""

    input: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    output: Decimal | None = None
    total: Decimal | None = None
    price_date: date | None = None

    @property
    def currency(self) -> str | None:
        """Always "USD", or None if there is no price."""
        return "USD" if self.price_date else None

    def as_json(self) -> dict[str, str | None]:
        """The cost as /v1/estimate gives it, with the amounts as decimal strings."""
        amounts = {name: money(getattr(self, name)) for name in (*PARTS, "total")}
        day = self.price_date.isoformat() if self.price_date else None
        return amounts | {"currency": self.currency, "price_date": day}


def money(amount: Decimal | None) -> str | None:
    """
    >>> money(Decimal("2.50") * 1 / MILLION)
    '0.0000025'
    """
    return None if amount is None else f"{amount.normalize():f}"


def sum_of(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """None if any is: the sum of the others would look like the whole."""
    known = list(amounts)
    return None if None in known else sum(filter(None, known), Decimal(0))


@cache
def _providers() -> dict[str, Any]:
    from genai_prices.data_snapshot import get_snapshot

    return {provider.id: provider for provider in get_snapshot().providers}


@lru_cache(maxsize=1024)
def listed(listing: Listing) -> Any:
    """The price list's entry, or None."""
    if listing.is_open or listing.name.startswith("ft:"):
        return None
    return _providers()[listing.provider].find_model(listing.name)


def listed_names(provider: str) -> list[str]:
    return [model.id for model in _providers()[provider].models]


class PriceList:
    def __init__(self, own: Mapping[str, PriceSpec]) -> None:
        self._own = {name.lower(): spec for name, spec in own.items()}
        self._rates = lru_cache(REMEMBERED_RATES)(self._find_rates)

    def own(self, listing: Listing) -> PriceSpec | None:
        """A price for a model also holds for its dated names."""
        entry = self._own and listed(listing)
        return self._own.get(listing.name) or (self._own.get(entry.id) if entry else None)

    def input_limit(self, listing: Listing, known: int | None) -> int | None:
        """The operator's limit beside the price, else the one that is `known` of the model, else the price list's."""
        own = self.own(listing)
        if stated := (own and own.max_model_len) or known:
            return stated
        window: int | None = entry.context_window if (entry := listed(listing)) else None
        return GPT_5_INPUT if window == GPT_5_WINDOW and listing.provider == "openai" else window

    def cost(self, listing: Listing, usage: Usage, tier: str | None = None, at: date | None = None) -> Cost:
        if usage.cache_read + usage.cache_write > usage.input:
            raise InvalidField(f"cached tokens are part of the input, which is {usage.input:,}", param="cached_tokens")
        day = at or datetime.now(UTC).date()
        rates = self._rates(listing, None if tier in STANDARD_TIERS else tier, day)
        if "input" not in rates or (usage.output and "output" not in rates):
            return Cost()
        tokens = (
            usage.input - usage.cache_read - usage.cache_write,
            usage.cache_read,
            usage.cache_write,
            usage.output or 0,
        )
        amounts = [
            _at_size(rates.get(part, rates["input"]), usage.input) * count / MILLION
            for part, count in zip(PARTS, tokens, strict=True)
        ]
        output = None if usage.output is None else amounts[3]
        return Cost(amounts[0], amounts[1], amounts[2], output, sum(amounts, Decimal(0)), day)

    def _find_rates(self, listing: Listing, tier: str | None, day: date) -> Mapping[str, Any]:
        """Each rate is an amount, or the price list's amounts by the size of the request."""
        entry, own = listed(listing), self.own(listing)
        moment, contexts = datetime.combine(day, time(12), UTC), {}
        for variant in (entry and entry.price_variants) or ():
            if len(variant.when) == 1 and (variant.constraint is None or variant.constraint.active(moment)):
                contexts[str(*variant.when.values())] = variant.when
        # The library would quietly charge the standard price for a tier that it does not know.
        tiers = {*contexts, *(own.tiers if own else ())} if entry or own else set(USUAL_TIERS)
        if tier is not None and tier not in tiers:
            known = ", ".join(["standard", *sorted(tiers.difference(STANDARD_TIERS))])
            raise UnknownTier(
                f"this model has no price for the tier {excerpt(tier)} on {day}; it has {known}", param="tier"
            )
        rates = {}
        if entry and (tier is None or tier in contexts):
            prices = entry.get_prices(moment, contexts.get(str(tier)))
            rates = {part: rate for part in PARTS if (rate := getattr(prices, f"{part}_mtok")) is not None}
        if stated := own and (own if tier is None else own.tiers.get(tier)):
            rates |= {part: rate for part in PARTS if (rate := getattr(stated, part)) is not None}
        return rates


def _at_size(rate: Any, input_tokens: int) -> Decimal:
    """Past a long-context threshold, the whole request has the higher rate."""
    if isinstance(rate, Decimal):
        return rate
    return Decimal(next((tier.price for tier in reversed(rate.tiers) if input_tokens > tier.start), rate.base))
