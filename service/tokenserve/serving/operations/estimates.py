"""Estimate, compare, and the reply to the count of a provider's request."""

from dataclasses import dataclass

from tokenserve.base.fields import Json
from tokenserve.billing import comparison, estimates
from tokenserve.billing.counting.apis.detection import model_of
from tokenserve.billing.counting.by_provider import RequestCount
from tokenserve.billing.models import AnyModel
from tokenserve.serving.operations.context import DETAIL_FACTOR, Request, RequestContext
from tokenserve.serving.operations.replies import Reply, from_model
from tokenserve.serving.operations.requests import CompareRequest


@dataclass(frozen=True)
class EstimateRequest(Request):
    """A provider's request body, and what the route and the query say of it."""

    body: Json
    options: estimates.EstimateOptions

    def model_in(self, context: RequestContext) -> AnyModel:
        return context.resolver.any_model(model_of(self.body, self.options.model))

    def estimated_work(self, size: int) -> int:
        return DETAIL_FACTOR * size


def estimate(model: AnyModel, request: EstimateRequest, context: RequestContext) -> Reply:
    """A provider's request: its input tokens by part, what they cost, and whether they fit."""
    result = estimates.estimate(model, request.body, request.options, context.resolver.prices, context.budget)
    context.tokens += result.input_tokens
    return result.as_json()


def counted_reply(model: AnyModel, counted: RequestCount, context: RequestContext) -> Reply:
    context.tokens += counted.breakdown.total
    return from_model(
        model,
        count=counted.breakdown.total,
        accuracy=counted.accuracy,
        typical_error=counted.typical_error,
        not_counted=counted.conversation.not_counted,
        note=model.note,
    )


def compare(models: list[AnyModel], request: CompareRequest, context: RequestContext) -> Reply:
    """One text across vocabularies."""
    add, parse = request.add_special_tokens, request.parse_special_tokens
    pricer = comparison.TextPricer(context.resolver.prices, add, parse, context.budget)
    reply = comparison.compare(models, [request.text], request.budget, pricer)
    context.tokens += sum(result["count"] for result in reply["results"])
    return reply
