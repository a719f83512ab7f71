"""The route class of every POST.

FastAPI reads the endpoint's signature for the OpenAPI document. Requests skip its machinery, which costs
more than tokenizing a prompt, and would refuse what `curl -d` sends.
"""

from array import array
from collections.abc import Callable
from typing import Any, ClassVar, get_type_hints

import orjson
from fastapi.routing import APIRoute
from pydantic import BaseModel

from tokenserve.core.admission import Ticket
from tokenserve.core.documents import json_object
from tokenserve.core.operations import Pairs
from tokenserve.core.requests import validated
from tokenserve.engine import write_array
from tokenserve.http import bodies
from tokenserve.http.exchange import Exchange
from tokenserve.http.problems import ErrorShape, native_error

# A token of the reply, than tokenizing a character.
WRITING_IS_FASTER = 4


def _as_json(value: "array[int] | Pairs") -> orjson.Fragment:
    """Ids go from their array to JSON without becoming Python integers."""
    return orjson.Fragment(
        write_array(value.numbers, in_pairs=True) if isinstance(value, Pairs) else write_array(value)
    )


class BodyRoute(APIRoute):
    """For `async def endpoint(body: Schema, exchange: CurrentExchange)`, which returns what orjson can write."""

    error_shape: ClassVar[ErrorShape] = native_error
    is_native: ClassVar = True

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        undocumented: dict[str, Any] = options | {"response_model": None, "responses": None}
        super().__init__(path, endpoint, **undocumented)
        self._options = options
        self.schema: type[BaseModel] = get_type_hints(endpoint)["body"]
        self.takes_plain_text = self.is_native and "text" in self.schema.model_fields

    def documented(self) -> APIRoute:
        """The route with its replies' schemas, which are too slow to build at every start."""
        route = APIRoute(self.path, self.endpoint, **self._options)
        if self.takes_plain_text:
            route.openapi_extra = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}
        return route

    async def serve(self, exchange: Exchange, ticket: Ticket) -> None:
        workshop, call = exchange.service.workshop, exchange.call
        data = await exchange.body(ticket)
        body = await workshop.parse(len(data), lambda: self.parse(data, exchange))
        data = b""
        value = await self.endpoint(body, exchange, **exchange.scope.get("path_params", {}))
        del body
        reply = await workshop.run(call.tokens // WRITING_IS_FASTER, lambda: orjson.dumps(value, default=_as_json))
        value = None
        await exchange.reply(200, reply, (b"x-cache", call.cache.encode()))

    def parse(self, data: bytes, exchange: Exchange) -> BaseModel:
        content_type, query = exchange.headers.get(b"content-type", b""), exchange.scope["query_string"]
        if content_type[:10].lower() == b"text/plain" and self.takes_plain_text:
            fields = {"text": bodies.plain_text(data, content_type)}
        else:
            fields = json_object(data, exchange.service.settings)
        return validated(self.schema, bodies.with_query(fields, query, self.schema) if query else fields)


class ForeignRoute(BodyRoute):
    """Another server's route: always JSON, and the query is not part of the body."""

    is_native = False

    def parse(self, data: bytes, exchange: Exchange) -> BaseModel:
        fields = json_object(data, exchange.service.settings)
        return validated(self.schema_for(fields, exchange), fields)

    def schema_for(self, fields: dict[str, Any], exchange: Exchange) -> type[BaseModel]:
        return self.schema
