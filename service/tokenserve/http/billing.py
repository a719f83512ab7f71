"""Estimate, compare, and the providers' own counting routes, so that their SDKs need only a new base URL."""

from typing import Any, ClassVar

from fastapi import APIRouter
from pydantic import RootModel

from tokenserve.core import operations, requests
from tokenserve.core.estimates import EstimateOptions, model_of
from tokenserve.errors import TokenserveError
from tokenserve.http import bodies, replies
from tokenserve.http.dialects.base import ANY_ERROR
from tokenserve.http.exchange import CurrentExchange, Exchange
from tokenserve.http.problems import ErrorShape, foreign_status
from tokenserve.http.routing import BodyRoute, ForeignRoute

ANTHROPIC_ERRORS = {
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    503: "overloaded_error",
}
GOOGLE_ERRORS = {
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}


class ProviderRequest(RootModel[dict[str, Any]]):
    """A provider's request body, unchanged."""


def _status(error: TokenserveError) -> int:
    return foreign_status(error, (422,))


def _openai_error(error: TokenserveError) -> tuple[int, Any]:
    kind = "server_error" if _status(error) >= 500 else "invalid_request_error"
    return _status(error), {"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}}


def _anthropic_error(error: TokenserveError) -> tuple[int, Any]:
    kind = ANTHROPIC_ERRORS.get(_status(error), "api_error" if _status(error) >= 500 else "invalid_request_error")
    return _status(error), {"type": "error", "error": {"type": kind, "message": error.message}}


def _google_error(error: TokenserveError) -> tuple[int, Any]:
    status = _status(error)
    return status, {
        "error": {"code": status, "message": error.message, "status": GOOGLE_ERRORS.get(status, "INVALID_ARGUMENT")}
    }


def _router_answering(shape: ErrorShape) -> APIRouter:
    class Route(ForeignRoute):
        error_shape: ClassVar[ErrorShape] = shape

    return APIRouter(route_class=Route, responses=ANY_ERROR, tags=["Providers"])


native = APIRouter(route_class=BodyRoute, responses=replies.ERRORS, tags=["Billing"])
passthrough = APIRouter(route_class=ForeignRoute, responses=replies.ERRORS, tags=["Billing"])
openai, anthropic, google = map(_router_answering, (_openai_error, _anthropic_error, _google_error))
routers = [native, passthrough, openai, anthropic, google]

_QUERY = [
    {"name": name, "in": "query", "description": schema.get("description"), "schema": schema}
    for name, schema in EstimateOptions.model_json_schema()["properties"].items()
]


@passthrough.post("/v1/estimate", response_model=replies.EstimateReply, openapi_extra={"parameters": _QUERY})
async def estimate(body: ProviderRequest, exchange: CurrentExchange) -> Any:
    """A provider's request: its input tokens by part, what they cost, and whether they fit."""
    options = requests.validated(
        EstimateOptions, bodies.with_query({}, exchange.scope["query_string"], EstimateOptions)
    )
    return await operations.estimate(exchange.service, exchange.call, body.root, options)


@native.post("/v1/compare", response_model=replies.CompareReply)
async def compare(body: requests.CompareRequest, exchange: CurrentExchange) -> Any:
    """One text across vocabularies."""
    return await operations.compare(exchange.service, exchange.call, body)


async def _counted(
    exchange: Exchange, body: ProviderRequest, api: str, field: str, model: str | None = None
) -> dict[str, Any]:
    reply = await operations.count_request(exchange.service, exchange.call, model_of(body.root, model), body.root, api)
    return {field: reply["count"], **{key: reply[key] for key in ("accuracy", "typical_error", "not_counted", "note")}}


@openai.post("/v1/responses/input_tokens")
async def openai_input_tokens(body: ProviderRequest, exchange: CurrentExchange) -> Any:
    """OpenAI's count of a Responses request."""
    return {"object": "response.input_tokens", **await _counted(exchange, body, "openai-responses", "input_tokens")}


@anthropic.post("/v1/messages/count_tokens")
async def anthropic_count_tokens(body: ProviderRequest, exchange: CurrentExchange) -> Any:
    """Anthropic's count of a Messages request."""
    return await _counted(exchange, body, "anthropic", "input_tokens")


@google.post("/{version:path}/models/{model:path}:countTokens")
async def gemini_count_tokens(body: ProviderRequest, exchange: CurrentExchange, version: str, model: str) -> Any:
    """Gemini's count, under any API version or Vertex prefix."""
    return await _counted(exchange, body, "gemini", "totalTokens", model)
