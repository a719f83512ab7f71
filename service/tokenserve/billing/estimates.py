"""What a request to any model, hosted or open, will cost, and whether it fits."""

from dataclasses import asdict, dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import Field

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.validation import Strict
from tokenserve.billing.counting.apis.detection import Api
from tokenserve.billing.counting.by_provider import RequestCount
from tokenserve.billing.counting.conversation import Breakdown, Conversation
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.models import AnyModel, added_to_a_text
from tokenserve.billing.pricing.price_options import caches_for_an_hour, price_options_of, replies_asked, tier_named
from tokenserve.billing.pricing.prices import Cost, PriceList
from tokenserve.model.context_window import Window

PLAIN_TEXT = "text"

Tokens = Annotated[int, Field(ge=0, lt=1 << 40)]


class EstimateOptions(Strict):
    api: Api | None = Field(None, description="Left out: told from the body's shape, then from the model's provider.")
    model: str | None = Field(None, description="Overrides the body's.")
    output_tokens: Tokens | None = Field(None, description="Also price this much output, for each reply asked for.")
    cached_tokens: Tokens = Field(0, description="The part of the input that is read from the provider's cache.")
    cache_write_tokens: Tokens = Field(0, description="The part of the input that is written to it.")
    tier: str | None = Field(None, description="Such as batch, flex or priority. Left out: the body's service_tier.")
    at: date | None = Field(None, strict=False, description="The day whose prices apply. Left out: today.")


@dataclass(frozen=True, slots=True)
class Estimate:
    """A request's `input_tokens`, their `breakdown` and `cost`, and how it fits the `context`.

    `accuracy` is "exact" or "estimate". `typical_error` is the mean relative error that was measured for this kind of
    request, or None if none was, and `note` says how to get a better count. `not_counted` lists what is billed but is
    not in the total, such as an image given by its URL.
    """

    model: str
    vocabulary: str
    api: str
    input_tokens: int
    accuracy: str
    typical_error: float | None
    note: str | None
    breakdown: Breakdown
    not_counted: list[str]
    cost: Cost
    context: Window

    def as_json(self) -> dict[str, Any]:
        """The estimate as /v1/estimate gives it."""
        return asdict(self) | {"cost": self.cost.as_json()}


def estimate(
    model: AnyModel, request: Json | str, options: EstimateOptions, prices: PriceList, budget: Budget | None = None
) -> Estimate:
    if isinstance(request, str):
        return priced(model, _count_text(model, request, budget), {}, options, prices)
    return priced(model, count_request(model, request, options.api, budget), request, options, prices)


def priced(model: AnyModel, counted: RequestCount, body: Json, options: EstimateOptions, prices: PriceList) -> Estimate:
    asked = price_options_of(body)
    price_options = asked._replace(tier=tier_named(options.tier)) if options.tier else asked
    limits = prices.limits(model.identity, model.max_model_len)
    # The tokens that the model adds to a plain text take room, although they are not counted.
    added = added_to_a_text(model) if counted.conversation.api == PLAIN_TEXT else 0
    output = max(counted.conversation.output_tokens, options.output_tokens or 0)
    window = limits.window(counted.longest_input + added, output)
    return Estimate(
        model=model.name,
        vocabulary=model.vocabulary,
        api=counted.conversation.api,
        input_tokens=counted.breakdown.total,
        accuracy=counted.accuracy,
        typical_error=counted.typical_error,
        note=model.note,
        breakdown=counted.breakdown,
        not_counted=counted.conversation.not_counted,
        cost=prices.cost(model.identity, _usage(counted, body, options), price_options, options.at),
        context=window.with_uncounted_input() if counted.is_partial else window,
    )


def _usage(counted: RequestCount, body: Json, options: EstimateOptions) -> dict[str, int]:
    written = options.cache_write_tokens
    usage = {"input_tokens": counted.breakdown.total, "cache_read_tokens": options.cached_tokens}
    usage["cache_write_tokens"] = written
    if written and caches_for_an_hour(body):
        usage["cache_write_1h_tokens"] = written
    if options.output_tokens is not None:
        usage["output_tokens"] = options.output_tokens * replies_asked(body)
    return usage


def _count_text(model: AnyModel, text: str, budget: Budget | None) -> RequestCount:
    typical_error = 0.0 if model.accuracy == "exact" else None
    return RequestCount(
        Breakdown([model.counter(budget)(text)]), Conversation(PLAIN_TEXT), model.accuracy, typical_error
    )
