"""Estimate, compare, and the providers' own counting routes, so that their SDKs need only a new base URL."""

from typing import Any, ClassVar

from pydantic import RootModel

from tokenserve.base.validation import validated
from tokenserve.billing.counting.apis.detection import Api
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.estimates import EstimateOptions
from tokenserve.billing.models import AnyModel
from tokenserve.errors import TokenserveError
from tokenserve.serving.http.bodies import decoding
from tokenserve.serving.http.body_route import BodyRoute, ForeignRoute
from tokenserve.serving.http.error_replies import ErrorShape, foreign_status, message_of
from tokenserve.serving.http.request import HttpRequest
from tokenserve.serving.http.routes import replies
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import estimates
from tokenserve.serving.operations.context import Operation, RequestContext
from tokenserve.serving.operations.estimates import EstimateRequest
from tokenserve.serving.operations.replies import Reply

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
    return _status(error), {
        "error": {"message": message_of(error), "type": kind, "param": error.param, "code": error.code}
    }


def _anthropic_error(error: TokenserveError) -> tuple[int, Any]:
    kind = ANTHROPIC_ERRORS.get(_status(error), "api_error" if _status(error) >= 500 else "invalid_request_error")
    return _status(error), {"type": "error", "error": {"type": kind, "message": message_of(error)}}


def _google_error(error: TokenserveError) -> tuple[int, Any]:
    status = _status(error)
    return status, {
        "error": {"code": status, "message": message_of(error), "status": GOOGLE_ERRORS.get(status, "INVALID_ARGUMENT")}
    }


class ProviderRoute(ForeignRoute):
    def schema_of(self, operation: Operation) -> Any:
        return ProviderRequest


class EstimateRoute(ProviderRoute):
    def query_schemas(self) -> dict[str, Any]:
        return dict(EstimateOptions.model_json_schema()["properties"])

    def request_from(self, fields: dict[str, Any], http_request: HttpRequest) -> EstimateRequest:
        options = decoding.query_options(http_request.query, EstimateOptions)
        http_request.state.asked_model = options.get("model") or http_request.state.asked_model
        return EstimateRequest(fields, validated(EstimateOptions, options))


def _provider_router(api: Api, shape: ErrorShape) -> Router:
    class Route(ProviderRoute):
        error_shape: ClassVar[ErrorShape] = shape

        def request_from(self, fields: dict[str, Any], http_request: HttpRequest) -> EstimateRequest:
            in_path = http_request.path_params.get("model")
            return EstimateRequest(fields, EstimateOptions(api=api, model=in_path))

    return Router(route_class=Route, responses=replies.ANY_ERROR, tags=["Providers"])


native = Router(route_class=BodyRoute, responses=replies.ERRORS, tags=["Billing"])
passthrough = Router(route_class=EstimateRoute, responses=replies.ERRORS, tags=["Billing"])
openai = _provider_router("openai-responses", _openai_error)
anthropic = _provider_router("anthropic", _anthropic_error)
google = _provider_router("gemini", _google_error)
routers = [native, passthrough, openai, anthropic, google]

passthrough.post("/v1/estimate", response_model=replies.EstimateReply)(estimates.estimate)
native.post("/v1/compare", response_model=replies.CompareReply)(estimates.compare)


def _counted(field: str, model: AnyModel, request: EstimateRequest, context: RequestContext) -> Reply:
    counted = count_request(model, request.body, request.options.api, context.budget)
    reply = estimates.counted_reply(model, counted, context)
    return {field: reply["count"], **{key: reply[key] for key in ("accuracy", "typical_error", "not_counted", "note")}}


@openai.post("/v1/responses/input_tokens", response_model=replies.OpenAiCount)
def openai_input_tokens(model: AnyModel, request: EstimateRequest, context: RequestContext) -> Reply:
    """OpenAI's count of a Responses request."""
    return {"object": "response.input_tokens", **_counted("input_tokens", model, request, context)}


@anthropic.post("/v1/messages/count_tokens", response_model=replies.AnthropicCount)
def anthropic_count_tokens(model: AnyModel, request: EstimateRequest, context: RequestContext) -> Reply:
    """Anthropic's count of a Messages request."""
    return _counted("input_tokens", model, request, context)


@google.post("/{version:path}/models/{model:path}:countTokens", response_model=replies.GeminiCount)
def gemini_count_tokens(model: AnyModel, request: EstimateRequest, context: RequestContext) -> Reply:
    """Gemini's count, under any API version or Vertex prefix."""
    return _counted("totalTokens", model, request, context)
