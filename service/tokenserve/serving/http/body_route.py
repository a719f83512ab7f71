"""The route class of every POST.

FastAPI describes these routes in the OpenAPI document. Requests skip its machinery, which costs more than tokenizing
a prompt, and would refuse what `curl -d` sends.
"""

from collections.abc import Callable
from functools import cached_property
from inspect import Parameter, Signature
from typing import Any, ClassVar, get_type_hints

from starlette.routing import compile_path

from tokenserve.base.json.reader import BYTES_PER_BYTE, parsing_costs
from tokenserve.base.validation import validator_for
from tokenserve.errors import InvalidField
from tokenserve.serving.http.bodies import decoding, kinds
from tokenserve.serving.http.error_replies import ErrorShape, native_error
from tokenserve.serving.http.request import HttpRequest
from tokenserve.serving.http.routing import DeclaredRoute
from tokenserve.serving.operations.context import Operation, Request
from tokenserve.serving.operations.parsing import json_object

PLAIN_TEXT_BODY = {
    "description": "JSON, a form, or the text alone. Any option may be in the query instead of the body.",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}
BODY_OPTION = {"type": "string", "enum": ["text"], "description": "Read the whole body as a text, even if it is JSON."}
# The query takes every option, but listing them all would bury the body in the reference page.
PLAIN_TEXT_OPTIONS = ("model", "max_tokens")


class BodyRoute(DeclaredRoute):
    """Its endpoint is an operation, whose `request` parameter's type is the body's schema."""

    error_shape: ClassVar[ErrorShape] = native_error
    is_native: ClassVar = True

    def __init__(self, path: str, endpoint: Operation, **options: Any) -> None:
        self.operation, self.schema, self._options = endpoint, self.schema_of(endpoint), options
        self.takes_plain_text = self.is_native and "text" in self.schema.model_fields
        undocumented: dict[str, Any] = options | {"response_model": None, "responses": None}
        super().__init__(path, _described(endpoint, path, None), **undocumented)

    @cached_property
    def validate(self) -> Callable[[dict[str, Any]], Request]:
        return validator_for(self.schema)

    def schema_of(self, operation: Operation) -> Any:
        return get_type_hints(operation)["request"]

    def documented(self) -> DeclaredRoute:
        """The route with its schemas, which are too slow to build at every start."""
        return self.documented_with(self.schema)

    def documented_with(self, schema: Any) -> DeclaredRoute:
        route = DeclaredRoute(self.path, _described(self.operation, self.path, schema), **self._options)
        route.openapi_extra = {}
        if self.takes_plain_text:
            route.openapi_extra["requestBody"] = PLAIN_TEXT_BODY
        if query := self.query_schemas():
            route.openapi_extra["parameters"] = [
                {"name": name, "in": "query", "description": each.get("description"), "schema": each}
                for name, each in query.items()
            ]
        return route

    def query_schemas(self) -> dict[str, Any]:
        """The JSON schema of each query parameter that the document lists."""
        if not self.takes_plain_text:
            return {}
        fields = self.schema.model_json_schema()["properties"]
        return {name: fields[name] for name in PLAIN_TEXT_OPTIONS if name in fields} | {"body": BODY_OPTION}

    def parsed_size(self, http_request: HttpRequest) -> tuple[int, int]:
        """How many values the body has, and the bytes that it will take once it is read."""
        body = http_request.body
        values, size = 1, BYTES_PER_BYTE * len(body)
        if self._is_json(http_request) or kinds.may_be_json(body):
            values, parsed_size = parsing_costs(body, http_request.state.settings)
            size = max(size, parsed_size) if self.takes_plain_text else parsed_size
        return values, size

    def read(self, http_request: HttpRequest) -> Request:
        if http_request.is_only_json:
            return self.validate(http_request.json_fields())
        if http_request.query:
            options = decoding.query_fields(http_request.query)
            kind = options.pop("body", None) if self.takes_plain_text else None
            fields = decoding.with_options(self._body_fields(http_request, kind), options, self.schema)
        else:
            fields = self._body_fields(http_request)
        http_request.state.asked_model = fields.get("model")
        return self.validate(fields)

    def _is_json(self, http_request: HttpRequest) -> bool:
        return not self.takes_plain_text or http_request.says_json

    def _body_fields(self, http_request: HttpRequest, kind: str | None = None) -> dict[str, Any]:
        body, settings = http_request.body, http_request.state.settings
        if kind is None and self._is_json(http_request):
            return json_object(body, settings)
        content_type = http_request.headers.get(b"content-type", b"")
        if kind is None:
            return kinds.fields_in(body, content_type, self.schema, settings)
        if kind != "text":
            raise InvalidField("body in the query can only be text", param="body")
        return {"text": decoding.plain_text(body, content_type)}


class ForeignRoute(BodyRoute):
    """Another server's route: always JSON, and the query is not part of the body."""

    is_native = False

    def read(self, http_request: HttpRequest) -> Request:
        return self.request_from(http_request.json_fields(), http_request)

    def request_from(self, fields: dict[str, Any], http_request: HttpRequest) -> Request:
        return self.validate(fields)


def _described(operation: Operation, path: str, schema: Any) -> Callable[..., None]:
    """FastAPI reads a route's name, description and parameters from this. It is never called."""

    def endpoint(**_: Any) -> None:
        raise NotImplementedError

    types = dict.fromkeys(compile_path(path)[2], str) | ({"body": schema} if schema else {})
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, annotation=kind) for name, kind in types.items()]
    endpoint.__name__, endpoint.__doc__ = operation.__name__, operation.__doc__
    endpoint.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return endpoint
