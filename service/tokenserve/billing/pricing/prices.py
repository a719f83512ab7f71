"""What tokens cost: genai-prices' data, with the operator's own prices over it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.billing.pricing.context_limits import ContextLimits, limits_of
from tokenserve.billing.pricing.list_prices import listed, sellers
from tokenserve.billing.pricing.price_options import USUAL_TIERS, PriceOptions, tier_named
from tokenserve.billing.pricing.rates import RateCard, Steps, Usage, rate_card_for
from tokenserve.catalog.model_names import hosted_table
from tokenserve.errors import InvalidField, UnknownTier, excerpt

if TYPE_CHECKING:
    from tokenserve.model.config import PriceSpec

PARTS = ("input", "cache_read", "cache_write", "output")
# These charge half for a batch, although the list says so only for some models and days. Each has the
# prices that stay as they are.
HALF_PRICE_BATCHES = {"openai": (), "anthropic": (), "azure": (), "aws": (), "google": ("cache_",)}
US_ONLY_FACTOR = Decimal("1.1")
REMEMBERED_RATE_CARDS = 16_384
NOON = time(12, tzinfo=UTC)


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
    >>> money(Decimal("2.50") / 1_000_000)
    '0.0000025'
    """
    return None if amount is None else f"{amount.normalize():f}"


def sum_of(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """None if any is: the sum of the others would look like the whole."""
    known = list(amounts)
    return None if None in known else sum(filter(None, known), Decimal(0))


class PriceList:
    def __init__(self, own: Mapping[str, "PriceSpec"]) -> None:
        self._own = {name.lower(): spec for name, spec in own.items()}
        self._rate_card = lru_cache(REMEMBERED_RATE_CARDS)(self._find_rate_card)

    def own(self, identity: ModelIdentity) -> "PriceSpec | None":
        """A price for a model also holds for its dated names, but not for another seller's."""
        if not self._own:
            return None
        prefix, entry = identity.parsed.prefix, listed(identity)
        prefixes = (prefix, f"{identity.seller}/") if prefix else ("",)
        models = filter(None, (identity.parsed.sold_as, entry and entry.id))
        names = [each + model for model in models for each in prefixes]
        # A name without its seller is the maker's, where the seller has a price of its own.
        names.insert(0 if identity.asked_as.startswith(prefix) else len(names), identity.asked_as)
        return next((self._own[name] for name in names if name in self._own), None)

    def has_price(self, identity: ModelIdentity) -> bool:
        return bool(listed(identity) or self.own(identity))

    def limits(self, identity: ModelIdentity, known: int | None) -> ContextLimits:
        """The operator's limit beside the price, else the one that is `known` of the model, else the price list's."""
        own = self.own(identity)
        return limits_of(identity, (own and own.max_model_len) or known)

    def rate_card(self, identity: ModelIdentity, price_options: PriceOptions, at: datetime) -> RateCard | None:
        """`at` is in UTC. None if the model has no price, and UnknownTier if it has none for this tier."""
        minute = time(at.hour, at.minute, tzinfo=UTC) if varies_by_hour(identity) else NOON
        return self._rate_card(identity, price_options, at.date(), minute)

    def cost(
        self, identity: ModelIdentity, usage: Usage, price_options: PriceOptions | None = None, at: date | None = None
    ) -> Cost:
        """Of one request. Its output is priced if the usage has output_tokens, even 0."""
        size, read, written = (usage.get(f"{part}_tokens", 0) for part in PARTS[:3])
        if read + written > size:
            raise InvalidField(f"cached tokens are part of the input, which is {size:,}", param="cached_tokens")
        day = at or datetime.now(UTC).date()
        if (
            rate_card := self.rate_card(identity, price_options or PriceOptions(), datetime.combine(day, NOON))
        ) is None:
            return Cost()
        total, unpriced = rate_card.cost({unit: count for unit, count in usage.items() if count}, size)
        if unpriced:
            return Cost()

        def cost_of(part: str, whole: str) -> Decimal:
            own = {unit: count for unit, count in usage.items() if unit.startswith(part)}
            return rate_card.cost(own | {whole: own.get(f"{part}_tokens", 0)}, size, requests=0)[0]

        read_cost, write_cost = cost_of("cache_read", "input_tokens"), cost_of("cache_write", "input_tokens")
        output = cost_of("output", "output_tokens")
        input_cost = total - read_cost - write_cost - output
        return Cost(input_cost, read_cost, write_cost, output if "output_tokens" in usage else None, total, day)

    def _find_rate_card(
        self, identity: ModelIdentity, price_options: PriceOptions, day: date, minute: time
    ) -> RateCard | None:
        entry, own, tier = listed(identity), self.own(identity), price_options.tier
        moment = datetime.combine(min(day, _last_listed_day(identity, entry)), minute)
        contexts = _tier_contexts(identity, entry, moment)
        is_halved = entry and "batch" not in contexts and identity.seller in HALF_PRICE_BATCHES
        own_tiers = {name.lower(): rates for name, rates in own.tiers.items()} if own else {}
        tiers = {*contexts, *own_tiers, *["batch"] * bool(is_halved)} if entry or own else set(USUAL_TIERS)
        # The library would quietly charge the standard price for a tier that it does not know.
        if tier is not None and tier not in tiers:
            known = ", ".join(["standard", *sorted(filter(tier_named, tiers))])
            cause = f"this model has no price for the tier {excerpt(tier)} on {day}; it has {known}"
            raise UnknownTier(cause, param="tier")
        prices: dict[str, Steps] | None = None
        if entry and (tier is None or tier in contexts):
            prices = _listed_prices(entry, moment, contexts.get(str(tier)))
        elif is_halved and tier == "batch":
            exempt = HALF_PRICE_BATCHES[str(identity.seller)]
            prices = _scaled(_listed_prices(entry, moment, None), Decimal("0.5"), exempt)
        if stated := own and (own if tier is None else own_tiers.get(tier)):
            given = {f"{part}_mtok": ((0, rate),) for part, rate in stated if part in PARTS and rate is not None}
            prices = (prices or {}) | given if given else prices
        if prices is None or not _has_its_wholes(prices):
            return None
        if price_options.in_us_only and identity.seller == "anthropic":
            prices = _scaled(prices, US_ONLY_FACTOR, ())
        return rate_card_for(tuple(prices.items()))


def _last_listed_day(identity: ModelIdentity, entry: Any) -> date:
    """The last day on which the list's prices for this model are this seller's."""
    is_on_vertex = entry and "vertex" in identity.parsed.prefix
    last_days: dict[str, date] = hosted_table()["last_day_shared_with_vertex"]
    return last_days.get(entry.id, date.max) if is_on_vertex else date.max


@lru_cache(maxsize=1024)
def varies_by_hour(identity: ModelIdentity) -> bool:
    prices = entry.prices if (entry := listed(identity)) else None
    return isinstance(prices, list) and any(hasattr(each.constraint, "start_time") for each in prices)


def _tier_contexts(identity: ModelIdentity, entry: Any, moment: datetime) -> dict[str, Mapping[str, str]]:
    """What selects each tier in the list. A seller that borrows the maker's standard prices has none of its tiers."""
    if entry is None or not any(entry is model for model in sellers()[str(identity.seller)].models):
        return {}
    return {
        str(*variant.when.values()): variant.when
        for variant in entry.price_variants or ()
        if len(variant.when) == 1 and (variant.constraint is None or variant.constraint.active(moment))
    }


def _listed_prices(entry: Any, moment: datetime, context: Mapping[str, str] | None) -> dict[str, Steps]:
    def steps(rate: Any) -> Steps:
        if isinstance(rate, Decimal):
            return ((0, rate),)
        return ((0, rate.base), *((tier.start, tier.price) for tier in rate.tiers))

    return {key: steps(rate) for key, rate in vars(entry.get_prices(moment, context)).items() if rate is not None}


def _scaled(prices: dict[str, Steps], factor: Decimal, exempt: tuple[str, ...]) -> dict[str, Steps]:
    """Only tokens change their price, and not searches or other fees."""
    return prices | {
        key: tuple((start, rate * factor) for start, rate in steps)
        for key, steps in prices.items()
        if key.endswith("_mtok") and not key.startswith(exempt)
    }


def _has_its_wholes(prices: Mapping[str, Steps]) -> bool:
    """A config may price cached tokens and forget the rest of the input."""
    return "input_mtok" in prices or not any(key.startswith("cache_") for key in prices)
