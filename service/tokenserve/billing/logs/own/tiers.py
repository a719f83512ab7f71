"""A line's service tier, from its reply, its request or a column of its own."""

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import STANDARD_PRICE, Call
from tokenserve.billing.logs.formats import langchain
from tokenserve.billing.logs.formats.base import Log
from tokenserve.billing.logs.own.key_roles import LogObject, ObjectPath, first_in
from tokenserve.billing.logs.values import is_true
from tokenserve.billing.pricing.price_options import USUAL_TIERS, PriceOptions, price_options_of, tier_named
from tokenserve.errors import InvalidLog, excerpt

SAID_IN_A_USAGE = frozenset(("service_tier", "serviceTier", "trafficType", "traffic_type", "speed", "inference_geo"))
SAID_IN_A_USAGE |= {"input_token_details"}  # LangChain counts by tier.
# No one would name a customer's plan this.
ONLY_PROVIDERS_TIERS = {"batch", "default", "auto"}


class TierColumns:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._is_providers: dict[str, bool | None] = {}

    def apply(self, call: Call, around: ObjectPath, usage: Json) -> None:
        """A provider may serve a request on another tier than it asked for, so what the reply says wins."""
        top, options = around[0], call.price_options
        asked = price_options_of(call.request) if call.request else STANDARD_PRICE
        if not options.tier and (top.roles.tier or around[-1].roles.tier or not SAID_IN_A_USAGE.isdisjoint(usage)):
            said, (key, tier) = price_options_of(usage), first_in((LogObject(usage), around[-1], top), "tier")
            is_said = key or "speed" in usage
            tier = said.tier or langchain.tier_of(usage) or (tier_named(tier) if is_said else asked.tier)
            options = PriceOptions(tier, options.in_us_only or said.in_us_only or asked.in_us_only)
        elif asked is not STANDARD_PRICE:
            options = PriceOptions(options.tier or asked.tier, options.in_us_only or asked.in_us_only)
        for column in top.roles.batch:
            if tier := self._tier_in(column, str(top.fields[column]).strip().lower()):
                options = options._replace(tier=tier)
        call.price_options = options

    def _tier_in(self, column: str, value: str) -> str | None:
        if "batch" in column.lower():
            return "batch" if is_true(value) else None
        if value not in USUAL_TIERS or self._log.options.tier:
            return None
        if column not in self._is_providers:
            self._is_providers[column] = self._holds_providers_tiers(column)
        if self._is_providers[column] is None and value != "batch":
            raise InvalidLog(
                f"the column {excerpt(column)} may hold the provider's tier or a customer's plan",
                remedy="rename it to service_tier or to plan, whichever it is",
            )
        return None if self._is_providers[column] is False else value

    def _holds_providers_tiers(self, column: str) -> bool | None:
        """None if the column's values, such as priority and standard, could be either."""
        values = set()
        for row in self._log.records_again():
            value = str(row.get(column) or "").strip().lower()
            if tier_named(value) not in (None, *USUAL_TIERS):
                return False
            values.add(value if value in (*ONLY_PROVIDERS_TIERS, *USUAL_TIERS) else "")
        return True if values & ONLY_PROVIDERS_TIERS or {"flex", "priority"} <= values else None
