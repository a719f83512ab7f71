"""Prices calls. Those that differ only in their counts are summed first, since a cost is a weighted sum of counts."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.options import UNNAMED, BillOptions
from tokenserve.billing.logs.priced_models import priced_as
from tokenserve.billing.logs.recounting import COUNTED, ESTIMATED, INCOMPLETE, OUTPUT_ASSUMED, OUTPUT_MISSING
from tokenserve.billing.logs.totals import Total
from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.billing.pricing.prices import varies_by_hour
from tokenserve.billing.pricing.rates import RateCard
from tokenserve.errors import InvalidLog, TokenserveError, UnknownTier, Unpriced, excerpt

NO_DATE = InvalidLog("there is no date, so today's prices are used", remedy="name a day with --at")
NO_OUTPUT = InvalidLog("no output is recorded, so only the input is priced", remedy="--output-tokens assumes some")
TAKEN_AS_A_SUM = InvalidLog(
    "the input is too long for one request, so it is priced as a sum of requests without the long-context rate"
)
TAKEN_AS_LONG = InvalidLog(
    "it is priced as one request at the long-context rate", remedy="if it is a sum, add a column named requests"
)
# No model with a long-context rate takes more, unless the price list says so.
LONGEST_REQUEST = 1_050_000
REMEMBERED_LISTINGS = 16_384

# Takes something to say of the calls, and whether the bill lacks something because of it.
AddFinding = Callable[[TokenserveError, bool], None]


class Terms(NamedTuple):
    """All that the calls of one sum share. The ledger keeps these as a plain tuple, which is far quicker to make."""

    format: str
    labels: tuple[str, ...]
    asked: str | None
    served: str | None
    seller: str | None
    tier: str | None
    in_us_only: bool
    day: int  # As date.toordinal gives it, or 0 if the log has none.
    minute: int
    size: int  # An input that has the same rates as each of these requests.
    may_be_a_sum: bool
    units: tuple[str, ...]
    unknown: tuple[str, ...]
    caveats: frozenset[str]
    has_own_cost: bool


class Listing(NamedTuple):
    """What the price list has for a model on one day."""

    name: str
    identity: ModelIdentity
    rate_card: RateCard | None
    error: Unpriced | None  # Why there is no rate card.
    varies_by_hour: bool
    thresholds: list[int]  # The sizes of input above which the rates change, from the largest.


class Pricer:
    def __init__(self, models: LazyResolver, options: BillOptions) -> None:
        self._models, self._options = models, options
        self._today = datetime.now(UTC).date()
        self.listing = lru_cache(REMEMBERED_LISTINGS)(self._find_listing)
        self._identity = lru_cache(maxsize=4096)(self._find_identity)

    def price(self, terms: Terms, requests: int, counts: list[int], report: AddFinding) -> Total:
        """Calls that lack a price are reported, and their tokens are still summed."""
        usage, caveats = dict(zip(terms.units, counts, strict=True)), terms.caveats
        total = Total.of_usage(requests, usage)
        total.estimated = requests * (ESTIMATED in caveats)
        total.incomplete = requests * (INCOMPLETE in caveats or bool(terms.unknown))
        for part in terms.unknown:
            report(Unpriced(f"the cost leaves out {excerpt(part)}, which may be billed"), True)
        if not (terms.day or self._options.at or COUNTED in caveats):
            report(NO_DATE, False)
        names = terms.asked, terms.served, terms.seller
        listing = self.listing(*names, terms.tier, terms.in_us_only, terms.day, terms.minute)
        if (cost := self._cost(listing, terms, usage, total, report)) is None:
            total.unpriced = requests
            return total
        total.priced_cost = cost
        total.first_price_date = total.last_price_date = self._price_date(terms.day)
        if total.estimated or OUTPUT_ASSUMED in caveats or self._options.as_model:
            total.estimated_cost = cost
        return total

    def _cost(
        self, listing: Listing, terms: Terms, usage: dict[str, int], total: Total, report: AddFinding
    ) -> Decimal | None:
        if (rate_card := listing.rate_card) is None:
            report(listing.error or _no_price(listing.name), True)
            return None
        if OUTPUT_MISSING in terms.caveats and rate_card.prices_output:
            total.incomplete = total.incomplete if COUNTED in terms.caveats else total.requests
            report(NO_OUTPUT, False)
        size = terms.size
        if COUNTED not in terms.caveats and rate_card.has_a_higher_rate_at(size):
            if size > max(LONGEST_REQUEST, self._models.resolver.prices.limits(listing.identity, None).input or 0):
                size, total.estimated = 0, total.requests
                report(TAKEN_AS_A_SUM, False)
            elif terms.may_be_a_sum:
                report(TAKEN_AS_LONG, False)
        try:
            cost, unpriced = rate_card.cost(usage, size, total.requests)
        except Unpriced as error:
            report(error, True)
            return None
        unpriced = tuple(filter(usage.get, unpriced))
        if "input_tokens" in unpriced or "output_tokens" in unpriced:
            report(_no_price(listing.name, "" if "input_tokens" in unpriced else " for output"), True)
            return None
        for unit in unpriced:
            total.incomplete = total.requests
            cause = f"{excerpt(listing.name)} has no price of its own for {unit}, so the cost is too low"
            report(Unpriced(cause), True)
        return cost

    def _price_date(self, day: int) -> date:
        return self._options.at or (date.fromordinal(day) if day else self._today)

    def _find_listing(
        self,
        asked: str | None,
        served: str | None,
        seller: str | None,
        tier: str | None,
        in_us_only: bool,
        day: int,
        minute: int,
    ) -> Listing:
        options = self._options
        if name := options.as_model or options.model:
            identity = self._identity(name, None, None if options.as_model else seller)
            if not self._models.resolver.prices.has_price(identity):
                identity = self._identity(name, None, None)  # The user's name need not be as that seller spells it.
        else:
            name, identity = str(asked or served), self._identity(asked, served, seller)
        price_options = PriceOptions(tier_named(options.tier) if options.tier else tier, in_us_only)
        moment = datetime.combine(self._price_date(day), time(*divmod(minute, 60), tzinfo=UTC))
        try:
            rate_card, error = self._models.resolver.prices.rate_card(identity, price_options, moment), None
        except UnknownTier as unknown:
            rate_card, error = None, Unpriced(f"{excerpt(name)}: {unknown.cause}", remedy="--tier sets another")
        thresholds = rate_card.thresholds[:-1] if rate_card else []
        return Listing(name, identity, rate_card, error, not options.at and varies_by_hour(identity), thresholds)

    def _find_identity(self, asked: str | None, served: str | None, seller: str | None) -> ModelIdentity:
        return priced_as(self._models.resolver, asked, served, seller)


def _no_price(name: str, part: str = "") -> Unpriced:
    if name == UNNAMED:
        return Unpriced("it names no model", remedy="bill this file by itself, and give one with --model")
    return Unpriced(f"{excerpt(name)} has no price{part}", remedy="give it one under [prices] in --config")
