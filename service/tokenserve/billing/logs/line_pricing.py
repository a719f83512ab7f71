"""What one line of a log costs: from its recorded usage, or else from a count of its request."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tokenserve.billing.counting.apis.detection import model_of
from tokenserve.billing.counting.by_provider import RequestCount
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.lines import LoggedRequest
from tokenserve.billing.logs.totals import Total
from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.billing.models import AnyModel
from tokenserve.billing.pricing.list_prices import is_part_of, usual_seller
from tokenserve.billing.pricing.price_options import replies_asked, tier_named
from tokenserve.billing.pricing.rates import RateCard
from tokenserve.catalog import published
from tokenserve.catalog.model_names import is_maker, seller_named
from tokenserve.errors import InvalidLog, TokenserveError, UnknownTier, Unpriced, excerpt

# A request's name has the region or the route that these sellers charge for, and their replies leave it out.
PRICED_AS_ASKED = ("aws", "openrouter")

NO_OUTPUT = InvalidLog("no output is recorded, so only the input is priced", remedy="--output-tokens assumes some")
NOT_RECOUNTED = InvalidLog("there is no whole request that can be counted again, so the recorded counts are priced")
FAR_FROM_RECORDED = InvalidLog(
    "the new count is under half the recorded one, so the log may have only part of a request"
)
TAKEN_AS_A_SUM = InvalidLog(
    "the input is too long for one request, so it is priced as a sum of requests without the long-context rate"
)
TAKEN_AS_LONG = InvalidLog(
    "it is priced as one request at the long-context rate", remedy="if it is a sum, add a column named requests"
)
DIFFERS_FROM_LOG = InvalidLog("the log's own cost differs from the list price by over 2%")
# No model with a long-context rate takes more, unless the price list says so.
LONGEST_REQUEST = 1_050_000

# Takes something to say of the line, and whether the bill lacks something because of it.
AddFinding = Callable[[TokenserveError, bool], None]


@dataclass(frozen=True, slots=True)
class PricingOptions:
    model: str | None = None  # What the requests were sent to, whatever the log says.
    as_model: str | None = None  # What to price them on instead.
    api: str | None = None
    output_tokens: int | None = None
    tier: str | None = None


class LinePricer:
    def __init__(self, models: LazyResolver, options: PricingOptions, report: AddFinding) -> None:
        self._models, self._options, self._report = models, options, report
        self._identity = lru_cache(maxsize=4096)(self._find_identity)
        self._any_model = lru_cache(maxsize=1024)(self._find_any_model)

    def price(self, logged: LoggedRequest, at: datetime) -> Total:
        """Raises if the line has no counts. One that only lacks a price is reported, and its tokens are summed."""
        options, line = self._options, Total(logged.requests)
        if name := options.as_model or options.model:
            identity = self._identity(name, None, None if options.as_model else logged.seller)
        elif name := logged.asked or logged.served:
            identity = self._identity(logged.asked, logged.served, logged.seller)
        else:
            raise InvalidLog("it names no model", remedy="give one with --model")
        if logged.caveat and not options.tier:
            self._report(logged.caveat, False)
        if logged.recorded is None:
            counted = self._count(name, logged)
            usage, line.estimated = {"input_tokens": counted.breakdown.total}, int(counted.accuracy != "exact")
            for part in counted.conversation.not_counted:
                line.incomplete = 1
                self._report(InvalidLog(f"not counted: {part}"), False)
        else:
            usage = self._moved(logged, name, identity, line) if options.as_model else logged.recorded.usage
            for part in logged.recorded.unknown:
                line.incomplete = line.requests
                self._report(Unpriced(f"the cost leaves out {excerpt(part)}, which may be billed"), True)
        rate_card = self._rate_card(name, identity, logged, at)
        is_assumed = "output_tokens" not in usage and self._assume_output(usage, logged, rate_card, line)
        line.input_tokens, line.output_tokens = usage["input_tokens"], usage.get("output_tokens", 0)
        line.cached_tokens = usage.get("cache_read_tokens", 0)
        line.cache_write_tokens = usage.get("cache_write_tokens", 0)
        line.reasoning_tokens = usage.get("output_reasoning_tokens", 0)
        size = self._size_of_a_request(line, logged, identity, rate_card) if rate_card else 0
        if rate_card is None or (cost := self._cost(name, rate_card, usage, size, line)) is None:
            line.unpriced = line.requests
            return line
        line.priced_cost, line.first_price_date, line.last_price_date = cost, at.date(), at.date()
        if line.estimated or is_assumed or options.as_model:
            line.estimated_cost = cost
        elif logged.own_cost and _differs(logged.own_cost, cost):
            self._report(DIFFERS_FROM_LOG, False)
        return line

    def _size_of_a_request(
        self, line: Total, logged: LoggedRequest, identity: ModelIdentity, rate_card: RateCard
    ) -> int:
        """The input that decides whether the long-context rate holds."""
        size = line.input_tokens // line.requests
        if logged.is_long is not None:
            return LONGEST_REQUEST if logged.is_long else 0
        if logged.recorded is None or not rate_card.has_a_higher_rate_at(size):
            return size
        if size > max(LONGEST_REQUEST, self._models.resolver.prices.limits(identity, None).input or 0):
            line.estimated = line.requests
            self._report(TAKEN_AS_A_SUM, False)
            return 0
        if logged.request is None and line.requests == 1:
            self._report(TAKEN_AS_LONG, False)
        return size

    def _find_identity(self, asked: str | None, served: str | None, logged_seller: str | None) -> ModelIdentity:
        """The reply's name is the more exact, but the request's may have the seller or the operator's own price."""
        resolver = self._models.resolver
        identities = [resolver.identity(name) for name in (asked, served) if name]
        # A log says "openai" of anything that speaks OpenAI's protocol.
        logged_seller = None if logged_seller and is_maker(logged_seller) else logged_seller
        seller = identities[0].parsed.seller or seller_named(logged_seller or "")
        if seller:
            identities = [identity.sold_by(seller, logged_seller) for identity in identities]
        elif not logged_seller:
            identities = list(map(self._with_usual_seller, identities))
        if not (resolver.prices.own(identities[0]) or seller in PRICED_AS_ASKED):
            identities.reverse()
        return next(filter(resolver.prices.has_price, identities), identities[0])

    def _with_usual_seller(self, identity: ModelIdentity) -> ModelIdentity:
        """A model that we have the vocabulary of may be one that the user runs, and so is given no seller."""
        name = identity.asked_as
        if identity.seller or published.find(name) or self._models.resolver.registry.has_own_name(name):
            return identity
        return identity.sold_by(seller) if (seller := usual_seller(identity.name)) else identity

    def _find_any_model(self, name: str) -> AnyModel | TokenserveError:
        try:
            return self._models.any_model(name)
        except TokenserveError as error:
            return error

    def _count(self, name: str, logged: LoggedRequest) -> RequestCount:
        assert logged.request is not None
        if isinstance(model := self._any_model(model_of(logged.request, name)), TokenserveError):
            raise model.with_traceback(None)
        return count_request(model, logged.request, self._options.api or logged.api, by_part=False)

    def _moved(self, logged: LoggedRequest, name: str, identity: ModelIdentity, line: Total) -> dict[str, int]:
        """A recorded usage as it would be on another model, with the same output and the same share cached."""
        assert logged.recorded
        usage = dict(logged.recorded.usage)
        if identity.provider != "anthropic":  # Only Anthropic sells a cache by its lifetime.
            usage = {unit: count for unit, count in usage.items() if not unit.endswith(("_5m_tokens", "_1h_tokens"))}
        try:
            counted = self._count(name, logged) if logged.request else None
        except TokenserveError as error:
            self._report(error, False)
            counted = None
        old, new = usage["input_tokens"], counted.breakdown.total if counted else 0
        # A field named prompt often has only a prompt's name, or its start.
        is_a_stub = new < old / 2 and "prompt" in (logged.request or ())
        if counted is None or counted.conversation.not_counted or is_a_stub:
            line.estimated = line.requests
            self._report(NOT_RECOUNTED, False)
            return usage
        line.estimated = int(counted.accuracy != "exact")
        if new < old / 2:
            self._report(FAR_FROM_RECORDED, False)
        scaled = {unit: count * new // (old or 1) for unit, count in usage.items() if is_part_of(unit, "input_tokens")}
        return usage | scaled | {"input_tokens": new}

    def _rate_card(self, name: str, identity: ModelIdentity, logged: LoggedRequest, at: datetime) -> RateCard | None:
        tier = self._options.tier
        price_options = logged.price_options._replace(tier=tier_named(tier)) if tier else logged.price_options
        try:
            rate_card = self._models.resolver.prices.rate_card(identity, price_options, at)
        except UnknownTier as error:
            self._report(Unpriced(f"{excerpt(name)}: {error.cause}", remedy="--tier sets another"), True)
            return None
        if rate_card is None:
            self._report_no_price(name)
        return rate_card

    def _assume_output(
        self, usage: dict[str, int], logged: LoggedRequest, rate_card: RateCard | None, line: Total
    ) -> bool:
        """Whether the option gave an output. An embedding model has none."""
        if rate_card and not rate_card.prices_output and "embed" in f"{logged.api}{logged.asked}{self._options.model}":
            return False
        if (assumed := self._options.output_tokens) is not None:
            usage["output_tokens"] = assumed * replies_asked(logged.request or {}) * line.requests
        elif rate_card and rate_card.prices_output:
            line.incomplete = line.requests if logged.recorded else line.incomplete
            self._report(NO_OUTPUT, False)
        return bool(assumed)

    def _cost(self, name: str, rate_card: RateCard, usage: dict[str, int], size: int, line: Total) -> Decimal | None:
        try:
            cost, unpriced = rate_card.cost(usage, size, line.requests)
        except Unpriced as error:
            self._report(error, True)
            return None
        unpriced = unpriced and tuple(filter(usage.get, unpriced))
        if "input_tokens" in unpriced or "output_tokens" in unpriced:
            self._report_no_price(name, "" if "input_tokens" in unpriced else " for output")
            return None
        for unit in unpriced:
            line.incomplete = line.requests
            self._report(Unpriced(f"{excerpt(name)} has no price of its own for {unit}, so the cost is too low"), True)
        return cost

    def _report_no_price(self, name: str, part: str = "") -> None:
        remedy = "give it one under [prices] in --config"
        self._report(Unpriced(f"{excerpt(name)} has no price{part}", remedy=remedy), True)


def _differs(logged: Any, ours: Decimal) -> bool:
    try:
        return not math.isclose(float(logged), ours, rel_tol=0.02, abs_tol=1e-6)
    except (TypeError, ValueError, OverflowError):
        return False
